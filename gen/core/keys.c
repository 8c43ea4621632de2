#include "gen/core/keys.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/text.h"

const gm_key *gm_key_find(const char *name, int sets) {
    for (const gm_key *key = gm_keys; key->name; key++)
        if (key->sets & sets && strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

const char *gemmill_key_option(const char *key, int *is_flag) {
    const gm_key *row = key ? gm_key_find(key, GM_ALL_KEYS) : NULL;
    if (is_flag)
        *is_flag = row && row->kind == GM_FLAG_VALUE;
    return row ? gm_key_option(row) : NULL;
}

gemmill_status gm_key_read(const gm_key *key, const char *text, gm_problem *problem,
                           gemmill_error *error) {
    void *field = (char *)problem + key->offset;
    const char *noun = key->noun ? key->noun : key->name;
    switch (key->kind) {
    case GM_FLAG_VALUE:
        return gm_parse_flag(key->name, text, field, error);
    case GM_MAGNITUDE_VALUE:
        return gm_parse_magnitude(key->name, text, field, error);
    case GM_FORMAT_VALUE:
        return gm_format_find(text, field, error);
    case GM_DTYPE_VALUE:
        return gm_dtype_find(noun, text, field, error);
    case GM_ARGS_VALUE:
        return gm_expression_args_parse(text, field, error);
    case GM_EXPRESSION_VALUE:
        return gm_expression_parse(text, field, error);
    default:
        return key->choices
                   ? gm_parse_choice(noun, text, key->choices, (size_t)key->limit,
                                     sizeof *key->choices, field, error)
                   : gm_parse_count(key->name, text, !key->from_zero, key->limit, field, error);
    }
}

gm_label gm_key_value(const gm_key *key, const gm_problem *problem) {
    const void *field = (const char *)problem + key->offset;
    gm_label value = {""};
    if (key->kind == GM_FLAG_VALUE && *(const bool *)field)
        gm_append(value.text, sizeof value.text, "1");
    else if (key->kind == GM_MAGNITUDE_VALUE && *(const float *)field > 0)
        gm_append(value.text, sizeof value.text, "%s",
                  gm_magnitude_text(*(const float *)field).text);
    else if (key->kind == GM_FORMAT_VALUE && *(const gm_format *const *)field)
        gm_append(value.text, sizeof value.text, "%s", (*(const gm_format *const *)field)->name);
    else if (key->kind == GM_DTYPE_VALUE && *(const gm_element *const *)field)
        gm_append(value.text, sizeof value.text, "%s", (*(const gm_element *const *)field)->name);
    else if (key->kind == GM_ARGS_VALUE)
        gm_expression_args_append(field, value.text, sizeof value.text);
    else if (key->kind == GM_EXPRESSION_VALUE && ((const gm_expression *)field)->hash)
        gm_append(value.text, sizeof value.text, "#%016" PRIx64,
                  ((const gm_expression *)field)->hash);
    else if (key->choices && *(const int *)field)
        gm_append(value.text, sizeof value.text, "%s", key->choices[*(const int *)field]);
    else if (key->kind == GM_INTEGER_VALUE && *(const int *)field)
        gm_append(value.text, sizeof value.text, "%d", *(const int *)field);
    return *value.text && key->implied && key->implied(problem) ? (gm_label){""} : value;
}

const char *gm_setting(const gm_settings *settings, const char *name) {
    return settings->texts[gm_key_find(name, GM_ALL_KEYS) - gm_keys];
}

void gm_set(gm_settings *settings, const char *name, const char *text) {
    settings->texts[gm_key_find(name, GM_ALL_KEYS) - gm_keys] = text;
}

bool gm_asks_for(const gm_settings *settings, const char *name) {
    const char *text = gm_setting(settings, name);
    return text && text[strspn(text, "0")];
}
