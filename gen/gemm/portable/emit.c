/* A portable config as a composition of templates, and as a launch. */
#include "gen/core/sparsity.h"
#include "gen/gemm/portable/portable.h"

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

static gm_portable_layout lay_out(const gm_lowering *gemm, const gm_gpu *gpu,
                                  const gm_config *config) {
    gm_portable_layout layout = {0};
    gm_portable_lay_out_tile(gemm, gpu, config, &layout, NULL);
    gm_portable_lay_out_stages(gpu, config, &layout, NULL);
    return layout;
}

static void define_mma(const gm_lowering *gemm, const gm_portable_layout *layout,
                       gm_composition *composition) {
    const gm_element *a = gemm->mma;
    const gm_element *b =
        gm_dequantizes(gemm) ? gm_portable_dequantized(gemm) : gemm->b.format->element;
    if (!layout->architecture->cuda) {
        const mfma_spelling *spellings = gm_is_sparse(gemm) ? smfmac_spellings : mfma_spellings;
        gm_define_text(composition, "MMA_NAME", spellings[a->class].name);
        gm_define_text(composition, "MMA_OPERAND", spellings[a->class].operand);
        return;
    }
    const char *sum = a->class == GM_CLASS_INT8 ? "s32" : "f32";
    const gm_element *first = gm_is_sparse(gemm) ? b : a;
    const gm_element *second = gm_is_sparse(gemm) ? a : b;
    if (gm_is_sparse(gemm) && layout->widens)
        first = second = &gm_elements[GM_FP16];
    char name[64] = "";
    gm_append(name, sizeof name, "m16n8k%d.row.col.%s.%s.%s.%s", layout->mma_k_bytes / first->bytes,
              sum, first->ptx, second->ptx, sum);
    gm_define_text(composition, "MMA_NAME", name);
}

/* The widest unsigned type, up to a word, of at most that many bytes. */
static const char *unsigned_type(int bytes) {
    return bytes >= 4 ? "u32" : bytes == 2 ? "u16" : "u8";
}

/* The most bytes that can be fetched at once without passing the end of a row. */
static int grain_bytes(const gm_lowering *gemm, const gm_portable_layout *layout) {
    const int element = gemm->mma->bytes;
    const gm_extent k = gemm->shape.axis[GM_K];
    const gm_extent y_columns = gm_is_sparse(gemm) ? gm_kept_extent(k) : k;
    int bytes = layout->load_bytes;
    while (!gm_always_multiple(k, bytes / element) ||
           !gm_always_multiple(y_columns, bytes / element))
        bytes /= 2;
    return bytes;
}

/* The MMA Ks that one load of sparse indices serves. */
static int index_mma_ks(const gm_lowering *gemm, const gm_portable_layout *layout) {
    const int mma_k = layout->mma_k_bytes / gemm->mma->bytes;
    return gm_is_sparse(gemm) ? (int)gm_ceil_div(GM_INDEX_TILE_K, mma_k) : 0;
}

static void use_output(const gm_lowering *gemm, const gm_config *config,
                       gm_composition *composition) {
    const bool fuses = gm_epilogue_fuses(&gemm->epilogue);
    GM_USE(composition, gemm->epilogue.has[GM_ON_ACCUMULATOR] ? "portable/epilogue" : NULL);
    GM_USE(composition, gemm->problem->fusion.interleaved ? "portable/interleaved" : NULL);
    if (fuses)
        gm_epilogue_compose_octets(&gemm->epilogue, composition);
    else
        GM_USE(composition, "portable/store");
    GM_USE(composition, config->split > 1 ? "portable/partials"
                        : fuses           ? "portable/staged_output"
                                          : "portable/output");
}

static void use_pieces(const gm_lowering *gemm, const gm_config *config, const gm_launch *launch,
                       const gm_portable_layout *layout, bool prefetches,
                       gm_composition *composition) {
    const bool grouped = gm_is_grouped(gemm);
    const bool cuda = layout->architecture->cuda;
    const bool sparse = gm_is_sparse(gemm);
    GM_USE(composition, cuda ? "prelude/sm80" : "prelude/mfma", "prelude/numbers", "prelude/params",
           "prelude/work");
    if (grouped)
        gm_use_groups(gemm->problem, launch, composition);
    if (gm_dequantizes(gemm))
        gm_portable_use_decoders(gemm, composition);
    gm_epilogue_compose(&gemm->epilogue, GM_M, composition);
    GM_USE(composition, "portable/layout", "prelude/shared_storage", "portable/dies",
           config->split > 1 ? "portable/split_work" : NULL,
           gm_groups_k(gemm->problem) ? "portable/groups/cut_k" : NULL,
           grouped ? "portable/groups/scheduler" : "portable/scheduler");
    GM_USE(composition, sparse ? "portable/sparse/layout" : NULL,
           sparse && layout->widens ? "portable/sparse/widening" : NULL,
           !cuda    ? "portable/mfma"
           : sparse ? "portable/sparse/mma"
                    : "portable/mma");
    GM_USE(composition, "portable/runs", layout->halves == 2 ? "portable/halves" : NULL,
           "portable/source", sparse ? "portable/sparse/source" : "portable/dense_source");
    if (gm_dequantizes(gemm))
        gm_portable_use_weights(gemm, composition);
    GM_USE(composition, prefetches ? "portable/prefetch" : NULL);
    if (layout->async)
        GM_USE(composition, layout->drifts ? "portable/stage_barriers" : "portable/copy_groups",
               "portable/loader_async");
    else
        GM_USE(composition, "portable/loader_registers");
    GM_USE(composition, sparse ? "portable/sparse/fragments" : "portable/fragments",
           "portable/multiply",
           gm_is_tile_scaled(gemm) ? "portable/main_loop_tile_scaled" : "portable/main_loop",
           layout->slices > 1 ? "portable/sliced_k" : NULL);
    use_output(gemm, config, composition);
    GM_USE(composition, "portable/finish_tile",
           grouped ? "portable/groups/kernel" : "portable/kernel");
}

