// ==== Layout: the tile, the warps and shared memory ====

// A block computes a tile of X Y^T, where X is A and Y is B. Its warps cut the tile into equal parts, and
// each part into MMA tiles of 16x16, of which every lane holds LANE_ROWS rows and a few columns.
constexpr u32 TILE_ROWS = GM_TILE_ROWS;
constexpr u32 TILE_COLS = GM_TILE_COLS;
constexpr u32 WARPS_DOWN = GM_WARPS_DOWN;
constexpr u32 WARPS_ACROSS = GM_WARPS_ACROSS;
constexpr u32 WARPS_DEEP = GM_WARPS_DEEP; // that share a part, and each take a slice of every k-block
constexpr u32 LANES = GM_LANES;
constexpr u32 THREADS = WARPS_DOWN * WARPS_ACROSS * WARPS_DEEP * LANES;
constexpr u32 MMA_TILES_DOWN = TILE_ROWS / WARPS_DOWN / 16;
constexpr u32 MMA_TILES_ACROSS = TILE_COLS / WARPS_ACROSS / 16;
constexpr u32 LANE_ROWS = m4_eval(16 * 16 / GM_LANE_COLS) / LANES;

// All that a lane holds, by row and column.
constexpr u32 HELD_ROWS = MMA_TILES_DOWN * LANE_ROWS;
constexpr u32 HELD_COLS = MMA_TILES_ACROSS * GM_LANE_COLS;
template <class T> using Held = T[HELD_ROWS][HELD_COLS];

// The main loop takes a k-block of TILE_K from a stage of shared memory, which holds the tile's rows of X
// and then Y_ROWS of Y. It multiplies them an MMA K at a time: the K that one load of fragments covers.
constexpr u32 ELEMENT_BYTES = GM_ELEMENT_BYTES;
constexpr u32 TILE_K = GM_TILE_K;
constexpr u32 STAGES = GM_STAGES;
constexpr u32 ROW_BYTES = TILE_K * ELEMENT_BYTES;
constexpr u32 Y_ROWS = GM_Y_ROWS;
constexpr u32 STAGE_BYTES = (TILE_ROWS + Y_ROWS) * ROW_BYTES;
constexpr u32 MMA_K_BYTES = GM_MMA_K_BYTES;
constexpr u32 MMA_KS = ROW_BYTES / MMA_K_BYTES / WARPS_DEEP; // of one warp

// A lane moves a chunk at a time, to and from shared memory.
constexpr u32 CHUNK_BYTES = GM_CHUNK_BYTES;

template <u32 COUNT> struct alignas(4 * COUNT) Words {
    u32 words[COUNT];
};
using Chunk = Words<CHUNK_BYTES / 4>;

// A place in a stage. The banks of shared memory span 128 bytes, and each row has its chunks permuted
// so that those of one column, in the rows that are read together, fill that span. Nothing collides.
struct Swizzled {
    u32 offset;

    // XOR does the work of addition, so the bits of `rows` below 16, and all those of `bytes`, must be
    // clear in the place's own row and column. A move by constants then costs one XOR at most.
    DEVICE Swizzled moved(u32 rows, u32 bytes) const {
        constexpr u32 SPAN = ROW_BYTES < 128 ? ROW_BYTES : 128;
        const u32 twist = rows / (128 / SPAN) % (SPAN / CHUNK_BYTES) * CHUNK_BYTES;
        return {(offset ^ twist ^ bytes) + rows * ROW_BYTES};
    }
};

DEVICE Swizzled swizzled(u32 row, u32 byte) { return Swizzled{0}.moved(row, byte); }

// A thread's place in its block, and the origin of its warp's part in the tile.
struct Place {
    u32 lane = thread_index() % LANES;
    u32 warp = warp_index();
    u32 row = warp % WARPS_DOWN * MMA_TILES_DOWN * 16;
GM_IF(GM_WARPS_DEEP > 1)
    u32 col = warp / WARPS_DOWN % WARPS_ACROSS * MMA_TILES_ACROSS * 16;
    u32 slice = warp / (WARPS_DOWN * WARPS_ACROSS);
GM_ELSE
    u32 col = warp / WARPS_DOWN * MMA_TILES_ACROSS * 16;
    static constexpr u32 slice = 0;
GM_END

    // Where the warp's MMA K of that number lies in a k-block.
    DEVICE u32 byte_of(u32 mma_k) const { return (slice * MMA_KS + mma_k) * MMA_K_BYTES; }
};

struct SharedStorage {
    u8 stages[STAGES][STAGE_BYTES];
GM_IF(GM_DRIFTS)
    u64 stage_barriers[STAGES];
GM_END
GM_IF(GM_GROUP_TABLE_BYTES)
    u64 group_table[GROUPS];
GM_END
};
static_assert(sizeof(SharedStorage) == GM_SHARED_BYTES);

