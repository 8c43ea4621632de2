/* The public view of the tables of formats and tensors, which needs no GPU. */
#include <string.h>

#include "gen/operations.h"

size_t gemmill_formats(gemmill_format_info *formats, size_t capacity) {
    for (size_t i = 0; formats && i < capacity && i < GM_FORMATS; i++) {
        const gm_format *format = &gm_formats[i];
        formats[i] = (gemmill_format_info){.name = format->name,
                                           .element = format->element->name,
                                           .scale = format->scale ? format->scale->name : NULL,
                                           .block_rows = format->block_rows,
                                           .block_columns = format->block_columns};
    }
    return GM_FORMATS;
}

_Static_assert(GM_AXES <= GM_COUNT((gemmill_formula){0}.per), "gemmill_formula lacks an axis");

_Static_assert(GM_MAX_ARG_NAME + 1 == sizeof(gemmill_tensor_info){0}.given_name, "names differ");

/* Only the parts of a workspace have a `most`, and no side counts an axis twice. */
static gemmill_formula public_formula(const gm_formula *side) {
    gemmill_formula formula = {.times = side->times, .plus = side->plus};
    for (size_t i = 0; i < GM_COUNT(side->counts); i++)
        if (side->counts[i].per)
            formula.per[side->counts[i].axis] = side->counts[i].per;
    return formula;
}

gemmill_status gemmill_problem_tensors(const char *problem, const char *gpu,
                                       gemmill_tensor_info *tensors, size_t capacity, size_t *count,
                                       gemmill_error *error) {
    if (!count || (capacity > 0 && !tensors))
        return gm_invalid(error,
                          "gemmill_problem_tensors needs places for the tensors and their count");
    *count = 0;
    gm_problem parsed;
    gm_gpu target = gm_gpu_default();
    GM_TRY(gm_problem_parse(problem, &parsed, error));
    if (gpu)
        GM_TRY(gm_gpu_find(gpu, &target, error));
    const gm_problem aimed = gm_problem_on(&parsed, &target);
    const gm_tensors table = gm_problem_tensors(&aimed);
    *count = (size_t)table.count;
    for (size_t i = 0; i < capacity && i < *count; i++) {
        const gm_tensor *each = &table.items[i];
        tensors[i] = (gemmill_tensor_info){.name = gm_buffer_names[each->id],
                                           .element = each->element->name,
                                           .rows = public_formula(&each->rows),
                                           .columns = public_formula(&each->columns),
                                           .alignment = each->alignment,
                                           .written = each->written,
                                           .tag = each->layout->tag};
        if (gm_is_arg(each->id))
            tensors[i].name = memcpy(tensors[i].given_name, gm_buffer_name(&aimed, each->id),
                                     sizeof tensors[i].given_name);
    }
    return GEMMILL_OK;
}
