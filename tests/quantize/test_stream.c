/* What quantize writes, through chunks, threads and the CPU's cast, against the reference. */
#include "tests/quantize/casts.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/commands/quantize/gpu.h"
#include "cli/commands/quantize/stream.h"
#include "tests/support/emulator.h"

typedef enum data_kind { ORDINARY, ANY_FINITE, FEW_NONFINITE, DATA_KINDS } data_kind;

/* Stretches of values around one exponent, with few mantissa bits in some so that ties occur. */
static void *random_values(const gm_element *wide, int64_t count, data_kind kind, uint64_t *seed) {
    void *values = dirty(count * wide->bytes);
    const int64_t top = (1 << wide->exponent_bits) - 1;
    const int bits = wide->mantissa_bits;
    int64_t exponent = top / 2;
    int64_t cleared = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || test_random(seed, 0, 99) == 0) {
            exponent = kind == ORDINARY
                           ? top / 2 + test_random(seed, -4, 4)
                           : gm_min(test_random(seed, -top / 8, top + top / 8), top - 1);
            cleared = test_random(seed, 0, bits);
        }
        int64_t field = gm_max(exponent - test_random(seed, 0, 12), 0);
        if (kind == FEW_NONFINITE && test_random(seed, 0, count / 2) == 0)
            field = top;
        const int64_t mantissa = test_random(seed, 0, (1 << bits) - 1) >> cleared << cleared;
        const int64_t sign = test_random(seed, 0, 1) << (bits + wide->exponent_bits);
        gm_store_code(wide, values, i, (uint32_t)(sign | field << bits | mantissa));
    }
    return values;
}

static void check_energy(const gm_cast *cast, const int64_t *shape, const void *values,
                         expected *result, gm_energy found) {
    gm_cast inverse = *cast;
    inverse.wide = &gm_elements[GM_FP32];
    const int64_t count = shape[0] * shape[1];
    float *back = dirty(count * 4);
    const gm_quantized source = quantized_of(result);
    gm_reference_uncast(&inverse, orientation_of(cast), shape[0], shape[1], &source,
                        (gm_strided){back, shape[1], 1});
    gm_energy wanted = {0};
    for (int64_t i = 0; i < count; i++) {
        const double value = gm_decode(cast->wide, gm_load_code(cast->wide, values, i));
        wanted.signal += value * value;
        wanted.noise += (value - back[i]) * (value - back[i]);
    }
    free(back);
    assert_true(isfinite(wanted.signal) ? fabs(found.signal - wanted.signal) <= 1e-6 * wanted.signal
                                        : !isfinite(found.signal));
    assert_true(isfinite(wanted.noise) ? fabs(found.noise - wanted.noise) <= 1e-6 * wanted.noise
                                       : !isfinite(found.noise));
}

static void check_bytes(gm_file file, int64_t offset, const void *wanted, int64_t size) {
    void *found = dirty(size);
    assert_ok(gm_read_at(file, offset, found, size, &test_error));
    assert_memory_equal(found, wanted, size);
    free(found);
}

/* Eight rows of zero points share a row of words. */
static void check_zeros(gm_file file, int64_t offset, const uint8_t *zeros, int64_t rows,
                        int64_t columns) {
    const int64_t size = 4 * gm_ceil_div(rows, 8) * columns;
    uint8_t *wanted = memset(dirty(size), 0, (size_t)size);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            wanted[4 * (row / 8 * columns + column) + row % 8 / 2] |= zeros[row * columns + column]
                                                                      << row % 2 * 4;
    check_bytes(file, offset, wanted, size);
    free(wanted);
}

static void check_codes(gm_file file, int64_t offset, const expected *result, int64_t pitch) {
    const gm_cast_shape shape = result->shape;
    uint8_t *wanted = memset(dirty(shape.rows * pitch), 0, (size_t)(shape.rows * pitch));
    for (int64_t row = 0; row < shape.rows; row++)
        memcpy(wanted + row * pitch, result->codes + row * shape.row_bytes,
               (size_t)shape.row_bytes);
    check_bytes(file, offset, wanted, shape.rows * pitch);
    free(wanted);
}

static void check_cast(const gm_caster *caster, const gm_cast *cast, int64_t rows, int64_t columns,
                       data_kind kind, uint64_t *seed) {
    int64_t shape[] = {rows, columns};
    const gm_stored_tensor tensor = {.dtype = gm_dtype_of(cast->wide),
                                     .rank = 2,
                                     .shape = shape,
                                     .offset = 3,
                                     .bytes = rows * columns * cast->wide->bytes};
    void *values = random_values(cast->wide, rows * columns, kind, seed);
    const float given_scale = (float)test_random(seed, 1, 1000) / 300;
    expected wanted = expect(cast, rows, columns, values, given_scale);
    const int64_t pitch = gm_round_up(wanted.shape.row_bytes, gm_is_int4(cast->format) ? 4 : 1);
    const int64_t code_bytes = wanted.shape.rows * pitch;
    const int64_t zero_bytes = cast->format->zero_points * 4 * gm_ceil_div(wanted.shape.rows, 8) *
                               wanted.shape.scale_columns;
    const int64_t end = 4 + code_bytes + wanted.shape.scale_bytes;

    gm_progress progress;
    gm_progress_start(&progress, GM_TABLE, tensor.bytes, 0);
    gm_stream stream = {.caster = caster,
                        .progress = &progress,
                        .input = {memfd_create("in", 0), "in"},
                        .output = {memfd_create("out", 0), "out"}};
    assert_ok(gm_write_at(stream.input, tensor.offset, values, tensor.bytes, &test_error));
    const gm_cast_job job = {&tensor,           *cast,        orientation_of(cast),
                             given_scale,       .codes = 4,   .scales = 4 + code_bytes,
                             .tensor_scale = 0, .zeros = end, .stored_scale = cast->format->scale};
    gm_energy energy;
    assert_ok(gm_stream_cast(&stream, &job, &energy, &test_error));

    assert_int_equal(lseek(stream.output.descriptor, 0, SEEK_END), end + zero_bytes);
    assert_int_equal(progress.done, tensor.bytes);
    check_bytes(stream.output, job.scales, wanted.scales, wanted.shape.scale_bytes);
    check_codes(stream.output, job.codes, &wanted, pitch);
    if (zero_bytes)
        check_zeros(stream.output, job.zeros, wanted.zeros, wanted.shape.rows,
                    wanted.shape.scale_columns);
    check_bytes(stream.output, job.tensor_scale, &wanted.tensor_scale, 4);
    check_energy(cast, shape, values, &wanted, energy);
    close(stream.input.descriptor);
    close(stream.output.descriptor);
    gm_stream_free(&stream);
    release(&wanted);
    free(values);
}

