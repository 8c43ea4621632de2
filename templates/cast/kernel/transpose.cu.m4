// ==== Kernel: a block transposes a tile of 16-bit values, and pads its group with zeros ====

using Column = Chunk<FRAGMENT_ROWS / 2, GM_QT_ALIGN, sizeof(Wide), false>;

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params all) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_TILE
    const Coord at = GroupScheduler(params).fragment();
    const Fragment fragment = GM_FIRST_LOAD«»(params, at);
GM_IF(GM_CAST_STORES_Y)
    store_fragment(fragment, params.y, at, extents_of(params));
GM_END
#pragma unroll
    for (u32 col = 0; col < FRAGMENT_COLS; col++) {
        Column column;
#pragma unroll
        for (u32 i = 0; i < FRAGMENT_ROWS / 2; i++)
            column.words[i] = permute_bytes(fragment.rows[2 * i].words[col / 2], fragment.rows[2 * i + 1].words[col / 2],
                                            col % 2 ? 0x7632 : 0x5410);
        if (has_line<Columnwise>(at.col + col, extents_of(params)))
            column.store(params.qt.data + (at.col + col) * params.qt.row_stride + at.row, Column::BYTES);
    }
}
