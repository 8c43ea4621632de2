#include "harness/peers/bare_read.h"

#include "harness/loose_module.h"

enum { THREADS = 512, BLOCKS_PER_SM = 2, WORD_BYTES = 16 };

/* Where the GPU allows, it uses programmatic dependent launch, as the GEMM kernels do. The
 * store is there only to keep the loads alive. */
const char gm_bare_read_source[] =
    "extern \"C\" __global__ void __launch_bounds__(512, 2) bare_read(\n"
    "    const uint4 *weights, long long split, const uint4 *indices, long long count,\n"
    "    unsigned char *sink) {\n"
    "    const long long threads = gridDim.x * 512;\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "    asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n"
    "    asm volatile(\"griddepcontrol.launch_dependents;\");\n"
    "#endif\n"
    "    unsigned folded = 0;\n"
    "    for (long long i = blockIdx.x * 512 + threadIdx.x; i < count; i += 8 * threads) {\n"
    "        uint4 words[8] = {};\n"
    "        for (int j = 0; j < 8; j++)\n"
    "            if (const long long at = i + j * threads; at < count)\n"
    "                words[j] = (at < split ? weights : indices - split)[at];\n"
    "        for (int j = 0; j < 8; j++)\n"
    "            folded ^= words[j].x ^ words[j].y ^ words[j].z ^ words[j].w;\n"
    "    }\n"
    "    if (folded == 0x9e3779b9)\n"
    "        *sink = 0;\n"
    "}\n";

gemmill_status gm_bare_read_open(gm_bare_read *read, gemmill_context *context,
                                 gemmill_error *error) {
    *read = (gm_bare_read){.context = context};
    read->module.launch = (gm_launch){
        .step_count = 1,
        .steps = {{.kernel = "bare_read",
                   .threads = THREADS,
                   .cluster_blocks = 1,
                   .dependent_launch = gm_gpu_architecture(&context->gpu)->dependent_launch}}};
    return gm_loose_module_load(&read->module, context, gm_bare_read_source, error);
}

void gm_bare_read_close(gm_bare_read *read) {
    gm_loose_module_unload(&read->module, read->context);
}

/* The aligned words that lie wholly within a buffer, which leaves out at most 15 bytes at each end.
 */
static int64_t find_words(const gm_buffer *buffer, int64_t *first) {
    const int64_t start = (int64_t)buffer->address;
    *first = gm_round_up(start, WORD_BYTES);
    return gm_max(0, start + (int64_t)gm_buffer_bytes(buffer) - *first) / WORD_BYTES;
}

gemmill_status gm_bare_read_launch(const gm_bare_read *read, const gm_buffer *weights,
                                   const gm_buffer *indices, uint64_t sink, void *stream,
                                   gemmill_error *error) {
    const gemmill_context *context = read->context;
    int64_t first, first_index;
    int64_t split = find_words(weights, &first);
    int64_t count = split + find_words(indices, &first_index);
    void *arguments[] = {&first, &split, &first_index, &count, &sink};
    return context->backend->launch(
        context->device, read->module.functions[0], &read->module.launch.steps[0],
        (uint32_t)(BLOCKS_PER_SM * context->gpu.sms), arguments, stream, error);
}

gemmill_status gm_bare_read_enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const gm_bare_read *read = user;
    gm_operands operands = gm_trial_operands(read->trial, index);
    gm_buffer *weights = &operands.buffers[GM_B];
    weights->rows -= read->idle_groups * operands.size.axis[GM_N];
    return gm_bare_read_launch(read, weights, &operands.buffers[GM_B_INDICES],
                               operands.buffers[GM_D].address, stream, error);
}
