#include "harness/routing.h"

#include "gen/operations.h"
#include "harness/dataset.h"

const char *const gm_routing_names[GM_ROUTINGS] = {
    [GM_UNIFORM_ROUTING] = "uniform routing",
    [GM_SKEWED_ROUTING] = "skewed routing",
    [GM_RAGGED_ROUTING] = "ragged groups",
    [GM_ONE_GROUP_ROUTING] = "everything in one group",
    [GM_ONE_ROW_ROUTING] = "the smallest groups",
    [GM_EMPTY_ROUTING] = "only empty groups",
    [GM_MALFORMED_ROUTING] = "malformed offsets or counts",
};

bool gm_is_routed_gemm(const gm_problem *problem) {
    return problem->operation == &gm_gemm_op && problem->groups.count &&
           problem->groups.grouping != GM_BATCHED;
}

bool gm_has_routing(const gm_problem *problem) {
    return gm_is_routed_gemm(problem) || problem->router.experts;
}

gm_odds gm_odds_of(int count, bool skewed) {
    gm_odds odds = {.count = count};
    double total = 0;
    for (int rank = 0; rank < count; rank++)
        odds.through[rank] = total += skewed ? 1.0 / (rank + 1) : 1;
    return odds;
}

/* A prime stride spreads the busy groups. */
int gm_draw_group(const gm_odds *odds, uint64_t counter) {
    enum { STRIDE = 1031 };
    _Static_assert(STRIDE > (int)GM_MAX_GROUPS, "the stride must reach every group");
    const double draw = odds->through[odds->count - 1] * gm_uniform(counter);
    int rank = 0;
    for (int left = odds->count; left > 1; left -= left / 2)
        rank += odds->through[rank + left / 2 - 1] < draw ? left / 2 : 0;
    return (rank + 1) * STRIDE % odds->count;
}

/* Adds to each group's size its random share of `rows`. */
static void deal(int count, int64_t rows, bool skewed, int64_t *sizes) {
    const gm_odds odds = gm_odds_of(count, skewed);
    for (int64_t row = 0; row < rows; row++)
        sizes[gm_draw_group(&odds, (uint64_t)row)]++;
}

/* Every fourth group is empty, the first among them, and group 2 has one row. The others have
 * random sizes, and leave some rows over. */
static void make_ragged(int count, int64_t extent, bool masked, int64_t *sizes) {
    double total = 0;
    for (int i = 0; i < count; i++) {
        const bool small = i == 2 || (i % 4 == 0 && count > 1);
        total += (double)(sizes[i] = small ? 0 : 200 + (int64_t)(gm_random((uint64_t)i) % 800));
    }
    const double share = (double)extent * (masked ? 1e-3 : 0.9 / total);
    double ideal = 0;
    int64_t dealt = 0;
    for (int i = 0; i < count; i++) {
        ideal += share * (double)sizes[i];
        dealt += sizes[i] = (int64_t)ideal - dealt;
    }
    if (count > 2)
        sizes[2] = 1;
}

/* `extent` is what the groups share, or if they are masked what each has room for. */
static void choose_sizes(gm_routing routing, const gm_groups *groups, int64_t extent,
                         int64_t *sizes) {
    const int count = groups->count;
    const bool masked = groups->grouping == GM_MASKED;
    const int64_t mean = groups->expected_rows ? gm_min(groups->expected_rows, extent) : extent;
    switch (routing) {
    case GM_UNIFORM_ROUTING:
    case GM_SKEWED_ROUTING:
        if (masked && mean == extent && routing == GM_UNIFORM_ROUTING)
            for (int i = 0; i < count; i++)
                sizes[i] = extent;
        else
            deal(count, masked ? count * mean : extent, routing == GM_SKEWED_ROUTING, sizes);
        break;
    case GM_ONE_GROUP_ROUTING:
        sizes[count / 2] = extent;
        break;
    case GM_ONE_ROW_ROUTING:
        for (int i = 0; i < count; i++)
            sizes[i] = i < count - 1 ? 1 : extent;
        break;
    case GM_EMPTY_ROUTING:
        break;
    default:
        make_ragged(count, extent, masked, sizes);
    }
}

/* An offset that overruns leaves nothing for the groups after it, so those come last. */
static void spoil(const gm_groups *groups, int64_t limit, int32_t *entries) {
    const int count = groups->count;
    for (int i = 0; i < count; i++)
        entries[i] = i % 4 == 0   ? (i % 8 ? INT32_MIN : -1)
                     : i % 4 == 2 ? entries[i - 1] / 2
                                  : entries[i] - (groups->grouping == GM_ALONG_K ? 37 : 0);
    if (count > 4) {
        entries[count - 2] = (int32_t)gm_min(limit + 1, INT32_MAX);
        entries[count - 1] = count % 2 ? INT32_MAX : 1;
    } else {
        entries[count - 1] = INT32_MAX;
    }
}

void gm_routing_write(gm_routing routing, const gm_groups *groups, gm_size size, int32_t *entries) {
    const bool along_k = groups->grouping == GM_ALONG_K;
    const int64_t limit = size.axis[along_k ? GM_K : GM_M];
    const int unit = along_k ? GM_GROUP_K : 1;
    int64_t sizes[GM_MAX_GROUPS] = {0};
    choose_sizes(routing, groups, gm_ceil_div(limit, unit), sizes);
    int64_t end = 0;
    for (int i = 0; i < groups->count; i++) {
        end = (groups->grouping == GM_MASKED ? 0 : end) + sizes[i] * unit;
        entries[i] = (int32_t)gm_min(end, limit);
    }
    if (routing == GM_MALFORMED_ROUTING)
        spoil(groups, limit, entries);
}
