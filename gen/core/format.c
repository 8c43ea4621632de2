#include "gen/core/format.h"

#include <string.h>

#include "gen/core/parse.h"

enum { WIDE_ELEMENTS = GM_FP32 + 1 };

const gm_element gm_elements[GM_ELEMENTS] = {
    [GM_BF16] = {"bf16", "bf16", 2, GM_CLASS_BF16, 8, 7, GM_IEEE_SPECIALS},
    [GM_FP16] = {"fp16", "f16", 2, GM_CLASS_FP16, 5, 10, GM_IEEE_SPECIALS},
    [GM_FP32] = {"fp32", "f32", 4, GM_CLASS_NONE, 8, 23, GM_IEEE_SPECIALS},
    [GM_E4M3] = {"e4m3", "e4m3", 1, GM_CLASS_FP8, 4, 3, GM_ALL_ONES_NAN},
    [GM_E5M2] = {"e5m2", "e5m2", 1, GM_CLASS_FP8, 5, 2, GM_IEEE_SPECIALS},
    [GM_E4M3FNUZ] = {"e4m3fnuz", NULL, 1, GM_CLASS_FNUZ, 4, 3, GM_NEGATIVE_ZERO_NAN},
    [GM_INT8] = {"int8", "s8", 1, GM_CLASS_INT8, 0, 7, GM_NO_SPECIALS},
    [GM_BYTE] = {"byte", "b8", 1, GM_CLASS_NONE, 0, 7, GM_NO_SPECIALS},
    [GM_E2M3] = {"e2m3", "e2m3", 1, GM_CLASS_NONE, 2, 3, GM_NO_SPECIALS},
    [GM_E3M2] = {"e3m2", "e3m2", 1, GM_CLASS_NONE, 3, 2, GM_NO_SPECIALS},
    [GM_E2M1] = {"e2m1", "e2m1", 1, GM_CLASS_NONE, 2, 1, GM_NO_SPECIALS},
    [GM_E8M0] = {"e8m0", "ue8m0", 1, GM_CLASS_NONE, 8, 0, GM_POWER_OF_TWO_NAN},
    [GM_INT4] = {"int4", "u4", 1, GM_CLASS_NONE, 0, 3, GM_NO_SPECIALS},
    [GM_INT32] = {"int32", "s32", 4, GM_CLASS_NONE, 0, 31, GM_NO_SPECIALS},
    [GM_INT64] = {"int64", NULL, 8, GM_CLASS_NONE, 0, 63, GM_NO_SPECIALS},
};

#define INT4_FORMAT(name, scale, group, zero_points)                                               \
    { name, &gm_elements[GM_INT4], GM_PER_GROUP, &gm_elements[scale], 1, group, zero_points }
#define INT4_PAIR(name, scale, group)                                                              \
    INT4_FORMAT(name, scale, group, false), INT4_FORMAT(name "-zp", scale, group, true)
#define INT4_FORMATS(scale)                                                                        \
    INT4_PAIR("int4-g128", scale, 128), INT4_PAIR("int4-g64", scale, 64),                          \
        INT4_PAIR("int4-g32", scale, 32), INT4_PAIR("int4-row", scale, 0)

