/* A transformer's gated MLP, with its norm and its residual, in three kernels:
 *
 *     x += down(silu(gate(rmsnorm(x))) * up(rmsnorm(x)))
 *
 *     cc gated_mlp.c $(pkg-config --cflags --libs gemmill) \
 *         -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart */
#include <cuda_runtime_api.h>
#include <gemmill.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const size_t most_tokens = 32, hidden = 256, inner = 512;

/* Only FP8 passes between them. The gate-up weight has the gate's rows, and then up's. */
static const char *const norm_problem =
    "op=cast,rows=1..32,cols=256,format=fp8-row,prologue=rmsnorm,weight=1";
static const char *const gate_up_problem =
    "op=gemm,m=1..32,n=1024,k=256,a=fp8-row,b=fp8-row,activation=swiglu,out-format=fp8-1x128";
static const char *const down_problem = "op=gemm,m=1..32,n=256,k=512,a=fp8-1x128,b=fp8-row,add=1";

static void require(int holds, const char *message) {
    if (!holds) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void *allocate(size_t bytes) {
    void *data = NULL;
    require(cudaMalloc(&data, bytes) == cudaSuccess, "out of memory");
    return data;
}

/* Sets `count` elements on the device, each of `size` bytes, to `*value`. Returns `data`. */
static void *fill(void *data, size_t count, const void *value, size_t size) {
    char *copies = (char *)malloc(count * size);
    require(copies != NULL, "out of memory");
    for (size_t i = 0; i < count; i++)
        memcpy(copies + i * size, value, size);
    cudaMemcpy(data, copies, count * size, cudaMemcpyHostToDevice);
    free(copies);
    return data;
}

static void *filled(size_t count, const void *value, size_t size) {
    return fill(allocate(count * size), count, value, size);
}

/* The fields that are left zero mean dense rows. */
static gemmill_buffer dense(const char *name, const void *data) {
    gemmill_buffer buffer;
    memset(&buffer, 0, sizeof buffer);
    buffer.name = name;
    buffer.data = data;
    return buffer;
}

static gemmill_plan *plan(gemmill_context *context, const char *problem) {
    gemmill_error error = {GEMMILL_OK, ""};
    gemmill_plan *made = NULL;
    require(gemmill_plan_create(context, problem, NULL, &made, &error) == GEMMILL_OK,
            error.message);
    return made;
}

static void launch(const gemmill_plan *step, int64_t tokens, const gemmill_buffer *buffers,
                   size_t count) {
    gemmill_error error = {GEMMILL_OK, ""};
    require(gemmill_launch(step, &tokens, 1, buffers, count, NULL, &error) == GEMMILL_OK,
            error.message);
}

static float read_bf16(const uint16_t *element) {
    uint16_t upper = 0;
    cudaMemcpy(&upper, element, sizeof upper, cudaMemcpyDeviceToHost);
    require(cudaPeekAtLastError() == cudaSuccess, cudaGetErrorString(cudaPeekAtLastError()));
    const uint32_t bits = (uint32_t)upper << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

int main(void) {
    gemmill_error error = {GEMMILL_OK, ""};
    gemmill_context *context;
    require(gemmill_open(NULL, &context, &error) == GEMMILL_OK, error.message);
    gemmill_plan *norm = plan(context, norm_problem);
    gemmill_plan *gate_up = plan(context, gate_up_problem);
    gemmill_plan *down = plan(context, down_problem);

    /* x is all 3, so its norm is all 1. Every weight's code is 1, and the scales make the gate 2,
     * up 0.5, and down a mean. So x becomes 3 + silu(2) * 0.5 = 3.88, rounded to bf16. */
    const uint8_t e4m3_one = 0x38;
    const uint16_t bf16_one = 0x3f80;
    const uint16_t bf16_three = 0x4040;
    const float gate_scale = 2.0F / (float)hidden;
    const float up_scale = 0.5F / (float)hidden;
    const float down_scale = 1.0F / (float)inner;
    uint16_t *x = (uint16_t *)filled(most_tokens * hidden, &bf16_three, sizeof bf16_three);
    void *norm_weight = filled(hidden, &bf16_one, sizeof bf16_one);
    void *gate_up_codes = filled(2 * inner * hidden, &e4m3_one, 1);
    float *gate_up_scales = (float *)filled(2 * inner, &gate_scale, sizeof(float));
    fill(gate_up_scales + inner, inner, &up_scale, sizeof(float));
    void *down_codes = filled(hidden * inner, &e4m3_one, 1);
    void *down_scales = filled(hidden, &down_scale, sizeof(float));

    void *normed = allocate(most_tokens * hidden);
    void *normed_scales = allocate(most_tokens * sizeof(float));
    void *gated = allocate(most_tokens * inner);
    void *gated_scales = allocate(most_tokens * (inner / 128) * sizeof(float));

    const gemmill_buffer norm_buffers[] = {dense("x", x), dense("weight", norm_weight),
                                           dense("q", normed), dense("q.scale", normed_scales)};
    const gemmill_buffer gate_up_buffers[] = {
        dense("a", normed),        dense("a.scale", normed_scales),
        dense("b", gate_up_codes), dense("b.scale", gate_up_scales),
        dense("d", gated),         dense("d.scale", gated_scales)};
    /* C is D itself, so the result is added to x in place. */
    const gemmill_buffer down_buffers[] = {dense("a", gated),      dense("a.scale", gated_scales),
                                           dense("b", down_codes), dense("b.scale", down_scales),
                                           dense("c", x),          dense("d", x)};

    const int64_t tokens = 5;
    launch(norm, tokens, norm_buffers, COUNT(norm_buffers));
    launch(gate_up, tokens, gate_up_buffers, COUNT(gate_up_buffers));
    launch(down, tokens, down_buffers, COUNT(down_buffers));
    printf("The last element of x is %g\n", read_bf16(x + tokens * hidden - 1));

    void *const allocations[] = {x,          norm_weight, gate_up_codes, gate_up_scales,
                                 down_codes, down_scales, normed,        normed_scales,
                                 gated,      gated_scales};
    for (size_t i = 0; i < COUNT(allocations); i++)
        cudaFree(allocations[i]);
    gemmill_plan_destroy(norm);
    gemmill_plan_destroy(gate_up);
    gemmill_plan_destroy(down);
    gemmill_close(context);
    return 0;
}
