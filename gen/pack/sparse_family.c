#include "gen/pack/sparse_family.h"

#include "gen/core/sparsity.h"
#include "gen/pack/sparse_problem.h"

/* An SM holds at least 1024 threads, each with 32 bytes or more of loads in flight. */
enum { THREADS = 256, MIN_BLOCKS = 4, CHUNK_BYTES = 16 };

static const char clearing_kernel[] = "gemmill_clear_verdict";
static const gm_operation *const operations[] = {
    &gm_prune_op, &gm_validate_op, &gm_compress_op, &gm_decompress_op, &gm_pack_indices_op, NULL};

/* Of each operation, in that order. */
static const struct sparse_kernel {
    const char *name, *piece;
} kernels[] = {{"gemmill_prune", "pack/sparse/prune"},
               {"gemmill_validate", "pack/sparse/validate"},
               {"gemmill_compress", "pack/sparse/compress"},
               {"gemmill_decompress", "pack/sparse/decompress"},
               {"gemmill_pack_indices", "pack/sparse/pack_indices"}};

static const struct sparse_kernel *kernel_for(const gm_problem *problem) {
    size_t index = 0;
    while (index + 1 < GM_COUNT(kernels) && operations[index] != problem->operation)
        index++;
    return &kernels[index];
}

/* A block takes one row of metadata tiles, `columns` wide, and each thread `chunks` chunks of it.
 * A chunk is CHUNK_BYTES of the largest buffer. */
typedef struct tile {
    int chunks, chunk_groups, columns;
} tile;

static tile tile_of(const gm_problem *problem) {
    const bool of_nibbles = problem->operation == &gm_pack_indices_op;
    const int chunks = of_nibbles ? 2 : 4;
    const int groups =
        of_nibbles ? 2 * CHUNK_BYTES : CHUNK_BYTES / GM_GROUP / problem->b->element->bytes;
    return (tile){chunks, groups, THREADS * chunks * groups * GM_GROUP / GM_INDEX_TILE_ROWS};
}

static gm_buffer buffer_of(const gm_problem *problem, gm_buffer_id id) {
    const gm_tensors tensors = gm_problem_tensors(problem);
    return gm_tensor_at(gm_tensors_find(&tensors, id), gm_shape_smallest(&problem->shape));
}

static void define_bits(gm_composition *composition, const char *name, const int bits[4]) {
    char list[32] = "";
    gm_append(list, sizeof list, "%d, %d, %d, %d", bits[0], bits[1], bits[2], bits[3]);
    gm_define_text(composition, name, list);
}

static void compose(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition) {
    (void)launch;
    const gm_problem problem = kernel->problem;
    const gm_element *element = problem.b->element;
    const tile own = tile_of(&problem);
    const bool validates = buffer_of(&problem, GM_VERDICT).written;
    const int chunk_columns =
        problem.operation == &gm_pack_indices_op ? GM_INDEX_TILE_K : own.chunk_groups * GM_GROUP;
    const gm_parameter numbers[] = {
        {"VALIDATES", validates},
        {"PACKED", buffer_of(&problem, GM_B_INDICES).element != NULL},
        {"ELEMENT_BYTES", element->bytes},
        {"IS_INTEGER", element->exponent_bits == 0},
        {"HAS_NEGATIVE_ZERO", gm_has_negative_zero(element)},
        {"REFUSED_CODE", (int)gm_refused_code(element)},
        {"THREADS", THREADS},
        {"MIN_BLOCKS", MIN_BLOCKS},
        {"CHUNKS", own.chunks},
        {"CHUNK_GROUPS", own.chunk_groups},
        {"TILE_COLS", own.columns},
        {"DENSE_ALIGN", buffer_of(&problem, GM_DENSE).alignment},
        {"KEPT_ALIGN", buffer_of(&problem, GM_B).alignment},
        {"INDICES_ALIGN", buffer_of(&problem, GM_INDICES).alignment},
    };
    gm_use_target(composition, &kernel->gpu, &gm_elements[GM_FP32]);
    GM_USE(composition, "prelude/numbers", "pack/sparse/groups", "prelude/chunks", "prelude/params",
           "pack/sparse/tile", "pack/sparse/values", validates ? "pack/verdict" : NULL,
           validates ? "pack/sparse/violation" : NULL, kernel_for(&problem)->piece);
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "RAGGED",
                   gm_always_multiple(problem.shape.axis[GM_N], chunk_columns) ? "false" : "true");
    gm_define_text(composition, "KERNEL", kernel_for(&problem)->name);
    gm_define_text(composition, "CLEARING_KERNEL", clearing_kernel);
    define_bits(composition, "ROW_BITS", gm_index_layout(&problem)->row_bits);
    define_bits(composition, "GROUP_BITS", gm_index_layout(&problem)->group_bits);
}

static void describe_launch(const gm_kernel *kernel, gm_launch *launch) {
    static const char *const members[GM_BUFFERS] = {[GM_DENSE] = "dense",
                                                    [GM_PRUNED] = "pruned",
                                                    [GM_INDICES] = "plain",
                                                    [GM_B] = "values",
                                                    [GM_B_INDICES] = "packed"};
    static const char *const types[2][2] = {{"const u8", "const u16"}, {"u8", "u16"}};
    const gm_problem *problem = &kernel->problem;
    const gm_tensors tensors = gm_problem_tensors(problem);
    gm_step step = {.kernel = clearing_kernel,
                    .threads = THREADS,
                    .cluster_blocks = 1,
                    .dependent_launch = problem->target->dependent_launch};
    gm_pass_extents(launch, GM_MATRIX_AXES);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        if (each->id == GM_VERDICT) {
            gm_pass(launch, GM_POINTER, "u64", "verdict", GM_VERDICT);
            gm_launch_add(launch, step);
        } else {
            gm_pass(launch, GM_ROW_MAJOR_VIEW, types[each->written][each->element->bytes == 2],
                    members[each->id], each->id);
        }
    }
    step.kernel = kernel_for(problem)->name;
    step.span[GM_M] = GM_INDEX_TILE_ROWS;
    step.span[GM_N] = tile_of(problem).columns;
    gm_launch_add(launch, step);
}

/* They run once for each weight, so they have a single config. */
const gm_family gm_sparse_family = {.name = "sparse",
                                    .operations = operations,
                                    .keys = 1 << GM_KEY_FAMILY,
                                    .compose = compose,
                                    .launch = describe_launch};
