// ==== Decoder: MXFP4, for FP8 tensor cores ====

// A word is one row's part of one block, so the span has a byte of scale for each, in the same order.
struct Decoder {
    struct alignas(8) Exponents {
        u32 words[2];
    } exponents;

    DEVICE void load(Span span, Place) { exponents = load_shared<Exponents>(span.tile + 2 * span.entry); }

    DEVICE void decode(TileFragments &fragments, const u32 *words, u32 k) const {
#pragma unroll
        for (u32 w = 0; w < CHUNK_WORDS; w++) {
            const u32 byte = k / 16 + w;
            const Lookup table(permute_bytes(exponents.words[byte / 4], 0, 0x4440 + byte % 4));
#pragma unroll
            for (u32 i = 0; i < WORD_REGISTERS; i++)
                register_of(fragments, w, i) = table.quad(words[w], i);
        }
    }
};

