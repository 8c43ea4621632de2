/* Verifies a GEMM against the reference and cuBLASLt. */
#include <inttypes.h>
#include <stdlib.h>

#include "harness/operations.h"
#include "harness/verify.h"

static const double peer_margin = 1.5;

/* The norms of fewer errors than this differ by chance. */
enum { LEAST_FOR_NORM = 256 };

static gemmill_status compare_with_peer(gm_trial *trial, const gm_sample *sample,
                                        const gm_cublaslt *peer, gm_check *check,
                                        gemmill_error *error) {
    gm_matmul matmul;
    if (sample->count < LEAST_FOR_NORM ||
        gm_matmul_open(&matmul, peer, trial, false, NULL) != GEMMILL_OK)
        return GEMMILL_OK;
    const gemmill_status status = gm_trial_run(trial, gm_matmul_enqueue, &matmul, error);
    gm_matmul_close(&matmul);
    GM_TRY(status);
    /* If the peer computes something else, neither this test nor its time means anything. */
    gemmill_error fault;
    if (gm_verify_sample(&trial->dataset, sample, &fault) != GEMMILL_OK)
        return gm_fail(error, "cuBLASLt's own result is wrong: %s", fault.message);
    check->peer_error = gm_relative_error(&trial->dataset, sample);
    check->wrong = check->relative_error > peer_margin * check->peer_error;
    if (check->wrong)
        return gm_fail(error, "the relative error is %.3g, over %g times cuBLASLt's %.3g",
                       check->relative_error, peer_margin, check->peer_error);
    return GEMMILL_OK;
}

static gemmill_status enqueue_in_place(void *stream, int index, void *user, gemmill_error *error) {
    const gm_plan_run *run = user;
    const gemmill_context *context = run->plan->context;
    gm_operands operands = gm_trial_operands(run->trial, index);
    gm_buffer *c = &operands.buffers[GM_C];
    const uint64_t d = operands.buffers[GM_D].address;
    GM_TRY(context->backend->copy(context->device, d, c->address, gm_buffer_bytes(c), error));
    c->address = d;
    return gm_plan_launch_on(run->plan, &operands, stream, error);
}

static gemmill_status compare_blocks(const gm_dataset *dataset, const unsigned char *apart,
                                     gemmill_error *error) {
    const unsigned char *in_place = dataset->blocks[GM_D];
    if (memcmp(in_place, apart, dataset->block_bytes[GM_D]) == 0)
        return GEMMILL_OK;
    size_t at = 0;
    while (in_place[at] == apart[at])
        at++;
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    const size_t offset = at - dataset->offsets[GM_D];
    const int64_t index = (int64_t)offset / d->element->bytes;
    if (offset >= gm_buffer_bytes(d) || index % d->row_stride >= d->columns)
        return gm_fail(error, "with D as its own C, a byte outside the result was written");
    return gm_fail(error,
                   "with D as its own C, D[%" PRId64 ",%" PRId64 "] is not what a separate C gives",
                   index / d->row_stride, index % d->row_stride);
}

/* Adding in place must give the same bits, which tiles that overlap would not. */
static gemmill_status verify_in_place(const gemmill_plan *plan, gm_trial *trial, gm_check *check,
                                      gemmill_error *error) {
    const gm_dataset *dataset = &trial->dataset;
    unsigned char *apart = malloc(dataset->block_bytes[GM_D]);
    if (!apart)
        return gm_no_memory(error);
    memcpy(apart, dataset->blocks[GM_D], dataset->block_bytes[GM_D]);
    gemmill_status status =
        gm_trial_run(trial, enqueue_in_place, &(gm_plan_run){plan, trial}, error);
    if (status == GEMMILL_OK) {
        status = compare_blocks(dataset, apart, error);
        check->wrong = status != GEMMILL_OK;
    }
    free(apart);
    return status;
}

gemmill_status gm_gemm_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error) {
    const gm_module *module =
        gm_plan_part_for(plan, trial->dataset.operands.size.axis[GM_M])->module;
    gm_sample sample;
    GM_TRY(gm_sample_create(&sample, &trial->dataset, module->config.tile, error));
    check->compared = sample.count;
    check->relative_error = gm_relative_error(&trial->dataset, &sample);
    gemmill_status status = gm_verify_sample(&trial->dataset, &sample, error);
    check->wrong = status != GEMMILL_OK;
    const gm_fusion *fusion = &plan->problem.fusion;
    if (status == GEMMILL_OK && fusion->add && !fusion->out_format && sample.count > 0)
        status = verify_in_place(plan, trial, check, error);
    if (status == GEMMILL_OK && peer)
        status = compare_with_peer(trial, &sample, peer, check, error);
    free(sample.probes);
    return status;
}
