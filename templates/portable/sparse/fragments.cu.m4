// ==== Fragments: a warp's operands for one MMA K ====

struct Fragments {
    DenseFragment x[MMA_TILES_DOWN];
    SparseFragment y[MMA_TILES_ACROSS];
};

DEVICE Fragments load_fragments(Shared stage, u32 mma_k, Place place, const Fragments &previous) {
    Fragments fragments;
#pragma unroll
    for (u32 half = 0; half < 2; half++) {
        const Swizzled x = x_source(place.lane, half).moved(place.row, place.byte_of(mma_k));
#pragma unroll
        for (u32 i = 0; i < MMA_TILES_DOWN; i++)
            fragments.x[i].halves[half] = load_x(stage, x.moved(16 * i, 0), place.lane);
    }
    const Swizzled y = y_source(place.lane, place.col).moved(0, place.byte_of(mma_k) / 2);
    const u32 index_tile = place.byte_of(mma_k) / ELEMENT_BYTES / INDEX_TILE_K;
#pragma unroll
    for (u32 j = 0; j < MMA_TILES_ACROSS; j++) {
        SparseFragment &fragment = fragments.y[j];
        fragment.kept = load_fragment(stage + y.offset + 16 * j * KEPT_BYTES);
GM_IF(GM_CUDA)
        const u32 col = held_col(place, 2 * j);
GM_ELSE
        const u32 col = place.col + dealt_col(16 * j + place.lane % 16);
GM_END
        fragment.selector = mma_k % INDEX_MMA_KS;
        fragment.indices = fragment.selector ? previous.y[j].indices : load_indices(stage, index_tile, place.lane, col);
    }
    return fragments;
}

