/* The expert layer as a composite: its text, its wiring, its workspace, and its plans. */
#include "tests/support/emulator.h"

#include "gen/operations.h"
#include "tests/moe/checks.h"
#include "tests/support/job.h"

#define LAYER "op=moe,tokens=1..64,hidden=256,width=128,experts=4,top-k=2"
#define RAGGED "op=moe,tokens=1..64,hidden=100,width=68,experts=4,top-k=2,activation=relu"

TEST(the_text_states_the_defaults_and_reads_back) {
    const gm_problem problem =
        test_problem_of(LAYER ",first-expert=0,weight-dtype=fp32,b=fp8-128x128");
    const gm_long_label text = gm_problem_text(&problem);
    assert_string_equal(text.text, LAYER ",a=fp8-1x128,b=fp8-128x128,out=bf16,activation=swiglu");
    const gm_problem again = test_problem_of(text.text);
    assert_string_equal(gm_problem_text(&again).text, text.text);
}

static void assert_same_shape(const gm_buffer *a, const gm_buffer *b) {
    assert_ptr_equal(a->element, b->element);
    assert_true(a->rows == b->rows && a->columns == b->columns && a->row_stride == b->row_stride &&
                a->column_stride == b->column_stride);
}

static void assert_well_wired(const gm_problem *problem) {
    const gm_extent *axes = problem->shape.axis;
    const gm_operands outer =
        gm_operands_describe(problem, (gm_size){{7, axes[GM_N].high, axes[GM_K].high}});
    gm_composite composite;
    gm_composite_of(problem, &composite);
    const gm_regions regions = gm_regions_at(&composite, outer.size);
    gm_buffer held[GM_MAX_REGIONS] = {0};
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++) {
        gm_operands inner;
        gm_stage_operands(stage, &regions, &outer, &inner);
        unsigned used = 0;
        for (int i = 0; i < stage->tensors.count; i++) {
            const gm_wire *wire = &stage->wires[i];
            const gm_buffer *buffer = &inner.buffers[wire->inner];
            const gm_buffer needed = gm_tensor_at(&stage->tensors.items[i], inner.size);
            assert_int_equal(wire->inner, stage->tensors.items[i].id);
            if (wire->outer != GM_WORKSPACE) {
                assert_same_shape(buffer, &needed);
                continue;
            }
            assert_false(used >> wire->region & 1);
            used |= 1U << wire->region;
            if (buffer->written)
                held[wire->region] = *buffer;
            assert_same_shape(buffer, &held[wire->region]);
        }
    }
}

/* The reference follows the same wires, so no check of results would find a wrong stride. */
TEST(each_stage_reads_what_an_earlier_one_wrote_or_the_caller_gave) {
    static const char *const layers[] = {LAYER, RAGGED, RAGGED ",align=2", RAGGED ",align=16"};
    static const char *const formats[] = {"b=fp8-row",
                                          "b=fp8-128x128,bias=1,weight-input=1",
                                          "b=fp8-tensor",
                                          "b=int4-g32-zp",
                                          "b=nvfp4",
                                          "b=bf16",
                                          "a=fp8-row,b=mxfp4,packed=1"};
    for (size_t i = 0; i < GM_COUNT(layers); i++) {
        for (size_t j = 0; j < GM_COUNT(formats); j++) {
            gm_label text = {""};
            gm_append(text.text, sizeof text.text, "%s,%s", layers[i], formats[j]);
            const gm_problem problem = test_problem_of(text.text);
            assert_well_wired(&problem);
        }
    }
}

/* A pair has a row of results, which lies over its token, a row between the GEMMs, their scales and
 * its position. */
TEST(the_workspace_is_linear_in_the_pairs) {
    const gm_problem problem = test_problem_of(LAYER);
    gm_composite composite;
    gm_composite_of(&problem, &composite);
    for (int64_t tokens = 32; tokens < 1 << 24; tokens *= 64)
        assert_int_equal(gm_regions_at(&composite, (gm_size){{tokens}}).end,
                         2 * tokens * (2 * 256 + 128 + 3 * 4) + GM_REGION_ALIGNMENT);
}

TEST(the_roofline_counts_both_gemms_and_the_experts_in_use) {
    gemmill_bound bound;
    assert_ok(
        gemmill_roofline_problem("op=moe,tokens=1,hidden=256,width=128,experts=64,top-k=1,b=bf16",
                                 NULL, &bound, &test_error));
    assert_true(bound.operations == 2.0 * 3 * 256 * 128);
    assert_true(bound.bytes == 2.0 * (3 * 256 * 128 + 2 * 256) + 8);
}

TEST(a_request_for_one_source_names_the_stages) {
    char *source;
    assert_error(gemmill_source(LAYER, NULL, NULL, &source, &test_error), GEMMILL_INVALID,
                 "op=gemm,m=2..128,n=256,k=128,a=fp8-1x128");
}

TEST(a_launch_is_checked_in_the_layers_own_words) {
    gemmill_context *context = open_emulator("sm_80");
    test_job job =
        test_job_open(context, "op=moe,tokens=1..2,hidden=16,width=8,experts=2,top-k=2,b=bf16",
                      NULL, GM_RANDOM_DATA);
    gm_operands operands = gm_trial_operands(&job.trial, 0);
    operands.buffers[GM_WORKSPACE].address = 0;
    assert_error(gm_plan_launch_on(job.plan, &operands, NULL, &test_error), GEMMILL_INVALID,
                 "'workspace' is missing");
    operands.buffers[GM_DOWN].rows--;
    assert_error(gm_plan_launch_on(job.plan, &operands, NULL, &test_error), GEMMILL_INVALID,
                 "'down' is 31x8");
    operands.size.axis[GM_M] = 3;
    assert_error(gm_plan_launch_on(job.plan, &operands, NULL, &test_error), GEMMILL_INVALID,
                 "tokens=3 is outside");
    test_job_close(&job);
    gemmill_close(context);
}

TEST(a_token_has_the_same_bits_in_any_batch) {
    gemmill_context *context = open_emulator("sm_90a");
    test_check_token_invariance(
        context, "op=moe,tokens=1..10,hidden=128,width=64,experts=3,top-k=2,batch-invariant=1",
        NULL);
    gemmill_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_states_the_defaults_and_reads_back),
        cmocka_unit_test(each_stage_reads_what_an_earlier_one_wrote_or_the_caller_gave),
        cmocka_unit_test(the_workspace_is_linear_in_the_pairs),
        cmocka_unit_test(the_roofline_counts_both_gemms_and_the_experts_in_use),
        cmocka_unit_test(a_request_for_one_source_names_the_stages),
        cmocka_unit_test(a_launch_is_checked_in_the_layers_own_words),
        cmocka_unit_test(a_token_has_the_same_bits_in_any_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
