/* The operations that cast, and that block scales on their own. */
#ifndef GM_CAST_PROBLEM_H
#define GM_CAST_PROBLEM_H

#include "gen/core/operation.h"

extern const gm_operation gm_cast_op, gm_to_blocked_op, gm_from_blocked_op;

/* The bytes to which the address and row stride of GM_X, GM_Q or GM_QT are aligned. */
int gm_cast_alignment(const gm_problem *problem, gm_buffer_id id);

/* Whether the cast has that orientation of codes, or is the transposition of uncast groups. */
static inline bool gm_cast_stores(const gm_cast *cast, gm_orientation orientation) {
    return gm_cast_has(cast, orientation) || (cast->transpose && orientation == GM_COLUMNWISE);
}

static inline gm_buffer_id gm_codes_id(gm_orientation orientation) {
    return orientation == GM_ROWWISE ? GM_Q : GM_QT;
}

static inline gm_buffer_id gm_scales_id(gm_orientation orientation) {
    return orientation == GM_ROWWISE ? GM_Q_SCALE : GM_QT_SCALE;
}

#endif
