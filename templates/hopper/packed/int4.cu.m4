// ==== Decoder: INT4 ====

// Every Decoder loads a lane's scales of a span. Its `decode` then turns the words of a chunk, which begins
// at `k` of that span, into fragments. There is a word for each 32 of K and each of the lane's two rows.
struct Decoder {
    u32 scales[SPAN_GROUPS];
GM_IF(GM_B_HAS_ZERO_POINTS)
    u32 zeros[SPAN_GROUPS];
GM_END

    DEVICE void load(Span span, Place) {
#pragma unroll
        for (u32 i = 0; i < SPAN_GROUPS; i++) {
            scales[i] = load_shared<u32>(span.tile + 4 * (span.entry + i));
GM_IF(GM_B_HAS_ZERO_POINTS)
            zeros[i] = load_shared<u16>(span.tile + 32 * TILE_GROUPS + 2 * (span.entry + i));
GM_END
        }
    }

    DEVICE void decode(TileFragments &fragments, const u32 *words, u32 k) const {
#pragma unroll
        for (u32 w = 0; w < CHUNK_WORDS; w++) {
            const u32 row = w % 2, group = (k + w / 2 * 32) / GROUP_K;
            const Int4Scales both = Int4Scales::of(scales[group], m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, «bytes_to_halves(zeros[group])», SYMMETRIC_ZEROS));
            const Int4Scales own = both.map([=](u32 pair) { return repeat_half(pair, row); });
#pragma unroll
            for (u32 i = 0; i < WORD_REGISTERS; i++)
                register_of(fragments, w, i) = own.weights(int4_pair(words[w], i));
        }
    }
};

