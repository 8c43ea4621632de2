// ==== Packed MXFP4 for FP8 tensor cores: a table of eight bytes both converts and scales ====

// A word's nibbles have the eight magnitudes in order. Their top bits are the signs, shuffled so that those
// of four values lie a byte apart.
struct Lookup {
    u32 low, high;

    // The e4m3 codes of 0, 0.5, 1, 1.5 and of 2, 3, 4, 6, times 2^(e - 6). The first is 0 for any e.
    DEVICE Lookup(u32 e) : low(e * 0x08080800 + 0x0C080000), high(e * 0x08080808 + 0x1C181410) {}

    // Values 4 i to 4 i + 3 of the word.
    DEVICE u32 quad(u32 word, u32 i) const {
        const u32 magnitudes = permute_bytes(low, high, (word & 0x77777777) >> 16 * i);
        return masked_or(word << (4 - 4 * i), 0x80808080, magnitudes);
    }
};

