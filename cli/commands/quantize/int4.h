/* What INT4 adds to a chunk's cast, and how compressed-tensors' `pack-quantized` stores it. */
#ifndef GM_QUANTIZE_INT4_H
#define GM_QUANTIZE_INT4_H

#include "cli/commands/quantize/chunk.h"

/* Codes are packed along a row and zero points down a column, this many in an int32. The first is
 * in the lowest nibble, and nibbles beyond the last are 0. */
enum { GM_NIBBLES_PER_WORD = 8, GM_WORD_BYTES = 4 };

static inline int64_t gm_packed_words(int64_t nibbles) {
    return gm_ceil_div(nibbles, GM_NIBBLES_PER_WORD);
}

/* From `rows` by `groups` bytes to gm_packed_words(rows) by `groups` words. */
void gm_pack_zero_points(const uint8_t *zeros, int64_t rows, int64_t groups, uint32_t *words);

/* Widens `range` to cover `count` values. */
void gm_extend_range(const gm_element *wide, const void *values, int64_t count, gm_range *range);

/* What gm_cpu_caster does for these formats. */
void gm_cast_int4_on_cpu(const gm_chunk *chunk);

#endif
