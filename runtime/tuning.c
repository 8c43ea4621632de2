#include "runtime/tuning.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/file.h"
#include "gen/core/parse.h"
#include "gen/operations.h"

enum { GPU, PROBLEM, M, CONFIG, TIME, HASH, SEARCHED, FIELDS };
enum { MAX_TABLE_BYTES = 256 << 20, HASH_DIGITS = 16 };

static const char blanks[] = " \t";
static const char signature[] = "gemmill-tuning";

/* The canonical text of a problem that the table spells in another way. */
struct gm_respelled {
    struct gm_respelled *next;
    gm_label problem;
};

static void locate(char *path, size_t size) {
    const char *chosen = gm_environment("GEMMILL_TUNING");
    const char *data = gm_environment("XDG_DATA_HOME");
    const char *home = gm_environment("HOME");
    *path = '\0';
    if (chosen)
        gm_append(path, size, "%s", chosen);
    else if (data && *data == '/')
        gm_append(path, size, "%s/gemmill/tuning.txt", data);
    else if (home)
        gm_append(path, size, "%s/.local/share/gemmill/tuning.txt", home);
}

gemmill_status gm_tuning_append(gm_tuning *table, const gm_tuning_entry *entry,
                                gemmill_error *error) {
    if (table->count == table->capacity) {
        const size_t capacity = 2 * table->capacity + 64;
        gm_tuning_entry *entries = realloc(table->entries, capacity * sizeof *entries);
        if (!entries)
            return gm_no_memory(error);
        table->entries = entries;
        table->capacity = capacity;
    }
    table->entries[table->count++] = *entry;
    return GEMMILL_OK;
}

