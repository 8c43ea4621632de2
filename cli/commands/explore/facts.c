#include "cli/commands/explore/facts.h"

#include <math.h>
#include <stdlib.h>

#include "gen/choose.h"
#include "gen/gemm/groups.h"
#include "gen/gemm/mean_group.h"
#include "gen/operations.h"

enum { THREADS_PER_SM = 2048 };

gm_step gm_main_step(const gm_kernel *kernel) {
    gm_launch launch;
    gm_kernel_launch(kernel, &launch, NULL);
    int chosen = 0;
    for (int i = 1; i < launch.step_count; i++)
        if (launch.steps[i].shared_bytes >= launch.steps[chosen].shared_bytes)
            chosen = i;
    return launch.steps[chosen];
}

/* A persistent grid is just what fits. Without one, registers are taken to be no limit. */
static int64_t resident_clusters(const gm_kernel *kernel) {
    gm_kernel twin = *kernel;
    if (twin.config.schedule == GM_NON_PERSISTENT)
        twin.config.schedule = GM_PERSISTENT;
    const gm_step step = gm_main_step(&twin);
    if (step.max_clusters)
        return step.max_clusters;
    const int64_t blocks =
        gm_min(THREADS_PER_SM / step.threads,
               ((int64_t)kernel->gpu.shared_kib << 10) / gm_max(1, step.shared_bytes));
    return gm_max(1, blocks * kernel->gpu.sms / step.cluster_blocks);
}

double gm_predicted_microseconds(const gm_kernel *kernel, gm_size size) {
    gm_problem problem = kernel->problem;
    for (int axis = 0; axis < GM_AXES; axis++)
        problem.shape.axis[axis].low = problem.shape.axis[axis].high = size.axis[axis];
    gm_pins pins;
    gm_ranking ranking;
    gemmill_status status = gm_pins_parse(gm_config_text(&kernel->config).text, &pins, NULL);
    if (status == GEMMILL_OK)
        status = gm_rank(&problem, &kernel->gpu, &pins, &ranking, NULL);
    if (status == GEMMILL_FAILED)
        gm_json_fail();
    if (status != GEMMILL_OK)
        return 0;
    const double microseconds = ranking.items[0].microseconds;
    free(ranking.items);
    return microseconds;
}

/* The grid of ragged groups is for the worst routing. This counts the tiles of a uniform one. */
static int64_t count_work_tiles(const gm_problem *problem, gm_step step, gm_size size) {
    if (problem->operation != &gm_gemm_op || !gm_has_ragged_groups(problem) || !step.span[GM_M])
        return gm_step_spans(&step, size);
    const gm_mean_group group = gm_mean_group_of(problem, size, step.span[GM_M]);
    step.span[GM_M] = 0;
    if (problem->groups.grouping == GM_MASKED)
        step.splits /= problem->groups.count;
    return llround(group.in_use * group.spans * (double)gm_step_spans(&step, size));
}

gm_facts gm_facts_of(const gm_kernel *kernel, gm_size size) {
    gm_facts facts = {.step = gm_main_step(kernel), .resident = resident_clusters(kernel)};
    uint32_t blocks;
    if (gm_step_blocks(&facts.step, size, &blocks, NULL) == GEMMILL_OK)
        facts.blocks = blocks;
    facts.work_tiles = count_work_tiles(&kernel->problem, facts.step, size);
    facts.waves = (double)facts.work_tiles / (double)facts.resident;
    return facts;
}

void gm_config_values(const gm_config *config, gm_value values[GM_CONFIG_KEYS]) {
    gm_parse_pairs("config", gm_config_text(config).text, gm_config_keys, GM_CONFIG_KEYS, values,
                   NULL);
}

void gm_row_layout(json_t *row, const gm_kernel *kernel, gm_size size) {
    gm_value values[GM_CONFIG_KEYS];
    gm_config_values(&kernel->config, values);
    for (int key = 0; key < GM_CONFIG_KEYS; key++) {
        const char *end = values[key].text;
        int64_t number;
        if (gm_scan_count(&end, &number) && !*end)
            gm_row_integer(row, gm_config_keys[key], number);
        else if (*values[key].text)
            gm_row_text(row, gm_config_keys[key], values[key].text);
    }
    const gm_facts facts = gm_facts_of(kernel, size);
    const bool has_tile = gm_family_has_key(kernel->config.family, GM_KEY_TILE);
    const int *tile = has_tile ? kernel->config.tile : facts.step.span;
    gm_row_integer(row, "tile_m", tile[GM_M]);
    gm_row_integer(row, "tile_n", tile[GM_N]);
    gm_row_integer(row, "shared_bytes", facts.step.shared_bytes);
    gm_row_integer(row, "blocks", facts.blocks);
    gm_row_real(row, "waves", facts.waves);
}

void gm_row_facts(json_t *row, const gm_kernel *kernel, gm_size size) {
    gm_row_layout(row, kernel, size);
    const double microseconds = gm_predicted_microseconds(kernel, size);
    if (microseconds > 0)
        gm_row_real(row, "predicted_us", microseconds);
}
