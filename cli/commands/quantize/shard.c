#include "cli/commands/quantize/shard.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/quantize/stacks.h"
#include "gen/core/sparsity.h"

/* docs/quantize.md describes the metadata. Change it only with the version. */
static const char version_key[] = "gemmill.format_version";
enum { FILE_VERSION = 1, FOLDER_VERSION = 2 };
static const char *const versions[] = {[FILE_VERSION] = "1", [FOLDER_VERSION] = "2"};

gemmill_status gm_shard_read(gm_shard *shard, const char *folder, const char *name,
                             gemmill_error *error) {
    *shard = (gm_shard){.name = name};
    gm_path path;
    GM_TRY(gm_path_join(folder, name, &path, error));
    shard->path = strdup(path.text);
    if (!shard->path)
        return gm_no_memory(error);
    GM_TRY(gm_safetensors_read(shard->path, &shard->input, error));
    const char *found = json_string_value(json_object_get(shard->input.metadata, version_key));
    for (int version = FILE_VERSION; found && version <= FOLDER_VERSION; version++)
        if (strcmp(found, versions[version]) == 0)
            shard->version = version;
    if (found && !shard->version)
        return gm_invalid(error,
                          "%.300s has %s %.20s, and this gemmill knows only up to %d; upgrade it",
                          shard->path, version_key, found, FOLDER_VERSION);
    return GEMMILL_OK;
}

static gemmill_status unstack(gm_shard *shard, const gm_tensor_selection *selection,
                              const gm_decision *decisions, gemmill_error *error) {
    gm_safetensors *input = &shard->input;
    size_t decided = 0;
    for (size_t i = 0; i < shard->stored.count; i++) {
        const gm_stored_tensor *tensor = &shard->stored.tensors[i];
        if (tensor->rank == 3 && !decisions[i].reason) {
            GM_TRY(gm_unstack(&selection->inventory, selection->config, tensor, input, error));
        } else {
            GM_TRY(gm_safetensors_add(input, tensor->name, "", tensor->dtype, tensor->rank,
                                      tensor->shape, error));
            input->tensors[input->count - 1].offset = tensor->offset;
        }
        for (; decided < input->count; decided++) {
            gm_decision *grown = gm_grow(shard->decisions, decided, sizeof *grown);
            if (!grown)
                return gm_no_memory(error);
            shard->decisions = grown;
            grown[decided] = decisions[i];
        }
    }
    return GEMMILL_OK;
}

gemmill_status gm_shard_select(gm_shard *shard, gm_tensor_selection *selection,
                               gemmill_error *error) {
    shard->decisions = calloc(shard->input.count + 1, sizeof *shard->decisions);
    if (!shard->decisions)
        return gm_no_memory(error);
    bool casts_stacks = false;
    for (size_t i = 0; i < shard->input.count; i++) {
        GM_TRY(gm_about(
            gm_selection_decide(selection, &shard->input.tensors[i], &shard->decisions[i], error),
            error, "%.300s", shard->path));
        casts_stacks |= shard->input.tensors[i].rank == 3 && !shard->decisions[i].reason;
    }
    if (!casts_stacks)
        return GEMMILL_OK;
    gm_decision *decisions = shard->decisions;
    shard->decisions = NULL;
    shard->stored = shard->input;
    shard->input = (gm_safetensors){.metadata = json_incref(shard->stored.metadata),
                                    .facts = shard->stored.facts};
    const gemmill_status status = unstack(shard, selection, decisions, error);
    free(decisions);
    return gm_about(status, error, "%.300s", shard->path);
}

bool gm_next_tensor(const gm_shards *shards, gm_cursor *cursor) {
    for (; cursor->shard_index < shards->count; cursor->shard_index++, cursor->next = 0) {
        cursor->shard = &shards->items[cursor->shard_index];
        if (cursor->next < cursor->shard->input.count) {
            cursor->tensor = &cursor->shard->input.tensors[cursor->next];
            cursor->decision = &cursor->shard->decisions[cursor->next++];
            return true;
        }
    }
    return false;
}

static gemmill_status plan_tensor(gm_safetensors *output, const gm_stored_tensor *tensor,
                                  const gm_conversion *conversion, const gm_inventory *inventory,
                                  gm_decision *decision, gemmill_error *error) {
    decision->first = output->count;
    if (decision->reason)
        GM_TRY(gm_safetensors_add(output, tensor->name, "", tensor->dtype, tensor->rank,
                                  tensor->shape, error));
    for (gm_orientation orientation = 0; orientation < GM_ORIENTATIONS; orientation++)
        if (!decision->reason && gm_cast_asks_for(&conversion->cast, orientation))
            GM_TRY(gm_add_parts(output, tensor, conversion, orientation, error));
    decision->end = output->count;
    /* With --both, x and x_t would collide on x_t, so no two new names can be the same unseen. */
    for (size_t i = decision->first; i < decision->end; i++)
        if (strcmp(output->tensors[i].name, tensor->name) != 0 &&
            json_object_get(inventory->names, output->tensors[i].name))
            return gm_invalid(error,
                              "tensor '%.200s' needs the name '%.200s', which is taken: it may be "
                              "already quantized; copy it as it is with --exclude",
                              tensor->name, output->tensors[i].name);
    return GEMMILL_OK;
}

