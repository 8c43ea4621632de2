/* The operation moe: route, the gate-up GEMM, perhaps a cast, the down GEMM and combine. */
#include "gen/moe/moe.h"

#include "gen/cast/problem.h"
#include "gen/gemm/gemm.h"
#include "gen/gemm/pairs.h"

/* The down GEMM writes its results over the sorted tokens, which are of no more use by then. */
enum { ROWS, ROW_SCALES, HIDDEN, HIDDEN_SCALES, RECAST, OFFSETS, POSITIONS };

enum { ROUTE, GATE_UP, CAST, DOWN, DOWN_AFTER_CAST, COMBINE, STAGES };

// clang-format off
#define OUTSIDE(inner, outer) {inner, outer, 0}
#define REGION(inner, region) {inner, GM_WORKSPACE, region}

#define DOWN_FROM(input) {"down", .wires = { \
    REGION(GM_A, input), \
    REGION(GM_A_SCALE, HIDDEN_SCALES), \
    REGION(GM_OFFSETS, OFFSETS), \
    OUTSIDE(GM_B, GM_DOWN), \
    OUTSIDE(GM_B_SCALE, GM_DOWN_SCALE), \
    OUTSIDE(GM_B_TENSOR_SCALE, GM_DOWN_TENSOR_SCALE), \
    OUTSIDE(GM_B_ZERO, GM_DOWN_ZERO), \
    OUTSIDE(GM_BIAS, GM_DOWN_BIAS), \
    REGION(GM_D, ROWS)}}

static const gm_composite_stage wiring[STAGES] = {
    [ROUTE] = {"route", .wires = {
        OUTSIDE(GM_X, GM_X),
        OUTSIDE(GM_TOP_K_INDEX, GM_TOP_K_INDEX),
        OUTSIDE(GM_TOP_K_WEIGHTS, GM_TOP_K_WEIGHTS),
        REGION(GM_Q, ROWS),
        REGION(GM_Q_SCALE, ROW_SCALES),
        REGION(GM_OFFSETS, OFFSETS),
        REGION(GM_POSITIONS, POSITIONS)}},
    [GATE_UP] = {"gate_up", .wires = {
        REGION(GM_A, ROWS),
        REGION(GM_A_SCALE, ROW_SCALES),
        REGION(GM_OFFSETS, OFFSETS),
        OUTSIDE(GM_B, GM_GATE_UP),
        OUTSIDE(GM_B_SCALE, GM_GATE_UP_SCALE),
        OUTSIDE(GM_B_TENSOR_SCALE, GM_GATE_UP_TENSOR_SCALE),
        OUTSIDE(GM_B_ZERO, GM_GATE_UP_ZERO),
        OUTSIDE(GM_BIAS, GM_GATE_UP_BIAS),
        REGION(GM_D, HIDDEN),
        REGION(GM_D_SCALE, HIDDEN_SCALES)}},
    [CAST] = {"cast", .takes_no_keys = true, .wires = {
        REGION(GM_X, HIDDEN),
        REGION(GM_OFFSETS, OFFSETS),
        REGION(GM_Q, RECAST),
        REGION(GM_Q_SCALE, HIDDEN_SCALES)}},
    [DOWN] = DOWN_FROM(HIDDEN),
    [DOWN_AFTER_CAST] = DOWN_FROM(RECAST),
    [COMBINE] = {"combine", .wires = {
        REGION(GM_X, ROWS),
        REGION(GM_POSITIONS, POSITIONS),
        OUTSIDE(GM_TOP_K_WEIGHTS, GM_TOP_K_WEIGHTS),
        OUTSIDE(GM_Y, GM_Y)}},
};
// clang-format on

/* A range ends where its pairs can no longer be counted. */
static gm_extent tokens_times(const gm_problem *layer, int times) {
    const gm_extent tokens = layer->shape.axis[GM_M];
    const int64_t most = gm_max(tokens.low, GM_MAX_EXTENT / gm_max(1, layer->router.top_k));
    return (gm_extent){tokens.low * times, gm_min(tokens.high, most) * times, tokens.ranged};
}

static gm_problem around_gemms(const gm_problem *layer, const gm_operation *operation) {
    gm_problem stage = {operation,
                        gm_empty_shape(GM_MATRIX_AXES),
                        .router = layer->router,
                        .a = operation == &gm_route_op ? layer->a : NULL,
                        .out = layer->out,
                        .align = layer->align};
    stage.shape.axis[GM_M] = tokens_times(layer, 1);
    stage.shape.axis[GM_N] = layer->shape.axis[GM_N];
    return stage;
}

static gm_problem grouped_gemm(const gm_problem *layer, int64_t n, int64_t k) {
    gm_problem gemm = *layer;
    gemm.operation = &gm_gemm_op;
    gemm.shape = gm_shape_of((gm_size){{0, n, k}});
    gemm.shape.axis[GM_M] = tokens_times(layer, layer->router.top_k);
    gemm.groups = (gm_groups){.count = layer->router.experts, .grouping = GM_BY_OFFSETS};
    gemm.router = (gm_router){0};
    return gemm;
}

