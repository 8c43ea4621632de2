/* The backward pass of an RMSNorm. One plan gives the gradients of the input and of the weight, and
 * the two casts of the first that the linear layer before the norm needs for its own gradients.
 *
 *     cc norm_gradient.c $(pkg-config --cflags --libs gemmill) \
 *         -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart */
#include <cuda_runtime_api.h>
#include <gemmill.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TOKENS = 16, FEATURES = 256, ELEMENTS = TOKENS * FEATURES, MOST_BUFFERS = 16 };

static const char *const problem =
    "op=cast,rows=16,cols=256,prologue=rmsnorm,weight=1,backward=1,format=fp8-row,both=1";

static void require(int holds, const char *message) {
    if (!holds) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void *data_of(const gemmill_buffer *buffers, const char *name) {
    while (buffers->name && strcmp(buffers->name, name) != 0)
        buffers++;
    require(buffers->name != NULL, "the plan has no such buffer");
    return (void *)buffers->data;
}

static void fill_bf16(void *data, size_t count, uint16_t bits) {
    uint16_t values[ELEMENTS];
    for (size_t i = 0; i < count; i++)
        values[i] = bits;
    cudaMemcpy(data, values, count * sizeof bits, cudaMemcpyHostToDevice);
}

int main(void) {
    gemmill_error error = {GEMMILL_OK, ""};
    gemmill_context *context;
    gemmill_plan *plan;
    require(gemmill_open(NULL, &context, &error) == GEMMILL_OK, error.message);
    require(gemmill_plan_create(context, problem, NULL, &plan, &error) == GEMMILL_OK,
            error.message);

    /* It reads x, weight and dy. It writes y, dweight, q, qt, their scales and a workspace. */
    const size_t count = gemmill_plan_buffer_count(plan);
    gemmill_buffer_info infos[MOST_BUFFERS];
    gemmill_buffer buffers[MOST_BUFFERS];
    memset(buffers, 0, sizeof buffers);
    for (size_t i = 0; i < count; i++) {
        void *data = NULL;
        require(gemmill_plan_buffer(plan, NULL, 0, i, &infos[i], &error) == GEMMILL_OK,
                error.message);
        require(cudaMalloc(&data, (size_t)infos[i].bytes) == cudaSuccess, "out of memory");
        buffers[i].name = infos[i].name;
        buffers[i].data = data;
    }

    /* x is all 3, so its norm is all 1. dy is all 0.5, so the weight's gradient is 16 * 0.5. */
    fill_bf16(data_of(buffers, "x"), ELEMENTS, 0x4040);
    fill_bf16(data_of(buffers, "weight"), FEATURES, 0x3f80);
    fill_bf16(data_of(buffers, "dy"), ELEMENTS, 0x3f00);
    require(gemmill_launch(plan, NULL, 0, buffers, count, NULL, &error) == GEMMILL_OK,
            error.message);

    float first = 0;
    cudaMemcpy(&first, data_of(buffers, "dweight"), sizeof first, cudaMemcpyDeviceToHost);
    require(cudaPeekAtLastError() == cudaSuccess, cudaGetErrorString(cudaPeekAtLastError()));
    printf("The first element of the weight's gradient is %.3f\n", first);

    for (size_t i = 0; i < count; i++)
        cudaFree((void *)buffers[i].data);
    gemmill_plan_destroy(plan);
    gemmill_close(context);
    return 0;
}
