/* Casts with prologues, forward and backward, for the emulator and for a GPU. */
#ifndef GM_TEST_PROLOGUE_CASES_H
#define GM_TEST_PROLOGUE_CASES_H

#include "tests/cast/run.h"

#include "gen/cast/prologue_problem.h"

/* `keys` are those of op=cast. */
static inline gm_label with_operation(const char *keys) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=cast,%s", keys);
    return text;
}

static inline gm_problem problem_of(const char *keys) {
    return test_problem_of(with_operation(keys).text);
}

/* At both ends of its ranges. */
static inline gemmill_status check_case(gemmill_context *context, const char *keys,
                                        const char *config) {
    const gm_problem problem = problem_of(keys);
    const gm_size largest = gm_shape_largest(&problem.shape);
    gemmill_plan *plan;
    gm_check check;
    assert_ok(gm_plan_create(context, &problem, config, &plan, &test_error));
    gemmill_status status = gm_check_plan(plan, largest, NULL, NULL, &check, &test_error);
    for (int axis = GM_M; axis <= GM_N && status == GEMMILL_OK; axis++) {
        gm_size size = largest;
        size.axis[axis] = problem.shape.axis[axis].low;
        if (problem.shape.axis[axis].ranged)
            status = gm_check_plan(plan, size, NULL, NULL, &check, &test_error);
    }
    gemmill_plan_destroy(plan);
    return status;
}

/* Between them they take every branch of the templates. */
static const char *const small_cases[] = {
    "rows=0..21,cols=0..203,prologue=layernorm,weight=1,bias=1,eps=0.25",
    "rows=5,cols=4104,prologue=rmsnorm,weight=1,residual=1,format=bf16",
    "rows=13,cols=200,prologue=layernorm,bias=1,in=fp16,format=mxfp4,scale-layout=blocked,keep=1",
    "rows=9,cols=1100,prologue=rmsnorm,format=fp8-tensor,given-scale=1,in=fp32,keep=1",
    "rows=0..37,cols=0..2103,prologue=layernorm,weight=1,bias=1,both=1,pow2=1",
    "rows=70,cols=136,prologue=rmsnorm,weight=1,residual=1,format=fp8-tensor,both=1",
    "rows=70,cols=99,prologue=rmsnorm,format=mxfp8,transpose=1,in=fp32",
    "rows=3,cols=1001,prologue=swiglu,in=fp32",
    "rows=64,cols=256,prologue=swiglu,format=bf16",
    "rows=70,cols=203,prologue=swiglu,format=fp8-tensor,both=1,in=fp16",
    "backward=1,rows=21,cols=1203,prologue=layernorm,format=bf16",
    "backward=1,rows=0..45,cols=1099,prologue=rmsnorm,weight=1,residual=1,both=1",
    "backward=1,rows=37,cols=264,prologue=layernorm,weight=1,format=fp8-1x128,in=fp32",
    "backward=1,rows=70,cols=400,prologue=swiglu,both=1",
    "backward=1,rows=5,cols=1040,prologue=swiglu,keep=1",
    "rows=5,cols=203,prologue=swiglu,row-weight=1,format=mxfp4,in=fp32",
    "rows=0..300,cols=72,prologue=swiglu,row-weight=1,both=1,groups=4,keep=1",
    "backward=1,rows=0..300,cols=208,prologue=swiglu,row-weight=1,both=1,groups=4",
    "backward=1,rows=40,cols=1040,prologue=swiglu,row-weight=1,groups=7,in=fp16",
};

#define OF_EXPERTS ",prologue=swiglu,row-weight=1,both=1,pow2=1,groups=128"

/* What a step of training asks for. */
static const char *const training_cases[] = {
    "rows=16384,cols=8192,prologue=layernorm,both=1,pow2=1",
    "rows=16384,cols=8192,prologue=layernorm,format=bf16",
    "rows=8192,cols=4096,prologue=rmsnorm,weight=1,format=fp8-tensor,both=1",
    "rows=8192,cols=4096,prologue=rmsnorm,weight=1,both=1,pow2=1",
    "rows=8192,cols=4096,prologue=rmsnorm,weight=1,both=1",
    "rows=8192,cols=4096,prologue=rmsnorm,weight=1,residual=1",
    "rows=8192,cols=14336,prologue=swiglu,both=1,pow2=1",
    "rows=8192,cols=14336,prologue=swiglu,both=1",
    "rows=8192,cols=14336,prologue=swiglu",
    "backward=1,rows=16384,cols=8192,prologue=layernorm,format=bf16",
    "backward=1,rows=8192,cols=4096,prologue=rmsnorm,weight=1,both=1,pow2=1",
    "backward=1,rows=8192,cols=4096,prologue=rmsnorm,weight=1,residual=1,format=bf16",
    "backward=1,rows=8192,cols=28672,prologue=swiglu,format=fp8-tensor-e5m2,both=1",
    "rows=1..16384,cols=768" OF_EXPERTS,
    "rows=1..16384,cols=768,format=fp8-1x128" OF_EXPERTS,
    "backward=1,rows=1..16384,cols=1536" OF_EXPERTS,
    "backward=1,rows=1..16384,cols=1536,format=fp8-1x128" OF_EXPERTS,
};

#endif
