#include "gen/core/packing.h"

/* The bits are placed for the fewest instructions; templates/packed/ shows which. Values 2 i and
 * 2 i + 1 become the halves of one register, or for FP8 values 4 i to 4 i + 3 its bytes. */
static const uint8_t int4_bits[GM_WORD_CODES][4] = {
    {0, 1, 2, 3},   {16, 17, 18, 19}, {4, 5, 6, 7},     {20, 21, 22, 23},
    {8, 9, 10, 11}, {24, 25, 26, 27}, {12, 13, 14, 15}, {28, 29, 30, 31}};
static const uint8_t e2m1_bits[GM_WORD_CODES][4] = {
    {6, 7, 8, 15},    {22, 23, 24, 31}, {9, 10, 11, 18}, {25, 26, 27, 2},
    {12, 13, 14, 21}, {28, 29, 30, 5},  {4, 0, 1, 3},    {20, 16, 17, 19}};
static const uint8_t lookup_bits[GM_WORD_CODES][4] = {
    {0, 1, 2, 3},    {4, 5, 6, 11},    {8, 9, 10, 19},   {12, 13, 14, 27},
    {16, 17, 18, 7}, {20, 21, 22, 15}, {24, 25, 26, 23}, {28, 29, 30, 31}};

#define MAKER "op=pack on this GPU, for the same formats"
#define CHUNKS(name)                                                                               \
    { 1, GM_CHUNK_CODES / 2, GM_CHUNK_CODES / 2, .tag = (name), .maker = MAKER }

enum { INT4, E2M1, LOOKUP, KINDS };

/* A lane of NVIDIA's has runs of four bytes of an operand, and one of AMD's a longer one. */
static const gm_packing nvidia[KINDS] = {
    [INT4] = {CHUNKS("int4-nvidia-v1"), 2, int4_bits, "packed/int4"},
    [E2M1] = {CHUNKS("e2m1-nvidia-16bit-v1"), 2, e2m1_bits, "packed/e2m1"},
    [LOOKUP] = {CHUNKS("e2m1-nvidia-8bit-v1"), 4, lookup_bits, "packed/lookup"}};
static const gm_packing amd[KINDS] = {
    [INT4] = {CHUNKS("int4-amd-v1"), 8, int4_bits, "packed/int4"},
    [E2M1] = {CHUNKS("e2m1-amd-16bit-v1"), 8, e2m1_bits, "packed/e2m1"},
    [LOOKUP] = {CHUNKS("e2m1-amd-8bit-v1"), 8, lookup_bits, "packed/lookup"}};

const gm_packing *gm_packing_of(const gm_problem *problem) {
    const gm_packing *kinds = problem->target && !problem->target->cuda ? amd : nvidia;
    return &kinds[gm_is_int4(problem->b) ? INT4 : gm_is_rebased(problem) ? LOOKUP : E2M1];
}

/* The bytes of a tile say nothing of what they hold, so the tag does. */
#define TILES(name, k)                                                                             \
    { GM_PACKED_TILE_ROWS, k, 1, .tag = name "-scale-tiles-v1", .maker = MAKER }
#define WITH_ZEROS(name, k)                                                                        \
    { TILES(name, k), TILES(name "-zp", k) }
#define INT4_TILES(type)                                                                           \
    {                                                                                              \
        WITH_ZEROS(type "-row", 0), WITH_ZEROS(type "-g32", GM_PACKED_TILE_K),                     \
            WITH_ZEROS(type "-g64", GM_PACKED_TILE_K), WITH_ZEROS(type "-g128", GM_PACKED_TILE_K)  \
    }

const gm_layout *gm_scale_tiles_of(const gm_problem *problem) {
    static const gm_layout rebased = TILES("rebased", GM_PACKED_TILE_K);
    static const gm_layout mx = TILES("e8m0", GM_PACKED_TILE_K);
    static const gm_layout nvfp4 = TILES("e4m3", GM_PACKED_TILE_K);
    static const gm_layout int4[2][4][2] = {INT4_TILES("bf16"), INT4_TILES("fp16")};
    const gm_format *b = problem->b;
    if (!gm_is_int4(b))
        return gm_is_rebased(problem) ? &rebased : b->scaling == GM_MICROSCALED ? &mx : &nvfp4;
    const int group = (int)gm_min(b->block_columns / GM_CHUNK_CODES, 3);
    return &int4[b->scale == &gm_elements[GM_FP16]][group][b->zero_points];
}
