/* The verifiers of fused GEMMs must pass what the reference gives, and catch planted faults. */
#include "tests/support/emulator.h"

#include <math.h>
#include <stdlib.h>

#include "gen/gemm/result.h"
#include "harness/out_format.h"
#include "reference/cast.h"
#include "tests/gpu/checks.h"
#include "tests/support/job.h"

/* A problem's right results, wide and in its out-format if it has one. */
typedef struct results {
    gm_dataset wide, codes;
    gm_sample sample;
} results;

static void create(gm_dataset *dataset, const gm_problem *problem, gm_data_kind kind) {
    assert_ok(
        gm_dataset_create(dataset, problem, gm_shape_largest(&problem->shape), kind, &test_error));
}

static void write_wide(const gm_dataset *wide, const gm_sample *sample) {
    const gm_buffer *d = &wide->operands.buffers[GM_D];
    assert_int_equal(sample->count, d->rows * d->columns);
    for (const gm_probe *probe = sample->probes; probe < sample->probes + sample->count; probe++)
        gm_store_code(d->element, wide->data[GM_D], probe->row * d->row_stride + probe->column,
                      gm_encode(d->element, probe->expected.value));
}

static void write_codes(const results *self) {
    const gm_buffer *d = &self->codes.operands.buffers[GM_D];
    const gm_buffer *scales = &self->codes.operands.buffers[GM_D_SCALE];
    const gm_cast cast = gm_result_cast(&self->codes.problem);
    gm_reference_cast(
        &cast, GM_ROWWISE, d->rows, d->columns,
        (gm_strided){self->wide.data[GM_D], self->wide.operands.buffers[GM_D].row_stride, 1},
        &(gm_quantized){
            .codes = self->codes.data[GM_D],
            .code_stride = d->row_stride,
            .scales = {self->codes.data[GM_D_SCALE], scales->row_stride, scales->column_stride}});
}

static results results_of(const char *keys, gm_data_kind kind) {
    gm_label text = {"op=gemm,m=5,n=300,k=200,"};
    gm_append(text.text, sizeof text.text, "%s", keys);
    gm_problem problem = test_problem_of(text.text);
    results self;
    create(&self.codes, &problem, kind);
    problem.fusion.out_format = NULL;
    create(&self.wide, &problem, kind);
    assert_ok(gm_sample_create(&self.sample, &self.codes, (int[]){64, 128}, &test_error));
    write_wide(&self.wide, &self.sample);
    if (self.codes.problem.fusion.out_format)
        write_codes(&self);
    return self;
}

static void release(results *self) {
    gm_dataset_free(&self->wide);
    gm_dataset_free(&self->codes);
    free(self->sample.probes);
}

static gemmill_status by_bound(const results *self) {
    return gm_verify_sample(&self->codes, &self->sample, &test_error);
}

static gemmill_status by_bits(const results *self) {
    return gm_verify_cast_of(&self->codes, &self->wide, &test_error);
}

TEST(the_cast_of_a_right_result_passes_both_ways) {
    static const char *const keys[] = {"out-format=fp8-1x128",
                                       "out-format=mxfp8,activation=relu,add=1",
                                       "out-format=fp8-tensor,activation=gelu,out=fp32",
                                       "out-format=fp8-1x128-e5m2,activation=swiglu,bias=1",
                                       "out-format=fp8-tensor-fnuz,activation=swiglu-clamped"};
    for (size_t i = 0; i < GM_COUNT(keys); i++) {
        for (gm_data_kind kind = GM_EXACT_DATA; kind <= GM_POSITIVE_DATA; kind++) {
            results self = results_of(keys[i], kind);
            assert_ok(by_bound(&self));
            assert_ok(by_bits(&self));
            assert_true(kind == GM_EXACT_DATA ||
                        gm_relative_error(&self.codes, &self.sample) < 0.07);
            release(&self);
        }
    }
}

TEST(a_code_that_is_one_off_is_caught_in_its_bits_and_two_off_by_its_bound) {
    results self = results_of("out-format=fp8-tensor,activation=silu", GM_EXACT_DATA);
    uint8_t *code = self.codes.data[GM_D];
    while (*code < 0x40 || *code > 0x70)
        code++;
    ++*code;
    assert_error(by_bits(&self), GEMMILL_FAILED, "the cast of the wide result has");
    ++*code;
    assert_error(by_bound(&self), GEMMILL_FAILED, "a code's rounding");
    release(&self);
}

