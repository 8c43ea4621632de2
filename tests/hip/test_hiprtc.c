/* Compiling small sources with the real hiprtc. */
#include "tests/hip/fixture.h"

#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "harness/neighbour.h"
#include "harness/peers/bare_read.h"

enum { MACHINE_GFX942 = 0x4c, ANY_XNACK_AND_ECC = 0x500 };

static const char multiplies[] =
    "typedef float sums __attribute__((ext_vector_type(4)));\n"
    "extern \"C\" __global__ void multiplies(const long *in, sums *out) {\n"
    "    out[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(\n"
    "        in[threadIdx.x], in[threadIdx.x + 64], sums{}, 0, 0, 0);\n"
    "}\n";

/* The report is all that is kept. */
static gemmill_status compile(const char *source, const char *arch, gm_binary *binary) {
    const gm_backend *backend = gm_backend_for_arch(arch);
    need_compiler(backend);
    gm_compiler *compiler;
    gm_identity identity;
    assert_ok(backend->open_compiler(&compiler, &identity, &test_error));
    *binary = (gm_binary){0};
    const gemmill_status status = backend->compile(compiler, source, arch, binary, &test_error);
    backend->close_compiler(compiler);
    if (status == GEMMILL_OK && backend == &gm_hip_backend) {
        Elf64_Ehdr header;
        memcpy(&header, binary->image.data, sizeof header);
        assert_int_equal(header.e_machine, EM_AMDGPU);
        assert_int_equal(header.e_flags, MACHINE_GFX942 | ANY_XNACK_AND_ECC);
    }
    gm_text_free(&binary->image);
    return status;
}

TEST(a_matrix_instruction_compiles_to_a_code_object) {
    gm_binary binary;
    assert_ok(compile(multiplies, "gfx942", &binary));
    assert_in_range(binary.registers, 4, 32);
    assert_int_equal(binary.spill_bytes, 0);
}

TEST(both_kinds_of_vector_register_count_in_the_worst_kernel) {
    gm_binary binary;
    assert_ok(compile("extern \"C\" __global__ void few() { asm volatile(\"\" ::: \"a49\"); }\n"
                      "extern \"C\" __global__ void many() {\n"
                      "    asm volatile(\"\" ::: \"v99\", \"a19\");\n"
                      "}\n",
                      "gfx942", &binary));
    assert_int_equal(binary.registers, 100 + 20);
}

TEST(an_array_in_scratch_counts_as_a_spill) {
    gm_binary binary;
    assert_ok(compile("extern \"C\" __global__ void indexes(float *data, int at) {\n"
                      "    volatile float table[100];\n"
                      "    table[at] = data[0];\n"
                      "    data[1] = table[threadIdx.x];\n"
                      "}\n",
                      "gfx942", &binary));
    assert_in_range(binary.spill_bytes, 400, 432);
}

TEST(a_spill_to_other_registers_counts_too) {
    gm_binary binary;
    assert_ok(compile("extern \"C\" __global__ void crowds() {\n"
                      "    int held[150];\n"
                      "    _Pragma(\"unroll\") for (int i = 0; i < 150; i++)\n"
                      "        asm volatile(\"\" : \"=s\"(held[i]));\n"
                      "    _Pragma(\"unroll\") for (int i = 0; i < 150; i++)\n"
                      "        asm volatile(\"\" :: \"s\"(held[i]));\n"
                      "}\n",
                      "gfx942", &binary));
    assert_in_range(binary.spill_bytes, 4 * 40, 4 * 150);
}

TEST(an_error_is_quoted_without_the_warnings_before_it) {
    gm_binary binary;
    assert_error(
        compile("#warning ignorable\n__global__ void wrong() { missing(); }\n", "gfx942", &binary),
        GEMMILL_FAILED, "undeclared identifier 'missing'");
    assert_null(strstr(test_error.message, "ignorable"));
}

TEST(an_architecture_that_would_crash_hiprtc_is_refused_with_the_list) {
    static const char *const unknown[] = {"gfx9999", "gfx94", "gfx", "gfx942 -O0", "gfx942:bad"};
    for (size_t i = 0; i < GM_COUNT(unknown); i++) {
        gm_binary binary;
        assert_error(compile(multiplies, unknown[i], &binary), GEMMILL_FAILED, "does not know");
        assert_contains(test_error.message, unknown[i]);
        assert_contains(test_error.message, "gfx90a, ");
    }
}

typedef struct job {
    pthread_t thread;
    gm_compiler *compiler;
    gm_binary binary;
    gemmill_status status;
    stack_t signal_stack_before, signal_stack_after;
} job;

static void *compile_job(void *user) {
    job *self = user;
    sigaltstack(NULL, &self->signal_stack_before);
    self->status =
        gm_hip_backend.compile(self->compiler, multiplies, "gfx942", &self->binary, NULL);
    sigaltstack(NULL, &self->signal_stack_after);
    return NULL;
}

TEST(threads_share_a_compiler_and_keep_their_signal_stacks) {
    need_compiler(&gm_hip_backend);
    gm_compiler *compiler;
    gm_identity identity;
    assert_ok(gm_hip_backend.open_compiler(&compiler, &identity, &test_error));
    job jobs[4];
    for (job *each = jobs; each < jobs + GM_COUNT(jobs); each++) {
        each->compiler = compiler;
        assert_int_equal(pthread_create(&each->thread, NULL, compile_job, each), 0);
    }
    for (job *each = jobs; each < jobs + GM_COUNT(jobs); each++)
        pthread_join(each->thread, NULL);
    for (job *each = jobs; each < jobs + GM_COUNT(jobs); each++) {
        assert_ok(each->status);
        assert_ptr_equal(each->signal_stack_after.ss_sp, each->signal_stack_before.ss_sp);
        assert_int_equal(each->binary.registers, jobs[0].binary.registers);
        gm_text_free(&each->binary.image);
    }
    gm_hip_backend.close_compiler(compiler);
}

TEST(the_kernels_of_benchmarks_compile_for_amd) {
    gm_binary binary;
    assert_ok(compile(gm_neighbour_source, "gfx942", &binary));
    gm_text_free(&binary.image);
    assert_ok(compile(gm_bare_read_source, "gfx942", &binary));
    assert_int_equal(binary.spill_bytes, 0);
}

TEST(the_kernels_of_benchmarks_compile_for_nvidia) {
    static const char *const targets[] = {"sm_80", "sm_89", "sm_90a", "sm_100", "sm_120"};
    for (size_t i = 0; i < GM_COUNT(targets); i++) {
        gm_binary binary;
        assert_ok(compile(gm_neighbour_source, targets[i], &binary));
        gm_text_free(&binary.image);
        assert_ok(compile(gm_bare_read_source, targets[i], &binary));
        assert_int_equal(binary.spill_bytes, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_compiler_and_keep_their_signal_stacks),
        cmocka_unit_test(a_matrix_instruction_compiles_to_a_code_object),
        cmocka_unit_test(both_kinds_of_vector_register_count_in_the_worst_kernel),
        cmocka_unit_test(an_array_in_scratch_counts_as_a_spill),
        cmocka_unit_test(a_spill_to_other_registers_counts_too),
        cmocka_unit_test(an_error_is_quoted_without_the_warnings_before_it),
        cmocka_unit_test(an_architecture_that_would_crash_hiprtc_is_refused_with_the_list),
        cmocka_unit_test(the_kernels_of_benchmarks_compile_for_amd),
        cmocka_unit_test(the_kernels_of_benchmarks_compile_for_nvidia),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
