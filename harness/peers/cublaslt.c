/* cuBLASLt is column-major, so it computes D^T = B A^T: its "A" is our B. */
#include "harness/peers/cublaslt.h"

#include <stdlib.h>
#include <string.h>

#include "gen/gemm/pairs.h"
#include "harness/timer.h"

enum { TILE = 128, TILE_SCALE_MULTIPLE = 4 };

static const size_t workspace_bytes = GM_PEER_WORKSPACE_BYTES;

#define GM_FUNCTIONS gm_cublaslt
static const gm_symbol symbols[] = {GM_CUBLASLT_FUNCTIONS(GM_FUNCTION_SYMBOL)};

static const gm_library library = {
    .title = "cuBLASLt",
    .variable = "GEMMILL_CUBLASLT",
    .sonames = (const char *const[]){"libcublasLt.so.13", "libcublasLt.so.12", NULL},
    .remedy =
        "install it with 'pip install nvidia-cublas' or with the CUDA toolkit, and if need be set "
        "GEMMILL_CUBLASLT to the path of libcublasLt.so.13",
};

int gm_cuda_data_type(const gm_element *element) {
    static const int types[GM_ELEMENTS] = {
        [GM_BF16] = GM_CUDA_R_16BF,    [GM_FP16] = GM_CUDA_R_16F,     [GM_FP32] = GM_CUDA_R_32F,
        [GM_E4M3] = GM_CUDA_R_8F_E4M3, [GM_E5M2] = GM_CUDA_R_8F_E5M2, [GM_INT8] = GM_CUDA_R_8I};
    return types[element - gm_elements];
}

static gemmill_status check(const gm_cublaslt *peer, int result, gemmill_error *error) {
    return result == 0 ? GEMMILL_OK
                       : gm_fail(error, "cuBLASLt answers %s", peer->cublasLtGetStatusName(result));
}

gemmill_status gm_cublaslt_open(gm_cublaslt *peer, const gemmill_context *context,
                                gemmill_error *error) {
    *peer = (gm_cublaslt){.context = context};
    void *handle;
    GM_TRY(gm_library_open(&library, &handle, error));
    GM_TRY(gm_library_bind(&library, handle, symbols, GM_COUNT(symbols), peer, error));
    const int version = (int)peer->cublasLtGetVersion();
    peer->identity.version = (gm_version){version / 10000, version / 100 % 100};
    gm_append(peer->identity.name, sizeof peer->identity.name, "%s", gm_library_path(handle));
    if (!context)
        return GEMMILL_OK;
    GM_TRY(check(peer, peer->cublasLtCreate(&peer->handle), error));
    const gemmill_status status =
        context->backend->allocate(context->device, workspace_bytes, &peer->workspace, error);
    if (status != GEMMILL_OK)
        gm_cublaslt_close(peer);
    return status;
}

void gm_cublaslt_close(gm_cublaslt *peer) {
    if (!peer->handle)
        return;
    peer->cublasLtDestroy(peer->handle);
    peer->context->backend->release(peer->context->device, peer->workspace);
    peer->handle = NULL;
}

static gemmill_status set(const gm_matmul *matmul, int attribute, const void *value, size_t size,
                          gemmill_error *error) {
    return check(
        matmul->peer,
        matmul->peer->cublasLtMatmulDescSetAttribute(matmul->operation, attribute, value, size),
        error);
}

static gemmill_status set_int(const gm_matmul *matmul, int attribute, int32_t value,
                              gemmill_error *error) {
    return set(matmul, attribute, &value, sizeof value, error);
}

