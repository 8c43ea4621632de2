// ==== Basics: extents, vectors and the order of tiles ====

// The product is X Y^T, where X has `rows` rows and Y has `cols`.
struct Extents {
    u32 rows, cols, k;
};

struct Tile {
    u32 row, col;
};

// A stride of 0 repeats one value: that is a scale for the whole tensor.
template <class T> struct Vector {
    const T *data;
    i64 stride;
};

GM_IF(GM_BLOCK_SCALES)
// A matrix with one scale for each block of an operand.
template <class T> struct BlockScales {
    const T *data;
    i64 row_stride, column_stride;
};

GM_END
// A grid of down x across is swept in strips that are GROUP tall, so that the blocks which run at the
// same time share rows of X and of Y in L2.
constexpr u32 GROUP = GM_GROUP;

DEVICE Tile place_in_strips(u32 index, u32 down, u32 across) {
    const u32 strip_size = lesser(GROUP, down) * across;
    const u32 top = index / strip_size * GROUP, within = index % strip_size;
    // Apart, both cases divide by a constant wherever the shape is compiled in.
    if (down % GROUP == 0 || top + GROUP <= down)
        return {top + within % GROUP, within / GROUP};
    return {top + within % (down % GROUP), within / (down % GROUP)};
}

