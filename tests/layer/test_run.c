/* Layers in the emulator: what cuBLASLt is asked, what the verifier catches, and the small kernels.
 */
#include "tests/support/emulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gen/roofline/estimate.h"
#include "harness/emulator/launch.h"
#include "harness/layer/profile.h"
#include "tests/support/cublaslt.h"

typedef struct scene {
    gm_cublaslt peer;
    gm_testbed testbed;
    gm_profile profile;
} scene;

/* The cases share their kernels, through the cache. */
static scene *open_scene_of(const char *text) {
    scene *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->testbed = (gm_testbed){.context = open_emulator("sm_89"), .peer = &self->peer};
    self->testbed.context->gpu.l2_mib = 1;
    self->peer = test_peer_on(self->testbed.context);
    gm_layer layer;
    assert_ok(gm_layer_parse(text, &layer, &test_error));
    assert_ok(gm_profile_open(&self->profile, &self->testbed, &layer, (const bool[]){true, true},
                              &test_error));
    return self;
}

static scene *open_scene(void) {
    return open_scene_of("m=131,n=67,k=21,recipe=delayed");
}

static void close_scene(scene *self) {
    assert_int_equal(test_peer.fp8_layouts, 0);
    gm_profile_close(&self->profile);
    gemmill_close(self->testbed.context);
    free(self);
}

TEST(the_peer_multiplies_transposes_where_they_lie) {
    scene *self = open_scene();
    assert_int_equal(self->profile.runs[GM_REF]->program.call_count, 3);
    assert_true(self->profile.score.ports[GM_PORT_DX].errors[GM_REF] < 0.002);
    assert_true(self->profile.score.ports[GM_PORT_DW1].errors[GM_REF] < 0.002);
    close_scene(self);
}

static void *memory_of(const gm_layer_run *run, const gm_buffer *buffer) {
    return gm_host_pointer(run->memory + buffer->address);
}

TEST(the_verifier_catches_planted_faults) {
    static const struct {
        gm_side side;
        gm_port port;
        int count;            /* of elements, from the first on, */
        uint16_t kept, added; /* that keep these bits and gain these */
        const char *complaint;
    } faults[] = {
        {GM_LOWP, GM_PORT_DW1, 1, 0, 0xFFFF, "dw of the lowp side is wrong: it differs"},
        {GM_LOWP, GM_PORT_DX, 131 * 24, 0xFFFF, 0x30, "dx of the lowp side is wrong: it differs"},
        {GM_LOWP, GM_PORT_Y, 67, 0, 0, "y of the lowp side is wrong"},
        {GM_REF, GM_PORT_Y, 131 * 72, 0xFFFF, 2, "y of the ref side is wrong: it differs"},
        {GM_REF, GM_PORT_Y, 67, 0xFFFF, 6, "y of the ref side is wrong: a row differs"},
    };
    scene *self = open_scene();
    gm_profile *profile = &self->profile;
    for (size_t i = 0; i < GM_COUNT(faults); i++) {
        const gm_layer_run *run = profile->runs[faults[i].side];
        uint16_t *codes = memory_of(run, &run->program.ports[faults[i].port].codes);
        uint16_t before[131 * 72];
        memcpy(before, codes, (size_t)faults[i].count * sizeof *codes);
        for (int at = 0; at < faults[i].count; at++)
            codes[at] = (uint16_t)((codes[at] & faults[i].kept) + faults[i].added);
        assert_error(gm_verify_layer(&profile->layer, profile->runs, &profile->score, &test_error),
                     GEMMILL_FAILED, faults[i].complaint);
        memcpy(codes, before, (size_t)faults[i].count * sizeof *codes);
    }
    assert_ok(gm_verify_layer(&profile->layer, profile->runs, &profile->score, &test_error));
    close_scene(self);
}

TEST(a_delayed_scale_follows_the_largest_of_the_last_steps) {
    scene *self = open_scene();
    const gm_layer_run *run = self->profile.runs[GM_LOWP];
    gm_delayed_state *states = memory_of(run, &run->program.states);
    assert_int_equal(run->program.states.rows, 3);
    assert_true(states[0].amax > 1 && states[0].scale == states[0].amax / 448);
    assert_true(states[2].scale == states[2].amax / 57344);
    states[0].history[GM_AMAX_HISTORY - 2] = 2 * states[0].amax;
    assert_ok(gm_layer_run_once(run, &test_error));
    assert_true(states[0].scale == 2 * states[0].amax / 448);
    assert_ok(gm_layer_run_once(run, &test_error));
    assert_true(states[0].scale == states[0].amax / 448);
    close_scene(self);
}

