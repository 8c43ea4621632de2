/* Which pairs of formats are taken, what is said of the others, and the buffers of each. */
#include "tests/support/test.h"

#include <string.h>

#include "gen/choose.h"
#include "gen/operations.h"
#include "runtime/backend.h"
#include "tests/support/buffers.h"

static gemmill_status parse_gemm(const char *options, gm_problem *problem) {
    gm_label text = {"op=gemm,m=5,n=200,k=131,"};
    gm_append(text.text, sizeof text.text, "%s", options);
    return gm_problem_parse(text.text, problem, &test_error);
}

static gm_problem gemm(const char *options) {
    gm_problem problem;
    assert_ok(parse_gemm(options, &problem));
    return problem;
}

static gm_gpu gpu_named(const char *name) {
    gm_gpu gpu;
    assert_ok(gm_gpu_find(name, &gpu, &test_error));
    return gpu;
}

static gemmill_status choose(const gm_problem *problem, const char *gpu, const char *config) {
    const gm_gpu target = gpu_named(gpu);
    gm_pins pins;
    gm_kernel kernel;
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    return gm_choose(problem, &target, &pins, &kernel, &test_error);
}

/* A pair that is taken has a kernel and keeps its text; a refusal's advice is taken. */
static bool check_pair(const gm_format *a, const gm_format *b, const char *mode) {
    gm_label options = {""};
    gm_append(options.text, sizeof options.text, "a=%s,b=%s%s", a->name, b->name, mode);
    gm_problem problem;
    if (parse_gemm(options.text, &problem) != GEMMILL_OK) {
        assert_int_equal(test_error.status, GEMMILL_INVALID);
        assert_contains(test_error.message, a->name);
        if (strstr(test_error.message, "add packed=1"))
            return check_pair(a, b, ",packed=1");
        assert_contains(test_error.message, "try a=");
        gm_label advice = {""};
        gm_append(advice.text, sizeof advice.text, "%s%s",
                  strstr(test_error.message, "try a=") + strlen("try "), mode);
        problem = gemm(advice.text);
        assert_true(problem.b == b || *mode);
        return false;
    }
    gm_problem again;
    assert_ok(gm_problem_parse(gm_problem_text(&problem).text, &again, &test_error));
    assert_true(again.a == a && again.b == b && again.mx == problem.mx);
    const bool fnuz = a->element->class == GM_CLASS_FNUZ || b->element->class == GM_CLASS_FNUZ;
    assert_ok(choose(&problem, fnuz ? "mi300x" : "h100", NULL));
    return true;
}

TEST(every_pair_has_a_kernel_or_names_one_that_has) {
    int exact = 0;
    int folded = 0;
    for (int i = 0; i < GM_FORMATS * GM_FORMATS; i++) {
        exact += check_pair(&gm_formats[i / GM_FORMATS], &gm_formats[i % GM_FORMATS], "");
        folded +=
            check_pair(&gm_formats[i / GM_FORMATS], &gm_formats[i % GM_FORMATS], ",mx=folded");
    }
    /* The rows of the table in docs/support.md, after those with no block scales. */
    assert_int_equal(exact, (4 * 4 + 2 * 2 + 3) + (2 * 8 + 4) + 2 * 27 + 9 + 5 * 12);
    assert_int_equal(folded, 5 * 5);
}

TEST(block_scaled_weights_imply_a) {
    assert_string_equal(gemm("b=fp8-128x128-e5m2").a->name, "fp8-1x128-e5m2");
    assert_string_equal(gemm("b=mxfp4").a->name, "bf16");
    assert_string_equal(gemm("b=int4-row").a->name, "bf16");
    assert_string_equal(gemm("b=nvfp4").a->name, "bf16");
    assert_string_equal(gemm("b=mxfp8").a->name, "mxfp8");
}

TEST(no_option_is_ignored) {
    static const char *const refusals[][2] = {
        {"b=fp8-128x128,accum=fast", "accum=fast does not go with"},
        {"b=mxfp8,accum=fast", "add mx=folded"},
        {"b=mxfp4,accum=fast", "FP8 only"},
        {"b=fp8-128x128,scale-layout=blocked", "applies to MX and nvfp4"},
        {"b=mxfp8,packed=1", "applies to 4-bit weights"},
        {"a=fp8-row,b=mxfp4", "add packed=1"},
        {"b=mxfp4,packed=1,scale-layout=blocked", "a layout of their own"},
        {"b=int4-g128,scale-dtype=fp32", "16-bit scales"},
        {"mx=exact", "applies to MX and nvfp4"},
        {"b=mxfp8,mx=quick", "exact, folded"},
    };
    gm_problem problem;
    for (size_t i = 0; i < GM_COUNT(refusals); i++)
        assert_error(parse_gemm(refusals[i][0], &problem), GEMMILL_INVALID, refusals[i][1]);
}

