// ==== Last kernel: a thread adds up the parts of the gradient of one row's weight ====

KERNEL(THREADS, 1) gemmill_cast_drow_weight(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    const u32 row = block_index() * THREADS + thread_index();
    if (row >= m4_ifelse(GM_HAS_OFFSETS, 1, «end_of_groups(params, GM_GROUPS)», params.rows))
        return;
    float total = 0;
#pragma unroll 8
    for (u32 part = 0; part < count_row_parts(params); part++)
        total += load_global(row_part(params, part) + row);
    store_global(params.drow_weight + row, total);
}

