// ==== Boxes: warps write their results to shared memory, and TMA copies them out ====

// A box holds the 16 rows of each of BOX_WARPS warps, by BOX_COLS columns of the tile, laid out as D is. Those
// warps have their own BOX_SLOTS slots for boxes, and wait for no others.
constexpr u32 BOX_WARPS = GM_BOX_WARPS;
constexpr u32 BOX_COLS = GM_BOX_COLS;
constexpr u32 MMA_TILE_BOXES = (GM_RESULT_COLS + BOX_COLS - 1) / BOX_COLS, BOXES = MMA_TILES * MMA_TILE_BOXES;
constexpr u32 BOX_BYTES = 16 * BOX_WARPS * BOX_COLS * sizeof(Out);
constexpr u32 BOX_ROW_BYTES = GM_BOX_ROW_BYTES;
constexpr u32 BOX_SLOTS = GM_BOX_SLOTS;

// Where a box begins in the tile. One that would cross the tile's edge is pulled in, and overlaps the one before.
DEVICE u32 box_col(u32 index) { return min_u32(index % MMA_TILE_BOXES * BOX_COLS, GM_RESULT_COLS - BOX_COLS); }

// Where an element of a box goes, under the swizzle that keeps stores free of bank conflicts.
DEVICE u32 box_offset(u32 row, u32 col) {
GM_IF(GM_SWAP)
    return swizzled(col * BOX_ROW_BYTES + row * sizeof(Out), BOX_ROW_BYTES);
GM_ELSE
    return swizzled(row * BOX_ROW_BYTES + col * sizeof(Out), BOX_ROW_BYTES);
GM_END
}

// A thread's part of a box, in the type of D.
struct Box {
GM_IF(GM_OUT_BYTES == 2)
    u32 pairs[BOX_COLS / 16][4];

    DEVICE void take(const float *values) {
#pragma unroll
        for (u32 i = 0; i < BOX_COLS / 4; i++)
            pairs[i / 4][i % 4] = narrow_pair(values[2 * i], values[2 * i + 1]);
    }

    // The row of a matrix that a lane addresses, for stmatrix and ldmatrix.
    static DEVICE u32 lane_offset(u32 col, Place place) {
GM_IF(GM_SWAP)
        return box_offset(place.warp % BOX_WARPS * 16 + place.lane / 8 % 2 * 8, col + place.lane / 16 * 8 + place.lane % 8);
GM_ELSE
        return box_offset(place.lane % 16, col + place.lane / 16 * 8);
GM_END
    }

    DEVICE void write(Shared slot, Place place) const {
#pragma unroll
        for (u32 col = 0; col < BOX_COLS; col += 16)
            store_matrices«»m4_ifelse(GM_SWAP, 1, _transposed)(slot + lane_offset(col, place), pairs[col / 16]);
    }
GM_ELSE
    float words[BOX_COLS / 2];

    DEVICE void take(const float *values) {
#pragma unroll
        for (u32 i = 0; i < BOX_COLS / 2; i++)
            words[i] = values[i];
    }

    DEVICE void write(Shared slot, Place place) const {
#pragma unroll
        for (u32 i = 0; i < BOX_COLS / 2; i++)
            store_shared(slot + box_offset(place.value_row(i), place.value_col(i)), words[i]);
    }
GM_END
};

DEVICE Box box_of(const Results &results, u32 index) {
    Box box;
    box.take(&results[index / MMA_TILE_BOXES][box_col(index) / 2]);
    return box;
}

// The slots of the warps that share boxes, which they use in turn.
struct BoxSlots {
    const Params &params;
    Place place;
    Work work = {0, 0, params.GM_ROWS, params.GM_COLS«»m4_ifelse(GM_GATED, 1, « / 2»)}; // whose boxes are being sent
    u32 slot = 0;

    DEVICE Shared present() const { return SHARED(boxes) + (place.warp / BOX_WARPS * BOX_SLOTS + slot) * BOX_BYTES; }

GM_IF(GM_BOX_WARPS == 1)
    DEVICE void sync() const { sync_warp(); }
GM_ELSE
    DEVICE void sync() const { sync_warpgroup(place.warp / 4); }
GM_END

    // Returns the present slot, once TMA has read it.
    DEVICE Shared acquire() const {
        tma_store_wait<BOX_SLOTS - 1>();
        sync();
        return present();
    }

GM_IF(GM_GROUPS)
    // TMA would not stop at the end of a group. So the warps copy a box that crosses it themselves, 16 bytes a lane.
    DEVICE bool copy_if_cut(u32 row, u32 col) const {
        constexpr u32 LINES = BOX_BYTES / BOX_ROW_BYTES, CHUNKS = BOX_ROW_BYTES / 16;
        const u32 token = GM_TOKEN_SIDE, end = work.GM_TOKEN_SIDE«»_end;
        if (token + LINES <= end)
            return false;
#pragma unroll 1
        for (u32 i = place.warp % BOX_WARPS * 32 + place.lane; token + i / CHUNKS < end; i += BOX_WARPS * 32) {
            const u32 column = GM_WEIGHT_SIDE + i % CHUNKS * (16 / sizeof(Out));
            Out *to = params.d_rows.data + (token + i / CHUNKS) * params.d_rows.row_stride + column;
            if (column < work.GM_WEIGHT_SIDE«»_end)
                store_global(reinterpret_cast<Floats<4> *>(to), load_shared<Floats<4>>(present() + swizzled(16 * i, BOX_ROW_BYTES)));
        }
        return true;
    }

GM_END
    // Starts to copy it out, as the tile's box of that index.
    DEVICE void send(u32 index) {
        fence_for_tma();
        sync();
GM_IF(GM_GROUPS)
        const Place first_warp = {0, place.warp - place.warp % BOX_WARPS};
        const bool cut = copy_if_cut(work.row + first_warp.warp_row(index / MMA_TILE_BOXES), work.col + box_col(index));
        sync_warp();
GM_END
        if (place.warp % BOX_WARPS == 0 && elect_one()) {
            const u32 row = work.row + place.warp_row(index / MMA_TILE_BOXES);
            const u32 col = work.col + box_col(index);
            if (m4_ifelse(GM_GROUPS, 0, , «!cut && »)row < work.row_end && col < work.col_end)
                tma_store(params.d, m4_ifelse(GM_SWAP, 1, «col, row», «row, col»), present());
            tma_store_commit();
        }
        sync_warp(); // or the compiler takes the whole main loop for divergent
        slot = slot + 1 == BOX_SLOTS ? 0 : slot + 1;
    }
};
GM_APPEND(«GM_PREFETCHES», prefetch_map(params.d))

