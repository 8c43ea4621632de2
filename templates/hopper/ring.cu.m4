// ==== Ring: the producer fills stages by TMA, and the consumers drain them ====

// A position in the ring. A stage's `full` barrier says that its bytes have landed, and its `empty`
// barrier that every warp which reads them is done.
struct Ring {
    u32 stage = 0, parity = 0;

    DEVICE Shared data() const { return shared_base() + stage * STAGE_BYTES; }
    DEVICE Shared full() const { return shared_base() + RING_BARRIERS_AT + stage * 16; }
    DEVICE Shared empty() const { return full() + 8; }

    DEVICE void advance() {
        if (++stage == STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }

    DEVICE Ring next() const {
        Ring following = *this;
        following.advance();
        return following;
    }

    DEVICE void init_barriers() const {
GM_IF(GM_TILE_SCALED)
        barrier_init(full(), 1 + 32); // TMA, and each lane that copies scales
GM_ELSE
        barrier_init(full(), 1);
GM_END
        barrier_init(empty(), TEAM_WARPS * CLUSTER_TILES);
    }

GM_IF(GM_MULTICAST)
    // A consumer warp is done with the stage. The other tiles' producers write here too: tell all.
    DEVICE void release(Place place) const {
        if (place.lane < CLUSTER_TILES)
            barrier_arrive_remote(in_block(empty(), place.split * CLUSTER_TILES + place.lane));
    }
GM_ELSE
    // A consumer warp is done with the stage.
    DEVICE void release(Place place) const {
        if (place.lane == 0)
            barrier_arrive(empty());
    }
GM_END
};