void gm_portable_compose(const gm_kernel *kernel, const gm_launch *launch,
                         gm_composition *composition) {
    const gm_lowering lowered = gm_portable_lower(&kernel->problem);
    const gm_lowering *gemm = &lowered;
    const gm_config *config = &kernel->config;
    const gm_portable_layout layout = lay_out(gemm, &kernel->gpu, config);
    /* Not on the present one, so that all GPUs of an architecture share a cached kernel. */
    gm_gpu usual = kernel->gpu;
    gm_gpu_for_arch(kernel->gpu.arch, &usual, NULL);
    const gm_portable_layout on_usual = lay_out(gemm, &usual, config);
    const int prefetched = gm_portable_prefetched_k_blocks(gemm, &usual, config, &on_usual);
    const gm_parameter numbers[] = {
        {"LANES", layout.architecture->lanes},
        {"CHIPLETS", layout.architecture->chiplets},
        {"WARPS_DOWN", config->warps[GM_M]},
        {"WARPS_ACROSS", config->warps[GM_N]},
        {"WARPS_DEEP", layout.slices},
        {"SPLITS", config->split},
        {"BLOCKS_PER_SM", (int)gm_max(on_usual.least_blocks, on_usual.blocks_per_sm)},
        {"PREFETCHED_K_BLOCKS", prefetched},
        {"BLANK_ROWS", gm_portable_blanks_rows(gemm, config, &layout)},
        {"ELEMENT_BYTES", gemm->mma->bytes},
        {"RESIDUE", !gm_always_multiple(gemm->shape.axis[GM_K], config->tile[GM_K])},
        {"MMA_K_BYTES", layout.mma_k_bytes},
        {"CHUNK_BYTES", layout.chunk_bytes},
        {"LOAD_BYTES", layout.load_bytes},
        {"DRIFTS", layout.drifts},
        {"PROMOTION_INTERVAL", layout.promotion_interval},
        {"Y_ALIGNMENT", gemm->b.alignment},
        {"SHARED_BYTES", layout.shared_bytes},
        {"GROUP_TABLE_BYTES", layout.table_bytes},
        {"Y_ROWS", layout.y_rows},
        {"INDEX_MMA_KS", index_mma_ks(gemm, &layout)},
        {"WIDENS", layout.widens},
        {"LANE_COLS", layout.lane_cols},
        {"RUN", layout.run},
        {"STORE_COLS", layout.store_cols},
        {"SHORT_STORE", !gm_always_multiple(gemm->shape.axis[GM_N], layout.store_cols)},
        {"HALVES", layout.halves},
        {"ONE_Y_SCALE", layout.one_b_scale},
        {"STAGED_ROW_BYTES", layout.staged_row_bytes},
    };
    gm_use_target(composition, &kernel->gpu, gemm->out);
    gm_lowering_define(gemm, config, composition);
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "GRAIN_TYPE", unsigned_type(grain_bytes(gemm, &layout)));
    define_mma(gemm, &layout, composition);
    use_pieces(gemm, config, launch, &layout, prefetched > 0, composition);
    gm_portable_compose_reduction(gemm, config, composition);
    if (gemm->prepass.kernel)
        gm_prepass_compose(&gemm->prepass, composition);
}

/* The kernel addresses an operand's bytes, though its stride is in elements. */
static void pass_as_bytes(const gm_operand *operand, const char *name, gm_launch *launch) {
    gm_pass_argument(launch,
                     (gm_argument){GM_ROW_MAJOR_VIEW, name, "const u8", .buffer = operand->codes,
                                   .group_stride = {name, operand->format->element->bytes}});
}

void gm_portable_launch(const gm_kernel *kernel, gm_launch *launch) {
    const gm_lowering lowered = gm_portable_lower(&kernel->problem);
    const gm_lowering *gemm = &lowered;
    const gm_config *config = &kernel->config;
    const gm_portable_layout layout = lay_out(gemm, &kernel->gpu, config);
    gm_lowering_launch(gemm, launch);
    pass_as_bytes(&gemm->a, "a", launch);
    pass_as_bytes(&gemm->b, "b", launch);
    if (gm_is_sparse(gemm))
        gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u8", "b_indices", GM_B_INDICES);
    gm_epilogue_pass_c(&gemm->epilogue, launch);
    gm_epilogue_pass_d(&gemm->epilogue, launch);
    gm_step step = gm_portable_grid(gemm, config);
    step.kernel = GM_KERNEL_NAME;
    step.threads = layout.threads;
    step.shared_bytes = layout.shared_bytes;
    if (config->schedule == GM_PERSISTENT)
        step.max_clusters = kernel->gpu.sms * layout.blocks_per_sm;
    step.dependent_launch = layout.architecture->dependent_launch;
    gm_launch_add(launch, step);
    gm_portable_launch_reduction(gemm, config, &layout, launch);
}
