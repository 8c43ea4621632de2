/* How to compute a problem: the choices that leave its result right and change its speed. */
#ifndef GM_CONFIG_H
#define GM_CONFIG_H

#include "gen/core/problem.h"

typedef enum gm_config_key {
    GM_KEY_FAMILY,
    GM_KEY_TILE,
    GM_KEY_EACH,
    GM_KEY_LANES,
    GM_KEY_WARPS,
    GM_KEY_STAGES,
    GM_KEY_CLUSTER,
    GM_KEY_SCHEDULE,
    GM_KEY_SPLIT,
    GM_KEY_SWAP,
    GM_KEY_GROUP,
    GM_CONFIG_KEYS
} gm_config_key;

extern const char *const gm_config_keys[GM_CONFIG_KEYS];

/* Every family with schedules has the first two. The last is the Hopper kernel's, and persistent.
 */
typedef enum gm_schedule { GM_PERSISTENT, GM_NON_PERSISTENT, GM_PING_PONG } gm_schedule;

typedef struct gm_family gm_family;

/* Sides are those of the problem, whether or not the operands are swapped. */
typedef struct gm_config {
    const gm_family *family;
    int tile[GM_AXES];
    int each[2];        /* the rows and columns that one thread of a cast holds */
    int lanes[2];       /* of a warp of a cast, along the same sides */
    int warps[GM_AXES]; /* that share a tile. Along K it is 0, not 1, unless they slice K */
    int stages;
    int cluster[2]; /* tiles along M and N */
    int schedule;   /* a gm_schedule */
    int split;      /* parts of K */
    int swap;       /* 1 if B takes the matrix instruction's first operand */
    int group;      /* the height, in clusters, of the strips in which tiles are visited */
} gm_config;

/* The keys that a user gave. */
typedef struct gm_pins {
    gm_config values;
    bool given[GM_CONFIG_KEYS];
} gm_pins;

/* Checks the spelling only: whether the values suit a problem is its family's business. `families`
 * is ended by NULL. */
gemmill_status gm_pins_read(const gm_family *const *families, const char *text, gm_pins *pins,
                            gemmill_error *error);

/* Overwrites the keys that are pinned. */
void gm_pins_apply(const gm_pins *pins, gm_config *config);

/* With the keys that its family has. */
gm_label gm_config_text(const gm_config *config);

/* An order with no meaning, for breaking ties. */
int gm_config_compare(const gm_config *a, const gm_config *b);
bool gm_config_equal(const gm_config *a, const gm_config *b);

#endif
