GM_IF(GM_PING_PONG)
// ==== Ping-pong: two warpgroups take the block's tiles in turn ====

// Each computes whole tiles alone, so one scales and stores while the other has the tensor cores.
// Both follow the one ring, and step over each other's stages.
constexpr u32 TURN_BARRIERS_AT = GM_TURN_BARRIERS_AT;

DEVICE Shared turn_barrier(u32 team) { return shared_base() + TURN_BARRIERS_AT + team * 8; }

// A parity names only the latest two phases of a stage, so the other team's steps must all have landed.
// `parity` counts this team's tiles. Team 0 begins.
DEVICE void await_turn(u32 parity, Place place) {
    barrier_wait(turn_barrier(place.team), parity ^ place.team ^ 1);
}

// Comes while the tile's last step is still multiplied, so that the next tile's first queues behind it.
DEVICE void pass_turn(Place place) {
    if (place.lane == 0)
        barrier_arrive(turn_barrier(place.team ^ 1));
}

// Steps over a tile of the other team. Returns whether another follows.
DEVICE bool skip_tile(Ring &ring, Schedule &schedule) {
    const u32 stage = ring.stage + schedule.end_step - schedule.first_step;
    ring = {stage % STAGES, (ring.parity + stage / STAGES) % 2};
    return schedule.advance();
}

GM_END
