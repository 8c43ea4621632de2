#include "cli/commands/quantize/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/quantize/io.h"
#include "gen/core/parse.h"

enum { LENGTH_BYTES = 8, WIDEST_BITS = 64 };
static const char metadata_key[] = "__metadata__";

static const gm_dtype dtypes[] = {
    {"U8", 8, false, NULL},
    {"BF16", 16, true, &gm_elements[GM_BF16]},
    {"F16", 16, true, &gm_elements[GM_FP16]},
    {"F32", 32, true, &gm_elements[GM_FP32]},
    {"F8_E4M3", 8, true, &gm_elements[GM_E4M3]},
    {"F8_E5M2", 8, true, &gm_elements[GM_E5M2]},
    {"I8", 8, false, &gm_elements[GM_INT8]},
    {"F64", 64, true, NULL},
    {"F8_E4M3FNUZ", 8, true, NULL},
    {"F8_E5M2FNUZ", 8, true, NULL},
    {"F8_E8M0", 8, true, NULL},
    {"F6_E2M3", 6, true, NULL},
    {"F6_E3M2", 6, true, NULL},
    {"F4", 4, true, NULL},
    {"BOOL", 8, false, NULL},
    {"I16", 16, false, NULL},
    {"U16", 16, false, NULL},
    {"I32", 32, false, NULL},
    {"U32", 32, false, NULL},
    {"I64", 64, false, NULL},
    {"U64", 64, false, NULL},
    {"C64", 64, false, NULL},
};

/* How the files begin that people mistake for safetensors. */
static const struct {
    const char *start, *advice;
} lookalikes[] = {
    {"version ", "it is a Git LFS pointer; run 'git lfs pull'"},
    {"PK\3\4", "it is a zip archive, as PyTorch's .bin and .pt are; convert it first"},
    {"GGUF", "it is a GGUF file; use the checkpoint that it was made from"},
    {"{", "it looks like JSON; for a sharded checkpoint, give its folder"},
};

const gm_dtype *gm_dtype_of(const gm_element *element) {
    for (size_t i = 0; i < GM_COUNT(dtypes); i++)
        if (dtypes[i].element == element)
            return &dtypes[i];
    return &dtypes[0];
}

const gm_dtype *gm_dtype_named(const char *name) {
    int index;
    return GM_PARSE_CHOICE("dtype", name, dtypes, &index, NULL) == GEMMILL_OK ? &dtypes[index]
                                                                              : NULL;
}

/* False if the size does not fit, or is not whole bytes. */
static bool size_of(const gm_dtype *dtype, size_t rank, const int64_t *shape, int64_t *bytes) {
    int64_t bits = dtype->bits;
    for (size_t i = 0; i < rank; i++)
        if (__builtin_mul_overflow(bits, shape[i], &bits))
            return false;
    *bytes = bits / 8;
    return bits % 8 == 0;
}

gemmill_status gm_safetensors_add(gm_safetensors *file, const char *name, const char *suffix,
                                  const gm_dtype *dtype, size_t rank, const int64_t *shape,
                                  gemmill_error *error) {
    gm_stored_tensor tensor = {.dtype = dtype, .rank = rank};
    if (!size_of(dtype, rank, shape, &tensor.bytes))
        return gm_invalid(error, "its shape gives no whole number of bytes below 2^60");
    gm_stored_tensor *tensors = gm_grow(file->tensors, file->count, sizeof *tensors);
    if (!tensors)
        return gm_no_memory(error);
    file->tensors = tensors;
    tensor.shape = calloc(rank + 1, sizeof *shape);
    if (!tensor.shape || asprintf(&tensor.name, "%s%s", name, suffix) < 0) {
        free(tensor.shape);
        return gm_no_memory(error);
    }
    memcpy(tensor.shape, shape, rank * sizeof *shape);
    file->tensors[file->count++] = tensor;
    return GEMMILL_OK;
}

/* Reads a list of at most `limit` whole numbers, none negative. */
static bool read_counts(const json_t *list, size_t limit, int64_t *counts) {
    if (!json_is_array(list) || json_array_size(list) > limit)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        counts[i] = json_integer_value(item);
        if (!json_is_integer(item) || counts[i] < 0)
            return false;
    }
    return true;
}

