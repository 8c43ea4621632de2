#include "harness/sparse_bench.h"

#include <stdlib.h>
#include <string.h>

#include "harness/check.h"
#include "harness/verify.h"
#include "reference/sparse.h"

static void spread_weights(const gm_dataset *sparse, const gm_dataset *dense) {
    const gm_nibbles nibbles = gm_packed_nibbles(&sparse->problem, &sparse->operands, sparse->data);
    const gm_codes kept = gm_codes_of(&sparse->operands, sparse->data, GM_B);
    const gm_codes whole = gm_codes_of(&dense->operands, dense->data, GM_B);
    gm_reference_decompress(&kept, &nibbles, &whole);
}

gemmill_status gm_sparse_baselines_open(gm_sparse_baselines *baselines, const gm_testbed *testbed,
                                        const gm_trial *sparse, gemmill_error *error) {
    gm_problem problem = sparse->dataset.problem;
    problem.sparse = false;
    /* The other buffers depend only on their seeds, so they come out the same. */
    GM_TRY(gm_trial_open(&baselines->dense, testbed->context, &problem,
                         sparse->dataset.operands.size, sparse->dataset.kind, true, error));
    spread_weights(&sparse->dataset, &baselines->dense.dataset);
    GM_TRY(gm_trial_upload(&baselines->dense, error));
    GM_TRY(gm_plan_create(testbed->context, &problem, NULL, &baselines->dense_plan, error));
    baselines->dense_run = (gm_plan_run){baselines->dense_plan, &baselines->dense};
    gm_check check;
    return gm_check_trial(baselines->dense_plan, &baselines->dense, testbed->peer, &check, error);
}

/* Makes every scale the first, and returns it. */
static float level_scales(const gm_dataset *dataset, gm_buffer_id id) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    float *scales = dataset->data[id];
    if (!buffer->element)
        return 1;
    for (int64_t row = 1; row < buffer->rows; row++)
        scales[row * buffer->row_stride] = scales[0];
    return scales[0];
}

/* It does not say how it accumulates, so it is held to the looser bound. */
static gemmill_status verify_peer(gm_dataset dataset, double *relative_error,
                                  gemmill_error *error) {
    dataset.problem.accumulation = GM_FAST;
    gm_sample sample;
    GM_TRY(gm_sample_create(&sample, &dataset, (const int[]){64, 64}, error));
    *relative_error = gm_relative_error(&dataset, &sample);
    gemmill_error fault;
    const gemmill_status status = gm_verify_sample(&dataset, &sample, &fault);
    free(sample.probes);
    return status == GEMMILL_OK
               ? GEMMILL_OK
               : gm_fail(error, "cuSPARSELt's own result is wrong: %s", fault.message);
}

gemmill_status gm_sparse_baselines_add_peer(gm_sparse_baselines *baselines,
                                            const gm_cusparselt *peer, int copies,
                                            double *relative_error, gemmill_error *error) {
    const gm_dataset *dataset = &baselines->dense.dataset;
    if (dataset->problem.bias)
        memset(dataset->data[GM_BIAS], 0, gm_buffer_bytes(&dataset->operands.buffers[GM_BIAS]));
    gm_sparse_matmul *matmul = &baselines->cusparselt;
    matmul->peer = peer;
    matmul->trial = &baselines->dense;
    matmul->scale = level_scales(dataset, GM_A_SCALE) * level_scales(dataset, GM_B_SCALE);
    matmul->copies = copies;
    GM_TRY(gm_sparse_matmul_open(matmul, error));
    GM_TRY(gm_trial_run(&baselines->dense, gm_sparse_matmul_enqueue, matmul, error));
    return verify_peer(*dataset, relative_error, error);
}

void gm_sparse_baselines_close(gm_sparse_baselines *baselines) {
    gm_sparse_matmul_close(&baselines->cusparselt);
    gemmill_plan_destroy(baselines->dense_plan);
    baselines->dense_plan = NULL;
    gm_trial_close(&baselines->dense);
}
