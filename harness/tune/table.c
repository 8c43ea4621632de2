#include "harness/tune/table.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gen/core/file.h"
#include "gen/core/parse.h"

static const char legend[] = "# gpu problem m config us templates searched";

/* One SCOPE:COUNT of an entry's record. */
typedef struct search {
    const char *scope;
    size_t size;
    int64_t count;
} search;

static bool next_search(const char **cursor, search *found) {
    if (!**cursor)
        return false;
    *found = (search){*cursor, strcspn(*cursor, ":"), 0};
    *cursor += found->size + 1;
    gm_scan_count(cursor, &found->count);
    *cursor += **cursor == ';';
    return true;
}

/* -1 if the record lacks the scope. */
static int64_t count_of(const char *record, search wanted) {
    for (search each; next_search(&record, &each);)
        if (each.size == wanted.size && memcmp(each.scope, wanted.scope, each.size) == 0)
            return each.count;
    return -1;
}

int64_t gm_table_searched(const gm_tuning_entry *entry, const char *scope) {
    return gm_max(0, count_of(entry->searched, (search){scope, strlen(scope), 0}));
}

static int compare_keys(const gm_tuning_entry *a, const gm_tuning_entry *b) {
    const int64_t orders[] = {strcmp(a->gpu, b->gpu), strverscmp(a->problem, b->problem),
                              a->m.low - b->m.low, a->m.high - b->m.high,
                              a->m.ranged - b->m.ranged};
    for (size_t i = 0; i < GM_COUNT(orders); i++)
        if (orders[i])
            return orders[i] < 0 ? -1 : 1;
    return 0;
}

gemmill_status gm_table_check_entry(const gm_tuning_entry *entry, gemmill_error *error) {
    gm_problem problem;
    gm_kernel kernel;
    gm_gpu gpu;
    if (gm_tuning_entry_problem(entry, &problem, NULL) != GEMMILL_OK)
        return GEMMILL_OK;
    if (gm_gpu_find(entry->gpu, &gpu, NULL) == GEMMILL_OK)
        return gm_tuning_entry_kernel(entry, &problem, &gpu, &kernel, error);
    for (size_t i = 0; gm_gpu_listed(i, &gpu); i++)
        if (gm_tuning_entry_kernel(entry, &problem, &gpu, &kernel, i == 0 ? error : NULL) ==
            GEMMILL_OK)
            return GEMMILL_OK;
    return GEMMILL_INVALID;
}

static bool is_valid(const gm_tuning_entry *entry) {
    return gm_table_check_entry(entry, NULL) == GEMMILL_OK;
}

/* The lower, the better. A new entry has no line. */
static int standing(const gm_tuning_entry *entry, const gm_table_change *change) {
    if (entry->line && !is_valid(entry))
        return 3;
    if (entry->templates_hash != change->templates_hash)
        return 2;
    return entry->line && change->beaten && strcmp(entry->config, change->beaten) == 0 &&
           compare_keys(entry, change->entries) == 0;
}

/* Among entries for one key, the one to keep comes first. */
static int compare_entries(const void *left, const void *right, void *change) {
    const gm_tuning_entry *a = left;
    const gm_tuning_entry *b = right;
    const int order = compare_keys(a, b);
    if (order)
        return order;
    const int lead = standing(a, change) - standing(b, change);
    if (lead)
        return lead;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? -1 : 1;
    return strcmp(a->config, b->config);
}

static bool same_problem(const gm_tuning_entry *a, const gm_tuning_entry *b) {
    return strcmp(a->gpu, b->gpu) == 0 && strcmp(a->problem, b->problem) == 0;
}

/* An interval that lies within `fresh` becomes it, and so loses to its entry. One that reaches
 * past both ends loses as it is, being the wider. */
static gm_extent give_way(gm_extent stale, gm_extent fresh) {
    const bool below = stale.low < fresh.low;
    const bool above = stale.high > fresh.high;
    if (!stale.ranged || stale.high < fresh.low || stale.low > fresh.high || (below && above))
        return stale;
    return below   ? (gm_extent){stale.low, fresh.low - 1, true}
           : above ? (gm_extent){fresh.high + 1, stale.high, true}
                   : fresh;
}

/* Plans take the narrowest entry, so one of other templates must leave what was tuned anew.
 * The table is sorted. */
static void retire_stale_intervals(gm_tuning *table, uint64_t templates_hash) {
    const gm_tuning_entry *const end = table->entries + table->count;
    gm_tuning_entry *first = table->entries;
    for (const gm_tuning_entry *fresh = first; fresh < end; fresh++) {
        while (!same_problem(first, fresh))
            first++;
        if (fresh->templates_hash != templates_hash || !fresh->m.ranged)
            continue;
        for (gm_tuning_entry *each = first; each < end && same_problem(each, fresh); each++)
            if (each->templates_hash != templates_hash && is_valid(fresh))
                each->m = give_way(each->m, fresh->m);
    }
}

static bool shares_record(const gm_tuning_entry *kept, const gm_tuning_entry *other) {
    return other == kept || (other->templates_hash == kept->templates_hash && is_valid(other));
}

/* Each scope once, with the furthest that any valid entry with the same templates has searched it.
 */
static void print_searches(const gm_tuning_entry *entries, size_t count, gm_text *out) {
    const size_t start = out->size;
    for (size_t i = 0; i < count; i++) {
        const char *cursor = entries[i].searched;
        search each;
        while (shares_record(entries, &entries[i]) && next_search(&cursor, &each)) {
            if (out->failed || count_of(out->data + start, each) >= 0)
                continue;
            for (size_t j = i + 1; j < count; j++)
                if (shares_record(entries, &entries[j]))
                    each.count = gm_max(each.count, count_of(entries[j].searched, each));
            gm_text_printf(out, "%s%.*s:%" PRId64, out->size > start ? ";" : "", (int)each.size,
                           each.scope, each.count);
        }
    }
}

