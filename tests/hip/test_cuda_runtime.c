/* The CUDA back end against the stand-in, for the GPUs and faults that no test machine has. */
#include "tests/hip/fixture.h"

#include <math.h>

#include "runtime/context.h"

static const char problem[] = "op=gemm,m=16,n=64,k=128,a=bf16,b=bf16";

/* Each with what gemmill should make of it. */
typedef struct fake_gpu {
    fixture_gpu gpu;
    const char *name, *arch;
    double terabytes_per_second;
} fake_gpu;

static const fake_gpu gpus[] = {
    {{"NVIDIA H100 80GB HBM3", 9, 0, 132, 227, 2619, 5120}, "h100", "sm_90a", 3.352},
    {{"NVIDIA H100 PCIe", 9, 0, 114, 227, 1593, 5120}, "h100-pcie", "sm_90a", 2.039},
    {{"NVIDIA GH200 480GB", 9, 0, 132, 227, 2619, 6144}, "gh200", "sm_90a", 4.023},
    {{"NVIDIA H800", 9, 0, 132, 227, 2619, 5120}, "h800-132sm", "sm_90a", 3.352},
    {{"NVIDIA H200", 9, 0, 66, 227, 3201, 6016}, "h200-66sm", "sm_90a", 4.814},
    {{"NVIDIA H200 MIG 7g.141gb", 9, 0, 132, 227, 3201, 6016},
     "h200-mig-7g.141gb-132sm",
     "sm_90a",
     4.814},
    {{"NVIDIA A100-SXM4-40GB", 8, 0, 108, 163, 1215, 5120}, "a100", "sm_80", 1.555},
    {{"NVIDIA A100-SXM4-40GB MIG 1g.5gb", 8, 0, 14, 163, 1215, 640},
     "a100-sxm4-40gb-mig-1g.5gb-14sm",
     "sm_80",
     0.194},
    {{"NVIDIA A10", 8, 6, 72, 99, 6251, 384}, "a10", "sm_80", 0.6},
    {{"NVIDIA L4", 8, 9, 58, 99, 6251, 192}, "l4-58sm", "sm_89", 0.3},
    {{"NVIDIA L40", 8, 9, 142, 99, 9001, 384}, "l40-142sm", "sm_89", 0.864},
    {{"NVIDIA GeForce RTX 4090", 8, 9, 128, 99, 10501, 384}, "rtx-4090-128sm", "sm_89", 1.008},
    {{"NVIDIA B300 SXM6 AC", 10, 3, 148, 227, 3996, 7680}, "b300", "sm_100", 7.672},
    {{"NVIDIA GB10", 12, 1, 48, 99, 0, 0}, "gb10", "sm_120", 0.273},
    {{"Made-up (#2) ", 12, 2, 24, 99, 1000, 400}, "made-up-2-24sm", "sm_120", 0.1},
};

static gm_gpu describe(const fixture_gpu *present) {
    const gm_backend *backend;
    gm_identity identity;
    gm_gpu gpu;
    fixture_install(present);
    assert_ok(gm_backend_for_device(0, &backend, &identity, &gpu, &test_error));
    return gpu;
}

TEST(a_gpu_has_its_own_name_and_figures_and_the_nearest_architecture) {
    for (const fake_gpu *each = gpus; each < gpus + GM_COUNT(gpus); each++) {
        const gm_gpu gpu = describe(&each->gpu);
        assert_string_equal(gpu.name, each->name);
        assert_string_equal(gpu.arch, each->arch);
        assert_int_equal(gpu.sms, each->gpu.sms);
        assert_int_equal(gpu.shared_kib, each->gpu.shared_kib);
        assert_true(fabs(gpu.terabytes_per_second - each->terabytes_per_second) < 1e-3);
        assert_true(gpu.listed || gpu.nominal_terabytes_per_second == gpu.terabytes_per_second);
    }
}

TEST(the_bandwidth_of_the_hosts_memory_is_not_the_drivers) {
    driver->integrated = true;
    const gm_gpu gpu = describe(&(fixture_gpu){"NVIDIA GB10", 12, 1, 48, 99, 8533, 256});
    driver->integrated = false;
    assert_true(gpu.terabytes_per_second == 0.273);
}

/* The stand-in refuses a cluster that no GPC holds. */
TEST(a_slice_has_the_clusters_that_its_driver_counts) {
    driver->gpc_units = 6;
    const gm_gpu gpu = describe(&(fixture_gpu){"NVIDIA H100 MIG 1g", 9, 0, 18, 227, 2619, 640});
    const int counts[2][GM_MAX_CLUSTER] = {{18, 9, 6, 3, 3, 3}, {36, 18, 12, 9, 6, 6}};
    assert_int_equal(gpu.max_cluster, 6);
    assert_memory_equal(gpu.resident_clusters, counts, sizeof counts);
    need_compiler(&gm_cuda_backend);
    assert_ok(fixture_time("op=gemm,m=16,n=64,k=16384", &test_error));
    driver->gpc_units = 0;
}

TEST(a_gpu_that_runs_none_of_our_kernels_is_named) {
    gemmill_context *context;
    fixture_install(&(fixture_gpu){"Tesla T4", 7, 5, 40, 64, 5001, 256});
    assert_error(gemmill_open(NULL, &context, &test_error), GEMMILL_FAILED, "Tesla T4 (sm_75)");
}

/* The stand-in refuses an early start, a tensor map or too much shared memory as the GPU would. */
TEST(every_gpu_launches_and_times) {
    need_compiler(&gm_cuda_backend);
    for (const fake_gpu *each = gpus; each < gpus + GM_COUNT(gpus); each++) {
        fixture_install(&each->gpu);
        assert_ok(fixture_time(problem, &test_error));
        assert_int_equal(*driver->current_device(), -1);
    }
}

TEST(a_kernel_too_new_for_the_driver_is_refused_with_both_versions) {
    gemmill_context *context;
    gm_entry entry;
    void *module;
    fixture_install(&fixture_h100);
    assert_ok(gemmill_open(NULL, &context, &test_error));
    const gm_backend *backend = context->backend;
    const gm_binary binary = {.image.data = "from a later compiler", .compiler = {13, 2}};
    assert_ok(backend->enter(context->device, &entry, &test_error));
    assert_error(
        backend->load(context->device, &binary, &(gm_launch){0}, &module, NULL, &test_error),
        GEMMILL_FAILED, "NVRTC 13.2, but the driver only runs CUDA 12.8");
    backend->leave(context->device, entry);
    gemmill_close(context);
}

TEST(any_call_may_fail) {
    need_compiler(&gm_cuda_backend);
    fixture_install(&fixture_h100);
    fixture_fail_every_call(problem);
}

int main(void) {
    fixture_load("libcuda.so.1");
#define CASE(name) cmocka_unit_test_teardown(name, fixture_verify)
    const struct CMUnitTest tests[] = {
        CASE(a_gpu_has_its_own_name_and_figures_and_the_nearest_architecture),
        CASE(the_bandwidth_of_the_hosts_memory_is_not_the_drivers),
        CASE(a_slice_has_the_clusters_that_its_driver_counts),
        CASE(a_gpu_that_runs_none_of_our_kernels_is_named),
        CASE(every_gpu_launches_and_times),
        CASE(a_kernel_too_new_for_the_driver_is_refused_with_both_versions),
        CASE(any_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
