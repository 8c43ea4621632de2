/* Problems: their grammar, their one canonical text, and what they refuse. */
#include "tests/support/test.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/problem.h"
#include "gen/core/text.h"
#include "gen/operations.h"
#include "tests/support/buffers.h"

static gm_problem parse(const char *text) {
    gm_problem problem;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    return problem;
}

static gm_label canonical(const char *text) {
    const gm_problem problem = parse(text);
    return gm_problem_key(&problem);
}

static int input_alignment(const gm_problem *problem) {
    const gm_size size = gm_shape_smallest(&problem->shape);
    return (int)gm_min(test_buffer(problem, size, GM_A).alignment,
                       test_buffer(problem, size, GM_B).alignment);
}

static int output_alignment(const gm_problem *problem) {
    return test_buffer(problem, gm_shape_smallest(&problem->shape), GM_D).alignment;
}

TEST(every_key_is_read) {
    const gm_problem problem = parse("op=gemm,m=1..4096,n=0,k=2147483647,a=fp8-tensor-e5m2,"
                                     "b=fp8-row,out=fp32,bias=1,accum=fast,align=16");
    assert_true(problem.shape.axis[GM_M].ranged && !problem.shape.axis[GM_N].ranged);
    assert_int_equal(problem.shape.axis[GM_M].low, 1);
    assert_int_equal(problem.shape.axis[GM_M].high, 4096);
    assert_int_equal(problem.shape.axis[GM_N].high, 0);
    assert_int_equal(problem.shape.axis[GM_K].low, INT32_MAX);
    assert_ptr_equal(problem.a->element, &gm_elements[GM_E5M2]);
    assert_int_equal(problem.a->scaling, GM_PER_TENSOR);
    assert_ptr_equal(problem.b->element, &gm_elements[GM_E4M3]);
    assert_int_equal(problem.b->scaling, GM_PER_ROW);
    assert_ptr_equal(problem.out, &gm_elements[GM_FP32]);
    assert_true(problem.bias && problem.accumulation == GM_FAST && problem.align == 16);
}

TEST(spellings_of_one_problem_share_a_text) {
    static const char *const spellings[] = {
        "op=gemm,m=8,n=16,k=32", "k=32,n=16,m=8,op=gemm", " op = gemm , m=008,\tn=16,k=32\n",
        "op=gemm,m=8,n=16,k=32,a=fp8-row,b=fp8-row,out=bf16,bias=0,accum=promoted,align=16"};
    for (size_t i = 0; i < GM_COUNT(spellings); i++)
        assert_string_equal(canonical(spellings[i]).text,
                            "op=gemm,m=8,n=16,k=32,a=fp8-row,b=fp8-row,out=bf16");
}

TEST(a_range_of_one_value_stays_a_range) {
    assert_contains(canonical("op=gemm,m=8..8,n=16,k=32").text, "m=8..8,");
}

TEST(random_problems_survive_their_text) {
    static const char *const tails[] = {"", ",a=bf16,b=bf16,out=fp32", ",a=int8-row,b=int8-row",
                                        ",a=fp8-tensor,b=fp8-row-e5m2,accum=fast,out=fp16"};
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        char text[256] = "op=gemm";
        for (int axis = 0; axis < GM_AXES; axis++) {
            const int64_t low = test_random(&seed, 0, 20000);
            gm_append(text, sizeof text, ",%s=%" PRId64, gm_axis_names[axis], low);
            if (test_random(&seed, 0, 3) == 0)
                gm_append(text, sizeof text, "..%" PRId64, test_random(&seed, low, INT32_MAX));
        }
        gm_append(text, sizeof text, "%s,bias=%d", tails[i % GM_COUNT(tails)], i % 3 == 0);
        if (test_random(&seed, 0, 1))
            gm_append(text, sizeof text, ",align=%d", 1 << test_random(&seed, 0, 4));
        const gm_problem first = parse(text);
        const gm_problem second = parse(gm_problem_text(&first).text);
        assert_string_equal(gm_problem_text(&first).text, gm_problem_text(&second).text);
        assert_string_equal(gm_shape_text(&first.shape).text, gm_shape_text(&second.shape).text);
        assert_true(first.a == second.a && first.b == second.b && first.out == second.out);
        assert_true(first.bias == second.bias && first.accumulation == second.accumulation);
        assert_int_equal(input_alignment(&first), input_alignment(&second));
        assert_int_equal(output_alignment(&first), output_alignment(&second));
    }
}

