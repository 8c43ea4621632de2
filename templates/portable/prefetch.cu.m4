// ==== Prefetch: the first operands, while the previous kernel still runs ====

// Memory would be idle from one kernel's last load to the next one's first. So the loader releases the next
// kernel when it has RELEASE_K_BLOCKS left to fetch, and that one has the L2 fetch its first while it waits.
constexpr u32 PREFETCHED_K_BLOCKS = GM_PREFETCHED_K_BLOCKS;
constexpr u32 RELEASE_K_BLOCKS = 2;

// A thread takes a row at a time, of which a k-block is BYTES. It takes every `step`-th from `first` on.
template <u32 BYTES>
DEVICE void prefetch_rows(const Source &source, Work work, Matrix<const u8> matrix, u32 first, u32 end, u32 step) {
    const u32 k_blocks = min_u32(PREFETCHED_K_BLOCKS, work.k_end - work.k_begin - source.has_residue(work));
#pragma unroll 1
    for (u64 row = first + u64(thread_index()) * step; row < end && k_blocks > 0; row += u64(THREADS) * step)
        prefetch_bulk(matrix.data + row * matrix.row_stride * ELEMENT_BYTES + source.skipped(work) * BYTES, k_blocks * BYTES);
}

// The blocks that need the same rows of X take them in turn.
DEVICE void prefetch_operands(const Source &source, Work work) {
    const Params &params = source.params;
    const u32 row_end = min_u32(work.row + TILE_ROWS, work.row_end)m4_ifelse(GM_HALVES, 1, «, col_end = min_u32(work.col + TILE_COLS, work.col_end)»);
    prefetch_rows<ROW_BYTES>(source, work, params.a, work.row + work.col / TILE_COLS, row_end, ceil_div(params.n, TILE_COLS));
m4_define(«GM_Y_BYTES», m4_ifelse(GM_SPARSE, 1, KEPT_BYTES, ROW_BYTES))m4_dnl
GM_IF(GM_HALVES == 2)
    for (u32 col = 0; col < TILE_COLS; col += HALF_COLS)
        prefetch_rows<GM_Y_BYTES>(source, work, params.b, gate_or_up_row(work, col), gate_or_up_row(work, col + HALF_COLS - 1) + 1, 1);
GM_ELSE
    prefetch_rows<GM_Y_BYTES>(source, work, params.b, work.col, col_end, 1);
GM_END
}

