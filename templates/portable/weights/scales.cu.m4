// ==== The weights' scales: a matrix with any strides ====

GM_IF(GM_Y_SCALE_K)
// A scale covers a group of that many weights in a row.
constexpr u32 GROUP_K = GM_Y_SCALE_K;

GM_END
// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    m4_ifelse(GM_Y_SCALE_BYTES, 4, float, u32) scale;
GM_IF(GM_B_HAS_ZERO_POINTS)
    u32 zero;
GM_END
};

// Where those of one row of weights lie.
struct RowScales {
GM_IF(GM_Y_SCALE_BYTES == 1)
    ScaleRow scales;

    static DEVICE RowScales of(const Params &params, u32 row) {
        return {ScaleRow::of(params.b_block_scales, row, ceil_div(params.k, GROUP_K))};
    }

    DEVICE ChunkScales load(const Params &params, u32 k) const { return {scales.load(params.b_block_scales, k / GROUP_K)}; }
GM_ELSE
    const m4_ifelse(GM_Y_SCALE_BYTES, 2, u16, float) *scales;
GM_IF(GM_B_HAS_ZERO_POINTS)
    const u8 *zeros;
GM_END

    static DEVICE RowScales of(const Params &params, u32 row) {
        RowScales start;
        start.scales = params.b_block_scales.data + row«»m4_ifelse(m4_eval(GM_Y_SCALE_ROWS > 1), 1, « / GM_Y_SCALE_ROWS») * params.b_block_scales.row_stride;
GM_IF(GM_B_HAS_ZERO_POINTS)
        start.zeros = params.b_zeros.data + row * params.b_zeros.row_stride;
GM_END
        return start;
    }

    DEVICE ChunkScales load(const Params &params, u32 k) const {
        const u32 group = m4_ifelse(GM_Y_SCALE_K, 0, 0, k / GROUP_K);
        ChunkScales loaded;
        loaded.scale = load_global(scales + group * params.b_block_scales.column_stride);
GM_IF(GM_B_HAS_ZERO_POINTS)
        loaded.zero = load_global(zeros + group * params.b_zeros.column_stride);
GM_END
        return loaded;
    }
GM_END
};

