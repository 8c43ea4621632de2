#include "cli/commands/quantize/checkpoint.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/quantize/architectures.h"
#include "cli/commands/quantize/compressed_tensors.h"
#include "cli/commands/quantize/folder.h"
#include "cli/commands/quantize/model_config.h"
#include "cli/commands/quantize/shard.h"
#include "cli/commands/quantize/tensor_scales.h"

typedef struct checkpoint {
    const gm_quantize_request *request;
    gm_folder folder; /* empty for a file on its own */
    gm_shards shards;
    gm_model_config config;
    gm_conversion conversion; /* the request's, and how it is stored */
    gm_obstacle obstacle;
    gm_tensor_selection selection;
    gm_draft draft;
    gm_progress progress;
    gm_stream stream;
} checkpoint;

static gemmill_status read_shards(checkpoint *self, gemmill_error *error) {
    const char *input = self->request->input;
    if (self->draft.folder)
        GM_TRY(gm_folder_list(input, &self->folder, error));
    self->shards.items = calloc(self->folder.count + 1, sizeof(gm_shard));
    if (!self->shards.items)
        return gm_no_memory(error);
    if (!self->draft.folder)
        return gm_shard_read(&self->shards.items[self->shards.count++], input, "", error);
    for (size_t i = 0; i < self->folder.count; i++)
        if (self->folder.entries[i].kind == GM_SHARD)
            GM_TRY(gm_shard_read(&self->shards.items[self->shards.count++], input,
                                 self->folder.entries[i].name, error));
    if (self->shards.count == 0)
        return gm_invalid(
            error, "%.300s has no .safetensors file at its top; give the folder that has", input);
    return GEMMILL_OK;
}

/* Refuses a model that another program has quantized. */
static gemmill_status read_config(checkpoint *self, gemmill_error *error) {
    const char *input = self->request->input;
    gm_path path;
    GM_TRY(gm_path_join(input, "config.json", &path, error));
    if (gm_folder_find(&self->folder, "config.json"))
        GM_TRY(gm_model_config_read(path.text, &self->config, error));
    const char *sign = self->shards.items[0].version ? NULL : gm_quantization_key(&self->config);
    static const char *const files[] = {"hf_quant_config.json", "quantize_config.json",
                                        "quant_config.json", "quantization_map.json"};
    for (size_t i = 0; i < GM_COUNT(files); i++)
        sign = gm_folder_find(&self->folder, files[i]) ? files[i] : sign;
    if (sign)
        return gm_invalid(error,
                          "%.300s is already quantized, as its %s says; start from the checkpoint "
                          "that it was made from, or remove that if it is no longer true",
                          input, sign);
    return GEMMILL_OK;
}

static gemmill_status select_tensors(checkpoint *self, gemmill_error *error) {
    self->selection.inventory.has_layers = json_object_get(self->config.root, "model_type") != NULL;
    self->selection.config = self->config.root;
    gm_shard *const end = self->shards.items + self->shards.count;
    for (const gm_shard *shard = self->shards.items; shard < end; shard++)
        for (size_t i = 0; i < shard->input.count; i++)
            gm_inventory_add(&self->selection.inventory, &shard->input.tensors[i]);
    GM_TRY(gm_json_status(error));
    for (gm_shard *shard = self->shards.items; shard < end; shard++)
        GM_TRY(gm_shard_select(shard, &self->selection, error));
    return gm_selection_check(&self->selection, error);
}

/* transformers would then read PyTorch's own files, whose weights are only copied. */
static bool prefers_other_files(const gm_folder *folder) {
    return !gm_folder_find(folder, "model.safetensors") &&
           !gm_folder_find(folder, "model.safetensors.index.json") &&
           (gm_folder_find(folder, "pytorch_model.bin") ||
            gm_folder_find(folder, "pytorch_model.bin.index.json"));
}

/* A loader that was asked for one of these would take its weights for the config's codes. */
static void leave_out_second_copies(gm_folder *folder) {
    static const char *const globs[] = {"pytorch_model*.bin*", "tf_model*.h5*",
                                        "flax_model*.msgpack*", "consolidated*.pt*"};
    for (gm_folder_entry *entry = folder->entries; entry < folder->entries + folder->count; entry++)
        for (size_t i = 0; i < GM_COUNT(globs); i++)
            if (entry->kind == GM_SIDE_FILE && fnmatch(globs[i], entry->name, FNM_PATHNAME) == 0)
                entry->kind = GM_LEFT_OUT;
}

