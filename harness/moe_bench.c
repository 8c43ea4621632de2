/* The baseline of an expert layer, the times of its stages, and their columns. */
#include "harness/operations.h"

typedef struct first_stages {
    const gm_comparison *comparison;
    int count;
} first_stages;

static gemmill_status enqueue_stages(void *stream, int index, void *user, gemmill_error *error) {
    const first_stages *self = user;
    const gm_operands operands = gm_trial_operands(self->comparison->trial, index);
    return gm_stages_launch(self->comparison->plan->stages, self->count, &operands, stream, error);
}

/* Stages overlap, and find their inputs in the L2. So each is timed by what it adds to those
 * before it. */
static gemmill_status time_stages(gm_comparison *comparison, gemmill_error *error) {
    const int count = comparison->plan->stages->composite.count;
    first_stages runs[GM_MAX_COMPOSITE_STAGES];
    gm_contender contenders[GM_MAX_COMPOSITE_STAGES];
    for (int i = 0; i < count; i++) {
        runs[i] = (first_stages){comparison, count - i}; /* the whole layer is the control */
        contenders[i] = (gm_contender){.enqueue = enqueue_stages, .user = &runs[i]};
    }
    bool disturbed;
    GM_TRY(gm_time(comparison->testbed->context, gm_comparison_timing(comparison), contenders,
                   count, &disturbed, error));
    comparison->bench->disturbed |= disturbed;
    for (int i = 0; i < count; i++)
        comparison->bench->stage_seconds[runs[i].count - 1] =
            contenders[i].seconds - (i + 1 < count ? contenders[i + 1].seconds : 0);
    return GEMMILL_OK;
}

/* Reads as many experts as are in use. */
static gemmill_status enqueue_read(void *stream, int index, void *user, gemmill_error *error) {
    const gm_comparison *comparison = user;
    const gm_operands operands = gm_trial_operands(comparison->trial, index);
    static const gm_buffer_id matrices[] = {GM_GATE_UP, GM_DOWN};
    for (size_t i = 0; i < GM_COUNT(matrices); i++) {
        gm_buffer weights = operands.buffers[matrices[i]];
        weights.rows = weights.rows / comparison->plan->problem.router.experts *
                       (int64_t)comparison->bench->load.groups;
        GM_TRY(gm_bare_read_launch(&comparison->testbed->bare_read, &weights, &(gm_buffer){0},
                                   operands.buffers[GM_Y].address, stream, error));
    }
    return GEMMILL_OK;
}

gemmill_status gm_moe_baselines(gm_comparison *comparison, gemmill_error *error) {
    if (gm_testbed_open_bare_read(comparison->testbed, &comparison->bench->refusal) == GEMMILL_OK)
        gm_comparison_add(comparison, GM_BARE_READ, enqueue_read, comparison);
    GM_TRY(gm_comparison_time(comparison, error));
    return time_stages(comparison, error);
}

const gm_column *gm_moe_columns(const gm_problem *problem) {
    (void)problem;
    static const gm_column columns[] = {
        {.key = "tflops", .heading = "TFLOP/s", .width = 7},
        GM_BANDWIDTH_COLUMNS,
        {.key = "read_us"},
        {.key = "read_ratio", .heading = "of read", .width = 7, .unit = "%"},
        {.key = "route_us", .heading = "route", .width = 7, .decimals = 1},
        {.key = "gate_up_us", .heading = "gate_up", .width = 7, .decimals = 1},
        {.key = "cast_us"},
        {.key = "down_us", .heading = "down", .width = 7, .decimals = 1},
        {.key = "combine_us", .heading = "combine", .width = 7, .decimals = 1},
        {0},
    };
    return columns;
}
