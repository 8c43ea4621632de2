/* The verifier of grouped GEMMs must pass a result that is worked out here, from the layouts as the
 * manual gives them, and catch planted faults. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

#include "harness/operations.h"
#include "harness/verify.h"

static double at(const gm_dataset *data, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &data->operands.buffers[id];
    assert_true(row < buffer->rows && column < buffer->columns);
    return gm_decode(buffer->element,
                     gm_load_code(buffer->element, data->data[id],
                                  row * buffer->row_stride + column * buffer->column_stride));
}

static void store(const gm_dataset *data, int64_t row, int64_t column, double value) {
    const gm_buffer *d = &data->operands.buffers[GM_D];
    gm_store_code(d->element, data->data[GM_D], row * d->row_stride + column,
                  gm_encode(d->element, value));
}

/* Of a row of the operand that has `rows` rows in each of its matrices, in matrix `index`. */
static double scale_at(const gm_dataset *data, gm_buffer_id id, int64_t index, int64_t rows,
                       int64_t row, int64_t k) {
    const gm_format *format = id == GM_A_SCALE ? data->problem.a : data->problem.b;
    if (!format->scale)
        return 1;
    const int64_t down = format->block_rows ? format->block_rows : rows;
    return at(data, id, index * gm_ceil_div(rows, down) + row / down,
              format->block_columns ? k / format->block_columns : 0);
}

static double linear(const gm_dataset *data, const gm_group *group, int64_t row, int64_t column) {
    const gm_problem *problem = &data->problem;
    const int64_t m = data->operands.size.axis[GM_M];
    const int64_t n = data->operands.size.axis[GM_N];
    const bool by_offsets = problem->groups.grouping == GM_BY_OFFSETS;
    const bool along_k = problem->groups.grouping == GM_ALONG_K;
    const int64_t scales = along_k && problem->a->block_columns ? 0 : group->index;
    double sum = problem->bias ? at(data, GM_BIAS, group->index, column) : 0;
    for (int64_t k = group->k_begin; k < group->k_end; k++)
        sum += at(data, GM_A, along_k ? row : group->first_row + row, k) *
               at(data, GM_B, along_k ? column : group->index * n + column, k) *
               (by_offsets ? scale_at(data, GM_A_SCALE, 0, m, group->first_row + row, k)
                           : scale_at(data, GM_A_SCALE, scales, m, row, k)) *
               scale_at(data, GM_B_SCALE, scales, n, column, k);
    return sum;
}

static double element(const gm_dataset *data, const gm_group *group, int64_t row, int64_t column) {
    const gm_fusion *fusion = &data->problem.fusion;
    const int64_t d_row = group->first_row + row;
    double x = linear(data, group, row, fusion->interleaved ? 2 * column : column);
    if (fusion->interleaved)
        x = x / (1 + exp(-x)) * linear(data, group, row, 2 * column + 1);
    if (fusion->expression.hash) /* x * r + row + v */
        x = x * at(data, GM_FIRST_ARG, d_row, 0) + (double)row +
            at(data, GM_FIRST_ARG + 1, 0, column);
    return fusion->add ? x + at(data, GM_C, d_row, column) : x;
}

static void write_group(const gm_dataset *data, const gm_group *group) {
    for (int64_t row = 0; row < group->rows; row++)
        for (int64_t column = 0; column < data->operands.buffers[GM_D].columns; column++)
            store(data, group->first_row + row, column, element(data, group, row, column));
}

static gm_partition partition;

static void solve(gm_dataset *data, gm_routing routing) {
    data->routing = routing;
    if (gm_is_routed_gemm(&data->problem))
        gm_gemm_reroute(data);
    gm_dataset_partition(data, &partition);
    memset(data->blocks[GM_D], GM_POISON, data->block_bytes[GM_D]);
    for (int i = 0; i < partition.count; i++)
        write_group(data, &partition.groups[i]);
}

static gm_dataset solved(const char *text, gm_routing routing) {
    const gm_problem problem = test_problem_of(text);
    gm_dataset data;
    assert_ok(gm_dataset_create(&data, &problem, gm_shape_largest(&problem.shape), GM_EXACT_DATA,
                                &test_error));
    solve(&data, routing);
    return data;
}

