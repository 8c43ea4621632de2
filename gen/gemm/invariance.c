#include "gen/gemm/invariance.h"

gemmill_status gm_check_invariance(const gm_lowering *gemm, const gm_config *config, int orderly_k,
                                   gemmill_error *error) {
    if (!gemm->problem->batch_invariant)
        return GEMMILL_OK;
    if (config->split > 1)
        return gm_invalid(error,
                          "split=%d sums K in parts, but a batch-invariant GEMM sums it in one "
                          "order; try split=1",
                          config->split);
    if (config->warps[GM_K] > 1)
        return gm_invalid(error,
                          "%d warps sum K in slices, but a batch-invariant GEMM sums it in one "
                          "order; try warps=%dx%d",
                          config->warps[GM_K], config->warps[GM_M], config->warps[GM_N]);
    if (config->tile[GM_K] != orderly_k)
        return gm_invalid(error,
                          "a tile's K is %d, which changes how k=%s is summed, but a "
                          "batch-invariant GEMM sums it in one order; try %d",
                          config->tile[GM_K], gm_extent_text(gemm->shape.axis[GM_K]).text,
                          orderly_k);
    return GEMMILL_OK;
}

gemmill_status gm_check_invariant_family(const gm_family *const *families, const gm_family *family,
                                         const gm_problem *problem, const gm_gpu *gpu,
                                         gemmill_error *error) {
    for (; problem->batch_invariant && *families != family; families++)
        if (gm_family_accepts(*families, problem, gpu, NULL) == GEMMILL_OK)
            return gm_invalid(error,
                              "the %s family rounds differently from the %s family, which has this "
                              "batch-invariant GEMM on the %s; try family=%s, with its keys",
                              family->name, (*families)->name, gpu->name, (*families)->name);
    return GEMMILL_OK;
}
