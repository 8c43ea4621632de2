/* The offsets or counts that grouped problems are checked and timed with. */
#ifndef GM_ROUTING_H
#define GM_ROUTING_H

#include "gen/core/problem.h"

/* Along K, read "blocks of 128 columns" for rows. */
typedef enum gm_routing {
    GM_UNIFORM_ROUTING, /* each row goes to a group at random */
    GM_SKEWED_ROUTING,  /* the same by Zipf's law: the i-th busiest group has a chance of 1/i */
    /* The others are for checks alone. */
    GM_RAGGED_ROUTING,    /* uneven, with empty groups, one of a single row, and rows left over */
    GM_ONE_GROUP_ROUTING, /* one group has all the rows */
    GM_ONE_ROW_ROUTING,   /* every group but the last has one row, which takes the most tiles */
    GM_EMPTY_ROUTING,     /* no group has any */
    GM_MALFORMED_ROUTING, /* entries that are negative, fall, overrun or are off their multiple */
    GM_ROUTINGS
} gm_routing;

/* As in "with skewed routing". */
extern const char *const gm_routing_names[GM_ROUTINGS];

/* Whether it is a GEMM with offsets or counts. */
bool gm_is_routed_gemm(const gm_problem *problem);

/* Whether it is that, or has a router's indices. */
bool gm_has_routing(const gm_problem *problem);

/* The chances of each group, under uniform or skewed routing. */
typedef struct gm_odds {
    int count;
    double through[GM_MAX_GROUPS]; /* summed from the likeliest on */
} gm_odds;

gm_odds gm_odds_of(int count, bool skewed);

/* It depends on the arguments alone. */
int gm_draw_group(const gm_odds *odds, uint64_t counter);

/* Writes an entry for each group. They depend on the arguments alone. */
void gm_routing_write(gm_routing routing, const gm_groups *groups, gm_size size, int32_t *entries);

#endif
