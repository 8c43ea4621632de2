/* An operation: a row that names its keys, checks them, and lists its tensors. */
#ifndef GM_OPERATION_H
#define GM_OPERATION_H

#include "gen/core/buffer.h"
#include "gen/core/keys.h"

typedef struct gm_composite gm_composite;

struct gm_operation {
    const char *name;
    int axes;
    bool varies_with_m; /* a range of M is worth several kernels */
    int keys;           /* the sets of keys that it takes, besides `op` and the extents */
    /* Once each key's value is in its field: sets the defaults that depend on other keys, and
     * refuses keys that do not go together. May be NULL. */
    gemmill_status (*complete)(const gm_settings *given, gm_problem *problem, gemmill_error *error);
    /* All but the workspace, which is a kernel's business. */
    void (*tensors)(const gm_problem *problem, gm_tensors *tensors);
    /* Its peak, in operations a second. NULL if it only moves bytes. */
    double (*peak)(const gm_problem *problem, const gm_gpu *gpu);
    /* Of an operation that has no kernels of its own, but runs others; or NULL. */
    void (*stages)(const gm_problem *problem, gm_composite *composite);
    const char *const *axis_names; /* NULL for those of gm_axis_name */
};

/* As the operation's problems spell it. */
static inline const char *gm_extent_name(const gm_operation *operation, int axis) {
    return operation->axis_names ? operation->axis_names[axis]
                                 : gm_axis_name(operation->axes, axis);
}

/* Reads and validates those of the settings that the operation has keys for. */
gemmill_status gm_problem_make(const gm_operation *operation, gm_shape shape,
                               const gm_settings *given, gm_problem *problem, gemmill_error *error);

/* gm_problem_parse, once the operation is known. */
gemmill_status gm_problem_read(const gm_operation *operation, const char *text, gm_problem *problem,
                               gemmill_error *error);

gm_tensors gm_problem_tensors(const gm_problem *problem);

#endif
