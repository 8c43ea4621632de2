/* Packed 4-bit weights: codes and scales in the order in which a kernel's lanes want them.
 *
 * Codes stay in their rows. A row is cut into chunks of 32 codes, padded with zero bits, and a
 * chunk is four words: one for each of the four lanes that share a row of an MMA fragment. The
 * words take runs of codes in turn, so value j of word w is column (j / run * 4 + w) * run + j %
 * run.
 *
 * Scales lie in tiles of 16 rows by 128 columns of weights; with one scale a row, by all columns. A
 * tile has its scales and then any zero points, a byte each. Either are ordered by row % 8, then by
 * group, then by row / 8. Entries that have no weights are zero bits. */
#ifndef GM_PACKING_H
#define GM_PACKING_H

#include "gen/core/layout.h"
#include "gen/core/problem.h"

enum {
    GM_CHUNK_CODES = 32,
    GM_WORD_CODES = 8,
    GM_PACKED_TILE_ROWS = 16,
    GM_PACKED_TILE_K = 128,
    /* For FP8 tensor cores, each row's MX scales are rebased: a tile holds e = byte - base modulo
     * 256, and `b.scale_2` holds 2^(base - 121), where base = max(top - GM_REBASED_SPAN, -1) and
     * top is the row's largest byte among blocks that are not all zeros, or 0. A code times
     * 2^(e - 6) is then an exact e4m3 if e is from 1 to GM_REBASED_SPAN. A row that has another
     * e, or a NaN scale, gets a NaN in `b.scale_2`. */
    GM_REBASED_SPAN = 12
};

typedef struct gm_packing {
    gm_layout layout; /* of the codes */
    int run;
    /* Where each bit of each of a word's values lies, lowest first. */
    const uint8_t (*bits)[4];
    const char *decoder; /* the piece that turns a word into operands */
} gm_packing;

/* Whether B is MXFP4 for the FP8 tensor cores. */
static inline bool gm_is_rebased(const gm_problem *problem) {
    return problem->packed && problem->a && problem->a->scaling != GM_MICROSCALED &&
           gm_is_fp8(problem->a->element);
}

/* Of a packed problem. Without a target, it is NVIDIA's. */
const gm_packing *gm_packing_of(const gm_problem *problem);

/* Of one row in a tile of scales. */
static inline int gm_tile_groups(const gm_format *format) {
    return format->block_columns ? GM_PACKED_TILE_K / format->block_columns : 1;
}

static inline int gm_scale_tile_bytes(const gm_format *format) {
    return GM_PACKED_TILE_ROWS * gm_tile_groups(format) *
           (format->scale->bytes + format->zero_points);
}

/* The layout of a packed problem's tiles of scales, whose elements are bytes. */
const gm_layout *gm_scale_tiles_of(const gm_problem *problem);

#endif
