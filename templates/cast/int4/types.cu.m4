// ==== Types: the elements of x, their INT4 codes and their 16-bit scales ====

using Wide = Out; /«»/ GM_WIDE_NAME
using ScaleCode = u16;

// A code is its value plus 8.
struct Element {
    static constexpr u32 STORED_BITS = 4, PER_WORD = 8;
    static constexpr float LEAST = -8, LARGEST = 7;
};

// Exact. Bits above the code's own are ignored.
DEVICE float decode_int4(u32 code) { return float(code & 15) + Element::LEAST; }

// Rounds to nearest even and saturates; not for a NaN. The adder does the rounding.
DEVICE u32 encode_int4(float value) {
    return bits_of(max_f32(min_f32(value, Element::LARGEST), Element::LEAST) + (0x1p23f + 16 - Element::LEAST)) & 15;
}

// One scale covers a group of this many elements of a line.
constexpr u32 BLOCK = GM_BLOCK;

// A group spans this many lines.
constexpr u32 BLOCK_LINES = GM_BLOCK_LINES;

// element = x / divisor + zero point. Under a scale that is NaN, the codes and the zero point's are zero.
struct Scale {
    ScaleCode code;
    float divisor;
    bool is_number;
GM_IF(GM_ZERO_POINTS)
    u32 zero_code;
GM_END
};

