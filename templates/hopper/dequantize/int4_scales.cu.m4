// A group's scale and zero point, as loaded.
struct StoredScale {
    u32 scale, zero;

    static DEVICE StoredScale load(const Params &params, u32 row, u32 group) {
        return {load_entry(params.b_block_scales, row, group)m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, «, load_entry(params.b_zeros, row, group)»)};
    }
};

// Those of a lane's upper row and of its lower one, ready for use.
using TwoScales = Int4Scales;

DEVICE TwoScales decode_scales(StoredScale upper, StoredScale lower) {
    return Int4Scales::of(upper.scale | lower.scale << 16, m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, upper.zero | lower.zero << 16, SYMMETRIC_ZEROS));
}

DEVICE u32 scale_pair(u32 pair, TwoScales scales, bool lower) {
    return scales.map([=](u32 word) { return repeat_half(word, lower); }).weights(pair);
}