static gm_cast random_cast(const gm_format *format, int wide, uint64_t *seed) {
    gm_cast cast = {
        .wide = &gm_elements[wide], .format = format, .transpose = test_random(seed, 0, 1)};
    if (gm_is_int4(format)) {
        assert_ok(gm_retype_scales(&gm_elements[test_random(seed, GM_BF16, GM_FP16)], &cast.format,
                                   &test_error));
    } else if (format->scale->bytes == 1) {
        cast.scale_layout = (gm_scale_layout)test_random(seed, 0, 1);
    } else if (format->scaling == GM_PER_TENSOR && test_random(seed, 0, 2) == 0) {
        cast.given_scale = true;
    } else {
        cast.pow2 = test_random(seed, 0, 1);
        cast.scale_ub = test_random(seed, 0, 2) ? 0 : (float)test_random(seed, 1, 1000) / 100;
    }
    return cast;
}

TEST(every_format_and_option_matches_on_ragged_shapes_and_hard_values) {
    uint64_t seed = 4;
    for (const gm_format *format = gm_formats; format < gm_formats + GM_FORMATS; format++) {
        for (int round = 0; format->scale && round < 3 * DATA_KINDS * GM_ROUNDINGS; round++) {
            gm_cast cast = random_cast(format, GM_BF16 + round % 3, &seed);
            if (format->scaling == GM_MICROSCALED)
                cast.rounding = (gm_rounding)(round / 3 / DATA_KINDS);
            const bool wide = test_random(&seed, 0, 1);
            check_cast(&gm_cpu_caster, &cast, test_random(&seed, 1, wide ? 8 : 200),
                       test_random(&seed, 1, wide ? 2200 : 200),
                       (data_kind)(round / 3 % DATA_KINDS), &seed);
        }
    }
}

TEST(tensors_of_several_chunks_match) {
    static const struct {
        const char *cast;
        int64_t rows, columns;
    } cases[] = {
        {"format=fp8-tensor", 700, 500},
        {"format=fp8-row,in=fp16", 700, 500},
        {"format=fp8-1x128,in=fp32", 700, 500},
        {"format=fp8-128x128,transpose=1", 300, 1100},
        {"format=int8-row", 40000, 1},
        {"format=nvfp4,scale-layout=blocked", 40000, 3},
        {"format=int4-g32-zp,in=fp16", 701, 500},
        /* Too wide for one chunk. */
        {"format=int4-row-zp", 9, (1 << 18) + 77},
        {"format=int4-g64-zp,transpose=1", 4096 + 33, 513},
        {"format=int8-row", 1, (1 << 21) + 77},
        {"format=fp8-128x128", 129, 16384 + 129},
        {"format=nvfp4,scale-layout=blocked", 3, 2 * 16384 + 33},
        {"format=mxfp8,scale-layout=blocked,transpose=1", 4096 + 33, 513},
        {"format=mxfp4,transpose=1,in=fp32", 4096 + 33, 513},
        {"format=fp8-row,transpose=1", 4096 + 33, 513},
    };
    uint64_t seed = 5;
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        const gm_cast cast = cast_of(cases[i].cast);
        check_cast(&gm_cpu_caster, &cast, cases[i].rows, cases[i].columns, ORDINARY, &seed);
    }
}

TEST(the_gpu_caster_matches_in_the_emulator_with_one_kernel_for_all_shapes) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the emulator would take most of a minute */
#endif
    static const char *const casts[] = {
        "format=fp8-row,transpose=1",          "format=fp8-tensor,in=fp16",
        "format=fp8-tensor,given-scale=1",     "format=fp8-128x128,in=fp32",
        "format=mxfp4,rounding=even",          "format=nvfp4,scale-layout=blocked",
        "format=int4-g32-zp,scale-dtype=fp16", "format=int4-row-zp,in=fp16"};
    uint64_t seed = 6;
    for (size_t i = 0; i < GM_COUNT(casts); i++) {
        const gm_cast cast = cast_of(casts[i]);
        gemmill_context *context = open_emulator("sm_90a");
        gm_gpu_caster caster;
        gm_gpu_caster_open(&caster, context);
        check_cast(&caster.caster, &cast, 5, 33, FEW_NONFINITE, &seed);
        /* Several chunks under one scale. */
        check_cast(&caster.caster, &cast, cast.transpose ? 4200 : 530, cast.transpose ? 513 : 301,
                   ORDINARY, &seed);
        assert_string_equal(caster.caster.name, "emulator");
        assert_null(context->modules->next);
        gm_gpu_caster_close(&caster);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_and_option_matches_on_ragged_shapes_and_hard_values),
        cmocka_unit_test(tensors_of_several_chunks_match),
        cmocka_unit_test(the_gpu_caster_matches_in_the_emulator_with_one_kernel_for_all_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