const gm_format gm_formats[GM_FORMATS] = {
    {"fp8-row", &gm_elements[GM_E4M3], GM_PER_ROW, &gm_elements[GM_FP32], 1, 0, false},
    {"fp8-row-e5m2", &gm_elements[GM_E5M2], GM_PER_ROW, &gm_elements[GM_FP32], 1, 0, false},
    {"fp8-row-fnuz", &gm_elements[GM_E4M3FNUZ], GM_PER_ROW, &gm_elements[GM_FP32], 1, 0, false},
    {"fp8-tensor", &gm_elements[GM_E4M3], GM_PER_TENSOR, &gm_elements[GM_FP32], 0, 0, false},
    {"fp8-tensor-e5m2", &gm_elements[GM_E5M2], GM_PER_TENSOR, &gm_elements[GM_FP32], 0, 0, false},
    {"fp8-tensor-fnuz", &gm_elements[GM_E4M3FNUZ], GM_PER_TENSOR, &gm_elements[GM_FP32], 0, 0,
     false},
    {"int8-row", &gm_elements[GM_INT8], GM_PER_ROW, &gm_elements[GM_FP32], 1, 0, false},
    {"bf16", &gm_elements[GM_BF16], GM_UNSCALED, NULL, 0, 0, false},
    {"fp16", &gm_elements[GM_FP16], GM_UNSCALED, NULL, 0, 0, false},
    {"fp8-1x128", &gm_elements[GM_E4M3], GM_PER_TILE, &gm_elements[GM_FP32], 1, 128, false},
    {"fp8-1x128-e5m2", &gm_elements[GM_E5M2], GM_PER_TILE, &gm_elements[GM_FP32], 1, 128, false},
    {"fp8-1x128-fnuz", &gm_elements[GM_E4M3FNUZ], GM_PER_TILE, &gm_elements[GM_FP32], 1, 128,
     false},
    {"fp8-128x128", &gm_elements[GM_E4M3], GM_PER_TILE, &gm_elements[GM_FP32], 128, 128, false},
    {"fp8-128x128-e5m2", &gm_elements[GM_E5M2], GM_PER_TILE, &gm_elements[GM_FP32], 128, 128,
     false},
    {"fp8-128x128-fnuz", &gm_elements[GM_E4M3FNUZ], GM_PER_TILE, &gm_elements[GM_FP32], 128, 128,
     false},
    {"mxfp8", &gm_elements[GM_E4M3], GM_MICROSCALED, &gm_elements[GM_E8M0], 1, 32, false},
    {"mxfp8-e5m2", &gm_elements[GM_E5M2], GM_MICROSCALED, &gm_elements[GM_E8M0], 1, 32, false},
    {"mxfp6-e2m3", &gm_elements[GM_E2M3], GM_MICROSCALED, &gm_elements[GM_E8M0], 1, 32, false},
    {"mxfp6-e3m2", &gm_elements[GM_E3M2], GM_MICROSCALED, &gm_elements[GM_E8M0], 1, 32, false},
    {"mxfp4", &gm_elements[GM_E2M1], GM_MICROSCALED, &gm_elements[GM_E8M0], 1, 32, false},
    {"nvfp4", &gm_elements[GM_E2M1], GM_TWO_LEVEL, &gm_elements[GM_E4M3], 1, 16, false},
    INT4_FORMATS(GM_BF16),
};

static const gm_format fp16_scaled[] = {INT4_FORMATS(GM_FP16)};

gemmill_status gm_retype_scales(const gm_element *type, const gm_format **format,
                                gemmill_error *error) {
    if (!type)
        return GEMMILL_OK;
    if (!gm_is_int4(*format))
        return gm_invalid(error, "scale-dtype applies to the INT4 formats, not to %s; leave it out",
                          (*format)->name);
    if (type->bytes != 2)
        return gm_invalid(error, "scale-dtype=%s: INT4 has 16-bit scales; try bf16 or fp16",
                          type->name);
    const gm_format *twin =
        type == fp16_scaled->scale ? fp16_scaled : gm_format_with((*format)->element, GM_PER_GROUP);
    while (strcmp(twin->name, (*format)->name) != 0)
        twin++;
    *format = twin;
    return GEMMILL_OK;
}

const gm_format *gm_format_with(const gm_element *element, gm_scaling scaling) {
    const gm_format *format = gm_formats;
    while (format->element != element || format->scaling != scaling)
        format++;
    return format;
}

gemmill_status gm_format_find(const char *name, const gm_format **format, gemmill_error *error) {
    int index;
    GM_TRY(GM_PARSE_CHOICE("format", name, gm_formats, &index, error));
    *format = &gm_formats[index];
    return GEMMILL_OK;
}

gemmill_status gm_dtype_find(const char *subject, const char *name, const gm_element **element,
                             gemmill_error *error) {
    int index;
    GM_TRY(gm_parse_choice(subject, name, gm_elements, WIDE_ELEMENTS, sizeof *gm_elements, &index,
                           error));
    *element = &gm_elements[index];
    return GEMMILL_OK;
}
