/* How packing moves the bits of a chunk of 4-bit codes, from gen/core/packing.h's tables alone. */
#ifndef GM_REFERENCE_SHUFFLE_H
#define GM_REFERENCE_SHUFFLE_H

#include "gen/core/packing.h"

enum { GM_CHUNK_BYTES = GM_CHUNK_CODES / 2 };

/* The code in a column of a packed row. */
uint32_t gm_packed_code(const gm_packing *packing, const uint8_t *row, int64_t column);

/* A permutation of a chunk's bits: what each value of each nibble becomes. */
typedef struct gm_shuffle {
    uint64_t images[GM_CHUNK_CODES][16][2];
} gm_shuffle;

typedef enum gm_direction { GM_TO_PACKED, GM_FROM_PACKED } gm_direction;

void gm_shuffle_init(gm_shuffle *shuffle, const gm_packing *packing, gm_direction direction);

/* The two may be the same. */
void gm_shuffle_chunk(const gm_shuffle *shuffle, const uint8_t from[GM_CHUNK_BYTES],
                      uint8_t to[GM_CHUNK_BYTES]);

/* Packs the first `k` codes of a plain row, and pads the last chunk. The two may be the same. */
void gm_pack_row(const gm_shuffle *shuffle, const uint8_t *plain, int64_t k, uint8_t *packed);

/* The reverse. A nibble that pads the plain row is zero. */
void gm_unpack_row(const gm_shuffle *shuffle, const uint8_t *packed, int64_t k, uint8_t *plain);

#endif
