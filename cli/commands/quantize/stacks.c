#include "cli/commands/quantize/stacks.h"

#include <inttypes.h>
#include <string.h>

#include "cli/commands/quantize/architectures.h"
#include "cli/commands/quantize/io.h"

/* How the names of a layer's two stacks end, and what takes the place of that in their slices. */
static const struct {
    const char *gate_up, *down, *experts;
} namings[] = {
    {"experts.gate_up_proj", "experts.down_proj", "experts"},
    {"moe.input_linear.weight", "moe.output_linear.weight", "moe.experts"},
};

typedef struct layout {
    const char *ending, *experts;
    bool is_down;
    bool transposed; /* each expert is K x N */
    bool has_bias;
} layout;

static int64_t extent(const json_t *shape, size_t axis) {
    return json_integer_value(json_array_get(shape, axis));
}

/* One stack does not show which way it lies, but the pair does: it is [E, 2I, H] and [E, H, I], or
 * [E, H, 2I] and [E, I, H]. No shapes fit both. */
static bool find_layout(const gm_inventory *inventory, const char *name, layout *found) {
    for (size_t i = 0; i < GM_COUNT(namings); i++) {
        const bool is_down = gm_ends_with(name, namings[i].down);
        const char *ending = is_down ? namings[i].down : namings[i].gate_up;
        const json_t *gate_up = gm_sibling_stack(inventory, name, ending, namings[i].gate_up);
        const json_t *down = gm_sibling_stack(inventory, name, ending, namings[i].down);
        if (!gate_up || !down || extent(gate_up, 0) != extent(down, 0))
            continue;
        const bool transposed = extent(gate_up, 1) == extent(down, 2);
        const size_t n_axis = transposed ? 2 : 1;
        const size_t k_axis = transposed ? 1 : 2;
        *found = (layout){ending, namings[i].experts, is_down, transposed,
                          gm_has_sibling(inventory, name, ending, "experts.gate_up_proj_bias")};
        return extent(gate_up, n_axis) == 2 * extent(down, k_axis) &&
               extent(gate_up, k_axis) == extent(down, n_axis);
    }
    return false;
}

const char *gm_not_a_stack(const gm_inventory *inventory, const json_t *config,
                           const gm_stored_tensor *tensor) {
    layout found;
    if (!find_layout(inventory, tensor->name, &found))
        return "not 2-D";
    /* Of the models with such biases, some alternate gate and up, and some do not. */
    if (found.has_bias && !gm_type_with(config, GM_INTERLEAVES_GATES))
        return "order of gate and up unknown";
    return NULL;
}

static gemmill_status add_slice(const gm_inventory *inventory, const gm_stored_tensor *slice,
                                gm_safetensors *file, gemmill_error *error) {
    if (json_object_get(inventory->names, slice->name))
        return gm_invalid(error, "tensor '%.200s' needs the name '%.200s', which is taken",
                          slice->slice.stack, slice->name);
    GM_TRY(gm_safetensors_add(file, slice->name, "", slice->dtype, 2, slice->shape, error));
    gm_stored_tensor *added = &file->tensors[file->count - 1];
    added->offset = slice->offset;
    added->slice = slice->slice;
    return GEMMILL_OK;
}

gemmill_status gm_unstack(const gm_inventory *inventory, const json_t *config,
                          const gm_stored_tensor *stack, gm_safetensors *file,
                          gemmill_error *error) {
    enum { GATE, UP, DOWN, LEAST_ENTRY_BYTES = 200 };
    static const char *const projections[2][3] = {{"gate_proj", "up_proj", "down_proj"},
                                                  {"w1", "w3", "w2"}};
    const char *const *names = projections[gm_type_with(config, GM_STACKS_W1_W3_W2) != NULL];
    const int64_t experts = stack->shape[0];
    GM_TRY(gm_check_header_size((file->count + (size_t)experts) * LEAST_ENTRY_BYTES, error));
    layout found = {.ending = ""};
    find_layout(inventory, stack->name, &found);

    const int64_t rows = stack->shape[found.transposed ? 2 : 1];
    int64_t shape[] = {found.is_down ? rows : rows / 2, stack->shape[found.transposed ? 1 : 2]};
    const int64_t row_stride = found.transposed ? 1 : shape[1];
    const bool interleaved = !found.is_down && gm_type_with(config, GM_INTERLEAVES_GATES);
    const int64_t up_offset = (interleaved ? 1 : shape[0]) * row_stride * stack->dtype->bits / 8;
    gm_stored_tensor slice = {
        .dtype = stack->dtype,
        .shape = shape,
        .slice = {.stack = stack->name,
                  .strides = {row_stride * (interleaved ? 2 : 1), found.transposed ? rows : 1},
                  .expert_bytes = stack->bytes / experts}};

    for (int64_t expert = 0; expert < experts; expert++) {
        slice.slice.expert_offset = stack->offset + expert * slice.slice.expert_bytes;
        for (int part = found.is_down ? DOWN : GATE; part <= (found.is_down ? DOWN : UP); part++) {
            gm_text name = {0};
            gm_text_printf(&name, "%.*s%s.%" PRId64 ".%s.weight",
                           (int)(strlen(stack->name) - strlen(found.ending)), stack->name,
                           found.experts, expert, names[part]);
            slice.name = name.data;
            slice.offset = slice.slice.expert_offset + (part == UP ? up_offset : 0);
            const gemmill_status status =
                name.failed ? gm_no_memory(error) : add_slice(inventory, &slice, file, error);
            gm_text_free(&name);
            GM_TRY(status);
        }
    }
    return GEMMILL_OK;
}
