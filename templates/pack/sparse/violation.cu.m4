// The first that a thread has seen, as row << 16 | column within the tile.
struct FirstViolation {
    static constexpr u32 NONE = 0xFFFFFFFF;
    Coord corner;
    u32 first = NONE;

    // `flags` has WIDTH bits for each group from `at` on, and they are not all zero.
    template <u32 WIDTH> DEVICE void add(Coord at, u32 flags) {
        u32 col = at.col;
        for (; flags % (1 << WIDTH) == 0; flags >>= WIDTH)
            col += 4;
        first = min_u32(first, (at.row - corner.row) << 16 | (col - corner.col));
    }

    // Lanes agree first, or a matrix that is dense all over would queue an atomic for each thread.
    DEVICE void report(u64 *verdict) {
#pragma unroll
        for (u32 bit = 1; bit < 32; bit *= 2)
            first = min_u32(first, lane_xor(first, bit));
        if (first != NONE && thread_index() % 32 == 0)
            atomic_min_global(verdict, u64(corner.row + (first >> 16)) << 32 | (corner.col + (first & 0xFFFF)));
    }
};

