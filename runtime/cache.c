/* An entry is lines of text, then the image:
 *
 *     gemmill-cache 1
 *     problem ... / target ... / generator ... / config ... / variant ...     the key, a line each
 *     compiler 13.0 registers 168 spill_bytes 0 slow_paths 0
 *     IMAGE, then 8 bytes: the checksum of all that comes before
 *
 * The compiler's options are fixed by the generator's checksum, which covers their source. */
#include "runtime/cache.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/file.h"
#include "gen/core/parse.h"
#include "gen/gemm/lowering.h"
#include "runtime/trim.h"

enum { MAX_ENTRY_BYTES = 64 << 20, REPORT_FIELDS = 5, USUAL_BOUND_MIB = 1024 };

gemmill_status gm_cache_open(gm_cache *cache, uint64_t templates_hash, gemmill_error *error) {
    const char *chosen = gm_environment("GEMMILL_CACHE");
    const char *caches = gm_environment("XDG_CACHE_HOME");
    const char *home = gm_environment("HOME");
    const char *bound = gm_environment("GEMMILL_CACHE_MIB");
    int mebibytes = USUAL_BOUND_MIB;
    if (bound)
        GM_TRY(gm_parse_count("GEMMILL_CACHE_MIB", bound, 1, INT_MAX, &mebibytes, error));
    *cache = (gm_cache){.templates_hash = templates_hash,
                        .bound = (int64_t)mebibytes << 20,
                        .opened = gm_file_time()};
    if (chosen)
        gm_append(cache->folder, sizeof cache->folder, "%s", chosen);
    else if (caches && *caches == '/')
        gm_append(cache->folder, sizeof cache->folder, "%s/gemmill", caches);
    else if (home)
        gm_append(cache->folder, sizeof cache->folder, "%s/.cache/gemmill", home);
    return GEMMILL_OK;
}

/* The part of a key that names its folder. */
static gm_cache_key problem_key(const gm_cache *cache, const gm_kernel *kernel) {
    gm_problem problem = kernel->problem;
    if (problem.shape.axis[GM_M].ranged)
        problem.shape.axis[GM_M] = (gm_extent){0, GM_MAX_EXTENT, true};
    gm_cache_key key = {""};
    gm_append(key.text, sizeof key.text,
              "gemmill-cache 1\nproblem %s\ntarget %s\ngenerator %016" PRIx64 "\n",
              gm_problem_key(&problem).text, kernel->gpu.arch, cache->templates_hash);
    return key;
}

static gm_cache_key variant_key(const gm_cache *cache, const gm_kernel *kernel, uint64_t variant) {
    gm_cache_key key = problem_key(cache, kernel);
    gm_append(key.text, sizeof key.text, "config %s\nvariant %016" PRIx64 "\n",
              gm_config_text(&kernel->config).text, variant);
    return key;
}

gemmill_status gm_cache_key_of(const gm_cache *cache, const gm_kernel *kernel, gm_cache_key *key,
                               gemmill_error *error) {
    uint64_t variant;
    GM_TRY(gm_kernel_variant(kernel, &variant, error));
    *key = variant_key(cache, kernel, variant);
    return GEMMILL_OK;
}

typedef struct entry {
    gm_cache_key key;
    char folder[PATH_MAX];
    char path[PATH_MAX];
} entry;

static uint64_t hash_text(const char *text) {
    return gm_hash(GM_HASH_START, text, strlen(text));
}

static int name_entry(const gm_cache *cache, const gm_kernel *kernel, uint64_t variant,
                      entry *out) {
    const size_t longest_suffix = 64;
    if (!*cache->folder)
        return ENOENT;
    if (strlen(cache->folder) + longest_suffix > PATH_MAX)
        return ENAMETOOLONG;
    out->key = variant_key(cache, kernel, variant);
    *out->folder = *out->path = '\0';
    gm_append(out->folder, PATH_MAX, "%s/%016" PRIx64, cache->folder,
              hash_text(problem_key(cache, kernel).text));
    gm_append(out->path, PATH_MAX, "%s/%016" PRIx64, out->folder, hash_text(out->key.text));
    return 0;
}

/* The report's numbers, each with the text that comes before it. */
static const struct field {
    const char *prefix;
    size_t offset;
} fields[REPORT_FIELDS] = {
    {"compiler ", offsetof(gm_binary, compiler.major)},
    {".", offsetof(gm_binary, compiler.minor)},
    {" registers ", offsetof(gm_binary, registers)},
    {" spill_bytes ", offsetof(gm_binary, spill_bytes)},
    {" slow_paths ", offsetof(gm_binary, slow_paths)},
};

static bool skip(const char **cursor, const char *expected) {
    const bool found = strncmp(*cursor, expected, strlen(expected)) == 0;
    *cursor += found ? strlen(expected) : 0;
    return found;
}

