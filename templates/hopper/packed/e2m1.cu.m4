// ==== Decoder: MXFP4 or NVFP4, for 16-bit tensor cores ====

// The four lanes that share a row each decode HELD of the span's entries, and pass them round.
constexpr u32 HELD = SPAN_GROUPS > 4 ? SPAN_GROUPS / 4 : 1;

struct Decoder {
    u32 entries;

    DEVICE void load(Span span, Place place) {
        const Shared from = span.tile + 2 * (span.entry + place.lane % 4 * HELD % SPAN_GROUPS);
        entries = HELD == 2 ? load_shared<u32>(from) : load_shared<u16>(from);
    }

    template <class F> DEVICE void scale(TileFragments &fragments, u32 k, F factors_of) const {
#pragma unroll
        for (u32 first = 0; first < CHUNK_K; first += GROUP_K) {
            const u32 group = (k + first) / GROUP_K;
            const u32 both = read_in_quad(factors_of(bytes_to_halves(entries, group % HELD)), group / HELD);
#pragma unroll
            for (u32 n = first / 4; n < (first + GROUP_K) / 4; n++)
                fragments[n / 4][n % 4] = multiply_bf16_pairs(fragments[n / 4][n % 4], repeat_half(both, n % 2));
        }
    }

    DEVICE void decode(TileFragments &fragments, const u32 *words, u32 k) const {
#pragma unroll
        for (u32 n = 0; n < CHUNK_WORDS * WORD_REGISTERS; n++)
            register_of(fragments, n / 4, n % 4) = tiny_pair(words[n / 4], n % 4);
        scale(fragments, k, [](u32 bytes) { return decode_scales(bytes); });
GM_IF(GM_X_IS_MX)
        // Only a scale of 2 or more can have an excess.
        pin_fragments(fragments);
        if (in_any_lane(entries & 0x8080))
            scale(fragments, k, [](u32 bytes) { return excess_of(bytes); });
GM_END
GM_IF(GM_MMA_IS_FP16)
#pragma unroll
        for (u32 n = 0; n < CHUNK_K / 4; n++)
            fragments[n / 4][n % 4] = from_bf16_pair(fragments[n / 4][n % 4]);
GM_END
    }
};

