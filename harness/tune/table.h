/* Changing a tuning table on disk. Writers take turns by a lock, and each replaces the whole file
 * at once, so readers need no lock and no entry is lost. A damaged table is never replaced. */
#ifndef GM_TUNE_TABLE_H
#define GM_TUNE_TABLE_H

#include "runtime/tuning.h"

typedef struct gm_table_change {
    const gm_tuning_entry *entries;
    size_t count;
    uint64_t templates_hash; /* the present one */
    const char *beaten;      /* a config that was timed beside the entries' own, or NULL */
} gm_table_change;

/* Fails if the entry's config is not valid on its GPU or, where the table of GPUs lacks that, on
 * any. A problem that this version does not know passes. */
gemmill_status gm_table_check_entry(const gm_tuning_entry *entry, gemmill_error *error);

/* Of two entries for one GPU, problem and M, the table keeps the valid one, or else the one with
 * the present templates, or else the faster. Stored times vary from run to run, so `beaten` gives
 * way whatever its time. An interval with the present templates is cut out of those with others. */
gemmill_status gm_table_store(const char *path, const gm_table_change *change,
                              gemmill_error *error);

/* Fails as a store would, but changes nothing. */
gemmill_status gm_table_check_writable(const char *path, gemmill_error *error);

/* How many of the ranking's configs the search with this scope has tried. */
int64_t gm_table_searched(const gm_tuning_entry *entry, const char *scope);

#endif
