/* A launch description: how to start the kernels of one source, as data. The library follows it,
 * `export` prints it, and the kernels' `struct Params` is generated from it. */
#ifndef GM_LAUNCH_H
#define GM_LAUNCH_H

#include "gen/core/buffer.h"
#include "gen/core/text.h"

enum {
    GM_MAX_STEPS = 4,
    GM_MAX_ARGUMENTS = 24 + GM_MAX_EXPRESSION_ARGS,
    GM_MAX_PARAMS_BYTES = 1024
};

/* What a member of Params holds. Strides are in elements, and have 64 bits. */
typedef enum gm_argument_kind {
    GM_COMPILED_IN,    /* an extent that is compiled in, and so takes no room */
    GM_EXTENT,         /* one of 32 bits that is not */
    GM_POINTER,        /* a buffer's address */
    GM_ROW_VECTOR,     /* that, and its column stride */
    GM_COLUMN_VECTOR,  /* or its row stride */
    GM_ROW_MAJOR_VIEW, /* the same, for a matrix */
    GM_STRIDED_VIEW,   /* or both strides */
    GM_TENSOR_MAP,     /* for TMA; a box's row is 32, 64 or 128 bytes, swizzled over that width */
    GM_ARGUMENT_KINDS
} gm_argument_kind;

/* How each kind is declared, and what follows its address. */
typedef struct gm_argument_form {
    const char *before_type, *after_type;
    int bytes, alignment;
    bool row_stride, column_stride;
} gm_argument_form;

extern const gm_argument_form gm_argument_forms[GM_ARGUMENT_KINDS];

/* What moves a view down its buffer to a group's rows: `times` the row stride of the argument named
 * `of`. That is NULL if the view stays. */
typedef struct gm_group_stride {
    const char *of;
    int times;
} gm_group_stride;

typedef struct gm_argument {
    gm_argument_kind kind;
    const char *name;
    const char *type; /* of a buffer's elements, as the templates spell it */
    gm_axis axis;     /* of an extent */
    int value;        /* of a constant */
    gm_buffer_id buffer;
    gm_group_stride group_stride;
    int box_rows, box_columns;
    bool clips_box; /* to the rows of the buffer, if it has fewer */
    int offset;     /* in Params */
} gm_argument;

/* One kernel, on a one-dimensional grid. */
typedef struct gm_step {
    const char *kernel;
    int threads;
    int shared_bytes;
    int cluster_blocks;
    int span[GM_AXES]; /* the part of each axis that one cluster takes; 0 for all, even of none */
    int pad[GM_AXES];  /* unless 0, the grid covers the extent rounded up to a multiple of this */
    int splits;        /* unless 0, a span takes this many clusters */
    int spare_spans;   /* more along M, since each group but the last may end within one */
    int extra_spans;   /* more at every size, for work that does not grow with it */
    int least_m;       /* a launch with a smaller M leaves the step out */
    int max_clusters;  /* 0 for no limit */
    bool dependent_launch; /* it may start before its predecessor ends, and waits for it itself */
    int params_bytes;      /* set by gm_launch_finish */
} gm_step;

/* Every step takes the same Params, by value. Start it zeroed. The counts are of what was added,
 * and gm_launch_finish compares them with the limits. */
typedef struct gm_launch {
    int step_count;
    gm_step steps[GM_MAX_STEPS];
    int argument_count;
    gm_argument arguments[GM_MAX_ARGUMENTS];
    int params_end, params_alignment;
    gm_workspace workspace;
} gm_launch;

void gm_launch_add(gm_launch *launch, gm_step step);

/* These add a member to Params. The group stride that gm_pass gives is any row stride of its own.
 */
void gm_pass_argument(gm_launch *launch, gm_argument argument);
void gm_pass(gm_launch *launch, gm_argument_kind kind, const char *type, const char *name,
             gm_buffer_id buffer);
void gm_pass_map(gm_launch *launch, const char *name, gm_buffer_id buffer, int box_rows,
                 int box_columns);

/* The same, with a box that has no more rows than the buffer. */
void gm_pass_clipped_map(gm_launch *launch, const char *name, gm_buffer_id buffer, int box_rows,
                         int box_columns);

static inline int gm_box_rows(const gm_argument *map, const gm_buffer *buffer) {
    return map->clips_box ? (int)gm_min(map->box_rows, buffer->rows) : map->box_rows;
}

/* And these one for each axis, under its name. The first compiles in those that it can. */
void gm_pass_shape(gm_launch *launch, const gm_shape *shape);
void gm_pass_extents(gm_launch *launch, int axes);

/* The extent of an axis once more, under another name. */
void gm_pass_extent(gm_launch *launch, const char *name, gm_axis axis);

/* A zero is passed too: compiled in, it would leave divisions by zero in the source. */
static inline bool gm_given_at_launch(gm_extent extent) {
    return extent.ranged || extent.high == 0;
}

/* Comes last, and checks the limits. */
gemmill_status gm_launch_finish(gm_launch *launch, gemmill_error *error);

static inline int gm_params_bytes(const gm_launch *launch) {
    return (int)gm_round_up(launch->params_end, gm_max(1, launch->params_alignment));
}

/* How many parts the spans and splits cut the problem into. Saturates. */
int64_t gm_step_spans(const gm_step *step, gm_size size);

/* The size of the grid: 0 if there is nothing to do. Refuses more spans than a kernel can count. */
gemmill_status gm_step_blocks(const gm_step *step, gm_size size, uint32_t *blocks,
                              gemmill_error *error);

/* Appends comment lines that tell a reader how to launch the steps, and lay out the workspace. */
void gm_launch_describe(const gm_launch *launch, const gm_problem *problem, gm_text *text);

/* Appends the members of Params, a line each. */
void gm_params_declare(const gm_launch *launch, gm_text *text);

#endif
