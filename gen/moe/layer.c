/* The operation moe: route, the gate-up GEMM, the down GEMM and combine. */
#include "gen/moe/moe.h"

#include "gen/gemm/gemm.h"
#include "gen/gemm/pairs.h"

/* The down GEMM writes its results over the sorted tokens, which are of no more use by then. */
enum { ROWS, ROW_SCALES, HIDDEN, HIDDEN_SCALES, OFFSETS, POSITIONS };

// clang-format off
#define OUTSIDE(inner, outer) {inner, outer, 0}
#define REGION(inner, region) {inner, GM_WORKSPACE, region}

static const gm_composite_stage wiring[GM_MOE_STAGES] = {
    [GM_ROUTE_STAGE] = {"route", .wires = {
        OUTSIDE(GM_X, GM_X),
        OUTSIDE(GM_TOP_K_INDEX, GM_TOP_K_INDEX),
        OUTSIDE(GM_TOP_K_WEIGHTS, GM_TOP_K_WEIGHTS),
        REGION(GM_Q, ROWS),
        REGION(GM_Q_SCALE, ROW_SCALES),
        REGION(GM_OFFSETS, OFFSETS),
        REGION(GM_POSITIONS, POSITIONS)}},
    [GM_GATE_UP_STAGE] = {"gate_up", .wires = {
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
    [GM_DOWN_STAGE] = {"down", .wires = {
        REGION(GM_A, HIDDEN),
        REGION(GM_A_SCALE, HIDDEN_SCALES),
        REGION(GM_OFFSETS, OFFSETS),
        OUTSIDE(GM_B, GM_DOWN),
        OUTSIDE(GM_B_SCALE, GM_DOWN_SCALE),
        OUTSIDE(GM_B_TENSOR_SCALE, GM_DOWN_TENSOR_SCALE),
        OUTSIDE(GM_B_ZERO, GM_DOWN_ZERO),
        OUTSIDE(GM_BIAS, GM_DOWN_BIAS),
        REGION(GM_D, ROWS)}},
    [GM_COMBINE_STAGE] = {"combine", .wires = {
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

/* A tile of the gate-up GEMM sees only part of a row, so in FP8 its results have 1x128 scales. */
static void list_stages(const gm_problem *layer, gm_composite *composite) {
    const int64_t hidden = layer->shape.axis[GM_N].high, width = layer->shape.axis[GM_K].high;
    gm_problem gate_up =
        grouped_gemm(layer, gm_is_gated(&layer->fusion) ? 2 * width : width, hidden);
    gm_problem down = grouped_gemm(layer, hidden, width);
    down.fusion = (gm_fusion){0};
    down.accumulation = GM_PROMOTED;
    if (gm_is_fp8(layer->a->element))
        down.a = gate_up.fusion.out_format = gm_format_with(layer->a->element, GM_PER_TILE);
    const gm_problem problems[GM_MOE_STAGES] = {around_gemms(layer, &gm_route_op), gate_up, down,
                                                around_gemms(layer, &gm_combine_op)};
    composite->count = GM_MOE_STAGES;
    composite->main = GM_GATE_UP_STAGE;
    for (int i = 0; i < GM_MOE_STAGES; i++) {
        gm_composite_stage *stage = &composite->stages[i];
        *stage = wiring[i];
        stage->problem = problems[i];
        stage->m_times = problems[i].operation == &gm_gemm_op ? layer->router.top_k : 1;
    }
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
        GM_TRY(stage->problem.operation->complete(given, &stage->problem, error));
    layer->fusion = composite.stages[GM_GATE_UP_STAGE].problem.fusion; /* with its defaults */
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
