/* ==== The launcher ==== */

static const struct kernel *const kernels[KERNELS] = {
GM_FOR_EACH(«GM_INDICES», «    &kernel_$1,»)
};

static const struct route routes[] = {
GM_FOR_EACH(«GM_ROUTES», «    {{$1}, {$2}, $3, $4},»)
};

enum { ROUTES = sizeof routes / sizeof *routes };

struct NAME_module {
    struct driver driver;
    void *handles[KERNELS];
    void *functions[KERNELS][MAX_STEPS];
};

static const char *explain(const struct driver *driver, int result) {
    const char *text = NULL;
    if (result == 0)
        return NULL;
    driver->explain(result, &text);
    return text ? text : "the driver failed";
}

static int load_kernel(NAME_module *module, int index) {
    const struct kernel *kernel = kernels[index];
    void *handle = NULL;
    int result = open_image(&module->driver, &handle, kernel->image);
    if (result == 0)
        module->handles[index] = handle;
    for (int i = 0; i < kernel->step_count && result == 0; i++) {
        void **function = &module->functions[index][i];
        result = module->driver.find(function, handle, kernel->steps[i].function);
        if (result == 0)
            result = prepare(&module->driver, *function, &kernel->steps[i]);
    }
    return result;
}

const char *NAME_load(NAME_module **module) {
    *module = calloc(1, sizeof **module);
    const char *failure = *module ? open_driver(&(*module)->driver) : "out of host memory";
    for (int i = 0; i < KERNELS && !failure; i++)
        failure = explain(&(*module)->driver, load_kernel(*module, i));
    if (failure) {
        NAME_unload(*module);
        *module = NULL;
    }
    return failure;
}

void NAME_unload(NAME_module *module) {
    for (int i = 0; i < KERNELS && module; i++)
        if (module->handles[i])
            module->driver.unload(module->handles[i]);
    free(module);
}

static bool serves(const struct route *route, const int64_t *extents, int first_axis) {
    for (int axis = first_axis; axis < AXES; axis++)
        if (extents[axis] < route->low[axis] || extents[axis] > route->high[axis])
            return false;
    return true;
}

/* The first that serves these extents, or KERNELS. With no workspace, one that needs none is
 * preferred. */
static int find_kernel(const int64_t *extents, bool has_workspace) {
    int first = KERNELS;
    for (const struct route *route = routes; route < routes + ROUTES; route++) {
        if (!serves(route, extents, 0))
            continue;
        if (has_workspace || !route->needs_workspace)
            return route->kernel;
        first = first < KERNELS ? first : route->kernel;
    }
    return first;
}

static bool is_empty(const struct matrix *matrix) {
    return matrix->rows == 0 || matrix->columns == 0;
}

static void set_smallest_strides(struct matrix *matrix) {
    matrix->row_stride = round_up(matrix->columns, matrix->alignment / matrix->element_bytes);
    matrix->column_stride = 1;
}

/* The parts lie end to end, and each one's address starts out as its offset. No memory is as large
 * as the cap, which only keeps the arithmetic in range. */
static void lay_out_workspace(struct call *call) {
    const uint64_t cap = UINT64_C(1) << 62;
    uint64_t bytes = 0;
    for (struct matrix *part = call->parts; part < call->parts + MAX_PARTS && part->alignment; part++) {
        set_smallest_strides(part);
        part->address = bytes;
        bytes += (uint64_t)part->rows * (uint64_t)part->row_stride * (uint64_t)part->element_bytes;
        bytes = bytes < cap ? bytes : cap;
    }
    call->workspace = (struct matrix){.rows = 1, .columns = (int64_t)bytes, .element_bytes = 1,
                                      .alignment = GM_MAX_ALIGN, .written = true};
}

