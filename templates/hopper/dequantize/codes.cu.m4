// ==== Dequantizing: the weights' codes take the type of A in registers ====

// The bytes that hold two neighbouring codes.
using CodePair = GM_CODE_PAIR;
constexpr u32 CODE_BITS = 4 * sizeof(CodePair);

