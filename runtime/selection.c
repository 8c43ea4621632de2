#include "runtime/selection.h"

const char *const gm_chooser_names[GM_PINNED + 1] = {
    [GM_USER_TABLE] = "table", [GM_COST_MODEL] = "model", [GM_PINNED] = "pinned"};

static bool pins_all(const gm_pins *pins, const gm_config *config) {
    for (int key = GM_KEY_FAMILY + 1; key < GM_CONFIG_KEYS; key++)
        if (gm_family_has_key(config->family, key) && !pins->given[key])
            return false;
    return true;
}

bool gm_pins_allow(const gm_pins *pins, const gm_config *config) {
    for (int key = 0; key < GM_CONFIG_KEYS; key++)
        if (pins->given[key] && !gm_family_has_key(config->family, key))
            return false;
    gm_config pinned = *config;
    gm_pins_apply(pins, &pinned);
    return gm_config_equal(&pinned, config);
}

gm_selection gm_untuned_selection(const gm_selector *selector, const gm_kernel *kernel) {
    return (gm_selection){
        *kernel, pins_all(selector->pins, &kernel->config) ? GM_PINNED : GM_COST_MODEL, NULL};
}

bool gm_select_entry(const gm_selector *selector, const gm_tuning_entry *entry,
                     const gm_problem *problem, gm_selection *selection) {
    gemmill_error fault;
    *selection = (gm_selection){.chooser = GM_USER_TABLE, .entry = entry};
    if (gm_tuning_entry_kernel(entry, problem, selector->gpu, &selection->kernel, &fault) ==
        GEMMILL_OK)
        return gm_pins_allow(selector->pins, &selection->kernel.config);
    char message[GM_PATH_SIZE + 2 * sizeof fault.message] = "";
    gm_append(message, sizeof message,
              "%s, line %d: its config is no longer valid, so it is not used (%s); run: gemmill "
              "tune %s",
              selector->tuning->path, entry->line, fault.message,
              gm_problem_arguments(problem).text);
    if (selector->warn)
        selector->warn(message, selector->warn_user);
    return false;
}

bool gm_select_tuned(const gm_selector *selector, const gm_problem *problem,
                     gm_selection *selection) {
    const gm_tuning *table = selector->tuning;
    for (const gm_tuning_entry *entry = NULL;
         table && (entry = gm_tuning_find(table, selector->gpu->name, problem, entry));)
        if (gm_select_entry(selector, entry, problem, selection))
            return true;
    return false;
}

gemmill_status gm_select(const gm_selector *selector, const gm_problem *problem,
                         gm_selection *selection, gemmill_error *error) {
    const bool tuned = gm_select_tuned(selector, problem, selection);
    const int tuned_parts = tuned ? gm_kernel_workspace_parts(&selection->kernel) : 0;
    if (tuned && tuned_parts == 0)
        return GEMMILL_OK;
    gm_kernel untuned;
    const gemmill_status status =
        gm_choose(problem, selector->gpu, selector->pins, &untuned, error);
    if (tuned && (status == GEMMILL_INVALID ||
                  (status == GEMMILL_OK && tuned_parts <= gm_kernel_workspace_parts(&untuned))))
        return GEMMILL_OK;
    GM_TRY(status);
    *selection = gm_untuned_selection(selector, &untuned);
    return GEMMILL_OK;
}
