/* The safetensors file format: a 64-bit length, a JSON header of that length, and the tensors. */
#ifndef GM_SAFETENSORS_H
#define GM_SAFETENSORS_H

#include <sys/stat.h>

#include "cli/json.h"
#include "gen/core/format.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "safetensors files are little-endian, and their bytes are used as they are"
#endif

typedef struct gm_dtype {
    const char *name;
    int bits;
    bool floating;
    const gm_element *element; /* NULL if gemmill has none */
} gm_dtype;

/* Whether a cast can read it. */
static inline bool gm_is_wide(const gm_dtype *dtype) {
    return dtype->element && dtype->bits > 8;
}

/* The type that an element is stored as: U8 where not every reader knows a closer one. */
const gm_dtype *gm_dtype_of(const gm_element *element);

/* NULL if there is none. */
const gm_dtype *gm_dtype_named(const char *name);

/* Where a matrix lies that is one projection of one expert in a stack. */
typedef struct gm_slice {
    const char *stack;  /* that tensor's name; NULL for a tensor that is no slice */
    int64_t strides[2]; /* in elements */
    int64_t expert_offset, expert_bytes; /* of the whole expert, with both gate and up */
} gm_slice;

typedef struct gm_stored_tensor {
    char *name;
    const gm_dtype *dtype;
    size_t rank;
    int64_t *shape;
    int64_t offset, bytes; /* the offset counts from the start of the file */
    gm_slice slice;
} gm_stored_tensor;

typedef struct gm_safetensors {
    gm_stored_tensor *tensors; /* in the order of their bytes, once read */
    size_t count;
    json_t *metadata; /* its members, if it has any, are strings */
    struct stat facts;
} gm_safetensors;

/* Reads the header and checks it against the file. Free `file` whatever the outcome. */
gemmill_status gm_safetensors_read(const char *path, gm_safetensors *file, gemmill_error *error);

/* Appends a tensor named `name` and `suffix`, to a file that starts zeroed. */
gemmill_status gm_safetensors_add(gm_safetensors *file, const char *name, const char *suffix,
                                  const gm_dtype *dtype, size_t rank, const int64_t *shape,
                                  gemmill_error *error);

/* Refuses a header that would be too large for readers. */
gemmill_status gm_check_header_size(size_t size, gemmill_error *error);

/* Gives each tensor an offset that is aligned for its type, and writes what precedes the first. */
gemmill_status gm_safetensors_lay_out(gm_safetensors *file, gm_text *header, gemmill_error *error);

/* The size of all the tensors. */
int64_t gm_safetensors_bytes(const gm_safetensors *file);

void gm_safetensors_free(gm_safetensors *file);

#endif