TEST(targets_refuse_only_what_they_cannot_multiply) {
    const gm_problem folded = gemm("b=mxfp8,mx=folded");
    const gm_problem tiles = gemm("b=fp8-128x128");
    const gm_problem exact = gemm("b=mxfp8-e5m2");
    assert_error(choose(&folded, "a100", NULL), GEMMILL_INVALID, "use mx=exact");
    assert_error(choose(&tiles, "mi300x", NULL), GEMMILL_INVALID, "fp8-1x128-fnuz");
    assert_error(choose(&tiles, "l40s", "tile=64x64x64"), GEMMILL_INVALID, "try 128");
    assert_ok(choose(&folded, "mi300x", NULL));
    assert_ok(choose(&exact, "mi300x", NULL));
    assert_ok(choose(&exact, "a100", NULL));
}

TEST(buffers_have_the_shapes_of_the_casts) {
    static const struct {
        const char *options;
        gm_buffer_id id;
        const char *element;
        int64_t rows, columns;
    } shapes[] = {
        {"b=fp8-128x128", GM_A_SCALE, "fp32", 5, 2},
        {"b=fp8-128x128", GM_B_SCALE, "fp32", 2, 2},
        {"b=mxfp4", GM_B, "e2m1", 200, 66},
        {"b=mxfp4", GM_B_SCALE, "e8m0", 200, 5},
        {"b=mxfp4", GM_WORKSPACE, "byte", 1, 0},
        {"b=nvfp4,scale-layout=blocked", GM_B_SCALE, "e4m3", 1, 3072},
        {"b=nvfp4", GM_B_TENSOR_SCALE, "fp32", 1, 1},
        {"b=int4-g64-zp", GM_B, "int4", 200, 66},
        {"b=int4-g64-zp,scale-dtype=fp16", GM_B_SCALE, "fp16", 200, 3},
        {"b=int4-g64-zp", GM_B_ZERO, "byte", 200, 3},
        {"b=int4-g64-zp,packed=1", GM_B, "int4", 200, 80},
        {"b=int4-g64-zp,packed=1", GM_B_SCALE, "byte", 13, 192},
        {"b=int4-row,packed=1", GM_B_SCALE, "byte", 13, 32},
        {"a=fp8-row,b=mxfp4,packed=1", GM_B_TENSOR_SCALE, "fp32", 200, 1},
        {"b=mxfp8", GM_WORKSPACE, "byte", 1, 1920},
        {"a=mxfp4,b=mxfp4,mx=folded", GM_B, "e4m3", 200, 131},
        {"b=mxfp8,mx=folded,scale-layout=blocked", GM_B_SCALE, "fp32", 200, 1},
        {"b=mxfp8,mx=folded", GM_WORKSPACE, "byte", 1, 1300},
    };
    for (size_t i = 0; i < GM_COUNT(shapes); i++) {
        const gm_problem problem = gemm(shapes[i].options);
        const gm_buffer buffer =
            test_buffer(&problem, gm_shape_largest(&problem.shape), shapes[i].id);
        assert_string_equal(buffer.element->name, shapes[i].element);
        assert_int_equal(buffer.rows, shapes[i].rows);
        assert_int_equal(buffer.columns, shapes[i].columns);
    }
}

static gemmill_status bind_with_tag(const char *options, const char *gpu, const char *tag) {
    const gm_gpu target = gpu_named(gpu);
    const gm_problem parsed = gemm(options);
    const gm_problem problem = gm_problem_on(&parsed, &target);
    const void *data = gm_device_pointer(0x10000);
    const gemmill_buffer buffers[] = {{.name = "b", .data = data, .tag = tag},
                                      {.name = "b.scale", .data = data},
                                      {.name = "a", .data = data},
                                      {.name = "a.scale", .data = data},
                                      {.name = "d", .data = data},
                                      {.name = "workspace", .data = data}};
    gm_operands operands;
    return test_bind(&problem, gm_shape_largest(&problem.shape), buffers, GM_COUNT(buffers),
                     &operands, &test_error);
}

/* Users store these tags, so their spelling is a promise. */
TEST(packed_weights_need_their_own_tag) {
    static const char folded[] = "b=mxfp8,mx=folded";
    assert_ok(bind_with_tag(folded, "h100", "folded-e4m3-v1"));
    assert_ok(bind_with_tag(folded, "l40s", "folded-e4m3-v1"));
    assert_ok(bind_with_tag(folded, "mi300x", "folded-e4m3fnuz-v1"));
    assert_ok(bind_with_tag("b=mxfp8", "h100", NULL));
    assert_error(bind_with_tag(folded, "h100", NULL), GEMMILL_INVALID, "has no tag");
    assert_error(bind_with_tag(folded, "mi300x", "folded-e4m3-v1"), GEMMILL_INVALID,
                 "packed as folded-e4m3-v1, but this plan needs folded-e4m3fnuz-v1");
    assert_error(bind_with_tag(folded, "h100", "folded-e4m3-v2"), GEMMILL_INVALID, "pack it again");
    assert_error(bind_with_tag("b=mxfp8", "h100", "folded-e4m3-v1"), GEMMILL_INVALID,
                 "does not take it packed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_has_a_kernel_or_names_one_that_has),
        cmocka_unit_test(block_scaled_weights_imply_a),
        cmocka_unit_test(no_option_is_ignored),
        cmocka_unit_test(targets_refuse_only_what_they_cannot_multiply),
        cmocka_unit_test(buffers_have_the_shapes_of_the_casts),
        cmocka_unit_test(packed_weights_need_their_own_tag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
