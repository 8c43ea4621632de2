/* A caller's buffers: which views are taken, and which refused. */
#include "tests/support/test.h"

#include "gen/core/buffer.h"
#include "gen/operations.h"
#include "runtime/backend.h"
#include "runtime/context.h"
#include "tests/support/buffers.h"

enum { GIVEN = GM_D + 1, BASE = 0x10000 };

static const char usual[] = "op=gemm,m=4,n=8,k=32,bias=1";

/* Binds dense buffers, but with `change` in place of number `id`. Its `data` is an offset. */
static gemmill_status bind(const char *text, gm_buffer_id id, gemmill_buffer change,
                           gm_operands *operands) {
    gm_problem problem;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    gemmill_buffer given[GIVEN];
    for (int i = 0; i < GIVEN; i++) {
        given[i] = i == (int)id ? change : (gemmill_buffer){0};
        given[i].name = given[i].name ? given[i].name : gm_buffer_names[i];
        given[i].data = gm_device_pointer((uint64_t)BASE * (i + 1) + (uintptr_t)given[i].data);
    }
    return test_bind(&problem, gm_shape_largest(&problem.shape), given, GIVEN, operands,
                     &test_error);
}

static gm_buffer bound(const char *text, gm_buffer_id id, gemmill_buffer change) {
    gm_operands operands;
    assert_ok(bind(text, id, change, &operands));
    return operands.buffers[id];
}

TEST(buffers_are_dense_by_default) {
    static const int64_t shapes[GIVEN][3] = {{4, 32, 128}, {4, 1, 16}, {8, 32, 256},
                                             {8, 1, 32},   {1, 8, 0},  {4, 8, 64}};
    for (int id = 0; id < GIVEN; id++) {
        const gm_buffer buffer = bound(usual, id, (gemmill_buffer){0});
        assert_int_equal(buffer.address, BASE * (id + 1));
        assert_int_equal(buffer.rows, shapes[id][0]);
        assert_int_equal(buffer.columns, shapes[id][1]);
        assert_int_equal(buffer.row_stride * buffer.rows * buffer.element->bytes, shapes[id][2]);
        assert_int_equal(buffer.column_stride, 1);
        assert_int_equal(buffer.written, id == GM_D);
    }
}

TEST(padded_rows_and_strided_factors_are_taken) {
    assert_int_equal(bound(usual, GM_A, (gemmill_buffer){.row_stride = 48}).row_stride, 48);
    assert_int_equal(bound(usual, GM_D, (gemmill_buffer){.row_stride = 16}).row_stride, 16);
    assert_int_equal(bound(usual, GM_B_SCALE, (gemmill_buffer){.row_stride = 7}).row_stride, 7);
    assert_int_equal(bound(usual, GM_BIAS, (gemmill_buffer){.column_stride = 3}).column_stride, 3);
    assert_int_equal(bound(usual, GM_BIAS, (gemmill_buffer){.data = gm_device_pointer(2)}).address,
                     BASE * (GM_BIAS + 1) + 2);
}

/* PyTorch reports any stride for a side of one element. */
TEST(the_stride_of_a_single_row_is_ignored) {
    const char *text = "op=gemm,m=1,n=8,k=32,b=fp8-tensor,bias=1";
    assert_int_equal(bound(text, GM_A, (gemmill_buffer){.row_stride = 3}).row_stride, 32);
    assert_int_equal(bound(text, GM_B_SCALE, (gemmill_buffer){.row_stride = 3}).row_stride, 0);
}

TEST(bad_views_are_refused_by_name) {
    const struct {
        gm_buffer_id id;
        gemmill_buffer change;
        const char *message;
    } rows[] = {
        {GM_B, {.row_stride = 1, .column_stride = 8}, "'b' has a column stride of 8, as a transp"},
        {GM_A, {.row_stride = 16}, "overlap"},
        {GM_A, {.row_stride = 33}, "pad them to 48"},
        {GM_A, {.data = gm_device_pointer(1)}, "'a' is at 0x10001"},
        {GM_D, {.data = gm_device_pointer(2)}, "aligned to 16"},
        {GM_A_SCALE, {.data = gm_device_pointer(2)}, "aligned to 4"},
        {GM_A, {.row_stride = -32}, "strides of -32"},
        {GM_D, {.row_stride = INT64_MAX}, "each must be from 0 to"},
        {GM_A_SCALE, {.rows = 8, .columns = 1}, "'a.scale' is 8x1, but this launch needs 4x1"},
        {GM_A_SCALE, {.name = "scale_a"}, "unknown buffer 'scale_a'"},
        {GM_B, {.name = "a"}, "'a' is given twice"},
        {GM_B, {.reserved[4] = 1}, "'b' has a reserved field that is not 0"},
        {GM_BIAS, {.name = "workspace"}, "'bias' is missing"},
    };
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        gm_operands operands;
        assert_error(bind(usual, rows[i].id, rows[i].change, &operands), GEMMILL_INVALID,
                     rows[i].message);
    }
}

