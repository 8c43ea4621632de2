/* The kernels of prologues: in the emulator, and through the compilers. */
#include "tests/prologue/cases.h"

#include <math.h>

#include "harness/operations.h"
#include "tests/support/emulator.h"

static const char *const targets[] = {"sm_90a", "gfx942"};

/* EMULATOR_TEST_SEED=1 gives each case the other target. */
TEST(every_branch_of_the_templates_is_right) {
    const char *seed = getenv("EMULATOR_TEST_SEED");
    for (size_t target = 0; target < GM_COUNT(targets); target++) {
        gemmill_context *context = open_emulator(targets[target]);
        const size_t first = target + (seed ? strtoul(seed, NULL, 10) : 0);
        for (size_t i = first % 2; i < GM_COUNT(small_cases); i += 2)
            if (check_case(context, small_cases[i], NULL) != GEMMILL_OK)
                fail_msg("%s on %s: %s", small_cases[i], targets[target], test_error.message);
        gemmill_close(context);
    }
}

/* With more rows than the grid has row groups, on a GPU of one SM. */
TEST(a_row_group_gathers_over_many_rows) {
    gemmill_context *context = open_emulator("sm_80");
    context->gpu.sms = 1;
    assert_ok(check_case(context, "backward=1,rows=301,cols=520,prologue=layernorm,weight=1,both=1",
                         NULL));
    assert_ok(check_case(context, "rows=2,cols=700,prologue=swiglu,keep=1",
                         "each=1x8,lanes=2x16,warps=1x2"));
    gemmill_close(context);
}

/* The variance is 10^-7 of the mean square, so their difference would be noise. */
TEST(layernorm_takes_a_row_that_is_far_from_zero) {
    enum { COLUMNS = 64 };
    float x[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        x[i] = i % 2 ? 3001 : 2999;
    gemmill_context *context = open_emulator("sm_90a");
    const gm_problem problem = problem_of("rows=1,cols=64,prologue=layernorm,in=fp32,keep=1");
    gemmill_plan *plan;
    gm_trial trial;
    gm_check check;
    assert_ok(gm_plan_create(context, &problem, NULL, &plan, &test_error));
    assert_ok(gm_trial_open(&trial, context, &problem, gm_shape_largest(&problem.shape),
                            GM_RANDOM_DATA, false, &test_error));
    replace_input(&trial, GM_X, x);
    assert_ok(gm_check_trial(plan, &trial, NULL, &check, &test_error));
    const float *y = trial.dataset.data[GM_Y];
    assert_true(fabsf(y[0] + 1) < 1e-5F && fabsf(y[1] - 1) < 1e-5F);
    gm_trial_close(&trial);
    gemmill_plan_destroy(plan);
    gemmill_close(context);
}

TEST(the_check_sees_a_wrong_gradient_of_the_weight) {
    gemmill_context *context = open_emulator("sm_90a");
    const gm_problem problem =
        problem_of("backward=1,rows=9,cols=40,prologue=rmsnorm,weight=1,format=bf16");
    gemmill_plan *plan;
    gm_trial trial;
    gm_check check;
    assert_ok(gm_plan_create(context, &problem, NULL, &plan, &test_error));
    assert_ok(
        gm_check_plan(plan, gm_shape_largest(&problem.shape), NULL, &trial, &check, &test_error));
    float *dweight = trial.dataset.data[GM_DWEIGHT];
    dweight[40] = 0;
    assert_error(gm_cast_verify(plan, &trial, NULL, &check, &test_error), GEMMILL_FAILED,
                 "guard band after dweight");
    dweight[39] += 1e-3F;
    assert_error(gm_cast_verify(plan, &trial, NULL, &check, &test_error), GEMMILL_FAILED,
                 "dweight[0, 39]");
    gm_trial_close(&trial);
    gemmill_plan_destroy(plan);
    gemmill_close(context);
}

/* Every `step`th of them. */
static void compile_training_cases(const char *arch, size_t step) {
    gm_gpu gpu;
    gm_builder builder;
    assert_ok(gm_gpu_for_arch(arch, &gpu, &test_error));
    assert_ok(gm_builder_open(&builder, gm_backend_for_arch(arch), &test_error));
    const bool can_compile = gm_builder_can_compile(&builder, NULL) == GEMMILL_OK;
    for (size_t i = 0; can_compile && i < GM_COUNT(training_cases); i += step) {
        const gm_problem problem = problem_of(training_cases[i]);
        gm_kernel kernel;
        gm_binary binary;
        assert_ok(gm_choose(&problem, &gpu, &(gm_pins){0}, &kernel, &test_error));
        assert_ok(gm_builder_compile(&builder, &kernel, &binary, &test_error));
        gm_text_free(&binary.image);
        if (binary.spill_bytes > 0)
            fail_msg("%s spills %d bytes", training_cases[i], binary.spill_bytes);
    }
    gm_builder_close(&builder);
    if (!can_compile)
        skip();
}

TEST(training_does_not_spill_on_hopper) {
    compile_training_cases("sm_90a", 1);
}

TEST(training_does_not_spill_on_gfx942) {
    compile_training_cases("gfx942", 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_branch_of_the_templates_is_right),
        cmocka_unit_test(a_row_group_gathers_over_many_rows),
        cmocka_unit_test(layernorm_takes_a_row_that_is_far_from_zero),
        cmocka_unit_test(the_check_sees_a_wrong_gradient_of_the_weight),
        cmocka_unit_test(training_does_not_spill_on_hopper),
        cmocka_unit_test(training_does_not_spill_on_gfx942),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
