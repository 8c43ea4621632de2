// ==== INT4: two codes become two weights, each (code - zero point) * scale, rounded once ====
m4_dnl It follows prelude/pairs. GM_B_ are the parameters of the weights' format.

// The number whose last bit is worth 1, so that a code can simply be laid there: 128 in bf16, 1024 in fp16.
constexpr u32 MAGIC = m4_ifelse(GM_MMA_IS_FP16, 1, 0x64006400, 0x43004300);

// What a group's scale and zero point come to. Each half of a word stands alone.
struct Int4Scales {
GM_IF(GM_B_HAS_FP16_SCALES == GM_MMA_IS_FP16)
    u32 zeros, scales;

    static DEVICE Int4Scales of(u32 scales, u32 zero_codes) { return {MAGIC | zero_codes, scales}; }

    template <class F> DEVICE Int4Scales map(F f) const { return {m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, f(zeros), zeros), f(scales)}; }

    DEVICE u32 scale(u32 integers) const { return pairs_product(integers, scales); }
GM_ELSE
    u32 zeros, first, second;

GM_IF(GM_MMA_IS_FP16)
    // A small bf16 scale is no fp16, so it is split into two factors. The first is a power of two.
    static DEVICE Int4Scales of(u32 scales, u32 zero_codes) {
        const float low = bf16_half(scales, 0), high = bf16_half(scales, 1);
        const float low_unit = absolute(low) < 1 ? 0x1p-14f : 1, high_unit = absolute(high) < 1 ? 0x1p-14f : 1;
        return {MAGIC | zero_codes, pair_of(low_unit, high_unit),
                pair_of(low_unit < 1 ? low * 0x1p14f : low, high_unit < 1 ? high * 0x1p14f : high)};
    }

    DEVICE u32 scale(u32 integers) const { return pairs_product(pairs_product(integers, first), second); }
GM_ELSE
    // An fp16 scale is the sum of two bf16. The smaller has so few bits that its product is exact.
    static DEVICE Int4Scales of(u32 scales, u32 zero_codes) {
        const float low = fp16_half(scales, 0), high = fp16_half(scales, 1);
        const u32 rounded = pair_of(low, high);
        return {MAGIC | zero_codes, rounded, pair_of(low - bf16_half(rounded, 0), high - bf16_half(rounded, 1))};
    }

    DEVICE u32 scale(u32 integers) const { return pairs_fma(integers, first, pairs_product(integers, second)); }
GM_END

    template <class F> DEVICE Int4Scales map(F f) const { return {m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, f(zeros), zeros), f(first), f(second)}; }
GM_END

    // A code lies at the bottom of each half, and the other bits do not count.
    DEVICE u32 weights(u32 codes) const { return scale(pairs_difference(masked_or(codes, 0x000F000F, MAGIC), zeros)); }
};

// The codes that mean zero where a format has no zero points.
constexpr u32 SYMMETRIC_ZEROS = 0x00080008;

