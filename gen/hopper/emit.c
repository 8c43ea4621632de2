/* A Hopper config as template parameters, and as a recipe. */
#include "gen/emit.h"
#include "gen/hopper/hopper.h"
#include "gen/m4.h"

const char *const gm_hopper_prelude[] = {"prelude/cuda.cu.m4", "prelude/sm90.cu.m4",
                                         "prelude/wgmma.cu.m4", NULL};
const char *const gm_hopper_body[] = {"common/basics.cu.m4",
                                      "hopper/layout.cu.m4",
                                      "hopper/schedule.cu.m4",
                                      "hopper/ring.cu.m4",
                                      "hopper/ping_pong.cu.m4",
                                      "hopper/boxes.cu.m4",
                                      "hopper/store_staged.cu.m4",
                                      "hopper/store_direct.cu.m4",
                                      "hopper/tile_scales.cu.m4",
                                      "hopper/sparse.cu.m4",
                                      "hopper/producer.cu.m4",
                                      "hopper/main_loop.cu.m4",
                                      "hopper/codes.cu.m4",
                                      "hopper/row_scales.cu.m4",
                                      "hopper/expand.cu.m4",
                                      "hopper/split_k.cu.m4",
                                      "hopper/factors.cu.m4",
                                      "hopper/kernel.cu.m4",
                                      NULL};

/* How wgmma is spelt for each class of element. */
static const struct mma_spelling {
    const char *sum;
    const char *tail; /* the operands after scale-d: the inputs' signs, then their transposition */
} spellings[] = {
    [GM_CLASS_FP8] = {"f32", ", 1, 1"},
    [GM_CLASS_INT8] = {"s32", ""},
    [GM_CLASS_BF16] = {"f32", ", 1, 1, 0, 0"},
    [GM_CLASS_FP16] = {"f32", ", 1, 1, 0, 0"},
};

static gm_hopper_layout lay_out(const gm_kernel *kernel) {
    gm_hopper_layout layout = {0};
    gm_hopper_lay_out_tile(&kernel->problem, &kernel->config, &layout, NULL);
    gm_hopper_lay_out_memory(&kernel->problem, &kernel->gpu, &kernel->config, &layout, NULL);
    return layout;
}

static void define_mma(const gm_element *element, const gm_hopper_layout *layout, gm_text *out) {
    char shape[32] = "";
    const int k = (layout->index_words ? 64 : 32) / element->bytes;
    gm_append(shape, sizeof shape, "m64n%dk%d", layout->mma_cols, k);
    gm_define_number(out, "MMA_K", k);
    gm_define_text(out, "MMA_SHAPE", shape);
    gm_define_text(out, "MMA_PTX", spellings[element->class].sum);
    gm_define_text(out, "MMA_TAIL", spellings[element->class].tail);
    gm_define_text(out, "SUM_TYPE", layout->promote ? "float" : "Partial");
}

/* The ranks, as bits, of `count` blocks that are `stride` apart. */
static int rank_mask(int count, int stride) {
    int mask = 0;
    for (int i = 0; i < count; i++)
        mask |= 1 << (i * stride);
    return mask;
}

/* X is B, or else has elements as wide as B's. */
static int x_slab_columns(const gm_problem *problem, const gm_hopper_layout *layout) {
    return layout->x_line_bytes / problem->b->element->bytes;
}

/* The widest word that a lane's share of narrow weights' scales, and a row of them, are made of. */
static const char *scale_run(const gm_problem *problem, const gm_hopper_layout *layout) {
    const gm_extent k = problem->shape.axis[GM_K];
    int64_t counts = layout->held_scales;
    if (counts && !gm_given_at_launch(k))
        counts |= gm_ceil_div(k.high, problem->b->block_columns);
    return counts % 4 == 0 ? "u32" : counts % 2 == 0 ? "u16" : "u8";
}

