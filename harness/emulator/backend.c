/* The emulator's table of functions, and its device: memory, modules and tensor maps. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "gen/core/file.h"
#include "gen/core/parse.h"
#include "harness/emulator/compiler.h"
#include "harness/emulator/emulator.h"
#include "harness/emulator/launch.h"

/* An allocation's size is kept before it, in as many bytes as keep it aligned like a GPU's. */
enum { HEADER_BYTES = 1024 };

typedef struct emulated_device {
    gm_gpu gpu;
    int seed;
    uint64_t runs; /* how often it was confined */
    gm_operands operands;
} emulated_device;

static gemmill_status read_seed(int *seed, gemmill_error *error) {
    static const char variable[] = "GEMMILL_EMULATOR_SEED";
    const char *text = gm_environment(variable);
    return gm_parse_count(variable, text ? text : "0", 0, INT_MAX, seed, error);
}

static gemmill_status open_device(int index, gm_device **device, gm_identity *identity, gm_gpu *gpu,
                                  gemmill_error *error) {
    (void)index;
    *identity = (gm_identity){.name = "emulator"};
    *gpu = gm_gpu_default();
    if (!device)
        return GEMMILL_OK;
    emulated_device opened = {.gpu = *gpu};
    GM_TRY(read_seed(&opened.seed, error));
    return gm_duplicate(&opened, sizeof opened, device, error);
}

static gemmill_status enter(gm_device *device, gm_entry *entry, gemmill_error *error) {
    (void)device, (void)error;
    *entry = 0;
    return GEMMILL_OK;
}

static void leave(gm_device *device, gm_entry entry) {
    (void)device, (void)entry;
}

/* A module is its image, which only a launch's child process opens. */
static void unload(gm_device *device, void *module) {
    (void)device;
    gm_text_free(module);
    free(module);
}

static gemmill_status load(gm_device *device, const gm_binary *binary, const gm_launch *launch,
                           void **module, void **functions, gemmill_error *error) {
    gm_text *image = calloc(1, sizeof *image);
    if (!image)
        return gm_no_memory(error);
    gm_text_add(image, binary->image.data, binary->image.size);
    if (image->failed) {
        unload(device, image);
        return gm_no_memory(error);
    }
    *module = image;
    for (int i = 0; i < launch->step_count; i++)
        functions[i] = image;
    return GEMMILL_OK;
}

/* With the rules of cuTensorMapEncodeTiled. A map of nothing stays blank, and may not be used. */
static gemmill_status encode_map(gm_device *device, const gm_buffer *buffer,
                                 const gm_argument *argument, gm_tensor_map *map,
                                 gemmill_error *error) {
    (void)device;
    memset(map, 0, sizeof *map);
    if (buffer->columns == 0)
        return GEMMILL_OK;
    const int bytes = buffer->element->bytes;
    const gm_emulated_map tensor = {.signature = GM_TENSOR_SIGNATURE,
                                    .address = buffer->address,
                                    .rows = buffer->rows,
                                    .row_bytes = buffer->columns * bytes,
                                    .stride = buffer->row_stride * bytes,
                                    .element_bytes = bytes,
                                    .box_rows = gm_box_rows(argument, buffer),
                                    .clipped_rows =
                                        argument->box_rows - gm_box_rows(argument, buffer),
                                    .box_row_bytes = argument->box_columns * bytes};
    const char *name = gm_buffer_names[argument->buffer];
    if (tensor.address % 16 != 0 || tensor.stride % 16 != 0)
        return gm_fail(error, "the rows of %s are misaligned: a tensor map needs 16 bytes", name);
    const int width = tensor.box_row_bytes;
    if (tensor.box_rows < 1 || tensor.box_rows > 256 ||
        (width != 32 && width != 64 && width != 128))
        return gm_fail(error,
                       "a box of %s has %d rows of %d bytes, but a tensor map takes 1 to 256 rows "
                       "of 32, 64 or 128",
                       name, tensor.box_rows, width);
    memcpy(map, &tensor, sizeof tensor);
    return GEMMILL_OK;
}

/* A problem small enough to emulate gives each cluster of a persistent kernel just one tile. So
 * every other run has a third of the clusters, as a smaller GPU would. A stack divides the grid
 * evenly among its matrices, so a limit that is a multiple of the splits stays one. */
static uint32_t blocks_to_run(const emulated_device *self, const gm_step *step, uint32_t blocks) {
    if (!step->max_clusters || self->runs % 2 == 0)
        return blocks;
    const int64_t splits =
        step->splits && step->max_clusters % step->splits == 0 ? step->splits : 1;
    return (uint32_t)gm_round_up(gm_ceil_div(blocks, 3), splits * step->cluster_blocks);
}

