/* The portable configs of a grouped GEMM. */
#include "tests/support/emulator.h"
#include "tests/support/job.h"

#include "gen/choose.h"

static gemmill_status choose(const char *arch, const char *keys, const char *config,
                             gm_kernel *kernel) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,%s", keys);
    const gm_problem problem = test_problem_of(text.text);
    gm_gpu gpu;
    gm_pins pins;
    assert_ok(gm_gpu_for_arch(arch, &gpu, &test_error));
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    return gm_choose(&problem, &gpu, &pins, kernel, &test_error);
}

/* The widest tile that an epilogue may need, the worst alignment and the largest table. */
TEST(every_grouping_has_a_kernel_at_its_hardest) {
    static const char *const targets[][2] = {
        {"sm_80", "a=int8-row,b=int8-row,out-format=fp8-1x128"},
        {"sm_89", "a=fp8-1x128,b=fp8-1x128,out-format=fp8-1x128"},
        {"sm_100", "a=fp8-1x128,b=fp8-1x128,out-format=fp8-1x128,interleaved=1"},
        {"sm_120", "a=fp8-1x128,b=fp8-1x128,batch-invariant=1"},
        {"gfx942", "a=fp8-1x128-fnuz,b=fp8-1x128-fnuz,out-format=fp8-1x128-fnuz"}};
    static const char *const groupings[] = {"offsets", "masked", "batched", "k"};
    for (size_t i = 0; i < GM_COUNT(targets); i++)
        for (size_t j = 0; j < GM_COUNT(groupings); j++) {
            gm_label keys = {""};
            gm_append(keys.text, sizeof keys.text,
                      "m=300,n=4128,k=1001,activation=swiglu,bias=1,groups=1024,grouping=%s,%s",
                      groupings[j], targets[i][1]);
            gm_kernel kernel;
            assert_ok(choose(targets[i][0], keys.text, "family=portable", &kernel));
        }
}

TEST(k_is_not_split_among_blocks) {
    gm_kernel kernel;
    assert_error(choose("sm_89", "m=8,n=64,k=8192,groups=4", "split=2", &kernel), GEMMILL_INVALID,
                 "of a grouped GEMM among blocks; try split=1");
}

TEST(the_table_counts_against_shared_memory) {
    const char *config = "tile=128x128x64,warps=2x2,stages=2";
    gm_kernel kernel;
    assert_ok(choose("gfx942", "m=512,n=512,k=512,a=bf16,b=bf16,groups=4,grouping=batched", config,
                     &kernel));
    assert_error(choose("gfx942", "m=512,n=512,k=512,a=bf16,b=bf16,groups=4", config, &kernel),
                 GEMMILL_INVALID, "try stages=1");
}

TEST(a_tile_is_sized_for_a_group_and_not_for_all_rows) {
    static const char *const problems[] = {
        "m=2048,n=4096,k=4096,groups=256",
        "m=2048,n=4096,k=4096,groups=32,grouping=masked,expected-m=8"};
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        gm_kernel kernel;
        assert_ok(choose("sm_89", problems[i], NULL, &kernel));
        assert_true(kernel.config.tile[GM_M] <= 32);
    }
}

TEST(a_batch_invariant_result_has_the_same_bits_with_every_config) {
    static const char *const configs[] = {"tile=16x16x64,schedule=non-persistent",
                                          "tile=64x32x128,schedule=persistent"};
    gemmill_context *context = open_emulator("sm_89");
    test_job jobs[GM_COUNT(configs)];
    for (size_t i = 0; i < GM_COUNT(configs); i++) {
        jobs[i] = test_job_open(
            context, "op=gemm,m=70,n=24,k=384,groups=3,out=fp32,bias=1,batch-invariant=1",
            configs[i], GM_RANDOM_DATA);
        test_job_verify(&jobs[i]);
    }
    assert_memory_equal(jobs[0].trial.dataset.blocks[GM_D], jobs[1].trial.dataset.blocks[GM_D],
                        jobs[0].trial.dataset.block_bytes[GM_D]);
    for (size_t i = 0; i < GM_COUNT(configs); i++)
        test_job_close(&jobs[i]);
    gemmill_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_grouping_has_a_kernel_at_its_hardest),
        cmocka_unit_test(k_is_not_split_among_blocks),
        cmocka_unit_test(the_table_counts_against_shared_memory),
        cmocka_unit_test(a_tile_is_sized_for_a_group_and_not_for_all_rows),
        cmocka_unit_test(a_batch_invariant_result_has_the_same_bits_with_every_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
