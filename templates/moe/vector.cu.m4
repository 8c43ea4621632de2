// ==== Vectors: the adjacent elements of a token that a thread holds ====

constexpr u32 THREADS = GM_THREADS, LANES = GM_LANES, TOP_K = GM_TOP_K;

// A row is VECTORS tiles, in each of which a thread has one vector.
constexpr u32 VECTOR = GM_VECTOR, VECTORS = GM_VECTORS;

using Wide = Out;
using WideVector = Chunk<VECTOR / 2, GM_X_ALIGN, sizeof(Wide), GM_RAGGED_COLS>;

// Where this thread's vector begins in that tile.
DEVICE u32 column_in(u32 tile) { return (tile * THREADS + thread_index() % THREADS) * VECTOR; }

DEVICE u32 elements_from(const Params &params, u32 col) { return min_u32(params.cols - col, VECTOR); }

// What lies beyond the row is zero.
DEVICE WideVector load_vector(const Params &params, u32 row, u32 col) {
    WideVector vector;
    if (col < params.cols)
        vector.load(params.x.data + row * params.x.row_stride + col, elements_from(params, col) * sizeof(Wide));
    return vector;
}

