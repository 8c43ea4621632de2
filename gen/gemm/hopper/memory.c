/* How a Hopper config spends shared memory, and how many of its blocks run at once. */
#include "gen/gemm/hopper/hopper.h"

enum { BARRIER_BYTES = 8, WORD = 4, DEEP_ENOUGH = 4 };

/* SharedStorage as it is laid out: its size so far and, if they are wanted, its members. */
typedef struct storage {
    int bytes;
    gm_text *members;
} storage;

/* An array of `count` values of 1, 4 or 8 bytes, or of as many rows of `each` of them. */
static void add_member(storage *self, int size, const char *name, int count, int each,
                       const char *comment) {
    if (count == 0 || each == 0)
        return;
    self->bytes = (int)gm_round_up(self->bytes, size) + size * count * each;
    if (!self->members)
        return;
    gm_text_printf(self->members, "    %s %s[%d]",
                   size == 1      ? "u8"
                   : size == WORD ? "float"
                                  : "u64",
                   name, count);
    if (each > 1)
        gm_text_printf(self->members, "[%d]", each);
    gm_text_printf(self->members, "; // %s\n", comment);
}

/* Bytes of one more slot for every consumer warp. */
static int slot_bytes(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    return 4 * layout->consumers * GM_WARP_ROWS * layout->box_cols * gemm->out->bytes;
}

static int stage_scale_bytes(const gm_hopper_layout *layout) {
    if (!layout->x_grain)
        return 0;
    const int entries = layout->rows / layout->x_grain + layout->cols / layout->y_grain;
    return (int)gm_round_up((int64_t)layout->atoms * entries * WORD, BARRIER_BYTES);
}

static int scale_tile_bytes(const gm_hopper_layout *layout) {
    return layout->rows / GM_WARP_ROWS * layout->strip_bytes;
}

static int storage_bytes(const gm_lowering *gemm, const gm_config *config,
                         const gm_hopper_layout *layout, int stages, int box_slots,
                         gm_text *members) {
    const gm_epilogue *epilogue = &gemm->epilogue;
    const int warps = 4 * layout->consumers;
    const int box_groups = warps / layout->box_warps;
    const int tiles = layout->tiles_in_flight;
    storage self = {0, members};
    add_member(&self, 1, "stages", stages, layout->stage_bytes, "the pipeline's tiles of X and Y");
    add_member(&self, 1, "boxes", box_groups * box_slots, slot_bytes(gemm, layout) / box_groups,
               "results on their way to TMA");
    add_member(&self, 1, "indices", stages, layout->index_bytes, "of sparse X, in each stage");
    add_member(&self, 1, "scale_tiles", stages, scale_tile_bytes(layout),
               "of packed X, in each stage");
    add_member(&self, WORD, "slice_sums", (layout->slices - 1) * layout->rows * layout->cols, 1,
               "accumulators from the second slice");
    add_member(&self, 1, "amaxes", layout->shares_amax * 2 * warps, 8 * 4 * WORD,
               "from the other block, in two slots for each warp");
    add_member(&self, WORD, "transposed", layout->transposed_lines, layout->rows + 4,
               "columns of the tile");
    add_member(&self, WORD, "reduction", layout->owned_warps * (config->split - 1),
               GM_WARP_ROWS * layout->mma_tiles * layout->cols, "accumulators from other blocks");
    for (int i = 0; i < epilogue->vector_count; i++)
        add_member(&self, WORD, epilogue->vectors[i].name, config->tile[epilogue->vectors[i].axis],
                   1, "for the epilogue");
    add_member(&self, WORD, "tile_scales", stages * stage_scale_bytes(layout) / WORD, 1,
               "of each stage");
    add_member(&self, BARRIER_BYTES, "group_table",
               gm_group_table_bytes(gemm->problem) / BARRIER_BYTES, 1,
               "where each group and its tiles end");
    add_member(&self, BARRIER_BYTES, "epilogue_barriers",
               epilogue->has[GM_ON_ACCUMULATOR] ? 1 + tiles : 0, 1,
               "empty, and full for each tile in flight");
    add_member(&self, BARRIER_BYTES, "order_barriers", tiles > 1 ? tiles : 0, 1, "of ping-pong");
    add_member(&self, BARRIER_BYTES, "reduction_barriers", config->split > 1 ? warps : 0, 1,
               "of each consumer warp");
    add_member(&self, BARRIER_BYTES, "amax_barriers", layout->shares_amax * 2 * warps, 1,
               "of those slots");
    add_member(&self, BARRIER_BYTES, "stage_barriers", stages, 2, "full and empty");
    return (int)gm_round_up(self.bytes, BARRIER_BYTES);
}

void gm_hopper_declare_storage(const gm_lowering *gemm, const gm_config *config,
                               const gm_hopper_layout *layout, gm_text *members) {
    storage_bytes(gemm, config, layout, layout->stages, layout->box_slots, members);
}

static int shared_budget(const gm_gpu *gpu, int blocks) {
    const int reserved = gm_gpu_architecture(gpu)->reserved_bytes;
    return (gpu->shared_kib * 1024 + reserved) / blocks - reserved;
}

