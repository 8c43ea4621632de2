/* Groups: several matrices in one launch, such as the experts of a layer. Those that differ from
 * group to group are stacked: one lies below another, each with its own blocks of scales.
 *
 * Any offsets or counts on the device are safe. An offset counts as at least the one before it, and
 * at most the extent that it cuts. A count lies between 0 and M. Rows that no group has are neither
 * read into a result nor written. */
#ifndef GM_GROUPING_H
#define GM_GROUPING_H

enum {
    GM_MAX_GROUPS = 1024,
    GM_GROUP_K = 128 /* an offset along K counts as the next multiple of this */
};

typedef enum gm_grouping {
    GM_BY_OFFSETS, /* `offsets` has the end of each group's rows of A and D; B is stacked */
    GM_MASKED,     /* all are stacked, and `counts` says how many of a group's M rows are in use */
    GM_BATCHED,    /* all are stacked */
    GM_ALONG_K     /* `offsets` has the end of each group's columns of A and B; D is stacked */
} gm_grouping;

/* Zero if there are none. */
typedef struct gm_groups {
    int count;
    gm_grouping grouping;
    int expected_rows; /* of a masked group, for the choice of a kernel; 0 for all of them */
} gm_groups;

#endif
