/* A portable config as template parameters, and as a recipe. */
#include "gen/emit.h"
#include "gen/m4.h"
#include "gen/portable/portable.h"
#include "gen/sparse/layout.h"

const char *const gm_portable_prelude[] = {"prelude/cuda.cu.m4", "prelude/sm80.cu.m4",
                                           "prelude/gfx942.cu.m4", "prelude/numbers.cu.m4", NULL};
const char *const gm_portable_body[] = {"common/basics.cu.m4",
                                        "common/codes.cu.m4",
                                        "portable/layout.cu.m4",
                                        "portable/schedule.cu.m4",
                                        "portable/sparse_layout.cu.m4",
                                        "portable/sparse_widening.cu.m4",
                                        "portable/square_mma.cu.m4",
                                        "portable/square_mma_sparse.cu.m4",
                                        "portable/square_mfma.cu.m4",
                                        "portable/runs.cu.m4",
                                        "portable/source.cu.m4",
                                        "portable/weights.cu.m4",
                                        "portable/loader_async.cu.m4",
                                        "portable/loader_registers.cu.m4",
                                        "portable/sparse_slice.cu.m4",
                                        "portable/main_loop.cu.m4",
                                        "portable/tile_scales.cu.m4",
                                        "portable/factors.cu.m4",
                                        "portable/store.cu.m4",
                                        "portable/kernel.cu.m4",
                                        NULL};

/* How MFMA is spelt for each class of element, and the type that its builtin takes. */
typedef struct mfma_spelling {
    const char *name, *operand;
} mfma_spelling;

static const mfma_spelling mfma_spellings[] = {
    [GM_CLASS_FNUZ] = {"f32_16x16x32_fp8_fp8", "long"},
    [GM_CLASS_INT8] = {"i32_16x16x32_i8", "long"},
    [GM_CLASS_BF16] = {"f32_16x16x16bf16_1k", "short __attribute__((vector_size(8)))"},
    [GM_CLASS_FP16] = {"f32_16x16x16f16", "_Float16 __attribute__((vector_size(8)))"},
};

/* The same for SMFMAC, whose two operands are vectors of that type. */
static const mfma_spelling smfmac_spellings[] = {
    [GM_CLASS_FNUZ] = {"f32_16x16x64_fp8_fp8", "int"},
    [GM_CLASS_INT8] = {"i32_16x16x64_i8", "int"},
    [GM_CLASS_BF16] = {"f32_16x16x32_bf16", "short"},
    [GM_CLASS_FP16] = {"f32_16x16x32_f16", "_Float16"},
};

static gm_portable_layout lay_out(const gm_kernel *kernel) {
    gm_portable_layout layout = {0};
    gm_portable_lay_out_tile(&kernel->problem, &kernel->gpu, &kernel->config, &layout, NULL);
    gm_portable_lay_out_stages(&kernel->gpu, &kernel->config, &layout, NULL);
    return layout;
}

static void define_mma(const gm_problem *problem, const gm_portable_layout *layout, gm_text *out) {
    const gm_element *a = problem->a->element;
    const gm_element *b = gm_expands_b(problem) ? a : problem->b->element;
    if (!layout->architecture->cuda) {
        const mfma_spelling *spellings = problem->sparse ? smfmac_spellings : mfma_spellings;
        gm_define_text(out, "MMA_NAME", spellings[a->class].name);
        gm_define_text(out, "MMA_OPERAND", spellings[a->class].operand);
        return;
    }
    const char *sum = a->class == GM_CLASS_INT8 ? "s32" : "f32";
    const gm_element *first = problem->sparse ? b : a;
    const gm_element *second = problem->sparse ? a : b;
    if (problem->sparse && layout->widens)
        first = second = &gm_elements[GM_FP16];
    char name[64] = "";
    gm_append(name, sizeof name, "m16n8k%d.row.col.%s.%s.%s.%s", layout->slice_bytes / first->bytes,
              sum, first->ptx, second->ptx, sum);
    gm_define_text(out, "MMA_NAME", name);
}

/* The widest unsigned type, up to a word, of at most that many bytes. */
static const char *unsigned_type(int bytes) {
    return bytes >= 4 ? "u32" : bytes == 2 ? "u16" : "u8";
}

