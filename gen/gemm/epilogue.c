#include "gen/gemm/epilogue.h"

#include <string.h>

#include "gen/cast/family.h"
#include "gen/core/packing.h"
#include "gen/gemm/result.h"

enum { MAX_VECTORS_EACH = 2 };

/* What an operation may depend on. */
typedef struct gemm {
    const gm_problem *problem;
    const gm_operand *a, *b;
} gemm;

static gm_epilogue_vector scale_vector(const char *name, gm_buffer_id buffer, gm_axis axis) {
    return (gm_epilogue_vector){name, buffer, axis, GM_COLUMN_VECTOR, false, name};
}

/* Scales that vary along K are the main loop's business. */
static bool list_scales(gemm self, gm_epilogue_vector *vectors) {
    const gm_format *a = self.a->format;
    const gm_format *b = self.b->format;
    if (a->scale && !a->block_columns)
        vectors[0] = scale_vector("a_scale", self.a->scales, GM_M);
    if (b->scale && b->scaling <= GM_PER_ROW)
        vectors[1] = scale_vector("b_scale", self.b->scales, GM_N);
    if (b->scaling == GM_TWO_LEVEL || gm_is_rebased(self.problem))
        vectors[1] = scale_vector("b_scale", GM_B_TENSOR_SCALE, GM_N);
    return vectors[0].name || vectors[1].name;
}

static bool list_bias(gemm self, gm_epilogue_vector *vectors) {
    vectors[0] = (gm_epilogue_vector){"bias", GM_BIAS, GM_N, GM_ROW_VECTOR, true, GM_BIAS_ROWS};
    return self.problem->bias;
}

static bool list_expression(gemm self, gm_epilogue_vector *vectors) {
    (void)vectors;
    return self.problem->fusion.expression.hash != 0;
}

static bool list_add(gemm self, gm_epilogue_vector *vectors) {
    (void)vectors;
    return self.problem->fusion.add;
}

static bool list_cast(gemm self, gm_epilogue_vector *vectors) {
    (void)vectors;
    return self.problem->fusion.out_format;
}

static void define_gelu(const gm_problem *problem, gm_composition *composition) {
    const gm_activation activation = problem->fusion.activation;
    gm_define_number(composition, "GELU_TANH",
                     activation == GM_GELU_TANH || activation == GM_GATED_GELU_TANH);
}

static void define_clamp(const gm_problem *problem, gm_composition *composition) {
    gm_define_float_bits(composition, "SWIGLU_LIMIT", problem->fusion.swiglu_limit);
    gm_define_float_bits(composition, "SWIGLU_ALPHA", problem->fusion.swiglu_alpha);
    gm_define_number(composition, "SWIGLU_BETA", problem->fusion.swiglu_beta == GM_BETA_ONE);
}

/* An expression's arguments as members of Params. The user's names could clash with the others. */
static const char *const arg_members[GM_MAX_EXPRESSION_ARGS] = {"arg0", "arg1", "arg2", "arg3",
                                                                "arg4", "arg5", "arg6", "arg7"};

/* How each kind of argument is passed, and what leads from its member to a result's entry. */
static const struct {
    gm_argument_kind passed_as;
    const char *index;
} arg_forms[GM_ARG_KINDS] = {[GM_SCALAR_ARG] = {GM_POINTER, NULL},
                             [GM_ROW_ARG] = {GM_COLUMN_VECTOR, "row"},
                             [GM_COL_ARG] = {GM_ROW_VECTOR, "col"}};

static void define_args(const gm_problem *problem, gm_composition *composition) {
    const gm_expression_args *args = &problem->fusion.args;
    gm_text loads = {0};
    gm_text names = {0};
    for (int i = 0; i < args->count; i++) {
        const char *member = arg_members[i];
        const char *index = arg_forms[args->items[i].kind].index;
        if (index)
            gm_text_printf(&loads, "GM_ITEM(%s, .data + %s * params.%s.stride)", member, index,
                           member);
        else
            gm_text_printf(&loads, "GM_ITEM(%s, )", member);
        gm_text_printf(&names, ", %s", member);
    }
    gm_define_built(composition, "EXPRESSION_ARGS", &loads);
    gm_define_built(composition, "EXPRESSION_ARG_NAMES", &names);
}

