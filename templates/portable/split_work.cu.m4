// A tile's k-blocks are cut into SPLITS ranges, which are as even as can be, and may be empty.
constexpr u32 SPLITS = GM_SPLITS;

struct SplitWork : Work {
    u32 split;
};

