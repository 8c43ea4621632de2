/* A Hopper config as a composition of templates, and as a launch. */
#include "gen/gemm/hopper/hopper.h"

/* How wgmma is spelt for each class of element. */
static const struct mma_spelling {
    const char *accumulator;
    const char *tail; /* the operands after scale-d: the inputs' signs, then their transposition */
} spellings[] = {
    [GM_CLASS_FP8] = {"f32", ", 1, 1"},
    [GM_CLASS_INT8] = {"s32", ""},
    [GM_CLASS_BF16] = {"f32", ", 1, 1, 0, 0"},
    [GM_CLASS_FP16] = {"f32", ", 1, 1, 0, 0"},
};

static gm_hopper_layout lay_out(const gm_lowering *gemm, const gm_kernel *kernel) {
    gm_hopper_layout layout = {0};
    gm_hopper_lay_out_tile(gemm, &kernel->config, &layout, NULL);
    gm_hopper_lay_out_memory(gemm, &kernel->gpu, &kernel->config, &layout, NULL);
    return layout;
}

static void define_mma(const gm_element *element, const gm_hopper_layout *layout,
                       gm_composition *composition) {
    gm_define_number(composition, "MMA_K", (layout->index_words ? 64 : 32) / element->bytes);
    gm_define_text(composition, "MMA_PTX", spellings[element->class].accumulator);
    gm_define_text(composition, "MMA_TAIL", spellings[element->class].tail);
    gm_define_text(composition, "ACCUMULATOR_TYPE", layout->promote ? "float" : "MmaAccumulator");
}

/* The ranks, as bits, of `count` blocks that are `stride` apart. */
static int rank_mask(int count, int stride) {
    int mask = 0;
    for (int i = 0; i < count; i++)
        mask |= 1 << (i * stride);
    return mask;
}

/* X is B, or else has elements as wide as B's. */
static int x_atom_columns(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    return layout->x_swizzle_bytes / gemm->b.format->element->bytes;
}

/* Of the blocks that share a tile's rows of A, each loads this many. */
static int a_box_rows(const gm_config *config) {
    return config->tile[GM_M] / config->cluster[GM_N];
}

/* A kernel that takes M at launch may stand in for another range's, so it always clips. */
static bool clips_a(const gm_lowering *gemm, const gm_config *config) {
    const gm_extent m = gemm->shape.axis[GM_M];
    const gm_grouping grouping = gemm->problem->groups.grouping;
    const bool stacked = grouping == GM_MASKED || grouping == GM_BATCHED;
    return !stacked && (m.ranged || m.low < a_box_rows(config));
}

static bool has_stage_scales(const gm_lowering *gemm) {
    return gm_is_tile_scaled(gemm) || gm_has_packed_b(gemm);
}

