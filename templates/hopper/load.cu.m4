// ==== Loads: one box of an operand, by TMA ====

// The columns of a tensor map that one atom takes.
constexpr u32 X_ATOM_COLUMNS = GM_X_ATOM_COLUMNS;
constexpr u32 Y_ATOM_COLUMNS = TILE_K / Y_ATOMS;

// Whether the L2 may drop an operand once it is read. With few tokens, only one cluster wants each weight.
constexpr bool X_READ_ONCE = GM_X_READ_ONCE, Y_READ_ONCE = GM_Y_READ_ONCE;

// Starts to load ROWS rows of BYTES each, of X or of something that goes with it.
template <u32 ROWS, u32 BYTES> DEVICE void load_x(Shared to, const TensorMap &map, u32 row, u32 column, Shared full) {
GM_IF(GM_CLUSTER_COLS > 1)
    // The blocks that need them each load a share, and send it to the others.
    const ClusterPlace cluster;
    const u32 share = cluster.col * (ROWS / CLUSTER_COLS);
    const u16 readers = GM_X_READERS << (cluster.rank - cluster.col * CLUSTER_ROWS);
    tma_multicast<X_READ_ONCE>(to + share * BYTES, map, GM_X_BOX(share), column, full, readers);
GM_ELSE
    tma_load<X_READ_ONCE>(to, map, GM_X_BOX(0), column, full);
GM_FOR_EACH(«GM_X_UP_BOX», «    tma_load<X_READ_ONCE>(to + $1 * BYTES, map, GM_X_BOX($1), column, full);»)
GM_END
}

// The same for an atom of Y.
DEVICE void load_y(Shared to, const TensorMap &map, u32 row, u32 column, Shared full) {
GM_IF(GM_CLUSTER_ROWS > 1)
    const ClusterPlace cluster;
    const u32 share = cluster.row * (TILE_COLS / CLUSTER_ROWS);
    const u16 readers = GM_Y_READERS << (cluster.rank - cluster.row);
    tma_multicast<Y_READ_ONCE>(to + share * Y_SWIZZLE_BYTES, map, GM_Y_ROW(row, share), column, full, readers);
GM_ELSE
    tma_load<Y_READ_ONCE>(to, map, GM_Y_ROW(row, 0), column, full);
GM_FOR_EACH(«GM_Y_UP_BOX», «    tma_load<Y_READ_ONCE>(to + $1 * Y_SWIZZLE_BYTES, map, GM_Y_ROW(row, $1), column, full);»)
GM_END
}

