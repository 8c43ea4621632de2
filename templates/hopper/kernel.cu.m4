// ==== Kernel: set up, then each warp takes its role ====

// A consumer warp: multiply, finish and store each tile.
GM_IF(GM_EXPAND && GM_X_BLOCK_K)
DEVICE void consume(Output output, BlockScales<u8> x_blocks, Schedule schedule, Place place) {
GM_ELSE
DEVICE void consume(Output output, Schedule schedule, Place place) {
GM_END
    Ring ring;
GM_IF(GM_EXPAND && GM_X_BLOCK_K)
    RowScales scales = {x_blocks, output.extents, place};
    scales.begin_tile(schedule);
GM_END
GM_IF(GM_FACTORS || GM_SPLITS > 1 || GM_PING_PONG)
    u32 parity = 0;
GM_END
GM_IF(GM_PING_PONG)
    if (place.team == 1 && !skip_tile(ring, schedule))
        return;
GM_END
    do {
        Sum sums[BANDS][VALUES] = {};
GM_IF(GM_PING_PONG)
        await_turn(parity, place);
GM_END
GM_IF(GM_EXPAND && GM_X_BLOCK_K)
        multiply(sums, ring, scales, output, schedule, place);
GM_ELSE
        multiply(sums, ring, output, schedule, place);
GM_END
GM_IF(GM_SPLITS > 1)
        const bool owner = reduce(sums, parity, schedule.is_last(), place);
GM_END

        float values[BANDS][VALUES];
#pragma unroll
        for (u32 i = 0; i < BANDS * VALUES; i++)
            values[i / VALUES][i % VALUES] = float(sums[i / VALUES][i % VALUES]);
GM_IF(GM_FACTORS)
        apply_factors(values, parity, place);
GM_END
GM_IF(GM_SPLITS > 1)
        if (owner)
            output.store(values, schedule.tile());
GM_ELSE
        output.store(values, schedule.tile());
GM_END
GM_IF(GM_FACTORS || GM_SPLITS > 1 || GM_PING_PONG)
        parity ^= 1;
GM_END
    } while (schedule.advance()m4_ifelse(GM_PING_PONG, 1, « && skip_tile(ring, schedule)»));
GM_IF(GM_STAGED)
    output.finish();
GM_END
}

GM_IF(GM_FACTORS || GM_TILE_SCALED)
// What is too small or too loosely aligned for TMA.
struct Sundries {
GM_IF(GM_FACTORS)
    Factors factors;
GM_END
GM_IF(GM_TILE_SCALED)
    TileScales scales;
GM_END
};

// The spare warp, beside the producer's, brings that in.
DEVICE void assist(Sundries sundries, Extents extents, Schedule schedule, Place place) {
GM_IF(GM_TILE_SCALED)
    Ring ring;
GM_END
GM_IF(GM_FACTORS)
    u32 parity = 0;
GM_END
    do {
        const u32 lane = fixed_here(place.lane); // this warp has no registers for hoisted addresses
GM_IF(GM_TILE_SCALED)
        copy_tile_scales(ring, sundries.scales, extents, schedule, lane);
GM_END
GM_IF(GM_FACTORS)
        fetch_factors(sundries.factors, extents, schedule.tile(), parity, lane);
        parity ^= 1;
GM_END
    } while (schedule.advance());
GM_IF(GM_TILE_SCALED || GM_X_SCALED)
    copy_wait_all();
GM_END
}

GM_END
DEVICE void init_barriers() {
    for (u32 stage = 0; stage < STAGES; stage++)
        Ring{stage}.init_barriers();
GM_IF(GM_SPLITS > 1)
    for (u32 warp = 0; warp < CONSUMER_WARPS; warp++)
        barrier_init(inbox_barrier(warp), 1);
GM_END
GM_IF(GM_PING_PONG)
    for (u32 team = 0; team < TEAMS; team++)
        barrier_init(turn_barrier(team), TEAM_WARPS);
GM_END
GM_IF(GM_FACTORS)
    for (u32 team = 0; team < TEAMS; team++)
        barrier_init(factors_full(team), FACTOR_ARRIVALS);
    barrier_init(factors_empty(), 32 * TEAM_WARPS);
GM_END
}

KERNEL(GM_THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(
GM_IF(GM_ROWS_GIVEN)
    u32 rows,
GM_END
GM_IF(GM_COLS_GIVEN)
    u32 cols,
GM_END
GM_IF(GM_K_GIVEN)
    u32 k,
GM_END
GM_IF(GM_X_SCALED)
    const float *x_scale, i64 x_scale_stride,
GM_END
GM_IF(GM_Y_SCALED)
    const float *y_scale, i64 y_scale_stride,
GM_END
GM_IF(GM_BIAS)
    const Out *bias, i64 bias_stride,
GM_END
GM_IF(GM_X_BLOCK_K)
    const m4_ifelse(GM_EXPAND, 1, u8, float) *x_blocks, i64 x_blocks_row_stride, i64 x_blocks_column_stride,
GM_END
GM_IF(GM_Y_BLOCK_K)
    const float *y_blocks, i64 y_blocks_row_stride, i64 y_blocks_column_stride,
GM_END
GM_IF(GM_STAGED)
    const __grid_constant__ TensorMap d,
GM_ELSE
    Out *d, i64 d_stride,
GM_END
GM_IF(GM_SPARSE)
    const __grid_constant__ TensorMap x_indices,
GM_END
    const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap y) {
    const Extents extents = {GM_ROWS, GM_COLS, GM_K};
    const Place place;
    const Schedule schedule(extents, place);
GM_IF(GM_FACTORS || GM_TILE_SCALED)
    Sundries sundries;
GM_END
GM_IF(GM_X_SCALED)
    sundries.factors.x_scale = {x_scale, x_scale_stride};
GM_END
GM_IF(GM_Y_SCALED)
    sundries.factors.y_scale = {y_scale, y_scale_stride};
GM_END
GM_IF(GM_BIAS)
    sundries.factors.bias = {bias, bias_stride};
GM_END
GM_IF(GM_TILE_SCALED)
    sundries.scales.x = {x_blocks, x_blocks_row_stride, x_blocks_column_stride};
    sundries.scales.y = {y_blocks, y_blocks_row_stride, y_blocks_column_stride};
GM_END

    if (place.warp == 0 && elect_one())
        init_barriers();
    if (place.warp == CONSUMER_WARPS && elect_one()) {
        prefetch_map(x);
        prefetch_map(y);
GM_IF(GM_SPARSE)
        prefetch_map(x_indices);
GM_END
GM_IF(GM_STAGED)
        prefetch_map(d);
GM_END
GM_IF(GM_PREFETCH_STEPS)
        prefetch_first_steps(x, y, schedule, place);
GM_END
    }
    sync_warp();
GM_IF(GM_MULTICAST || GM_SPLITS > 1)
    sync_cluster();
GM_ELSE
    sync_block();
GM_END
GM_IF(GM_PREFETCH_STEPS)
    await_previous_results(); // the producer releases the next kernel
GM_ELSE
    await_previous_kernel();
GM_END

    if (place.warp < CONSUMER_WARPS) {
GM_IF(GM_CONSUMER_REGISTERS)
        grow_registers<GM_CONSUMER_REGISTERS>();
GM_END
GM_IF(GM_STAGED)
        const Output output = {d, extents, place};
GM_ELSE
        const Output output = {d, d_stride, extents, place};
GM_END
GM_IF(GM_EXPAND && GM_X_BLOCK_K)
        consume(output, {x_blocks, x_blocks_row_stride, x_blocks_column_stride}, schedule, place);
GM_ELSE
        consume(output, schedule, place);
GM_END
    } else {
GM_IF(GM_CONSUMER_REGISTERS)
        shrink_registers<GM_PRODUCER_REGISTERS>();
GM_END
        if (place.warp == CONSUMER_WARPS && elect_one())
            produce({x, y«»m4_ifelse(GM_SPARSE, 1, «, x_indices»)}, schedule, place);
GM_IF(GM_FACTORS || GM_TILE_SCALED)
        if (place.warp == CONSUMER_WARPS + 1)
            assist(sundries, extents, schedule, place);
GM_END
    }
}
