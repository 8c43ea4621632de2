/* A stand-in for cuBLASLt on the emulator's memory, as NVIDIA's manual has it:
 * D = op(A) * op(B), all column-major, in bf16 or in e4m3 with scales. */
#ifndef GM_TEST_CUBLASLT_H
#define GM_TEST_CUBLASLT_H

#include "harness/peers/cublaslt.h"

typedef struct test_peer_state {
    bool idle; /* products are counted, but not computed */
    bool refuses_activations;
    int epilogues; /* the union of those that were set */
    int bf16_products;
    int fp8_layouts;
} test_peer_state;

extern test_peer_state test_peer;

/* Also clears test_peer. */
gm_cublaslt test_peer_on(const gemmill_context *context);

#endif
