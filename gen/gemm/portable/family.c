/* The portable family's row: how it lowers a GEMM, and which ones it takes. */
#include "gen/gemm/gemm.h"
#include "gen/gemm/portable/portable.h"

/* It uses no MX instructions, even on a GPU that has them. */
gm_lowering gm_portable_lower(const gm_problem *problem) {
    gm_lowering gemm = gm_lower_gemm(problem, gm_routes_without_mx);
    if (gm_groups_k(problem)) /* A tile then meets any K up to that. */
        gemm.shape.axis[GM_K] = (gm_extent){0, problem->shape.axis[GM_K].high, true};
    return gemm;
}

static gemmill_status accepts(const gm_problem *problem, const gm_gpu *gpu, gemmill_error *error) {
    const gm_lowering gemm = gm_portable_lower(problem);
    if (problem->mx == GM_FOLDED)
        GM_TRY(gm_check_can_fold(gpu, error));
    GM_TRY(gm_gpu_accepts(gpu, gemm.a.format, error));
    /* Weights are dequantized in software, so the OCP's elements suit every GPU. */
    if (gm_dequantizes(&gemm) && gemm.b.format->element->class != GM_CLASS_FNUZ)
        return GEMMILL_OK;
    return gm_gpu_accepts(gpu, gemm.b.format, error);
}

static void list_workspace(const gm_problem *problem, const gm_config *config,
                           gm_workspace *workspace) {
    const gm_lowering gemm = gm_portable_lower(problem);
    gm_portable_list_partials(&gemm, config, workspace);
    gm_lowering_workspace(&gemm, workspace);
}

const gm_family gm_portable_family = {
    .name = "portable",
    .operations = (const gm_operation *const[]){&gm_gemm_op, NULL},
    .keys = GM_COMMON_KEYS | 1 << GM_KEY_TILE | 1 << GM_KEY_STAGES | 1 << GM_KEY_WARPS |
            1 << GM_KEY_SPLIT,
    .accepts = accepts,
    .search = gm_portable_search,
    .workspace = list_workspace,
    .compose = gm_portable_compose,
    .launch = gm_portable_launch};
