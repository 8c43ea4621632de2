/* The rules that a cast's config must keep, and what follows from it. */
#include <string.h>

#include "gen/cast/family.h"
#include "gen/cast/groups.h"
#include "gen/cast/norm.h"
#include "gen/cast/prologue_problem.h"
#include "gen/cast/strips.h"
#include "gen/core/search.h"

enum {
    LEAST_CHUNK = 8,
    MOST_SIDE = 32,
    MOST_HELD_BYTES = 256,
    MOST_THREADS = 1024,
    SPARE_REGISTERS = 48
};

static gemmill_status check_threads(const gm_gpu *gpu, const gm_config *config,
                                    gemmill_error *error) {
    const int lanes = gm_gpu_architecture(gpu)->lanes;
    const int *warps = config->warps;
    if (config->lanes[GM_M] * config->lanes[GM_N] != lanes)
        return gm_invalid(error, "lanes=%dx%d: a warp of the %s has %d lanes; try lanes=4x%d",
                          config->lanes[GM_M], config->lanes[GM_N], gpu->name, lanes, lanes / 4);
    if (warps[GM_K])
        return gm_invalid(error, "warps=%dx%dx%d: a cast has no K; try warps=%dx%d", warps[GM_M],
                          warps[GM_N], warps[GM_K], warps[GM_M], warps[GM_N]);
    if (!gm_is_power_of_two(warps[GM_M] * warps[GM_N]) ||
        warps[GM_M] * warps[GM_N] > MOST_THREADS / lanes)
        return gm_invalid(
            error, "warps=%dx%d: a block has a power of two of warps, at most %d; try warps=2x4",
            warps[GM_M], warps[GM_N], MOST_THREADS / lanes);
    return GEMMILL_OK;
}

static gemmill_status check_row_fragment(const gm_cast *cast, const gm_config *config,
                                         gemmill_error *error) {
    const int most = MOST_HELD_BYTES / cast->wide->bytes;
    const int *each = config->each;
    if (each[GM_M] != 1 || each[GM_N] % GM_ROW_CHUNK != 0 || each[GM_N] > most)
        return gm_invalid(error,
                          "each=%dx%d: in a rowwise cast a thread holds a multiple of %d elements "
                          "of one row, at most %d; try each=1x32",
                          each[GM_M], each[GM_N], GM_ROW_CHUNK, most);
    if (config->group != 1)
        return gm_invalid(error, "group=%d: a rowwise cast takes its rows in order; try group=1",
                          config->group);
    return GEMMILL_OK;
}

/* Along `axis`, where codes are made, a fragment is whole words and lies under one scale. */
static gemmill_status check_fragment(const gm_cast *cast, const gm_config *config,
                                     const gm_cast_layout *layout, gm_axis axis,
                                     gemmill_error *error) {
    const int *each = config->each;
    const int block = cast->format->block_columns;
    const bool makes_codes = gm_cast_stores(cast, axis == GM_N ? GM_ROWWISE : GM_COLUMNWISE);
    const int least = makes_codes || axis == GM_N ? LEAST_CHUNK : 1;
    const int most = makes_codes && block ? (int)gm_min(block, MOST_SIDE) : MOST_SIDE;
    const char *side = axis == GM_M ? "rows" : "columns";
    if (!gm_is_power_of_two(each[axis]) || each[axis] < least || each[axis] > most)
        return gm_invalid(
            error,
            "each=%dx%d: here a thread holds a power of two of %s, from %d to %d; try each=8x8",
            each[GM_M], each[GM_N], side, least, most);
    if (!cast->inverse && (makes_codes || cast->format->block_rows > 1) &&
        layout->tile[axis] < block)
        return gm_invalid(error,
                          "each, lanes and warps give a block %d %s, but a scale of %s covers %d; "
                          "raise one of them",
                          layout->tile[axis], side, cast->format->name, block);
    return GEMMILL_OK;
}

static gemmill_status check_groups(const gm_problem *problem, const gm_config *config,
                                   const gm_cast_layout *layout, gemmill_error *error) {
    if (problem->groups.count && config->schedule == GM_PERSISTENT)
        return gm_invalid(error, "schedule=persistent: in a cast of groups a block takes one tile; "
                                 "try schedule=non-persistent");
    if (gm_cast_pads(problem) && layout->tile[GM_M] != GM_BAND_ROWS)
        return gm_invalid(error,
                          "each, lanes and warps give a block %d rows, but a columnwise cast with "
                          "offsets needs %d; try each=8x8,lanes=4x%d,warps=4x2",
                          layout->tile[GM_M], GM_BAND_ROWS,
                          config->lanes[GM_M] * config->lanes[GM_N] / 4);
    return GEMMILL_OK;
}