/* Leaves the offset relative to the data. */
static gemmill_status read_tensor(gm_safetensors *file, const char *name, const json_t *entry,
                                  gemmill_error *error) {
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    if (!type)
        return gm_invalid(error, "it has no dtype");
    int dtype;
    GM_TRY(GM_PARSE_CHOICE("dtype", type, dtypes, &dtype, error));
    const json_t *dimensions = json_object_get(entry, "shape");
    int64_t shape[64] = {0};
    if (!read_counts(dimensions, GM_COUNT(shape), shape))
        return gm_invalid(error,
                          "its shape is not a list of up to %zu whole numbers, none negative",
                          GM_COUNT(shape));
    int64_t offsets[2] = {0, -1};
    if (!read_counts(json_object_get(entry, "data_offsets"), 2, offsets) || offsets[1] < offsets[0])
        return gm_invalid(error, "its data_offsets are not [begin, end] with 0 <= begin <= end");
    GM_TRY(gm_safetensors_add(file, name, "", &dtypes[dtype], json_array_size(dimensions), shape,
                              error));
    gm_stored_tensor *tensor = &file->tensors[file->count - 1];
    tensor->offset = offsets[0];
    if (offsets[1] - offsets[0] != tensor->bytes)
        return gm_invalid(error,
                          "its data_offsets [%" PRId64 ", %" PRId64 "] do not span the %" PRId64
                          " bytes of its dtype and shape",
                          offsets[0], offsets[1], tensor->bytes);
    return GEMMILL_OK;
}

static gemmill_status read_entries(gm_safetensors *file, json_t *header, gemmill_error *error) {
    json_t *metadata = json_object_get(header, metadata_key);
    if (metadata && !json_is_null(metadata) && !json_is_object(metadata))
        return gm_invalid(error, "%s is not an object", metadata_key);
    file->metadata = json_incref(metadata);
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            return gm_invalid(error, "'%.200s' in %s is not a string", key, metadata_key);
    }
    json_object_foreach(header, key, value) {
        if (strcmp(key, metadata_key) != 0)
            GM_TRY(gm_about(read_tensor(file, key, value, error), error, "tensor '%.200s'", key));
    }
    return GEMMILL_OK;
}

