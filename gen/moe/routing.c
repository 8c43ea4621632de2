/* The operations route and combine. */
#include "gen/moe/moe.h"

static gemmill_status complete_combine(const gm_settings *given, gm_problem *problem,
                                       gemmill_error *error) {
    (void)given;
    const int top_k = problem->router.top_k;
    const gm_extent tokens = problem->shape.axis[GM_M], hidden = problem->shape.axis[GM_N];
    if (!top_k)
        return gm_invalid(error, "the number of experts for each token is missing; add top-k=K "
                                 "(--top-k K)");
    if (problem->out->bytes != 2)
        return gm_invalid(error, "out=%s: the tokens of an expert layer have 16 bits; try out=bf16",
                          problem->out->name);
    if (hidden.ranged || hidden.high > GM_MAX_HIDDEN)
        return gm_invalid(error, "a token's width is one number up to %d, not %s; try %d",
                          GM_MAX_HIDDEN, gm_extent_text(hidden).text,
                          (int)gm_min(hidden.high, GM_MAX_HIDDEN));
    if (tokens.high > GM_MAX_EXTENT / top_k)
        return gm_invalid(error, "%s tokens with top-k=%d make more than %d rows; try %d tokens",
                          gm_extent_text(tokens).text, top_k, GM_MAX_EXTENT, GM_MAX_EXTENT / top_k);
    return GEMMILL_OK;
}

static gemmill_status complete_route(const gm_settings *given, gm_problem *problem,
                                     gemmill_error *error) {
    if (!problem->router.experts)
        return gm_invalid(error, "the number of experts is missing; add experts=E (--experts E)");
    GM_TRY(complete_combine(given, problem, error));
    if (!problem->a)
        problem->a = gm_format_with(problem->out, GM_UNSCALED);
    const gm_format *a = problem->a;
    if (!a->scale && a->element != problem->out)
        return gm_invalid(error,
                          "a=%s leaves the tokens as they are, but they have the type out=%s; try "
                          "out=%s (--out-dtype %s)",
                          a->name, problem->out->name, a->name, a->name);
    if (a->scale &&
        !(gm_is_fp8(a->element) && (a->scaling == GM_PER_ROW || gm_has_1x128_scales(a))))
        return gm_invalid(
            error,
            "a=%s has no kernel in an expert layer, which casts each token on its own, "
            "to FP8 with a scale for all of it or for each 128 values; try a=%s",
            a->name,
            a->scaling == GM_PER_TENSOR ? gm_format_with(a->element, GM_PER_ROW)->name
                                        : problem->out->name);
    return GEMMILL_OK;
}

static gm_tensor token_rows(const gm_problem *problem, gm_buffer_id id, const gm_element *element) {
    return gm_matrix(id, element, gm_along(GM_M), gm_along(GM_N),
                     gm_row_alignment(problem->align, problem->shape.axis[GM_N], element));
}

/* An entry for each pair. */
static gm_tensor pair_matrix(const gm_problem *problem, gm_buffer_id id,
                             const gm_element *element) {
    gm_tensor tensor = gm_matrix(id, element, gm_along(GM_M), GM_ONE, element->bytes);
    tensor.columns.times = problem->router.top_k;
    return tensor;
}

static void route_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_router *router = &problem->router;
    const gm_format *a = problem->a;
    const gm_element *index =
        &gm_elements[router->index_type == GM_INT64_INDICES ? GM_INT64 : GM_INT32];
    gm_tensors_add(tensors, token_rows(problem, GM_X, problem->out), false);
    gm_tensors_add(tensors, pair_matrix(problem, GM_TOP_K_INDEX, index), false);
    if (router->weight_input)
        gm_tensors_add(tensors, pair_matrix(problem, GM_TOP_K_WEIGHTS, router->weight_type), false);
    gm_tensors_add(tensors, gm_stacked(token_rows(problem, GM_Q, a->element), router->top_k), true);
    if (a->scale)
        gm_tensors_add(tensors,
                       gm_stacked(gm_scale_matrix(GM_Q_SCALE, a, GM_PLAIN_SCALES, gm_along(GM_M),
                                                  gm_along(GM_N)),
                                  router->top_k),
                       true);
    gm_tensors_add(tensors, gm_group_vector(GM_OFFSETS, router->experts), true);
    gm_tensors_add(tensors, pair_matrix(problem, GM_POSITIONS, &gm_elements[GM_INT32]), true);
}

static void combine_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_router *router = &problem->router;
    gm_tensors_add(tensors, gm_stacked(token_rows(problem, GM_X, problem->out), router->top_k),
                   false);
    gm_tensors_add(tensors, pair_matrix(problem, GM_POSITIONS, &gm_elements[GM_INT32]), false);
    if (!router->weight_input)
        gm_tensors_add(tensors, pair_matrix(problem, GM_TOP_K_WEIGHTS, router->weight_type), false);
    gm_tensors_add(tensors, token_rows(problem, GM_Y, problem->out), true);
}

const gm_operation gm_route_op = {.name = "route",
                                  .axes = GM_MATRIX_AXES,
                                  .keys = GM_ROUTE_KEYS,
                                  .complete = complete_route,
                                  .tensors = route_tensors};
const gm_operation gm_combine_op = {.name = "combine",
                                    .axes = GM_MATRIX_AXES,
                                    .keys = GM_COMBINE_KEYS,
                                    .complete = complete_combine,
                                    .tensors = combine_tensors};
