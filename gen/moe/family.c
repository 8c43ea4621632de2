#include "gen/moe/family.h"

#include "gen/cast/family.h"
#include "gen/moe/moe.h"

enum {
    ROUTE_THREADS = 256,
    COMBINE_THREADS = 128,
    VECTOR = 8,       /* adjacent elements of a row that a thread holds */
    FEW_PAIRS = 2048, /* up to here, each block of the gather looks at all pairs, and none sorts */
    CHUNK_PAIRS = ROUTE_THREADS /* the most that one block sorts */
};

_Static_assert((int)GM_MAX_TOP_K <= (int)CHUNK_PAIRS, "a chunk holds whole tokens");

static int few_tokens(const gm_problem *problem) {
    return FEW_PAIRS / problem->router.top_k;
}

static int chunk_tokens(const gm_problem *problem) {
    return CHUNK_PAIRS / problem->router.top_k;
}

/* Every range has the sort, so that all ranges share one source. */
static bool may_sort(const gm_problem *problem) {
    const gm_extent tokens = problem->shape.axis[GM_M];
    return tokens.ranged || tokens.high > few_tokens(problem);
}

/* Of SharedStorage, in moe/count. */
static int route_shared_bytes(void) {
    return 4 * (FEW_PAIRS + GM_MAX_TOP_K + ROUTE_THREADS / 32);
}

/* Of the gather, on an SM. Each waits for its rows before it stores, so the more the better. */
static int resident_blocks(const gm_problem *problem) {
    const int64_t vectors =
        gm_ceil_div(problem->shape.axis[GM_N].high, (int64_t)ROUTE_THREADS * VECTOR);
    return problem->router.weight_input || vectors > 4 ? 1 : vectors > 2 ? 4 : 6;
}

