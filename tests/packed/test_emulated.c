/* `pack` and `unpack`: their problems, and their kernels in the emulator. */
#include "tests/support/test.h"

#include <math.h>

#include "gen/operations.h"
#include "reference/operand.h"
#include "tests/packed/checks.h"
#include "tests/support/buffers.h"
#include "tests/support/emulator.h"
#include "tests/support/job.h"

static gemmill_status parse(const char *operation, const char *keys, gm_problem *problem) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=%s,rows=5,cols=70,%s", operation, keys);
    return gm_problem_parse(text.text, problem, &test_error);
}

TEST(problems_that_write_the_same_bytes_have_one_text) {
    static const char *const texts[][2] = {
        {"a=fp16,b=int4-g64,scale-dtype=bf16,packed=1", "b=int4-g64"},
        {"b=int4-row-zp,scale-dtype=fp16", "b=int4-row-zp,scale-dtype=fp16"},
        {"a=mxfp8,b=nvfp4,scale-layout=blocked", "b=nvfp4,scale-layout=blocked"},
        {"a=fp8-1x128-e5m2,b=mxfp4", "a=fp8-row,b=mxfp4"},
        {"a=mxfp8,b=mxfp4,mx=folded", "b=mxfp4,mx=folded"}};
    for (size_t i = 0; i < GM_COUNT(texts); i++) {
        gm_problem problem;
        assert_ok(parse("pack", texts[i][0], &problem));
        assert_string_equal(gm_problem_text(&problem).text + strlen("op=pack,rows=5,cols=70,"),
                            texts[i][1]);
    }
}

TEST(keys_without_a_layout_are_refused) {
    static const char *const refusals[][3] = {
        {"pack", "b=mxfp8", "try b=mxfp8,mx=folded"},
        {"unpack", "b=fp8-row", "nothing to unpack"},
        {"unpack", "b=mxfp8", "try b=mxfp4"},
        {"unpack", "b=mxfp4,mx=folded", "cannot be unpacked"},
        {"pack", "b=nvfp4,mx=folded", "applies to MX weights"},
        {"pack", "b=mxfp4,mx=folded,packed=1", "leave one of them out"},
        {"pack", "a=bf16,b=mxfp4,mx=folded", "both operands in MX"},
        {"pack", "b=int4-g32,scale-layout=blocked", "applies to MX and nvfp4"},
        {"pack", "b=mxfp4,scale-dtype=fp16", "applies to the INT4 formats"}};
    gm_problem problem;
    for (size_t i = 0; i < GM_COUNT(refusals); i++)
        assert_error(parse(refusals[i][0], refusals[i][1], &problem), GEMMILL_INVALID,
                     refusals[i][2]);
}

TEST(pack_takes_the_pairs_that_a_packed_gemm_takes) {
    for (int i = 0; i < GM_FORMATS * GM_FORMATS; i++) {
        char keys[64] = "";
        char gemm[128] = "";
        gm_append(keys, sizeof keys, "a=%s,b=%s", gm_formats[i / GM_FORMATS].name,
                  gm_formats[i % GM_FORMATS].name);
        gm_append(gemm, sizeof gemm, "op=gemm,m=1,n=5,k=70,packed=1,%s", keys);
        gm_problem problem;
        assert_int_equal(parse("pack", keys, &problem), gm_problem_parse(gemm, &problem, NULL));
    }
}

/* Gives an H100's GEMM the tags of weights that were packed with these keys. */
static gemmill_status bind_packed(const char *gemm_keys, const char *keys, const char *gpu_name) {
    gm_problem pack;
    gm_problem gemm;
    gm_gpu gpu;
    char text[128] = "";
    gm_append(text, sizeof text, "op=gemm,m=1,n=5,k=70,%s", gemm_keys);
    assert_ok(gm_problem_parse(text, &gemm, &test_error));
    assert_ok(parse("pack", keys, &pack));
    assert_ok(gm_gpu_find(gpu_name, &gpu, &test_error));
    pack = gm_problem_on(&pack, &gpu);
    gpu = gm_gpu_default();
    gemm = gm_problem_on(&gemm, &gpu);
    const gm_operands packed = gm_operands_describe(&pack, gm_shape_largest(&pack.shape));
    const gm_tensors tensors = gm_problem_tensors(&gemm);
    gemmill_buffer buffers[GM_MAX_TENSORS];
    for (int i = 0; i < tensors.count; i++)
        buffers[i] = (gemmill_buffer){.name = gm_buffer_names[tensors.items[i].id],
                                      .data = gm_device_pointer(0x10000),
                                      .tag = packed.buffers[tensors.items[i].id].tag};
    gm_operands operands;
    return test_bind(&gemm, gm_shape_largest(&gemm.shape), buffers, (size_t)tensors.count,
                     &operands, &test_error);
}