static void print_comments(const char *comments, gm_text *out) {
    while (comments && *comments) {
        const size_t size = strcspn(comments, "\n");
        if (size != strlen(legend) || memcmp(comments, legend, size) != 0)
            gm_text_printf(out, "%.*s\n", (int)size, comments);
        comments += size + (comments[size] == '\n');
    }
}

static void print_table(const gm_tuning *table, gm_text *out) {
    gm_text_printf(out, "gemmill-tuning 1\n%s\n", legend);
    for (size_t first = 0, end; first < table->count; first = end) {
        const gm_tuning_entry *kept = &table->entries[first];
        const char *printed = "";
        for (end = first; end < table->count && !compare_keys(kept, &table->entries[end]); end++) {
            const char *comments = table->entries[end].comments;
            if (comments && strcmp(comments, printed) != 0)
                print_comments(printed = comments, out);
        }
        gm_text_printf(out, "%s %s %s %s %.3f %016" PRIx64 " ", kept->gpu, kept->problem,
                       gm_extent_text(kept->m).text, kept->config,
                       kept->microseconds < 1e-3 ? 1e-3 : kept->microseconds, kept->templates_hash);
        print_searches(kept, end - first, out);
        gm_text_printf(out, "\n");
    }
    print_comments(table->last_comments, out);
}

static gemmill_status cannot_write(const char *path, int fault, gemmill_error *error) {
    return gm_fail(error,
                   "cannot write the tuning table %s: %s; name another with -o or GEMMILL_TUNING",
                   path, strerror(fault));
}

/* The lock is on the table itself, which works over NFS and leaves no other file behind. Whoever
 * held it before may have replaced the file, and then the new one must be locked. */
static int lock(const char *path, int *descriptor) {
    int fault = gm_make_folders(gm_folder_of(path).text);
    while (!fault) {
        *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (*descriptor < 0)
            return errno;
        struct stat held;
        struct stat named;
        if (flock(*descriptor, LOCK_EX) != 0 || fstat(*descriptor, &held) != 0)
            fault = errno == EINTR || errno == ESTALE ? 0 : errno;
        else if (stat(path, &named) == 0 && named.st_ino == held.st_ino)
            return 0;
        close(*descriptor);
    }
    return fault;
}

/* A link to the table stays a link, and the table keeps its permissions. */
static int replace(const char *path, const gm_text *text) {
    char target[PATH_MAX];
    struct stat before;
    if (!realpath(path, target) || stat(target, &before) != 0)
        return errno;
    return text->failed
               ? ENOMEM
               : gm_replace_file_durably(target, text->data, text->size, before.st_mode & 0777);
}

static gemmill_status rewrite(const char *path, gm_tuning *table, gm_table_change change,
                              gemmill_error *error) {
    GM_TRY(gm_tuning_read(table, path, error));
    for (size_t i = 0; i < change.count; i++)
        GM_TRY(gm_tuning_append(table, &change.entries[i], error));
    if (table->count > 0) {
        qsort_r(table->entries, table->count, sizeof *table->entries, compare_entries, &change);
        retire_stale_intervals(table, change.templates_hash);
        qsort_r(table->entries, table->count, sizeof *table->entries, compare_entries, &change);
    }
    gm_text text = {0};
    print_table(table, &text);
    const int fault = replace(path, &text);
    gm_text_free(&text);
    return fault ? cannot_write(path, fault, error) : GEMMILL_OK;
}

/* Lustre and NFS may be mounted without locks. Making a folder is atomic there too. */
static gemmill_status lock_by_folder(const char *path, char folder[GM_PATH_SIZE],
                                     gemmill_error *error) {
    enum { PAUSE_MICROSECONDS = 20000, TRIES = 3000 };
    if (!realpath(path, folder))
        return cannot_write(path, errno, error);
    gm_append(folder, GM_PATH_SIZE, ".lock");
    for (int tries = 0; tries < TRIES; tries++) {
        if (mkdir(folder, 0777) == 0)
            return GEMMILL_OK;
        if (errno != EEXIST)
            return cannot_write(path, errno, error);
        usleep(PAUSE_MICROSECONDS);
    }
    return gm_fail(error,
                   "the tuning table has been locked for a minute; if nothing is writing to it, "
                   "remove the folder %s",
                   folder);
}

gemmill_status gm_table_store(const char *path, const gm_table_change *change,
                              gemmill_error *error) {
    int descriptor = -1;
    char folder[GM_PATH_SIZE];
    const int fault = lock(path, &descriptor);
    if (fault == ENOSYS || fault == ENOLCK || fault == EOPNOTSUPP)
        GM_TRY(lock_by_folder(path, folder, error));
    else if (fault)
        return cannot_write(path, fault, error);
    gm_tuning table = {0};
    const gemmill_status status = rewrite(path, &table, *change, error);
    gm_tuning_free(&table);
    if (fault)
        rmdir(folder);
    else
        close(descriptor);
    return status;
}

gemmill_status gm_table_check_writable(const char *path, gemmill_error *error) {
    if (*path && path[strlen(path) - 1] == '/')
        return cannot_write(path, EISDIR, error);
    char target[PATH_MAX];
    const bool exists = realpath(path, target) != NULL;
    const gm_path folder = gm_folder_of(exists ? target : path);
    int fault = gm_make_folders(folder.text);
    if (!fault && (access(folder.text, W_OK | X_OK) != 0 || (exists && access(path, W_OK) != 0)))
        fault = errno;
    return fault ? cannot_write(path, fault, error) : GEMMILL_OK;
}
