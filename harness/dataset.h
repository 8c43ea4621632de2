/* Seeded inputs for one problem, in host memory, and room for its result. */
#ifndef GM_DATASET_H
#define GM_DATASET_H

#include "gen/core/bound.h"
#include "harness/routing.h"
#include "reference/groups.h"

/* Every buffer lies between guard bands. They, the padding of rows and an unwritten result hold
 * GM_POISON, which is NaN in every floating-point element. */
enum { GM_GUARD_BYTES = 4096, GM_POISON = 0xFF };

typedef enum gm_data_kind {
    /* Small integers and power-of-two scales, for which every way of summing is exact. The buffers
     * are views: padded, strided, and no better aligned than the problem promises. */
    GM_EXACT_DATA,
    /* Bell-shaped values in dense buffers. A GEMM's 1x128 scales are column-major, as PyTorch's and
       cuBLASLt's are. */
    GM_RANDOM_DATA,
    /* Their magnitudes: the worst case for a narrow accumulator. */
    GM_POSITIVE_DATA
} gm_data_kind;

typedef struct gm_dataset {
    gm_problem problem;
    gm_data_kind kind;
    gm_routing routing;   /* at first ragged for exact data, and otherwise uniform */
    gm_operands operands; /* shapes and strides; the addresses are free for a device's copy */
    unsigned char *blocks[GM_BUFFERS]; /* each buffer with its guards; NULL if it has no element */
    size_t block_bytes[GM_BUFFERS];
    size_t offsets[GM_BUFFERS]; /* of the data in its block */
    void *data[GM_BUFFERS];
} gm_dataset;

/* The bytes that a dataset's blocks will take; saturates. */
uint64_t gm_dataset_bytes(const gm_problem *problem, gm_size size, gm_data_kind kind);

/* The size of the host's memory, whether in use or not. */
uint64_t gm_host_bytes(void);

/* Host memory full of GM_POISON, for the caller to free; NULL if there is none. */
unsigned char *gm_poisoned_block(size_t bytes);

gemmill_status gm_dataset_create(gm_dataset *dataset, const gm_problem *problem, gm_size size,
                                 gm_data_kind kind, gemmill_error *error);
void gm_dataset_free(gm_dataset *dataset);

/* The groups of a GEMM, by the offsets or counts that the dataset holds. */
void gm_dataset_partition(const gm_dataset *dataset, gm_partition *partition);

/* What they put to use. It is zero for any other operation. */
gm_load gm_dataset_load(const gm_dataset *dataset);

/* 64 well-mixed bits that depend on `counter` alone: SplitMix64's finalizer. */
static inline uint64_t gm_random(uint64_t counter) {
    uint64_t bits = (counter + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Numbers that do too: one in (0, 1], and one from the standard bell curve. */
double gm_uniform(uint64_t counter);
double gm_normal(uint64_t counter);

#endif