static void define_layout(const gm_lowering *gemm, const gm_config *config,
                          const gm_hopper_layout *layout, gm_composition *composition) {
    const gm_parameter numbers[] = {
        {"LOADS_AHEAD", layout->loads_ahead},
        {"SWAP", config->swap},
        {"X_SWIZZLE_BYTES", layout->x_swizzle_bytes},
        {"X_ATOMS", layout->x_atoms},
        {"X_ATOM_COLUMNS", x_atom_columns(gemm, layout)},
        {"Y_ATOMS", layout->atoms},
        {"CHUNK_K", layout->chunk_k},
        {"CHUNK_BUFFERS", 1 + layout->overlaps_chunks},
        {"SLICES", layout->slices},
        {"STRIP_BYTES", layout->strip_bytes},
        {"STAGE_SCALES", has_stage_scales(gemm)},
        {"X_GRAIN", layout->x_grain},
        {"Y_GRAIN", layout->y_grain},
        {"CLUSTERED", layout->cluster_blocks > 1},
        {"CLUSTER_ROWS", layout->cluster_rows},
        {"CLUSTER_COLS", layout->cluster_cols},
        {"PULLS_ROWS_IN", layout->pulls_rows_in},
        {"PULLS_COLS_IN", layout->pulls_cols_in},
        {"MULTICAST", layout->cluster_rows * layout->cluster_cols > 1},
        {"X_READERS", rank_mask(layout->cluster_cols, layout->cluster_rows)},
        {"Y_READERS", rank_mask(layout->cluster_rows, 1)},
        {"SPLITS", config->split},
        {"OWNED_WARPS", layout->owned_warps},
        {"THREADS", layout->threads},
        {"BLOCKS_PER_SM", layout->blocks_per_sm},
        {"CONSUMER_WARPS", 4 * layout->consumers},
        {"TILE_WARPS", 4 * layout->consumers / layout->tiles_in_flight},
        {"CONSUMER_REGISTERS", layout->consumer_registers},
        {"PRODUCER_REGISTERS", layout->producer_registers},
        {"PING_PONG", config->schedule == GM_PING_PONG},
        {"MMA_TILES", layout->mma_tiles},
        {"PROMOTE", layout->promote},
        {"MMA_COLS", layout->mma_cols},
        {"HALVED", gm_hopper_halves(gemm)},
        {"GROUP_TABLE", gm_group_table_bytes(gemm->problem) > 0},
        {"X_GATED", gm_hopper_halves(gemm) && config->swap},
        {"Y_GATED", gm_gates(gemm) && !config->swap},
        {"B_TILE", config->tile[GM_N]},
        {"UP_ROW", (int)gm_up_row(gemm)},
        {"TRANSPOSED_LINES", layout->transposed_lines},
        {"SHARES_AMAX", layout->shares_amax},
        {"C_STAGE_BOXES", layout->c_stage_boxes},
        {"C_WARPS", config->swap ? layout->box_warps : 4},
        {"LOADS_C_EARLY", layout->loads_c_early},
        {"STAGED", layout->staged},
        {"BOX_WARPS", layout->box_warps},
        {"BOX_COLS", layout->box_cols},
        {"BOX_SLOTS", layout->box_slots},
        {"BOX_ROW_BYTES", layout->line_elements * gemm->out->bytes},
        {"SHARED_BYTES", layout->shared_bytes},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
}

static void define_scaled_sides(const gm_lowering *gemm, const gm_config *config,
                                gm_composition *composition) {
    static const char *const sides[2][2] = {
        {"X, x, row, EntrySource", "X, x, row, GatedEntrySource"},
        {"Y, y, col, EntrySource", "Y, y, col, GatedEntrySource"}};
    const char *a = sides[config->swap][false];
    const char *b = gemm->b.format->scaling == GM_PER_TILE
                        ? sides[!config->swap][gm_hopper_halves(gemm)]
                        : NULL;
    GM_DEFINE_LIST(composition, "SCALED_SIDES", config->swap ? b : a, config->swap ? a : b);
}

static void use_output(const gm_lowering *gemm, const gm_hopper_layout *layout, bool holds_boxes,
                       gm_composition *composition) {
    const gm_fusion *fusion = &gemm->problem->fusion;
    const char *amax = layout->shares_amax ? "hopper/store/shared_amax" : NULL;
    if (layout->transposed_lines) {
        gm_epilogue_compose_octets(&gemm->epilogue, composition);
        GM_USE(composition, amax, "hopper/store/transposed");
        return;
    }
    GM_USE(composition, gm_epilogue_fuses(&gemm->epilogue) ? "hopper/finish" : NULL);
    if (layout->staged)
        GM_USE(composition, "hopper/store/boxes",
               holds_boxes ? "hopper/store/held" : "hopper/store/staged");
    else
        GM_USE(composition, amax, fusion->out_format ? "hopper/store/cast" : "hopper/store/direct");
    if (fusion->add)
        GM_USE(composition, layout->c_stage_boxes ? "hopper/add/pipelined" : "hopper/add/direct");
}

static void use_weights(const gm_lowering *gemm, const gm_config *config,
                        const gm_hopper_layout *layout, gm_composition *composition) {
    const gm_format *weights = gemm->b.format;
    gm_define_number(composition, "HAS_SHORTFALL", weights->scaling == GM_TWO_LEVEL);
    gm_define_number(composition, "CLEARS_RESIDUE",
                     gm_is_int4(weights) &&
                         !gm_always_multiple(gemm->shape.axis[GM_K], config->tile[GM_K]));
    GM_USE(composition, "prelude/numbers", "hopper/fragments");
    if (gm_has_packed_b(gemm))
        gm_hopper_use_packed(gemm, composition);
    else
        gm_hopper_use_dequantizing(gemm, layout, composition);
}

static void use_main_loop(const gm_lowering *gemm, const gm_config *config,
                          const gm_hopper_layout *layout, gm_composition *composition) {
    gm_hopper_define_widths(config, layout, composition);
    GM_USE(composition, "hopper/main_loop/interface");
    if (layout->width_count > 1)
        GM_USE(composition,
               config->swap ? "hopper/main_loop/narrowing" : "hopper/main_loop/idling");
    if (gm_is_sparse(gemm))
        GM_USE(composition, "hopper/main_loop/sparse");
    else if (gm_dequantizes(gemm) && layout->promote)
        GM_USE(composition, "hopper/main_loop/register_atom", "hopper/main_loop/promotion",
               "hopper/main_loop/packed_promoted");
    else if (gm_dequantizes(gemm))
        GM_USE(composition, "hopper/main_loop/dequantizing");
    else if (layout->promote)
        GM_USE(composition, "hopper/main_loop/atom", "hopper/main_loop/promotion",
               layout->overlaps_chunks ? "hopper/main_loop/overlapped"
                                       : "hopper/main_loop/promoted");
    else
        GM_USE(composition, "hopper/main_loop/atom", "hopper/main_loop/plain");
}

void gm_hopper_compose(const gm_kernel *kernel, const gm_launch *launch,
                       gm_composition *composition) {
    const gm_lowering lowered = gm_hopper_lower(&kernel->problem);
    const gm_lowering *gemm = &lowered;
    const gm_config *config = &kernel->config;
    const gm_hopper_layout layout = lay_out(gemm, kernel);
    const bool streams = gm_hopper_streams_weights(gemm, config);
    const bool has_epilogue = gemm->epilogue.has[GM_ON_ACCUMULATOR];
    /* A prefetch that suits the smallest M does the others no harm. */
    gm_size least = gm_shape_largest(&gemm->shape);
    least.axis[GM_M] = gemm->shape.axis[GM_M].low;
    const int prefetched =
        gm_hopper_prefetched_k_blocks(gemm, &kernel->gpu, config, &layout, least);
    const int held_boxes = config->schedule == GM_PERSISTENT ? layout.held_boxes : 0;
    const gm_parameter numbers[] = {
        {"X_READ_ONCE", streams && config->swap},
        {"Y_READ_ONCE", streams && !config->swap},
        {"A_BOX_ROWS", a_box_rows(config)},
        {"A_BOXES", config->cluster[GM_N] * layout.atoms},
        {"CLIPS_A", clips_a(gemm, config)},
        {"PREFETCHED_K_BLOCKS", prefetched},
        {"HELD_BOXES", held_boxes},
        {"PACE", gm_hopper_pace(gemm, config, &layout)},
    };
    gm_text storage = {0};
    gm_hopper_declare_storage(gemm, config, &layout, &storage);
    gm_use_target(composition, &kernel->gpu, gemm->out);
    gm_lowering_define(gemm, config, composition);
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    define_layout(gemm, config, &layout, composition);
    define_scaled_sides(gemm, config, composition);
    gm_define_built(composition, "STORAGE", &storage);
    define_mma(gemm->mma, &layout, composition);

    GM_USE(composition, "prelude/sm90", "prelude/wgmma", "prelude/params", "prelude/work");
    if (gm_is_grouped(gemm))
        gm_use_groups(gemm->problem, launch, composition);
    gm_epilogue_compose(&gemm->epilogue, layout.row_axis, composition);
    GM_USE(composition, "hopper/layout", "prelude/shared_storage",
           gm_hopper_halves(gemm) ? "hopper/halves" : NULL,
           layout.cluster_blocks > 1 ? "hopper/cluster" : NULL,
           gm_is_grouped(gemm) ? "hopper/group_scheduler" : "hopper/scheduler", "hopper/pipeline",
           layout.tiles_in_flight > 1 ? "hopper/ping_pong" : NULL,
           gm_is_tile_scaled(gemm) ? "hopper/tile_scales" : NULL,
           gm_has_packed_b(gemm) ? "hopper/packed/scale_tiles" : NULL,
           has_stage_scales(gemm) ? "hopper/stage_scales" : NULL, "hopper/load",
           gm_is_sparse(gemm) ? "hopper/sparse" : NULL);
    GM_USE(composition, config->split > 1 ? "hopper/split_k" : NULL);
    use_output(gemm, &layout, held_boxes > 0, composition);
    GM_USE(composition, "hopper/producer");
    if (gm_dequantizes(gemm))
        use_weights(gemm, config, &layout, composition);
    use_main_loop(gemm, config, &layout, composition);
    GM_USE(composition, layout.slices > 1 ? "hopper/slices" : NULL,
           has_epilogue ? "hopper/epilogue" : NULL,
           has_epilogue || has_stage_scales(gemm) ? "hopper/scale_loader" : NULL,
           prefetched ? "hopper/prefetch" : NULL, "hopper/consumer", "hopper/kernel");
    if (gemm->prepass.kernel)
        gm_prepass_compose(&gemm->prepass, composition);
}

void gm_hopper_launch(const gm_kernel *kernel, gm_launch *launch) {
    const gm_lowering lowered = gm_hopper_lower(&kernel->problem);
    const gm_lowering *gemm = &lowered;
    const gm_config *config = &kernel->config;
    const gm_hopper_layout layout = lay_out(gemm, kernel);
    const bool swap = config->swap;
    /* The maps come last, so that what threads read takes few lines of the constant cache. */
    gm_lowering_launch(gemm, launch);
    const int box_rows = swap ? layout.box_cols : GM_WARP_ROWS;
    if (!layout.c_stage_boxes)
        gm_epilogue_pass_c(&gemm->epilogue, launch);
    if (layout.staged && gm_is_grouped(gemm))
        gm_pass(launch, GM_ROW_MAJOR_VIEW, "Out", "d_rows", GM_D);
    if (layout.staged)
        gm_pass_map(launch, "d", GM_D, box_rows, layout.line_elements);
    else
        gm_epilogue_pass_d(&gemm->epilogue, launch);
    if (layout.c_stage_boxes)
        gm_pass_map(launch, "c", GM_C, swap ? box_rows : GM_WGMMA_ROWS, layout.line_elements);
    const int atom_columns = GM_ATOM_BYTES / gemm->mma->bytes;
    if (clips_a(gemm, config))
        gm_pass_clipped_map(launch, "a", gemm->a.codes, a_box_rows(config), atom_columns);
    else
        gm_pass_map(launch, "a", gemm->a.codes, a_box_rows(config), atom_columns);
    gm_pass_map(launch, "b", gemm->b.codes, config->tile[GM_N] / layout.b_parts,
                x_atom_columns(gemm, &layout));
    if (gm_is_sparse(gemm))
        gm_pass_map(launch, "b_indices", GM_B_INDICES, layout.rows / GM_WARP_ROWS / layout.b_parts,
                    GM_ATOM_BYTES);
    gm_step step = {.kernel = GM_KERNEL_NAME,
                    .threads = layout.threads,
                    .shared_bytes = layout.shared_bytes,
                    .cluster_blocks = layout.cluster_blocks,
                    .span = {gm_hopper_span(config, GM_M), gm_hopper_span(config, GM_N)},
                    .max_clusters = config->schedule != GM_NON_PERSISTENT
                                        ? gm_hopper_resident_clusters(&kernel->gpu, &layout)
                                        : 0,
                    .dependent_launch = true};
    gm_group_step(gemm->problem, &step);
    gm_launch_add(launch, step);
}
