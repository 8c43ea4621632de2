#include "tests/packed/checks.h"

#include <math.h>

#include "reference/operand.h"
#include "tests/support/job.h"

static test_job open_verified(gemmill_context *context, const char *operation, const char *keys,
                              gm_data_kind kind) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=%s,%s", operation, keys);
    test_job job = test_job_open(context, text.text, NULL, kind);
    test_job_verify(&job);
    return job;
}

static gm_operand operand_of(const test_job *job, gm_buffer_id id) {
    const gm_dataset *dataset = &job->trial.dataset;
    return gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, id);
}

static uint32_t scale_code(const gm_operand *operand, int64_t row, int64_t column) {
    return gm_load_code(operand->format->scale, operand->scale_data,
                        gm_operand_scale_index(operand, row, column));
}

static double value_at(const gm_operand *operand, int64_t row, int64_t column) {
    return (gm_decode(operand->format->element, gm_operand_code(operand, row, column)) -
            gm_operand_zero(operand, row, column)) *
           gm_operand_scale(operand, row, column);
}

static gemmill_status read_verdict(const test_job *pack) {
    const uint64_t address = gm_trial_operands(&pack->trial, 0).buffers[GM_VERDICT].address;
    return gemmill_read_verdict(pack->plan, gm_device_pointer(address), &test_error);
}

static void compare_forms(const test_job *pack, const test_job *unpack) {
    const gm_operand source = operand_of(pack, GM_Q);
    const gm_operand packed = operand_of(pack, GM_B);
    const gm_operand back = operand_of(unpack, GM_Q);
    const float *row_scales = pack->trial.dataset.data[GM_B_TENSOR_SCALE];
    for (int64_t i = 0; i < source.codes.rows * source.k; i++) {
        const int64_t row = i / source.k;
        const int64_t column = i % source.k;
        const double value = value_at(&source, row, column);
        assert_true(isnan(value) ||
                    value == value_at(&packed, row, column) * (row_scales ? row_scales[row] : 1));
        assert_int_equal(gm_operand_code(&back, row, column),
                         gm_operand_code(&source, row, column));
        assert_int_equal(scale_code(&back, row, column), scale_code(&source, row, column));
        assert_true(gm_operand_zero(&back, row, column) == gm_operand_zero(&source, row, column));
    }
}

void test_check_round_trip(gemmill_context *context, const char *keys, const char *config UNUSED) {
    test_job pack = open_verified(context, "pack", keys, GM_EXACT_DATA);
    test_job unpack = open_verified(context, "unpack", keys, GM_EXACT_DATA);
    test_job_close(&pack);
    test_job_close(&unpack);

    pack = open_verified(context, "pack", keys, GM_RANDOM_DATA);
    unpack = open_verified(context, "unpack", keys, GM_RANDOM_DATA);
    const gm_dataset *packed = &pack.trial.dataset;
    if (packed->data[GM_VERDICT])
        assert_ok(read_verdict(&pack));
    static const gm_buffer_id weights[] = {GM_B, GM_B_SCALE, GM_B_TENSOR_SCALE};
    for (size_t i = 0; i < GM_COUNT(weights) && packed->data[weights[i]]; i++)
        memcpy(unpack.trial.dataset.data[weights[i]], packed->data[weights[i]],
               gm_buffer_bytes(&packed->operands.buffers[weights[i]]));
    test_job_verify(&unpack);
    compare_forms(&pack, &unpack);
    test_job_close(&pack);
    test_job_close(&unpack);
}

/* Gives the three first blocks of row 2 these scales, and fills the middle one with that byte. */
static gemmill_status pack_row(test_job *pack, const uint8_t scales[3], int middle) {
    const gm_operand q = operand_of(pack, GM_Q);
    uint8_t *codes = (uint8_t *)pack->trial.dataset.data[GM_Q] + 2 * q.codes.row_stride;
    memset(codes, 0, (size_t)q.codes.columns);
    for (int64_t block = 0; block < 3; block++) {
        memset(codes + block * GM_CHUNK_BYTES, block == 1 ? middle : 0x71, GM_CHUNK_BYTES);
        ((uint8_t *)pack->trial.dataset
             .data[GM_Q_SCALE])[gm_operand_scale_index(&q, 2, block * GM_CHUNK_CODES)] =
            scales[block];
    }
    test_job_verify(pack);
    const gemmill_status status = read_verdict(pack);
    const float *row_scales = pack->trial.dataset.data[GM_B_TENSOR_SCALE];
    assert_true(!isnan(row_scales[2]) == (status == GEMMILL_OK));
    return status;
}

void test_check_span(gemmill_context *context, const char *keys, const char *config UNUSED) {
    test_job pack = open_verified(context, "pack", keys, GM_RANDOM_DATA);
    assert_ok(pack_row(&pack, (uint8_t[]){120, 119, 130}, 0x10));
    assert_error(pack_row(&pack, (uint8_t[]){120, 118, 130}, 0x10), GEMMILL_INVALID,
                 "row 2, column 32");
    assert_error(pack_row(&pack, (uint8_t[]){3, 118, 130}, 0x10), GEMMILL_INVALID,
                 "row 2, column 0");
    assert_error(pack_row(&pack, (uint8_t[]){120, 255, 130}, 0x10), GEMMILL_INVALID,
                 "row 2, column 32");
    assert_ok(pack_row(&pack, (uint8_t[]){120, 0, 130}, 0x88));
    assert_ok(pack_row(&pack, (uint8_t[]){120, 255, 130}, 0x80));
    assert_ok(pack_row(&pack, (uint8_t[]){0, 11, 5}, 0x10));
    test_job_close(&pack);
}
