#include "harness/layer/profile.h"

#include <math.h>
#include <stdlib.h>

#include "gen/roofline/estimate.h"
#include "harness/timer.h"

static const gm_timing step_timing = {.rounds = 9, .graph_seconds = 30e-3};

/* All of its memory, but for what is read ahead of time and never again. */
static double bytes_of_a_step(const gm_program *program) {
    double bytes = program->bytes;
    for (const gm_call *call = program->calls; call < program->calls + program->call_count; call++)
        if (call->pass == GM_AHEAD)
            bytes -= gm_bytes_read(call->buffers);
    return bytes;
}

/* In a network, other layers run between two steps of this one. So a step must not find its weights
 * in the L2, which would favour the side that fits. */
static void set_copies(gm_profile *self, const gm_gpu *gpu) {
    double least = INFINITY;
    for (gm_side side = 0; side < GM_SIDES; side++)
        if (self->runs[side])
            least = fmin(least, bytes_of_a_step(&self->runs[side]->program));
    for (gm_side side = 0; side < GM_SIDES; side++)
        if (self->runs[side])
            self->runs[side]->copies = gm_copies_to_defeat_l2(gpu, least);
}

/* Before anything is compiled or allocated. */
static gemmill_status check_room(const gm_profile *self, const gemmill_context *context,
                                 gemmill_error *error) {
    const double mebibyte = 1 << 20;
    double on_device = 0;
    double on_host = 0;
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (self->runs[side]) {
            on_device += self->runs[side]->program.bytes * self->runs[side]->copies;
            on_host = gm_verify_layer_bytes(&self->layer, &self->runs[side]->program);
        }
    }
    size_t device_bytes;
    GM_TRY(context->backend->free_memory(context->device, &device_bytes, error));
    const double host_bytes = (double)gm_host_bytes();
    if (on_device <= (double)device_bytes && on_host <= host_bytes)
        return GEMMILL_OK;
    return gm_fail(error,
                   "the layer needs %.0f MiB on the GPU and %.0f MiB on the host, but the GPU has "
                   "%zu MiB free and the host %.0f MiB; take a smaller size",
                   ceil(on_device / mebibyte), ceil(on_host / mebibyte), device_bytes >> 20,
                   host_bytes / mebibyte);
}

/* The estimator knows no config, so a reduction of partial sums counts as a part of its GEMM. */
static int counted_steps(const gm_launch *launch) {
    int count = launch->step_count;
    for (int i = 0; i < launch->workspace.count; i++)
        count -= launch->workspace.parts[i].id == GM_PARTIAL_SUMS;
    return count;
}

static gemmill_status list_kernels(gm_profile *self, gm_side side, gemmill_error *error) {
    gm_layer_run *run = self->runs[side];
    for (gm_layer_node *node = run->nodes; node < run->nodes + run->program.call_count; node++) {
        if (node->call->pass == GM_AHEAD)
            continue;
        gm_effort efforts[GM_MAX_STEPS];
        const int count = gm_call_efforts(node->call, efforts);
        if (node->plan && count != counted_steps(&node->plan->parts[0].module->launch))
            return gm_fail(error, "%s does not launch the %d kernels that the estimator counts",
                           node->call->name, count);
        for (int i = 0; i < count; i++)
            self->kernels[self->kernel_count++] = (gm_profiled_kernel){side, node, efforts[i], NAN};
    }
    return GEMMILL_OK;
}

/* The step that is checked must be like those that are timed: delayed scales have a history by
 * then, and the peer has its fastest algorithms. */
static gemmill_status settle(gm_layer_run *run, gemmill_error *error) {
    bool changed = run->program.states.element != NULL;
    GM_TRY(gm_layer_run_once(run, error));
    for (gm_layer_node *node = run->nodes; node < run->nodes + run->program.call_count; node++) {
        if (node->matmul.algorithm_count > 1)
            GM_TRY(gm_matmul_choose_fastest(&node->matmul, NULL, error));
        changed |= node->matmul.chosen > 0;
    }
    return changed ? gm_layer_run_once(run, error) : GEMMILL_OK;
}

gemmill_status gm_profile_open(gm_profile *profile, const gm_testbed *testbed,
                               const gm_layer *layer, const bool wanted[GM_SIDES],
                               gemmill_error *error) {
    *profile =
        (gm_profile){.layer = *layer, .step_seconds = {NAN, NAN}, .step_spreads = {NAN, NAN}};
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (!wanted[side])
            continue;
        profile->runs[side] = calloc(1, sizeof(gm_layer_run));
        if (!profile->runs[side])
            return gm_no_memory(error);
        GM_TRY(gm_program_build(layer, side, &testbed->context->gpu, testbed->peer != NULL,
                                &profile->runs[side]->program, error));
    }
    set_copies(profile, &testbed->context->gpu);
    GM_TRY(check_room(profile, testbed->context, error));
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (!profile->runs[side])
            continue;
        GM_TRY(gm_layer_run_open(profile->runs[side], testbed, layer, error));
        GM_TRY(list_kernels(profile, side, error));
        GM_TRY(settle(profile->runs[side], error));
    }
    return gm_verify_layer(layer, profile->runs, &profile->score, error);
}

