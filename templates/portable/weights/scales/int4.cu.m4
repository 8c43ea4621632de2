// ==== The weights' scales: a matrix of 16-bit numbers, and one of any zero points ====

// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    u32 scale, zero;
};

// Where those of one row of weights lie.
struct RowScales {
    const u16 *scales;
GM_IF(GM_B_HAS_ZERO_POINTS)
    const u8 *zeros;

    static DEVICE RowScales of(const Params &params, u32 row) {
        return {params.b_block_scales.data + row * params.b_block_scales.row_stride, params.b_zeros.data + row * params.b_zeros.row_stride};
    }

    DEVICE u32 zero(const Params &params, u32 group) const { return load_global(zeros + group * params.b_zeros.column_stride); }
GM_ELSE

    static DEVICE RowScales of(const Params &params, u32 row) { return {params.b_block_scales.data + row * params.b_block_scales.row_stride}; }

    DEVICE u32 zero(const Params &, u32) const { return 8; }
GM_END

    DEVICE ChunkScales load(const Params &params, u32 k) const {
        return {load_global(scales + group_of(k) * params.b_block_scales.column_stride), zero(params, group_of(k))};
    }
};

