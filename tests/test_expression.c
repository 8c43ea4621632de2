/* The user's own epilogue: its keys, its buffers, and the reference's bounds. Also how C may lie.
 */
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

#include "gen/choose.h"
#include "reference/expression.h"
#include "runtime/backend.h"
#include "runtime/context.h"
#include "runtime/tuning.h"
#include "tests/support/buffers.h"

#define GEMM "op=gemm,m=4,n=8,k=32,a=bf16,b=bf16,out=bf16,"
#define EIGHT "p:row,q:col,r:row,s:col,t:row,u:col,v:row,w:col"

TEST(the_text_runs_to_the_end_and_reads_back) {
    const gm_problem problem =
        test_problem_of("m=4,n=8,k=32,epilogue-args=op:scalar,g:col,a=bf16,b=bf16,op=gemm,epilogue="
                        "fminf(x,\n\tg)*fmaxf(x,op=2)\n");
    const gm_long_label text = gm_problem_text(&problem);
    assert_string_equal(text.text,
                        GEMM "epilogue-args=op:scalar,g:col,epilogue=fminf(x, g)*fmaxf(x,op=2)");
    gm_problem again;
    assert_ok(gm_problem_parse(text.text, &again, &test_error));
    assert_string_equal(gm_problem_key(&again).text, gm_problem_key(&problem).text);
    assert_contains(gm_problem_key(&problem).text, "g:col,epilogue=#");
    assert_contains(gm_problem_arguments(&problem).text, "--epilogue 'fminf(x, g)*fmaxf(x,op=2)'");
}

TEST(the_limit_is_4096_bytes) {
    char text[sizeof GEMM "epilogue=" + GM_MAX_EXPRESSION + 1] = GEMM "epilogue=";
    memset(text + strlen(text), 'x', GM_MAX_EXPRESSION);
    gm_problem problem = test_problem_of(text);
    assert_string_equal(gm_problem_text(&problem).text, text);
    text[strlen(text)] = 'x';
    assert_error(gm_problem_parse(text, &problem, &test_error), GEMMILL_INVALID, "limit is 4096");
}

TEST(bad_texts_are_refused) {
    static const char *const rows[][2] = {
        {GEMM "epilogue= ", "is empty"},
        {GEMM "epilogue=x * 0,5", "has a comma"},
        {GEMM "epilogue=fmaxf(x, (0,5))", "has a comma"},
        {GEMM "epilogue=x; x", "has a ';'"},
        {GEMM "epilogue=x\\", "has a '\\'"},
        {GEMM "epilogue=x */ 2", "has '*/'"},
        {GEMM "epilogue=x)%>", "digraphs"},
        {GEMM "epilogue=x \xc3\x97 2", "byte 0xc3"},
        {GEMM "epilogue=#0123456789abcdef", "has a '#'"},
        {GEMM "epilogue=x,bias=1", "put other keys before epilogue"},
        {"m=4,n=8,k=32,epilogue=x,op=gemm", "lacks 'op'"},
        {"op=cast,rows=4,cols=4,epilogue=x", "unknown problem key 'epilogue'"},
        {GEMM "epilogue-args=g:col", "there is no epilogue"},
        {GEMM "epilogue-args=g,epilogue=x", "not NAME:KIND"},
        {GEMM "epilogue-args=g:column,epilogue=x", "known: scalar, row, col"},
        {GEMM "epilogue-args=g:col,g:row,epilogue=x", "'g' twice"},
        {GEMM "epilogue-args=g:col,epilogue-args=h:col,epilogue=x", "'epilogue-args' twice"},
        {GEMM "epilogue-args=row:row,epilogue=x", "a variable of the expression"},
        {GEMM "epilogue-args=bias:col,epilogue=x", "a buffer of the GEMM"},
        {GEMM "epilogue-args=new:col,epilogue=x", "a word of C"},
        {GEMM "epilogue-args=DEVICE:col,epilogue=x", "is no name"},
        {GEMM "epilogue-args=sixteen_letters_:col,epilogue=x", "is no name"},
        {GEMM "epilogue-args=" EIGHT ",y:col,epilogue=x", "limit of 8"},
    };
    gm_problem problem;
    for (size_t i = 0; i < GM_COUNT(rows); i++)
        assert_error(gm_problem_parse(rows[i][0], &problem, &test_error), GEMMILL_INVALID,
                     rows[i][1]);
}