/* Under a huge scale, zeros are within a code's rounding of anything. */
TEST(a_scale_must_suit_its_block) {
    static const float scales[] = {1e30F, NAN, 0};
    for (size_t i = 0; i < GM_COUNT(scales); i++) {
        results self = results_of("out-format=fp8-1x128", GM_RANDOM_DATA);
        memset(self.codes.data[GM_D], 0, 128);
        *(float *)self.codes.data[GM_D_SCALE] = scales[i];
        assert_error(by_bound(&self), GEMMILL_FAILED, "d.scale[0,0]");
        assert_error(by_bits(&self), GEMMILL_FAILED, "d.scale[0,0]");
        release(&self);
    }
}

TEST(a_nan_spoils_the_scales_of_its_row_and_no_others) {
    results self = results_of("out-format=mxfp8,activation=relu", GM_RANDOM_DATA);
    *(uint8_t *)self.codes.data[GM_A] = GM_E4M3_NAN;
    free(self.sample.probes);
    assert_ok(gm_sample_create(&self.sample, &self.codes, (int[]){64, 128}, &test_error));
    assert_error(by_bound(&self), GEMMILL_FAILED, "D[0,0]");
    write_wide(&self.wide, &self.sample);
    write_codes(&self);
    assert_ok(by_bound(&self));
    release(&self);
}

TEST(the_gaps_between_strided_scales_are_guarded) {
    results self = results_of("out-format=mxfp8", GM_EXACT_DATA);
    ((uint8_t *)self.codes.data[GM_D_SCALE])[1] = 127;
    assert_error(by_bound(&self), GEMMILL_FAILED, "outside the result's scales");
    release(&self);
}

/* The bound of FP8's accumulation would hide the difference, which is under 0.0005. */
TEST(exact_data_tells_the_two_gelus_apart) {
    results exact = results_of("activation=gelu,out=fp32", GM_EXACT_DATA);
    results approximate = results_of("activation=gelu-tanh,out=fp32", GM_EXACT_DATA);
    assert_ok(gm_verify_sample(&exact.wide, &exact.sample, &test_error));
    assert_error(gm_verify_sample(&approximate.wide, &exact.sample, &test_error), GEMMILL_FAILED,
                 "on integer data");
    release(&exact);
    release(&approximate);
}

static gemmill_status launch_twice(gm_device *device, void *function, const gm_step *step,
                                   uint32_t blocks, void **arguments, void *stream,
                                   gemmill_error *error) {
    GM_TRY(gm_emulator_backend.launch(device, function, step, blocks, arguments, stream, error));
    return gm_emulator_backend.launch(device, function, step, blocks, arguments, stream, error);
}

/* Tiles that overlap do no harm while C is separate. */
TEST(a_kernel_that_stores_twice_is_caught_in_place) {
    gemmill_context *context = open_emulator("sm_90a");
    test_job job = test_job_open(context, "op=gemm,m=9,n=40,k=64,add=1", NULL, GM_EXACT_DATA);
    test_job_verify(&job);
    gm_backend doubling = gm_emulator_backend;
    doubling.launch = launch_twice;
    context->backend = &doubling;
    gm_check check;
    assert_error(gm_check_trial(job.plan, &job.trial, NULL, &check, &test_error), GEMMILL_FAILED,
                 "with D as its own C, D[0,");
    assert_true(check.wrong);
    test_job_close(&job);
    gemmill_close(context);
}

TEST(nans_and_infinities_pass_through_fused_epilogues) {
    gemmill_context *context = open_emulator("sm_90a");
    static const char *const problems[] = {
        "op=gemm,m=9,n=40,k=64,a=bf16,b=bf16,activation=gelu,add=1",
        "op=gemm,m=9,n=40,k=64,a=fp8-row-e5m2,activation=relu,out-format=fp8-tensor",
        "op=gemm,m=9,n=528,k=64,a=fp8-row-e5m2,activation=swiglu,out-format=fp8-1x128"};
    for (size_t i = 0; i < GM_COUNT(problems); i++)
        test_check_special_values(context, problems[i], NULL);
    gemmill_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cast_of_a_right_result_passes_both_ways),
        cmocka_unit_test(a_code_that_is_one_off_is_caught_in_its_bits_and_two_off_by_its_bound),
        cmocka_unit_test(a_scale_must_suit_its_block),
        cmocka_unit_test(a_nan_spoils_the_scales_of_its_row_and_no_others),
        cmocka_unit_test(the_gaps_between_strided_scales_are_guarded),
        cmocka_unit_test(exact_data_tells_the_two_gelus_apart),
        cmocka_unit_test(a_kernel_that_stores_twice_is_caught_in_place),
        cmocka_unit_test(nans_and_infinities_pass_through_fused_epilogues),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
