/* A GEMM's epilogue: a list of operations on each fp32 value, which every family applies alike.
 * Their templates are in templates/epilogue/. */
#ifndef GM_EPILOGUE_H
#define GM_EPILOGUE_H

#include "gen/pack/prepass.h"

enum { GM_MAX_EPILOGUE_VECTORS = 4 };

/* The argument that has the stride from one group's bias to the next. */
#define GM_BIAS_ROWS "bias_rows"

/* An input with an entry for each row of A, or for each of B. A stride of 0 repeats one. */
typedef struct gm_epilogue_vector {
    const char *name; /* in Params, and in EpilogueInputs */
    gm_buffer_id buffer;
    gm_axis axis;
    gm_argument_kind kind;       /* which of the buffer's strides runs along it */
    bool has_output_type;        /* or else fp32 */
    const char *group_stride_of; /* as in gm_group_stride */
} gm_epilogue_vector;

/* The stages of an epilogue, in order, and the function through which a family applies each. */
typedef enum gm_epilogue_stage {
    GM_ON_ACCUMULATOR, /* epilogue(x, EpilogueInputs), whose vectors the family fetches */
    GM_ON_GATE,        /* GM_GATE(gate, up), which makes one value of two */
    GM_ON_RESULT,      /* finish_result(x, Position) */
    GM_ON_STORE,       /* add_c and the cast, which work on a family's fragments, or on octets */
    GM_EPILOGUE_STAGES
} gm_epilogue_stage;

typedef struct gm_epilogue {
    const gm_problem *problem;
    unsigned operations; /* a bit for each row of the table that applies */
    bool has[GM_EPILOGUE_STAGES];
    int vector_count;
    gm_epilogue_vector vectors[GM_MAX_EPILOGUE_VECTORS];
} gm_epilogue;

/* For a main loop that reads the problem's A and B as these operands. */
gm_epilogue gm_epilogue_of(const gm_problem *problem, const gm_operand *a, const gm_operand *b);

/* Whether anything follows the scales and the bias. */
static inline bool gm_epilogue_fuses(const gm_epilogue *epilogue) {
    return epilogue->has[GM_ON_GATE] || epilogue->has[GM_ON_RESULT] || epilogue->has[GM_ON_STORE];
}

/* Adds the functions of each stage. A tile's rows lie along `row_axis`. It defines EPILOGUE, GATED,
 * FINISHES and ADDS, which say what there is to do. */
void gm_epilogue_compose(const gm_epilogue *epilogue, gm_axis row_axis,
                         gm_composition *composition);

/* After that, adds finish_octet, which does all that follows the gate for eight adjacent values of
 * a row of D, and stores them. */
void gm_epilogue_compose_octets(const gm_epilogue *epilogue, gm_composition *composition);

/* Passes the vectors, an expression's arguments, and D's scales. */
void gm_epilogue_pass(const gm_epilogue *epilogue, gm_launch *launch);

/* These pass `c`, if there is one, and `d`, for a kernel that reaches them by their addresses. */
void gm_epilogue_pass_c(const gm_epilogue *epilogue, gm_launch *launch);
void gm_epilogue_pass_d(const gm_epilogue *epilogue, gm_launch *launch);

#endif
