/* What a GEMM's test data needs where its weights are packed. */
#ifndef GM_PACKED_DATA_H
#define GM_PACKED_DATA_H

#include "harness/dataset.h"

/* Zeroes `b.scale`, but for the padding of its rows. */
void gm_clear_scale_tiles(const gm_dataset *dataset);

/* Packs the plain codes that the rows of `b` hold. Rebased weights get scales of their own. */
void gm_pack_filled_weights(const gm_dataset *dataset);

#endif
