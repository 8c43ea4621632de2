#include "gen/choose.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/bound.h"
#include "gen/core/search.h"
#include "gen/families.h"
#include "gen/gemm/invariance.h"
#include "gen/operations.h"

gemmill_status gm_pins_parse(const char *text, gm_pins *pins, gemmill_error *error) {
    return gm_pins_read(gm_families, text, pins, error);
}

/* The operation's last family. */
static const gm_family *fallback_for(const gm_problem *problem) {
    const gm_family *last = gm_families[0];
    for (const gm_family *const *family = gm_families; *family; family++)
        last = gm_family_serves(*family, problem->operation) ? *family : last;
    return last;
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
    char keys[sizeof error->message] = "";
    for (int each = GM_KEY_FAMILY + 1; each < GM_CONFIG_KEYS; each++)
        if (gm_family_has_key(family, each))
            gm_append_item(keys, sizeof keys, gm_config_keys[each]);
    const gm_family *const *owners = gm_families;
    while (owners[1] && !gm_family_has_key(*owners, key))
        owners++;
    const gm_family *owner = *owners;
    gemmill_error reason = {0};
    const bool ruled_out = gm_family_accepts(owner, problem, gpu, &reason) != GEMMILL_OK;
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
    const gm_family *first = fallback_for(problem);
    GM_TRY(gm_family_accepts(first, problem, gpu, error));
    const gm_family *const pinned[] = {pins->given[GM_KEY_FAMILY] ? pins->values.family : NULL,
                                       NULL};
    if (*pinned)
        GM_TRY(gm_family_accepts(*pinned, problem, gpu, error));
    bool seen = false;
    for (const gm_family *const *each = *pinned ? pinned : gm_families; *each; each++) {
        if (gm_family_accepts(*each, problem, gpu, NULL) != GEMMILL_OK)
            continue;
        *chosen = *each;
        if (foreign_key(*each, pins) == GM_CONFIG_KEYS)
            return GEMMILL_OK;
        first = seen ? first : *each;
        seen = true;
    }
    return refuse_key(problem, gpu, first, foreign_key(first, pins), error);
}

static void ignore(const gm_config *config, const gm_prediction *prediction, void *user) {
    (void)config;
    (void)prediction;
    (void)user;
}

static bool has_schedule(const gm_family *family, const gm_pins *pins) {
    return pins->values.schedule != GM_PING_PONG || family->ping_pong;
}

/* Values that only a slower family takes do not select it unasked, but the refusal points there. */
gemmill_status gm_visit_configs(const gm_problem *given, const gm_gpu *gpu, const gm_pins *pins,
                                gm_config_visitor *visit, void *user, gemmill_error *error) {
    if (given->operation->stages)
        return gm_refuse_composite(given, error);
    const gm_problem aimed = gm_problem_on(given, gpu);
    const gm_problem *problem = &aimed;
    const gm_family *family = fallback_for(problem);
    GM_TRY(choose_family(problem, gpu, pins, &family, error));
    GM_TRY(gm_check_invariant_family(gm_families, family, problem, gpu, error));
    if (!family->search) {
        const gm_roofline bound = gm_roofline_of(problem, gm_shape_largest(&problem->shape), gpu);
        const double microseconds = GM_LAUNCH_MICROSECONDS + 1e6 * bound.seconds;
        visit(&(gm_config){.family = family}, &(gm_prediction){microseconds, &microseconds, 1},
              user);
        return GEMMILL_OK;
    }
    if (!has_schedule(family, pins))
        return gm_invalid(error,
                          "schedule=ping-pong is the hopper family's, but this is a kernel of the "
                          "%s family; try schedule=persistent",
                          family->name);
    const gemmill_status status = family->search(problem, gpu, pins, visit, user, error);
    const gm_family *fallback = fallback_for(problem);
    if (status == GEMMILL_INVALID && error && !pins->given[GM_KEY_FAMILY] && family != fallback &&
        !problem->batch_invariant && foreign_key(fallback, pins) == GM_CONFIG_KEYS &&
        has_schedule(fallback, pins) &&
        fallback->search(problem, gpu, pins, ignore, NULL, NULL) == GEMMILL_OK)
        gm_append(error->message, sizeof error->message, ", or add family=%s", fallback->name);
    return status;
}

/* Ties are broken by the config, so that the order is the same with every qsort. */
static int compare_candidates(const void *left, const void *right) {
    const gm_candidate *a = left;
    const gm_candidate *b = right;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? -1 : 1;
    return gm_config_compare(&a->config, &b->config);
}

static void collect(const gm_config *config, const gm_prediction *prediction, void *user) {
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
    ranking->items[ranking->count++] = (gm_candidate){*config, prediction->mean};
}

gemmill_status gm_rank(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                       gm_ranking *ranking, gemmill_error *error) {
    *ranking = (gm_ranking){0};
    GM_TRY(gm_visit_configs(problem, gpu, pins, collect, ranking, error));
    if (ranking->failed || !ranking->items) {
        free(ranking->items);
        *ranking = (gm_ranking){0};
        return gm_no_memory(error);
    }
    qsort(ranking->items, ranking->count, sizeof *ranking->items, compare_candidates);
    return GEMMILL_OK;
}

typedef struct choice {
    gm_problem problem;
    gm_candidate best;
    int workspace_parts; /* of the best; INT_MAX until there is one */
} choice;

static void keep_best(const gm_config *config, const gm_prediction *prediction, void *user) {
    choice *self = user;
    const gm_candidate candidate = {*config, prediction->mean};
    const bool faster = compare_candidates(&candidate, &self->best) < 0;
    if (!faster && self->workspace_parts == 0)
        return;
    const int parts = gm_workspace_parts(&self->problem, config);
    if (parts < self->workspace_parts || (parts == self->workspace_parts && faster)) {
        self->best = candidate;
        self->workspace_parts = parts;
    }
}

gemmill_status gm_choose(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                         gm_kernel *kernel, gemmill_error *error) {
    choice self = {.problem = gm_problem_on(problem, gpu), .workspace_parts = INT_MAX};
    GM_TRY(gm_visit_configs(problem, gpu, pins, keep_best, &self, error));
    *kernel = (gm_kernel){*problem, *gpu, self.best.config};
    return GEMMILL_OK;
}

gemmill_status gm_check_choice(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                               gemmill_error *error) {
    gm_kernel kernel;
    if (!problem->operation->stages)
        return gm_choose(problem, gpu, pins, &kernel, error);
    gm_composite composite;
    gm_composite_of(problem, &composite);
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++)
        if (gm_has_configs_as_stage(&stage->problem))
            GM_TRY(gm_choose(&stage->problem, gpu, pins, &kernel, error));
    return GEMMILL_OK;
}
