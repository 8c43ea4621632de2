#include "gen/core/config.h"

#include <string.h>

#include "gen/core/family.h"
#include "gen/core/parse.h"
#include "gen/core/text.h"

enum { MAX_VALUE = 4096, MAX_FAMILIES = 32 };

const char *const gm_config_keys[GM_CONFIG_KEYS] = {"family", "tile",   "each",    "lanes",
                                                    "warps",  "stages", "cluster", "schedule",
                                                    "split",  "swap",   "group"};
static const char *const schedules[] = {[GM_PERSISTENT] = "persistent",
                                        [GM_NON_PERSISTENT] = "non-persistent",
                                        [GM_PING_PONG] = "ping-pong"};

/* Each key but the family is `count` ints of a gm_config. A key with no example takes a name. */
static const struct field {
    size_t offset;
    int count;
    int least;
    const char *example;
} fields[GM_CONFIG_KEYS] = {
    [GM_KEY_FAMILY] = {0, 0, 0, NULL},
    [GM_KEY_TILE] = {offsetof(gm_config, tile), GM_AXES, 1, "128x128x128"},
    [GM_KEY_EACH] = {offsetof(gm_config, each), 2, 1, "4x16"},
    [GM_KEY_LANES] = {offsetof(gm_config, lanes), 2, 1, "1x32"},
    [GM_KEY_WARPS] = {offsetof(gm_config, warps), GM_AXES, 1, "2x4, or with a third along K"},
    [GM_KEY_STAGES] = {offsetof(gm_config, stages), 1, 1, "4"},
    [GM_KEY_CLUSTER] = {offsetof(gm_config, cluster), 2, 1, "2x1"},
    [GM_KEY_SCHEDULE] = {offsetof(gm_config, schedule), 1, 0, NULL},
    [GM_KEY_SPLIT] = {offsetof(gm_config, split), 1, 1, "2"},
    [GM_KEY_SWAP] = {offsetof(gm_config, swap), 1, 0, "1"},
    [GM_KEY_GROUP] = {offsetof(gm_config, group), 1, 1, "8"},
};

static int *values_of(gm_config *config, int key) {
    return (int *)((char *)config + fields[key].offset);
}

static const int *const_values_of(const gm_config *config, int key) {
    return (const int *)((const char *)config + fields[key].offset);
}

/* The warps along K may be left out. That means 1, which is kept as 0. */
static int needed_count(int key) {
    return fields[key].count - (key == GM_KEY_WARPS);
}

static gemmill_status parse_key(int key, const char *text, int *values, gemmill_error *error) {
    if (key == GM_KEY_SCHEDULE)
        return GM_PARSE_CHOICE("schedule", text, schedules, values, error);
    const struct field *field = &fields[key];
    if (field->count == 1)
        return gm_parse_count(gm_config_keys[key], text, field->least,
                              key == GM_KEY_SWAP ? 1 : MAX_VALUE, values, error);
    const char *cursor = text;
    const int needed = needed_count(key);
    for (int i = 0; i < field->count; i++) {
        int64_t value;
        const bool valid =
            gm_scan_count(&cursor, &value) && value >= field->least && value <= MAX_VALUE;
        const bool ends = !*cursor && i + 1 >= needed;
        if (!valid || !(ends || (i + 1 < field->count && *cursor++ == 'x')))
            return gm_invalid(error, "%s=%s: expected %d numbers from %d to %d, such as %s=%s",
                              gm_config_keys[key], text, needed, field->least, MAX_VALUE,
                              gm_config_keys[key], field->example);
        values[i] = i == needed && value == 1 ? 0 : (int)value;
        if (ends)
            break;
    }
    return GEMMILL_OK;
}

static gemmill_status find_family(const gm_family *const *families, const char *name,
                                  const gm_family **family, gemmill_error *error) {
    const char *names[MAX_FAMILIES];
    size_t count = 0;
    for (; families[count]; count++) {
        GM_TRY(gm_check_limit("families", (int64_t)count + 1, MAX_FAMILIES, error));
        names[count] = families[count]->name;
    }
    int index;
    GM_TRY(gm_parse_choice("family", name, names, count, sizeof *names, &index, error));
    *family = families[index];
    return GEMMILL_OK;
}

/* A text with every other key of the portable family names one kernel, which leaves K whole. */
static void imply_split(gm_pins *pins) {
    bool *given = pins->given;
    if (given[GM_KEY_SPLIT] || !given[GM_KEY_TILE] || !given[GM_KEY_WARPS] ||
        !given[GM_KEY_STAGES] || !given[GM_KEY_SCHEDULE] || !given[GM_KEY_GROUP])
        return;
    given[GM_KEY_SPLIT] = true;
    pins->values.split = 1;
}

gemmill_status gm_pins_read(const gm_family *const *families, const char *text, gm_pins *pins,
                            gemmill_error *error) {
    gm_value values[GM_CONFIG_KEYS];
    GM_TRY(gm_parse_pairs("config", text, gm_config_keys, GM_CONFIG_KEYS, values, error));
    *pins = (gm_pins){0};
    for (int key = 0; key < GM_CONFIG_KEYS; key++) {
        pins->given[key] = *values[key].text != '\0';
        if (pins->given[key] && key == GM_KEY_FAMILY)
            GM_TRY(find_family(families, values[key].text, &pins->values.family, error));
        else if (pins->given[key])
            GM_TRY(parse_key(key, values[key].text, values_of(&pins->values, key), error));
    }
    imply_split(pins);
    return GEMMILL_OK;
}

void gm_pins_apply(const gm_pins *pins, gm_config *config) {
    if (pins->given[GM_KEY_FAMILY])
        config->family = pins->values.family;
    for (int key = GM_KEY_FAMILY + 1; key < GM_CONFIG_KEYS; key++)
        if (pins->given[key])
            memcpy(values_of(config, key), const_values_of(&pins->values, key),
                   (size_t)fields[key].count * sizeof(int));
}

static int written_count(const gm_config *config, int key) {
    const int count = fields[key].count;
    return const_values_of(config, key)[count - 1] ? count : needed_count(key);
}

gm_label gm_config_text(const gm_config *config) {
    gm_label label = {""};
    for (int key = 0; key < GM_CONFIG_KEYS; key++) {
        if (!gm_family_has_key(config->family, key))
            continue;
        gm_append(label.text, sizeof label.text, "%s%s=", key ? "," : "", gm_config_keys[key]);
        if (key == GM_KEY_FAMILY)
            gm_append(label.text, sizeof label.text, "%s", config->family->name);
        else if (key == GM_KEY_SCHEDULE)
            gm_append(label.text, sizeof label.text, "%s", schedules[config->schedule]);
        else
            for (int i = 0; i < written_count(config, key); i++)
                gm_append(label.text, sizeof label.text, "%s%d", i ? "x" : "",
                          const_values_of(config, key)[i]);
    }
    return label;
}

/* Up to the end of the last member: padding may follow it. */
int gm_config_compare(const gm_config *a, const gm_config *b) {
    return memcmp(a, b, offsetof(gm_config, group) + sizeof a->group);
}

bool gm_config_equal(const gm_config *a, const gm_config *b) {
    return gm_config_compare(a, b) == 0;
}