/* Enough for every batch size up to this one, so that what suits one suits every smaller one. */
uint64_t NAME_workspace_bytes(GM_EXTENT_PARAMETERS) {
    const int64_t extents[AXES] = {GM_EXTENTS};
    int64_t most = 0;
    if (find_kernel(extents, true) == KERNELS)
        return 0;
    for (const struct route *route = routes; route < routes + ROUTES; route++) {
        if (!serves(route, extents, 1) || route->low[0] > extents[0])
            continue;
        struct call call = {.driver = NULL};
        GM_FIRST_EXTENT = min(extents[0], route->high[0]);
        kernels[route->kernel]->describe(&call, GM_EXTENTS);
        lay_out_workspace(&call);
        most = call.workspace.columns > most ? call.workspace.columns : most;
    }
    return (uint64_t)round_up(most, GM_MAX_ALIGN);
}

/* Whether two elements have one address. */
static bool repeats_a_place(const struct matrix *matrix) {
    if (matrix->rows < 2 || matrix->columns < 2)
        return false;
    int64_t divisor = matrix->row_stride;
    for (int64_t rest = matrix->column_stride, next; rest; rest = next) {
        next = divisor % rest;
        divisor = rest;
    }
    return matrix->column_stride / divisor < matrix->rows && matrix->row_stride / divisor < matrix->columns;
}

/* A stride along a side of one element does not count. */
static const char *bind_matrix(const NAME_buffer *given, bool needed, struct matrix *matrix) {
    const int64_t unit = matrix->alignment / matrix->element_bytes;
    const int64_t max_stride = (INT64_C(1) << 38) - 1;
    set_smallest_strides(matrix);
    if (given->tag ? !matrix->tag || strcmp(given->tag, matrix->tag) != 0
                   : matrix->tag && !matrix->written && given->data)
        return "a buffer's tag is not the one that NAME.h names";
    if (is_empty(matrix) || (!needed && !given->data))
        return NULL;
    if (!given->data)
        return "a buffer is missing";
    if (given->row_stride < 0 || given->row_stride > max_stride || given->column_stride < 0 ||
        given->column_stride > max_stride)
        return "a stride is negative, or over 2^38";
    matrix->address = (uint64_t)(uintptr_t)given->data;
    if (matrix->rows > 1)
        matrix->row_stride = given->row_stride ? given->row_stride : matrix->columns;
    else if (matrix->strided)
        matrix->row_stride = 0;
    if (matrix->columns > 1 && given->column_stride)
        matrix->column_stride = given->column_stride;
    if (!matrix->strided && (matrix->column_stride != 1 || matrix->row_stride < matrix->columns))
        return "a matrix is not row-major, or its rows overlap";
    if (matrix->strided && matrix->written && repeats_a_place(matrix))
        return "the strides of scales that are written put two of them in one place";
    if (matrix->address % (uint64_t)matrix->alignment != 0 || matrix->row_stride % unit != 0)
        return "a buffer's address or row stride is not aligned as NAME.h says";
    return NULL;
}

GM_IF(GM_ADDS)
/* Whether two row-major matrices share a byte. `later` must not begin before `first`. */
static bool overlap(const struct matrix *first, const struct matrix *later) {
    const uint64_t stride = (uint64_t)(first->row_stride * first->element_bytes);
    const uint64_t width = (uint64_t)(first->columns * first->element_bytes);
    const uint64_t later_stride = (uint64_t)(later->row_stride * later->element_bytes);
    const uint64_t later_width = (uint64_t)(later->columns * later->element_bytes);
    uint64_t offset = later->address - first->address;
    /* With equal strides, every row falls as the first does. */
    for (int64_t rows = stride == later_stride ? 1 : later->rows; rows > 0; rows--) {
        const uint64_t row = offset / stride;
        if (row >= (uint64_t)first->rows)
            break;
        if (offset % stride < width ||
            (row + 1 < (uint64_t)first->rows && offset % stride + later_width > stride))
            return true;
        offset += later_stride;
    }
    return false;
}

