/* What `pack` and `unpack` must write for a 4-bit layout, bit for bit. */
#ifndef GM_REFERENCE_PACKING_H
#define GM_REFERENCE_PACKING_H

#include "gen/core/buffer.h"

/* Zeroes `b.scale`, but for the padding of its rows. */
void gm_clear_scale_tiles(const gm_operands *operands, void *const data[GM_BUFFERS]);

/* A zero point above 15 makes its group's scale NaN. A row that the verdict would name gets a NaN
 * in `b.scale_2`, which unpacks to NaN scales. */
void gm_reference_pack(const gm_problem *problem, const gm_operands *operands,
                       void *const data[GM_BUFFERS]);
void gm_reference_unpack(const gm_problem *problem, const gm_operands *operands,
                         void *const data[GM_BUFFERS]);

#endif
