/* The tensors of a problem, as a table. Each side is a formula of the problem's axes, so one table
 * serves every size: the library evaluates it, and `export` prints it. */
#ifndef GM_TENSOR_H
#define GM_TENSOR_H

#include "gen/core/layout.h"
#include "gen/core/problem.h"

typedef enum gm_buffer_id {
    GM_A,
    GM_A_SCALE,
    GM_B,
    GM_B_SCALE,
    GM_BIAS,
    GM_D,
    GM_B_TENSOR_SCALE, /* the second level of scales: NVFP4's, or the rows' of rebased MXFP4 */
    GM_B_INDICES,      /* of sparse weights, in the target's order */
    GM_B_ZERO,         /* zero points */
    GM_X,              /* a cast's wide matrix */
    GM_UP,             /* from here to GM_Y, a prologue's inputs and then its results */
    GM_RESIDUAL,
    GM_WEIGHT,
    GM_ROW_WEIGHT,
    GM_DY,
    GM_DWEIGHT,
    GM_DROW_WEIGHT,
    GM_SUM,
    GM_Y,
    GM_Q,
    GM_Q_SCALE,
    GM_Q_ZERO,
    GM_QT, /* the codes of the transpose */
    GM_QT_SCALE,
    GM_QT_ZERO,
    GM_TENSOR_SCALE,
    GM_AMAX,
    GM_PLAIN, /* scales, for to-blocked and from-blocked */
    GM_BLOCKED,
    GM_DENSE, /* weights, before they are compressed */
    GM_PRUNED,
    GM_INDICES, /* in the order of K */
    GM_VERDICT,
    GM_C, /* what a GEMM adds to its result */
    GM_D_SCALE,
    GM_OFFSETS, /* of groups */
    GM_COUNTS,
    GM_QT_OFFSETS,  /* the padded ends of the groups in a columnwise cast */
    GM_SOURCES,     /* the row of x that each row of a gathering cast is */
    GM_TOP_K_INDEX, /* from here to GM_DOWN_BIAS, those of an expert layer */
    GM_TOP_K_WEIGHTS,
    GM_POSITIONS,
    GM_GATE_UP,
    GM_GATE_UP_SCALE,
    GM_GATE_UP_TENSOR_SCALE,
    GM_GATE_UP_ZERO,
    GM_GATE_UP_BIAS,
    GM_DOWN,
    GM_DOWN_SCALE,
    GM_DOWN_TENSOR_SCALE,
    GM_DOWN_ZERO,
    GM_DOWN_BIAS,
    GM_FIRST_ARG, /* those of the user's expression, which the problem names */
    GM_LAST_ARG = GM_FIRST_ARG + GM_MAX_EXPRESSION_ARGS - 1,
    GM_WORKSPACE,
    GM_BUFFERS,
    /* Parts of a workspace, which no caller names. */
    GM_PREPASS_CODES = GM_BUFFERS,
    GM_PREPASS_SCALES,
    GM_PARTIAL_SUMS,  /* of a GEMM, over each range of K */
    GM_STATISTICS,    /* of each row of a norm */
    GM_PARTIAL_COUNT, /* of a weight's gradient, which blocks sum apart */
    GM_PARTIAL_DWEIGHTS,
    GM_ROW_PARTS, /* of the gradient of each row's weight, which warps sum apart */
    GM_MEASURED,  /* the amax of the tensor, or of each column */
    GM_MEASURED_ROWS,
    GM_BANDS,        /* the group of each band of a padded cast */
    GM_CHUNK_COUNTS, /* of a sort: how many of each chunk's pairs go to each expert */
    GM_BUFFERS_AND_PARTS
} gm_buffer_id;

/* An expression's arguments have placeholders here, because only our own words may reach m4. */
extern const char *const gm_buffer_names[GM_BUFFERS_AND_PARTS];

static inline bool gm_is_arg(gm_buffer_id id) {
    return id >= GM_FIRST_ARG && id <= GM_LAST_ARG;
}

/* The name that a caller gives. It lasts as long as the problem. */
static inline const char *gm_buffer_name(const gm_problem *problem, gm_buffer_id id) {
    return gm_is_arg(id) ? problem->fusion.args.items[id - GM_FIRST_ARG].name : gm_buffer_names[id];
}

/* The scales that go with GM_A, GM_B or GM_Q. */
static inline gm_buffer_id gm_scales_of(gm_buffer_id codes) {
    return codes == GM_A ? GM_A_SCALE : codes == GM_B ? GM_B_SCALE : GM_Q_SCALE;
}

