// Starts d = x y^T, plus d if ADD, over one atom, in four wgmmas.
template <bool ADD, u32 COUNT>
DEVICE void multiply_atom(MmaAccumulator (&d)[COUNT], u64 stage, u32 atom, const TileFragments &x, u32 col) {
    const u64 y = stage + (Y_OFFSET + atom * Y_ATOM_BYTES + col * Y_SWIZZLE_BYTES) / 16;
    mma<ADD>(d, x[0], y);
#pragma unroll
    for (u32 quarter = 1; quarter < 4; quarter++)
        mma<true>(d, x[quarter], y + 2 * quarter);
}

m4_dnl As in main_loop/atom.
m4_define(«GM_OWN_ATOMS», SLICE_K / 128)m4_define(«GM_FIRST_ATOM», «slice_of(place) * SLICE_K / 128 + »)m4_dnl
m4_define(«GM_X_PARAMETER», «, const TileFragments &x»)m4_define(«GM_X_OPERAND», x)m4_dnl
