/* What the harness asks of cuSPARSELt, verified by a stand-in that multiplies as its manual says.
 */
#include "tests/support/emulator.h"

#include <stdlib.h>
#include <string.h>

#include "gen/operations.h"
#include "harness/emulator/launch.h"
#include "harness/sparse_bench.h"
#include "harness/verify.h"
#include "reference/element.h"

typedef struct matrix {
    const gm_element *element;
    int64_t rows, columns, row_stride, column_stride;
} matrix;

typedef struct gemm {
    matrix a, b, d;
} gemm;

static struct {
    int live_objects, searches;
    bool refuses_plans, errs;
} stand_in;

static int describe_dense(const void *handle UNUSED, void *object, int64_t rows, int64_t columns,
                          int64_t stride, uint32_t alignment UNUSED, int type, int order) {
    int element = 0;
    while (gm_cuda_data_type(&gm_elements[element]) != type)
        element++;
    const bool by_rows = order == GM_CUSPARSE_ORDER_ROW;
    *(matrix *)object =
        (matrix){&gm_elements[element], rows, columns, by_rows ? stride : 1, by_rows ? 1 : stride};
    stand_in.live_objects++;
    return 0;
}

static int describe_sparse(const void *handle, void *object, int64_t rows, int64_t columns,
                           int64_t stride, uint32_t alignment, int type, int order,
                           int sparsity UNUSED) {
    return describe_dense(handle, object, rows, columns, stride, alignment, type, order);
}

static matrix operand(const matrix *given, int operation) {
    return operation == GM_CUSPARSE_OPERATION_TRANSPOSE
               ? (matrix){given->element, given->columns, given->rows, given->column_stride,
                          given->row_stride}
               : *given;
}

static int describe_gemm(const void *handle UNUSED, void *object, int on_a, int on_b, const void *a,
                         const void *b, const void *c UNUSED, const void *d, int compute UNUSED) {
    *(gemm *)object = (gemm){operand(a, on_a), operand(b, on_b), *(const matrix *)d};
    return 0;
}

static int select_algorithm(const void *handle UNUSED, void *object UNUSED,
                            const void *operation UNUSED, int algorithm UNUSED) {
    stand_in.live_objects++;
    return 0;
}

static int make_plan(const void *handle UNUSED, void *plan, const void *operation,
                     const void *algorithm UNUSED) {
    *(gemm *)plan = *(const gemm *)operation;
    stand_in.live_objects += !stand_in.refuses_plans;
    return stand_in.refuses_plans;
}

static int destroy(const void *object UNUSED) {
    stand_in.live_objects--;
    return 0;
}

static const char *name_error(int status UNUSED) {
    return "NOT_SUPPORTED";
}

static int size_workspace(const void *handle UNUSED, const void *plan UNUSED, size_t *bytes) {
    *bytes = 0;
    return 0;
}

/* Its compressed form is a copy. */
static int size_compressed(const void *handle UNUSED, const void *plan, size_t *bytes,
                           size_t *scratch) {
    const matrix *a = &((const gemm *)plan)->a;
    *bytes = (size_t)(a->rows * a->row_stride * a->element->bytes);
    *scratch = 0;
    return 0;
}

static double at(const matrix *self, const void *data, int64_t row, int64_t column) {
    return gm_decode(self->element,
                     gm_load_code(self->element, gm_host_pointer((uintptr_t)data),
                                  row * self->row_stride + column * self->column_stride));
}

static int compress(const void *handle, const void *plan, const void *dense, void *compressed,
                    void *scratch UNUSED, void *stream UNUSED) {
    const matrix *a = &((const gemm *)plan)->a;
    for (int64_t group = 0; group < a->rows * a->columns; group += 4) {
        int zeros = 0;
        for (int64_t i = group; i < group + 4; i++)
            zeros += at(a, dense, i / a->columns, i % a->columns) == 0;
        assert_in_range(zeros, 2, 4);
    }
    size_t bytes[2];
    size_compressed(handle, plan, &bytes[0], &bytes[1]);
    memcpy(gm_host_pointer((uintptr_t)compressed), gm_host_pointer((uintptr_t)dense), bytes[0]);
    return 0;
}

static int search(const void *handle UNUSED, void *plan UNUSED, const void *alpha UNUSED,
                  const void *a UNUSED, const void *b UNUSED, const void *beta UNUSED,
                  const void *c UNUSED, void *d UNUSED, void *workspace UNUSED,
                  void **streams UNUSED, int32_t count UNUSED) {
    stand_in.searches++;
    return 0;
}

