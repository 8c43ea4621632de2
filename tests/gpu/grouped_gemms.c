/* Grouped GEMMs in every family: each grouping, each kind of weights, and graphs. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "gen/core/text.h"
#include "harness/verify.h"
#include "tests/gpu/cases.h"
#include "tests/support/job.h"

typedef struct captured {
    const gemmill_context *context;
    void *graph;
} captured;

static gemmill_status replay(void *stream UNUSED, int index UNUSED, void *user,
                             gemmill_error *error) {
    const captured *self = user;
    double seconds;
    return gm_graph_replay(self->context, self->graph, &seconds, error);
}

/* The graph is captured while no group has a row, and then serves every routing. */
static void check_one_graph(gemmill_context *context, const char *problem, const char *config) {
    test_job job = test_job_open(context, problem, config, GM_EXACT_DATA);
    captured self = {context, NULL};
    assert_ok(gm_trial_route(&job.trial, GM_EMPTY_ROUTING, &test_error));
    assert_ok(gm_graph_record(context, gm_plan_run_enqueue, &(gm_plan_run){job.plan, &job.trial}, 2,
                              &self.graph, &test_error));
    for (gm_routing routing = 0; routing < GM_ROUTINGS; routing++) {
        assert_ok(gm_trial_route(&job.trial, routing, &test_error));
        assert_ok(gm_trial_run(&job.trial, replay, &self, &test_error));
        gm_sample sample;
        assert_ok(gm_sample_create(&sample, &job.trial.dataset, (int[]){8, 8}, &test_error));
        const gemmill_status status = gm_verify_sample(&job.trial.dataset, &sample, &test_error);
        free(sample.probes);
        assert_ok(gm_about(status, &test_error, "with %s", gm_routing_names[routing]));
    }
    gm_graph_destroy(context, self.graph);
    test_job_close(&job);
}

static void add(test_cases *cases, const char *group, test_check *check, const char *keys) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "%s,align=16", keys);
    test_cases_add_gemm(cases, group, check, text.text, "");
}

/* The families share one case, and so its gigabytes of data. */
static void add_large(test_cases *cases, const char *keys) {
    test_case *first = &cases->items[cases->count];
    add(cases, "large", test_check_random, keys);
    for (; cases->items + cases->count > first + 1; cases->count--)
        gm_append(first->config.text, sizeof first->config.text, " %s",
                  cases->items[cases->count - 1].config.text);
}

void test_list_grouped(test_cases *cases) {
    /* These share their kernels among the sanitizers, the repeats, far rows and the graph. */
    static const char *const probes[] = {
        "m=333,n=264,k=272,groups=7,bias=1",
        "m=70,n=272,k=272,a=bf16,b=bf16,groups=5,grouping=masked,expected-m=20",
        "m=133,n=136,k=1040,a=fp8-1x128,b=fp8-1x128,groups=6,grouping=k,out=fp32,add=1",
        "m=133,n=264,k=272,a=fp16,b=fp16,out=fp16,groups=3,grouping=batched,bias=1,add=1",
        "m=128,n=136,k=1024,a=bf16,b=int4-g128-zp,packed=1,groups=33"};
    for (size_t i = 0; i < GM_COUNT(probes); i++) {
        add(cases, "small", test_check_both, probes[i]);
        add(cases, "repeat", test_check_repeats, probes[i]);
        add(cases, "far", test_check_far_rows, probes[i]);
        if (!strstr(probes[i], "batched"))
            add(cases, "grouped", check_one_graph, probes[i]);
    }
    add(cases, "special", test_check_special_values, probes[0]);
    add(cases, "accumulator", test_check_positive,
        "m=64,n=128,k=32768,out=fp32,groups=2,grouping=k");
    /* More than 65535 tiles down. */
    test_cases_add_gemm(cases, "large", test_check_random, "m=1048593,n=1,k=16,groups=3",
                        "tile=16x64x128");
    /* More than 2^32 weights, of which every group is read; then more than 2^31 of C and of D. */
    add_large(cases, "m=4096,n=2432,k=7168,b=fp8-128x128,groups=256,activation=swiglu");
    add_large(cases, "m=4096,n=2432,k=7168,b=int4-g128,packed=1,groups=256");
    add_large(cases, "m=2056,n=4104,k=16,groups=256,grouping=batched,bias=1,add=1");

    static const char *const others[] = {
        "m=2000,n=528,k=400,b=fp8-128x128,groups=9,activation=swiglu,out-format=fp8-1x128",
        "m=8,n=256,k=512,a=fp8-tensor,b=fp8-tensor,groups=1024",
        "m=300,n=288,k=576,b=mxfp4,packed=1,groups=8,bias=1,activation=swiglu,interleaved=1",
        "m=40,n=200,k=512,a=fp8-row,b=mxfp4,packed=1,groups=6,grouping=masked"};
    for (size_t i = 0; i < GM_COUNT(others); i++)
        add(cases, "grouped", test_check_both, others[i]);

    add(cases, "range", test_check_both, "m=0..32,n=136,k=272,groups=16");
    add(cases, "empty", test_check_both, "m=0..16,n=0..136,k=0..272,groups=3,bias=1");
    add(cases, "empty", test_check_both, "m=0..16,n=136,k=0..272,groups=3,grouping=masked,bias=1");
    add(cases, "range", test_check_both, "m=72,n=136,k=0..700,a=bf16,b=bf16,groups=4,grouping=k");
}
