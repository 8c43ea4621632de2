/* Prologues as problems: their text, buffers and steps. */
#include "tests/prologue/cases.h"

#include "gen/cast/passes.h"
#include "gen/operations.h"
#include "tests/support/buffers.h"

static gm_label buffers_of(const char *keys) {
    const gm_problem problem = problem_of(keys);
    gm_label list = {""};
    for (gm_buffer_id id = 0; id < GM_WORKSPACE; id++) {
        const gm_buffer buffer = test_buffer(&problem, gm_shape_largest(&problem.shape), id);
        if (buffer.element)
            gm_append(list.text, sizeof list.text, "%s%s %dx%d;", buffer.written ? ">" : "",
                      gm_buffer_names[id], (int)buffer.rows, (int)buffer.columns);
    }
    return list;
}

TEST(each_option_brings_its_buffers) {
    assert_string_equal(buffers_of("rows=3,cols=16,prologue=layernorm,weight=1,bias=1").text,
                        "bias 1x16;x 3x16;weight 1x16;>q 3x16;>q.scale 3x1;");
    assert_string_equal(buffers_of("rows=3,cols=16,prologue=rmsnorm,residual=1,format=bf16").text,
                        "x 3x16;residual 3x16;>sum 3x16;>y 3x16;");
    assert_string_equal(buffers_of("backward=1,rows=3,cols=16,prologue=swiglu,format=bf16").text,
                        "x 3x8;up 3x8;dy 3x8;>y 3x16;");
    assert_string_equal(
        buffers_of("backward=1,rows=3,cols=16,prologue=swiglu,row-weight=1").text,
        "x 3x8;up 3x8;row_weight 1x3;dy 3x8;>drow_weight 1x3;>q 3x16;>q.scale 3x1;");
    assert_string_equal(
        buffers_of("backward=1,rows=3,cols=8,prologue=rmsnorm,weight=1,residual=1,transpose=1")
            .text,
        "x 3x8;residual 3x8;weight 1x8;dy 3x8;>dweight 1x8;>y 3x8;>qt 8x3;>qt.scale 8x1;");
}

TEST(the_text_leaves_out_what_is_implied) {
    gm_problem problem = problem_of("keep=1,eps=1e-6,prologue=rmsnorm,format=bf16,rows=1,cols=2");
    assert_string_equal(gm_problem_text(&problem).text,
                        "op=cast,rows=1,cols=2,in=bf16,format=bf16,prologue=rmsnorm");
    problem = problem_of("rows=1,cols=2,prologue=none,weight=0");
    assert_string_equal(gm_problem_text(&problem).text,
                        "op=cast,rows=1,cols=2,in=bf16,format=fp8-row");
}

TEST(the_text_of_a_backward_pass_reads_back) {
    const gm_problem problem = problem_of("backward=1,rows=1,cols=16,prologue=rmsnorm");
    const gm_problem again = test_problem_of(gm_problem_text(&problem).text);
    assert_true(again.prologue.backward);
    assert_string_equal(gm_problem_text(&again).text, gm_problem_text(&problem).text);
}

static int bytes_an_element(const char *keys) {
    const gm_problem problem = problem_of(keys);
    const gm_size size = gm_shape_largest(&problem.shape);
    gm_cast_pass passes[GM_MAX_STEPS];
    double bytes = 0;
    for (int i = gm_cast_passes(&problem, size, passes); i-- > 0;)
        bytes += passes[i].read + passes[i].written;
    return (int)(bytes / (double)(size.axis[GM_M] * size.axis[GM_N]));
}

TEST(a_norm_adds_no_bytes_to_a_rowwise_cast) {
    assert_int_equal(bytes_an_element("rows=512,cols=512,both=1"), 6);
    assert_int_equal(bytes_an_element("rows=512,cols=512,both=1,prologue=layernorm"), 6);
    assert_int_equal(bytes_an_element("rows=512,cols=512,prologue=rmsnorm,weight=1"), 3);
    assert_int_equal(bytes_an_element("rows=512,cols=512,both=1,prologue=swiglu"), 10);
    assert_int_equal(bytes_an_element("backward=1,rows=512,cols=512,both=1,prologue=swiglu"), 8);
}