static void compose_common(const gm_kernel *kernel, int threads, gm_composition *composition) {
    const gm_problem *problem = &kernel->problem;
    const gm_router *router = &problem->router;
    const gm_extent hidden = problem->shape.axis[GM_N];
    const gm_parameter numbers[] = {
        {"THREADS", threads},
        {"LANES", problem->target->lanes},
        {"VECTOR", VECTOR},
        {"VECTORS", (int)gm_max(1, gm_ceil_div(hidden.high, (int64_t)threads * VECTOR))},
        {"RAGGED_COLS", hidden.high % VECTOR != 0},
        {"X_ALIGN", gm_row_alignment(problem->align, hidden, problem->out)},
        {"TOP_K", router->top_k},
        {"WEIGHT_INPUT", router->weight_input},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_use_target(composition, &kernel->gpu, problem->out);
    GM_USE(composition, "prelude/numbers", "prelude/chunks");
    if (problem->a && problem->a->scale) {
        GM_USE(composition, "prelude/elements", "prelude/params");
        gm_cast_compose_rule(&(gm_cast){.wide = problem->out, .format = problem->a}, composition);
    }
    GM_USE(composition, "prelude/params", "moe/vector",
           problem->out->class == GM_CLASS_BF16 ? "cast/wide/bf16" : "cast/wide/fp16");
    if (router->weight_input == (problem->operation == &gm_route_op)) {
        gm_define_number(composition, "WEIGHT_IS_BF16",
                         router->weight_type->class == GM_CLASS_BF16);
        GM_USE(composition, "moe/weights");
    }
}

static void compose_route(const gm_kernel *kernel, const gm_launch *launch,
                          gm_composition *composition) {
    (void)launch;
    const gm_problem *problem = &kernel->problem;
    const gm_format *a = problem->a;
    const gm_parameter numbers[] = {
        {"EXPERTS", problem->router.experts},
        {"FIRST_EXPERT", problem->router.first_expert},
        {"FEW_PAIRS", FEW_PAIRS},
        {"MAX_TOP_K", GM_MAX_TOP_K},
        {"MIN_BLOCKS", resident_blocks(problem)},
        {"SORTS", may_sort(problem)},
        {"ROW_SCALES", a->scaling == GM_PER_ROW},
        {"Q_ALIGN", gm_row_alignment(problem->align, problem->shape.axis[GM_N], a->element)},
        {"SHARED_BYTES", route_shared_bytes()},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    compose_common(kernel, ROUTE_THREADS, composition);
    GM_USE(composition, "prelude/shared_storage", "moe/count",
           may_sort(problem) ? "moe/sort" : NULL, "moe/rows/token",
           a->scale ? "moe/rows/cast" : "moe/rows/plain", "moe/gather");
}

static void compose_combine(const gm_kernel *kernel, const gm_launch *launch,
                            gm_composition *composition) {
    (void)launch;
    compose_common(kernel, COMBINE_THREADS, composition);
    GM_USE(composition, "moe/combine");
}

static void route_workspace(const gm_problem *problem, const gm_config *config,
                            gm_workspace *workspace) {
    (void)config;
    const gm_element *count = &gm_elements[GM_INT32];
    const gm_count chunks = gm_blocks_in(gm_along(GM_M), chunk_tokens(problem));
    if (may_sort(problem))
        gm_workspace_add(workspace,
                         gm_stacked(gm_matrix(GM_CHUNK_COUNTS, count, GM_ONE, chunks, count->bytes),
                                    problem->router.experts));
}

static gm_step step_of(const gm_kernel *kernel, const char *name, int threads) {
    return (gm_step){name, threads, .cluster_blocks = 1,
                     .dependent_launch = kernel->problem.target->dependent_launch};
}

static void pass_weights(const gm_router *router, gm_launch *launch) {
    gm_pass(launch, GM_ROW_MAJOR_VIEW,
            router->weight_type->bytes == 4 ? "const float" : "const u16", "weights",
            GM_TOP_K_WEIGHTS);
}

static void launch_route(const gm_kernel *kernel, gm_launch *launch) {
    const gm_problem *problem = &kernel->problem;
    const gm_router *router = &problem->router;
    gm_step sort = step_of(kernel, "gemmill_route_sort", ROUTE_THREADS);
    gm_step scan = step_of(kernel, "gemmill_route_scan", ROUTE_THREADS);
    gm_step gather = step_of(kernel, "gemmill_route", ROUTE_THREADS);
    sort.least_m = scan.least_m = few_tokens(problem) + 1;
    sort.shared_bytes = gather.shared_bytes = route_shared_bytes();
    sort.span[GM_M] = chunk_tokens(problem);
    gather.span[GM_M] = 1;
    /* A warp for each expert. */
    scan.splits = gather.extra_spans =
        (int)gm_ceil_div(router->experts, ROUTE_THREADS / problem->target->lanes);
    if (may_sort(problem)) {
        gm_launch_add(launch, sort);
        gm_launch_add(launch, scan);
    }
    gm_launch_add(launch, gather);

    gm_pass_shape(launch, &problem->shape);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const Out", "x", GM_X);
    gm_pass(launch, GM_ROW_MAJOR_VIEW,
            router->index_type == GM_INT64_INDICES ? "const i64" : "const int", "index",
            GM_TOP_K_INDEX);
    if (router->weight_input)
        pass_weights(router, launch);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, problem->a->scale ? "u8" : "Out", "q", GM_Q);
    if (problem->a->scale)
        gm_pass(launch, GM_STRIDED_VIEW, "u32", "q_scale", GM_Q_SCALE);
    gm_pass(launch, GM_POINTER, "u32", "offsets", GM_OFFSETS);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "u32", "positions", GM_POSITIONS);
    if (may_sort(problem))
        gm_pass(launch, GM_ROW_MAJOR_VIEW, "u32", "counts", GM_CHUNK_COUNTS);
}

static void launch_combine(const gm_kernel *kernel, gm_launch *launch) {
    gm_step step = step_of(kernel, "gemmill_combine", COMBINE_THREADS);
    step.span[GM_M] = 1;
    step.span[GM_N] = COMBINE_THREADS * VECTOR;
    gm_launch_add(launch, step);
    gm_pass_shape(launch, &kernel->problem.shape);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const Out", "x", GM_X);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u32", "positions", GM_POSITIONS);
    if (!kernel->problem.router.weight_input)
        pass_weights(&kernel->problem.router, launch);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "Out", "y", GM_Y);
}

const gm_family gm_route_family = {.name = "route",
                                   .operations = (const gm_operation *const[]){&gm_route_op, NULL},
                                   .keys = 1 << GM_KEY_FAMILY,
                                   .workspace = route_workspace,
                                   .compose = compose_route,
                                   .launch = launch_route};
const gm_family gm_combine_family = {.name = "combine",
                                     .operations =
                                         (const gm_operation *const[]){&gm_combine_op, NULL},
                                     .keys = 1 << GM_KEY_FAMILY,
                                     .compose = compose_combine,
                                     .launch = launch_combine};
