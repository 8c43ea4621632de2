// A block's scale, as loaded.
struct StoredScale {
    float scale;

    static DEVICE StoredScale load(const Params &params, u32 row, u32 group) {
        return {load_entry(params.b_block_scales, row«»m4_ifelse(GM_X_SCALE_ROWS, 1, , « / GM_X_SCALE_ROWS»), group)};
    }
};

// Those of a lane's upper row and of its lower one.
struct TwoScales {
    u32 upper, lower;

    template <class F> DEVICE TwoScales map(F f) const { return {f(upper), f(lower)}; }
};

DEVICE TwoScales decode_scales(StoredScale upper, StoredScale lower) { return {bits_of(upper.scale), bits_of(lower.scale)}; }

// The codes have become fp16, which holds them exactly.
DEVICE u32 scale_pair(u32 pair, TwoScales scales, bool lower) {
    const float scale = float_of(lower ? scales.lower : scales.upper);
    return pair_of(fp16_half(pair, 0) * scale, fp16_half(pair, 1) * scale);
}

