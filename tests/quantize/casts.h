/* What the tests of casts share. */
#ifndef GM_TEST_CASTS_H
#define GM_TEST_CASTS_H

#include "tests/support/test.h"

#include <stdlib.h>

#include "gen/core/text.h"
#include "gen/operations.h"
#include "reference/cast.h"
#include "reference/element.h"

enum { DIRT = 0xA5 };

/* From text such as "format=mxfp8,rounding=floor". */
static inline gemmill_status parse_cast(const char *text, gm_cast *cast) {
    gm_label whole = {""};
    gm_append(whole.text, sizeof whole.text, "op=cast,rows=0,cols=0,%s", text);
    gm_problem problem;
    GM_TRY(gm_problem_parse(whole.text, &problem, &test_error));
    *cast = problem.cast;
    return GEMMILL_OK;
}

static inline gm_cast cast_of(const char *text) {
    gm_cast cast = {0};
    assert_ok(parse_cast(text, &cast));
    return cast;
}

static inline void *dirty(int64_t bytes) {
    void *memory = malloc((size_t)bytes + 1);
    assert_non_null(memory);
    return memset(memory, DIRT, (size_t)bytes + 1);
}

/* The reference's dense result. */
typedef struct expected {
    gm_cast_shape shape;
    uint8_t *codes;
    void *scales;
    uint8_t *zeros;
    float tensor_scale, amax;
} expected;

static inline gm_orientation orientation_of(const gm_cast *cast) {
    return cast->transpose ? GM_COLUMNWISE : GM_ROWWISE;
}

static inline gm_quantized quantized_of(expected *result) {
    return (gm_quantized){result->codes,
                          result->shape.row_bytes,
                          {result->scales, result->shape.scale_columns, 1},
                          &result->tensor_scale,
                          {result->zeros, result->shape.scale_columns, 1}};
}

static inline expected expect(const gm_cast *cast, int64_t rows, int64_t columns, void *values,
                              float given_scale) {
    expected result = {.shape = gm_cast_shape_of(cast, orientation_of(cast), rows, columns)};
    result.codes = dirty(result.shape.rows * result.shape.row_bytes);
    result.scales = dirty(result.shape.scale_bytes);
    result.zeros = dirty(result.shape.scale_rows * result.shape.scale_columns);
    if (cast->given_scale)
        memcpy(result.scales, &given_scale, sizeof given_scale);
    const gm_quantized quantized = quantized_of(&result);
    result.amax = gm_reference_cast(cast, orientation_of(cast), rows, columns,
                                    (gm_strided){values, columns, 1}, &quantized);
    return result;
}

static inline void release(expected *result) {
    free(result->codes);
    free(result->scales);
    free(result->zeros);
}

static inline uint32_t code_at(const gm_element *element, const uint8_t *row, int64_t column) {
    return gm_is_4_bit(element) ? row[column / 2] >> (column % 2 * 4) & 0xF : row[column];
}

#endif
