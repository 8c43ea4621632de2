/* A problem's buffers, for tests that have no plan. */
#ifndef TEST_BUFFERS_H
#define TEST_BUFFERS_H

#include "gen/families.h"
#include "gen/operations.h"

/* That of the first family that has the operation. */
static inline gm_workspace test_workspace(const gm_problem *problem) {
    const gm_family *const *family = gm_families;
    while (family[1] && !gm_family_serves(*family, problem->operation))
        family++;
    gm_workspace workspace = {0};
    if ((*family)->workspace)
        (*family)->workspace(problem, NULL, &workspace);
    return workspace;
}

static inline gm_buffer test_buffer(const gm_problem *problem, gm_size size, gm_buffer_id id) {
    const gm_workspace workspace = test_workspace(problem);
    return id == GM_WORKSPACE ? gm_workspace_at(&workspace, size)
                              : gm_operands_describe(problem, size).buffers[id];
}

static inline gemmill_status test_bind(const gm_problem *problem, gm_size size,
                                       const gemmill_buffer *given, size_t count,
                                       gm_operands *operands, gemmill_error *error) {
    const gm_tensors tensors = gm_problem_tensors(problem);
    const gm_workspace workspace = test_workspace(problem);
    return gm_operands_bind(problem, &tensors, gm_workspace_at(&workspace, size).columns, size,
                            given, count, operands, error);
}

#endif
