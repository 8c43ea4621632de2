/* Timing a plan beside its baselines. */
#ifndef GM_BENCH_H
#define GM_BENCH_H

#include "harness/testbed.h"
#include "harness/timer.h"

typedef enum gm_baseline {
    GM_CUBLASLT,        /* the same formats and accumulation; always dense */
    GM_CUBLASLT_TENSOR, /* for FP8 with finer scales: one scale a tensor, its quickest mode */
    GM_CUBLAS_BF16,     /* where it lacks the formats: the same shape in bf16 */
    GM_CUSPARSELT,      /* for sparse weights: with one scale, and no bias */
    GM_OUR_DENSE,       /* for sparse weights: our kernel for dense ones */
    GM_OUR_PLAIN,       /* for a fused epilogue: our kernel without it */
    GM_OUR_UNFUSED,     /* for SwiGLU with an out-format: that, and then our SwiGLU cast */
    GM_BARE_READ,       /* where M is small */
    GM_BARE_MOVE,       /* for a cast: reads and writes as many bytes, and computes nothing */
    GM_PLAIN_CAST,      /* for a cast with blocked scales: the same with plain ones */
    GM_BASELINES
} gm_baseline;

typedef struct gm_baseline_name {
    const char *title;                /* in the summary */
    const char *time_key, *ratio_key; /* in a row of results */
} gm_baseline_name;

extern const gm_baseline_name gm_baseline_names[GM_BASELINES];

typedef struct gm_bench {
    double seconds, spread;
    gm_routing routing;                            /* of a GEMM that has one */
    gm_load load;                                  /* under it */
    double baseline_seconds[GM_BASELINES];         /* 0 for one that did not run */
    double stage_seconds[GM_MAX_COMPOSITE_STAGES]; /* what each stage of a composite adds */
    gemmill_error refusal;   /* why one that should have run did not; else its status is OK */
    char cusparselt[8];      /* "ok", "absent" or "refused"; empty unless the weights are sparse */
    double cusparselt_error; /* relative, in the L2 norm */
    double host_seconds;     /* for a launch to return */
    int megahertz;           /* after the last round; 0 if unknown */
    bool disturbed;
} gm_bench;

/* The trial holds rotated random data, on which the plan has passed its check. */
gemmill_status gm_bench_plan(gm_testbed *testbed, const gemmill_plan *plan, const gm_trial *trial,
                             gm_bench *bench, gemmill_error *error);

/* A plan and its baselines, to be timed in the same rounds. */
typedef struct gm_comparison {
    gm_testbed *testbed;
    const gm_trial *trial;
    gm_bench *bench;
    gm_contender contenders[1 + GM_BASELINES]; /* the plan first */
    gm_baseline baselines[1 + GM_BASELINES];   /* which each of the others is */
    int count;
    const gemmill_plan *plan;
} gm_comparison;

/* A baseline that is added twice has the time of the faster. */
void gm_comparison_add(gm_comparison *comparison, gm_baseline baseline, gm_enqueue *enqueue,
                       void *user);

gm_timing gm_comparison_timing(const gm_comparison *comparison);

/* Fills in the times of the comparison's bench. */
gemmill_status gm_comparison_time(gm_comparison *comparison, gemmill_error *error);

#endif
