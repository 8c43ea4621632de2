/* The kernels of a call, and what each must move and compute, with no config chosen. */
#include "gen/cast/passes.h"
#include "gen/cast/prologue_problem.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"
#include "gen/roofline/program.h"

static double bytes_of(const gm_call *call, gm_buffer_id id) {
    return gm_dense_bytes(&call->buffers[id]);
}

/* What a pre-pass writes, which is the same in every family. */
static double prepass_bytes(const gm_problem *problem, gm_size size) {
    const gm_lowering gemm = gm_portable_lower(problem);
    gm_workspace workspace = {0};
    gm_lowering_workspace(&gemm, &workspace);
    return (double)gm_workspace_at(&workspace, size).columns;
}

static int gemm_efforts(const gm_call *call, gm_effort whole, gm_effort *efforts) {
    const gm_problem *problem = &call->problem;
    const gm_size size = gm_call_size(call);
    whole.operations =
        2 * (double)size.axis[GM_M] * (double)size.axis[GM_N] * (double)size.axis[GM_K];
    whole.element = gm_multiplied_a(problem)->element;
    int count = 0;
    const double rewritten = prepass_bytes(problem, size);
    if (rewritten > 0) {
        const gm_effort first = {GM_CONVERTS, problem->mx == GM_FOLDED ? "fold" : "dequantize",
                                 .read = bytes_of(call, GM_A) + bytes_of(call, GM_A_SCALE),
                                 .written = rewritten};
        whole.read += first.written - first.read;
        efforts[count++] = first;
    }
    efforts[count++] = whole;
    return count;
}

static int cast_efforts(const gm_call *call, gm_effort *efforts) {
    static const char *const stages[] = {
        [GM_CLEARING_STEP] = "clear", [GM_MEASURING_STEP] = "measure",
        [GM_NORM_STEP] = "norm",      [GM_DWEIGHT_STEP] = "dweight",
        [GM_CASTING_STEP] = NULL,     [GM_DROW_WEIGHT_STEP] = "dweight"};
    gm_cast_pass passes[GM_MAX_STEPS];
    const int count = gm_cast_passes(&call->problem, gm_call_size(call), passes);
    for (int i = 0; i < count; i++) {
        const bool is_main =
            passes[i].kind == GM_NORM_STEP && gm_cast_lower(&call->problem).whole_rows;
        efforts[i] = (gm_effort){call->category, is_main ? NULL : stages[passes[i].kind],
                                 .read = passes[i].read, .written = passes[i].written};
    }
    return count;
}

int gm_call_efforts(const gm_call *call, gm_effort efforts[GM_MAX_STEPS]) {
    if (call->runner == GM_BY_PLAN && call->problem.operation == &gm_cast_op)
        return cast_efforts(call, efforts);
    gm_effort whole = {.category = call->category};
    for (gm_buffer_id id = 0; id < GM_BUFFERS; id++)
        if (id != GM_WORKSPACE)
            *(call->buffers[id].written ? &whole.written : &whole.read) += bytes_of(call, id);
    if (call->problem.operation == &gm_gemm_op)
        return gemm_efforts(call, whole, efforts);
    efforts[0] = whole;
    return 1;
}