void gm_hopper_define(const gm_kernel *kernel, gm_text *parameters) {
    const gm_problem *problem = &kernel->problem;
    const gm_config *config = &kernel->config;
    const gm_hopper_layout layout = lay_out(kernel);
    const bool streams = gm_hopper_streams_weights(problem, config);
    const gm_parameter numbers[] = {
        {"X_READ_ONCE", streams && config->swap},
        {"Y_READ_ONCE", streams && !config->swap},
        {"PREFETCH_STEPS", gm_hopper_prefetch_steps(problem, &kernel->gpu, config, &layout)},
        {"OVERLAPS_PIECES", layout.overlaps_pieces},
        {"HELD_BOXES", config->schedule == GM_PERSISTENT ? layout.held_boxes : 0},
        {"PACE", gm_hopper_pace(problem, config, &layout)},
        {"LOADS_AHEAD", layout.loads_ahead},
        {"SWAP", config->swap},
        {"STEP_K", config->tile[GM_K]},
        {"X_LINE_BYTES", layout.x_line_bytes},
        {"X_SLABS", layout.x_slabs},
        {"X_SLAB_COLUMNS", x_slab_columns(problem, &layout)},
        {"Y_SLABS", layout.slabs},
        {"PIECE_K", layout.piece_k},
        {"HELD_SCALES", layout.held_scales},
        {"X_GRAIN", layout.x_grain},
        {"Y_GRAIN", layout.y_grain},
        {"TILE_SCALES_AT", layout.tile_scales_at},
        {"CLUSTER_ROWS", layout.cluster_rows},
        {"CLUSTER_COLS", layout.cluster_cols},
        {"PULLS_ROWS_IN", layout.pulls_rows_in},
        {"PULLS_COLS_IN", layout.pulls_cols_in},
        {"MULTICAST", layout.cluster_rows * layout.cluster_cols > 1},
        {"X_READERS", rank_mask(layout.cluster_cols, layout.cluster_rows)},
        {"Y_READERS", rank_mask(layout.cluster_rows, 1)},
        {"SPLITS", config->split},
        {"OWNED_WARPS", layout.owned_warps},
        {"THREADS", layout.threads},
        {"BLOCKS_PER_SM", layout.blocks_per_sm},
        {"CONSUMER_WARPS", 4 * layout.consumers},
        {"CONSUMER_REGISTERS", layout.consumer_registers},
        {"PRODUCER_REGISTERS", layout.producer_registers},
        {"TEAMS", layout.teams},
        {"PING_PONG", config->schedule == GM_PING_PONG},
        {"BANDS", layout.bands},
        {"PROMOTE", layout.promote},
        {"MMA_COLS", layout.mma_cols},
        {"MMA_VALUES", layout.mma_cols / 2},
        {"MMA_IS_INTEGER", problem->a->element->class == GM_CLASS_INT8},
        {"STAGED", layout.staged},
        {"BOX_COLS", layout.box_cols},
        {"BOX_SLOTS", layout.box_slots},
        {"LINE_BYTES", layout.line_elements * problem->out->bytes},
        {"BOXES_AT", layout.boxes_at},
        {"INDICES_AT", layout.indices_at},
        {"INBOX_AT", layout.inbox_at},
        {"X_SCALE_AT", layout.x_scale_at},
        {"Y_SCALE_AT", layout.y_scale_at},
        {"BIAS_AT", layout.bias_at},
        {"FACTOR_BARRIERS_AT", layout.factor_barriers_at},
        {"TURN_BARRIERS_AT", layout.turn_barriers_at},
        {"INBOX_BARRIERS_AT", layout.inbox_barriers_at},
        {"RING_BARRIERS_AT", layout.ring_barriers_at},
    };
    gm_define_common(kernel, parameters);
    gm_define_numbers(parameters, numbers, GM_COUNT(numbers));
    gm_define_text(parameters, "CODE_PAIR", gm_is_packed(problem->b->element) ? "u8" : "u16");
    gm_define_text(parameters, "SCALE_RUN", scale_run(problem, &layout));
    define_mma(problem->a->element, &layout, parameters);
}

static void pass_map(gm_step *step, gm_buffer_id buffer, int rows, int columns) {
    gm_step_pass(step, (gm_argument){.kind = GM_PASS_TENSOR_MAP,
                                     .buffer = buffer,
                                     .box_rows = rows,
                                     .box_columns = columns});
}

/* In the order of the parameters in hopper/kernel.cu.m4. */
static void pass_arguments(const gm_kernel *kernel, const gm_hopper_layout *layout, gm_step *step) {
    const gm_problem *problem = &kernel->problem;
    const bool swap = kernel->config.swap;
    gm_pass_common(kernel, step);
    if (layout->staged)
        pass_map(step, GM_D, swap ? layout->box_cols : 16, layout->line_elements);
    else
        gm_pass_with_stride(step, GM_D, GM_PASS_ROW_STRIDE);
    if (problem->sparse)
        pass_map(step, GM_B_INDICES, layout->rows / GM_WARP_ROWS / layout->cluster_cols,
                 GM_SLAB_BYTES);
    const int slab = GM_SLAB_BYTES / problem->a->element->bytes;
    pass_map(step, swap ? GM_B : GM_A, layout->rows / layout->cluster_cols,
             x_slab_columns(problem, layout));
    pass_map(step, swap ? GM_A : GM_B, layout->cols / layout->cluster_rows, slab);
}

gm_recipe gm_hopper_recipe(const gm_kernel *kernel) {
    const gm_config *config = &kernel->config;
    const gm_hopper_layout layout = lay_out(kernel);
    gm_recipe recipe = {.step_count = 1};
    recipe.steps[0] = (gm_step){
        .kernel = GM_KERNEL_NAME,
        .threads = layout.threads,
        .shared_bytes = layout.shared_bytes,
        .cluster_blocks = layout.cluster_blocks,
        .span = {config->tile[GM_M] * config->cluster[GM_M],
                 config->tile[GM_N] * config->cluster[GM_N]},
        .max_clusters = config->schedule != GM_NON_PERSISTENT
                            ? gm_hopper_resident_clusters(&kernel->gpu, &layout)
                            : 0,
        .starts_early = true,
    };
    pass_arguments(kernel, &layout, &recipe.steps[0]);
    return recipe;
}