TEST(a_table_gives_a_hash_and_never_an_expression) {
    const gm_problem asked = test_problem_of(GEMM "epilogue=x*INFINITY");
    const gm_label key = gm_tuning_problem(&asked);
    gm_tuning_entry entry = {.problem = key.text, .m = asked.shape.axis[GM_M]};
    gm_problem stored;
    assert_ok(gm_tuning_entry_problem(&entry, &stored, &test_error));
    assert_string_equal(gm_tuning_problem(&stored).text, key.text);
    assert_string_equal(stored.fusion.expression.text, "");
    entry.problem = "op=gemm,m=*,n=8,k=32,epilogue=x";
    assert_error(gm_tuning_entry_problem(&entry, &stored, &test_error), GEMMILL_INVALID,
                 "only the hash");
}

TEST(arguments_are_buffers_along_d) {
    gemmill_tensor_info infos[5];
    size_t count;
    assert_ok(gemmill_problem_tensors(
        GEMM "activation=swiglu,epilogue-args=scale:col,fifteen_letters:row,epilogue=x", NULL,
        infos, GM_COUNT(infos), &count, &test_error));
    assert_int_equal(count, 5);
    assert_string_equal(infos[3].name, "scale");
    assert_int_equal(infos[3].columns.per[GM_N], 2);
    assert_string_equal(infos[4].name, "fifteen_letters");
    assert_int_equal(infos[4].rows.per[GM_M], 1);
}

TEST(the_largest_problems_fit_a_launch) {
    static const char *const pairs[] = {"b=nvfp4", "b=mxfp8", "b=mxfp8,mx=folded", "sparse=1"};
    static const char *const configs[] = {"family=hopper", "family=portable,split=2"};
    for (size_t i = 0; i < 2 * GM_COUNT(pairs); i++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text,
                  "op=gemm,m=1..64,n=256,k=2048,%s,bias=1,activation=swiglu,add=1,out-format=mxfp8,"
                  "epilogue-args=" EIGHT ",epilogue=x",
                  pairs[i / 2]);
        const gm_problem problem = test_problem_of(text.text);
        const gm_gpu gpu = gm_gpu_default();
        gm_pins pins;
        gm_kernel kernel;
        gm_launch launch;
        assert_ok(gm_pins_parse(configs[i % 2], &pins, &test_error));
        assert_ok(gm_choose(&problem, &gpu, &pins, &kernel, &test_error));
        assert_ok(gm_kernel_launch(&kernel, &launch, &test_error));
    }
}

/* Each row of the result has a case of its own, so that the compiler runs once. */
TEST(bounds_allow_for_steps_and_poles_and_no_more) {
    static const struct {
        const char *text;
        double x, error, value, least, most;
    } rows[] = {
        {"2 * x", 1, 0.25, 2, 0.5, 0.5},
        {"x > 0 ? 5 : 1", 0.1, 0.25, 5, 4, 4},
        {"x > 0 ? 5 : 1", 0.5, 0.25, 5, 0, 0},
        {"x == 0.125f", 0, 0.25, 0, 1, 1},
        {"(int)x", 1.9, 0.25, 1, 1, 1},
        {"floorf(x)", 1.5, 0.25, 1, 0, 0},
        {"fabsf(x)", 0, 0.25, 0, 0.25, 0.25},
        {"1 / x", 0.125, 0.25, 8, INFINITY, INFINITY},
        {"logf(x)", -0.125, 0.25, 0, INFINITY, INFINITY},
        {"1 - expf(x)", 0, 0, 0, 0x1p-19, 0x1p-18},
        {"1e-1f * col - 0.3f", 0, 0, 3 * (double)0.1F - 0.3F, 0x1p-27, 0x1p-24},
        {"col > 2 ? -INFINITY : x", 1, 0.25, -INFINITY, 0, 0},
    };
    gm_fusion fusion = {0};
    gm_label text = {""};
    for (size_t i = 0; i < GM_COUNT(rows); i++)
        gm_append(text.text, sizeof text.text, "row == %zu ? (%s) : ", i, rows[i].text);
    assert_true(gm_append(text.text, sizeof text.text, "x"));
    assert_ok(gm_expression_parse(text.text, &fusion.expression, &test_error));
    gm_host_expression *apply;
    if (gm_host_expression_get(&fusion, &apply, &test_error) != GEMMILL_OK) {
        assert_contains(test_error.message, "needs a C++ compiler");
        skip();
    }
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        double value = rows[i].x;
        double bound = rows[i].error;
        apply(&value, &bound, (int)i, 3, NULL);
        if (value != rows[i].value || !(bound >= rows[i].least && bound <= rows[i].most))
            fail_msg("%s gives %g, within %g", rows[i].text, value, bound);
    }
}

enum { D = 0x10000 };

/* D is 4x8, with rows 16 elements apart. */
static gemmill_status bind(const char *text, gemmill_buffer other) {
    const gm_problem problem = test_problem_of(text);
    const gemmill_buffer given[] = {{.name = "a", .data = gm_device_pointer(0x1000)},
                                    {.name = "b", .data = gm_device_pointer(0x2000)},
                                    {"d", gm_device_pointer(D), .row_stride = 16},
                                    other,
                                    {.name = "d.scale", .data = gm_device_pointer(0x3000)}};
    gm_operands operands;
    return test_bind(&problem, gm_shape_largest(&problem.shape), given,
                     problem.fusion.out_format ? 5 : 4, &operands, &test_error);
}

