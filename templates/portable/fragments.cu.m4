// ==== Fragments: a warp's operands for one MMA K ====

struct Fragments {
    Chunk x[MMA_TILES_DOWN], y[MMA_TILES_ACROSS];
};

// Dense fragments take nothing from the previous ones.
DEVICE Fragments load_fragments(Shared stage, u32 mma_k, Place place, const Fragments &) {
    const Swizzled x = x_source(place.lane).moved(place.row, place.byte_of(mma_k));
    const Swizzled y = y_source(place.lane).moved(TILE_ROWS + place.col, place.byte_of(mma_k));
    Fragments fragments;
#pragma unroll
    for (u32 i = 0; i < MMA_TILES_DOWN; i++)
        fragments.x[i] = load_fragment(stage + x.moved(16 * i, 0).offset);
#pragma unroll
    for (u32 j = 0; j < MMA_TILES_ACROSS; j++)
        fragments.y[j] = load_fragment(stage + y.moved(16 * j, 0).offset);
    return fragments;
}

