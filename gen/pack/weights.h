/* B as it is stored: the tensors that a GEMM shares with the operations that prepare
 * its weights. */
#ifndef GM_WEIGHTS_H
#define GM_WEIGHTS_H

#include "gen/core/operation.h"

static inline bool gm_prepares_weights(const gm_problem *problem) {
    return problem->operation->keys & (GM_PACK_KEYS | GM_SPARSE_KEYS);
}

/* The format that B's buffers hold, which is not `b` if they are folded. */
const gm_format *gm_stored_b(const gm_problem *problem);

/* The tensors `b` and `b.indices`. Their rows lie along `n`, and K is the problem's last axis. */
gm_tensor gm_weight_codes(const gm_problem *problem, gm_axis n);
gm_tensor gm_weight_indices(const gm_problem *problem, gm_axis n);

/* Adds codes in that format, and any scales and zero points. */
void gm_add_operand(const gm_problem *problem, const gm_format *format, gm_axis rows,
                    gm_tensor codes, bool written, gm_tensors *tensors);

/* Adds what `pack` writes, or else B's codes, scales and zero points as they are. */
void gm_add_weights(const gm_problem *problem, gm_axis n, bool written, gm_tensors *tensors);

/* Adds the buffer in which an operation says whether it refuses the weights. */
void gm_add_verdict(gm_tensors *tensors);

/* An operand's codes as a cast writes them. */
gm_tensor gm_plain_codes(const gm_problem *problem, gm_buffer_id id, const gm_format *format,
                         gm_axis rows);

#endif