void gm_tuning_free(gm_tuning *table) {
    gm_text_free(&table->text);
    free(table->entries);
    for (struct gm_respelled *each = table->respelled, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    *table = (gm_tuning){0};
}

/* Not by strtod, which follows the host program's locale. */
static bool read_time(const char *text, double *value) {
    int64_t whole;
    if (!gm_scan_count(&text, &whole))
        return false;
    *value = (double)whole;
    double unit = 1;
    for (text += *text == '.'; *text >= '0' && *text <= '9'; text++) {
        unit /= 10;
        *value += unit * (*text - '0');
    }
    return !*text && *value > 0;
}

static bool is_hash(const char *text) {
    return strspn(text, "0123456789abcdef") == HASH_DIGITS && !text[HASH_DIGITS];
}

static bool is_search_record(const char *text) {
    do {
        int64_t count;
        text += strcspn(text, ":;");
        if (*text++ != ':' || !gm_scan_count(&text, &count) || (*text && *text != ';'))
            return false;
    } while (*text++);
    return true;
}

static gemmill_status read_entry(char *const *fields, int count, gm_tuning_entry *entry,
                                 gemmill_error *error) {
    if (count != FIELDS)
        return gm_invalid(error,
                          "an entry has %d fields parted by blanks (gpu, problem, m, config, us, "
                          "templates, searched), but this has %s%d",
                          FIELDS, count > FIELDS ? "more than " : "", (int)gm_min(count, FIELDS));
    if (!strstr(fields[PROBLEM], "op=") || !strchr(fields[PROBLEM], '*'))
        return gm_invalid(error, "'%.80s' is not a problem such as op=gemm,m=*,n=8192,...",
                          fields[PROBLEM]);
    GM_TRY(gm_extent_parse("m", fields[M], &entry->m, error));
    if (!strchr(fields[CONFIG], '='))
        return gm_invalid(error, "'%.80s' is not a config", fields[CONFIG]);
    if (!read_time(fields[TIME], &entry->microseconds))
        return gm_invalid(error, "'%.80s' is not a time in microseconds, such as 21.4",
                          fields[TIME]);
    if (!is_hash(fields[HASH]))
        return gm_invalid(error, "'%.80s' is not a hash of %d hexadecimal digits", fields[HASH],
                          HASH_DIGITS);
    if (!is_search_record(fields[SEARCHED]))
        return gm_invalid(error, "'%.80s' is not a record of a search, such as all:64",
                          fields[SEARCHED]);
    entry->gpu = fields[GPU];
    entry->problem = fields[PROBLEM];
    entry->config = fields[CONFIG];
    entry->templates_hash = strtoull(fields[HASH], NULL, 16);
    entry->searched = fields[SEARCHED];
    return GEMMILL_OK;
}

/* Keys may come in any order, and those that have their default may be left out. */
static gemmill_status respell(gm_tuning *table, gm_tuning_entry *entry, gemmill_error *error) {
    gm_tuning_entry any = *entry;
    any.m = (gm_extent){0, GM_MAX_EXTENT, true};
    gm_problem problem;
    if (gm_tuning_entry_problem(&any, &problem, NULL) != GEMMILL_OK ||
        problem.shape.axis[GM_M].high != GM_MAX_EXTENT)
        return GEMMILL_OK;
    const gm_label canonical = gm_tuning_problem(&problem);
    if (strcmp(canonical.text, entry->problem) == 0)
        return GEMMILL_OK;
    struct gm_respelled *kept = malloc(sizeof *kept);
    if (!kept)
        return gm_no_memory(error);
    *kept = (struct gm_respelled){table->respelled, canonical};
    table->respelled = kept;
    entry->problem = kept->problem.text;
    return GEMMILL_OK;
}

/* Cuts the line into its fields. Counts one more than FIELDS at most. */
static int split(char *line, char *fields[FIELDS + 1]) {
    int count = 0;
    char *rest = NULL;
    while (count <= FIELDS && (fields[count] = strtok_r(count ? NULL : line, blanks, &rest)))
        count++;
    return count;
}

typedef struct reader {
    gm_tuning *table;
    int line;
    enum { BEFORE_HEADER, KNOWN_VERSION, UNKNOWN_VERSION } state;
    char *comments, *comments_end;
} reader;

static gemmill_status read_line(reader *self, char *line, char *end, gemmill_error *error) {
    if (line + strlen(line) != end)
        return gm_invalid(error, "it is not text; a table is ASCII or UTF-8");
    /* Tables that were joined with cat repeat the mark and the header. */
    line += strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    line += strspn(line, blanks);
    if (*line == '#') {
        if (!self->comments)
            self->comments = self->comments_end = line;
        else
            *self->comments_end++ = '\n';
        size_t size = strlen(line);
        while (strchr(blanks, line[size - 1]))
            size--;
        memmove(self->comments_end, line, size);
        self->comments_end += size;
        *self->comments_end = '\0';
        return GEMMILL_OK;
    }
    for (char *at = line; *at; at++)
        *at = gm_lower(*at);
    char *fields[FIELDS + 1];
    const int count = split(line, fields);
    if (count == 0)
        return GEMMILL_OK;
    if (strcmp(fields[0], signature) == 0) {
        self->state = count == 2 && strcmp(fields[1], "1") == 0 ? KNOWN_VERSION : UNKNOWN_VERSION;
        return self->state == KNOWN_VERSION
                   ? GEMMILL_OK
                   : gm_invalid(error, "this gemmill reads only tables of version 1");
    }
    if (self->state != KNOWN_VERSION)
        return gm_invalid(error, "a table starts with the line '%s 1'", signature);
    gm_tuning_entry entry = {.comments = self->comments, .line = self->line};
    self->comments = NULL;
    GM_TRY(read_entry(fields, count, &entry, error));
    GM_TRY(respell(self->table, &entry, error));
    return gm_tuning_append(self->table, &entry, error);
}

gemmill_status gm_tuning_parse(gm_tuning *table, const char *name, gemmill_error *error) {
    if (table->text.size == 0)
        return GEMMILL_OK;
    reader self = {.table = table};
    gemmill_status status = GEMMILL_OK;
    int bad_lines = 0;
    char *const last = table->text.data + table->text.size;
    for (char *line = table->text.data, *next; line < last; line = next) {
        char *end = line;
        while (end < last && *end != '\n' && *end != '\r')
            end++;
        next = end + 1 + (*end == '\r' && end[1] == '\n');
        *end = '\0';
        self.line++;
        gemmill_error fault;
        if (read_line(&self, line, end, &fault) != GEMMILL_OK && bad_lines++ == 0) {
            status = fault.status;
            gm_set_error(error, status, "%s, line %d: %s", name, self.line, fault.message);
        }
    }
    table->last_comments = self.comments;
    if (bad_lines > 1 && error)
        gm_append(error->message, sizeof error->message, " (%d lines are damaged in all)",
                  bad_lines);
    return status;
}

gemmill_status gm_tuning_read(gm_tuning *table, const char *path, gemmill_error *error) {
    const int fault = gm_read_file(path, MAX_TABLE_BYTES, &table->text);
    if (fault == ENOENT || fault == ENOTDIR)
        return GEMMILL_OK;
    if (fault)
        return gm_fail(error, "cannot read the tuning table %.800s: %s", path,
                       fault == EINVAL ? "it is not a regular file" : strerror(fault));
    return gm_tuning_parse(table, path, error);
}

gemmill_status gm_tuning_open(gm_tuning *table, const char *path, gemmill_error *error) {
    *table = (gm_tuning){0};
    if (path)
        gm_append(table->path, sizeof table->path, "%s", path);
    else
        locate(table->path, sizeof table->path);
    return gm_tuning_read(table, table->path, error);
}

gm_label gm_tuning_problem(const gm_problem *problem) {
    gm_problem any = *problem;
    any.shape.axis[GM_M] = (gm_extent){0, GM_MAX_EXTENT, true};
    const gm_label range = gm_extent_text(any.shape.axis[GM_M]);
    const gm_label whole = gm_problem_key(&any);
    const char *m = strstr(whole.text, range.text);
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "%.*s*%s", (int)(m - whole.text), whole.text,
              m + strlen(range.text));
    return label;
}

