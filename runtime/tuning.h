/* A tuning table: the best config found for each GPU, problem and interval of M. As text:
 *
 *     gemmill-tuning 1
 *     # gpu problem m config us templates searched
 *     h200 op=gemm,m=*,n=8192,k=8192,... 17..64 family=hopper,... 21.4 0123456789abcdef all:64
 *
 * Reading checks the form alone, so a table may hold problems and configs that this version does
 * not know. Letter case does not count, nor does the spelling of a problem that it knows. */
#ifndef GM_TUNING_H
#define GM_TUNING_H

#include "gen/choose.h"
#include "gen/core/file.h"
#include "gen/core/text.h"

typedef struct gm_tuning_entry {
    const char *gpu;
    const char *problem; /* as gm_tuning_problem gives it */
    gm_extent m;
    const char *config;
    double microseconds;
    uint64_t templates_hash;
    /* How far down the ranking each search has come, as SCOPE:COUNT;SCOPE:COUNT. */
    const char *searched;
    const char *comments; /* the lines above it, or NULL */
    int line;
} gm_tuning_entry;

/* Starts zeroed. Free it after a failure too. */
typedef struct gm_tuning {
    gm_text text; /* what the entries' strings point into, with the next */
    struct gm_respelled *respelled;
    gm_tuning_entry *entries;
    size_t count, capacity;
    const char *last_comments;
    char path[GM_PATH_SIZE]; /* if it was opened; empty if there is nowhere to keep a table */
} gm_tuning;

/* Reads the table at `path`. If that is NULL it is GEMMILL_TUNING, else under
 * $XDG_DATA_HOME/gemmill, else ~/.local/share/gemmill. After a failure what could be read is still
 * of use. */
gemmill_status gm_tuning_open(gm_tuning *table, const char *path, gemmill_error *error);

/* Makes entries of `table->text`, which it cuts up. A damaged table is GEMMILL_INVALID, with `name`
 * and the first bad line in the message. The sound entries are read even so. */
gemmill_status gm_tuning_parse(gm_tuning *table, const char *name, gemmill_error *error);

/* Reads a file and parses it. One that does not exist is an empty table. */
gemmill_status gm_tuning_read(gm_tuning *table, const char *path, gemmill_error *error);

/* The strings are not copied. */
gemmill_status gm_tuning_append(gm_tuning *table, const gm_tuning_entry *entry,
                                gemmill_error *error);

void gm_tuning_free(gm_tuning *table);

/* The problem's text with * for M, and the hash of any expression. */
gm_label gm_tuning_problem(const gm_problem *problem);

/* The entry's problem, with its M, and of an expression only the hash. Fails if this version does
 * not know it. */
gemmill_status gm_tuning_entry_problem(const gm_tuning_entry *entry, gm_problem *problem,
                                       gemmill_error *error);

/* The kernel that the entry's config gives. Fails if that is no longer valid. */
gemmill_status gm_tuning_entry_kernel(const gm_tuning_entry *entry, const gm_problem *problem,
                                      const gm_gpu *gpu, gm_kernel *kernel, gemmill_error *error);

/* Of the entries whose interval holds all of the problem's M, the narrowest and then the fastest;
 * or the next best to `after`, unless that is NULL. NULL if there is none. An entry for a number
 * serves only that number, since its kernel was timed with M compiled in. */
const gm_tuning_entry *gm_tuning_find(const gm_tuning *table, const char *gpu,
                                      const gm_problem *problem, const gm_tuning_entry *after);

/* The same, of the entries whose interval holds any of it. */
const gm_tuning_entry *gm_tuning_find_overlapping(const gm_tuning *table, const char *gpu,
                                                  const gm_problem *problem,
                                                  const gm_tuning_entry *after);

#endif