static int stages_in(const gm_lowering *gemm, const gm_config *config,
                     const gm_hopper_layout *layout, int bytes, int slots) {
    const int bare =
        storage_bytes(gemm, config, layout, 0, (int)gm_min(slots, layout->boxes), NULL);
    return (bytes - bare) / (layout->stage_bytes + layout->index_bytes + scale_tile_bytes(layout) +
                             stage_scale_bytes(layout) + 2 * BARRIER_BYTES);
}

/* Two slots let a warp fill one box while another is copied. That is worth more than a stage,
 * unless the stores are hidden anyway, or tile scales would leave the pipeline shallow. */
int gm_hopper_most_stages(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                          const gm_hopper_layout *layout, int blocks) {
    if (blocks > 1 && !layout->registers_allow_two_blocks)
        return 0;
    const int bytes = shared_budget(gpu, blocks);
    const bool stores_hidden = layout->held_boxes > 0 || layout->tiles_in_flight > 1;
    const int stages = stages_in(gemm, config, layout, bytes, stores_hidden ? 1 : 2);
    if (!layout->x_grain)
        return (int)gm_min(GM_MAX_STAGES, stages);
    const int64_t with_one_slot = gm_min(DEEP_ENOUGH, stages_in(gemm, config, layout, bytes, 1));
    return (int)gm_min(GM_MAX_STAGES, gm_max(with_one_slot, stages));
}

/* Saves memory until the config's stages fit. Returns how many fit then. */
static int make_room(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                     gm_hopper_layout *layout) {
    int stages;
    do
        stages = stages_in(gemm, config, layout, shared_budget(gpu, 1), 1);
    while ((stages < config->stages || config->stages < 2) &&
           gm_hopper_save_memory(config, layout));
    return (int)gm_min(GM_MAX_STAGES, stages);
}

gemmill_status gm_hopper_lay_out_memory(const gm_lowering *gemm, const gm_gpu *gpu,
                                        const gm_config *config, gm_hopper_layout *layout,
                                        gemmill_error *error) {
    if (layout->cluster_blocks > gpu->max_cluster)
        return gm_invalid(error,
                          "cluster=%dx%d with split=%d makes a cluster of %d blocks, but this part "
                          "of the GPU holds at most %d; try cluster=1x1,split=1",
                          config->cluster[GM_M], config->cluster[GM_N], config->split,
                          layout->cluster_blocks, gpu->max_cluster);
    const int most = make_room(gemm, gpu, config, layout);
    if (most < 2)
        return gm_invalid(error,
                          "a %dx%dx%d tile with split=%d leaves no room for 2 stages in %d KiB "
                          "of shared memory; try a smaller tile",
                          config->tile[GM_M], config->tile[GM_N], config->tile[GM_K], config->split,
                          gpu->shared_kib);
    if (config->stages < 2 || config->stages > most)
        return gm_invalid(error,
                          "stages=%d: a %dx%dx%d tile takes from 2 to %d stages in %d KiB of "
                          "shared memory; try stages=%d",
                          config->stages, config->tile[GM_M], config->tile[GM_N],
                          config->tile[GM_K], most, gpu->shared_kib, config->stages < 2 ? 2 : most);
    layout->blocks_per_sm =
        config->stages <= gm_hopper_most_stages(gemm, gpu, config, layout, 2) ? 2 : 1;

    /* What the pipeline leaves goes to more slots, up to a whole tile's worth. */
    layout->stages = config->stages;
    const int room = shared_budget(gpu, layout->blocks_per_sm) -
                     storage_bytes(gemm, config, layout, layout->stages, 0, NULL);
    layout->box_slots = (int)gm_min(layout->boxes, room / slot_bytes(gemm, layout));
    const bool pipes_c = gemm->problem->fusion.add && layout->tiles_in_flight == 1;
    layout->c_stage_boxes =
        pipes_c ? (int)gm_min(layout->boxes, layout->stage_bytes / slot_bytes(gemm, layout)) : 0;
    layout->shared_bytes =
        storage_bytes(gemm, config, layout, layout->stages, layout->box_slots, NULL);
    return GEMMILL_OK;
}

int gm_hopper_resident_clusters(const gm_gpu *gpu, const gm_hopper_layout *layout) {
    const int counted =
        gpu->resident_clusters[layout->blocks_per_sm - 1][layout->cluster_blocks - 1];
    if (counted > 0)
        return counted;
    /* A cluster stays within one GPC, and their sizes differ, so larger clusters strand some SMs.
     * These are the blocks that fit on 132 SMs, at one block an SM and at two. */
    static const int blocks_that_fit[2][GM_MAX_CLUSTER] = {
        {132, 132, 117, 120, 110, 102, 105, 120}, {264, 264, 237, 248, 235, 234, 224, 240}};
    const int blocks =
        blocks_that_fit[layout->blocks_per_sm - 1][layout->cluster_blocks - 1] * gpu->sms / 132;
    return (int)gm_max(1, blocks / layout->cluster_blocks);
}
