// ==== Group table: a batch needs none, since all its groups are alike ====

// As in groups/table. A span is SPAN rows of a group.
template <u32 SPAN> struct GroupTable {
    u32 spans; // of each group

    DEVICE u32 spans_through(u32 group) const { return (group + 1) * spans; }

    DEVICE u32 spans_before(u32 group) const { return group * spans; }

    DEVICE u32 find(u32 span, u32) const { return span / spans; }

    DEVICE Group group(const Params &params, u32 index) const { return {index, index * params.m, params.m, 0, params.k}; }
};

