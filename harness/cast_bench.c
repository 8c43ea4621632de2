/* The baselines of a cast, or of any operation that only moves bytes, and their columns. */
#include "harness/operations.h"

/* Plain scales fit where the blocked ones lie. */
static gemmill_status enqueue_plain(void *stream, int index, void *user, gemmill_error *error) {
    const gm_plan_run *run = user;
    gm_operands operands = gm_trial_operands(run->trial, index);
    static const gm_buffer_id scales[] = {GM_Q_SCALE, GM_QT_SCALE};
    for (size_t i = 0; i < GM_COUNT(scales); i++) {
        gm_buffer *buffer = &operands.buffers[scales[i]];
        const uint64_t address = buffer->address;
        *buffer = gm_tensor_at(gm_tensors_find(&run->plan->tensors, scales[i]), operands.size);
        buffer->address = address;
    }
    return gm_plan_launch_on(run->plan, &operands, stream, error);
}

gemmill_status gm_cast_baselines(gm_comparison *comparison, gemmill_error *error) {
    gm_testbed *testbed = comparison->testbed;
    GM_TRY(gm_bare_move_prepare(&testbed->bare_move, testbed->context, comparison->trial, error));
    gm_comparison_add(comparison, GM_BARE_MOVE, gm_bare_move_enqueue, &testbed->bare_move);
    gm_problem problem = comparison->trial->dataset.problem;
    if (problem.cast.scale_layout != GM_BLOCKED_SCALES)
        return gm_comparison_time(comparison, error);

    problem.cast.scale_layout = GM_PLAIN_SCALES;
    gemmill_plan *plain;
    GM_TRY(gm_plan_create(testbed->context, &problem, NULL, &plain, error));
    gm_plan_run run = {plain, comparison->trial};
    gm_comparison_add(comparison, GM_PLAIN_CAST, enqueue_plain, &run);
    const gemmill_status status = gm_comparison_time(comparison, error);
    gemmill_plan_destroy(plain);
    return status;
}

const gm_column *gm_cast_columns(const gm_problem *problem) {
    (void)problem;
    static const gm_column columns[] = {
        GM_BANDWIDTH_COLUMNS,
        {.key = "bare_us", .heading = "bare us", .width = 7, .decimals = 1},
        {.key = "bare_ratio", .heading = "of bare", .width = 7, .unit = "%", .decimals = 1},
        {.key = "plain_scales_us"},
        {.key = "plain_scales_ratio"},
        {0},
    };
    return columns;
}