static int multiply(const void *handle UNUSED, const void *plan, const void *alpha, const void *a,
                    const void *b, const void *beta UNUSED, const void *c UNUSED, void *d,
                    void *workspace UNUSED, void **streams UNUSED, int32_t count UNUSED) {
    const gemm *self = plan;
    for (int64_t i = 0; i < self->d.rows * self->d.columns; i++) {
        const int64_t row = i % self->d.rows;
        const int64_t column = i / self->d.rows;
        double sum = 0;
        for (int64_t k = stand_in.errs ? 4 : 0; k < self->a.columns; k++)
            sum += at(&self->a, a, row, k) * at(&self->b, b, k, column);
        gm_store_code(self->d.element, gm_host_pointer((uintptr_t)d),
                      row * self->d.row_stride + column * self->d.column_stride,
                      gm_encode(self->d.element, sum * *(const float *)alpha));
    }
    return 0;
}

static gm_cusparselt peer_on(const gemmill_context *context) {
    return (gm_cusparselt){.context = context,
                           .cusparseLtGetErrorName = name_error,
                           .cusparseLtDenseDescriptorInit = describe_dense,
                           .cusparseLtStructuredDescriptorInit = describe_sparse,
                           .cusparseLtMatDescriptorDestroy = destroy,
                           .cusparseLtMatmulDescriptorInit = describe_gemm,
                           .cusparseLtMatmulAlgSelectionInit = select_algorithm,
                           .cusparseLtMatmulAlgSelectionDestroy = destroy,
                           .cusparseLtMatmulPlanInit = make_plan,
                           .cusparseLtMatmulPlanDestroy = destroy,
                           .cusparseLtMatmulGetWorkspace = size_workspace,
                           .cusparseLtSpMMACompressedSize = size_compressed,
                           .cusparseLtSpMMACompress = compress,
                           .cusparseLtMatmulSearch = search,
                           .cusparseLtMatmul = multiply};
}

/* The dense trial must describe the same GEMM as the sparse one. */
static void assert_same_gemm(const gm_dataset *sparse, const gm_dataset *dense) {
    gm_sample samples[2];
    assert_ok(gm_sample_create(&samples[0], sparse, (const int[]){1, 1}, &test_error));
    assert_ok(gm_sample_create(&samples[1], dense, (const int[]){1, 1}, &test_error));
    for (int64_t i = 0; i < samples[0].count; i++)
        assert_true(samples[0].probes[i].expected.value == samples[1].probes[i].expected.value);
    free(samples[0].probes);
    free(samples[1].probes);
}

/* The peer's relative error, or -1 with the reason in test_error. */
static double peer_error(const char *text) {
    const gm_testbed testbed = {.context = open_emulator("sm_89")};
    const gm_cusparselt peer = peer_on(testbed.context);
    gm_problem problem;
    gm_trial trial;
    gm_sparse_baselines baselines = {0};
    double error = -1;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    assert_ok(gm_trial_open(&trial, testbed.context, &problem, gm_shape_largest(&problem.shape),
                            GM_RANDOM_DATA, false, &test_error));
    assert_ok(gm_sparse_baselines_open(&baselines, &testbed, &trial, &test_error));
    assert_same_gemm(&trial.dataset, &baselines.dense.dataset);
    const gemmill_status status =
        gm_sparse_baselines_add_peer(&baselines, &peer, 2, &error, &test_error);
    gm_sparse_baselines_close(&baselines);
    gm_trial_close(&trial);
    gemmill_close(testbed.context);
    assert_int_equal(stand_in.live_objects, 0);
    return status == GEMMILL_OK ? error : -1;
}

static const char plain[] = "op=gemm,m=8,n=48,k=32,a=bf16,b=bf16,sparse=1";

TEST(the_peer_searches_and_then_computes_our_gemm) {
    const char *const problems[] = {plain,
                                    "op=gemm,m=16,n=32,k=64,a=int8-row,b=int8-row,bias=1,sparse=1",
                                    "op=gemm,m=16,n=64,k=32,a=fp8-tensor,b=fp8-row,sparse=1"};
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        stand_in.searches = 0;
        const double error = peer_error(problems[i]);
        assert_true(error > 0 && error < 0x1p-8);
        assert_int_equal(stand_in.searches, 1);
    }
}

TEST(a_peer_that_refuses_or_errs_gets_no_time) {
    assert_true(peer_error("op=gemm,m=7,n=48,k=30,a=bf16,b=bf16,sparse=1") < 0);
    assert_contains(test_error.message, "M in multiples of 8, and N and K of 16");
    stand_in.errs = true;
    assert_true(peer_error(plain) < 0);
    assert_contains(test_error.message, "cuSPARSELt's own result is wrong");
    stand_in.refuses_plans = true;
    assert_true(peer_error(plain) < 0);
    assert_contains(test_error.message, "NOT_SUPPORTED");
    stand_in.errs = stand_in.refuses_plans = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peer_searches_and_then_computes_our_gemm),
        cmocka_unit_test(a_peer_that_refuses_or_errs_gets_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
