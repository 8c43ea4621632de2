/* "GPU PROBLEM CONFIG", as far as the kernel's launch and the parameters of its templates. */
#include <stdlib.h>
#include <string.h>

#include "gen/choose.h"
#include "gen/operations.h"
#include "tests/fuzz/fuzz.h"

static void check_launch(const gm_kernel *kernel) {
    gm_launch launch;
    require_ok(gm_kernel_launch(kernel, &launch, &fuzz_error));
    const gm_size size = gm_shape_largest(&kernel->problem.shape);
    require(launch.step_count > 0);
    for (const gm_step *step = launch.steps; step < launch.steps + launch.step_count; step++) {
        require(step->threads > 0 && step->threads <= 1024);
        require(step->shared_bytes >= 0 && step->shared_bytes <= 1024 * kernel->gpu.shared_kib);
        uint32_t blocks;
        if (accepted(gm_step_blocks(step, size, &blocks, &fuzz_error)))
            require(blocks <= INT32_MAX && blocks % gm_max(1, step->cluster_blocks) == 0);
    }
    uint64_t variant;
    require_ok(gm_kernel_variant(kernel, &variant, &fuzz_error));
}

static void check_choice(const gm_problem *problem, const gm_gpu *gpu, gm_pins pins) {
    gm_kernel kernel;
    if (!accepted(gm_choose(problem, gpu, &pins, &kernel, &fuzz_error)))
        return;
    const gm_label text = gm_config_text(&kernel.config);
    gm_config pinned = kernel.config;
    gm_pins_apply(&pins, &pinned);
    require_same(text.text, gm_config_text(&pinned).text);
    /* A config's own text names it and no other. */
    gm_ranking ranking;
    require_ok(gm_pins_parse(text.text, &pins, &fuzz_error));
    require_ok(gm_rank(problem, gpu, &pins, &ranking, &fuzz_error));
    require(ranking.count == 1 && gm_config_equal(&ranking.items->config, &kernel.config));
    require(ranking.items->microseconds > 0 && ranking.items->microseconds < 1e300);
    free(ranking.items);
    check_launch(&kernel);
}

void fuzz_config(const char *text, size_t size) {
    (void)size;
    char *copy = strdup(text);
    char *config = copy;
    const char *gpu_name = strsep(&config, " ");
    const char *problem_text = strsep(&config, " ");
    gm_pins pins;
    gm_gpu gpu;
    gm_problem problem;
    if (accepted(gm_pins_parse(config, &pins, &fuzz_error)) &&
        accepted(gm_gpu_find(gpu_name, &gpu, &fuzz_error)) &&
        accepted(gm_problem_parse(problem_text, &problem, &fuzz_error)))
        check_choice(&problem, &gpu, pins);
    free(copy);
}
