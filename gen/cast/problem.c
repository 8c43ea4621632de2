#include "gen/cast/problem.h"

#include <string.h>

#include "gen/cast/groups.h"
#include "gen/cast/prologue_problem.h"

enum {
    FP32_SCALES = 1 << GM_PER_TENSOR | 1 << GM_PER_ROW | 1 << GM_PER_TILE,
    BYTE_SCALES = 1 << GM_MICROSCALED | 1 << GM_TWO_LEVEL,
    SCALED = FP32_SCALES | BYTE_SCALES | 1 << GM_PER_GROUP
};

/* The keys that only some formats take. */
static const struct {
    const char *key;
    unsigned scalings;
    const char *formats, *example;
} limits[] = {
    {"rounding", 1 << GM_MICROSCALED, "the MX formats", "mxfp8"},
    {"pow2", FP32_SCALES, "formats with fp32 scales", "fp8-row"},
    {"scale-ub", FP32_SCALES, "formats with fp32 scales", "fp8-row"},
    {"given-scale", 1 << GM_PER_TENSOR, "formats with a single scale", "fp8-tensor"},
    {"scale-layout", BYTE_SCALES, "formats with one-byte scales", "mxfp8"},
    {"transpose", SCALED, "scaled formats", "fp8-row"},
    {"both", SCALED, "scaled formats", "fp8-row"},
    {"inverse", SCALED, "scaled formats", "fp8-row"},
    {"prologue", ~(1U << GM_PER_GROUP), "the formats of activations", "fp8-row"},
};

static const struct {
    const char *key, *overridden[6], *reason;
} conflicts[] = {
    {"given-scale", {"pow2", "scale-ub"}, "a given scale is used as it is"},
    {"both", {"transpose"}, "'both' includes the transpose"},
    {"inverse",
     {"rounding", "pow2", "scale-ub", "given-scale", "both"},
     "the inverse reads one set of codes and scales, however they were made"},
};

static bool uses(const gm_settings *given, const char *key) {
    const char *value = gm_setting(given, key);
    return gm_asks_for(given, key) && strcmp(value, "plain") != 0 && strcmp(value, "none") != 0;
}

static const char *as_typed(const gm_settings *given, const char *key) {
    return given->given_scale_name && strcmp(key, "given-scale") == 0 ? given->given_scale_name
                                                                      : key;
}

static gemmill_status check_keys(const gm_settings *given, const gm_problem *problem,
                                 gemmill_error *error) {
    const gm_format *format = problem->cast.format;
    for (size_t i = 0; i < GM_COUNT(limits); i++)
        if (uses(given, limits[i].key) && !(limits[i].scalings >> format->scaling & 1) &&
            !(gm_cast_pads(problem) && strcmp(limits[i].key, "transpose") == 0))
            return gm_invalid(error, "'%s' applies to %s, not to %s: leave it out, or try %s",
                              as_typed(given, limits[i].key), limits[i].formats, format->name,
                              limits[i].example);
    for (size_t i = 0; i < GM_COUNT(conflicts); i++)
        for (const char *const *other = conflicts[i].overridden; *other; other++)
            if (uses(given, conflicts[i].key) && uses(given, *other))
                return gm_invalid(error, "'%s' does not go with '%s': %s; leave one out", *other,
                                  as_typed(given, conflicts[i].key), conflicts[i].reason);
    return GEMMILL_OK;
}