static gm_problem cast_of_input(const gm_problem *gemm) {
    gm_problem cast = {&gm_cast_op, gm_empty_shape(GM_MATRIX_AXES), gemm->groups,
                       .cast = {.wide = gemm->out, .format = gemm->a}, .align = gemm->align};
    cast.shape.axis[GM_M] = gemm->shape.axis[GM_M];
    cast.shape.axis[GM_N] = gemm->shape.axis[GM_K];
    return cast;
}

static void add_stage(gm_composite *composite, int kind, gm_problem problem, int m_times) {
    gm_composite_stage *stage = &composite->stages[composite->count++];
    *stage = wiring[kind];
    stage->problem = problem;
    stage->m_times = m_times;
}

/* A tile of the gate-up GEMM sees only part of a row, so in FP8 its results have 1x128 scales. Next
 * to packed weights, tokens lie along a tile's columns, and such scales cost more than a pass that
 * casts whole rows. */
static void list_stages(const gm_problem *layer, gm_composite *composite) {
    const int64_t hidden = layer->shape.axis[GM_N].high, width = layer->shape.axis[GM_K].high;
    const int top_k = layer->router.top_k;
    const bool casts_rows = layer->packed && layer->a->scaling == GM_PER_ROW;
    gm_problem gate_up =
        grouped_gemm(layer, gm_is_gated(&layer->fusion) ? 2 * width : width, hidden);
    gm_problem down = grouped_gemm(layer, hidden, width);
    down.fusion = (gm_fusion){0};
    if (gm_is_fp8(layer->a->element) && !casts_rows) {
        down.a = gate_up.fusion.out_format = gm_format_with(layer->a->element, GM_PER_TILE);
        down.accumulation = GM_PROMOTED;
    }
    *composite = (gm_composite){.main = GATE_UP};
    add_stage(composite, ROUTE, around_gemms(layer, &gm_route_op), 1);
    add_stage(composite, GATE_UP, gate_up, top_k);
    if (casts_rows)
        add_stage(composite, CAST, cast_of_input(&down), top_k);
    add_stage(composite, casts_rows ? DOWN_AFTER_CAST : DOWN, down, top_k);
    add_stage(composite, COMBINE, around_gemms(layer, &gm_combine_op), 1);
}

static const gm_format *usual_a(const gm_problem *layer) {
    const gm_format *b = layer->b;
    if (!b->scale)
        return b;
    if (!gm_is_fp8(b->element) || b->scaling == GM_MICROSCALED)
        return gm_format_with(layer->out->bytes == 2 ? layer->out : &gm_elements[GM_BF16],
                              GM_UNSCALED);
    return gm_format_with(b->element, b->scaling == GM_PER_TILE ? GM_PER_TILE : GM_PER_ROW);
}

/* Each stage refuses what it cannot do. */
static gemmill_status complete(const gm_settings *given, gm_problem *layer, gemmill_error *error) {
    const gm_extent width = layer->shape.axis[GM_K];
    if (width.ranged || width.high > GM_MAX_EXTENT / 2)
        return gm_invalid(error, "an expert's width is one number up to %d, not %s; try %d",
                          GM_MAX_EXTENT / 2, gm_extent_text(width).text,
                          (int)gm_min(width.high, GM_MAX_EXTENT / 2));
    if (!layer->fusion.activation && gm_setting(given, "activation"))
        return gm_invalid(error, "activation=none: an expert has an activation between its two "
                                 "GEMMs; try activation=swiglu");
    if (!layer->fusion.activation)
        layer->fusion.activation = GM_GATED_SILU;
    if (!layer->a)
        layer->a = usual_a(layer);
    gm_composite composite;
    list_stages(layer, &composite);
    for (gm_composite_stage *stage = composite.stages; stage < composite.stages + composite.count;
         stage++)
        if (!stage->takes_no_keys)
            GM_TRY(stage->problem.operation->complete(given, &stage->problem, error));
    layer->fusion = composite.stages[GATE_UP].problem.fusion; /* with its defaults */
    layer->fusion.out_format = NULL;
    return GEMMILL_OK;
}

static double peak(const gm_problem *layer, const gm_gpu *gpu) {
    return gm_gpu_peak(gpu, gm_multiplied_a(layer)->element);
}

const gm_operation gm_moe_op = {.name = "moe",
                                .axes = GM_AXES,
                                .keys = GM_MOE_KEYS,
                                .complete = complete,
                                .tensors = gm_composite_tensors,
                                .peak = peak,
                                .stages = list_stages,
                                .axis_names = (const char *const[]){"tokens", "hidden", "width"}};