TEST(c_is_d_or_shares_no_element_with_it) {
    for (int stride = 8; stride <= 40; stride++)
        for (int offset = -140; offset <= 70; offset++) {
            bool shares = false;
            for (int i = 0; i < 4 * 8; i++) {
                const int at = offset + i / 8 * stride + i % 8;
                shares |= at >= 0 && at < 4 * 16 && at % 16 < 8;
            }
            const gemmill_buffer c = {"c", gm_device_pointer((uint64_t)D + 2 * (int64_t)offset),
                                      .row_stride = stride};
            const bool refused = shares && !(offset == 0 && stride == 16);
            assert_error(bind(GEMM "add=1,align=2", c), refused ? GEMMILL_INVALID : GEMMILL_OK,
                         refused ? "'c' overlaps 'd' only in part" : "");
        }
    assert_error(bind(GEMM "add=1,out-format=mxfp8",
                      (gemmill_buffer){"c", gm_device_pointer(D), .row_stride = 16}),
                 GEMMILL_INVALID, "with an out-format they must lie apart");
}

TEST(a_missing_argument_is_named) {
    assert_error(bind(GEMM "epilogue-args=g:col,epilogue=g", (gemmill_buffer){.name = "g"}),
                 GEMMILL_INVALID, "the buffer 'g' is missing");
}

TEST(written_scales_each_have_a_place) {
    const gm_problem problem =
        test_problem_of("op=gemm,m=4,n=96,k=32,a=bf16,b=bf16,out-format=mxfp8");
    static const int strides[][3] = {{0, 0, 1}, {1, 4, 1}, {3, 2, 1},
                                     {1, 0, 0}, {1, 3, 0}, {4, 2, 0}};
    for (size_t i = 0; i < GM_COUNT(strides); i++) {
        const gemmill_buffer given[] = {{.name = "a", .data = gm_device_pointer(0x1000)},
                                        {.name = "b", .data = gm_device_pointer(0x2000)},
                                        {.name = "d", .data = gm_device_pointer(D)},
                                        {"d.scale", gm_device_pointer(0x8000),
                                         .row_stride = strides[i][0],
                                         .column_stride = strides[i][1]}};
        gm_operands operands;
        assert_error(test_bind(&problem, gm_shape_largest(&problem.shape), given, GM_COUNT(given),
                               &operands, &test_error),
                     strides[i][2] ? GEMMILL_OK : GEMMILL_INVALID,
                     strides[i][2] ? "" : "share a place");
    }
}

/* An exported struct spells a buffer's dot as an underscore. */
TEST(no_argument_may_have_the_name_of_a_buffer_of_any_gemm) {
    static const char *const gemms[] = {"bias=1,sparse=1,add=1,out-format=mxfp8",
                                        "b=int4-g32-zp,groups=2",
                                        "b=nvfp4,groups=2,grouping=masked"};
    for (size_t i = 0; i < GM_COUNT(gemms); i++) {
        gm_label text = {"op=gemm,m=4,n=8,k=32,"};
        gm_append(text.text, sizeof text.text, "%s", gemms[i]);
        const gm_problem problem = test_problem_of(text.text);
        const gm_tensors tensors = gm_problem_tensors(&problem);
        for (int j = 0; j < tensors.count; j++) {
            gm_label list = {""};
            gm_append(list.text, sizeof list.text, "%s:col", gm_buffer_names[tensors.items[j].id]);
            for (char *dot; (dot = strchr(list.text, '.'));)
                *dot = '_';
            gm_expression_args args;
            assert_error(gm_expression_args_parse(list.text, &args, &test_error), GEMMILL_INVALID,
                         "a buffer of the GEMM");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_runs_to_the_end_and_reads_back),
        cmocka_unit_test(the_limit_is_4096_bytes),
        cmocka_unit_test(bad_texts_are_refused),
        cmocka_unit_test(a_table_gives_a_hash_and_never_an_expression),
        cmocka_unit_test(arguments_are_buffers_along_d),
        cmocka_unit_test(no_argument_may_have_the_name_of_a_buffer_of_any_gemm),
        cmocka_unit_test(the_largest_problems_fit_a_launch),
        cmocka_unit_test(bounds_allow_for_steps_and_poles_and_no_more),
        cmocka_unit_test(c_is_d_or_shares_no_element_with_it),
        cmocka_unit_test(a_missing_argument_is_named),
        cmocka_unit_test(written_scales_each_have_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
