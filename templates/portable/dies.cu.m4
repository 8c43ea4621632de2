// ==== Scheduler: which tiles a block computes ====

// Blocks are dealt in turn to CHIPLETS dies, each with its own L2. This numbers each die's blocks
// consecutively, so that they take neighbouring tiles.
DEVICE u32 first_index(u32 blocks) {
    constexpr u32 CHIPLETS = GM_CHIPLETS;
    const u32 die = block_index() % CHIPLETS;
    return die * (blocks / CHIPLETS) + min_u32(die, blocks % CHIPLETS) + block_index() / CHIPLETS;
}

m4_dnl GM_FIRST_INDEX(works): the first of that many that a block takes, if every block has one.
m4_define(«GM_FIRST_INDEX», «m4_ifelse(GM_CHIPLETS, 1, «block_index()», GM_PERSISTENT, 1, «first_index(block_count())», «first_index($1)»)»)m4_dnl
