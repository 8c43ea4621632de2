#include "cli/commands/quantize/tensor_scales.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* The largest magnitude so far of the tensor's group, as a JSON integer; NULL without memory. */
static json_t *group_of(json_t *groups, const gm_stored_tensor *tensor) {
    const char *dot = memrchr(tensor->name, '.', gm_layer_length(tensor->name));
    gm_text key = {0};
    gm_text_printf(&key, "%" PRId64 " %.*s", tensor->shape[1], dot ? (int)(dot - tensor->name) : 0,
                   tensor->name);
    if (!key.failed && !json_object_get(groups, key.data))
        json_object_set_new(groups, key.data, json_integer(0));
    json_t *group = key.failed ? NULL : json_object_get(groups, key.data);
    gm_text_free(&key);
    return group;
}

static gemmill_status measure(const gm_cursor *at, gm_stream *stream, json_t *groups,
                              gemmill_error *error) {
    struct stat facts;
    GM_TRY(gm_open_input(at->shard->path, &stream->input, &facts, error));
    const gemmill_status status =
        gm_stream_scan(stream, at->tensor, -1, &at->decision->shared_amax, error);
    close(stream->input.descriptor);
    GM_TRY(status);
    json_t *group = group_of(groups, at->tensor);
    if (!group)
        return gm_no_memory(error);
    /* A NaN spoils only its own tensor. */
    if (gm_amax_is_finite(at->decision->shared_amax))
        json_integer_set(group, gm_max(json_integer_value(group), at->decision->shared_amax));
    return GEMMILL_OK;
}

static gemmill_status unify(const gm_shards *shards, bool only_experts, gm_stream *stream,
                            json_t *groups, gemmill_error *error) {
    for (gm_cursor at = {0}; gm_next_tensor(shards, &at);)
        if (!at.decision->reason && (!only_experts || gm_is_of_experts(at.tensor)))
            GM_TRY(measure(&at, stream, groups, error));
    for (gm_cursor at = {0}; gm_next_tensor(shards, &at);) {
        if (at.decision->reason || (only_experts && !gm_is_of_experts(at.tensor)) ||
            !gm_amax_is_finite(at.decision->shared_amax))
            continue;
        const json_t *group = group_of(groups, at.tensor);
        if (!group)
            return gm_no_memory(error);
        at.decision->shared_amax = (uint32_t)json_integer_value(group);
    }
    return GEMMILL_OK;
}

gemmill_status gm_share_tensor_scales(const gm_shards *shards, bool only_experts, gm_stream *stream,
                                      gemmill_error *error) {
    json_t *groups = json_object();
    const gemmill_status status = unify(shards, only_experts, stream, groups, error);
    json_decref(groups);
    return status;
}
