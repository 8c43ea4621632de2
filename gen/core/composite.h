/* A composite operation: a table of stages that run in order, each a problem of its own, and the
 * wires that say where their buffers lie. Only a composite's M may be a range. */
#ifndef GM_COMPOSITE_H
#define GM_COMPOSITE_H

#include "gen/core/operation.h"

enum { GM_MAX_COMPOSITE_STAGES = 5, GM_MAX_WIRES = 12, GM_MAX_REGIONS = 7 };

/* A line of L2, so that no row straddles more of them than it must. */
enum { GM_REGION_ALIGNMENT = 128 };

/* A stage's buffer is one of the composite's or, if that is GM_WORKSPACE, lies at the start of a
 * region of it. There a matrix has its least strides, and one of scales is column-major. A region
 * is as large as the largest that it holds, so stages may use it one after another. */
typedef struct gm_wire {
    gm_buffer_id inner, outer;
    int region;
} gm_wire;

typedef struct gm_composite_stage {
    const char *name;
    gm_problem problem;
    int m_times;        /* its M is that many times the composite's */
    bool takes_no_keys; /* its operation would misread the composite's, so `complete` is skipped */
    /* One for each tensor. Those of buffers that this problem lacks do not count. */
    gm_wire wires[GM_MAX_WIRES];
    gm_tensors tensors; /* gm_composite_of lists these, and puts the wires in their order */
} gm_composite_stage;

struct gm_composite {
    int count;
    gm_composite_stage stages[GM_MAX_COMPOSITE_STAGES];
    int main; /* the stage whose config stands for the whole */
};

void gm_composite_of(const gm_problem *problem, gm_composite *composite);

/* That tensor of a stage, with its sides as formulas of the composite's M. */
gm_tensor gm_wired_tensor(const gm_composite_stage *stage, int index);

/* A composite operation's `tensors`: those of its stages that are wired to the outside. */
void gm_composite_tensors(const gm_problem *problem, gm_tensors *tensors);

/* Whether the stage has a choice of configs, and so takes the composite's pinned keys. */
static inline bool gm_has_configs_as_stage(const gm_problem *problem) {
    return problem->operation->varies_with_m;
}

/* `size` is the composite's, here and below. */
gm_size gm_stage_size(const gm_composite_stage *stage, gm_size size);

/* A range may run on past what the stages can count, but a launch may not. */
gemmill_status gm_check_stage_sizes(const gm_problem *problem, const gm_composite *composite,
                                    gm_size size, gemmill_error *error);

/* In bytes from the start of the workspace. Each stage's own workspace begins at `end`. */
typedef struct gm_regions {
    int64_t starts[GM_MAX_REGIONS], end;
} gm_regions;

gm_regions gm_regions_at(const gm_composite *composite, gm_size size);

/* What a stage works on, given what the composite does. */
void gm_stage_operands(const gm_composite_stage *stage, const gm_regions *regions,
                       const gm_operands *outer, gm_operands *inner);

/* For a request that needs one kernel. The message names the stages. */
gemmill_status gm_refuse_composite(const gm_problem *problem, gemmill_error *error);

#endif
