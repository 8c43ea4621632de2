/* A GEMM's baselines, and their columns. */
#include "gen/gemm/pairs.h"
#include "harness/fused_bench.h"
#include "harness/operations.h"
#include "harness/peers/elementwise.h"
#include "harness/sparse_bench.h"

enum { LARGEST_DECODE_M = 128 };

/* cuBLASLt in one of its modes. */
typedef struct peer {
    gm_matmul matmul;
    gm_elementwise second; /* follows it, if there is an activation */
    gm_matmul activated;   /* with that in its own epilogue */
} peer;

typedef struct baselines {
    gm_comparison *comparison;
    gm_activation activation; /* that the peers must apply */
    peer peers[GM_CUBLAS_BF16 + 1];
    gm_trial wide; /* the operands of GM_CUBLAS_BF16 */
    gm_sparse_baselines sparse;
    gm_unfused unfused;
} baselines;

static gemmill_status enqueue_two_kernels(void *stream, int index, void *user,
                                          gemmill_error *error) {
    peer *self = user;
    GM_TRY(gm_matmul_enqueue(stream, index, &self->matmul, error));
    const gm_operands operands = gm_trial_operands(self->matmul.trial, index);
    return gm_elementwise_launch(&self->second, &operands.buffers[GM_D], stream, error);
}

/* An activation is timed as a second kernel, and in cuBLASLt's epilogue unless it refuses that. */
static gemmill_status add_cublaslt(baselines *self, const gm_trial *trial, gm_baseline baseline,
                                   gemmill_error *error) {
    gm_comparison *comparison = self->comparison;
    const gm_testbed *testbed = comparison->testbed;
    peer *mode = &self->peers[baseline];
    const bool tensorwise = baseline == GM_CUBLASLT_TENSOR;
    if (gm_matmul_open(&mode->matmul, testbed->peer, trial, tensorwise,
                       &comparison->bench->refusal) != GEMMILL_OK)
        return GEMMILL_OK;
    GM_TRY(gm_matmul_choose_fastest(&mode->matmul, testbed->as_called, error));
    if (!self->activation) {
        gm_comparison_add(comparison, baseline, gm_matmul_enqueue, &mode->matmul);
        return GEMMILL_OK;
    }
    GM_TRY(gm_elementwise_open(&mode->second, testbed->context, self->activation,
                               trial->dataset.problem.out, error));
    gm_comparison_add(comparison, baseline, enqueue_two_kernels, mode);
    if (gm_matmul_open_activated(&mode->activated, testbed->peer, trial, tensorwise,
                                 self->activation, NULL) != GEMMILL_OK)
        return GEMMILL_OK;
    gm_comparison_add(comparison, baseline, gm_matmul_enqueue, &mode->activated);
    return gm_matmul_choose_fastest(&mode->activated, testbed->as_called, error);
}

/* It has operands of its own, rotated alike. cuBLAS cannot turn bf16 into fp16. */
static gemmill_status add_bf16(baselines *self, const gm_trial *trial, gemmill_error *error) {
    const gm_problem *ours = &trial->dataset.problem;
    const gm_format *bf16 = gm_format_with(&gm_elements[GM_BF16], GM_UNSCALED);
    const gm_size size = trial->dataset.operands.size;
    const gm_problem wide = {.operation = ours->operation,
                             .shape = gm_shape_of(size),
                             .a = bf16,
                             .b = bf16,
                             .out = ours->out->class == GM_CLASS_FP16 ? bf16->element : ours->out,
                             .bias = ours->bias,
                             .align = ours->align};
    if (gm_trial_open(&self->wide, trial->context, &wide, size, GM_RANDOM_DATA, true,
                      &self->comparison->bench->refusal) != GEMMILL_OK)
        return GEMMILL_OK;
    return add_cublaslt(self, &self->wide, GM_CUBLAS_BF16, error);
}

static gemmill_status add_dense_peers(baselines *self, const gm_trial *trial,
                                      gemmill_error *error) {
    const gm_problem *problem = &trial->dataset.problem;
    if (!self->comparison->testbed->peer)
        return GEMMILL_OK;
    if (!gm_cublaslt_knows(problem))
        return problem->groups.count ? GEMMILL_OK : add_bf16(self, trial, error);
    GM_TRY(add_cublaslt(self, trial, GM_CUBLASLT, error));
    if (problem->a->element->class == GM_CLASS_FP8 && problem->b->scaling != GM_PER_TILE &&
        (problem->a->scaling != GM_PER_TENSOR || problem->b->scaling != GM_PER_TENSOR))
        GM_TRY(add_cublaslt(self, trial, GM_CUBLASLT_TENSOR, error));
    return GEMMILL_OK;
}

/* Returns the text of its column. */
static const char *add_cusparselt(gm_comparison *comparison, gm_sparse_baselines *sparse) {
    gm_testbed *testbed = comparison->testbed;
    gm_bench *bench = comparison->bench;
    if (!testbed->cusparselt.context &&
        (testbed->context->backend != &gm_cuda_backend ||
         gm_cusparselt_open(&testbed->cusparselt, testbed->context, &bench->refusal) != GEMMILL_OK))
        return "absent";
    if (gm_sparse_baselines_add_peer(sparse, &testbed->cusparselt, comparison->trial->copies,
                                     &bench->cusparselt_error, &bench->refusal) != GEMMILL_OK)
        return "refused";
    gm_comparison_add(comparison, GM_CUSPARSELT, gm_sparse_matmul_enqueue, &sparse->cusparselt);
    return "ok";
}