TEST(a_gemm_refuses_weights_that_were_packed_for_something_else) {
    assert_ok(bind_packed("a=fp16,b=int4-g32,packed=1", "b=int4-g32", "a100"));
    assert_ok(bind_packed("a=fp8-1x128,b=mxfp4,packed=1", "a=fp8-row,b=mxfp4", "h100"));
    static const char *const others[][3] = {
        {"b=int4-g32,packed=1", "b=int4-g32", "mi300x"},
        {"b=int4-g32,packed=1", "b=int4-g32,scale-dtype=fp16", "h100"},
        {"b=int4-g32,packed=1", "b=int4-row", "h100"},
        {"b=int4-g32,packed=1", "b=int4-g64", "h100"},
        {"b=int4-g128,packed=1", "b=int4-g128-zp", "h100"},
        {"b=nvfp4,packed=1", "b=mxfp4", "h100"},
        {"b=mxfp4,packed=1", "a=fp8-row,b=mxfp4", "h100"},
        {"a=fp8-row,b=mxfp4,packed=1", "b=mxfp4", "h100"}};
    for (size_t i = 0; i < GM_COUNT(others); i++)
        assert_error(bind_packed(others[i][0], others[i][1], others[i][2]), GEMMILL_INVALID,
                     "pack it again");
    assert_error(bind_packed("b=mxfp4", "b=mxfp4", "h100"), GEMMILL_INVALID,
                 "does not take it packed");
}

TEST(unpack_gives_back_what_pack_was_given) {
    static const char *const cases[][2] = {
        {"sm_90a", "rows=37,cols=1..1101,b=int4-g32-zp"},
        {"gfx942", "rows=17,cols=77,b=int4-row-zp,scale-dtype=fp16"},
        {"sm_80", "rows=130,cols=96,b=nvfp4,scale-layout=blocked"},
        {"sm_89", "rows=20,cols=1067,a=fp8-row,b=mxfp4"},
        {"gfx942", "rows=33,cols=640,a=fp8-row-fnuz,b=mxfp4,scale-layout=blocked"}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gemmill_context *context = open_emulator(cases[i][0]);
        test_check_round_trip(context, cases[i][1], NULL);
        if (strstr(cases[i][1], "mxfp4"))
            test_check_span(context, cases[i][1], NULL);
        gemmill_close(context);
    }
}

TEST(a_zero_point_above_15_makes_its_group_nan) {
    gemmill_context *context = open_emulator("sm_90a");
    test_job job =
        test_job_open(context, "op=pack,rows=37,cols=1..1101,b=int4-g32-zp", NULL, GM_RANDOM_DATA);
    const gm_dataset *dataset = &job.trial.dataset;
    memcpy(dataset->data[GM_Q_ZERO], (uint8_t[]){15, 16}, 2);
    memset(dataset->data[GM_Q_SCALE], 0, 4);
    test_job_verify(&job);
    const gm_operand b = gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_B);
    assert_true(gm_operand_scale(&b, 0, 0) == 0 && isnan(gm_operand_scale(&b, 0, 32)));
    test_job_close(&job);
    gemmill_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(problems_that_write_the_same_bytes_have_one_text),
        cmocka_unit_test(keys_without_a_layout_are_refused),
        cmocka_unit_test(pack_takes_the_pairs_that_a_packed_gemm_takes),
        cmocka_unit_test(a_gemm_refuses_weights_that_were_packed_for_something_else),
        cmocka_unit_test(unpack_gives_back_what_pack_was_given),
        cmocka_unit_test(a_zero_point_above_15_makes_its_group_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