void gm_profile_close(gm_profile *profile) {
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (profile->runs[side])
            gm_layer_run_close(profile->runs[side]);
        free(profile->runs[side]);
        profile->runs[side] = NULL;
    }
}

gemmill_status gm_profile_time_kernels(gm_profile *profile, bool only_gemms, gemmill_error *error) {
    for (int i = 0; i < profile->kernel_count;) {
        gm_layer_node *node = profile->kernels[i].node;
        double seconds[GM_MAX_STEPS] = {0};
        bool disturbed = false;
        const bool timed = !only_gemms || node->call->category == GM_MULTIPLIES;
        if (timed)
            GM_TRY(gm_layer_node_time(node, seconds, &disturbed, error));
        profile->disturbed |= disturbed;
        for (int step = 0; i < profile->kernel_count && profile->kernels[i].node == node; step++)
            profile->kernels[i++].seconds = timed ? seconds[step] : NAN;
    }
    return GEMMILL_OK;
}

gemmill_status gm_profile_time_steps(gm_profile *profile, gemmill_error *error) {
    gm_contender contenders[GM_SIDES] = {0};
    const gemmill_context *context = NULL;
    gm_timing timing = step_timing;
    int count = 0;
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (profile->runs[side]) {
            context = profile->runs[side]->context;
            timing.period = profile->runs[side]->copies;
            contenders[count++] =
                (gm_contender){.enqueue = gm_layer_step_enqueue, .user = profile->runs[side]};
        }
    }
    bool disturbed;
    GM_TRY(gm_time(context, timing, contenders, count, &disturbed, error));
    profile->disturbed |= disturbed;
    for (const gm_contender *each = contenders; each < contenders + count; each++) {
        const gm_side side = each->user == profile->runs[GM_LOWP] ? GM_LOWP : GM_REF;
        profile->step_seconds[side] = each->seconds;
        profile->step_spreads[side] = each->spread;
    }
    return GEMMILL_OK;
}

double gm_profile_seconds(const gm_profile *profile, const gm_gpu_spec *spec, gm_side side,
                          gm_category category) {
    double seconds = 0;
    for (const gm_profiled_kernel *each = profile->kernels;
         each < profile->kernels + profile->kernel_count; each++)
        if (each->side == side && each->effort.category == category)
            seconds +=
                spec ? gm_own_kernel_seconds(each->node->call, &each->effort, spec) : each->seconds;
    return seconds;
}

/* Each time is nearly in inverse proportion to its share, so a few corrections settle them all. */
void gm_profile_fit_shares(const gm_profile *profile, gm_gpu_spec *spec) {
    static const struct {
        gm_figure figure;
        gm_side side;
        gm_category category;
    } shares[] = {{GM_BANDWIDTH_SHARE, GM_LOWP, GM_CONVERTS},
                  {GM_LOWP_SHARE, GM_LOWP, GM_MULTIPLIES},
                  {GM_BF16_SHARE, GM_REF, GM_MULTIPLIES}};
    for (size_t turn = 0; turn < 4 * GM_COUNT(shares); turn++) {
        const size_t i = turn % GM_COUNT(shares);
        double figures[GM_FIGURES];
        gm_own_figures(spec, figures);
        spec->given[shares[i].figure] =
            figures[shares[i].figure] *
            gm_profile_seconds(profile, spec, shares[i].side, shares[i].category) /
            gm_profile_seconds(profile, NULL, shares[i].side, shares[i].category);
    }
}

gemmill_status gm_measure_ceilings(const gm_testbed *testbed, gm_gpu_spec *spec,
                                   gemmill_error *error) {
    if (!testbed->peer)
        return gm_fail(error, "the bf16 ceiling is cuBLASLt's: %s", testbed->no_peer.message);
    const bool has_fp8 = gm_gpu_architecture(&spec->gpu)->fp8 != GM_CLASS_NONE;
    gm_layer layer;
    GM_TRY(gm_layer_parse(has_fp8 ? "m=8192,n=8192,k=8192,mode=fwd"
                                  : "m=8192,n=8192,k=8192,mode=fwd,recipe=mxfp8",
                          &layer, error));
    gm_profile profile;
    gemmill_status status =
        gm_profile_open(&profile, testbed, &layer, (const bool[]){true, true}, error);
    if (status == GEMMILL_OK)
        status = gm_profile_time_kernels(&profile, false, error);
    if (status == GEMMILL_OK)
        gm_profile_fit_shares(&profile, spec);
    gm_profile_close(&profile);
    return status;
}