static gemmill_status point_at_scales_and_bias(const gm_matmul *matmul, const gm_operands *operands,
                                               gemmill_error *error) {
    static const struct {
        gm_buffer_id id;
        int attribute;
    } pointers[] = {{GM_B_SCALE, GM_CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
                    {GM_A_SCALE, GM_CUBLASLT_MATMUL_DESC_B_SCALE_POINTER},
                    {GM_BIAS, GM_CUBLASLT_MATMUL_DESC_BIAS_POINTER}};
    for (size_t i = 0; i < GM_COUNT(pointers); i++) {
        const gm_buffer *buffer = &operands->buffers[pointers[i].id];
        const uint64_t own = matmul->own_scales[pointers[i].id];
        const uint64_t address = own ? own : buffer->address;
        if (buffer->element)
            GM_TRY(set(matmul, pointers[i].attribute, &address, sizeof address, error));
    }
    return GEMMILL_OK;
}

/* Gives the peer a copy of some scales, with the shape and strides of `wanted`. A side of one scale
 * is repeated, and padding is zero. */
static gemmill_status copy_scales(gm_matmul *matmul, gm_buffer_id id, gm_buffer wanted,
                                  gemmill_error *error) {
    const gemmill_context *context = matmul->peer->context;
    const gm_buffer *given = &matmul->trial->dataset.operands.buffers[id];
    const float *from = matmul->trial->dataset.data[id];
    const size_t count =
        (size_t)gm_max(wanted.rows * wanted.row_stride, wanted.columns * wanted.column_stride);
    GM_TRY(context->backend->allocate(context->device, count * sizeof(float),
                                      &matmul->own_scales[id], error));
    float *scales = calloc(count, sizeof *scales);
    if (!scales)
        return gm_no_memory(error);
    for (int64_t row = 0; row < wanted.rows; row++)
        for (int64_t column = 0; column < wanted.columns; column++)
            scales[row * wanted.row_stride + column * wanted.column_stride] =
                from[row % given->rows * given->row_stride +
                     column % given->columns * given->column_stride];
    const gemmill_status status = context->backend->upload(context->device, matmul->own_scales[id],
                                                           scales, count * sizeof(float), error);
    free(scales);
    return status;
}

static gemmill_status set_mode(const gm_matmul *matmul, gm_buffer_id id, int mode,
                               gemmill_error *error) {
    return set_int(matmul,
                   id == GM_B_SCALE ? GM_CUBLASLT_MATMUL_DESC_A_SCALE_MODE
                                    : GM_CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                   mode, error);
}

/* It cannot mix a tensor's scale with rows' scales, so it gets that one once for each row. */
static gemmill_status use_row_scales(gm_matmul *matmul, gm_buffer_id id, const gm_format *format,
                                     int64_t rows, gemmill_error *error) {
    const gm_buffer repeated = {.rows = rows, .columns = 1, .row_stride = 1, .column_stride = 1};
    if (format->block_rows == 0)
        GM_TRY(copy_scales(matmul, id, repeated, error));
    return set_mode(matmul, id, GM_CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, error);
}

/* It reads 1x128 scales column-major, and 128x128 scales row-major with padded rows. A row's scale
 * is repeated to make the first kind, and a tensor's the second. */
static gemmill_status use_tile_scales(gm_matmul *matmul, gm_buffer_id id, const gm_format *format,
                                      int64_t rows, gemmill_error *error) {
    if (rows % TILE_SCALE_MULTIPLE != 0)
        return gm_fail(error, "cuBLASLt's 128-block mode needs M and N in multiples of %d",
                       TILE_SCALE_MULTIPLE);
    const bool is_128x128 = format->block_rows != 1;
    gm_buffer wanted = {.rows = is_128x128 ? gm_ceil_div(rows, TILE) : rows,
                        .columns =
                            gm_ceil_div(matmul->trial->dataset.operands.size.axis[GM_K], TILE)};
    wanted.row_stride = is_128x128 ? gm_round_up(wanted.columns, TILE_SCALE_MULTIPLE) : 1;
    wanted.column_stride = is_128x128 ? 1 : wanted.rows;
    GM_TRY(copy_scales(matmul, id, wanted, error));
    return set_mode(matmul, id,
                    is_128x128 ? GM_CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F
                               : GM_CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
                    error);
}

static gemmill_status use_scales(gm_matmul *matmul, gemmill_error *error) {
    const gm_format *a = matmul->trial->dataset.problem.a;
    const gm_format *b = matmul->trial->dataset.problem.b;
    const int64_t *size = matmul->trial->dataset.operands.size.axis;
    if (gm_pair_kind_of(&matmul->trial->dataset.problem) == GM_TILE_SCALED_PAIR) {
        GM_TRY(use_tile_scales(matmul, GM_A_SCALE, a, size[GM_M], error));
        GM_TRY(use_tile_scales(matmul, GM_B_SCALE, b, size[GM_N], error));
    } else if (a->block_rows == 1 || b->block_rows == 1) {
        GM_TRY(use_row_scales(matmul, GM_A_SCALE, a, size[GM_M], error));
        GM_TRY(use_row_scales(matmul, GM_B_SCALE, b, size[GM_N], error));
    }
    return GEMMILL_OK;
}

static bool is_column_major(const gm_buffer *buffer) {
    return buffer->column_stride > 1;
}

static gemmill_status set_layout(const gm_cublaslt *peer, void *layout, int attribute,
                                 const void *value, size_t size, gemmill_error *error) {
    return check(peer, peer->cublasLtMatrixLayoutSetAttribute(layout, attribute, value, size),
                 error);
}

/* To cuBLASLt, a row-major matrix is its own transpose. A stack of them is a strided batch. */
static gemmill_status describe_matrix(const gm_matmul *matmul, const gm_buffer *buffer,
                                      void **layout, gemmill_error *error) {
    const gm_cublaslt *peer = matmul->peer;
    const int32_t batch = (int32_t)gm_max(1, matmul->trial->dataset.problem.groups.count);
    const int64_t rows = buffer->rows / batch;
    const bool as_is = is_column_major(buffer);
    GM_TRY(
        check(peer,
              peer->cublasLtMatrixLayoutCreate(layout, gm_cuda_data_type(buffer->element),
                                               (uint64_t)(as_is ? rows : buffer->columns),
                                               (uint64_t)(as_is ? buffer->columns : rows),
                                               as_is ? buffer->column_stride : buffer->row_stride),
              error));
    if (batch == 1)
        return GEMMILL_OK;
    const int64_t stride = rows * buffer->row_stride;
    GM_TRY(set_layout(peer, *layout, GM_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch,
                      error));
    return set_layout(peer, *layout, GM_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                      sizeof stride, error);
}

static gemmill_status describe(gm_matmul *matmul, bool tensorwise, gm_activation activation,
                               gemmill_error *error) {
    const gm_cublaslt *peer = matmul->peer;
    const gm_problem *problem = &matmul->trial->dataset.problem;
    const gm_operands operands = gm_trial_operands(matmul->trial, 0);
    GM_TRY(check(
        peer,
        peer->cublasLtMatmulDescCreate(&matmul->operation, GM_CUBLAS_COMPUTE_32F, GM_CUDA_R_32F),
        error));
    if (!is_column_major(&operands.buffers[GM_B]))
        GM_TRY(set_int(matmul, GM_CUBLASLT_MATMUL_DESC_TRANSA, GM_CUBLAS_OP_T, error));
    if (is_column_major(&operands.buffers[GM_A]))
        GM_TRY(set_int(matmul, GM_CUBLASLT_MATMUL_DESC_TRANSB, GM_CUBLAS_OP_T, error));
    const int8_t fast = 1;
    if (problem->accumulation == GM_FAST)
        GM_TRY(set(matmul, GM_CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast, sizeof fast, error));
    if (!tensorwise)
        GM_TRY(use_scales(matmul, error));
    /* RELU_BIAS and GELU_BIAS are the unions of their parts. */
    const int epilogue = (problem->bias ? GM_CUBLASLT_EPILOGUE_BIAS : 0) |
                         (activation == GM_RELU ? GM_CUBLASLT_EPILOGUE_RELU
                          : activation          ? GM_CUBLASLT_EPILOGUE_GELU
                                                : 0);
    if (epilogue)
        GM_TRY(set_int(matmul, GM_CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue, error));
    if (problem->bias)
        GM_TRY(set_int(matmul, GM_CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
                       gm_cuda_data_type(problem->out), error));
    GM_TRY(point_at_scales_and_bias(matmul, &operands, error));
    GM_TRY(describe_matrix(matmul, &operands.buffers[GM_A], &matmul->a, error));
    GM_TRY(describe_matrix(matmul, &operands.buffers[GM_B], &matmul->b, error));
    return describe_matrix(matmul, &operands.buffers[GM_D], &matmul->d, error);
}

/* Keeps those of the heuristic's answers that really launch. */
static gemmill_status list_algorithms(gm_matmul *matmul, gemmill_error *error) {
    const gm_cublaslt *peer = matmul->peer;
    void *preference;
    GM_TRY(check(peer, peer->cublasLtMatmulPreferenceCreate(&preference), error));
    gm_lt_heuristic offered[GM_PEER_ALGORITHMS];
    int count = 0;
    int result = peer->cublasLtMatmulPreferenceSetAttribute(
        preference, GM_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
        sizeof workspace_bytes);
    if (result == 0)
        result = peer->cublasLtMatmulAlgoGetHeuristic(peer->handle, matmul->operation, matmul->b,
                                                      matmul->a, matmul->d, matmul->d, preference,
                                                      GM_PEER_ALGORITHMS, offered, &count);
    peer->cublasLtMatmulPreferenceDestroy(preference);
    GM_TRY(check(peer, result, error));
    for (int i = 0; i < count; i++) {
        matmul->chosen = matmul->algorithm_count;
        matmul->algorithms[matmul->chosen] = offered[i];
        matmul->algorithm_count += gm_matmul_enqueue(NULL, 0, matmul, NULL) == GEMMILL_OK;
    }
    matmul->chosen = 0;
    if (matmul->algorithm_count == 0)
        return gm_fail(error, "cuBLASLt has no algorithm for it");
    return peer->context->backend->synchronize(peer->context->device, error);
}

bool gm_cublaslt_knows(const gm_problem *problem) {
    const gm_pair_kind kind = gm_pair_kind_of(problem);
    /* Its batches are asked only for what needs no scales or bias of each group's own. */
    if (problem->groups.count &&
        (problem->groups.grouping != GM_BATCHED || problem->a->scale || problem->bias))
        return false;
    if (gm_is_fused(&problem->fusion))
        return false;
    return kind == GM_PLAIN_PAIR || kind == GM_TILE_SCALED_PAIR;
}

gemmill_status gm_matmul_open(gm_matmul *matmul, const gm_cublaslt *peer, const gm_trial *trial,
                              bool tensorwise, gemmill_error *error) {
    return gm_matmul_open_activated(matmul, peer, trial, tensorwise, GM_NO_ACTIVATION, error);
}

gemmill_status gm_matmul_open_activated(gm_matmul *matmul, const gm_cublaslt *peer,
                                        const gm_trial *trial, bool tensorwise,
                                        gm_activation activation, gemmill_error *error) {
    *matmul = (gm_matmul){.peer = peer, .trial = trial};
    if (activation > GM_GELU_TANH)
        return gm_fail(error, "cuBLASLt's only activations are ReLU and GELU");
    const int64_t *size = trial->dataset.operands.size.axis;
    if (size[GM_M] == 0 || size[GM_N] == 0 || size[GM_K] == 0)
        return gm_fail(error, "cuBLASLt is not asked for an empty GEMM");
    if (trial->dataset.problem.a->element->class == GM_CLASS_INT8)
        return gm_fail(error, "cuBLASLt has no int8 GEMM with scales");
    if (!gm_cublaslt_knows(&trial->dataset.problem))
        return gm_fail(error, "cuBLASLt is not asked for a GEMM of these formats");
    gemmill_status status = describe(matmul, tensorwise, activation, error);
    if (status == GEMMILL_OK)
        status = list_algorithms(matmul, error);
    if (status != GEMMILL_OK)
        gm_matmul_close(matmul);
    return status;
}

void gm_matmul_close(gm_matmul *matmul) {
    const gm_cublaslt *peer = matmul->peer;
    if (!peer)
        return;
    void *const layouts[] = {matmul->a, matmul->b, matmul->d};
    for (size_t i = 0; i < GM_COUNT(layouts); i++)
        if (layouts[i])
            peer->cublasLtMatrixLayoutDestroy(layouts[i]);
    if (matmul->operation)
        peer->cublasLtMatmulDescDestroy(matmul->operation);
    for (int id = 0; id < GM_BUFFERS; id++)
        if (matmul->own_scales[id])
            peer->context->backend->release(peer->context->device, matmul->own_scales[id]);
    *matmul = (gm_matmul){0};
}

gemmill_status gm_matmul_enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const gm_matmul *matmul = user;
    const gm_cublaslt *peer = matmul->peer;
    const gm_operands operands = gm_trial_operands(matmul->trial, index);
    GM_TRY(point_at_scales_and_bias(matmul, &operands, error));
    const float one = 1;
    const float zero = 0;
    void *d = gm_device_pointer(operands.buffers[GM_D].address);
    return check(peer,
                 peer->cublasLtMatmul(peer->handle, matmul->operation, &one,
                                      gm_device_pointer(operands.buffers[GM_B].address), matmul->b,
                                      gm_device_pointer(operands.buffers[GM_A].address), matmul->a,
                                      &zero, d, matmul->d, d, matmul->d,
                                      matmul->algorithms[matmul->chosen].algorithm,
                                      gm_device_pointer(peer->workspace), workspace_bytes, stream),
                 error);
}

gemmill_status gm_matmul_choose_fastest(gm_matmul *matmul, const gm_neighbour *neighbour,
                                        gemmill_error *error) {
    if (matmul->algorithm_count == 1)
        return GEMMILL_OK;
    gm_matmul variants[GM_PEER_ALGORITHMS];
    gm_contender contenders[GM_PEER_ALGORITHMS];
    for (int i = 0; i < matmul->algorithm_count; i++) {
        variants[i] = *matmul;
        variants[i].chosen = i;
        contenders[i] = (gm_contender){.enqueue = gm_matmul_enqueue, .user = &variants[i]};
    }
    bool disturbed;
    const gm_timing timing = {.period = matmul->trial->copies,
                              .rounds = 5,
                              .graph_seconds = 1e-3,
                              .neighbour = neighbour};
    GM_TRY(gm_time(matmul->peer->context, timing, contenders, matmul->algorithm_count, &disturbed,
                   error));
    for (int i = 0; i < matmul->algorithm_count; i++)
        if (contenders[i].seconds < contenders[matmul->chosen].seconds)
            matmul->chosen = i;
    return GEMMILL_OK;
}
