#include "gen/choose.h"

#include <stdlib.h>
#include <string.h>

#include "gen/first_step/first_step.h"
#include "gen/first_step/lower.h"
#include "gen/operation.h"

/* Where a range of M is cut: the best tile changes quickly at first, and hardly at all past these.
 */
static const int64_t cover_limits[GM_MAX_COVER] = {16, 64, 128, 256, 1024, GM_MAX_EXTENT};

static gemmill_status accepts(const gm_family *family, const gm_problem *problem, const gm_gpu *gpu,
                              gemmill_error *error) {
    if (!(family->operations >> problem->operation & 1))
        return gm_invalid(error, "the %s family has no kernel for op=%s", family->name,
                          gm_operation_of(problem)->name);
    return family->accepts ? family->accepts(problem, gpu, error) : GEMMILL_OK;
}

/* The operation's last family. */
static const gm_family *fallback_for(const gm_problem *problem) {
    const gm_family *family = &gm_families[GM_FAMILIES - 1];
    while (family > gm_families && !(family->operations >> problem->operation & 1))
        family--;
    return family;
}

/* The first pinned key that the family lacks, or GM_CONFIG_KEYS. */
static int foreign_key(const gm_family *family, const gm_pins *pins) {
    int key = 0;
    while (key < GM_CONFIG_KEYS && (!pins->given[key] || gm_family_has_key(family, key)))
        key++;
    return key;
}

/* Names the family's own keys and, if the key's owner cannot take the problem, why not. */
static gemmill_status refuse_key(const gm_problem *problem, const gm_gpu *gpu,
                                 const gm_family *family, int key, gemmill_error *error) {
    char keys[128] = "";
    for (int each = GM_KEY_FAMILY + 1; each < GM_CONFIG_KEYS; each++)
        if (gm_family_has_key(family, each))
            gm_append_item(keys, sizeof keys, gm_config_keys[each]);
    const gm_family *owner = gm_families;
    while (owner + 1 < gm_families + GM_FAMILIES && !gm_family_has_key(owner, key))
        owner++;
    gemmill_error reason = {0};
    const bool ruled_out = accepts(owner, problem, gpu, &reason) != GEMMILL_OK;
    return gm_invalid(error,
                      "the %s family has no config key '%s', only %s; leave it out. It belongs to "
                      "the %s family%s%s",
                      family->name, gm_config_keys[key], *keys ? keys : "family", owner->name,
                      ruled_out ? ", which is ruled out: " : "", reason.message);
}

/* The pinned family, or else the first that takes the problem and has every pinned key. */
static gemmill_status choose_family(const gm_problem *problem, const gm_gpu *gpu,
                                    const gm_pins *pins, const gm_family **chosen,
                                    gemmill_error *error) {
    GM_TRY(accepts(fallback_for(problem), problem, gpu, error));
    const bool pinned = pins->given[GM_KEY_FAMILY];
    const gm_family *first = &gm_families[pinned ? pins->values.family : 0];
    if (pinned)
        GM_TRY(accepts(first, problem, gpu, error));
    while (accepts(first, problem, gpu, NULL) != GEMMILL_OK)
        first++;
    for (*chosen = first; *chosen < (pinned ? first + 1 : gm_families + GM_FAMILIES); ++*chosen)
        if (foreign_key(*chosen, pins) == GM_CONFIG_KEYS &&
            accepts(*chosen, problem, gpu, NULL) == GEMMILL_OK)
            return GEMMILL_OK;
    return refuse_key(problem, gpu, first, foreign_key(first, pins), error);
}

static void ignore(const gm_config *config, double microseconds, void *user) {
    (void)config;
    (void)microseconds;
    (void)user;
}

static bool has_schedule(const gm_family *family, const gm_pins *pins) {
    return pins->values.schedule != GM_PING_PONG || family == &gm_families[GM_HOPPER];
}

