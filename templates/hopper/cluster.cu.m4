// ==== Cluster: blocks that share operands, or a tile ====

// A cluster covers CLUSTER_ROWS x CLUSTER_COLS tiles, and cuts their K into SPLITS parts.
constexpr u32 CLUSTER_ROWS = GM_CLUSTER_ROWS;
constexpr u32 CLUSTER_COLS = GM_CLUSTER_COLS;
constexpr u32 SPLITS = GM_SPLITS;
constexpr u32 CLUSTER_TILES = CLUSTER_ROWS * CLUSTER_COLS;
constexpr u32 CLUSTER_BLOCKS = CLUSTER_TILES * SPLITS;
constexpr u32 SPAN_ROWS = CLUSTER_ROWS * TILE_ROWS, SPAN_COLS = CLUSTER_COLS * TILE_COLS;

DEVICE u32 cluster_index() { return block_index() / CLUSTER_BLOCKS; }

DEVICE u32 cluster_count() { return block_count() / CLUSTER_BLOCKS; }

// A block's place in its cluster.
struct ClusterPlace {
    u32 rank = block_index() % CLUSTER_BLOCKS;
    u32 row = rank % CLUSTER_ROWS;
    u32 col = rank / CLUSTER_ROWS % CLUSTER_COLS;
    u32 split = rank / CLUSTER_TILES;

    // The block's share of its cluster's work.
    DEVICE Work share_of(Work work) const {
GM_IF(GM_MULTICAST)
        work.row += row * TILE_ROWS;
        work.col += col * TILE_COLS;
GM_END
GM_IF(GM_SPLITS > 1)
        work.k_begin = work.k_end * split / SPLITS;
        work.k_end = work.k_end * (split + 1) / SPLITS;
GM_END
        return work;
    }
};

