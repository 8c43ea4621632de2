/* The reference for 4-bit weights, against values worked out by hand, and the harness's data. */
#include <math.h>

#include "gen/operations.h"
#include "harness/dataset.h"
#include "reference/gemm.h"
#include "tests/support/test.h"

static gm_dataset dataset_of(const char *shape, const char *keys, const char *gpu_name,
                             gm_data_kind kind) {
    char text[256] = "";
    gm_append(text, sizeof text, "op=gemm,%s,out=fp32,%s", shape, keys);
    gm_problem problem;
    gm_gpu gpu;
    gm_dataset dataset;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    assert_ok(gm_gpu_find(gpu_name, &gpu, &test_error));
    problem = gm_problem_on(&problem, &gpu);
    assert_ok(
        gm_dataset_create(&dataset, &problem, gm_shape_largest(&problem.shape), kind, &test_error));
    return dataset;
}

static double element_of(const gm_dataset *dataset, int64_t row, int64_t column) {
    gm_reference reference;
    assert_ok(gm_reference_open(&reference, &dataset->problem, &dataset->operands, dataset->data,
                                &test_error));
    const double value = gm_reference_element(&reference, row, column).value;
    gm_reference_close(&reference);
    return value;
}

static void put(const gm_dataset *dataset, gm_buffer_id id, int64_t index, double value) {
    const gm_element *element = dataset->operands.buffers[id].element;
    gm_store_code(element, dataset->data[id], index, gm_encode(element, value));
}

TEST(a_weight_is_rounded_once_to_the_type_of_a) {
    /* (15 - 2) * 1025/1024 is 13.0127: 13 in bf16, and 13 + 2/128 in fp16. */
    static const struct {
        const char *keys;
        double weight;
    } cases[] = {{"a=bf16,b=int4-g32-zp,scale-dtype=fp16", 13},
                 {"a=fp16,b=int4-row-zp,scale-dtype=fp16", 13.015625}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_dataset dataset = dataset_of("m=1,n=1,k=2", cases[i].keys, "h100", GM_RANDOM_DATA);
        put(&dataset, GM_A, 0, 3);
        put(&dataset, GM_A, 1, 100);
        *(uint8_t *)dataset.data[GM_B] = 0x2F;
        *(uint8_t *)dataset.data[GM_B_ZERO] = 2;
        put(&dataset, GM_B_SCALE, 0, 1025.0 / 1024);
        assert_true(element_of(&dataset, 0, 0) == 3 * cases[i].weight);
        gm_dataset_free(&dataset);
    }
}

TEST(packed_bits_lie_where_the_layout_says) {
    gm_dataset dataset =
        dataset_of("m=1,n=32,k=256", "b=int4-g64-zp,packed=1", "h100", GM_RANDOM_DATA);
    const gm_operand b = gm_operand_of(&dataset.problem, &dataset.operands, dataset.data, GM_B);
    /* Column 11 is value 3 of word 1. */
    uint8_t chunk[GM_CHUNK_BYTES] = {[5] = 0xD0};
    gm_shuffle shuffle;
    gm_shuffle_init(&shuffle, b.packing, GM_TO_PACKED);
    gm_shuffle_chunk(&shuffle, chunk, chunk);
    assert_memory_equal(chunk, ((uint32_t[]){0, 0xD << 20, 0, 0}), sizeof chunk);
    assert_int_equal(gm_packed_code(b.packing, chunk, 11), 0xD);
    /* A tile has 32 scales and 32 zero points. This is in the last of four, at (3 * 2 + 1) * 2 + 1.
     */
    assert_int_equal(gm_operand_scale_index(&b, 27, 200), 3 * 96 / 2 + 15);
    assert_int_equal(gm_operand_zero_index(&b, 27, 200), 3 * 96 + 64 + 15);
    gm_dataset_free(&dataset);
}

TEST(packed_data_has_the_values_of_unpacked_data) {
    static const char *const pairs[][2] = {{"b=int4-g32-zp", "b=int4-g32-zp,packed=1"},
                                           {"a=fp16,b=int4-row", "a=fp16,b=int4-row,packed=1"},
                                           {"a=mxfp8,b=mxfp4", "a=mxfp8,b=mxfp4,packed=1"},
                                           {"b=nvfp4", "b=nvfp4,packed=1"}};
    for (size_t i = 0; i < 2 * GM_COUNT(pairs); i++) {
        const char *gpu = i % 2 ? "mi300x" : "h100";
        gm_dataset plain = dataset_of("m=1,n=19,k=301", pairs[i / 2][0], gpu, GM_EXACT_DATA);
        gm_dataset packed = dataset_of("m=1,n=19,k=301", pairs[i / 2][1], gpu, GM_EXACT_DATA);
        for (int column = 0; column < 19; column++)
            assert_true(element_of(&plain, 0, column) == element_of(&packed, 0, column));
        gm_dataset_free(&plain);
        gm_dataset_free(&packed);
    }
}

TEST(rebased_data_fills_the_span_and_leaves_it_only_under_zeros) {
    for (gm_data_kind kind = GM_EXACT_DATA; kind <= GM_RANDOM_DATA; kind++) {
        gm_dataset dataset =
            dataset_of("m=1,n=32,k=1024", "a=fp8-row,b=mxfp4,packed=1", "h100", kind);
        const gm_operand b = gm_operand_of(&dataset.problem, &dataset.operands, dataset.data, GM_B);
        unsigned used = 0;
        bool outside = false;
        for (int i = 0; i < 32 * 1024; i++) {
            const int e = ilogb(gm_operand_scale(&b, i / 1024, i % 1024)) + 6;
            outside |= e > 2 * GM_REBASED_SPAN;
            if (gm_operand_code(&b, i / 1024, i % 1024) % 8 != 0)
                used |= 1U << gm_min(e, 31);
        }
        assert_int_equal(used, (2U << GM_REBASED_SPAN) - 2);
        assert_true(outside);
        gm_dataset_free(&dataset);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_weight_is_rounded_once_to_the_type_of_a),
        cmocka_unit_test(packed_bits_lie_where_the_layout_says),
        cmocka_unit_test(packed_data_has_the_values_of_unpacked_data),
        cmocka_unit_test(rebased_data_fills_the_span_and_leaves_it_only_under_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