/* Values that only a slower family takes do not select it unasked, but the refusal points there. */
static gemmill_status search_core(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                                  gm_config_visitor *visit, void *user, gemmill_error *error) {
    const gm_family *family;
    GM_TRY(choose_family(problem, gpu, pins, &family, error));
    if (!has_schedule(family, pins))
        return gm_invalid(error,
                          "schedule=ping-pong is the hopper family's, but this is a kernel of the "
                          "%s family; try schedule=persistent",
                          family->name);
    const gemmill_status status = family->search(problem, gpu, pins, visit, user, error);
    const gm_family *fallback = fallback_for(problem);
    if (status == GEMMILL_INVALID && error && !pins->given[GM_KEY_FAMILY] && family != fallback &&
        foreign_key(fallback, pins) == GM_CONFIG_KEYS && has_schedule(fallback, pins) &&
        fallback->search(problem, gpu, pins, ignore, NULL, NULL) == GEMMILL_OK)
        gm_append(error->message, sizeof error->message, ", or add family=%s", fallback->name);
    return status;
}

static gemmill_status search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                             gm_config_visitor *visit, void *user, gemmill_error *error) {
    if (problem->mx == GM_FOLDED)
        GM_TRY(gm_check_can_fold(gpu, error));
    const gm_problem core = gm_core_problem(problem, gpu);
    return search_core(&core, gpu, pins, visit, user, error);
}

/* Ties are broken by the config, so that the order is the same with every qsort. */
static int compare_candidates(const void *left, const void *right) {
    const gm_candidate *a = left;
    const gm_candidate *b = right;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? -1 : 1;
    return memcmp(&a->config, &b->config, sizeof a->config);
}

static void collect(const gm_config *config, double microseconds, void *user) {
    gm_ranking *ranking = user;
    if (ranking->count == ranking->capacity) {
        const size_t capacity = 2 * ranking->capacity + 256;
        gm_candidate *items = realloc(ranking->items, capacity * sizeof *items);
        if (!items) {
            ranking->failed = true;
            return;
        }
        ranking->items = items;
        ranking->capacity = capacity;
    }
    ranking->items[ranking->count++] = (gm_candidate){*config, microseconds};
}

gemmill_status gm_rank(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                       gm_ranking *ranking, gemmill_error *error) {
    *ranking = (gm_ranking){0};
    GM_TRY(search(problem, gpu, pins, collect, ranking, error));
    if (ranking->failed || !ranking->items) {
        free(ranking->items);
        *ranking = (gm_ranking){0};
        return gm_no_memory(error);
    }
    qsort(ranking->items, ranking->count, sizeof *ranking->items, compare_candidates);
    return GEMMILL_OK;
}

static void keep_best(const gm_config *config, double microseconds, void *user) {
    gm_candidate *best = user;
    const gm_candidate candidate = {*config, microseconds};
    if (best->microseconds < 0 || compare_candidates(&candidate, best) < 0)
        *best = candidate;
}

gemmill_status gm_choose(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                         gm_kernel *kernel, gemmill_error *error) {
    gm_candidate best = {.microseconds = -1};
    GM_TRY(search(problem, gpu, pins, keep_best, &best, error));
    *kernel = (gm_kernel){*problem, *gpu, best.config};
    return GEMMILL_OK;
}

int gm_cover_ranges(const gm_problem *problem, gm_extent ranges[GM_MAX_COVER]) {
    const gm_extent whole = problem->shape.axis[GM_M];
    int count = 0;
    int64_t low = whole.low;
    for (int i = gm_operation_of(problem)->varies_with_m ? 0 : GM_MAX_COVER - 1;
         i < GM_MAX_COVER && low <= whole.high; i++) {
        if (cover_limits[i] < low)
            continue;
        ranges[count] = (gm_extent){low, gm_min(whole.high, cover_limits[i]), whole.ranged};
        low = ranges[count++].high + 1;
    }
    return count;
}