/* Decides who can read the result, and so what its tensors are called. */
static gemmill_status plan_config(checkpoint *self, gemmill_error *error) {
    gm_conversion *conversion = &self->conversion;
    const json_t *root = self->config.root;
    conversion->in_folder = self->draft.folder;
    bool casts = false;
    for (gm_cursor at = {0}; gm_next_tensor(&self->shards, &at);)
        casts |= !at.decision->reason;
    if (!casts)
        return GEMMILL_OK;
    if (!root) {
        self->obstacle = (gm_obstacle){"IN is not a model's folder, with a config.json"};
        return GEMMILL_OK;
    }
    self->obstacle = prefers_other_files(&self->folder)
                         ? (gm_obstacle){"transformers would read pytorch_model.bin in its place"}
                         : gm_find_obstacle(&self->shards, conversion, root);
    conversion->compressed_tensors = !*self->obstacle.text;
    /* transformers converts no tensor that it renames, and decodes weights to their scales' type.
     */
    conversion->narrow_scales = conversion->compressed_tensors && gm_may_rename(root);
    if (conversion->compressed_tensors)
        leave_out_second_copies(&self->folder);
    gm_text *text = &gm_folder_find(&self->folder, "config.json")->rewritten;
    gm_text_add(text, self->config.text.data, self->config.text.size);
    /* transformers decodes weights with scales of one byte to bf16, whatever the model's type. */
    if (conversion->compressed_tensors && conversion->cast.format->scale->bytes == 1) {
        gm_model_config_set(text, "dtype", json_string("bfloat16"));
        if (json_object_get(root, "torch_dtype"))
            gm_model_config_set(text, "torch_dtype", json_string("bfloat16"));
    }
    gm_model_config_set(
        text, "quantization_config",
        conversion->compressed_tensors
            ? gm_readable_config(&self->shards, conversion, &self->selection.inventory, root)
            : gm_refusing_config());
    return gm_text_status(text, error);
}

static gemmill_status plan_shards(checkpoint *self, gemmill_error *error) {
    for (size_t i = 0; i < self->shards.count; i++)
        GM_TRY(gm_shard_plan(&self->shards.items[i], &self->conversion, &self->selection.inventory,
                             error));
    for (size_t i = 0; i < self->folder.count; i++) {
        gm_folder_entry *entry = &self->folder.entries[i];
        gm_path path;
        GM_TRY(gm_path_join(self->request->input, entry->name, &path, error));
        if (entry->kind == GM_SHARD_INDEX)
            GM_TRY(gm_index_rewrite(path.text, &self->shards, &entry->rewritten, error));
    }
    return GEMMILL_OK;
}

/* Weights that a user may take to be quantized, and a loader may prefer. */
static void warn_of_other_weights(const gm_folder *folder) {
    static const char *const endings[] = {".safetensors", "model.bin", ".pth", ".h5",
                                          ".msgpack",     ".onnx",     ".gguf"};
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < folder->count; i++) {
        if (folder->entries[i].kind == GM_LEFT_OUT)
            gm_quantize_warn("%.300s is left out, as an unquantized copy of the weights",
                             folder->entries[i].name);
        for (size_t j = 0; j < GM_COUNT(endings); j++)
            if (folder->entries[i].kind == GM_SIDE_FILE &&
                gm_ends_with(folder->entries[i].name, endings[j]) && count++ == 0)
                first = folder->entries[i].name;
    }
    if (first)
        gm_quantize_warn("other files of weights are copied, not quantized: %.300s%s", first,
                         count > 1 ? " and more" : "");
}

static void start_progress(checkpoint *self) {
    const bool both = self->request->conversion.cast.both;
    int64_t total = 0;
    int64_t longest = 0;
    for (gm_cursor at = {0}; gm_next_tensor(&self->shards, &at);) {
        const bool twice = both && !at.decision->reason;
        total += at.tensor->bytes * (twice ? 2 : 1);
        longest = gm_max(longest, (int64_t)strlen(at.tensor->name) + (twice ? 2 : 0));
    }
    for (size_t i = 0; i < self->folder.count; i++)
        if (self->folder.entries[i].kind == GM_SIDE_FILE && !self->folder.entries[i].rewritten.size)
            total += self->folder.entries[i].bytes;
    gm_progress_start(&self->progress, self->request->style, total, (size_t)longest);
}

static gemmill_status copy_side_file(checkpoint *self, const gm_folder_entry *entry,
                                     gemmill_error *error) {
    gm_stream *stream = &self->stream;
    gm_path path;
    GM_TRY(gm_path_join(self->request->input, entry->name, &path, error));
    struct stat facts;
    GM_TRY(gm_open_input(path.text, &stream->input, &facts, error));
    gemmill_status status = gm_draft_file(&self->draft, entry->name, facts.st_size, facts.st_mode,
                                          &stream->output, error);
    if (status == GEMMILL_OK) {
        const gm_stored_tensor whole = {.dtype = gm_dtype_of(&gm_elements[GM_BYTE]),
                                        .bytes = facts.st_size};
        uint32_t amax;
        status =
            gm_close_output(stream->output, gm_stream_scan(stream, &whole, 0, &amax, error), error);
    }
    close(stream->input.descriptor);
    return status;
}

