// ==== Pipeline: the producer fills stages by TMA, and the consumers drain them ====

// A position in the pipeline. A stage's `full` barrier says that its bytes have landed, and its `empty`
// barrier that every warp which reads them is done.
struct Pipeline {
    u32 stage = 0, parity = 0;

    DEVICE Shared data() const { return SHARED(stages) + stage * STAGE_BYTES; }
    DEVICE Shared full() const { return SHARED(stage_barriers) + stage * 16; }
    DEVICE Shared empty() const { return full() + 8; }

    DEVICE void wait_full() const { barrier_wait(full(), parity); }
    DEVICE void wait_empty() const { barrier_wait(empty(), parity ^ 1); }

    DEVICE void advance() {
        if (++stage == STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }

    DEVICE Pipeline next() const {
        Pipeline following = *this;
        following.advance();
        return following;
    }

    // A consumer warp is done with the stage. A condition that is passed in costs no branch.
    DEVICE void release([[maybe_unused]] Place place, bool condition = true) const {
GM_IF(GM_STAGE_SCALES)
        // Each lane has loaded scales, so each arrives. That takes no longer, and racecheck can follow it.
        if (condition)
            barrier_arrive(empty());
GM_END
GM_IF(GM_MULTICAST)
        // The other tiles' producers write here too, so it tells them all.
        if (condition && place.lane < CLUSTER_TILES)
            barrier_arrive_remote(in_block(empty(), ClusterPlace().split * CLUSTER_TILES + place.lane));
GM_END
GM_IF(!GM_STAGE_SCALES && !GM_MULTICAST)
        if (condition && place.lane == 0)
            barrier_arrive(empty());
GM_END
    }
};

DEVICE void init_stage_barriers() {
    for (u32 stage = 0; stage < STAGES; stage++) {
GM_IF(GM_STAGE_SCALES)
        barrier_init(Pipeline{stage}.full(), 1 + 32); // TMA, and each lane that copies scales
GM_ELSE
        barrier_init(Pipeline{stage}.full(), 1);
GM_END
        barrier_init(Pipeline{stage}.empty(), m4_ifelse(GM_SLICES, 1, TILE_WARPS, MMA_WARPS)«»m4_ifelse(GM_STAGE_SCALES«»GM_MULTICAST, 11, « * (32 + CLUSTER_TILES)», GM_STAGE_SCALES, 1, « * 32», GM_MULTICAST, 1, « * CLUSTER_TILES»));
    }
}
GM_APPEND(«GM_BARRIER_INITS», init_stage_barriers)

