// ==== Counting: a pair's place in the sorted order is the number of pairs with a smaller key ====

// A pair is a token and one of its slots. Its key is its expert, and then its own number, so the order is
// stable. Counting needs no atomics, and so no memory that must be clear.
constexpr u32 EXPERTS = GM_EXPERTS, FIRST_EXPERT = GM_FIRST_EXPERT, WARPS = THREADS / LANES;
constexpr u32 PAIR_BITS = 16, UNUSED_KEY = EXPERTS << PAIR_BITS, NO_ROW = ~0u;

// So few that every block can count them all.
constexpr u32 FEW_PAIRS = GM_FEW_PAIRS, FEW_TOKENS = FEW_PAIRS / TOP_K;

struct SharedStorage {
    u32 keys[FEW_PAIRS];
    u32 rows[GM_MAX_TOP_K]; // where a token's slots go
    u32 amax[THREADS / 32]; // of each warp
};
static_assert(sizeof(SharedStorage) == GM_SHARED_BYTES);

// Counted from this GPU's first. Any index that it does not hold gives EXPERTS.
DEVICE u32 expert_of(const Params &params, u32 token, u32 slot) {
    const u64 expert = u64(i64(load_global(params.index.data + token * params.index.row_stride + slot))) - FIRST_EXPERT;
    return expert < EXPERTS ? u32(expert) : EXPERTS;
}

// The least key of a later expert.
DEVICE u32 key_after(u32 expert) { return (expert + 1) << PAIR_BITS; }

// Puts the keys of at most MOST pairs in shared memory, followed by unused ones. The whole block must call it.
template <u32 MOST> DEVICE void stage_keys(const Params &params, u32 first_token, u32 pairs) {
    u32 experts[MOST / THREADS];
#pragma unroll
    for (u32 i = 0; i < MOST / THREADS; i++) {
        const u32 pair = i * THREADS + thread_index();
        experts[i] = pair < pairs ? expert_of(params, first_token + pair / TOP_K, pair % TOP_K) : EXPERTS;
    }
#pragma unroll
    for (u32 i = 0; i < MOST / THREADS; i++) {
        const u32 pair = i * THREADS + thread_index();
        store_shared(SHARED(keys) + 4 * pair, experts[i] << PAIR_BITS | pair);
    }
    sync_block();
}

DEVICE u32 staged_key(u32 pair) { return load_shared<u32>(SHARED(keys) + 4 * pair); }

// How many of the staged keys are smaller. WIDTH neighbouring lanes share the work, and all get the count.
template <u32 WIDTH> DEVICE u32 count_below(u32 key, u32 pairs) {
    u32 count = 0;
#pragma unroll 4
    for (u32 first = 4 * (thread_index() % WIDTH); first < pairs; first += 4 * WIDTH) {
        const AlignedVector<16> others = load_shared<AlignedVector<16>>(SHARED(keys) + 4 * first);
#pragma unroll
        for (u32 other : others.words)
            count += (other - key) >> 31;
    }
#pragma unroll
    for (u32 apart = 1; apart < WIDTH; apart *= 2)
        count += lane_xor(count, apart);
    return count;
}

DEVICE u32 *position_of(const Params &params, u32 token, u32 slot) {
    return params.positions.data + token * params.positions.row_stride + slot;
}

