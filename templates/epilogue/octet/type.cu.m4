// ==== Octets: eight adjacent elements of a row, from a column that is a multiple of eight ====

// The rows are aligned to ALIGNMENT bytes. What lies outside D is not read or written.
template <class T, u32 ALIGNMENT> struct Octet {
    static constexpr u32 WORDS = 2 * sizeof(T), PER_WORD = 4 / sizeof(T);
#pragma pack(push, 1)
    struct alignas(ALIGNMENT < 4 * WORDS ? ALIGNMENT : 4 * WORDS) Stored {
        u32 words[WORDS];
    };
#pragma pack(pop)

    Stored stored = {};

    DEVICE T element(u32 i) const {
        const u32 word = stored.words[i / PER_WORD] >> i % PER_WORD * 8 * sizeof(T);
        return T(word);
    }

    static DEVICE bool is_whole(Position at) { return d_cols(at.params) % 8 == 0 || at.col + 8 <= d_cols(at.params); }

    DEVICE void load(const T *from, Position at) {
        if (!at.is_inside())
            return;
        if (is_whole(at)) {
            stored = load_global(reinterpret_cast<const Stored *>(from));
            return;
        }
#pragma unroll
        for (u32 i = 0; i < 7; i++)
            if (at.col + i < d_cols(at.params))
                stored.words[i / PER_WORD] |= u32(load_global(from + i)) << i % PER_WORD * 8 * sizeof(T);
    }

    DEVICE void store(T *to, Position at) const {
        if (!at.is_inside())
            return;
        if (is_whole(at))
            return store_global(reinterpret_cast<Stored *>(to), stored);
#pragma unroll
        for (u32 i = 0; i < 7; i++)
            if (at.col + i < d_cols(at.params))
                store_global(to + i, element(i));
    }
};

// A thread may finish several octets of one block of scales at once, which lie evenly spaced in it.
template <u32 COUNT> DEVICE Position octet_at(Position first, u32 i) {
    constexpr u32 WIDEST_BLOCK = 128;
    return {first.params, first.row, first.col + i / 8 * (8 * WIDEST_BLOCK / COUNT) + i % 8};
}

// The bits of an element of C, or of a D that is not cast.
using OutBits = m4_ifelse(GM_OUT_BYTES, 2, u16, u32);