static gemmill_status verify(const gm_dataset *data) {
    gm_sample sample;
    assert_ok(gm_sample_create(&sample, data, (int[]){64, 64}, &test_error));
    assert_int_equal(sample.count, partition.rows * data->operands.buffers[GM_D].columns);
    const gemmill_status status = gm_verify_sample(data, &sample, &test_error);
    free(sample.probes);
    return status;
}

TEST(right_results_pass_with_every_routing) {
    static const char *const problems[] = {
        "op=gemm,m=23,n=9,k=40,a=bf16,b=bf16,groups=6,bias=1,add=1",
        "op=gemm,m=9,n=130,k=136,a=fp8-1x128,b=fp8-128x128,groups=3",
        "op=gemm,m=20,n=6,k=16,a=fp8-tensor,b=fp8-tensor,groups=5,activation=swiglu,interleaved=1,"
        "bias=1",
        "op=gemm,m=20,n=6,k=16,groups=5,epilogue-args=r:row,v:col,epilogue=x*r+row+v",
        "op=gemm,m=7,n=5,k=24,a=fp8-tensor,b=fp8-row,groups=5,grouping=masked,expected-m=2,add=1",
        "op=gemm,m=7,n=5,k=24,groups=3,grouping=batched,epilogue-args=r:row,v:col,epilogue=x*r+row+"
        "v",
        "op=gemm,m=3,n=5,k=900,groups=5,grouping=k,add=1",
        "op=gemm,m=3,n=5,k=900,a=fp8-1x128,b=fp8-1x128,groups=5,grouping=k",
        "op=gemm,m=5,n=4,k=8,groups=1",
    };
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        gm_dataset data = solved(problems[i], GM_UNIFORM_ROUTING);
        for (gm_routing routing = 0; routing < GM_ROUTINGS; routing++) {
            solve(&data, routing);
            if (verify(&data) != GEMMILL_OK || partition.count != data.problem.groups.count)
                fail_msg("%s with %s: %s", problems[i], gm_routing_names[routing],
                         test_error.message);
        }
        gm_dataset_free(&data);
    }
}

static void assert_groups(const char *text, const int32_t entries[5], const int64_t wanted[5][4]) {
    const gm_problem problem = test_problem_of(text);
    gm_partition_read(&partition, &problem, gm_shape_largest(&problem.shape), entries);
    for (int i = 0; i < 5; i++) {
        const gm_group *group = &partition.groups[i];
        assert_memory_equal(
            wanted[i], ((int64_t[]){group->first_row, group->rows, group->k_begin, group->k_end}),
            sizeof wanted[i]);
    }
}

TEST(malformed_entries_count_as_the_manual_says) {
    const int32_t entries[] = {-4, 130, 7, INT32_MAX, 9};
    assert_groups("op=gemm,m=200,n=8,k=300,groups=5", entries,
                  (const int64_t[][4]){{0, 0, 0, 300},
                                       {0, 130, 0, 300},
                                       {130, 0, 0, 300},
                                       {130, 70, 0, 300},
                                       {200, 0, 0, 300}});
    assert_groups("op=gemm,m=200,n=8,k=300,groups=5,grouping=masked", entries,
                  (const int64_t[][4]){{0, 0, 0, 300},
                                       {200, 130, 0, 300},
                                       {400, 7, 0, 300},
                                       {600, 200, 0, 300},
                                       {800, 9, 0, 300}});
    assert_groups(
        "op=gemm,m=2,n=8,k=300,groups=5,grouping=k", entries,
        (const int64_t[][4]){
            {0, 2, 0, 0}, {2, 2, 0, 256}, {4, 2, 256, 256}, {6, 2, 256, 300}, {8, 2, 300, 300}});
}