static gemmill_status check_config(const gm_cast_lowering *lowering, const gm_gpu *gpu,
                                   const gm_config *config, const gm_cast_layout *layout,
                                   gemmill_error *error) {
    const gm_problem *problem = lowering->problem;
    GM_TRY(check_groups(problem, config, layout, error));
    if (lowering->whole_rows) {
        GM_TRY(check_row_fragment(&problem->cast, config, error));
        return lowering->norm ? gm_norm_check(problem, gpu, config, error) : GEMMILL_OK;
    }
    GM_TRY(check_fragment(&problem->cast, config, layout, GM_M, error));
    GM_TRY(check_fragment(&problem->cast, config, layout, GM_N, error));
    if (lowering->strips)
        return gm_strips_check(problem, config, layout, error);
    if ((lowering->norm || problem->prologue.backward) && config->each[GM_N] != GM_PROLOGUE_RUN)
        return gm_invalid(error,
                          "each=%dx%d: with this prologue a thread holds %d columns; try "
                          "each=8x%d",
                          config->each[GM_M], config->each[GM_N], GM_PROLOGUE_RUN, GM_PROLOGUE_RUN);
    return GEMMILL_OK;
}

/* A word for each line whose amax spans warps. A norm's kernel has a buffer of its own. */
static int exchange_words(const gm_cast_lowering *lowering, const gm_config *config) {
    const gm_cast *cast = &lowering->problem->cast;
    const int block = cast->format->block_columns;
    if (!lowering->quantizes || lowering->whole_rows)
        return lowering->quantizes && !lowering->norm;
    if (lowering->strips)
        return config->each[GM_N] * cast->wide->bytes / 4;
    int words = lowering->granularity == GM_2D_BLOCK_SCALES ||
                (lowering->global_amax == GM_TENSOR_AMAX && (cast->given_scale || !lowering->norm));
    if (lowering->granularity != GM_1D_BLOCK_SCALES)
        return words;
    if (gm_cast_has(cast, GM_ROWWISE) && block > config->each[GM_N] * config->lanes[GM_N])
        words = config->each[GM_M];
    if (gm_cast_has(cast, GM_COLUMNWISE) && block > config->each[GM_M] * config->lanes[GM_M])
        words = (int)gm_max(words, config->each[GM_N] * cast->wide->bytes / 4);
    return words;
}

/* An array of words. Returns its size. */
static int add_member(gm_text *members, const char *name, int rows, int words,
                      const char *comment) {
    if (members && rows > 0)
        gm_text_printf(members, "    u32 %s[%d][%d]; // %s\n", name, rows, words, comment);
    return 4 * rows * words;
}

int gm_cast_storage(const gm_cast_lowering *lowering, const gm_config *config,
                    const gm_cast_layout *layout, gm_text *members) {
    const gm_cast *cast = &lowering->problem->cast;
    int bytes = add_member(members, "exchange", layout->exchange_words, layout->threads,
                           "for an amax that spans warps");
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++) {
        const bool rowwise = way == GM_ROWWISE;
        const gm_axis along = rowwise ? GM_N : GM_M;
        const int lines = layout->tile[rowwise ? GM_M : GM_N];
        if (gm_cast_has(cast, way) && lowering->stages_scales)
            bytes += add_member(members, rowwise ? "row_scales" : "column_scales",
                                layout->tile[along] / cast->format->block_columns,
                                lines + GM_SCALE_PADDING, "on their way to global memory");
        if (gm_cast_has(cast, way) && lowering->global_amax == GM_LINE_AMAX && !lowering->norm &&
            !lowering->zero_points)
            bytes += add_member(members, rowwise ? "row_amax" : "column_amax",
                                config->lanes[along] * config->warps[along],
                                (rowwise ? lines : lines * cast->wide->bytes / 4) + GM_AMAX_PADDING,
                                "from each fragment along a line");
    }
    return bytes;
}

/* With a row weight, as many as fit in 128 registers, beside any amax of the lines. */
static int rows_ahead(const gm_cast_lowering *lowering, int rows) {
    const gm_prologue *prologue = &lowering->problem->prologue;
    const int most = !prologue->backward ? 8 : lowering->global_amax == GM_LINE_AMAX ? 4 : 6;
    return prologue->row_weight ? (int)gm_min(rows, most) : rows;
}

