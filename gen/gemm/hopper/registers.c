/* How a Hopper config spends registers and threads. */
#include "gen/gemm/hopper/hopper.h"

enum {
    WIDEST_WITHOUT_LOOKAHEAD =
        128,                   /* columns of a wgmma; see hopper/main_loop/dequantizing.cu.m4 */
    SPARE_REGISTERS = 32,      /* beyond the accumulators: addresses, counters, scales */
    SQUEEZED_REGISTERS = 4,    /* of those, that a loop with no scales can do without */
    SCALES_AMONG_THE_SPARE = 2 /* tile scales that those have room for */
};

/* Registers a thread may have, by the number of consumer warpgroups. An SM's four partitions have
 * 512 registers a lane each, and a block's warps are dealt out over them. */
static const struct register_budget {
    int at_launch;
    int two_blocks;
    int consumer, producer; /* after setmaxnreg */
} register_budgets[] = {
    [1] = {255, 168, 0, 0},
    [2] = {168, 96, 232, 40},
    [3] = {128, 72, 160, 32},
};

/* Beyond the accumulators and the spare ones: a wgmma's result that awaits promotion, with its
 * scales; and what dequantizing X takes. */
static int working_registers(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    const int for_weights = gm_has_packed_b(gemm) ? gm_hopper_packed_registers(gemm, layout)
                            : layout->dequantizes ? gm_hopper_dequantizing_registers(gemm, layout)
                                                  : 0;
    const int for_scales = layout->y_grain ? layout->mma_cols / (int)gm_max(4, layout->y_grain) : 0;
    return for_weights + (layout->promote ? layout->mma_cols / 2 +
                                                (int)gm_max(0, for_scales - SCALES_AMONG_THE_SPARE)
                                          : 0);
}

/* What registers are left hide a wait: a promoted loop's for its wgmmas, or another's for its
 * stores. The addresses of fp32 results would spill. */
static void spend_spare_registers(const gm_lowering *gemm, int left, gm_hopper_layout *layout) {
    const int chunk =
        working_registers(gemm, layout) + (layout->x_grain ? SCALES_AMONG_THE_SPARE : 0);
    const int squeezed =
        layout->x_grain || layout->registers_allow_two_blocks ? 0 : SQUEEZED_REGISTERS;
    layout->overlaps_chunks =
        layout->promote && !gm_hopper_must_swap(gemm) && chunk <= left + squeezed;
    const int box = layout->box_cols * gemm->out->bytes / 8;
    const bool holds = layout->tiles_in_flight == 1 && layout->slices == 1 && !layout->promote &&
                       !layout->registers_allow_two_blocks && gemm->out->bytes == 2;
    const int room = holds ? (int)gm_max(0, left - SPARE_REGISTERS / 2) : 0;
    layout->held_boxes = (int)gm_min(layout->boxes, room / box);
    layout->registers_needed += layout->overlaps_chunks * chunk + layout->held_boxes * box;
}

/* Where a tile is promoted in wide halves, two quarters take the same registers, and overlap. With
 * X in registers no wgmma reads it again from shared memory. Codes can be loaded into the idle one.
 */
static void halve_chunks(gm_hopper_layout *layout) {
    const int narrowest = 56;
    if (layout->mma_cols == layout->cols || layout->mma_cols < 2 * narrowest ||
        layout->mma_cols % 16 != 0)
        return;
    layout->mma_cols /= 2;
    layout->overlaps_chunks = layout->loads_ahead = true;
}

gemmill_status gm_hopper_lay_out_registers(const gm_lowering *gemm, const gm_config *config,
                                           gm_hopper_layout *layout, gemmill_error *error) {
    layout->promote = gemm->promoted;
    const int warpgroups = layout->consumers * layout->slices;
    const struct register_budget *budget = &register_budgets[warpgroups];
    const int most = (int)gm_max(budget->at_launch, budget->consumer);
    const int fixed = layout->mma_tiles * (layout->cols / 2 + layout->index_words +
                                           layout->loads_c_early * layout->result_cols / 2) +
                      SPARE_REGISTERS;

    layout->loads_ahead =
        layout->dequantizes &&
        (layout->promote || (layout->cols > WIDEST_WITHOUT_LOOKAHEAD && layout->consumers < 3));

    /* If a promoted tile's width does not fit, half may. Unless they are promoted, which takes
     * whole atoms, a k-block has at least two chunks. */
    layout->mma_cols = layout->cols;
    const int atom = GM_ATOM_BYTES / gemm->mma->bytes;
    layout->chunk_k = layout->promote || layout->atoms % 2 == 0 ? atom : atom / 2;
    const int half_unit = gemm->mma->class == GM_CLASS_INT8 ? 32 : 16;
    if (fixed + working_registers(gemm, layout) > most) {
        layout->mma_cols /= layout->promote && layout->cols % half_unit == 0 ? 2 : 1;
        layout->chunk_k = layout->promote ? atom : atom / 2;
    }
    layout->loads_ahead &= !layout->promote || fixed + working_registers(gemm, layout) <= most;
    layout->registers_needed = fixed + working_registers(gemm, layout);
    if (layout->registers_needed > most)
        return gm_invalid(error,
                          "a %dx%d tile needs %d registers a thread%s, but %d are available; "
                          "try 128x128",
                          config->tile[GM_M], config->tile[GM_N], layout->registers_needed,
                          layout->promote ? " when promoted" : "", most);

    layout->registers_allow_two_blocks =
        layout->registers_needed + layout->dequantizes * SPARE_REGISTERS / 4 <= budget->two_blocks;
    const int limit = layout->registers_allow_two_blocks ? budget->two_blocks : most;
    spend_spare_registers(gemm, limit - layout->registers_needed, layout);
    layout->registers_left = most - layout->registers_needed;
    if (layout->dequantizes && layout->promote)
        halve_chunks(layout);

    /* ptxas holds each instruction to the count at launch, whatever setmaxnreg adds. */
    if (layout->mma_cols / 2 + SPARE_REGISTERS > budget->at_launch)
        return gm_invalid(error,
                          "a tile with %d rows takes at most %d columns in one wgmma, but %dx%d "
                          "has %d; try 128x128",
                          layout->rows, 2 * (budget->at_launch - SPARE_REGISTERS),
                          config->tile[GM_M], config->tile[GM_N], layout->mma_cols);

    /* setmaxnreg takes whole warpgroups. Without it, the two producer warps are enough. */
    const bool reallocate =
        budget->consumer && layout->registers_needed + SPARE_REGISTERS / 2 > budget->at_launch;
    layout->consumer_registers = reallocate ? budget->consumer : 0;
    layout->producer_registers = reallocate ? budget->producer : 0;
    layout->threads = 128 * warpgroups + (reallocate ? 128 : 64);
    return GEMMILL_OK;
}
