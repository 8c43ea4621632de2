/* cuBLASLt, the peer that checks and benchmarks compare with. The device must have been entered. */
#ifndef GM_CUBLASLT_H
#define GM_CUBLASLT_H

#include "harness/neighbour.h"
#include "harness/peers/cublaslt_api.h"
#include "harness/trial.h"
#include "runtime/library.h"

typedef struct gm_cublaslt {
    GM_CUBLASLT_FUNCTIONS(GM_FUNCTION_MEMBER)
    gm_identity identity;
    const gemmill_context *context;
    void *handle;
    uint64_t workspace;
} gm_cublaslt;

/* With no context, only finds the library and fills `identity`. */
gemmill_status gm_cublaslt_open(gm_cublaslt *peer, const gemmill_context *context,
                                gemmill_error *error);
void gm_cublaslt_close(gm_cublaslt *peer);

enum { GM_PEER_ALGORITHMS = 8, GM_PEER_WORKSPACE_BYTES = 32 << 20 };

/* The element's cudaDataType. */
int gm_cuda_data_type(const gm_element *element);

/* The peer at work on a trial. */
typedef struct gm_matmul {
    const gm_cublaslt *peer;
    const gm_trial *trial;
    void *operation, *a, *b, *d;
    uint64_t own_scales[GM_BUFFERS]; /* copies in the peer's layout, where the trial's is another */
    gm_lt_heuristic algorithms[GM_PEER_ALGORITHMS];
    int algorithm_count;
    int chosen;
} gm_matmul;

/* Whether cuBLASLt has a mode for the problem's formats, and the problem has no fused epilogue. */
bool gm_cublaslt_knows(const gm_problem *problem);

/* Fails if the peer refuses the problem. `tensorwise` has it use only the first of each operand's
 * scales: a different result, for timing alone. */
gemmill_status gm_matmul_open(gm_matmul *matmul, const gm_cublaslt *peer, const gm_trial *trial,
                              bool tensorwise, gemmill_error *error);

/* The same for a plain GEMM, with an activation in the peer's own epilogue. Its only GELU is the
 * tanh form, so this too is for timing alone. */
gemmill_status gm_matmul_open_activated(gm_matmul *matmul, const gm_cublaslt *peer,
                                        const gm_trial *trial, bool tensorwise,
                                        gm_activation activation, gemmill_error *error);
void gm_matmul_close(gm_matmul *matmul);

/* Times the heuristic's algorithms, and chooses the fastest in place of its first. `neighbour` is
 * as in gm_timing. */
gemmill_status gm_matmul_choose_fastest(gm_matmul *matmul, const gm_neighbour *neighbour,
                                        gemmill_error *error);

gm_enqueue gm_matmul_enqueue;

#endif