gemmill_status gm_tuning_entry_problem(const gm_tuning_entry *entry, gm_problem *problem,
                                       gemmill_error *error) {
    const size_t before = strcspn(entry->problem, "*");
    char text[2 * sizeof(gm_label)] = "";
    if (strlen(entry->problem) >= sizeof(gm_label))
        return gm_invalid(error, "the problem is too long");
    gm_append(text, sizeof text, "%.*s%s%s", (int)before, entry->problem,
              gm_extent_text(entry->m).text, entry->problem + before + 1);
    char *key = strstr(text, "epilogue=");
    if (!key)
        return gm_problem_parse(text, problem, error);
    char *value = key + strlen("epilogue=");
    if (*value != '#' || !is_hash(value + 1))
        return gm_invalid(error, "a table holds only the hash of an epilogue, as tune writes it");
    /* The choice of a kernel does not depend on what the expression says. */
    const uint64_t hash = strtoull(value + 1, NULL, 16);
    memcpy(value, "x", sizeof "x");
    GM_TRY(gm_problem_parse(text, problem, error));
    problem->fusion.expression = (gm_expression){.hash = hash};
    return GEMMILL_OK;
}

gemmill_status gm_tuning_entry_kernel(const gm_tuning_entry *entry, const gm_problem *problem,
                                      const gm_gpu *gpu, gm_kernel *kernel, gemmill_error *error) {
    gm_pins stored;
    GM_TRY(gm_pins_parse(entry->config, &stored, error));
    return gm_choose(problem, gpu, &stored, kernel, error);
}

static int64_t width(gm_extent extent) {
    return extent.high - extent.low + extent.ranged;
}

static bool is_better(const gm_tuning_entry *a, const gm_tuning_entry *b) {
    if (width(a->m) != width(b->m))
        return width(a->m) < width(b->m);
    return a->microseconds != b->microseconds ? a->microseconds < b->microseconds : a < b;
}

/* Among the entries that begin no later than `m.low`, and end no earlier than `m.high`. */
static const gm_tuning_entry *find(const gm_tuning *table, const char *gpu,
                                   const gm_problem *problem, gm_extent m,
                                   const gm_tuning_entry *after) {
    const gm_label key = gm_tuning_problem(problem);
    const gm_tuning_entry *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const gm_tuning_entry *entry = &table->entries[i];
        if (entry->m.low > m.low || entry->m.high < m.high || (m.ranged && !entry->m.ranged) ||
            strcmp(entry->problem, key.text) != 0 || strcmp(entry->gpu, gpu) != 0)
            continue;
        if ((!after || is_better(after, entry)) && (!best || is_better(entry, best)))
            best = entry;
    }
    return best;
}

const gm_tuning_entry *gm_tuning_find(const gm_tuning *table, const char *gpu,
                                      const gm_problem *problem, const gm_tuning_entry *after) {
    return find(table, gpu, problem, problem->shape.axis[GM_M], after);
}

const gm_tuning_entry *gm_tuning_find_overlapping(const gm_tuning *table, const char *gpu,
                                                  const gm_problem *problem,
                                                  const gm_tuning_entry *after) {
    const gm_extent m = problem->shape.axis[GM_M];
    return find(table, gpu, problem, (gm_extent){m.high, m.low, m.ranged}, after);
}