TEST(the_routings_have_the_cases_that_they_promise) {
    gm_dataset data = solved("op=gemm,m=800,n=1,k=1,groups=8", GM_RAGGED_ROUTING);
    const gm_group *groups = partition.groups;
    assert_true(groups[0].rows == 0 && groups[2].rows == 1 && groups[4].rows == 0);
    assert_in_range(partition.rows, 700, 799);
    assert_true(isnan(at(&data, GM_A, partition.rows, 0)) && isnan(at(&data, GM_A_SCALE, 799, 0)));
    solve(&data, GM_ONE_GROUP_ROUTING);
    assert_true(partition.in_use == 1 && partition.rows == 800 && !isnan(at(&data, GM_A, 799, 0)));
    solve(&data, GM_MALFORMED_ROUTING);
    const int32_t *ends = data.data[GM_OFFSETS];
    assert_true(ends[0] < 0 && ends[2] < ends[1] && ends[6] > 800);
    for (gm_routing routing = GM_UNIFORM_ROUTING; routing <= GM_SKEWED_ROUTING; routing++) {
        solve(&data, routing);
        int64_t busiest = 0;
        for (int i = 0; i < 8; i++)
            busiest = gm_max(busiest, groups[i].rows);
        assert_true(partition.in_use == 8 && partition.rows == 800);
        const int expected = routing == GM_SKEWED_ROUTING ? 294 : 115; /* 800 / (1 + ... + 1/8) */
        assert_in_range(busiest, expected - 35, expected + 35);
    }
    gm_dataset_free(&data);
}

TEST(faults_at_the_ends_of_groups_are_caught) {
    static const char *const problems[] = {"op=gemm,m=40,n=8,k=32,groups=6",
                                           "op=gemm,m=10,n=8,k=32,groups=6,grouping=masked"};
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        gm_dataset data = solved(problems[i], GM_RAGGED_ROUTING);
        gm_group last = partition.groups[5];
        last.rows++;
        write_group(&data, &last);
        assert_error(verify(&data), GEMMILL_FAILED, "was written, but no group has that row");

        solve(&data, GM_RAGGED_ROUTING);
        gm_group single = partition.groups[2];
        single.index--;
        write_group(&data, &single);
        assert_error(verify(&data), GEMMILL_FAILED, "but should be");

        memset((uint16_t *)data.data[GM_D] +
                   single.first_row * data.operands.buffers[GM_D].row_stride,
               GM_POISON, 2);
        assert_error(verify(&data), GEMMILL_FAILED, "was not written");
        gm_dataset_free(&data);
    }
}

/* N fills no whole tile of scales, so each group has padding of its own. */
TEST(every_group_has_its_own_weights_and_scales) {
    static const char *const formats[] = {"a=bf16,b=int4-g128,packed=1", "a=bf16,b=mxfp4",
                                          "a=fp8-row,b=mxfp4,packed=1",
                                          "a=bf16,b=nvfp4,scale-layout=blocked"};
    for (size_t i = 0; i < GM_COUNT(formats); i++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text,
                  "op=gemm,m=1,n=20,k=256,groups=3,grouping=batched,%s", formats[i]);
        const gm_problem problem = test_problem_of(text.text);
        gm_dataset data;
        assert_ok(gm_dataset_create(&data, &problem, gm_shape_largest(&problem.shape),
                                    GM_RANDOM_DATA, &test_error));
        gm_reference reference;
        assert_ok(gm_reference_open(&reference, &problem, &data.operands, data.data, &test_error));
        double sums[3] = {0};
        for (int64_t group = 0; group < 3; group++) {
            int64_t row = group;
            const gm_operand *b = &gm_reference_of_row(&reference, &row)->b;
            for (int64_t column = 0; column < 20; column++) {
                assert_true(isfinite(gm_reference_element(&reference, group, column).value));
                assert_true(gm_operand_scale(b, column, 255) > 0);
                sums[group] += gm_operand_scale(b, column, 255) * (double)(column + 1);
            }
        }
        assert_true(sums[0] != sums[1] && sums[1] != sums[2]);
        gm_reference_close(&reference);
        gm_dataset_free(&data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_results_pass_with_every_routing),
        cmocka_unit_test(malformed_entries_count_as_the_manual_says),
        cmocka_unit_test(the_routings_have_the_cases_that_they_promise),
        cmocka_unit_test(faults_at_the_ends_of_groups_are_caught),
        cmocka_unit_test(every_group_has_its_own_weights_and_scales),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
