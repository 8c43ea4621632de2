#include "harness/peers/elementwise.h"

#include "harness/loose_module.h"

enum { WORD_BYTES = 16, THREADS = 256, WORDS = 2 };

/* GELU has the tanh form, as in cuBLASLt's epilogue. With the hardware's tanh, every activation is
 * bound by memory. */
static const char activations[] =
    "__device__ float times_cdf(float x, float u) {\n"
    "    asm(\"tanh.approx.f32 %0, %0;\" : \"+f\"(u));\n"
    "    return fmaf(0.5f * x, u, 0.5f * x);\n"
    "}\n"
    "__device__ float relu(float x) { return fmaxf(x, 0.f); }\n"
    "__device__ float silu(float x) { return times_cdf(x, 0.5f * x); }\n"
    "__device__ float gelu(float x) {\n"
    "    return times_cdf(x, x * fmaf(0.0356774081f, x * x, 0.797884561f));\n"
    "}\n";

/* Each rewrites 32 bits. */
static const char rewrite_fp32[] = "__device__ void rewrite(unsigned &bits) {\n"
                                   "    bits = __float_as_uint(ACTIVATE(__uint_as_float(bits)));\n"
                                   "}\n";
static const char rewrite_bf16[] =
    "__device__ void rewrite(unsigned &bits) {\n"
    "    const float low = __uint_as_float(bits << 16), high = __uint_as_float(bits & ~0xFFFFu);\n"
    "    asm(\"cvt.rn.bf16x2.f32 %0, %1, %2;\"\n"
    "        : \"=r\"(bits) : \"f\"(ACTIVATE(high)), \"f\"(ACTIVATE(low)));\n"
    "}\n";
static const char rewrite_fp16[] =
    "__device__ void rewrite(unsigned &bits) {\n"
    "    float low, high;\n"
    "    asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(low) : \"h\"((unsigned short)bits));\n"
    "    asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(high) : \"h\"((unsigned short)(bits >> 16)));\n"
    "    asm(\"cvt.rn.f16x2.f32 %0, %1, %2;\"\n"
    "        : \"=r\"(bits) : \"f\"(ACTIVATE(high)), \"f\"(ACTIVATE(low)));\n"
    "}\n";

/* It starts while the GEMM ends, where the GPU has programmatic dependent launch. */
static const char kernel_source[] =
    "extern \"C\" __global__ void __launch_bounds__(THREADS) activate(uint4 *d, long long count) "
    "{\n"
    "    const long long first = (long long)blockIdx.x * WORDS * THREADS + threadIdx.x;\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "    asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n"
    "    asm volatile(\"griddepcontrol.launch_dependents;\");\n"
    "#endif\n"
    "    uint4 words[WORDS] = {};\n"
    "    for (int i = 0; i < WORDS; i++)\n"
    "        if (first + i * THREADS < count) words[i] = d[first + i * THREADS];\n"
    "    for (int i = 0; i < WORDS; i++) {\n"
    "        rewrite(words[i].x), rewrite(words[i].y), rewrite(words[i].z), rewrite(words[i].w);\n"
    "        if (first + i * THREADS < count) d[first + i * THREADS] = words[i];\n"
    "    }\n"
    "}\n";

void gm_elementwise_source(gm_activation activation, const gm_element *element, gm_text *source) {
    const char *function = activation == GM_RELU ? "relu" : activation == GM_SILU ? "silu" : "gelu";
    const char *rewrite = element == &gm_elements[GM_BF16]   ? rewrite_bf16
                          : element == &gm_elements[GM_FP16] ? rewrite_fp16
                                                             : rewrite_fp32;
    gm_text_printf(source, "#define THREADS %d\n#define WORDS %d\n#define ACTIVATE %s\n%s%s%s",
                   THREADS, WORDS, function, activations, rewrite, kernel_source);
}

gemmill_status gm_elementwise_open(gm_elementwise *kernel, gemmill_context *context,
                                   gm_activation activation, const gm_element *element,
                                   gemmill_error *error) {
    *kernel = (gm_elementwise){.context = context, .module.launch.step_count = 1};
    kernel->module.launch.steps[0] =
        (gm_step){.kernel = "activate",
                  .threads = THREADS,
                  .cluster_blocks = 1,
                  .dependent_launch = gm_gpu_architecture(&context->gpu)->dependent_launch};
    gm_text source = {0};
    gm_elementwise_source(activation, element, &source);
    gemmill_status status = gm_text_status(&source, error);
    if (status == GEMMILL_OK)
        status = gm_loose_module_load(&kernel->module, context, source.data, error);
    gm_text_free(&source);
    return status;
}

void gm_elementwise_close(gm_elementwise *kernel) {
    gm_loose_module_unload(&kernel->module, kernel->context);
}

gemmill_status gm_elementwise_launch(const gm_elementwise *kernel, const gm_buffer *d, void *stream,
                                     gemmill_error *error) {
    uint64_t address = d->address;
    int64_t words = gm_ceil_div((int64_t)gm_buffer_bytes(d), WORD_BYTES);
    return kernel->context->backend->launch(kernel->context->device, kernel->module.functions[0],
                                            kernel->module.launch.steps,
                                            (uint32_t)gm_ceil_div(words, (int64_t)THREADS * WORDS),
                                            (void *[]){&address, &words}, stream, error);
}
