#include "gen/core/family.h"

#include "gen/core/operation.h"

bool gm_family_serves(const gm_family *family, const gm_operation *operation) {
    const gm_operation *const *each = family->operations;
    while (*each && *each != operation)
        each++;
    return *each;
}

gemmill_status gm_family_accepts(const gm_family *family, const gm_problem *problem,
                                 const gm_gpu *gpu, gemmill_error *error) {
    if (!gm_family_serves(family, problem->operation))
        return gm_invalid(error, "the %s family has no kernel for op=%s", family->name,
                          problem->operation->name);
    const gm_problem aimed = gm_problem_on(problem, gpu);
    return family->accepts ? family->accepts(&aimed, gpu, error) : GEMMILL_OK;
}

static gm_kernel aimed(const gm_kernel *kernel) {
    return (gm_kernel){gm_problem_on(&kernel->problem, &kernel->gpu), kernel->gpu, kernel->config};
}

int gm_workspace_parts(const gm_problem *problem, const gm_config *config) {
    gm_workspace workspace = {0};
    if (config->family->workspace)
        config->family->workspace(problem, config, &workspace);
    return workspace.count;
}

int gm_kernel_workspace_parts(const gm_kernel *kernel) {
    const gm_kernel self = aimed(kernel);
    return gm_workspace_parts(&self.problem, &self.config);
}

gemmill_status gm_kernel_launch(const gm_kernel *kernel, gm_launch *launch, gemmill_error *error) {
    const gm_kernel self = aimed(kernel);
    const gm_family *family = self.config.family;
    *launch = (gm_launch){0};
    if (family->workspace)
        family->workspace(&self.problem, &self.config, &launch->workspace);
    family->launch(&self, launch);
    return gm_launch_finish(launch, error);
}

gm_composition gm_kernel_compose(const gm_kernel *kernel, const gm_launch *launch) {
    const gm_kernel self = aimed(kernel);
    gm_composition composition = {0};
    self.config.family->compose(&self, launch, &composition);
    gm_define_params(&composition, launch);
    return composition;
}

gemmill_status gm_kernel_variant(const gm_kernel *kernel, uint64_t *variant, gemmill_error *error) {
    gm_launch launch;
    GM_TRY(gm_kernel_launch(kernel, &launch, error));
    gm_composition composition = gm_kernel_compose(kernel, &launch);
    const gemmill_status status = gm_composition_check(&composition, error);
    *variant = status == GEMMILL_OK ? gm_composition_hash(&composition) : 0;
    gm_composition_free(&composition);
    return status;
}
