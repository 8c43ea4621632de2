/* How much of a group's last tile a Hopper kernel multiplies. Where the tokens are the tile's
 * columns, it takes narrower wgmmas. Where they are its rows, whole warpgroups idle. */
#include "gen/gemm/hopper/hopper.h"

enum {
    LEAST_COLS = 32, /* with fewer, the weights take all the time */
    COL_STEP = 16
};

/* A promoted tile is multiplied in equal parts. */
static int parts_of(const gm_hopper_layout *layout, int cols) {
    return (int)gm_ceil_div(cols, layout->mma_cols);
}

static void add_narrower_cols(const gm_lowering *gemm, gm_hopper_layout *layout) {
    const int unit = gemm->mma->class == GM_CLASS_INT8 ? 16 : 8; /* of a wgmma's columns */
    const int64_t least_step = gm_ceil_div(gm_max(1, layout->cols - LEAST_COLS), GM_MAX_WIDTHS - 1);
    const int step = (int)gm_round_up(least_step, COL_STEP);
    for (int wanted = layout->cols - step; wanted >= LEAST_COLS; wanted -= step) {
        const int cols = (int)gm_round_up(wanted, (int64_t)unit * parts_of(layout, wanted));
        if (cols < layout->widths[layout->width_count - 1])
            layout->widths[layout->width_count++] = cols;
    }
}

static void add_fewer_rows(gm_hopper_layout *layout) {
    const int step = GM_WGMMA_ROWS * layout->mma_tiles;
    for (int rows = layout->rows - step; rows > 0; rows -= step)
        layout->widths[layout->width_count++] = rows;
}

void gm_hopper_lay_out_widths(const gm_lowering *gemm, const gm_config *config,
                              gm_hopper_layout *layout) {
    layout->widths[0] = config->tile[GM_M];
    layout->width_count = 1;
    if (!gm_has_ragged_groups(gemm->problem))
        return;
    if (config->swap)
        add_narrower_cols(gemm, layout);
    else
        add_fewer_rows(layout);
}

void gm_hopper_define_widths(const gm_config *config, const gm_hopper_layout *layout,
                             gm_composition *composition) {
    const int count = config->swap ? layout->width_count : 1;
    const int *widths = config->swap ? layout->widths : &layout->cols;
    gm_text wider = {0};
    gm_text mmas = {0};
    uint64_t has_mma = 0;
    for (int i = 0; i < count; i++) {
        const int mma_cols = widths[i] / parts_of(layout, widths[i]);
        if (!(has_mma >> mma_cols / 8 & 1))
            gm_text_printf(&mmas, "GM_ITEM(%d)", mma_cols);
        has_mma |= UINT64_C(1) << mma_cols / 8;
        if (i + 1 < count)
            gm_text_printf(&wider, "GM_ITEM(%d, %d)", widths[i], widths[i + 1]);
    }
    gm_define_built(composition, "MMA_WIDTHS", &mmas);
    gm_define_built(composition, "WIDER", &wider);
    gm_define_number(composition, "NARROWEST", widths[count - 1]);
}