/* It takes its scales from the casts' own rule. */
static void compose_cast(const gm_problem *problem, gm_composition *composition) {
    const gm_cast cast = gm_result_cast(problem);
    gm_cast_compose_rule(&cast, composition);
    GM_USE(composition, "epilogue/octet/type",
           cast.given_scale ? "epilogue/cast/given_scale" : "epilogue/cast/block_scales",
           "epilogue/cast/encode");
}

/* In the order in which they apply. `piece` defines `function`, and `compose` adds what else it
 * needs. A GEMM has an operation if that is its `activation`, or if `list` says so. That also names
 * the vectors which the operation reads. */
static const struct operation {
    gm_epilogue_stage stage;
    const char *function, *piece;
    gm_activation activation;
    bool (*list)(gemm self, gm_epilogue_vector *vectors);
    void (*compose)(const gm_problem *problem, gm_composition *composition);
} operations[] = {
    {GM_ON_ACCUMULATOR, "apply_scales", "epilogue/scales", .list = list_scales},
    {GM_ON_ACCUMULATOR, "add_bias", "epilogue/bias", .list = list_bias},
    {GM_ON_GATE, "swiglu", "epilogue/silu", .activation = GM_GATED_SILU},
    {GM_ON_GATE, "geglu", "epilogue/gelu", GM_GATED_GELU, .compose = define_gelu},
    {GM_ON_GATE, "geglu", "epilogue/gelu", GM_GATED_GELU_TANH, .compose = define_gelu},
    {GM_ON_GATE, "swiglu_clamped", "epilogue/swiglu_clamped", GM_GATED_CLAMPED,
     .compose = define_clamp},
    {GM_ON_RESULT, "apply_relu", "epilogue/relu", .activation = GM_RELU},
    {GM_ON_RESULT, "apply_gelu", "epilogue/gelu", GM_GELU, .compose = define_gelu},
    {GM_ON_RESULT, "apply_gelu", "epilogue/gelu", GM_GELU_TANH, .compose = define_gelu},
    {GM_ON_RESULT, "apply_silu", "epilogue/silu", .activation = GM_SILU},
    {GM_ON_RESULT, "apply_expression", "epilogue/expression", .list = list_expression,
     .compose = define_args},
    {GM_ON_STORE, NULL, "epilogue/add", .list = list_add},
    {GM_ON_STORE, .list = list_cast, .compose = compose_cast},
};

gm_epilogue gm_epilogue_of(const gm_problem *problem, const gm_operand *a, const gm_operand *b) {
    gm_epilogue epilogue = {.problem = problem};
    for (size_t i = 0; i < GM_COUNT(operations); i++) {
        const struct operation *each = &operations[i];
        gm_epilogue_vector vectors[MAX_VECTORS_EACH] = {0};
        if (each->list ? !each->list((gemm){problem, a, b}, vectors)
                       : each->activation != problem->fusion.activation)
            continue;
        epilogue.operations |= 1U << i;
        epilogue.has[each->stage] = true;
        for (int j = 0; j < MAX_VECTORS_EACH; j++)
            if (vectors[j].name)
                epilogue.vectors[epilogue.vector_count++] = vectors[j];
    }
    return epilogue;
}

/* Adds the pieces of the stage's operations, and lists their functions under that name. */
static void compose_stage(const gm_epilogue *epilogue, gm_epilogue_stage stage, const char *list,
                          gm_composition *composition) {
    const char *functions[GM_COUNT(operations)] = {0};
    for (size_t i = 0; i < GM_COUNT(operations); i++) {
        const struct operation *each = &operations[i];
        if (each->stage != stage || !(epilogue->operations >> i & 1))
            continue;
        if (each->compose)
            each->compose(epilogue->problem, composition);
        GM_USE(composition, each->piece);
        functions[i] = each->function;
        if (stage == GM_ON_GATE)
            gm_define_text(composition, "GATE", each->function);
    }
    if (list)
        gm_define_list(composition, list, functions, GM_COUNT(functions));
}