/* Whether tiles that compute a norm's y need no spare registers, so that an SM holds more blocks.
 * With a mean or a bias they would spill. */
static bool normalizes_in_less(const gm_cast_lowering *lowering, const gm_gpu *gpu) {
    const gm_problem *problem = lowering->problem;
    return lowering->saves_statistics && lowering->global_amax == GM_LINE_AMAX &&
           problem->prologue.kind == GM_RMSNORM && !problem->prologue.bias &&
           problem->cast.format->element->class == GM_CLASS_FP8 && gm_has_whole_chunks(problem) &&
           strcmp(gpu->arch, "sm_90a") == 0;
}

gemmill_status gm_cast_lay_out(const gm_cast_lowering *lowering, const gm_gpu *gpu,
                               const gm_config *config, gm_cast_layout *layout,
                               gemmill_error *error) {
    const gm_problem *problem = lowering->problem;
    const gm_cast *cast = &problem->cast;
    const gm_architecture *architecture = gm_gpu_architecture(gpu);
    const int *each = config->each;
    GM_TRY(check_threads(gpu, config, error));
    *layout = (gm_cast_layout){
        .light = lowering->regular && lowering->rule == GM_MX_RULE &&
                 cast->format->element->class == GM_CLASS_FP8 && architecture->fp8 == GM_CLASS_FP8,
        .threads = architecture->lanes * config->warps[GM_M] * config->warps[GM_N],
        .chunk = lowering->whole_rows ? GM_ROW_CHUNK : each[GM_N],
        .pad = {1, 1}};
    for (int axis = GM_M; axis <= GM_N; axis++)
        layout->tile[axis] = each[axis] * config->lanes[axis] * config->warps[axis];
    GM_TRY(check_config(lowering, gpu, config, layout, error));
    const int held_bytes = each[GM_M] * each[GM_N] * cast->wide->bytes;
    const bool gated = problem->prologue.kind == GM_SWIGLU;
    const int inputs = gated ? gm_prologue_inputs(&problem->prologue) : 1;
    layout->rows_ahead = rows_ahead(lowering, each[GM_M]);
    const int held_rows = each[GM_M] + (inputs - 1) * layout->rows_ahead;
    const int registers = held_rows * held_bytes / each[GM_M] / 4 + SPARE_REGISTERS;
    layout->exchange_words = exchange_words(lowering, config);
    layout->shared_bytes = gm_cast_storage(lowering, config, layout, NULL);
    if (held_bytes > MOST_HELD_BYTES || registers * layout->threads > GM_SM_REGISTERS ||
        layout->shared_bytes > 1024 * gpu->shared_kib)
        return gm_invalid(error,
                          "each=%dx%d of %s, for %d threads, is more than an SM can hold; try "
                          "each=%s or fewer warps",
                          each[GM_M], each[GM_N], cast->wide->name, layout->threads,
                          lowering->whole_rows ? "1x32" : "8x8");
    /* Twice what it needs leaves the compiler room enough not to spill. */
    int allowed = 2 * registers;
    /* Given the room, it would spread the arithmetic of a gate, or of rounding in software, until
     * one block filled an SM. Only a small fragment of bf16 is rounded in less without spilling. */
    const bool rounds_in_less = lowering->stages_scales && !layout->light && lowering->regular &&
                                cast->wide->class == GM_CLASS_BF16 && held_bytes < MOST_HELD_BYTES;
    if (rounds_in_less || lowering->strips || (gated && gm_has_whole_chunks(problem)))
        allowed = (int)gm_max(registers, gm_min(allowed, 128));
    if (normalizes_in_less(lowering, gpu))
        allowed = registers;
    layout->min_blocks = (int)gm_max(1, gm_min(GM_SM_REGISTERS / (allowed * layout->threads), 4));
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++) {
        if (cast->scale_layout != GM_BLOCKED_SCALES || cast->inverse || !gm_cast_has(cast, way))
            continue;
        int *along = &layout->pad[way == GM_ROWWISE ? GM_N : GM_M];
        *along = (int)gm_max(*along, (int64_t)GM_SCALE_TILE_COLUMNS * cast->format->block_columns);
        layout->pad[way == GM_ROWWISE ? GM_M : GM_N] = GM_SCALE_TILE_ROWS;
    }
    return GEMMILL_OK;
}