/* What a tensor's parts and their description add to the header, with the shortest numbers. */
static size_t least_header_bytes(const gm_safetensors *output, const gm_decision *decision) {
    enum { ENTRY_BYTES = 50, DESCRIPTION_BYTES = 120 };
    size_t bytes =
        decision->reason ? 0 : DESCRIPTION_BYTES + strlen(output->tensors[decision->first].name);
    for (size_t i = decision->first; i < decision->end; i++)
        bytes += ENTRY_BYTES + strlen(output->tensors[i].name);
    return bytes;
}

gemmill_status gm_shard_plan(gm_shard *shard, const gm_conversion *conversion,
                             const gm_inventory *inventory, gemmill_error *error) {
    /* A header that is sure to be too large is refused before it takes the memory. */
    size_t header_bytes = 0;
    for (size_t i = 0; i < shard->input.count; i++) {
        GM_TRY(gm_about(plan_tensor(&shard->output, &shard->input.tensors[i], conversion, inventory,
                                    &shard->decisions[i], error),
                        error, "%.300s", shard->path));
        header_bytes += least_header_bytes(&shard->output, &shard->decisions[i]);
        GM_TRY(gm_about(gm_check_header_size(header_bytes, error), error, "%.300s", shard->path));
    }
    return GEMMILL_OK;
}

/* The output's tensor that holds a part of one orientation, which must have that part. */
static const gm_stored_tensor *part_of(const gm_shard *shard, size_t index,
                                       const gm_conversion *conversion, gm_orientation orientation,
                                       gm_part part) {
    return &shard->output.tensors[shard->decisions[index].first +
                                  gm_part_index(conversion, orientation, part)];
}

