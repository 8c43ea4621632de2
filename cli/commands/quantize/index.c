/* A shard index: the JSON file that says which shard holds each tensor. */
#include <string.h>

#include "cli/commands/quantize/shard.h"
#include "cli/input/text_file.h"

static bool names_shard(const json_t *value, const gm_shard *shard) {
    const char *name = json_string_value(value);
    return name && strcmp(name + (strncmp(name, "./", 2) == 0 ? 2 : 0), shard->name) == 0;
}

/* Adds what a shard's tensors became to `result`, and returns their bytes. It marks them in `map`
 * as found. One that `map` lacks is added too, because loaders read whole shards. */
static int64_t map_shard(const gm_shard *shard, json_t *map, json_t *result) {
    int64_t bytes = 0;
    const char *last_stack = NULL; /* whose first slice has marked it */
    for (size_t i = 0; i < shard->input.count; i++) {
        const char *stack = shard->input.tensors[i].slice.stack;
        const char *tensor = stack ? stack : shard->input.tensors[i].name;
        const json_t *listed = json_object_get(map, tensor);
        if (listed && !names_shard(listed, shard) && !(stack && stack == last_stack))
            continue;
        last_stack = stack;
        gm_json_set(map, tensor, json_true());
        for (size_t part = shard->decisions[i].first; part < shard->decisions[i].end; part++) {
            gm_json_set(result, shard->output.tensors[part].name, json_string(shard->name));
            bytes += shard->output.tensors[part].bytes;
        }
    }
    return bytes;
}

/* A file's name is only compared, and never opened. */
static gemmill_status remap(json_t *map, const gm_shards *shards, json_t *result, int64_t *total,
                            gemmill_error *error) {
    const char *tensor;
    json_t *value;
    json_object_foreach(map, tensor, value) {
        if (!json_is_string(value))
            return gm_invalid(error, "tensor '%.200s' needs a file's name, in quotes", tensor);
    }
    /* A shard is mapped at the first tensor that the index puts in it. */
    json_object_foreach(map, tensor, value) {
        if (json_is_true(value))
            continue;
        const gm_shard *shard = shards->items;
        while (shard < shards->items + shards->count && !names_shard(value, shard))
            shard++;
        if (shard == shards->items + shards->count)
            return gm_invalid(error,
                              "tensor '%.200s' is in '%.200s', which is missing: no .safetensors "
                              "file of that name lies beside the index",
                              tensor, json_string_value(value));
        *total += map_shard(shard, map, result);
        if (!json_is_true(json_object_get(map, tensor)))
            return gm_invalid(error, "tensor '%.200s' is not in %.200s, where the index puts it",
                              tensor, shard->name);
    }
    return GEMMILL_OK;
}

static gemmill_status rewrite(json_t *index, const gm_shards *shards, gm_text *result,
                              gemmill_error *error) {
    json_t *map = json_object_get(index, "weight_map");
    if (json_object_size(map) == 0)
        return gm_invalid(error, "expected \"weight_map\": {\"TENSOR\": \"FILE\", ...}");
    const json_t *metadata = json_object_get(index, "metadata");
    if (!metadata || json_is_null(metadata))
        gm_json_set(index, "metadata", json_object());
    else if (!json_is_object(metadata))
        return gm_invalid(error, "\"metadata\" is not an object");
    json_t *new_map = json_object();
    int64_t total = 0;
    const gemmill_status status = remap(map, shards, new_map, &total, error);
    gm_json_set(index, "weight_map", new_map);
    gm_json_set(json_object_get(index, "metadata"), "total_size", json_integer(total));
    GM_TRY(status);
    gm_json_dump(result, index, JSON_INDENT(2) | JSON_SORT_KEYS);
    gm_text_add(result, "\n", 1);
    return gm_text_status(result, error);
}

gemmill_status gm_index_rewrite(const char *path, const gm_shards *shards, gm_text *result,
                                gemmill_error *error) {
    gm_text text = {0};
    json_t *index = NULL;
    gemmill_status status = gm_read_text(path, GM_JSON_LIMIT, &text, error);
    if (status == GEMMILL_OK)
        status = gm_json_parse(text.data, text.size, JSON_REJECT_DUPLICATES, &index, error);
    gm_text_free(&text);
    if (status == GEMMILL_OK)
        status = rewrite(index, shards, result, error);
    json_decref(index);
    return gm_about(status, error, "%.300s", path);
}
