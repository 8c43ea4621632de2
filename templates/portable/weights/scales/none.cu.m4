// ==== The weights' scales: the epilogue applies them, so there is nothing to load ====

struct ChunkScales {
    DEVICE float value() const { return 1; }
};

struct RowScales {
    static DEVICE RowScales of(const Params &, u32) { return {}; }

    DEVICE ChunkScales load(const Params &, u32) const { return {}; }
};

