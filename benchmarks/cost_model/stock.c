#include "benchmarks/cost_model/stock.h"

#include <string.h>

#include "gen/core/bound.h"
#include "gen/operations.h"

/* Each of a GEMM's usual tensors has a region, and so have its groups. The rest share the last. */
enum { GROUPS_REGION = GM_B_INDICES + 1, REGIONS = GROUPS_REGION + 2, ALIGNMENT = 1024 };
static const size_t region_bytes = (size_t)2 << 30;

/* Every buffer of this size has a power of two of bytes, so it fills a region by doubling. */
static const gm_size seed_size = {{512, 2048, 4096}};

static size_t region_at(int id) {
    const bool of_groups = id == GM_OFFSETS || id == GM_COUNTS;
    return (size_t)(of_groups            ? GROUPS_REGION
                    : id < GROUPS_REGION ? id
                                         : REGIONS - 1) *
           region_bytes;
}

static gemmill_status fill_regions(const gm_stock *stock, const gm_dataset *seed,
                                   gemmill_error *error) {
    const gm_backend *backend = stock->context->backend;
    gm_device *device = stock->context->device;
    for (int id = 0; id < GM_BUFFERS; id++) {
        const gm_buffer *buffer = &seed->operands.buffers[id];
        if (!buffer->element || buffer->written)
            continue;
        const uint64_t region = stock->arena + region_at(id);
        size_t bytes = gm_buffer_bytes(buffer);
        GM_TRY(backend->upload(device, region, seed->data[id], bytes, error));
        for (; 2 * bytes <= region_bytes; bytes *= 2)
            GM_TRY(backend->copy(device, region + bytes, region, bytes, error));
    }
    return GEMMILL_OK;
}

static gemmill_status restock(gm_stock *stock, gm_problem problem, gemmill_error *error) {
    const gemmill_context *context = stock->context;
    problem.shape = gm_shape_of(seed_size);
    problem.groups = (gm_groups){0};
    const gm_label formats = gm_problem_key(&problem);
    if (strcmp(formats.text, stock->formats.text) == 0)
        return GEMMILL_OK;
    if (!stock->arena)
        GM_TRY(context->backend->allocate(context->device, REGIONS * region_bytes, &stock->arena,
                                          error));
    gm_dataset seed;
    GM_TRY(gm_dataset_create(&seed, &problem, seed_size, GM_RANDOM_DATA, error));
    const gemmill_status status = fill_regions(stock, &seed, error);
    gm_dataset_free(&seed);
    stock->formats = formats;
    return status;
}

static gemmill_status route(const gm_trial *view, gemmill_error *error) {
    const gemmill_context *context = view->context;
    const gm_groups *groups = &view->dataset.problem.groups;
    int32_t entries[GM_MAX_GROUPS];
    gm_routing_write(GM_UNIFORM_ROUTING, groups, view->dataset.operands.size, entries);
    for (int copy = 0; copy < view->copies; copy++)
        GM_TRY(context->backend->upload(context->device,
                                        gm_trial_operands(view, copy).buffers[GM_OFFSETS].address,
                                        entries, (size_t)groups->count * sizeof *entries, error));
    return GEMMILL_OK;
}

gemmill_status gm_stock_take(gm_stock *stock, const gm_problem *problem, gm_size size,
                             gm_trial *view, gemmill_error *error) {
    const gm_gpu *gpu = &stock->context->gpu;
    const gm_problem aimed = gm_problem_on(problem, gpu);
    GM_TRY(restock(stock, aimed, error));
    *view = (gm_trial){.context = stock->context,
                       .dataset = {.problem = aimed,
                                   .kind = GM_RANDOM_DATA,
                                   .operands = gm_operands_describe(&aimed, size)},
                       .arena = stock->arena};
    gm_buffer *buffers = view->dataset.operands.buffers;
    int64_t largest = 1;
    for (int id = 0; id < GM_BUFFERS; id++) {
        view->block_at[id] = region_at(id);
        largest = gm_max(largest, (int64_t)gm_buffer_bytes(&buffers[id]));
    }
    GM_TRY(gm_check_limit("MiB in a buffer", largest >> 20, (int)(region_bytes >> 20) - 1, error));
    view->copy_bytes = (size_t)gm_round_up(largest, ALIGNMENT);
    const bool routed = gm_is_routed_gemm(&aimed);
    const double read = routed ? gm_roofline_of(&aimed, size, gpu).bytes : gm_bytes_read(buffers);
    view->copies =
        (int)gm_min((int64_t)(region_bytes / view->copy_bytes), gm_copies_to_defeat_l2(gpu, read));
    return routed ? route(view, error) : GEMMILL_OK;
}
