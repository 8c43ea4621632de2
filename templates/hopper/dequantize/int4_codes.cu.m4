// A code at the bottom of each half, below bits that do not count. The scales do the rest.
DEVICE u32 decode_pair(CodePair codes) { return codes * 0x1001u; }

