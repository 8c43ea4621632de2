/* ==== The CUDA driver, as of 12.0 ==== */

struct launch_attribute {
    int id;
    union {
        unsigned words[16];
        void *alignment;
    } value;
};

struct launch_config {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void *stream;
    struct launch_attribute *attributes;
    unsigned attribute_count;
};

/* Kernels are loaded as libraries, whose handles serve in every context. */
struct driver {
    int (*explain)(int, const char **);
    int (*load)(void **, const void *, int *, void **, unsigned, int *, void **, unsigned);
    int (*unload)(void *);
    int (*find)(void **, void *, const char *);
    int (*get_device)(int *);
    int (*set_attribute)(int, int, void *, int);
    int (*get_function)(void **, void *);
    int (*encode)(void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,
                  const uint32_t *, const uint32_t *, int, int, int, int);
    int (*launch)(const struct launch_config *, void *, void **, void **);
};

static const char *open_driver(struct driver *driver) {
    static const char *const names[] = {
        "cuGetErrorString",    "cuLibraryLoadData",      "cuLibraryUnload",
        "cuLibraryGetKernel",  "cuCtxGetDevice",         "cuKernelSetAttribute",
        "cuKernelGetFunction", "cuTensorMapEncodeTiled", "cuLaunchKernelEx"};
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    int (*resolve)(const char *, void **, int, uint64_t, int *);
    memcpy(&resolve, &address, sizeof resolve);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        int outcome;
        if (!resolve || resolve(names[i], &address, 12000, 0, &outcome) != 0 || !address)
            return "there is no CUDA driver of version 12.0 or later";
        memcpy((char *)driver + i * sizeof address, &address, sizeof address);
    }
    return NULL;
}

static int open_image(const struct driver *driver, void **handle, const void *image) {
    return driver->load(handle, image, NULL, NULL, 0, NULL, NULL, 0);
}

/* Asking for a kernel's function loads it into the current context now, not at its first launch. */
static int prepare(const struct driver *driver, void *kernel, const struct step *step) {
    const int max_dynamic_shared_bytes = 8;
    int device;
    void *function;
    int result = driver->get_device(&device);
    if (result == 0)
        result = driver->set_attribute(max_dynamic_shared_bytes, (int)step->shared_bytes, kernel,
                                       device);
    return result == 0 ? driver->get_function(&function, kernel) : result;
}

GM_IF(GM_HAS_TENSOR_MAPS)
/* A box's row is 32, 64 or 128 bytes, and is swizzled over that width. A map cannot be empty, but
 * nothing is copied through one that would be. */
static void encode_map(struct call *call, void *map, const struct matrix *matrix, int box_rows,
                       int box_columns, bool clips_box) {
    const int l2_promotion_128_bytes = 2, l2_promotion_256_bytes = 3;
    const int width = box_columns * matrix->element_bytes;
    const uint64_t extents[] = {(uint64_t)matrix->columns, (uint64_t)matrix->rows};
    const uint64_t stride = (uint64_t)(matrix->row_stride * matrix->element_bytes);
    const uint32_t box[] = {(uint32_t)box_columns, (uint32_t)(clips_box ? min(box_rows, matrix->rows) : box_rows)};
    const uint32_t steps[] = {1, 1};
    const bool streams = stride % 128 == 0 && extents[0] * extents[1] * (uint64_t)matrix->element_bytes > 32 << 20;
    if (call->result == 0 && matrix->columns > 0)
        call->result = call->driver->encode(
            map, matrix->element_bytes / 2, 2, (void *)(uintptr_t)matrix->address, extents, &stride,
            box, steps, 0, width == 128 ? 3 : width / 32,
            streams ? l2_promotion_256_bytes : l2_promotion_128_bytes, 0);
}

GM_END
static int enqueue(const struct driver *driver, void *function, const struct step *step,
                   unsigned blocks, void **arguments, void *stream) {
    enum { CLUSTER_DIMENSION = 4, PROGRAMMATIC_STREAM_SERIALIZATION = 6 };
    struct launch_attribute attributes[2];
    unsigned count = 0;
    if (step->cluster_blocks > 1)
        attributes[count++] =
            (struct launch_attribute){CLUSTER_DIMENSION, {{step->cluster_blocks, 1, 1}}};
    if (step->pdl)
        attributes[count++] = (struct launch_attribute){PROGRAMMATIC_STREAM_SERIALIZATION, {{1}}};
    const struct launch_config config = {
        {blocks, 1, 1}, {step->threads, 1, 1}, step->shared_bytes, stream, attributes, count};
    return driver->launch(&config, function, arguments, NULL);
}

