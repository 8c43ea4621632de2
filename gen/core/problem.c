#include "gen/core/problem.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/operation.h"
#include "gen/core/text.h"

const char *const gm_axis_names[GM_AXES] = {"m", "n", "k"};

const char *gm_axis_name(int axes, int axis) {
    return axes == GM_AXES ? gm_axis_names[axis] : axis == GM_M ? "rows" : "cols";
}

gemmill_status gm_extent_parse(const char *name, const char *text, gm_extent *extent,
                               gemmill_error *error) {
    const char *cursor = text;
    bool read = gm_scan_count(&cursor, &extent->low);
    extent->high = extent->low;
    extent->ranged = read && strncmp(cursor, "..", 2) == 0;
    if (extent->ranged) {
        cursor += 2;
        read = gm_scan_count(&cursor, &extent->high);
    }
    if (!read || *cursor)
        return gm_invalid(
            error, "%s=%.80s: an extent is a whole number, or a range such as 1..4096", name, text);
    if (gm_max(extent->low, extent->high) > GM_MAX_EXTENT)
        return gm_invalid(error, "%s=%.80s: a dimension is at most %d", name, text, GM_MAX_EXTENT);
    if (extent->low > extent->high)
        return gm_invalid(error, "%s=%.80s: a range goes upwards; try %" PRId64 "..%" PRId64, name,
                          text, extent->high, extent->low);
    return GEMMILL_OK;
}

gm_label gm_extent_text(gm_extent extent) {
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "%" PRId64, extent.low);
    if (extent.ranged)
        gm_append(label.text, sizeof label.text, "..%" PRId64, extent.high);
    return label;
}

gm_shape gm_empty_shape(int axes) {
    return gm_shape_of((gm_size){{0, 0, axes == GM_AXES ? 0 : GM_NO_EXTENT}});
}

gemmill_status gm_shape_parse_axes(const char *text, int axes, gm_shape *shape,
                                   gemmill_error *error) {
    const char *cursor = text;
    *shape = gm_empty_shape(axes);
    for (int axis = 0; axis < axes; axis++) {
        const size_t size = strcspn(cursor, "xX");
        gm_value part = {""};
        if (size == 0 || size >= sizeof part.text || (cursor[size] == '\0') != (axis == axes - 1))
            return gm_invalid(error, "'%.80s' is not a shape: write %s", text,
                              axes == GM_AXES ? "MxNxK, such as 4096x4096x4096 or 1..4096x8192x8192"
                                              : "ROWSxCOLS, such as 4096x4096 or 1..4096x8192");
        memcpy(part.text, cursor, size);
        GM_TRY(gm_extent_parse(gm_axis_name(axes, axis), part.text, &shape->axis[axis], error));
        cursor += size + 1;
    }
    return GEMMILL_OK;
}

gm_label gm_shape_text(const gm_shape *shape) {
    gm_label label = {""};
    for (int axis = 0; axis < gm_shape_axes(shape); axis++)
        gm_append(label.text, sizeof label.text, "%s%s", axis ? "x" : "",
                  gm_extent_text(shape->axis[axis]).text);
    return label;
}

gm_shape gm_shape_of(gm_size size) {
    gm_shape shape;
    for (int axis = 0; axis < GM_AXES; axis++)
        shape.axis[axis] = (gm_extent){size.axis[axis], size.axis[axis], false};
    return shape;
}

gm_size gm_shape_smallest(const gm_shape *shape) {
    return (gm_size){{shape->axis[GM_M].low, shape->axis[GM_N].low, shape->axis[GM_K].low}};
}

gm_size gm_shape_largest(const gm_shape *shape) {
    return (gm_size){{shape->axis[GM_M].high, shape->axis[GM_N].high, shape->axis[GM_K].high}};
}

gemmill_status gm_problem_make(const gm_operation *operation, gm_shape shape,
                               const gm_settings *given, gm_problem *problem,
                               gemmill_error *error) {
    *problem = (gm_problem){.operation = operation, .shape = shape};
    for (const gm_key *key = gm_keys; key->name; key++) {
        if (!(key->sets & operation->keys))
            continue;
        const char *text = gm_setting(given, key->name);
        if (text || key->fallback)
            GM_TRY(gm_key_read(key, text ? text : key->fallback, problem, error));
    }
    GM_TRY(gm_retype_scales(problem->scale_type, problem->b ? &problem->b : &problem->cast.format,
                            error));
    if (operation->complete)
        GM_TRY(operation->complete(given, problem, error));
    return gm_check_limit("tensors", gm_problem_tensors(problem).count, GM_MAX_TENSORS, error);
}

/* The size of a list's value: its items are those before the next that has a '='. */
static size_t list_size(const char *value) {
    size_t size = strcspn(value, ",");
    while (value[size] && value[size + 1] &&
           value[size + 1 + strcspn(value + size + 1, ",=")] != '=')
        size += 1 + strcspn(value + size + 1, ",");
    return size;
}

/* What a text gives for each name, and for the two keys whose values may hold commas. */
typedef struct pairs {
    const char *names[GM_AXES + 1 + GM_MAX_KEYS];
    gm_value values[GM_AXES + 1 + GM_MAX_KEYS];
    int count;
    gm_label args;
    bool has_args;
    const char *expression;
} pairs;