/* Metadata holds only strings, so this is JSON within one. */
static void describe(json_t *metadata, const gm_stored_tensor *source,
                     const gm_conversion *conversion, gm_orientation orientation) {
    const gm_cast *cast = &conversion->cast;
    const gm_cast_shape shape =
        gm_cast_shape_of(cast, orientation, source->shape[0], source->shape[1]);
    json_t *entry = json_pack("{s:s,s:[I,I],s:s,s:b,s:s}", "format", cast->format->name, "shape",
                              (json_int_t)shape.rows, (json_int_t)shape.columns, "scale_layout",
                              gm_scale_layout_names[cast->scale_layout], "transposed",
                              orientation == GM_COLUMNWISE, "source_dtype", source->dtype->name);
    if (cast->format->scaling == GM_MICROSCALED)
        gm_json_set(entry, "rounding", json_string(gm_rounding_names[cast->rounding]));
    if (cast->pow2)
        gm_json_set(entry, "pow2", json_true());
    if (cast->scale_ub > 0)
        gm_json_set(entry, "scale_ub", json_real(cast->scale_ub));
    if (cast->given_scale)
        gm_json_set(entry, "given_scale", json_true());
    if (gm_is_int4(cast->format))
        gm_json_set(entry, "scale_dtype",
                    json_string(gm_cast_for(conversion, source).format->scale->name));
    if (conversion->compressed_tensors || gm_is_int4(cast->format))
        gm_json_set(entry, "names", json_string("compressed-tensors"));
    if (conversion->sparsity)
        gm_json_set(entry, "sparse",
                    json_pack("{s:s,s:s,s:b}", "values", gm_layouts[GM_KEPT_VALUES].tag, "indices",
                              gm_layouts[GM_PLAIN_INDICES].tag, "pruned",
                              conversion->sparsity == GM_SPARSE_BY_PRUNING));
    gm_text text = {0};
    gm_json_dump(&text, entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
    gm_text key = {0};
    gm_text_printf(&key, "gemmill.tensor.%s%s", source->name,
                   gm_orientation_suffix(conversion, orientation));
    gm_json_set(metadata, key.data, text.failed ? NULL : json_string(text.data));
    gm_text_free(&key);
    gm_text_free(&text);
    json_decref(entry);
}

static gemmill_status make_header(gm_shard *shard, const gm_conversion *conversion, gm_text *header,
                                  gemmill_error *error) {
    /* transformers refuses a file that has metadata but no "format". */
    json_t *metadata = shard->output.metadata = json_pack("{s:s}", "format", "pt");
    const char *version =
        versions[gm_max(shard->version, conversion->in_folder ? FOLDER_VERSION : FILE_VERSION)];
    if (json_is_object(shard->input.metadata) &&
        json_object_update(metadata, shard->input.metadata) != 0)
        return gm_no_memory(error);
    gm_json_set(metadata, version_key, json_string(version));
    gm_json_set(metadata, "gemmill.version", json_string(gemmill_version()));
    for (size_t i = 0; i < shard->input.count; i++)
        for (gm_orientation orientation = 0; orientation < GM_ORIENTATIONS; orientation++)
            if (!shard->decisions[i].reason && gm_cast_asks_for(&conversion->cast, orientation))
                describe(metadata, &shard->input.tensors[i], conversion, orientation);
    return gm_safetensors_lay_out(&shard->output, header, error);
}

static gemmill_status write_tensor(const gm_shard *shard, size_t index,
                                   const gm_conversion *conversion, gm_stream *stream,
                                   gemmill_error *error) {
    const gm_stored_tensor *tensor = &shard->input.tensors[index];
    const gm_decision *decision = &shard->decisions[index];
    const char *file = basename(shard->path);
    if (decision->reason) {
        uint32_t amax;
        GM_TRY(gm_stream_scan(stream, tensor, shard->output.tensors[decision->first].offset, &amax,
                              error));
        gm_progress_copied(stream->progress, file, tensor, decision->reason,
                           gm_amax_is_finite(amax));
        return GEMMILL_OK;
    }
    gm_cast_job job = {.tensor = tensor,
                       .cast = gm_cast_for(conversion, tensor),
                       .given_scale = conversion->given_scale,
                       .shared_amax = decision->shared_amax,
                       .stored_scale = gm_stored_scale(conversion, tensor),
                       .tensor_scale_divides = conversion->compressed_tensors,
                       .sparsity = conversion->sparsity};
    for (; job.orientation < GM_ORIENTATIONS; job.orientation++) {
        if (!gm_cast_asks_for(&job.cast, job.orientation))
            continue;
        int64_t shape_offset = 0;
        int64_t *const offsets[GM_PARTS] = {&job.codes,   &job.scales, &job.tensor_scale,
                                            &job.indices, &job.zeros,  &shape_offset};
        for (gm_part part = 0; part < GM_PARTS; part++)
            if (gm_has_part(conversion, part))
                *offsets[part] = part_of(shard, index, conversion, job.orientation, part)->offset;
        const bool transposed = job.orientation == GM_COLUMNWISE;
        const int64_t shape[] = {tensor->shape[transposed], tensor->shape[!transposed]};
        if (gm_has_part(conversion, GM_SHAPE_PART))
            GM_TRY(gm_write_at(stream->output, shape_offset, shape, sizeof shape, error));
        gm_energy energy;
        const gemmill_status status = gm_stream_cast(stream, &job, &energy, error);
        if (status == GEMMILL_INVALID && job.sparsity && transposed)
            gm_add_subject(error, "its transpose");
        GM_TRY(status);
        gm_progress_cast(
            stream->progress, file, tensor,
            job.cast.both ? part_of(shard, index, conversion, job.orientation, GM_CODES_PART)->name
                          : tensor->name,
            &job.cast, job.sparsity, energy);
    }
    return GEMMILL_OK;
}

static gemmill_status write_tensors(const gm_shard *shard, const gm_conversion *conversion,
                                    gm_stream *stream, gemmill_error *error) {
    struct stat facts;
    GM_TRY(gm_open_input(shard->path, &stream->input, &facts, error));
    gemmill_status status = GEMMILL_OK;
    for (size_t i = 0; i < shard->input.count && status == GEMMILL_OK; i++)
        status = gm_about(write_tensor(shard, i, conversion, stream, error), error,
                          "tensor '%.200s'", shard->input.tensors[i].name);
    if (status == GEMMILL_OK)
        status = gm_check_unchanged(stream->input, &shard->input.facts, error);
    close(stream->input.descriptor);
    return status;
}

gemmill_status gm_shard_write(gm_shard *shard, const gm_conversion *conversion, gm_stream *stream,
                              gm_draft *draft, gemmill_error *error) {
    gm_text header = {0};
    gemmill_status status = make_header(shard, conversion, &header, error);
    const int64_t size = (int64_t)header.size + gm_safetensors_bytes(&shard->output);
    if (status == GEMMILL_OK)
        status = gm_draft_file(draft, shard->name, size, shard->input.facts.st_mode,
                               &stream->output, error);
    if (status == GEMMILL_OK) {
        status = gm_write_at(stream->output, 0, header.data, (int64_t)header.size, error);
        if (status == GEMMILL_OK)
            status = write_tensors(shard, conversion, stream, error);
        status = gm_close_output(stream->output, status, error);
    }
    gm_text_free(&header);
    return status;
}

void gm_shard_free(gm_shard *shard) {
    gm_safetensors_free(&shard->input);
    gm_safetensors_free(&shard->stored);
    gm_safetensors_free(&shard->output);
    free(shard->decisions);
    free(shard->path);
}