static gemmill_status launch(gm_device *device, void *function, const gm_step *step,
                             uint32_t blocks, void **arguments, void *stream,
                             gemmill_error *error) {
    (void)stream;
    const emulated_device *self = device;
    const gm_text *image = function;
    const gm_emulated_launch job = {.module = memfd_create("gemmill-kernel", MFD_CLOEXEC),
                                    .gpu = &self->gpu,
                                    .step = step,
                                    .blocks = blocks_to_run(self, step, blocks),
                                    .arguments = arguments,
                                    .operands = &self->operands,
                                    .seed = (uint64_t)self->seed << 32 | self->runs % 2};
    const int fault =
        job.module < 0 ? errno : gm_write_descriptor(job.module, image->data, image->size);
    const gemmill_status status =
        fault ? gm_fail(error, "cannot load the kernel: %s", strerror(fault))
              : gm_launch_run(&job, error);
    if (job.module >= 0)
        close(job.module);
    return status;
}

static gemmill_status allocate(gm_device *device, size_t bytes, uint64_t *address,
                               gemmill_error *error) {
    (void)device;
    size_t *header =
        mmap(NULL, HEADER_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (header == MAP_FAILED)
        return gm_no_memory(error);
    *header = HEADER_BYTES + bytes;
    *address = (uintptr_t)header + HEADER_BYTES + GM_DEVICE_BIAS;
    return GEMMILL_OK;
}

static void release(gm_device *device, uint64_t address) {
    (void)device;
    if (!address)
        return;
    size_t *header = gm_host_pointer(address - HEADER_BYTES);
    munmap(header, *header);
}

/* Half of the host's, which holds its own copy of the operands too. */
static gemmill_status free_memory(gm_device *device, size_t *bytes, gemmill_error *error) {
    (void)device, (void)error;
    *bytes = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)sysconf(_SC_PAGESIZE);
    return GEMMILL_OK;
}

static gemmill_status upload(gm_device *device, uint64_t to, const void *from, size_t bytes,
                             gemmill_error *error) {
    (void)device, (void)error;
    memcpy(gm_host_pointer(to), from, bytes);
    return GEMMILL_OK;
}

static gemmill_status download(gm_device *device, void *to, uint64_t from, size_t bytes,
                               gemmill_error *error) {
    (void)device, (void)error;
    memcpy(to, gm_host_pointer(from), bytes);
    return GEMMILL_OK;
}

static gemmill_status copy(gm_device *device, uint64_t to, uint64_t from, size_t bytes,
                           gemmill_error *error) {
    return upload(device, to, gm_host_pointer(from), bytes, error);
}

static gemmill_status fill(gm_device *device, uint64_t to, unsigned char byte, size_t bytes,
                           gemmill_error *error) {
    (void)device, (void)error;
    memset(gm_host_pointer(to), byte, bytes);
    return GEMMILL_OK;
}

/* A launch returns when it is done. */
static gemmill_status synchronize(gm_device *device, gemmill_error *error) {
    (void)device, (void)error;
    return GEMMILL_OK;
}

const gm_backend gm_emulator_backend = {
    .platform = "emulator",
    .binary_suffix = ".so",
    .open_compiler = gm_cxx_open,
    .close_compiler = free,
    .compile = gm_cxx_compile,
    .open_device = open_device,
    .close_device = free,
    .enter = enter,
    .leave = leave,
    .load = load,
    .unload = unload,
    .encode_map = encode_map,
    .launch = launch,
    .allocate = allocate,
    .release = release,
    .free_memory = free_memory,
    .upload = upload,
    .download = download,
    .copy = copy,
    .fill = fill,
    .synchronize = synchronize,
};

/* Emulated binaries get a folder of their own, and keys that cover the emulator and the host. */
static void set_apart(gm_cache *cache) {
    struct utsname host = {0};
    uname(&host);
    const char *const parts[] = {gm_emulator_checksum, host.machine};
    for (size_t i = 0; i < GM_COUNT(parts); i++)
        cache->templates_hash = gm_hash(cache->templates_hash, parts[i], strlen(parts[i]) + 1);
    if (*cache->folder)
        gm_append(cache->folder, sizeof cache->folder, "/emulated");
}

gemmill_status gm_emulator_open(const gm_gpu *gpu, gemmill_context **context,
                                gemmill_error *error) {
    gemmill_context *self;
    GM_TRY(gm_context_open(&gm_emulator_backend, 0, &self, error));
    self->gpu = ((emulated_device *)self->device)->gpu = *gpu;
    self->builder.arch = gpu->arch;
    set_apart(&self->builder.cache);
    const gemmill_status status = gm_builder_can_compile(&self->builder, error);
    if (status == GEMMILL_OK)
        *context = self;
    else
        gemmill_close(self);
    return status;
}

const gm_gpu *gm_emulated_gpu(const gm_device *device) {
    return &((const emulated_device *)device)->gpu;
}

void gm_emulator_confine(gm_device *device, const gm_operands *operands) {
    emulated_device *self = device;
    self->operands = *operands;
    self->runs++;
}

gemmill_status gm_emulator_run(const gm_gpu *gpu, gm_text *image, const gm_launch *launch,
                               const gm_operands *operands, gemmill_error *error) {
    emulated_device device = {.gpu = *gpu, .operands = *operands};
    GM_TRY(read_seed(&device.seed, error));
    const gemmill_context context = {.backend = &gm_emulator_backend, .device = &device};
    gm_module module = {.launch = *launch};
    for (int i = 0; i < launch->step_count; i++)
        module.functions[i] = image;
    return gm_module_launch(&context, &module, operands, NULL, error);
}