TEST(every_problem_has_a_config_that_can_be_launched) {
    static const char *const prologues[] = {"none", "swiglu", "layernorm,weight=1,residual=1"};
    static const char *const targets[] = {"sm_90a", "gfx942", "sm_89"};
    uint64_t seed = 8;
    for (int i = 0; i < 2 * GM_FORMATS * (int)GM_COUNT(prologues); i++) {
        const gm_format *format = &gm_formats[i / 2 % GM_FORMATS];
        const int kind = i / 2 / GM_FORMATS;
        if (format->scale ? gm_is_int4(format) && kind > 0 : kind == 0 || i % 2)
            continue;
        gm_label keys = {""};
        gm_append(keys.text, sizeof keys.text,
                  "%srows=%d,cols=%d,format=%s,both=%d,in=%s,prologue=%s",
                  kind > 0 && test_random(&seed, 0, 1) ? "backward=1," : "",
                  (int)test_random(&seed, 0, 20000),
                  (int)gm_min(16 * test_random(&seed, 0, 2500), GM_MOST_NORM_COLUMNS), format->name,
                  i % 2, format->scale ? i % 3 ? "bf16" : "fp32" : format->name, prologues[kind]);
        const gm_problem problem = problem_of(keys.text);
        gm_gpu gpu;
        gm_kernel kernel;
        assert_ok(gm_gpu_for_arch(targets[test_random(&seed, 0, 2)], &gpu, &test_error));
        assert_ok(gm_choose(&problem, &gpu, &(gm_pins){0}, &kernel, &test_error));
        gm_launch launch;
        assert_ok(gm_kernel_launch(&kernel, &launch, &test_error));
        assert_true(launch.step_count > 0);
        for (const gm_step *step = launch.steps; step < launch.steps + launch.step_count; step++) {
            assert_in_range(step->threads, 1, 1024);
            assert_in_range(step->shared_bytes, 0, 1024 * gpu.shared_kib);
        }
    }
}

static bool starts_dependent(const char *keys) {
    const gm_problem problem = problem_of(keys);
    gm_gpu gpu;
    gm_kernel kernel;
    gm_launch launch;
    assert_ok(gm_gpu_for_arch("sm_90a", &gpu, &test_error));
    assert_ok(gm_choose(&problem, &gpu, &(gm_pins){0}, &kernel, &test_error));
    assert_ok(gm_kernel_launch(&kernel, &launch, &test_error));
    return launch.steps[0].dependent_launch;
}

TEST(a_large_columnwise_cast_waits_for_idle_sms) {
    assert_false(starts_dependent("rows=8192,cols=4096,both=1,prologue=swiglu"));
    assert_false(starts_dependent("rows=1..8192,cols=4096,format=mxfp8,transpose=1"));
    assert_false(starts_dependent("rows=1024,cols=512,both=1,groups=64,grouping=batched"));
    assert_true(starts_dependent("rows=1024,cols=512,both=1,groups=64"));
    assert_true(starts_dependent("rows=4096,cols=4096,both=1,prologue=swiglu"));
    assert_true(starts_dependent("rows=8192,cols=4096,prologue=swiglu"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_option_brings_its_buffers),
        cmocka_unit_test(the_text_leaves_out_what_is_implied),
        cmocka_unit_test(the_text_of_a_backward_pass_reads_back),
        cmocka_unit_test(a_norm_adds_no_bytes_to_a_rowwise_cast),
        cmocka_unit_test(every_problem_has_a_config_that_can_be_launched),
        cmocka_unit_test(a_large_columnwise_cast_waits_for_idle_sms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