/* The file's contents, less the checksum, or NULL unless that holds. The caller frees `file`. */
static const char *read_sound(const char *path, gm_text *file) {
    uint64_t checksum;
    if (gm_read_file(path, MAX_ENTRY_BYTES, file) != 0 || file->size < sizeof checksum)
        return NULL;
    file->size -= sizeof checksum;
    memcpy(&checksum, file->data + file->size, sizeof checksum);
    file->data[file->size] = '\0';
    return checksum == gm_hash(GM_HASH_START, file->data, file->size) ? file->data : NULL;
}

static bool decode(const gm_text *file, const char *key, gm_binary *binary) {
    const char *cursor = file->data;
    if (!skip(&cursor, key))
        return false;
    for (int i = 0; i < REPORT_FIELDS; i++) {
        int64_t value;
        if (!skip(&cursor, fields[i].prefix) || !gm_scan_count(&cursor, &value) || value > INT_MAX)
            return false;
        *(int *)((char *)binary + fields[i].offset) = (int)value;
    }
    if (!skip(&cursor, "\n"))
        return false;
    gm_text_add(&binary->image, cursor, file->size - (size_t)(cursor - file->data));
    return !binary->image.failed;
}

bool gm_cache_read(const gm_cache *cache, const gm_kernel *kernel, gm_binary *binary) {
    uint64_t variant;
    *binary = (gm_binary){0};
    return gm_kernel_variant(kernel, &variant, NULL) == GEMMILL_OK &&
           gm_cache_read_variant(cache, kernel, variant, binary);
}

bool gm_cache_read_variant(const gm_cache *cache, const gm_kernel *kernel, uint64_t variant,
                           gm_binary *binary) {
    entry named;
    gm_text file = {0};
    *binary = (gm_binary){0};
    const bool hit = name_entry(cache, kernel, variant, &named) == 0 &&
                     read_sound(named.path, &file) && decode(&file, named.key.text, binary);
    gm_text_free(&file);
    return hit;
}

/* Listing a large cache is slow. So it is done at the first write, and again whenever the room that
 * was made then is used up. */
static void make_room(gm_cache *cache, int64_t bytes) {
    const int64_t room = cache->bound / 16;
    const int64_t before = atomic_fetch_add(&cache->bytes_written, bytes);
    if (before == 0 || before / room != (before + bytes) / room)
        gm_trim_cache(cache->folder, cache->bound - room, cache->opened);
}

static int store(const entry *named, const gm_text *file) {
    const int fault = gm_make_folders(named->folder);
    return fault ? fault : gm_replace_file(named->path, file->data, file->size);
}

int gm_cache_write(gm_cache *cache, const gm_kernel *kernel, const gm_binary *binary) {
    entry named;
    uint64_t variant;
    int fault = gm_kernel_variant(kernel, &variant, NULL) == GEMMILL_OK
                    ? name_entry(cache, kernel, variant, &named)
                    : ENOMEM;
    if (fault)
        return fault;
    gm_text file = {0};
    gm_text_printf(&file, "%s", named.key.text);
    for (int i = 0; i < REPORT_FIELDS; i++)
        gm_text_printf(&file, "%s%d", fields[i].prefix,
                       *(const int *)((const char *)binary + fields[i].offset));
    gm_text_printf(&file, "\n");
    gm_text_add(&file, binary->image.data, binary->image.size);
    const uint64_t checksum = gm_hash(GM_HASH_START, file.data, file.size);
    gm_text_add(&file, &checksum, sizeof checksum);
    fault = file.failed ? ENOMEM : store(&named, &file);
    /* Another process may have trimmed the folder away in between. */
    if (fault == ENOENT)
        fault = store(&named, &file);
    if (!fault)
        make_room(cache, (int64_t)file.size);
    gm_text_free(&file);
    return fault;
}

void gm_cache_list(const gm_cache *cache, const gm_kernel *kernel, gm_cache_visitor *visit,
                   void *user) {
    entry named;
    DIR *folder = name_entry(cache, kernel, 0, &named) == 0 ? opendir(named.folder) : NULL;
    if (!folder)
        return;
    const gm_cache_key key = problem_key(cache, kernel);
    for (const struct dirent *item; (item = readdir(folder));) {
        const gm_path path = gm_path_of("%s/%s", named.folder, item->d_name);
        gm_text file = {0};
        const char *cursor = strchr(item->d_name, '.') ? NULL : read_sound(path.text, &file);
        if (cursor && skip(&cursor, key.text) && skip(&cursor, "config ")) {
            gm_label config = {""};
            const size_t size = strcspn(cursor, "\n");
            gm_append(config.text, sizeof config.text, "%.*s", (int)size, cursor);
            cursor += size;
            if (skip(&cursor, "\nvariant "))
                visit(kernel, config.text, strtoull(cursor, NULL, 16), user);
        }
        gm_text_free(&file);
    }
    closedir(folder);
}
