/* The Hopper family's row: how it lowers a GEMM, and which ones it takes. */
#include <string.h>

#include "gen/gemm/gemm.h"
#include "gen/gemm/hopper/hopper.h"

gm_lowering gm_hopper_lower(const gm_problem *problem) {
    return gm_lower_gemm(problem, gm_routes_without_mx);
}

static gemmill_status accepts(const gm_problem *problem, const gm_gpu *gpu, gemmill_error *error) {
    if (strcmp(gpu->arch, "sm_90a") != 0)
        return gm_invalid(error,
                          "the hopper family needs sm_90a, as on the h100 and h200, but the %s is "
                          "%s; try family=portable",
                          gpu->name, gpu->arch);
    const gm_lowering gemm = gm_hopper_lower(problem);
    const gm_element *b = gemm.b.format->element;
    const int alignment = (int)gm_min(gemm.a.alignment, gemm.b.alignment);
    if (alignment < GM_MAX_ALIGN)
        return gm_invalid(error,
                          "with k=%s the rows of A and %s are aligned to %d bytes, but TMA needs "
                          "%d: pad their row strides to a multiple of %d elements, and say so with "
                          "align=16 (--align 16)",
                          gm_extent_text(problem->shape.axis[GM_K]).text,
                          problem->sparse ? "of B's kept values, which are half as long," : "B",
                          alignment, GM_MAX_ALIGN, GM_MAX_ALIGN / b->bytes * (1 + gm_is_4_bit(b)));
    return GEMMILL_OK;
}

static void list_workspace(const gm_problem *problem, const gm_config *config,
                           gm_workspace *workspace) {
    (void)config;
    const gm_lowering gemm = gm_hopper_lower(problem);
    gm_lowering_workspace(&gemm, workspace);
}

const gm_family gm_hopper_family = {.name = "hopper",
                                    .operations = (const gm_operation *const[]){&gm_gemm_op, NULL},
                                    .keys = GM_COMMON_KEYS | 1 << GM_KEY_TILE | 1 << GM_KEY_STAGES |
                                            1 << GM_KEY_CLUSTER | 1 << GM_KEY_SPLIT |
                                            1 << GM_KEY_SWAP,
                                    .ping_pong = true,
                                    .accepts = accepts,
                                    .search = gm_hopper_search,
                                    .workspace = list_workspace,
                                    .compose = gm_hopper_compose,
                                    .launch = gm_hopper_launch};