/* The most bytes that can be fetched at once without passing the end of a row. */
static int grain_bytes(const gm_problem *problem, const gm_portable_layout *layout) {
    const int element = problem->a->element->bytes;
    const gm_extent k = problem->shape.axis[GM_K];
    const gm_extent y_columns = problem->sparse ? gm_kept_extent(k) : k;
    int bytes = layout->piece_bytes;
    while (!gm_always_multiple(k, bytes / element) ||
           !gm_always_multiple(y_columns, bytes / element))
        bytes /= 2;
    return bytes;
}

/* The slices that one load of sparse indices serves. */
static int index_slices(const gm_problem *problem, const gm_portable_layout *layout) {
    const int slice_k = layout->slice_bytes / problem->a->element->bytes;
    return problem->sparse ? (int)gm_ceil_div(GM_INDEX_TILE_K, slice_k) : 0;
}

/* Not on the present one, so that all cards of an architecture share a cached kernel. */
static int blocks_on_usual_gpu(gm_kernel kernel) {
    gm_gpu_for_arch(kernel.gpu.arch, &kernel.gpu, NULL);
    const gm_portable_layout layout = lay_out(&kernel);
    return (int)gm_max(layout.least_blocks, layout.blocks_per_sm);
}

void gm_portable_define(const gm_kernel *kernel, gm_text *parameters) {
    const gm_problem *problem = &kernel->problem;
    const gm_config *config = &kernel->config;
    const gm_portable_layout layout = lay_out(kernel);
    const gm_parameter numbers[] = {
        {"LANES", layout.architecture->lanes},
        {"CHIPLETS", layout.architecture->chiplets},
        {"WARPS_DOWN", config->warps[GM_M]},
        {"WARPS_ACROSS", config->warps[GM_N]},
        {"BLOCKS_PER_SM", blocks_on_usual_gpu(*kernel)},
        {"ELEMENT_BYTES", problem->a->element->bytes},
        {"STEP_K", config->tile[GM_K]},
        {"SHORT_STEP", !gm_always_multiple(problem->shape.axis[GM_K], config->tile[GM_K])},
        {"SLICE_BYTES", layout.slice_bytes},
        {"CHUNK_BYTES", layout.chunk_bytes},
        {"PIECE_BYTES", layout.piece_bytes},
        {"ASYNC", layout.async},
        {"DRIFTS", layout.drifts},
        {"SPAN_SLICES", layout.span_slices},
        {"MMA_IS_INTEGER", problem->a->element->class == GM_CLASS_INT8},
        {"Y_ALIGNMENT", gm_operand_alignment(problem, problem->b)},
        {"INDEX_SLICES", index_slices(problem, &layout)},
        {"WIDENS", layout.widens},
        {"LANE_COLS", layout.lane_cols},
        {"RUN", layout.run},
        {"STORE_COLS", layout.store_cols},
        {"SHORT_STORE", !gm_always_multiple(problem->shape.axis[GM_N], layout.store_cols)},
    };
    gm_define_common(kernel, parameters);
    gm_define_numbers(parameters, numbers, GM_COUNT(numbers));
    gm_define_text(parameters, "GRAIN_TYPE", unsigned_type(grain_bytes(problem, &layout)));
    define_mma(problem, &layout, parameters);
}

gm_recipe gm_portable_recipe(const gm_kernel *kernel) {
    const gm_config *config = &kernel->config;
    const gm_portable_layout layout = lay_out(kernel);
    gm_recipe recipe = {.step_count = 1};
    gm_step *step = &recipe.steps[0];
    *step = (gm_step){
        .kernel = GM_KERNEL_NAME,
        .threads = layout.threads,
        .shared_bytes = layout.shared_bytes,
        .cluster_blocks = 1,
        .span = {config->tile[GM_M], config->tile[GM_N]},
        .max_clusters =
            config->schedule == GM_PERSISTENT ? kernel->gpu.sms * layout.blocks_per_sm : 0,
        .starts_early = gm_gpu_architecture(&kernel->gpu)->starts_early,
    };
    /* In the order of the parameters in portable/kernel.cu.m4. */
    gm_pass_common(kernel, step);
    if (kernel->problem.sparse)
        gm_pass_with_stride(step, GM_B_INDICES, GM_PASS_ROW_STRIDE);
    gm_pass_with_stride(step, GM_D, GM_PASS_ROW_STRIDE);
    gm_pass_with_stride(step, GM_A, GM_PASS_ROW_STRIDE);
    gm_pass_with_stride(step, GM_B, GM_PASS_ROW_STRIDE);
    return recipe;
}