static const char *check_c(const struct matrix *c, const struct matrix *d) {
    const bool same = c->element_bytes == d->element_bytes && c->address == d->address &&
                      c->row_stride == d->row_stride;
    if (same || !(c->address < d->address ? overlap(c, d) : overlap(d, c)))
        return NULL;
    return c->element_bytes == d->element_bytes
               ? "c overlaps d only in part; give both the same address and stride, or keep them apart"
               : "c overlaps d, but with an out-format they must lie apart";
}

GM_END
/* If every result is empty, no buffer is needed and no kernel runs. */
static const char *bind_matrices(const NAME_buffers *buffers, struct call *call) {
    const struct {
        const NAME_buffer *given;
        struct matrix *matrix;
    } pairs[] = {
GM_FOR_EACH(«GM_BUFFERS», «        {&buffers->$1, &call->$3},»)
        {&buffers->workspace, &call->workspace}};
    const size_t count = sizeof pairs / sizeof *pairs;
    for (size_t i = 0; i < count - 1; i++)
        call->has_work |= pairs[i].matrix->written && !is_empty(pairs[i].matrix);
    const char *failure = NULL;
    for (size_t i = 0; i < count && !failure; i++)
        failure = bind_matrix(pairs[i].given, call->has_work, pairs[i].matrix);
GM_IF(GM_ADDS)
    if (!failure && call->has_work)
        failure = check_c(&call->c, &call->d);
GM_END
    for (int i = 0; i < MAX_PARTS; i++)
        call->parts[i].address += call->workspace.address;
    return failure;
}

/* The size of the grid: 0 if there is nothing to do, and -1 if it is too large. */
static int64_t count_blocks(const struct step *step, const int64_t *extents) {
    if (extents[0] < step->least_rows)
        return 0;
    int64_t clusters = step->splits;
    for (int axis = 0; axis < AXES; axis++)
        if (step->span[axis])
            clusters = min(clusters, INT64_C(1) << 31) *
                       (ceil_div(round_up(extents[axis], step->pad[axis]), step->span[axis]) +
                        (axis == 0 ? min(step->spare_spans, extents[0]) : 0));
    clusters += step->extra_spans;
    if (clusters > INT32_MAX / step->cluster_blocks)
        return -1;
    return (step->max_clusters ? min(clusters, step->max_clusters) : clusters) * step->cluster_blocks;
}

static const char *launch_steps(const struct kernel *kernel, void *const *functions,
                                struct call *call, void *stream) {
    int64_t blocks[MAX_STEPS] = {0};
    for (int i = 0; i < kernel->step_count; i++) {
        blocks[i] = count_blocks(&kernel->steps[i], call->extents);
        if (blocks[i] < 0)
            return "the shape needs more blocks than a grid has";
    }
    kernel->fill_params(call);
    for (int i = 0; i < kernel->step_count && call->result == 0; i++)
        if (blocks[i] > 0)
            call->result = enqueue(call->driver, functions[i], &kernel->steps[i],
                                   (unsigned)blocks[i], (void *[]){call->params}, stream);
    return explain(call->driver, call->result);
}

const char *NAME_launch(const NAME_module *module, GM_EXTENT_PARAMETERS,
    const NAME_buffers *buffers, void *stream) {
    if (!module || !buffers)
        return "the module or the buffers are NULL";
    struct call call = {.driver = &module->driver, .extents = {GM_EXTENTS}};
    const int index = find_kernel(call.extents, buffers->workspace.data != NULL);
    if (index == KERNELS)
        return "no kernel was exported for this shape; NAME.h lists those that were";
    kernels[index]->describe(&call, GM_EXTENTS);
    lay_out_workspace(&call);
    const char *failure = bind_matrices(buffers, &call);
    if (failure || !call.has_work)
        return failure;
    return launch_steps(kernels[index], module->functions[index], &call, stream);
}

/* ==== The binaries ==== */