static gemmill_status complete(const gm_settings *given, gm_problem *problem,
                               gemmill_error *error) {
    const gm_cast *cast = &problem->cast;
    const gm_format *format = cast->format;
    GM_TRY(gm_check_cast_groups(given, problem, error));
    /* Only a prologue's result and padded groups may stay uncast, in the type that they have. */
    if (!format->scale && !problem->prologue.kind && !gm_cast_pads(problem))
        return gm_invalid(error,
                          "format=%s has no scales: a cast needs a scaled format; try fp8-row",
                          format->name);
    if (!format->scale && cast->wide != format->element)
        return gm_invalid(error,
                          "format=%s leaves %s uncast, but that has the input's "
                          "type, %s; make the two the same",
                          format->name,
                          problem->prologue.kind ? "the prologue's result" : "the transpose",
                          cast->wide->name);
    GM_TRY(check_keys(given, problem, error));
    if (cast->inverse && gm_setting(given, "in"))
        return gm_invalid(error,
                          "the inverse reads codes, so it has no input type: give the output type");
    if (!cast->inverse && gm_setting(given, "out"))
        return gm_invalid(error, "a cast writes codes, so it has no output type: give the input "
                                 "type, or ask for the inverse");
    return gm_prologue_complete(given, problem, error);
}

/* A range promises nothing, even one of a single value: its kernel may serve other ranges. */
int gm_cast_alignment(const gm_problem *problem, gm_buffer_id id) {
    const gm_element *element = id == GM_X ? problem->cast.wide : problem->cast.format->element;
    const gm_extent band = {GM_BAND_ROWS, GM_BAND_ROWS, false};
    const gm_extent *axes = problem->shape.axis;
    const gm_extent columns = id != GM_QT ? axes[GM_N] : gm_cast_pads(problem) ? band : axes[GM_M];
    if (columns.ranged)
        return (int)gm_max(problem->align, element->bytes);
    return gm_row_alignment(problem->align, columns, element);
}

static void cast_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_cast *cast = &problem->cast;
    const gm_element *number = &gm_elements[GM_FP32];
    gm_prologue_tensors(problem, tensors);
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++) {
        if (!gm_cast_stores(cast, way))
            continue;
        const gm_count rows = gm_along(way == GM_ROWWISE ? GM_M : GM_N);
        const gm_count columns = gm_along(way == GM_ROWWISE ? GM_N : GM_M);
        const gm_buffer_id codes = gm_codes_id(way);
        gm_tensors_add(tensors,
                       gm_matrix(codes, cast->format->element, rows, columns,
                                 gm_cast_alignment(problem, codes)),
                       !cast->inverse);
        if (cast->format->block_rows > 0)
            gm_tensors_add(
                tensors,
                gm_scale_matrix(gm_scales_id(way), cast->format, cast->scale_layout, rows, columns),
                !cast->inverse);
        if (cast->format->zero_points)
            gm_tensors_add(tensors, gm_zero_matrix(gm_zeros_of(codes), cast->format, rows, columns),
                           !cast->inverse);
    }
    if (gm_has_tensor_scale(cast->format) && (cast->both || !gm_cast_pads(problem)))
        gm_tensors_add(tensors, gm_strided_matrix(GM_TENSOR_SCALE, number, GM_ONE, GM_ONE),
                       !cast->inverse && !cast->given_scale);
    if (cast->given_scale)
        gm_tensors_add(tensors, gm_strided_matrix(GM_AMAX, number, GM_ONE, GM_ONE), true);
    gm_group_cast_tensors(problem, tensors);
}

static void blocking_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_element *byte = &gm_elements[GM_BYTE];
    const bool inverse = problem->operation == &gm_from_blocked_op;
    const gm_count rows = gm_along(GM_M);
    const gm_count columns = gm_along(GM_N);
    gm_tensors_add(tensors, gm_strided_matrix(GM_PLAIN, byte, rows, columns), inverse);
    gm_tensors_add(
        tensors,
        gm_tensor_in(&gm_layouts[GM_SCALE_TILES], GM_BLOCKED, byte, rows, columns, GM_MAX_ALIGN),
        !inverse);
}

const gm_operation gm_cast_op = {.name = "cast",
                                 .axes = GM_MATRIX_AXES,
                                 .keys = GM_CAST_KEYS,
                                 .complete = complete,
                                 .tensors = cast_tensors};
const gm_operation gm_to_blocked_op = {"to-blocked", GM_MATRIX_AXES, .tensors = blocking_tensors};
const gm_operation gm_from_blocked_op = {"from-blocked", GM_MATRIX_AXES,
                                         .tensors = blocking_tensors};
