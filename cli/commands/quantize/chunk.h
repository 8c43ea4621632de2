/* The part of a tensor that is cast at once, and what casts it. */
#ifndef GM_QUANTIZE_CHUNK_H
#define GM_QUANTIZE_CHUNK_H

#include "gen/core/cast.h"

typedef enum gm_sparsity {
    GM_NOT_SPARSE,
    GM_SPARSE_AS_GIVEN, /* weights that are not 2:4 are refused */
    GM_SPARSE_BY_PRUNING
} gm_sparsity;

/* The least and the greatest of some values and 0. If one is a NaN, so is the end of its sign. */
typedef struct gm_range {
    float min, max;
} gm_range;

/* Whole blocks, but for those at the tensor's edge. Every array is dense and in host memory. The
 * values are already transposed if that was asked for, and the scales are always plain. */
typedef struct gm_chunk {
    const gm_cast *cast;
    int64_t rows, columns;
    const void *values;
    /* A scale may cover more than the chunk, so its largest magnitude is an input: each row's for a
     * rowwise format, and the tensor's for a tensorwise or two-level one. As gm_amax() gives it. */
    const uint32_t *amax;
    const gm_range *ranges; /* in its place, each row's for an INT4 format without groups */
    float given_scale;
    /* If not NULL, each fp32 scale is rounded up to this type before the codes are made. */
    const gm_element *narrow_scale;
    uint8_t *codes;
    void *scales;
    uint8_t *zeros;     /* one for each scale, if the format has zero points */
    float tensor_scale; /* a result, for a two-level format */
} gm_chunk;

/* Every caster writes the bytes that gm_reference_cast() would, but for a narrow scale. To bf16 or
 * fp16, which only sparse weights are cast to, it rounds as gm_encode() does, and writes no scales.
 */
typedef struct gm_caster {
    const char *name;
    /* Called from several threads at once, each with a chunk of its own. */
    gemmill_status (*cast)(const struct gm_caster *self, gm_chunk *chunk, gemmill_error *error);
} gm_caster;

extern const gm_caster gm_cpu_caster;

/* The fp32 bits of the largest magnitude. They order as integers, with infinity and NaN on top. */
uint32_t gm_amax(const gm_element *wide, const void *values, int64_t count);

static inline bool gm_amax_is_finite(uint32_t amax) {
    return amax < 0x7F800000;
}

/* Sums of squares: of the values, and of their distance from what the codes and scales say. */
typedef struct gm_energy {
    double signal, noise;
} gm_energy;

/* Decodes a chunk that has been cast. */
gm_energy gm_chunk_energy(const gm_chunk *chunk);

#endif
