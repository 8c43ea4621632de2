/* A safetensors file. The input is tried as a whole file, and as a header with the right length
 * before it and the right amount of data after it, which mutations would seldom find. */
#include <string.h>
#include <unistd.h>

#include "cli/commands/quantize/safetensors.h"
#include "tests/fuzz/fuzz.h"

static const char *file_of(const gm_text *start, int64_t data_bytes) {
    const char *path = fuzz_file(start->data, start->size);
    require(truncate(path, (int64_t)start->size + data_bytes) == 0);
    return path;
}

/* The tensors lie end to end, up to the end of the file. */
static void check_places(const gm_safetensors *file) {
    int64_t end = file->facts.st_size;
    for (size_t i = file->count; i-- > 0;) {
        const gm_stored_tensor *tensor = &file->tensors[i];
        require(tensor->bytes >= 0 && tensor->offset + tensor->bytes == end);
        end = tensor->offset;
        uint64_t bits = (uint64_t)tensor->dtype->bits;
        for (size_t axis = 0; axis < tensor->rank; axis++)
            bits *= (uint64_t)tensor->shape[axis];
        require(bits == 8 * (uint64_t)tensor->bytes);
    }
    require(end > 8);
}

static bool holds(const gm_safetensors *file, const gm_stored_tensor *tensor) {
    for (const gm_stored_tensor *each = file->tensors; each < file->tensors + file->count; each++)
        if (strcmp(each->name, tensor->name) == 0)
            return each->dtype == tensor->dtype && each->offset == tensor->offset &&
                   each->rank == tensor->rank &&
                   memcmp(each->shape, tensor->shape, each->rank * sizeof *each->shape) == 0;
    return false;
}

/* The header that we write for the same tensors is read back the same. */
static void check_written(gm_safetensors *file) {
    if (!file->metadata)
        file->metadata = json_object();
    gm_text header = {0};
    gm_safetensors again;
    require_ok(gm_safetensors_lay_out(file, &header, &fuzz_error));
    require_ok(
        gm_safetensors_read(file_of(&header, gm_safetensors_bytes(file)), &again, &fuzz_error));
    require(again.count == file->count && json_equal(again.metadata, file->metadata));
    for (size_t i = 0; i < file->count; i++) {
        require(holds(&again, &file->tensors[i]));
        require(file->tensors[i].offset % gm_ceil_div(file->tensors[i].dtype->bits, 8) == 0);
    }
    gm_safetensors_free(&again);
    gm_text_free(&header);
}

static void check_file(const char *path) {
    gm_safetensors file;
    if (accepted(gm_safetensors_read(path, &file, &fuzz_error))) {
        check_places(&file);
        check_written(&file);
    }
    gm_safetensors_free(&file);
}

/* The file has a hole for its data, so that may be large. */
static int64_t claimed_bytes(const char *text, size_t size) {
    json_t *header = json_loadb(text, size, 0, NULL);
    int64_t end = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        const json_t *offsets = json_object_get(entry, "data_offsets");
        end = gm_max(end, json_integer_value(json_array_get(offsets, 1)));
    }
    json_decref(header);
    return gm_min(end, INT64_C(1) << 62);
}

void fuzz_safetensors(const char *text, size_t size) {
    check_file(fuzz_file(text, size));
    const uint64_t length = size;
    gm_text start = {0};
    gm_text_add(&start, &length, sizeof length);
    gm_text_add(&start, text, size);
    check_file(file_of(&start, claimed_bytes(text, size)));
    gm_text_free(&start);
}