static gemmill_status write_rewritten(checkpoint *self, const gm_folder_entry *entry,
                                      gemmill_error *error) {
    const int64_t size = (int64_t)entry->rewritten.size;
    gm_file file;
    GM_TRY(gm_draft_file(&self->draft, entry->name, size, entry->mode, &file, error));
    return gm_close_output(file, gm_write_at(file, 0, entry->rewritten.data, size, error), error);
}

static gemmill_status write_draft(checkpoint *self, gemmill_error *error) {
    GM_TRY(gm_draft_start(&self->draft, error));
    for (size_t i = 0; i < self->folder.count; i++) {
        const gm_folder_entry *entry = &self->folder.entries[i];
        if (entry->kind == GM_SUBFOLDER)
            GM_TRY(gm_draft_folder(&self->draft, entry->name, entry->mode, error));
        else if (entry->kind == GM_SIDE_FILE && entry->rewritten.size == 0)
            GM_TRY(copy_side_file(self, entry, error));
    }
    if (self->config.root && self->conversion.cast.format->scaling == GM_TWO_LEVEL)
        GM_TRY(gm_share_tensor_scales(&self->shards, !self->conversion.compressed_tensors,
                                      &self->stream, error));
    for (size_t i = 0; i < self->shards.count; i++)
        GM_TRY(gm_shard_write(&self->shards.items[i], &self->conversion, &self->stream,
                              &self->draft, error));
    for (size_t i = 0; i < self->folder.count; i++)
        if (self->folder.entries[i].rewritten.size > 0)
            GM_TRY(write_rewritten(self, &self->folder.entries[i], error));
    return GEMMILL_OK;
}

static void summarize(checkpoint *self) {
    int64_t before = 0;
    int64_t after = 0;
    for (size_t i = 0; i < self->shards.count; i++) {
        before += gm_safetensors_bytes(&self->shards.items[i].input);
        after += gm_safetensors_bytes(&self->shards.items[i].output);
    }
    if (self->progress.cast == 0)
        gm_quantize_warn("no tensor was cast; each one's note says why");
    warn_of_other_weights(&self->folder);
    gm_progress_summary(&self->progress, self->request->caster->name, self->request->output, before,
                        after);
    gm_make_printable(self->obstacle.text);
    if (self->conversion.compressed_tensors)
        fprintf(
            stderr, "It is a compressed-tensors checkpoint, for vLLM and %s.\n",
            gm_is_4_bit(self->conversion.cast.format->element)
                ? "for some models in transformers, which fails to load 4 bits for others, such "
                  "as T5, Falcon and Gemma 3"
                : "transformers");
    else if (*self->obstacle.text)
        fprintf(stderr, "Note that only gemmill reads it, because %s.\n", self->obstacle.text);
    if (self->config.root && self->progress.cast > 0)
        fputs("In Python, gemmill.from_pretrained loads it as a model, and gemmill.load opens its "
              "tensors.\n",
              stderr);
}

static gemmill_status convert(checkpoint *self, gemmill_error *error) {
    const gm_quantize_request *request = self->request;
    GM_TRY(gm_draft_plan(&self->draft, request->input, request->output, request->force, error));
    GM_TRY(read_shards(self, error));
    GM_TRY(read_config(self, error));
    GM_TRY(select_tensors(self, error));
    GM_TRY(plan_config(self, error));
    GM_TRY(plan_shards(self, error));
    start_progress(self);
    const gemmill_status status = write_draft(self, error);
    gm_meter_clear(&self->progress.meter);
    GM_TRY(gm_draft_finish(&self->draft, status, error));
    summarize(self);
    return GEMMILL_OK;
}

gemmill_status gm_quantize_checkpoint(const gm_quantize_request *request, gemmill_error *error) {
    checkpoint self = {
        .request = request,
        .conversion = request->conversion,
        .selection = {.patterns = request->patterns, .pattern_count = request->pattern_count},
        .stream = {.caster = request->caster, .progress = &self.progress}};
    const gemmill_status status = convert(&self, error);
    gm_stream_free(&self.stream);
    gm_inventory_free(&self.selection.inventory);
    gm_text_free(&self.config.text);
    json_decref(self.config.root);
    for (size_t i = 0; i < self.shards.count; i++)
        gm_shard_free(&self.shards.items[i]);
    free(self.shards.items);
    gm_folder_free(&self.folder);
    return status;
}