/* The low-precision side's memory is mostly bf16 weights, which a step does not read. */
TEST(no_step_finds_its_weights_in_the_l2) {
    scene *self = open_scene_of("m=1,n=128,k=256,inference=1");
    for (gm_side side = 0; side < GM_SIDES; side++) {
        const gm_layer_run *run = self->profile.runs[side];
        const gm_trial *gemm = &run->nodes[run->program.call_count - 1].trial;
        const gm_buffer first = gm_trial_operands(gemm, 0).buffers[GM_B];
        const gm_buffer last = gm_trial_operands(gemm, run->copies - 1).buffers[GM_B];
        const uint64_t bytes = gm_buffer_bytes(&first);
        assert_true((uint64_t)run->copies * bytes > 2 << 20);
        assert_true(last.address - first.address >= (uint64_t)(run->copies - 1) * bytes);
        assert_memory_equal(gm_host_pointer(first.address), gm_host_pointer(last.address), bytes);
    }
    close_scene(self);
}

/* As a gate's inputs are, x is half of a wider matrix. */
TEST(a_kernel_s_copies_count_only_the_columns_that_it_reads) {
    scene *self = open_scene();
    gm_trial view = self->profile.runs[GM_REF]->nodes[0].trial;
    gm_buffer *buffers = view.dataset.operands.buffers;
    memset(buffers, 0, sizeof view.dataset.operands.buffers);
    buffers[GM_X] = gm_matrix_buffer(&gm_elements[GM_BF16], 64, 256, GM_MAX_ALIGN);
    buffers[GM_X].columns /= 2;
    gm_trial rotated;
    assert_ok(gm_trial_rotate_view(&view, &rotated, &test_error));
    assert_int_equal(rotated.copies, (3 << 20) / (64 * 128 * 2));
    assert_int_equal(rotated.copy_bytes, 64 * 256 * 2);
    gm_trial_close(&rotated);
    close_scene(self);
}

TEST(fitted_shares_are_those_that_gave_the_times) {
    scene *self = open_scene();
    gm_profile *profile = &self->profile;
    gm_gpu_spec truth;
    gm_gpu_spec fitted;
    assert_ok(
        gm_gpu_spec_parse("bf16-tflops=.01,fp8-tflops=.02,tbps=.002,launch-us=.1,bf16-share=.5,"
                          "lowp-share=.4,bandwidth-share=.8",
                          &truth, &test_error));
    assert_ok(gm_gpu_spec_parse("bf16-tflops=.01,fp8-tflops=.02,tbps=.002,launch-us=.1", &fitted,
                                &test_error));
    for (gm_profiled_kernel *each = profile->kernels;
         each < profile->kernels + profile->kernel_count; each++)
        each->seconds = gm_own_kernel_seconds(each->node->call, &each->effort, &truth);
    gm_profile_fit_shares(profile, &fitted);
    for (gm_figure figure = GM_BF16_SHARE; figure <= GM_BANDWIDTH_SHARE; figure++)
        assert_true(fabs(fitted.given[figure] - truth.given[figure]) < 1e-3);
    close_scene(self);
}

static void compile_auxiliary(const char *arch) {
    gm_gpu gpu;
    gm_builder builder;
    gm_text source;
    gm_binary binary;
    assert_ok(gm_gpu_for_arch(arch, &gpu, &test_error));
    assert_ok(gm_builder_open(&builder, gm_backend_for_arch(arch), &test_error));
    if (gm_builder_can_compile(&builder, NULL) != GEMMILL_OK) {
        gm_builder_close(&builder);
        skip();
    }
    assert_ok(gm_auxiliary_source(&builder.templates, &gpu, &source, &test_error));
    assert_ok(gm_builder_compile_source(&builder, source.data, arch, &binary, &test_error));
    assert_int_equal(binary.spill_bytes, 0);
    gm_text_free(&binary.image);
    gm_text_free(&source);
    gm_builder_close(&builder);
}

TEST(the_small_kernels_compile_for_nvidia) {
    compile_auxiliary("sm_90a");
}

TEST(the_small_kernels_compile_for_amd) {
    compile_auxiliary("gfx942");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peer_multiplies_transposes_where_they_lie),
        cmocka_unit_test(the_verifier_catches_planted_faults),
        cmocka_unit_test(a_delayed_scale_follows_the_largest_of_the_last_steps),
        cmocka_unit_test(no_step_finds_its_weights_in_the_l2),
        cmocka_unit_test(a_kernel_s_copies_count_only_the_columns_that_it_reads),
        cmocka_unit_test(fitted_shares_are_those_that_gave_the_times),
        cmocka_unit_test(the_small_kernels_compile_for_nvidia),
        cmocka_unit_test(the_small_kernels_compile_for_amd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
