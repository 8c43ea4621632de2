// ==== Types: the elements of x, their codes and their scales ====

using Wide = Out; /«»/ GM_WIDE_NAME
using Element = GM_ELEMENT;
using ScaleCode = GM_SCALE_TYPE;

// One scale covers this many elements of a line.
constexpr u32 BLOCK = GM_BLOCK;

// A block spans this many lines.
constexpr u32 BLOCK_LINES = GM_BLOCK_LINES;

// element = x * multiplier. Under a scale that is NaN, the multiplier means nothing and codes are zero.
struct Scale {
    ScaleCode code;
    float multiplier;
    bool is_number;
};