static void compose_accumulator_stage(const gm_epilogue *epilogue, gm_axis row_axis,
                                      gm_composition *composition) {
    gm_text vectors = {0};
    int scales_a = false;
    for (int i = 0; i < epilogue->vector_count; i++) {
        const gm_epilogue_vector *each = &epilogue->vectors[i];
        gm_text_printf(&vectors, "GM_ITEM(%s, %s)", each->name,
                       each->axis == row_axis ? "row" : "col");
        scales_a |= strcmp(each->name, "a_scale") == 0;
    }
    gm_define_number(composition, "SCALES_A", scales_a);
    gm_define_built(composition, "EPILOGUE_VECTORS", &vectors);
    GM_USE(composition, "epilogue/inputs");
    compose_stage(epilogue, GM_ON_ACCUMULATOR, "EPILOGUE_FUNCTIONS", composition);
    GM_USE(composition, "epilogue/apply");
}

void gm_epilogue_compose(const gm_epilogue *epilogue, gm_axis row_axis,
                         gm_composition *composition) {
    const gm_problem *problem = epilogue->problem;
    const gm_format *format = problem->fusion.out_format;
    const gm_parameter numbers[] = {
        {"EPILOGUE", epilogue->has[GM_ON_ACCUMULATOR]},
        {"GATED", epilogue->has[GM_ON_GATE]},
        {"FINISHES", epilogue->has[GM_ON_RESULT]},
        {"ADDS", problem->fusion.add},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    if (epilogue->has[GM_ON_ACCUMULATOR])
        compose_accumulator_stage(epilogue, row_axis, composition);
    if (!gm_epilogue_fuses(epilogue))
        return;
    gm_define_number(composition, "C_ALIGNMENT", gm_result_alignment(problem, problem->out));
    gm_define_number(composition, "D_ALIGNMENT",
                     gm_result_alignment(problem, format ? format->element : problem->out));
    GM_USE(composition, "prelude/numbers", "epilogue/result");
    compose_stage(epilogue, GM_ON_GATE, NULL, composition);
    compose_stage(epilogue, GM_ON_RESULT, "RESULT_FUNCTIONS", composition);
    GM_USE(composition, "epilogue/finish");
    compose_stage(epilogue, GM_ON_STORE, NULL, composition);
}

void gm_epilogue_compose_octets(const gm_epilogue *epilogue, gm_composition *composition) {
    const gm_fusion *fusion = &epilogue->problem->fusion;
    GM_USE(composition, "epilogue/octet/type", fusion->add ? "epilogue/octet/add" : NULL,
           fusion->out_format ? "epilogue/octet/cast" : "epilogue/octet/store",
           "epilogue/octet/finish");
}

void gm_epilogue_pass(const gm_epilogue *epilogue, gm_launch *launch) {
    for (int i = 0; i < epilogue->vector_count; i++) {
        const gm_epilogue_vector *each = &epilogue->vectors[i];
        const char *type = each->has_output_type ? "const Out" : "const float";
        gm_pass_argument(launch, (gm_argument){each->kind, each->name, type, .buffer = each->buffer,
                                               .group_stride = {each->group_stride_of, 1}});
    }
    const gm_expression_args *args = &epilogue->problem->fusion.args;
    for (int i = 0; i < args->count; i++)
        gm_pass(launch, arg_forms[args->items[i].kind].passed_as, "const float", arg_members[i],
                GM_FIRST_ARG + i);
    const gm_format *format = epilogue->problem->fusion.out_format;
    if (format && format->scaling == GM_PER_TENSOR)
        gm_pass(launch, GM_POINTER, "const float", "d_scale", GM_D_SCALE);
    else if (format)
        gm_pass(launch, GM_STRIDED_VIEW, gm_has_byte_scales(format) ? "u8" : "u32", "d_scale",
                GM_D_SCALE);
}

void gm_epilogue_pass_c(const gm_epilogue *epilogue, gm_launch *launch) {
    if (epilogue->problem->fusion.add)
        gm_pass(launch, GM_ROW_MAJOR_VIEW, "const Out", "c", GM_C);
}

void gm_epilogue_pass_d(const gm_epilogue *epilogue, gm_launch *launch) {
    gm_pass(launch, GM_ROW_MAJOR_VIEW, epilogue->problem->fusion.out_format ? "u8" : "Out", "d",
            GM_D);
}
