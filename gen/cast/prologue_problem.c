#include "gen/cast/prologue_problem.h"

#include "gen/cast/problem.h"

static gemmill_status check_backward(const gm_problem *problem, gemmill_error *error) {
    const gm_prologue *prologue = &problem->prologue;
    const gm_extent columns = problem->shape.axis[GM_N];
    if (!prologue->kind)
        return gm_invalid(error, "'backward' casts the gradient of a prologue, and this cast has "
                                 "none; leave it out, or name one");
    if (prologue->bias)
        return gm_invalid(error, "'bias' does not go with 'backward': no gradient depends on it, "
                                 "and its own is the sum of the rows of dy; leave it out");
    if (prologue->kind == GM_SWIGLU && !gm_always_multiple(columns, 2 * GM_PROLOGUE_RUN))
        return gm_invalid(error,
                          "the two gradients of swiglu have %s columns, but each needs a multiple "
                          "of %d",
                          gm_extent_text(columns).text, GM_PROLOGUE_RUN);
    return GEMMILL_OK;
}

gemmill_status gm_prologue_complete(const gm_settings *given, gm_problem *problem,
                                    gemmill_error *error) {
    static const char *const norm_keys[] = {"eps", "weight", "bias", "residual"};
    gm_prologue *prologue = &problem->prologue;
    for (size_t i = 0; i < GM_COUNT(norm_keys); i++)
        if (gm_asks_for(given, norm_keys[i]) && !gm_is_norm(prologue))
            return gm_invalid(error,
                              "'%s' applies to a cast whose prologue is layernorm or rmsnorm, and "
                              "this one has %s; leave it out, or name one of those",
                              norm_keys[i],
                              prologue->kind ? gm_setting(given, "prologue") : "none");
    if (prologue->row_weight && prologue->kind != GM_SWIGLU)
        return gm_invalid(error,
                          "'row-weight' applies to a cast whose prologue is swiglu, and this one "
                          "has %s; leave it out, or name that",
                          prologue->kind ? gm_setting(given, "prologue") : "none");
    if (prologue->keep && !prologue->kind)
        return gm_invalid(error, "'keep' writes the result of a prologue, and this cast has none; "
                                 "leave it out, or name one");
    if (prologue->kind && problem->cast.inverse)
        return gm_invalid(error, "'prologue' does not go with 'inverse': it computes what is to "
                                 "be cast; leave one out");
    if (!gm_setting(given, "eps"))
        prologue->eps = gm_default_eps(prologue->kind);
    prologue->keep |= prologue->kind && !problem->cast.format->scale;
    prologue->keep |= prologue->backward && gm_is_norm(prologue);
    return prologue->backward ? check_backward(problem, error) : GEMMILL_OK;
}

/* An element for each row of y. */
static gm_tensor row_vector(gm_buffer_id id, const gm_element *element) {
    return gm_matrix(id, element, GM_ONE, gm_along(GM_M), element->bytes);
}

void gm_prologue_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_prologue *prologue = &problem->prologue;
    const gm_count rows = gm_along(GM_M);
    const gm_count columns = gm_along(GM_N);
    const gm_count inputs =
        gm_blocks_in(columns, prologue->kind == GM_SWIGLU && prologue->backward ? 2 : 1);
    const struct {
        bool present;
        gm_buffer_id id;
        gm_count rows, columns;
        bool written;
    } wides[] = {
        {true, GM_X, rows, inputs, problem->cast.inverse},
        {prologue->kind == GM_SWIGLU, GM_UP, rows, inputs, false},
        {prologue->residual, GM_RESIDUAL, rows, inputs, false},
        {prologue->weight, GM_WEIGHT, GM_ONE, inputs, false},
        {prologue->bias, GM_BIAS, GM_ONE, inputs, false},
        {prologue->backward, GM_DY, rows, inputs, false},
        {prologue->residual && !prologue->backward, GM_SUM, rows, inputs, true},
        {prologue->keep, GM_Y, rows, columns, true},
    };
    for (size_t i = 0; i < GM_COUNT(wides); i++)
        if (wides[i].present)
            gm_tensors_add(tensors,
                           gm_matrix(wides[i].id, problem->cast.wide, wides[i].rows,
                                     wides[i].columns, gm_cast_alignment(problem, GM_X)),
                           wides[i].written);
    if (gm_has_weight_gradient(prologue))
        gm_tensors_add(tensors, gm_matrix(GM_DWEIGHT, &gm_elements[GM_FP32], GM_ONE, columns, 4),
                       true);
    if (prologue->row_weight)
        gm_tensors_add(tensors, row_vector(GM_ROW_WEIGHT, problem->cast.wide), false);
    if (gm_has_row_weight_gradient(prologue))
        gm_tensors_add(tensors, row_vector(GM_DROW_WEIGHT, &gm_elements[GM_FP32]), true);
}
