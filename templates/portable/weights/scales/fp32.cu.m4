// ==== The weights' scales: a matrix of fp32 with any strides ====

constexpr u32 GROUP_ROWS = GM_Y_SCALE_ROWS;

// What a chunk of weights needs.
struct ChunkScales {
    float scale;

    DEVICE float value() const { return scale; }
};

// Where those of one row of weights lie.
struct RowScales {
    const float *scales;

    static DEVICE RowScales of(const Params &params, u32 row) {
        return {params.b_block_scales.data + row / GROUP_ROWS * params.b_block_scales.row_stride};
    }

    DEVICE ChunkScales load(const Params &params, u32 k) const {
        return {load_global(scales + group_of(k) * params.b_block_scales.column_stride)};
    }
};

