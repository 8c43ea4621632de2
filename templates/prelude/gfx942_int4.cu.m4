// ==== INT4: two codes become two weights, each (code - zero point) * scale, rounded once ====
m4_dnl It follows prelude/gfx942_pairs, and has what the portable kernel uses of prelude/int4.

// A group's scale and zero point. Both halves of a word belong to that group.
struct Int4Scales {
    float scale, zero;

    static DEVICE Int4Scales of(u32 scales, u32 zero_codes) {
        return {m4_ifelse(GM_B_HAS_FP16_SCALES, 1, fp16, bf16)_half(scales, 0), float(zero_codes & 0xFFFF)};
    }

    // A code lies at the bottom of each half, and the other bits do not count.
    DEVICE u32 weights(u32 codes) const { return pair_of((float(codes & 15) - zero) * scale, (float(codes >> 16 & 15) - zero) * scale); }
};

