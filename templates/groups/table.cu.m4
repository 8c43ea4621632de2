// ==== Group table: every block works out for itself where the groups and their tiles lie ====

// For each group, shared memory has its sanitized offset or count, and how many spans there are up to its
// end. A span is SPAN rows of a group: what one tile, or one cluster of them, covers.
template <u32 SPAN> struct GroupTable {
    static constexpr bool MASKED = GM_MASKED_GROUPS, ALONG_K = GM_K_GROUPS;
    Shared address;

    DEVICE u32 entry(u32 group) const { return load_shared<u32>(address + 8 * group); }

    DEVICE u32 spans_through(u32 group) const { return load_shared<u32>(address + 8 * group + 4); }

    DEVICE u32 spans_before(u32 group) const { return group ? spans_through(group - 1) : 0; }

    // One whole warp calls it, once the previous kernel has ended.
    template <u32 LANES> DEVICE void fill(const Params &params, u32 lane) const {
        constexpr u32 EACH = (GROUPS + LANES - 1) / LANES;
        const u32 limit = ALONG_K ? params.k : params.m;
        u32 entries[EACH], max_entry = 0, spans = 0;
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            const int given = lane * EACH + i < GROUPS ? load_global(params.groups + lane * EACH + i) : 0;
            entries[i] = min_u32(given < 0 ? 0 : ALONG_K ? round_up(given, 128) : given, limit);
            max_entry = max_u32(max_entry, entries[i]);
        }
        u32 begin = MASKED ? 0 : before_in_warp<LANES>(max_entry, lane, [](u32 a, u32 b) { return max_u32(a, b); });
        u32 through[EACH];
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            entries[i] = max_u32(entries[i], begin);
            through[i] = spans += ceil_div(ALONG_K ? params.m : entries[i] - begin, SPAN);
            begin = MASKED ? 0 : entries[i];
        }
        const u32 earlier = before_in_warp<LANES>(spans, lane, [](u32 a, u32 b) { return a + b; });
#pragma unroll
        for (u32 i = 0; i < EACH; i++)
            if (lane * EACH + i < GROUPS)
                store_shared(address + 8 * (lane * EACH + i), u64(earlier + through[i]) << 32 | entries[i]);
    }

    // The group that has that span, which must exist. The search starts from a group that is no later.
    DEVICE u32 find(u32 span, u32 group) const {
        if (span < spans_through(group))
            return group;
#pragma unroll 1
        for (u32 left = GROUPS - 1 - group; left > 1; left -= left / 2)
            group += spans_through(group + left / 2) <= span ? left / 2 : 0;
        return group + 1;
    }

    DEVICE Group group(const Params &params, u32 index) const {
        const u32 end = entry(index), begin = MASKED || index == 0 ? 0 : entry(index - 1);
        if (ALONG_K)
            return {index, index * params.m, params.m, begin, end};
        return {index, MASKED ? index * params.m : begin, end - begin, 0, params.k};
    }
};

