/* What to compute: an operation, its shape and its formats, with one canonical text. */
#ifndef GM_PROBLEM_H
#define GM_PROBLEM_H

#include "gen/core/cast.h"
#include "gen/core/fusion.h"
#include "gen/core/gpu.h"
#include "gen/core/grouping.h"
#include "gen/core/prologue.h"
#include "gen/core/router.h"

#define GM_MAX_EXTENT INT32_MAX
enum { GM_MAX_ALIGN = 16 };

typedef struct gm_operation gm_operation;

/* The shape of one matrix has its rows in M, its columns in N, and GM_NO_EXTENT in K. */
enum { GM_NO_EXTENT = -1, GM_MATRIX_AXES = 2 };
typedef enum gm_axis { GM_M, GM_N, GM_K, GM_AXES } gm_axis;

extern const char *const gm_axis_names[GM_AXES];

/* A number is compiled in. A range is given at launch, even one that holds a single value. */
typedef struct gm_extent {
    int64_t low, high;
    bool ranged;
} gm_extent;

typedef struct gm_shape {
    gm_extent axis[GM_AXES];
} gm_shape;

/* The extents of one launch. */
typedef struct gm_size {
    int64_t axis[GM_AXES];
} gm_size;

typedef enum gm_accumulation { GM_PROMOTED, GM_FAST } gm_accumulation;

typedef enum gm_mx_mode { GM_EXACT, GM_FOLDED } gm_mx_mode;

typedef struct gm_problem {
    const gm_operation *operation;
    gm_shape shape;
    gm_groups groups;
    gm_router router;       /* zero but for an expert layer and its own stages */
    gm_cast cast;           /* zero but for a cast */
    gm_prologue prologue;   /* the same */
    gm_fusion fusion;       /* zero but for a GEMM */
    const gm_format *a, *b; /* from here to `scale_layout`, zero but for a GEMM or its weights */
    const gm_element *out;
    bool bias;
    bool sparse; /* B is 2:4 sparse, and stored as gen/core/sparsity.h says */
    bool packed; /* B has 4 bits, and is stored as gen/core/packing.h says */
    bool prune;  /* compressing drops the smaller values of a group, where it would refuse it */
    bool batch_invariant; /* gen/gemm/invariance.h says what that takes */
    gm_accumulation accumulation;
    gm_mx_mode mx;
    gm_scale_layout scale_layout; /* of the operands with one-byte scales */
    const gm_element *scale_type; /* of INT4, or NULL. `b` or the cast's format already has it */
    int align; /* promised for the matrices, in bytes; 0 for what dense rows of each would have */
    const gm_architecture *target; /* decides packed layouts; NULL until gm_problem_on */
} gm_problem;

/* The same problem, with the buffers that it has on that GPU. */
static inline gm_problem gm_problem_on(const gm_problem *problem, const gm_gpu *gpu) {
    gm_problem aimed = *problem;
    aimed.target = gm_gpu_architecture(gpu);
    return aimed;
}

/* Room for the text of a shape, a config, or a problem but for its expression, returned by value.
 * tests/test_keys.c shows that the longest of each fits. */
typedef struct gm_label {
    char text[768];
} gm_label;

/* And for a problem with its expression. */
typedef struct gm_long_label {
    char text[sizeof(gm_label) + GM_MAX_EXPRESSION];
} gm_long_label;

/* Reads "4096" or "1..4096". */
gemmill_status gm_extent_parse(const char *name, const char *text, gm_extent *extent,
                               gemmill_error *error);
gm_label gm_extent_text(gm_extent extent);

static inline bool gm_always_multiple(gm_extent extent, int unit) {
    return unit == 1 || (extent.low == extent.high && extent.low % unit == 0);
}

static inline int gm_shape_axes(const gm_shape *shape) {
    return shape->axis[GM_K].low == GM_NO_EXTENT ? GM_MATRIX_AXES : GM_AXES;
}

/* As problems and rows of results spell it: m, n and k, or rows and cols. */
const char *gm_axis_name(int axes, int axis);

/* A shape of zeros. */
gm_shape gm_empty_shape(int axes);

/* Reads "MxNxK" or, for two axes, "ROWSxCOLS". */
gemmill_status gm_shape_parse_axes(const char *text, int axes, gm_shape *shape,
                                   gemmill_error *error);
gm_label gm_shape_text(const gm_shape *shape);
gm_shape gm_shape_of(gm_size size);
gm_size gm_shape_smallest(const gm_shape *shape);
gm_size gm_shape_largest(const gm_shape *shape);

gm_long_label gm_problem_text(const gm_problem *problem);

/* The same with an expression's hash in its place, as tuning tables and the cache have it. */
gm_label gm_problem_key(const gm_problem *problem);

/* The same problem as arguments of the gemmill command, quoted for a shell. */
gm_long_label gm_problem_arguments(const gm_problem *problem);

/* The same again, as the stem of a file's name. */
gm_label gm_problem_file_name(const gm_problem *problem);

#endif