TEST(alignment_follows_the_shape_unless_stated) {
    static const struct {
        const char *text;
        int input, output;
    } rows[] = {{"op=gemm,m=1,n=8,k=4096", 16, 16},
                {"op=gemm,m=1,n=3,k=24", 8, 2},
                {"op=gemm,m=1,n=3,k=7,a=bf16,b=bf16,out=fp32", 2, 4},
                {"op=gemm,m=1,n=8..16,k=16..32", 1, 2},
                {"op=gemm,m=1,n=3,k=7,align=16", 16, 16},
                {"op=gemm,m=1,n=8,k=16,align=1", 1, 2},
                {"op=gemm,m=1,n=0,k=0", 16, 16}};
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        const gm_problem problem = parse(rows[i].text);
        assert_int_equal(input_alignment(&problem), rows[i].input);
        assert_int_equal(output_alignment(&problem), rows[i].output);
    }
}

TEST(refusals_name_the_value_and_the_rule) {
    static const char *const rows[][2] = {
        {NULL, "lacks"},
        {"m=1,n=1,k=1", "lacks 'op'"},
        {"op=gemm,m=1,n=1", "lacks 'k'"},
        {"op=conv,m=1,n=1,k=1", "unknown operation 'conv'; known: gemm"},
        {"op=gemm,m=1,n=1,k=1,batch=2", "unknown problem key 'batch'"},
        {"op=gemm,m=1,m=2,n=1,k=1", "gives 'm' twice"},
        {"op=gemm,m=,n=1,k=1", "'m=' in the problem is not key=value"},
        {"op=gemm,,m=1,n=1,k=1", "is not key=value"},
        {"op=gemm,m=-1,n=1,k=1", "m=-1: an extent is a whole number"},
        {"op=gemm,m=1.5,n=1,k=1", "m=1.5: an extent"},
        {"op=gemm,m=1..,n=1,k=1", "m=1..: an extent"},
        {"op=gemm,m=9..2,n=1,k=1", "try 2..9"},
        {"op=gemm,m=1,n=2147483648,k=1", "at most 2147483647"},
        {"op=gemm,m=1,n=1,k=1..18446744073709551617", "at most 2147483647"},
        {"op=gemm,m=1,n=1,k=1,a=fp9", "unknown format 'fp9'; known: "},
        {"op=gemm,m=1,n=1,k=1,a=bf16,b=fp16", "try a=fp16,b=fp16"},
        {"op=gemm,m=1,n=1,k=1,out=e4m3", "known: bf16, fp16, fp32"},
        {"op=gemm,m=1,n=1,k=1,bias=2", "bias=2"},
        {"op=gemm,m=1,n=1,k=1,accum=slow", "known: promoted, fast"},
        {"op=gemm,m=1,n=1,k=1,a=bf16,b=bf16,accum=fast", "FP8 only"},
        {"op=gemm,m=1,n=1,k=1,align=3", "known: 1, 2, 4, 8, 16"},
    };
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        gm_problem problem;
        assert_error(gm_problem_parse(rows[i][0], &problem, &test_error), GEMMILL_INVALID,
                     rows[i][1]);
        assert_int_equal(gm_problem_parse(rows[i][0], &problem, NULL), GEMMILL_INVALID);
    }
}

TEST(shapes_have_three_extents) {
    static const char *const wrong[] = {"", "1", "1x2", "1x2x", "x1x2", "1x2x3x4", "1xx3", "1*2*3"};
    gm_shape shape;
    assert_ok(gm_shape_parse_axes("1..4096X0x7", GM_AXES, &shape, &test_error));
    assert_string_equal(gm_shape_text(&shape).text, "1..4096x0x7");
    for (size_t i = 0; i < GM_COUNT(wrong); i++)
        assert_error(gm_shape_parse_axes(wrong[i], GM_AXES, &shape, &test_error), GEMMILL_INVALID,
                     "write MxNxK");
}

TEST(mangled_text_is_refused_or_read_but_never_overruns) {
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        char text[] = "op=gemm,m=1..4096,n=8192,k=8192,a=fp8-row,b=fp8-row,out=bf16,align=16";
        for (int64_t changes = test_random(&seed, 1, 6); changes > 0; changes--) {
            const int64_t at = test_random(&seed, 0, sizeof text - 2);
            text[at] = ",=.9 x\xff"[test_random(&seed, 0, 7)];
        }
        gm_problem problem;
        const gemmill_status status = gm_problem_parse(text, &problem, &test_error);
        if (status == GEMMILL_OK)
            parse(gm_problem_text(&problem).text);
        else
            assert_int_equal(status, GEMMILL_INVALID);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read),
        cmocka_unit_test(spellings_of_one_problem_share_a_text),
        cmocka_unit_test(a_range_of_one_value_stays_a_range),
        cmocka_unit_test(random_problems_survive_their_text),
        cmocka_unit_test(alignment_follows_the_shape_unless_stated),
        cmocka_unit_test(refusals_name_the_value_and_the_rule),
        cmocka_unit_test(shapes_have_three_extents),
        cmocka_unit_test(mangled_text_is_refused_or_read_but_never_overruns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