TEST(a_buffer_that_would_be_ignored_is_refused) {
    gm_operands operands;
    assert_error(bind("op=gemm,m=4,n=8,k=32", GM_A, (gemmill_buffer){0}, &operands),
                 GEMMILL_INVALID, "has no buffer 'bias'");
    assert_error(bind("op=gemm,m=4,n=8,k=32,a=bf16,b=bf16", GM_A, (gemmill_buffer){0}, &operands),
                 GEMMILL_INVALID, "has no buffer 'a.scale'");
}

TEST(dense_rows_must_keep_a_promised_alignment) {
    gm_operands operands;
    assert_error(bind("op=gemm,m=4,n=8,k=20,bias=1,align=16", GM_A, (gemmill_buffer){0}, &operands),
                 GEMMILL_INVALID, "pad them to 32");
}

TEST(an_empty_result_needs_no_buffers) {
    gm_problem problem;
    gm_operands operands;
    assert_ok(gm_problem_parse("op=gemm,m=0..4,n=8,k=32", &problem, &test_error));
    assert_ok(test_bind(&problem, (gm_size){{0, 8, 32}}, NULL, 0, &operands, &test_error));
    assert_error(test_bind(&problem, (gm_size){{1, 8, 32}}, NULL, 0, &operands, &test_error),
                 GEMMILL_INVALID, "'a' is missing");
    assert_error(test_bind(&problem, (gm_size){{1, 8, 32}}, NULL, 1, &operands, &test_error),
                 GEMMILL_INVALID, "has no name");
}

/* Its grid follows the rows, and it would save their statistics in the missing workspace. */
TEST(a_norm_of_no_columns_starts_no_kernel) {
    const gm_problem problem =
        test_problem_of("op=cast,rows=3,cols=0..128,format=mxfp8,prologue=rmsnorm,both=1");
    const gm_gpu gpu = gm_gpu_default();
    gm_kernel kernel;
    gm_module module;
    gm_operands operands;
    assert_ok(gm_choose(&problem, &gpu, &(gm_pins){0}, &kernel, &test_error));
    assert_ok(gm_kernel_launch(&kernel, &module.launch, &test_error));
    assert_ok(test_bind(&problem, (gm_size){{3, 0}}, NULL, 0, &operands, &test_error));
    assert_ok(gm_module_launch(NULL, &module, &operands, NULL, &test_error));
}

TEST(extents_fill_the_ranges_in_order) {
    gm_problem problem;
    gm_size size;
    assert_ok(gm_problem_parse("op=gemm,m=1..9,n=8,k=16..64", &problem, &test_error));
    assert_ok(gm_size_resolve(&problem, (int64_t[]){9, 16}, 2, &size, &test_error));
    assert_memory_equal(size.axis, ((int64_t[]){9, 8, 16}), sizeof size.axis);
    assert_error(gm_size_resolve(&problem, (int64_t[]){9, 65}, 2, &size, &test_error),
                 GEMMILL_INVALID, "k=65 is outside the plan's range, 16..64");
    assert_error(gm_size_resolve(&problem, (int64_t[]){9}, 1, &size, &test_error), GEMMILL_INVALID,
                 "takes 2 extents");
    assert_error(gm_size_resolve(&problem, NULL, 2, &size, &test_error), GEMMILL_INVALID,
                 "but 0 were given");
}

TEST(sizes_pass_32_bits) {
    gm_problem problem;
    assert_ok(gm_problem_parse("op=gemm,m=1048576,n=1048576,k=16,out=fp32", &problem, &test_error));
    const gm_buffer d = test_buffer(&problem, gm_shape_largest(&problem.shape), GM_D);
    assert_true(gm_buffer_bytes(&d) == UINT64_C(1) << 42);
}

TEST(a_size_of_2_to_the_64_is_not_taken_for_0) {
    const gm_problem problem =
        test_problem_of("op=cast,rows=1073741824,cols=1073741824,groups=16,grouping=batched");
    const gm_size size = gm_shape_largest(&problem.shape);
    const gm_buffer x = test_buffer(&problem, size, GM_X);
    assert_true(gm_buffer_bytes(&x) == UINT64_C(1) << 62);
    const gemmill_buffer scales = {.name = "q.scale", .data = gm_device_pointer(0x1000)};
    gm_operands operands;
    assert_error(test_bind(&problem, size, &scales, 1, &operands, &test_error), GEMMILL_INVALID,
                 "'x' is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_are_dense_by_default),
        cmocka_unit_test(padded_rows_and_strided_factors_are_taken),
        cmocka_unit_test(the_stride_of_a_single_row_is_ignored),
        cmocka_unit_test(bad_views_are_refused_by_name),
        cmocka_unit_test(a_buffer_that_would_be_ignored_is_refused),
        cmocka_unit_test(dense_rows_must_keep_a_promised_alignment),
        cmocka_unit_test(an_empty_result_needs_no_buffers),
        cmocka_unit_test(a_norm_of_no_columns_starts_no_kernel),
        cmocka_unit_test(extents_fill_the_ranges_in_order),
        cmocka_unit_test(sizes_pass_32_bits),
        cmocka_unit_test(a_size_of_2_to_the_64_is_not_taken_for_0),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
