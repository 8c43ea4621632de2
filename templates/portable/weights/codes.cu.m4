// ==== The weights' codes: those that a thread turns into one chunk ====

constexpr u32 CHUNK_CODES = CHUNK_BYTES / ELEMENT_BYTES;
using WeightCodes = Codes<m4_ifelse(GM_Y_IS_INT4, 1, «Encoding<0, 3, NO_SPECIALS, 2 * 7>», GM_Y_ELEMENT), CHUNK_CODES, GM_Y_ALIGNMENT>;

// A scale covers a group of that many weights in a row.
constexpr u32 GROUP_K = GM_Y_SCALE_K;

// Which of a row's scales covers column k.
DEVICE u32 group_of([[maybe_unused]] u32 k) { return m4_ifelse(GM_Y_SCALE_K, 0, 0, k / GROUP_K); }

// The value of a one-byte scale.
DEVICE float block_scale(u32 byte) { return GM_DECODE_SCALE«»(byte); }

