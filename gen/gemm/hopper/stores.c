/* How a Hopper config's results reach D, and how C reaches them. */
#include "gen/core/search.h"
#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/result.h"

enum {
    BOX_UNIT = 16,   /* the columns of one stmatrix */
    QUAD_CODES = 32, /* that four lanes store together */
    TRANSPOSED_LINES = 16,
    WIDEST_WITH_MORE_LINES = 112, /* a wider tile would lose its fourth stage to them */
    MOST_EARLY_VALUES = 32        /* of C, that a thread holds through the main loop */
};

/* A box costs as much as this many more columns would. Unless it is swapped, its width is that of
 * a swizzle. */
static int choose_box_cols(const gm_lowering *gemm, const gm_config *config, int cols) {
    const int overhead = 12;
    int best = BOX_UNIT;
    for (int width = 2 * BOX_UNIT; width <= gm_min(cols, GM_ATOM_BYTES / gemm->out->bytes);
         width += BOX_UNIT)
        if ((config->swap || gm_is_power_of_two(width)) &&
            gm_ceil_div(cols, width) * (width + overhead) <=
                gm_ceil_div(cols, best) * (best + overhead))
            best = width;
    return best;
}

static void cut_into_boxes(const gm_config *config, int box_cols, gm_hopper_layout *layout) {
    layout->box_cols = box_cols;
    layout->boxes =
        layout->staged ? layout->mma_tiles * (int)gm_ceil_div(layout->result_cols, box_cols) : 0;
    layout->line_elements = config->swap ? GM_WARP_ROWS * layout->box_warps : box_cols;
}

bool gm_hopper_save_memory(const gm_config *config, gm_hopper_layout *layout) {
    if (!layout->staged)
        return false;
    if (layout->box_cols > BOX_UNIT) {
        cut_into_boxes(config, layout->box_cols > 2 * BOX_UNIT ? 2 * BOX_UNIT : BOX_UNIT, layout);
    } else {
        layout->staged = false;
        layout->boxes = layout->held_boxes = 0;
    }
    return true;
}

/* TMA writes whole 16-byte units, so it would overrun a row of D that ends within one. It takes as
 * long over a short line as over one of 128 bytes, which a swapped tile fills only if a whole
 * warpgroup shares its boxes. */
static void choose_boxes(const gm_lowering *gemm, const gm_config *config,
                         gm_hopper_layout *layout) {
    const gm_extent n = gm_result_columns(gemm->problem);
    const bool whole_units = n.low == n.high && n.low * gemm->out->bytes % GM_MAX_ALIGN == 0;
    layout->staged = !gemm->problem->fusion.out_format && !layout->transposed_lines &&
                     whole_units && gemm->out_alignment == GM_MAX_ALIGN &&
                     layout->result_cols >= (config->swap ? 2 : 1) * BOX_UNIT;
    layout->box_warps =
        config->swap && gemm->out->bytes == 2 && layout->owned_warps % 4 == 0 ? 4 : 1;
    cut_into_boxes(config, choose_box_cols(gemm, config, layout->result_cols), layout);
}

int gm_hopper_cast_unit(const gm_lowering *gemm) {
    const gm_format *format = gemm->problem->fusion.out_format;
    return format ? (int)gm_max(QUAD_CODES, format->block_columns) * (1 + gm_gates(gemm)) : 1;
}

static gemmill_status check_cast(const gm_lowering *gemm, const gm_config *config,
                                 gemmill_error *error) {
    const gm_format *format = gemm->problem->fusion.out_format;
    const int unit = gm_hopper_cast_unit(gemm);
    if (config->tile[GM_N] % unit == 0)
        return GEMMILL_OK;
    return gm_invalid(
        error, "a tile's N is %d, but with out-format=%s%s it must be a multiple of %d; try %d",
        config->tile[GM_N], format->name, gm_gates(gemm) ? " and a gated activation" : "", unit,
        (int)gm_round_up(config->tile[GM_N], unit));
}

/* Tiles that overlap would add C twice if it is D. Codes and transposed lines are stored in aligned
 * runs of columns. */
static void limit_pulling_in(const gm_lowering *gemm, const gm_config *config,
                             gm_hopper_layout *layout) {
    const gm_fusion *fusion = &gemm->problem->fusion;
    if (fusion->add)
        layout->pulls_rows_in = layout->pulls_cols_in = false;
    else if (fusion->out_format || layout->transposed_lines)
        *(config->swap ? &layout->pulls_rows_in : &layout->pulls_cols_in) = false;
}

static int transposed_lines(const gm_format *cast, const gm_hopper_layout *layout) {
    const bool more = cast && gm_has_1x128_scales(cast) &&
                      (layout->cols <= WIDEST_WITH_MORE_LINES || layout->shares_amax);
    return (int)gm_min(layout->cols, (int64_t)TRANSPOSED_LINES * (1 + more));
}

gemmill_status gm_hopper_lay_out_stores(const gm_lowering *gemm, const gm_config *config,
                                        gm_hopper_layout *layout, gemmill_error *error) {
    const gm_fusion *fusion = &gemm->problem->fusion;
    layout->shares_amax = fusion->out_format && gm_has_1x128_scales(fusion->out_format) &&
                          config->cluster[GM_N] % 2 == 0 &&
                          2 * config->tile[GM_N] == gm_hopper_cast_unit(gemm);
    if (fusion->out_format && !layout->shares_amax)
        GM_TRY(check_cast(gemm, config, error));
    const bool transposes = config->swap && (gm_gates(gemm) || fusion->out_format);
    if (transposes && layout->tiles_in_flight > 1)
        return gm_invalid(error, "with swap=1, schedule=ping-pong takes neither a gated activation "
                                 "nor an out-format; try swap=0 or schedule=persistent");
    layout->transposed_lines = transposes ? transposed_lines(fusion->out_format, layout) : 0;
    layout->result_cols = layout->cols / (gm_gates(gemm) && !transposes ? 2 : 1);
    layout->owned_warps =
        (int)gm_ceil_div(INT64_C(4) * layout->consumers, transposes ? 1 : config->split);
    limit_pulling_in(gemm, config, layout);
    choose_boxes(gemm, config, layout);
    layout->loads_c_early = fusion->add && !transposes && !layout->staged &&
                            layout->mma_tiles * layout->result_cols / 2 <= MOST_EARLY_VALUES;
    return GEMMILL_OK;
}
