// Starts d = x y^T, plus d if ADD, over one atom, in four wgmmas. `mma_tile` counts from the top of the tile.
template <bool ADD, u32 COUNT>
DEVICE void multiply_atom(MmaAccumulator (&d)[COUNT], u64 stage, u32 atom, u32 mma_tile, u32 col) {
    const u64 x = stage + (atom * X_ATOM_BYTES + mma_tile * 64 * X_SWIZZLE_BYTES) / 16;
    const u64 y = stage + (Y_OFFSET + atom * Y_ATOM_BYTES + col * Y_SWIZZLE_BYTES) / 16;
    mma<ADD>(d, x, y);
#pragma unroll
    for (u32 quarter = 1; quarter < 4; quarter++)
        mma<true>(d, x + 2 * quarter, y + 2 * quarter);
}

m4_dnl For promotion: which atoms of a k-block a warpgroup takes, and where a chunk finds X.
m4_define(«GM_OWN_ATOMS», Y_ATOMS)m4_define(«GM_FIRST_ATOM», )m4_dnl
m4_define(«GM_X_PARAMETER», )m4_define(«GM_X_OPERAND», place.mma_tile(m))m4_dnl
