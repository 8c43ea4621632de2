// ==== The weights' scales: a matrix of bytes ====

// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    u32 scale;

    DEVICE float value() const { return block_scale(scale); }
};

// Where those of one row of weights lie.
struct RowScales {
    ScaleRow scales;

    static DEVICE RowScales of(const Params &params, u32 row) {
        return {ScaleRow::of(params.b_block_scales, row, ceil_div(params.k, GROUP_K))};
    }

    DEVICE ChunkScales load(const Params &params, u32 k) const { return {scales.load(params.b_block_scales, group_of(k))}; }
};

