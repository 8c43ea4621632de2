// ==== The amax of each line: words of global memory, which the blocks along a line raise ====

GM_FOR_EACH(«GM_ORIENTATIONS», «DEVICE u32 *global_amax(const Params &params, $1) { return params.$3_amax; }»)

// If x is empty, no later step runs, so this one writes the scales.
template <class O> DEVICE void clear_lines(const Params &params) {
    const Coord extents = extents_of(params);
    const auto scales = scales_of(params, O());
    for (u32 line = GM_BLOCK_INDEX * THREADS + thread_index(); line < O::line(extents); line += GM_BLOCK_COUNT * THREADS) {
        store_global(global_amax(params, O()) + line, 0u);
        if (O::along(extents) == 0)
            store_global(scales.data + line * scales.row_stride, Rule::scale_for(0).code);
    }
}

KERNEL(THREADS, 1) gemmill_cast_clear(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_GROUP
GM_FOR_EACH(«GM_COLUMNWISE_FIRST», «    clear_lines<$1>(params);»)
}

// L2 takes the atomics on one cache line a sector at a time, and all the blocks of a strip raise the same
// rows. So the partial amax of a tile's fragments meet in shared memory. Each thread then records one line,
// next to its neighbour's, and an atomic fills its sectors.
template <class O> struct PartialAmax {
    static constexpr u32 LINES_PER_WORD = O::COLUMNWISE ? PER_WORD : 1;
    Shared base;

    // The padding puts the fragments of a line in different banks.
    DEVICE Shared slot(u32 line, u32 index) const {
        return base + 4 * (index * (O::TILE_LINES / LINES_PER_WORD + GM_AMAX_PADDING) + line / LINES_PER_WORD);
    }

    DEVICE void put(const Fragment &fragment) const {
        const Coord at = fragment_offset();
        u32 words[O::LINES / LINES_PER_WORD];
        max_in_lines<O>(fragment, words);
#pragma unroll
        for (u32 i = 0; i < O::LINES / LINES_PER_WORD; i += 4)
            store_shared(slot(O::line(at), O::along(at) / O::LENGTH) + 4 * i,
                         AlignedVector<16>{{words[i], words[i + 1], words[i + 2], words[i + 3]}});
    }

    // The two orientations begin in different halves of the block.
    DEVICE void record(const Params &params, Coord corner) const {
#pragma unroll
        for (u32 first = 0; first < O::TILE_LINES; first += THREADS) {
            const u32 line = first + (thread_index() + (O::COLUMNWISE ? 0 : THREADS / 2)) % THREADS;
            if (line >= O::TILE_LINES || !has_line<O>(O::line(corner) + line, extents_of(params)))
                continue;
            u32 word = load_shared<u32>(slot(line, 0));
#pragma unroll
            for (u32 index = 1; index < O::TILE_LENGTH / O::LENGTH; index++)
                word = max_magnitude(word, load_shared<u32>(slot(line, index)));
            record_amax(global_amax(params, O()) + O::line(corner) + line,
                        O::COLUMNWISE ? amax_in(word, line % PER_WORD) : amax_of_word(word));
        }
    }
};

DEVICE void record_tile_amax(const Params &params, const Fragment &fragment, Coord corner) {
GM_FOR_EACH(«GM_COLUMNWISE_FIRST», «    const PartialAmax<$1> $3s = {SHARED($3_amax)};»)
GM_FOR_EACH(«GM_COLUMNWISE_FIRST», «    $3s.put(fragment);»)
    sync_block();
GM_FOR_EACH(«GM_COLUMNWISE_FIRST», «    $3s.record(params, corner);»)
GM_IF(GM_PERSISTENT)
    sync_block();
GM_END
}

