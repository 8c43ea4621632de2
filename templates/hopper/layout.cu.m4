// ==== Layout: the tile, the warps and shared memory ====

GM_IF(GM_SWAP)
// A block computes a tile of X Y^T. The operands are swapped: X is B, Y is A, and the tile is stored
// transposed. wgmma takes 64 rows of X at a time but as few as 8 of Y, which suits a small M.
GM_ELSE
// A block computes a tile of X Y^T, where X is A and Y is B.
GM_END
constexpr u32 TILE_ROWS = GM_TILE_ROWS;
constexpr u32 TILE_COLS = GM_TILE_COLS;

// A step of the main loop takes STEP_K of K from one stage of a ring.
constexpr u32 STEP_K = GM_STEP_K;
constexpr u32 STAGES = GM_STAGES;

// A cluster covers CLUSTER_ROWS x CLUSTER_COLS tiles, and cuts their K into SPLITS parts.
constexpr u32 CLUSTER_ROWS = GM_CLUSTER_ROWS;
constexpr u32 CLUSTER_COLS = GM_CLUSTER_COLS;
constexpr u32 SPLITS = GM_SPLITS;
constexpr u32 CLUSTER_TILES = CLUSTER_ROWS * CLUSTER_COLS;
constexpr u32 CLUSTER_BLOCKS = CLUSTER_TILES * SPLITS;

// The consumer warps come first. Each warpgroup of four owns BANDS bands of 64 rows, and each of its
// threads holds VALUES sums of every band.
constexpr u32 CONSUMER_WARPS = GM_CONSUMER_WARPS;
constexpr u32 BANDS = GM_BANDS;
constexpr u32 VALUES = TILE_COLS / 2;

// A team is the consumer warps that share a tile.
constexpr u32 TEAMS = GM_TEAMS, TEAM_WARPS = CONSUMER_WARPS / TEAMS;

using Sum = GM_SUM_TYPE;

// Bytes of shared memory. The ring comes first. A stage holds slabs of X and then slabs of Y, and a
// slab has a line of each of the tile's rows, swizzled over the line's width.
constexpr u32 X_LINE_BYTES = GM_X_LINE_BYTES, X_SLABS = GM_X_SLABS;
constexpr u32 Y_LINE_BYTES = 128, Y_SLABS = GM_Y_SLABS;
constexpr u32 X_SLAB_BYTES = TILE_ROWS * X_LINE_BYTES;
constexpr u32 Y_SLAB_BYTES = TILE_COLS * Y_LINE_BYTES;
constexpr u32 Y_AT = X_SLABS * X_SLAB_BYTES;
constexpr u32 STAGE_BYTES = Y_AT + Y_SLABS * Y_SLAB_BYTES;
constexpr u32 RING_BARRIERS_AT = GM_RING_BARRIERS_AT;

// Whether the L2 may drop an operand once it is read. With few tokens, only one cluster wants each weight.
constexpr bool X_READ_ONCE = GM_X_READ_ONCE, Y_READ_ONCE = GM_Y_READ_ONCE;

// A thread's place in its block, and the block's in its cluster.
struct Place {
    u32 lane = thread_index() % 32;
    u32 warp = warp_index();
    u32 team = TEAMS > 1 ? warp / TEAM_WARPS : 0;
    u32 rank = block_index() % CLUSTER_BLOCKS;
    u32 cluster_row = rank % CLUSTER_ROWS;
    u32 cluster_col = rank / CLUSTER_ROWS % CLUSTER_COLS;
    u32 split = rank / CLUSTER_TILES;

    // Which band of the tile a warpgroup's own is, and the first of the 16 rows that a warp holds there.
    DEVICE u32 tile_band(u32 band) const { return TEAM_WARPS > 4 ? warp / 4 * BANDS + band : band; }
    DEVICE u32 warp_row(u32 band) const { return tile_band(band) * 64 + warp % 4 * 16; }

    // Where value i of a thread lies in its warp's 16 rows.
    DEVICE u32 value_row(u32 i) const { return lane / 4 + i / 2 % 2 * 8; }
    DEVICE u32 value_col(u32 i) const { return i / 4 * 8 + lane % 4 * 2 + i % 2; }
};

GM_IF(GM_STAGED || GM_EXPAND || GM_SPARSE)
// Where TMA keeps the byte that would otherwise be at `plain`, in lines of that width.
DEVICE u32 swizzled(u32 plain, u32 line_bytes) { return plain ^ plain / 128 % (line_bytes / 16) * 16; }

GM_END
