/* The inputs of an expert layer and of its stages, with NaNs wherever a pair is unused. */
#include <math.h>

#include "gen/operations.h"
#include "harness/operations.h"
#include "reference/element.h"
#include "reference/moe.h"

static void store_value(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t column,
                        double value) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    if (buffer->element)
        gm_store_code(buffer->element, dataset->data[id], row * buffer->row_stride + column,
                      gm_encode(buffer->element, value));
}

static void store_index(const gm_dataset *dataset, gm_buffer_id id, int64_t token, int slot,
                        int64_t index) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    if (buffer->element->bytes == 8)
        ((int64_t *)dataset->data[id])[token * buffer->row_stride + slot] = index;
    else
        ((int32_t *)dataset->data[id])[token * buffer->row_stride + slot] = (int32_t)index;
}

/* Rows differ in size, so that each has scales of its own. A `size` that is NaN spoils the row. */
static void fill_row(const gm_dataset *dataset, int64_t row, double size) {
    const uint64_t seed = gm_random((uint64_t)row);
    for (int64_t column = 0; column < dataset->operands.size.axis[GM_N]; column++)
        store_value(dataset, GM_X, row, column,
                    size * (double)(1 + seed % 3) * (2 * gm_uniform(seed + (uint64_t)column) - 1));
}

static double weight_for(int64_t pair, bool used) {
    return used ? 0.25 + 0.75 * gm_uniform(~(uint64_t)pair) : NAN;
}

/* A router's choice, which differs from the token's earlier ones if it can. */
static int draw_expert(const gm_dataset *dataset, const gm_odds *odds, int64_t token, int slot) {
    for (uint64_t counter = gm_random((uint64_t)token * GM_MAX_TOP_K + (uint64_t)slot);;
         counter++) {
        const int expert = gm_draw_group(odds, counter);
        int earlier = 0;
        while (earlier < slot && gm_reference_expert(&dataset->problem, &dataset->operands,
                                                     dataset->data, token, earlier) != expert)
            earlier++;
        if (earlier == slot || slot >= odds->count)
            return expert;
    }
}

/* The last is an expert's in its low 32 bits. */
static int64_t malformed_index(const gm_router *router, uint64_t choice) {
    const bool wide = router->index_type == GM_INT64_INDICES;
    const int64_t first = router->first_expert;
    const int64_t indices[] = {-1,
                               first - 1,
                               first + router->experts,
                               wide ? INT64_MAX : INT32_MAX,
                               wide ? INT64_MIN : INT32_MIN,
                               first + (wide ? INT64_C(1) << 32 : 1 << 16)};
    return indices[choice % GM_COUNT(indices)];
}

/* In the hard routings, a token may have an expert twice. */
static int64_t index_for(const gm_dataset *dataset, const gm_odds *odds, int64_t token, int slot) {
    const gm_router *router = &dataset->problem.router;
    const int64_t pair = token * router->top_k + slot, first = router->first_expert;
    const uint64_t bits = gm_random((uint64_t)pair);
    switch (dataset->routing) {
    case GM_UNIFORM_ROUTING:
    case GM_SKEWED_ROUTING:
        return first + draw_expert(dataset, odds, token, slot);
    case GM_ONE_GROUP_ROUTING:
        return first + router->experts / 2;
    case GM_ONE_ROW_ROUTING:
        return first + gm_min(pair, router->experts - 1);
    case GM_EMPTY_ROUTING:
        return -1;
    case GM_MALFORMED_ROUTING:
        return bits % 2 ? malformed_index(router, bits >> 8) : first + gm_draw_group(odds, bits);
    default: /* most even experts have no pairs, and one more than is held has some */
        return first + ((int64_t)(bits % ((uint64_t)router->experts + 1)) | (pair != 1));
    }
}

