// ==== Scheduler: which tiles a block computes ====

// Blocks are dealt in turn to CHIPLETS dies, each with its own L2. This numbers each die's blocks
// consecutively, so that they take neighbouring tiles.
DEVICE u32 first_index(u32 blocks) {
    constexpr u32 CHIPLETS = GM_CHIPLETS;
    const u32 die = block_index() % CHIPLETS;
    return die * (blocks / CHIPLETS) + min_u32(die, blocks % CHIPLETS) + block_index() / CHIPLETS;
}

