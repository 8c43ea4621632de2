// ==== Source: the chunks of a tile's operands that a thread fetches ====

// Addresses and row strides are multiples of this many bytes, and a chunk is fetched in such loads.
constexpr u32 LOAD_BYTES = GM_LOAD_BYTES;

// Adjacent threads take adjacent chunks, and the block goes down a stage in passes of PASS_ROWS.
constexpr u32 ROW_CHUNKS = ROW_BYTES / CHUNK_BYTES;
constexpr u32 PASS_ROWS = THREADS / ROW_CHUNKS;
constexpr u32 X_PASSES = (TILE_ROWS + PASS_ROWS - 1) / PASS_ROWS;
GM_IF(GM_DEQUANTIZES)
constexpr u32 PASSES = X_PASSES; // Y comes by way of Weights
GM_ELSE
constexpr u32 PASSES = X_PASSES + (Y_ROWS + PASS_ROWS - 1) / PASS_ROWS;
GM_END

// Where an extent is compiled in and fills its tiles, the compiler drops the clamp.
DEVICE const u8 *row_start(Matrix<const u8> matrix, u32 index, u32 extent, u32 tile_side) {
    const u32 inside = extent % tile_side == 0 ? index : min_u32(index, extent - 1);
    return matrix.data + inside * (matrix.row_stride * ELEMENT_BYTES);
}

// Edges cost the main loop nothing. A row past the end is replaced by the last row, and its results are
// never stored. If the last k-block is short, that residue is taken first and filled up with zeros.
struct Passes {
    const Params &params;
    u32 row = thread_index() / ROW_CHUNKS;
    u32 byte = thread_index() % ROW_CHUNKS * CHUNK_BYTES;
    const u8 *chunks[PASSES] = {}; // of the next whole k-block

    // The residue is k-block 0, so it falls to the work that has that one.
    DEVICE bool has_residue(Work work) const { return params.k % TILE_K != 0 && work.k_begin == 0 && work.k_end > 0; }

    // The whole k-blocks that lie before a work's first.
    DEVICE u64 skipped(Work work) const { return work.k_begin - (params.k % TILE_K != 0 && work.k_begin > 0); }

GM_IF(GM_DEQUANTIZES || GM_TILE_SCALED)
    DEVICE u32 first_k(u32 k_block) const {
        return (params.k % TILE_K == 0 ? k_block : k_block == 0 ? params.k / TILE_K : k_block - 1) * TILE_K;
    }

GM_END
GM_IF(GM_RESIDUE)
    DEVICE u32 residue_bytes() const { return params.k % TILE_K * ELEMENT_BYTES; }

GM_END
    // An operand's rows in a stage, and how far down them a pass starts.
    static DEVICE u32 height(u32 pass) { return pass < X_PASSES ? TILE_ROWS : Y_ROWS; }
    static DEVICE u32 top(u32 pass) { return (pass < X_PASSES ? pass : pass - X_PASSES) * PASS_ROWS; }

    // An operand's last pass may have too few rows for all threads.
    DEVICE bool joins(u32 pass) const {
        return top(pass) + PASS_ROWS <= height(pass) || top(pass) + row < height(pass);
    }

GM_IF(GM_BLANK_ROWS)
    // The tile is taller than X. Copies of its last row would crowd the L2, so the rest become zeros.
    DEVICE u32 bytes_to_read(u32 pass) const { return pass < X_PASSES && top(pass) + row >= params.m ? 0 : LOAD_BYTES; }

GM_END
    DEVICE u32 destination(u32 pass) const {
        return swizzled(row, byte).moved(top(pass), 0).offset +
               (pass < X_PASSES ? 0 : TILE_ROWS * ROW_BYTES);
    }
};