/* The zero points that go with GM_B, GM_Q or GM_QT. */
static inline gm_buffer_id gm_zeros_of(gm_buffer_id codes) {
    return codes == GM_B ? GM_B_ZERO : codes == GM_Q ? GM_Q_ZERO : GM_QT_ZERO;
}

/* The extent of an axis over `per`, rounded up. If `per` is 0, it is 1. */
typedef struct gm_count {
    gm_axis axis;
    int per;
} gm_count;

#define GM_ONE ((gm_count){GM_M, 0})

static inline gm_count gm_along(gm_axis axis) {
    return (gm_count){axis, 1};
}

/* How many blocks of `size` there are in `count`. A size of 0 is one block for all. */
static inline gm_count gm_blocks_in(gm_count count, int size) {
    return (gm_count){count.axis, count.per * size};
}

/* times * counts[0] * counts[1] + plus, but no more than `most` unless that is 0. */
typedef struct gm_formula {
    int times;
    gm_count counts[2];
    int plus, most;
} gm_formula;

int64_t gm_formula_at(const gm_formula *side, gm_size size);

/* As a C expression of the axes' names, ceil_div and min. */
gm_label gm_formula_text(const gm_formula *side, int axes);

typedef struct gm_tensor {
    gm_buffer_id id;
    const gm_element *element;
    const gm_layout *layout;
    gm_formula rows, columns; /* where two codes share a byte, columns count bytes */
    int alignment;            /* of the address and the row stride, in bytes */
    bool strided;             /* may have any strides, as scales and bias may */
    bool written;
} gm_tensor;

/* What stores `rows` by `columns` values in that layout. */
gm_tensor gm_tensor_in(const gm_layout *layout, gm_buffer_id id, const gm_element *element,
                       gm_count rows, gm_count columns, int alignment);

static inline gm_tensor gm_matrix(gm_buffer_id id, const gm_element *element, gm_count rows,
                                  gm_count columns, int alignment) {
    return gm_tensor_in(&gm_layouts[GM_ROW_MAJOR], id, element, rows, columns, alignment);
}

gm_tensor gm_strided_matrix(gm_buffer_id id, const gm_element *element, gm_count rows,
                            gm_count columns);

/* That many of them, one below another; or with no groups just the one. */
static inline gm_tensor gm_stacked(gm_tensor tensor, int groups) {
    tensor.rows.times *= groups ? groups : 1;
    return tensor;
}

/* A row of one int32 for each group. */
gm_tensor gm_group_vector(gm_buffer_id id, int groups);

/* The scales of `rows` by `columns` values in a scaled format; of a two-level one, the blocks'. */
gm_tensor gm_scale_matrix(gm_buffer_id id, const gm_format *format, gm_scale_layout layout,
                          gm_count rows, gm_count columns);

/* Their zero points, if the format has them. */
gm_tensor gm_zero_matrix(gm_buffer_id id, const gm_format *format, gm_count rows, gm_count columns);

/* The bytes to which the rows of a matrix are aligned, if `promised` is the value of `align`. */
int gm_row_alignment(int promised, gm_extent columns, const gm_element *element);

/* The same for rows of codes that run along the problem's last axis. */
int gm_operand_alignment(const gm_problem *problem, const gm_format *format);

/* The last axis, which is K in a GEMM and the columns in a matrix. */
static inline gm_axis gm_last_axis(const gm_problem *problem) {
    return (gm_axis)(gm_shape_axes(&problem->shape) - 1);
}

enum { GM_MAX_TENSORS = 12 + GM_MAX_EXPRESSION_ARGS, GM_MAX_PARTS = 4 };

/* In the order of their ids. Start it zeroed. */
typedef struct gm_tensors {
    int count; /* of those that were added, which gm_problem_read compares with the limit */
    gm_tensor items[GM_MAX_TENSORS];
} gm_tensors;

void gm_tensors_add(gm_tensors *tensors, gm_tensor tensor, bool written);

/* NULL if there is none. */
const gm_tensor *gm_tensors_find(const gm_tensors *tensors, gm_buffer_id id);

/* Scratch memory, which may hold anything when a launch begins. Its parts lie end to end, with
 * their rows padded to their alignment. Start it zeroed. */
typedef struct gm_workspace {
    int count; /* as in gm_tensors */
    gm_tensor parts[GM_MAX_PARTS];
} gm_workspace;

void gm_workspace_add(gm_workspace *workspace, gm_tensor part);

#endif