/* A layer's tokens are small, so that the gate's inputs are near 1, and fp16 holds the results. */
void gm_fill_tokens(const gm_dataset *dataset) {
    const gm_problem *problem = &dataset->problem;
    const int top_k = problem->router.top_k;
    const int64_t tokens = dataset->operands.size.axis[GM_M];
    const double size = 1 / sqrt((double)gm_max(1, dataset->operands.size.axis[GM_N]));
    const gm_odds odds = gm_odds_of(problem->router.experts, dataset->routing == GM_SKEWED_ROUTING);
#pragma omp parallel for if (tokens > 256)
    for (int64_t token = 0; token < tokens; token++) {
        bool any_used = false;
        for (int slot = 0; slot < top_k; slot++) {
            store_index(dataset, GM_TOP_K_INDEX, token, slot,
                        index_for(dataset, &odds, token, slot));
            const bool used =
                gm_reference_expert(problem, &dataset->operands, dataset->data, token, slot) >= 0;
            store_value(dataset, GM_TOP_K_WEIGHTS, token, slot,
                        weight_for(token * top_k + slot, used));
            any_used |= used;
        }
        fill_row(dataset, token, any_used ? size : NAN);
    }
}

/* Exact data has a token of zeros, and one with an infinity. */
void gm_route_fill(const gm_dataset *dataset) {
    gm_fill_tokens(dataset);
    const gm_size size = dataset->operands.size;
    if (dataset->kind != GM_EXACT_DATA || size.axis[GM_M] < 4 || size.axis[GM_N] == 0)
        return;
    fill_row(dataset, 2, 0);
    store_value(dataset, GM_X, 3, size.axis[GM_N] / 2, INFINITY);
}

/* A prime stride permutes the rows. In exact data, some positions are no rows. */
void gm_combine_fill(const gm_dataset *dataset) {
    const int top_k = dataset->problem.router.top_k;
    const int64_t pairs = dataset->operands.size.axis[GM_M] * top_k;
    const int64_t strays[] = {-1, pairs, INT32_MAX, INT32_MIN};
#pragma omp parallel for if (pairs > 256)
    for (int64_t pair = 0; pair < pairs; pair++) {
        const uint64_t choice = gm_random((uint64_t)pair) % (4 * GM_COUNT(strays));
        const bool used = dataset->kind != GM_EXACT_DATA || choice >= GM_COUNT(strays);
        const int64_t row = pair * INT64_C(2147483659) % pairs;
        store_index(dataset, GM_POSITIONS, pair / top_k, (int)(pair % top_k),
                    used ? row : strays[choice]);
        store_value(dataset, GM_TOP_K_WEIGHTS, pair / top_k, pair % top_k, weight_for(pair, used));
        fill_row(dataset, row, used ? 1 : NAN);
    }
}

/* As those of a GEMM with no rows. */
static void fill_weights(const gm_dataset *layer, const gm_composite_stage *stage) {
    int32_t offsets[GM_MAX_GROUPS];
    gm_dataset gemm = {.problem = stage->problem, .kind = layer->kind, .routing = GM_EMPTY_ROUTING};
    gemm.operands = gm_operands_describe(&gemm.problem, gm_stage_size(stage, (gm_size){{0}}));
    for (const gm_wire *wire = stage->wires; wire < stage->wires + stage->tensors.count; wire++) {
        gemm.data[wire->inner] = wire->outer == GM_WORKSPACE ? offsets : layer->data[wire->outer];
        if (wire->outer != GM_WORKSPACE)
            gemm.operands.buffers[wire->inner] = layer->operands.buffers[wire->outer];
    }
    gm_gemm_fill(&gemm);
}

void gm_moe_fill(const gm_dataset *dataset) {
    gm_composite composite;
    gm_composite_of(&dataset->problem, &composite);
    for (int i = 0; i < composite.count; i++)
        if (composite.stages[i].problem.operation == &gm_gemm_op)
            fill_weights(dataset, &composite.stages[i]);
    gm_fill_tokens(dataset);
}

gm_load gm_router_load(const gm_dataset *dataset) {
    const int top_k = dataset->problem.router.top_k;
    bool in_use[GM_MAX_GROUPS] = {false};
    gm_load load = {0};
    for (int64_t pair = 0; pair < dataset->operands.size.axis[GM_M] * top_k; pair++) {
        const int expert = gm_reference_expert(&dataset->problem, &dataset->operands, dataset->data,
                                               pair / top_k, (int)(pair % top_k));
        if (expert < 0)
            continue;
        load.rows++;
        load.groups += !in_use[expert];
        in_use[expert] = true;
    }
    return load;
}
