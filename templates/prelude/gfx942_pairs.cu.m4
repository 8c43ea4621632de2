// ==== Pairs: two 16-bit numbers in a word, on AMD's GPUs ====
m4_dnl It has the conversions of prelude/pairs. There is no arithmetic on bf16, so that is done in fp32.

// In the type of A. Rounds to nearest, ties to even.
GM_IF(GM_MMA_IS_FP16)
DEVICE u32 half_of(float value) { return __builtin_bit_cast(u16, _Float16(opaque(value))); }
GM_ELSE
DEVICE u32 half_of(float value) {
    return value != value ? 0x7FFF : (bits_of(value) + 0x7FFF + (bits_of(value) >> 16 & 1)) >> 16;
}
GM_END

DEVICE u32 pair_of(float low, float high) { return half_of(low) | half_of(high) << 16; }

// The low or the high half of a pair of either type.
DEVICE float bf16_half(u32 pair, bool high) { return float_of(high ? pair & 0xFFFF0000 : pair << 16); }

DEVICE float fp16_half(u32 pair, bool high) { return __builtin_bit_cast(_Float16, u16(high ? pair >> 16 : pair)); }