static gemmill_status split_pairs(const gm_operation *operation, const char *text, pairs *found,
                                  gemmill_error *error) {
    const bool fuses = gm_key_find("epilogue", operation->keys);
    while (text && *text) {
        found->expression = fuses ? gm_value_of(text, "epilogue") : NULL;
        if (found->expression)
            break;
        const char *list = fuses ? gm_value_of(text, "epilogue-args") : NULL;
        const size_t size = list ? list_size(list) : strcspn(text, ",");
        if (!list)
            GM_TRY(gm_parse_pair("problem", text, size, found->names, (size_t)found->count,
                                 found->values, error));
        else if (found->has_args)
            return gm_invalid(error, "the problem gives 'epilogue-args' twice");
        else if (!gm_append(found->args.text, sizeof found->args.text, "%.*s", (int)size, list))
            return gm_invalid(error, "epilogue-args is too long: it declares at most %d arguments",
                              GM_MAX_EXPRESSION_ARGS);
        found->has_args |= list != NULL;
        text = (list ? list : text) + size;
        text += *text == ',';
    }
    return GEMMILL_OK;
}

/* Such as ",m=M,n=N,k=K". */
static gm_label extents_pattern(const gm_operation *operation) {
    gm_label label = {""};
    for (int axis = 0; axis < operation->axes; axis++) {
        const char *name = gm_extent_name(operation, axis);
        gm_append(label.text, sizeof label.text, ",%s=%c", name, *name - 'a' + 'A');
    }
    return label;
}

gemmill_status gm_problem_read(const gm_operation *operation, const char *text, gm_problem *problem,
                               gemmill_error *error) {
    const int axes = operation->axes;
    pairs found = {0};
    const char **names = found.names;
    const gm_value *values = found.values;
    for (int axis = 0; axis < axes; axis++)
        names[found.count++] = gm_extent_name(operation, axis);
    names[found.count++] = "op";
    for (const gm_key *key = gm_keys; key->name; key++)
        if (key->sets & operation->keys)
            names[found.count++] = key->name;
    GM_TRY(split_pairs(operation, text, &found, error));
    for (int i = 0; i <= axes; i++)
        if (!*values[i].text)
            return gm_invalid(error, "the problem lacks '%s'; the least is op=%s%s%s", names[i],
                              operation->name, extents_pattern(operation).text,
                              found.expression ? ", and epilogue comes last" : "");
    gm_shape shape = gm_empty_shape(axes);
    for (int axis = 0; axis < axes; axis++)
        GM_TRY(gm_extent_parse(names[axis], values[axis].text, &shape.axis[axis], error));
    gm_settings given = {0};
    for (int i = axes + 1; i < found.count; i++)
        gm_set(&given, names[i], gm_value_or(&values[i], NULL));
    gm_set(&given, "epilogue-args", found.has_args ? found.args.text : NULL);
    gm_set(&given, "epilogue", found.expression);
    return gm_problem_make(operation, shape, &given, problem, error);
}

gm_tensors gm_problem_tensors(const gm_problem *problem) {
    gm_tensors tensors = {0};
    problem->operation->tensors(problem, &tensors);
    return tensors;
}

typedef enum spelling { AS_KEYS, AS_ARGUMENTS, AS_FILE_NAME } spelling;

static gm_label append_keys(const gm_problem *problem, spelling style, gm_label label) {
    for (const gm_key *key = gm_keys; key->name; key++) {
        if (!(key->sets & problem->operation->keys))
            continue;
        const gm_label value = gm_key_value(key, problem);
        const bool flag = key->kind == GM_FLAG_VALUE;
        if (!*value.text)
            continue;
        if (style == AS_KEYS)
            gm_append(label.text, sizeof label.text, ",%s=%s", key->name, value.text);
        else if (style == AS_ARGUMENTS)
            gm_append(label.text, sizeof label.text, flag ? " --%s" : " --%s %s",
                      gm_key_option(key), value.text);
        else if (!key->not_in_file_name)
            gm_append(label.text, sizeof label.text, "_%s",
                      flag ? key->name : value.text + (*value.text == '#'));
    }
    return label;
}

/* Puts the expression in place of its hash, which ends the label. It holds no quote itself. */
static gm_long_label spell_out(const gm_problem *problem, gm_label hashed, const char *quote) {
    const gm_expression *expression = &problem->fusion.expression;
    gm_long_label label = {""};
    gm_append(label.text, sizeof label.text, "%.*s", (int)strcspn(hashed.text, "#"), hashed.text);
    if (expression->hash)
        gm_append(label.text, sizeof label.text, "%s%s%s", quote, expression->text, quote);
    return label;
}

gm_label gm_problem_key(const gm_problem *problem) {
    const gm_operation *operation = problem->operation;
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "op=%s", operation->name);
    for (int axis = 0; axis < operation->axes; axis++)
        gm_append(label.text, sizeof label.text, ",%s=%s", gm_extent_name(operation, axis),
                  gm_extent_text(problem->shape.axis[axis]).text);
    return append_keys(problem, AS_KEYS, label);
}

gm_long_label gm_problem_text(const gm_problem *problem) {
    return spell_out(problem, gm_problem_key(problem), "");
}

static gm_label name_and_shape(const gm_problem *problem, char separator) {
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "%s%c%s", problem->operation->name, separator,
              gm_shape_text(&problem->shape).text);
    return label;
}

gm_long_label gm_problem_arguments(const gm_problem *problem) {
    return spell_out(problem, append_keys(problem, AS_ARGUMENTS, name_and_shape(problem, ' ')),
                     "'");
}

gm_label gm_problem_file_name(const gm_problem *problem) {
    return append_keys(problem, AS_FILE_NAME, name_and_shape(problem, '_'));
}