static int compare_places(const void *left, const void *right) {
    const gm_stored_tensor *a = left;
    const gm_stored_tensor *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The format lets no byte belong to two tensors, or to none. A tensor out of place also leaves a
 * gap, so gaps are looked for last: the message then names the tensor that is at fault. */
static gemmill_status check_places(const gm_safetensors *file, int64_t size, gemmill_error *error) {
    const gm_stored_tensor *tensors = file->tensors;
    for (size_t i = 0; i < file->count; i++) {
        if (tensors[i].offset + tensors[i].bytes > size)
            return gm_invalid(error,
                              "tensor '%.200s' ends at byte %" PRId64
                              " of the data, which has only "
                              "%" PRId64 ": the file is truncated, or the offsets are out of range",
                              tensors[i].name, tensors[i].offset + tensors[i].bytes, size);
        if (i > 0 && tensors[i].offset < tensors[i - 1].offset + tensors[i - 1].bytes)
            return gm_invalid(
                error, "tensors '%.200s' and '%.200s' overlap at byte %" PRId64 " of the data",
                tensors[i - 1].name, tensors[i].name, tensors[i].offset);
    }
    int64_t end = 0;
    for (size_t i = 0; i < file->count; end += tensors[i++].bytes)
        if (tensors[i].offset > end)
            return gm_invalid(error,
                              "the %" PRId64 " bytes before tensor '%.200s' belong to no tensor",
                              tensors[i].offset - end, tensors[i].name);
    if (end < size)
        return gm_invalid(error, "the %" PRId64 " bytes after '%.200s' belong to no tensor",
                          size - end, file->count ? tensors[file->count - 1].name : "the header");
    return GEMMILL_OK;
}

static gemmill_status read_length(gm_file input, int64_t size, int64_t *length,
                                  gemmill_error *error) {
    if (size < LENGTH_BYTES)
        return gm_invalid(error, "truncated, or not a safetensors file: it has %" PRId64 " bytes",
                          size);
    uint64_t claimed;
    GM_TRY(gm_read_at(input, 0, &claimed, sizeof claimed, error));
    if (claimed > GM_JSON_LIMIT) {
        for (size_t i = 0; i < GM_COUNT(lookalikes); i++)
            if (memcmp(&claimed, lookalikes[i].start, strlen(lookalikes[i].start)) == 0)
                return gm_invalid(error, "not a safetensors file: %s", lookalikes[i].advice);
        return gm_invalid(error,
                          "not a safetensors file, or its header of %" PRIu64
                          " bytes is above the limit of 100 MB",
                          claimed);
    }
    *length = (int64_t)claimed;
    if (*length > size - LENGTH_BYTES)
        return gm_invalid(error,
                          "truncated: the file ends at byte %" PRId64 ", within its header of "
                          "%" PRId64 " bytes",
                          size, *length);
    return GEMMILL_OK;
}

static gemmill_status read_header(gm_file input, gm_safetensors *file, gemmill_error *error) {
    int64_t length;
    GM_TRY(read_length(input, file->facts.st_size, &length, error));
    char *text = malloc((size_t)length + 1);
    if (!text)
        return gm_no_memory(error);
    json_t *header = NULL;
    gemmill_status status = gm_read_at(input, LENGTH_BYTES, text, length, error);
    if (status == GEMMILL_OK)
        status = gm_json_parse(text, (size_t)length, JSON_REJECT_DUPLICATES, &header, error);
    free(text);
    if (status == GEMMILL_OK)
        status = read_entries(file, header, error);
    json_decref(header);
    GM_TRY(gm_about(status, error, "the header"));
    if (file->count > 0)
        qsort(file->tensors, file->count, sizeof *file->tensors, compare_places);
    GM_TRY(check_places(file, file->facts.st_size - LENGTH_BYTES - length, error));
    for (size_t i = 0; i < file->count; i++)
        file->tensors[i].offset += LENGTH_BYTES + length;
    return GEMMILL_OK;
}

gemmill_status gm_safetensors_read(const char *path, gm_safetensors *file, gemmill_error *error) {
    *file = (gm_safetensors){0};
    gm_file input;
    GM_TRY(gm_open_input(path, &input, &file->facts, error));
    const gemmill_status status = read_header(input, file, error);
    close(input.descriptor);
    return gm_about(status, error, "%.300s", path);
}

static json_t *entry_of(const gm_stored_tensor *tensor) {
    json_t *shape = json_array();
    for (size_t i = 0; i < tensor->rank; i++)
        gm_json_append(shape, json_integer(tensor->shape[i]));
    return json_pack("{s:s,s:o,s:[I,I]}", "dtype", tensor->dtype->name, "shape", shape,
                     "data_offsets", (json_int_t)tensor->offset,
                     (json_int_t)tensor->offset + tensor->bytes);
}

gemmill_status gm_check_header_size(size_t size, gemmill_error *error) {
    if (size > GM_JSON_LIMIT)
        return gm_invalid(error, "the result's header would be above the limit of 100 MB; split "
                                 "the checkpoint into more shards");
    return GEMMILL_OK;
}

gemmill_status gm_safetensors_lay_out(gm_safetensors *file, gm_text *header, gemmill_error *error) {
    json_t *entries = json_pack("{s:O}", metadata_key, file->metadata);
    /* Gaps are not allowed, so alignment comes from putting the widest types first. */
    int64_t end = 0;
    for (int bits = WIDEST_BITS; bits >= 8; bits /= 2) {
        for (size_t i = 0; i < file->count; i++) {
            gm_stored_tensor *tensor = &file->tensors[i];
            if (gm_max(tensor->dtype->bits, 8) != bits)
                continue;
            tensor->offset = end;
            end += tensor->bytes;
            gm_json_set(entries, tensor->name, entry_of(tensor));
        }
    }
    uint64_t length = 0;
    gm_text_add(header, &length, sizeof length);
    gm_json_dump(header, entries, JSON_COMPACT);
    json_decref(entries);
    gm_text_printf(header, "%*s", (int)(-header->size % 8), "");
    GM_TRY(gm_text_status(header, error));
    length = header->size - sizeof length;
    GM_TRY(gm_check_header_size(length, error));
    memcpy(header->data, &length, sizeof length);
    for (size_t i = 0; i < file->count; i++)
        file->tensors[i].offset += (int64_t)header->size;
    return GEMMILL_OK;
}

int64_t gm_safetensors_bytes(const gm_safetensors *file) {
    int64_t bytes = 0;
    for (size_t i = 0; i < file->count; i++)
        bytes += file->tensors[i].bytes;
    return bytes;
}

void gm_safetensors_free(gm_safetensors *file) {
    for (size_t i = 0; i < file->count; i++) {
        free(file->tensors[i].name);
        free(file->tensors[i].shape);
    }
    free(file->tensors);
    json_decref(file->metadata);
    *file = (gm_safetensors){0};
}