static gemmill_status add_sparse(baselines *self, gemmill_error *error) {
    gm_comparison *comparison = self->comparison;
    GM_TRY(gm_sparse_baselines_open(&self->sparse, comparison->testbed, comparison->trial, error));
    gm_comparison_add(comparison, GM_OUR_DENSE, gm_plan_run_enqueue, &self->sparse.dense_run);
    GM_TRY(add_dense_peers(self, &self->sparse.dense, error));
    gm_append(comparison->bench->cusparselt, sizeof comparison->bench->cusparselt, "%s",
              add_cusparselt(comparison, &self->sparse));
    return GEMMILL_OK;
}

static gemmill_status add_fused(baselines *self, gemmill_error *error) {
    const gm_problem *problem = &self->comparison->trial->dataset.problem;
    GM_TRY(gm_unfused_add(&self->unfused, self->comparison, error));
    if (problem->sparse || !gm_only_activates(problem))
        return GEMMILL_OK;
    self->activation = problem->fusion.activation;
    return add_dense_peers(self, &self->unfused.plain, error);
}

/* Where each matrix of weights meets few rows. Groups along K have no weights. */
static void add_bare_read(gm_comparison *comparison) {
    gm_testbed *testbed = comparison->testbed;
    const gm_groups *groups = &comparison->trial->dataset.problem.groups;
    const gm_load load = comparison->bench->load;
    if (load.rows > LARGEST_DECODE_M * load.groups || groups->grouping == GM_ALONG_K)
        return;
    if (gm_testbed_open_bare_read(testbed, &comparison->bench->refusal) == GEMMILL_OK) {
        testbed->bare_read.trial = comparison->trial;
        testbed->bare_read.idle_groups = groups->count ? groups->count - (int)load.groups : 0;
        gm_comparison_add(comparison, GM_BARE_READ, gm_bare_read_enqueue, &testbed->bare_read);
    }
}

gemmill_status gm_gemm_baselines(gm_comparison *comparison, gemmill_error *error) {
    const gm_dataset *dataset = &comparison->trial->dataset;
    baselines self = {.comparison = comparison};
    gemmill_status status = gm_is_fused(&dataset->problem.fusion) ? add_fused(&self, error)
                            : dataset->problem.sparse
                                ? add_sparse(&self, error)
                                : add_dense_peers(&self, comparison->trial, error);
    if (status == GEMMILL_OK)
        add_bare_read(comparison);
    if (status == GEMMILL_OK)
        status = gm_comparison_time(comparison, error);
    for (size_t i = 0; i < GM_COUNT(self.peers); i++) {
        gm_matmul_close(&self.peers[i].matmul);
        gm_elementwise_close(&self.peers[i].second);
        gm_matmul_close(&self.peers[i].activated);
    }
    gm_unfused_close(&self.unfused);
    gm_trial_close(&self.wide);
    gm_sparse_baselines_close(&self.sparse);
    return status;
}

/* The arguments are headings. Dense and sparse GEMMs have the same CSV, but not the same table. A
 * fused one has two more baselines. */
// clang-format off
#define RATIO(key, heading, width) {key, heading, "x", width, .decimals = 2}
#define COLUMNS(bf16, dense, cusparselt, cusparselt_ratio)                                         \
    {.key = "tflops", .heading = "TFLOP/s", .width = 7}, GM_BANDWIDTH_COLUMNS,                     \
    {.key = "cublaslt_us"}, RATIO("cublaslt_ratio", "cuBLASLt", 8),                                \
    {.key = "cublaslt_tensor_us"}, RATIO("cublaslt_tensor_ratio", "tensorwise", 10),               \
    {.key = "cublas_bf16_us"}, RATIO("cublas_bf16_ratio", bf16, 6),                                \
    {.key = "dense_us"}, RATIO("dense_ratio", dense, 9),                                           \
    {.key = "cusparselt", .heading = (cusparselt), .width = 10}, {.key = "cusparselt_us"},         \
    RATIO("cusparselt_ratio", cusparselt_ratio, 6), {.key = "cusparselt_error"},                   \
    {.key = "read_us", .heading = "read us", .width = 7, .decimals = 1}, {.key = "read_ratio"},    \
    {.key = "error"}, {.key = "cublaslt_error"}, {.key = "routing"}, {.key = "groups_in_use"}
// clang-format on

const gm_column *gm_gemm_columns(const gm_problem *problem) {
    static const gm_column dense[] = {COLUMNS("bf16", NULL, NULL, NULL), {0}};
    static const gm_column sparse[] = {COLUMNS(NULL, "our dense", "cuSPARSELt", "ratio"), {0}};
    static const gm_column fused[] = {COLUMNS("bf16", NULL, NULL, NULL),    {.key = "plain_us"},
                                      RATIO("plain_ratio", "our plain", 9), {.key = "unfused_us"},
                                      RATIO("unfused_ratio", "unfused", 7), {0}};
    return gm_is_fused(&problem->fusion) ? fused : problem->sparse ? sparse : dense;
}
