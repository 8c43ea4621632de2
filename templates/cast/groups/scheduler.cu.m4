// ==== Scheduler of groups: a block has one tile, which is counted within its group ====

struct GroupScheduler : TileScheduler {
    DEVICE GroupScheduler(const Params &params) : TileScheduler(params) { index = GM_TILE_INDEX; }
};

m4_define(«GM_TILE_SCHEDULER», «GroupScheduler»)m4_dnl
