/* A tuning table: read, written to the file `table` in the working folder, and read again. */
#include <string.h>

#include "harness/tune/table.h"
#include "tests/fuzz/fuzz.h"

static bool has_key(const gm_tuning *table, const gm_tuning_entry *entry, bool and_config) {
    for (const gm_tuning_entry *each = table->entries; each < table->entries + table->count; each++)
        if (strcmp(each->gpu, entry->gpu) == 0 && strcmp(each->problem, entry->problem) == 0 &&
            strcmp(gm_extent_text(each->m).text, gm_extent_text(entry->m).text) == 0 &&
            (!and_config || strcmp(each->config, entry->config) == 0))
            return true;
    return false;
}

/* With templates that no entry has, so that no interval gives way to another. */
static gm_text rewritten(void) {
    const gm_table_change nothing = {.templates_hash = UINT64_C(0x9e3779b97f4a7c15)};
    gm_text text = {0};
    require_ok(gm_table_store("table", &nothing, &fuzz_error));
    require(gm_read_file("table", SIZE_MAX, &text) == 0);
    return text;
}

static void check_written(const gm_tuning *table) {
    gm_text first = rewritten();
    gm_tuning stored = {0};
    require_ok(gm_tuning_read(&stored, "table", &fuzz_error));
    for (size_t i = 0; i < table->count; i++)
        require(has_key(&stored, &table->entries[i], false));
    for (size_t i = 0; i < stored.count; i++)
        require(has_key(table, &stored.entries[i], true));
    gm_text second = rewritten();
    require_same(first.data, second.data);
    gm_tuning_free(&stored);
    gm_text_free(&first);
    gm_text_free(&second);
}

/* An entry is found for its own problem, and whatever is found covers the problem's M. */
static void check_found(const gm_tuning *table, const gm_tuning_entry *entry) {
    gm_problem problem;
    if (!accepted(gm_tuning_entry_problem(entry, &problem, &fuzz_error)) ||
        strcmp(gm_tuning_problem(&problem).text, entry->problem) != 0)
        return;
    const gm_extent m = problem.shape.axis[GM_M];
    const gm_tuning_entry *found = NULL;
    while (found != entry) {
        found = gm_tuning_find(table, entry->gpu, &problem, found);
        require(found && found->m.low <= m.low && m.high <= found->m.high);
    }
}

void fuzz_tuning(const char *text, size_t size) {
    gm_tuning table = {0};
    gm_text_add(&table.text, text, size);
    const bool sound = accepted(gm_tuning_parse(&table, "table", &fuzz_error));
    for (size_t i = 0; i < table.count; i++)
        check_found(&table, &table.entries[i]);
    if (sound && table.count > 0) {
        require(gm_replace_file("table", text, size) == 0);
        check_written(&table);
    }
    gm_tuning_free(&table);
}
