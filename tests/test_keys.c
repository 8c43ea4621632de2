/* What must hold for every row of the table of keys, present or future. */
#include "tests/support/test.h"

#include <string.h>

#include "gen/core/text.h"
#include "gen/families.h"
#include "gen/operations.h"

static gm_label longest_value(const gm_key *key) {
    gm_label value = {""};
    for (int i = 0; key->kind == GM_ARGS_VALUE && i < GM_MAX_EXPRESSION_ARGS; i++)
        assert_true(gm_append(value.text, sizeof value.text, "%*s:scalar,", GM_MAX_ARG_NAME, ""));
    if (key->kind == GM_ARGS_VALUE)
        return value;
    const char *longest = key->kind == GM_FLAG_VALUE         ? "1"
                          : key->kind == GM_MAGNITUDE_VALUE  ? "1.17549435e-38"
                          : key->kind == GM_DTYPE_VALUE      ? "bf16"
                          : key->kind == GM_EXPRESSION_VALUE ? "#0123456789abcdef"
                                                             : "";
    for (int i = 0; key->kind == GM_FORMAT_VALUE && i < GM_FORMATS; i++)
        if (strlen(gm_formats[i].name) > strlen(longest))
            longest = gm_formats[i].name;
    for (int i = 0; key->choices && i < key->limit; i++)
        if (key->choices[i] && strlen(key->choices[i]) > strlen(longest))
            longest = key->choices[i];
    assert_true(*longest ? gm_append(value.text, sizeof value.text, "%s", longest)
                         : gm_append(value.text, sizeof value.text, "%d", key->limit));
    return value;
}

TEST(each_key_has_one_option_with_help) {
    for (const gm_key *key = gm_keys; key->name; key++) {
        const gm_key *first = gm_key_find(key->name, GM_ALL_KEYS);
        assert_int_equal(key->help != NULL, key == first);
        assert_int_equal(first->argument == NULL, key->kind == GM_FLAG_VALUE);
        assert_int_equal(key->limit > 0, key->kind == GM_INTEGER_VALUE);
        assert_ptr_equal(gm_key_find(key->name, key->sets), key);
        int is_flag;
        assert_string_equal(gemmill_key_option(key->name, &is_flag), gm_key_option(key));
        assert_int_equal(is_flag, key->kind == GM_FLAG_VALUE);
    }
    assert_string_equal(gemmill_key_option("in", NULL), "in-dtype");
    assert_null(gemmill_key_option("sideways", NULL));
    assert_null(gemmill_key_option(NULL, NULL));
}

TEST(each_choice_reads_back_as_it_is_written) {
    for (const gm_key *row = gm_keys; row->name; row++) {
        gm_key key = *row;
        key.implied = NULL;
        for (int i = 0; key.choices && i < key.limit; i++) {
            gm_problem problem = {0};
            if (!key.choices[i])
                continue;
            assert_ok(gm_key_read(&key, key.choices[i], &problem, &test_error));
            assert_string_equal(gm_key_value(&key, &problem).text, i ? key.choices[i] : "");
        }
    }
}

TEST(an_integer_without_choices_is_a_count) {
    const gm_key key = {"count", .kind = GM_INTEGER_VALUE, offsetof(gm_problem, align), .limit = 9};
    gm_problem problem = {0};
    assert_string_equal(gm_key_value(&key, &problem).text, "");
    assert_ok(gm_key_read(&key, "09", &problem, &test_error));
    assert_string_equal(gm_key_value(&key, &problem).text, "9");
    assert_error(gm_key_read(&key, "10", &problem, &test_error), GEMMILL_INVALID,
                 "count=10: expected a whole number from 1 to 9");
}

/* No spelling of a problem is longer than this one, which has all keys at once, as options. */
TEST(the_longest_problem_fits_a_label) {
    for (const gm_operation *const *each = gm_operations; *each; each++) {
        gm_label label = {""};
        assert_true(gm_append(label.text, sizeof label.text, "op=%s", (*each)->name));
        for (int axis = 0; axis < (*each)->axes; axis++)
            assert_true(gm_append(label.text, sizeof label.text, ",%s=%d..%d",
                                  gm_axis_name((*each)->axes, axis), GM_MAX_EXTENT, GM_MAX_EXTENT));
        for (const gm_key *key = gm_keys; key->name; key++) {
            assert_true(strlen(key->name) <= strlen(gm_key_option(key)));
            if (key->sets & (*each)->keys)
                assert_true(gm_append(label.text, sizeof label.text, " --%s %s", gm_key_option(key),
                                      longest_value(key).text));
        }
    }
}

TEST(the_longest_config_fits_a_label) {
    for (const gm_family *const *family = gm_families; *family; family++) {
        gm_config config;
        memset(&config, INT8_MAX, sizeof config);
        config.family = *family;
        config.schedule = GM_NON_PERSISTENT;
        assert_true(strlen(gm_config_text(&config).text) + 1 < sizeof(gm_label));
    }
}

TEST(appending_says_whether_it_cut) {
    char text[4] = "a";
    assert_true(gm_append(text, sizeof text, "bc"));
    assert_false(gm_append(text, sizeof text, "d"));
    assert_string_equal(text, "abc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_key_has_one_option_with_help),
        cmocka_unit_test(each_choice_reads_back_as_it_is_written),
        cmocka_unit_test(an_integer_without_choices_is_a_count),
        cmocka_unit_test(the_longest_problem_fits_a_label),
        cmocka_unit_test(the_longest_config_fits_a_label),
        cmocka_unit_test(appending_says_whether_it_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
