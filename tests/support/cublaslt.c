#include "tests/support/cublaslt.h"

#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "harness/emulator/launch.h"
#include "reference/element.h"

test_peer_state test_peer;

typedef struct matrix {
    const gm_element *element;
    int64_t rows, columns, stride;
    int32_t batch;
    int64_t batch_stride;
} matrix;

/* An operation is two of these, for A and B. */
typedef struct operand {
    int32_t transposed, scale_mode;
    uint64_t scales;
} operand;

static int create_operation(void **operation, int compute UNUSED, int scale UNUSED) {
    *operation = calloc(2, sizeof(operand));
    return 0;
}

static int create_preference(void **preference) {
    return create_operation(preference, 0, 0);
}

static int destroy(void *object) {
    free(object);
    return 0;
}

static int set_attribute(void *object, int attribute, const void *value, size_t size) {
    if (attribute == GM_CUBLASLT_MATMUL_DESC_EPILOGUE) {
        const int32_t epilogue = *(const int32_t *)value;
        if (test_peer.refuses_activations && epilogue != GM_CUBLASLT_EPILOGUE_BIAS)
            return 1;
        test_peer.epilogues |= epilogue;
    }
    operand *a = object;
    operand *b = a + 1;
    const struct {
        int attribute;
        void *place;
    } kept[] = {
        {GM_CUBLASLT_MATMUL_DESC_TRANSA, &a->transposed},
        {GM_CUBLASLT_MATMUL_DESC_TRANSB, &b->transposed},
        {GM_CUBLASLT_MATMUL_DESC_A_SCALE_MODE, &a->scale_mode},
        {GM_CUBLASLT_MATMUL_DESC_B_SCALE_MODE, &b->scale_mode},
        {GM_CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &a->scales},
        {GM_CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &b->scales},
    };
    for (size_t i = 0; i < GM_COUNT(kept); i++)
        if (kept[i].attribute == attribute)
            memcpy(kept[i].place, value, size);
    return 0;
}

static int create_layout(void **layout, int type, uint64_t rows, uint64_t columns, int64_t stride) {
    assert_true(stride >= (int64_t)rows);
    test_peer.fp8_layouts += type != GM_CUDA_R_16BF;
    const matrix made = {&gm_elements[type == GM_CUDA_R_16BF ? GM_BF16 : GM_E4M3],
                         (int64_t)rows,
                         (int64_t)columns,
                         stride,
                         1,
                         0};
    return (int)gm_duplicate(&made, sizeof made, layout, NULL);
}

static int set_batch(void *layout, int attribute, const void *value, size_t size) {
    matrix *self = layout;
    const bool counts = attribute == GM_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT;
    assert_int_equal(size, counts ? sizeof self->batch : sizeof self->batch_stride);
    memcpy(counts ? (void *)&self->batch : &self->batch_stride, value, size);
    return 0;
}

static int suggest(void *handle UNUSED, void *operation UNUSED, void *a UNUSED, void *b UNUSED,
                   void *c UNUSED, void *d UNUSED, void *preference UNUSED, int most UNUSED,
                   gm_lt_heuristic *results, int *count) {
    *results = (gm_lt_heuristic){0};
    *count = 1;
    return 0;
}

/* Both FP8 operands have K down their columns. */
static double scale_at(const operand *side, const matrix *layout, int64_t k, int64_t column) {
    const float *scales = gm_host_pointer(side->scales);
    assert_true((uintptr_t)scales % 16 == 0 && side->scale_mode != 0);
    if (side->scale_mode == GM_CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F)
        return scales[k / 128 * layout->columns + column];
    if (side->scale_mode == GM_CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F)
        return scales[column / 128 * gm_round_up(gm_ceil_div(layout->rows, 128), 4) + k / 128];
    return scales[column];
}

/* Of op(A) or op(B). */
static double value_at(const operand *side, const matrix *layout, const void *data, int64_t batch,
                       int64_t row, int64_t column) {
    const int64_t down = side->transposed ? column : row;
    const int64_t across = side->transposed ? row : column;
    assert_true(down < layout->rows && across < layout->columns);
    const gm_element *element = layout->element;
    const double value = gm_decode(
        element, gm_load_code(element, gm_host_pointer((uintptr_t)data),
                              batch * layout->batch_stride + across * layout->stride + down));
    return gm_is_fp8(element) ? value * scale_at(side, layout, down, across) : value;
}

static int multiply(void *handle UNUSED, void *operation, const void *alpha UNUSED, const void *a,
                    void *a_layout, const void *b, void *b_layout, const void *beta UNUSED,
                    const void *c UNUSED, void *c_layout UNUSED, void *d, void *d_layout,
                    const void *algorithm UNUSED, void *workspace UNUSED,
                    size_t workspace_bytes UNUSED, void *stream UNUSED) {
    const operand *sides = operation;
    const matrix *first = a_layout;
    const matrix *result = d_layout;
    test_peer.bf16_products += first->element == &gm_elements[GM_BF16];
    for (int64_t i = 0; !test_peer.idle && i < result->rows * result->columns * result->batch;
         i++) {
        const int64_t row = i % result->rows;
        const int64_t column = i / result->rows % result->columns;
        const int64_t batch = i / result->rows / result->columns;
        double sum = 0;
        for (int64_t k = 0; k < (sides[0].transposed ? first->rows : first->columns); k++)
            sum += value_at(&sides[0], first, a, batch, row, k) *
                   value_at(&sides[1], b_layout, b, batch, k, column);
        gm_store_code(result->element, gm_host_pointer((uintptr_t)d),
                      batch * result->batch_stride + column * result->stride + row,
                      gm_encode(result->element, sum));
    }
    return 0;
}

static const char *status_name(int status UNUSED) {
    return "CUBLAS_STATUS_NOT_SUPPORTED";
}

gm_cublaslt test_peer_on(const gemmill_context *context) {
    test_peer = (test_peer_state){0};
    return (gm_cublaslt){.context = context,
                         .cublasLtGetStatusName = status_name,
                         .cublasLtMatmulDescCreate = create_operation,
                         .cublasLtMatmulDescDestroy = destroy,
                         .cublasLtMatmulDescSetAttribute = set_attribute,
                         .cublasLtMatrixLayoutCreate = create_layout,
                         .cublasLtMatrixLayoutDestroy = destroy,
                         .cublasLtMatrixLayoutSetAttribute = set_batch,
                         .cublasLtMatmulPreferenceCreate = create_preference,
                         .cublasLtMatmulPreferenceDestroy = destroy,
                         .cublasLtMatmulPreferenceSetAttribute = set_attribute,
                         .cublasLtMatmulAlgoGetHeuristic = suggest,
                         .cublasLtMatmul = multiply};
}
