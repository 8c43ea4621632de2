// ==== Schedule: which tiles, and which steps of K, a block computes ====

// TMA takes several times longer to fill a row with zeros than to load one. So a tile that would cross an
// edge is pulled in where it can be. It then overlaps its neighbour, and both store the same bits there.
constexpr bool PULLS_ROWS_IN = GM_PULLS_ROWS_IN, PULLS_COLS_IN = GM_PULLS_COLS_IN;

// Every role of a block walks its own copy.
struct Schedule {
    u32 down, across; // the matrix, in clusters
    Tile offset;      // of this block's tile within its cluster
    Tile last;        // the origin of a tile that ends where the matrix does
    u32 first_step, end_step;
    u32 index = block_index() / CLUSTER_BLOCKS;

    DEVICE Schedule(Extents extents, Place place) {
        down = ceil_div(extents.rows, CLUSTER_ROWS * TILE_ROWS);
        across = ceil_div(extents.cols, CLUSTER_COLS * TILE_COLS);
        offset = {place.cluster_row * TILE_ROWS, place.cluster_col * TILE_COLS};
        last = {greater(extents.rows, TILE_ROWS) - TILE_ROWS, greater(extents.cols, TILE_COLS) - TILE_COLS};
        const u32 steps = ceil_div(extents.k, STEP_K);
        first_step = steps * place.split / SPLITS;
        end_step = steps * (place.split + 1) / SPLITS;
    }

    // The origin of the present tile. Unless it is pulled in, it may lie wholly outside the matrix.
    DEVICE Tile tile() const {
        const Tile place = place_in_strips(index, down, across);
        const u32 row = place.row * CLUSTER_ROWS * TILE_ROWS + offset.row;
        const u32 col = place.col * CLUSTER_COLS * TILE_COLS + offset.col;
        return {PULLS_ROWS_IN ? lesser(row, last.row) : row, PULLS_COLS_IN ? lesser(col, last.col) : col};
    }

GM_IF(GM_PERSISTENT)
    // Persistent: the grid just fills the GPU, and its clusters take the tiles in turn.
    DEVICE bool is_last() const { return index + block_count() / CLUSTER_BLOCKS >= down * across; }

    DEVICE bool advance() {
        index += block_count() / CLUSTER_BLOCKS;
        return index < down * across;
    }
GM_ELSE
    // Non-persistent: the grid has a block for every tile.
    DEVICE bool is_last() const { return true; }

    DEVICE bool advance() { return false; }
GM_END
};

