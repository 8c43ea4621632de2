// ==== Layout: the tile, the warps and shared memory ====

GM_IF(GM_SWAP)
// A block computes a tile of X Y^T. The operands are swapped: X is B, Y is A, and the tile is stored
// transposed. wgmma takes 64 rows of X at a time but as few as 8 of Y, which suits a small M.
GM_ELSE
// A block computes a tile of X Y^T, where X is A and Y is B.
GM_END
constexpr u32 TILE_ROWS = GM_TILE_ROWS;
constexpr u32 TILE_COLS = GM_TILE_COLS;

// The main loop takes K in k-blocks of TILE_K, each from one stage of a pipeline.
constexpr u32 TILE_K = GM_TILE_K;
constexpr u32 STAGES = GM_STAGES;

// The consumer warps come first, and TILE_WARPS of them share a tile. Each warpgroup of four owns MMA_TILES
// MMA tiles of 64 rows, and each of its threads holds VALUES accumulators of every one.
constexpr u32 CONSUMER_WARPS = GM_CONSUMER_WARPS;
constexpr u32 TILE_WARPS = GM_TILE_WARPS;
constexpr u32 MMA_TILES = GM_MMA_TILES;
constexpr u32 VALUES = TILE_COLS / 2;

GM_IF(GM_SLICES > 1)
// A second warpgroup follows, which only multiplies.
constexpr u32 MMA_WARPS = 2 * CONSUMER_WARPS;

GM_END
m4_define(«GM_PRODUCER_WARP», m4_ifelse(GM_SLICES, 1, CONSUMER_WARPS, MMA_WARPS))m4_dnl
using Accumulator = GM_ACCUMULATOR_TYPE;
using Accumulators = Accumulator[MMA_TILES][VALUES];
using Results = float[MMA_TILES][VALUES];

// A stage holds swizzle atoms of X and then of Y. An atom has SWIZZLE_BYTES of each of the tile's rows.
constexpr u32 X_SWIZZLE_BYTES = GM_X_SWIZZLE_BYTES, X_ATOMS = GM_X_ATOMS;
constexpr u32 Y_SWIZZLE_BYTES = 128, Y_ATOMS = GM_Y_ATOMS;
constexpr u32 X_ATOM_BYTES = TILE_ROWS * X_SWIZZLE_BYTES;
constexpr u32 Y_ATOM_BYTES = TILE_COLS * Y_SWIZZLE_BYTES;
constexpr u32 Y_OFFSET = X_ATOMS * X_ATOM_BYTES;
constexpr u32 STAGE_BYTES = Y_OFFSET + Y_ATOMS * Y_ATOM_BYTES;

// Where TMA keeps the byte that would otherwise be at `plain`, in rows of that width.
DEVICE u32 swizzled(u32 plain, u32 row_bytes) { return plain ^ plain / 128 % (row_bytes / 16) * 16; }

// A thread's place in its block.
struct Place {
    u32 lane = thread_index() % 32;
    u32 warp = warp_index();

    // Which of the tile's MMA tiles is the warpgroup's m-th, and the first of the 16 rows that the warp
    // holds there.
    DEVICE u32 mma_tile(u32 m) const { return m4_ifelse(m4_eval(GM_TILE_WARPS > 4), 1, «warp / 4 * MMA_TILES + »)m; }
    DEVICE u32 warp_row(u32 m) const { return mma_tile(m) * 64 + warp % 4 * 16; }

    // Where value i of a thread lies in its warp's 16 rows.
    DEVICE u32 value_row(u32 i) const { return lane / 4 + i / 2 % 2 * 8; }
    DEVICE u32 value_col(u32 i) const { return i / 4 * 8 + lane % 4 * 2 + i % 2; }
};

struct SharedStorage {
GM_STORAGE«»};
static_assert(sizeof(SharedStorage) == GM_SHARED_BYTES);

m4_dnl What the grid is counted in, and what one of those covers.
m4_define(«GM_UNIT», m4_ifelse(GM_CLUSTERED, 1, cluster, block))m4_dnl
m4_define(«GM_SPAN», m4_ifelse(GM_CLUSTERED, 1, SPAN, TILE))m4_dnl
m4_dnl GM_X_ROW(origin, i): the i-th row of X in the tile at that origin. The same for Y.
m4_define(«GM_X_ROW», «m4_ifelse(GM_X_GATED, 1, «gated_row($1, $2)», $2, 0, «$1», «$1 + $2»)»)m4_dnl
m4_define(«GM_Y_ROW», «m4_ifelse(GM_Y_GATED, 1, «gated_row($1, $2)», $2, 0, «$1», «$1 + $2»)»)m4_dnl
m4_dnl GM_X_BOX(i): the same for a load of ROWS rows at `row`, which stand for all of a tile's.
m4_define(«GM_X_BOX», «GM_X_ROW(row, $1)»)m4_dnl
m4_dnl The tile of D, and its columns, where a gate leaves fewer than the tile has.
m4_define(«GM_RESULT_TILE», m4_ifelse(GM_Y_GATED, 1, «result_tile(scheduler.work())», «scheduler.work()»))m4_dnl
m4_define(«GM_RESULT_COLS», m4_ifelse(GM_Y_GATED, 1, RESULT_COLS, TILE_COLS))m4_dnl
