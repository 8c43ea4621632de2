#include "tests/gpu/random.h"

#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gen/cast/groups.h"
#include "gen/cast/lowering.h"
#include "gen/cast/strips.h"
#include "gen/choose.h"
#include "gen/core/packing.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"
#include "harness/check.h"
#include "tests/gpu/cases.h"

enum { LONGEST_SIDE = 20000, MOST_ELEMENTS = 1 << 22, MOST_LAYER_MULTIPLIES = 1 << 26 };

/* Each key is given with that chance in 8, and then takes one of the words, which '|' parts. What
 * the parser refuses is drawn again, so these need not know which go together, and a key
 * may have a second row for values that would be too rare. */
typedef struct option {
    const char *key, *words;
    int chance;
} option;

static const char any_format[] = "";
#define WIDE "bf16|fp16|fp32"
#define ACTIVATIONS "relu|gelu|gelu-tanh|silu|swiglu|geglu|geglu-tanh|swiglu-clamped"
#define TOP_K "1|2|3|4|8|19"
#define OUT_FORMATS "fp8-1x128|fp8-1x128|fp8-1x128-e5m2|mxfp8|mxfp8-e5m2|fp8-tensor"
#define ALIGN                                                                                      \
    { "align", "16|16|16|16|8|4|2|1", 6 }
#define BLOCKED                                                                                    \
    { "scale-layout", "blocked", 3 }

#define SCALE_DTYPE                                                                                \
    { "scale-dtype", "fp16", 3 }
#define PLAIN_FP8                                                                                  \
    "fp8-row|fp8-tensor|fp8-1x128|fp8-row-e5m2|fp8-1x128-e5m2|fp8-row-fnuz|fp8-1x128-fnuz"

/* A product takes one of these three, and then the rest. */
static const option any_pair[] = {
    {"a", any_format, 8}, {"b", any_format, 8}, {"sparse", "1", 4}, {"mx", "folded", 4}, {0}};
static const option four_bit_pair[] = {{"a", "bf16|bf16|fp16|fp16|mxfp8", 8},
                                       {"b", any_format, 8},
                                       {"packed", "1", 6},
                                       SCALE_DTYPE,
                                       {0}};
static const option rebased_pair[] = {
    {"a", PLAIN_FP8, 8}, {"b", "mxfp4", 8}, {"packed", "1", 8}, {0}};
static const option product_options[] = {{"out", WIDE, 8},
                                         {"bias", "1", 4},
                                         {"accum", "fast", 2},
                                         {"activation", ACTIVATIONS, 2},
                                         {"interleaved", "1", 3},
                                         {"add", "1", 1},
                                         {"batch-invariant", "1", 1},
                                         {"out-format", OUT_FORMATS, 1},
                                         BLOCKED,
                                         ALIGN,
                                         {0}};
static const option group_options[] = {
    {"grouping", "offsets|masked|batched|k", 7}, {"expected-m", "1|20|300", 2}, {0}};
/* The host compiles each expression too, so there are few. */
static const option expression_options[] = {
    {"epilogue-args", "alpha:scalar,g:col,r:row", 8},
    {"epilogue", "alpha*tanhf(x/30.f)*g+r|row<col?fmaxf(x,r):x*g", 8},
    {0}};
static const option cast_group_options[] = {
    {"groups", "1|2|5|8|37|300|1024", 8}, {"grouping", "batched", 3}, {"gather", TOP_K, 3}, {0}};
static const option padded_options[] = {
    {"groups", "1|2|5|8|37|300|1024", 8},
    {"gather", TOP_K, 3},
    {"format", "fp8-row|fp8-1x128|fp8-tensor|fp8-tensor-e5m2|int8-row", 8},
    {"in", WIDE, 4},
    {"both", "1", 3},
    {"transpose", "1", 5},
    {"prologue", "swiglu", 4},
    {"row-weight", "1", 4},
    {"pow2", "1", 2},
    ALIGN,
    {0}};
static const option uncast_options[] = {{"format", "bf16|fp16", 8},
                                        {"in", "fp16", 4},
                                        {"prologue", "layernorm|rmsnorm|swiglu|swiglu", 4},
                                        {"weight", "1", 3},
                                        {"row-weight", "1", 4},
                                        {"residual", "1", 2},
                                        {"groups", "1|5|37|1024", 4},
                                        {"transpose", "1", 4},
                                        {"gather", TOP_K, 2},
                                        ALIGN,
                                        {0}};
static const option strip_options[] = {{"groups", "1|2|5|37", 8},
                                       {"grouping", "batched", 8},
                                       {"both", "1", 8},
                                       {"format", "fp8-row|fp8-row-e5m2|fp8-row-fnuz|int8-row", 8},
                                       {"in", WIDE, 4},
                                       {"pow2", "1", 3},
                                       {"scale-ub", "0.75", 1},
                                       ALIGN,
                                       {0}};
static const option cast_options[] = {{"format", any_format, 6},
                                      {"format", "int4-g64-zp|int4-row-zp", 3},
                                      {"in", WIDE, 6},
                                      {"out", WIDE, 2},
                                      {"inverse", "1", 4},
                                      {"rounding", "floor|ceil|even", 2},
                                      {"pow2", "1", 2},
                                      {"scale-ub", "0.75|1200", 1},
                                      {"given-scale", "1", 2},
                                      {"transpose", "1", 2},
                                      {"both", "1", 3},
                                      BLOCKED,
                                      ALIGN,
                                      {"prologue", "layernorm|rmsnorm|swiglu", 4},
                                      {"weight", "1", 3},
                                      {"bias", "1", 1},
                                      {"residual", "1", 2},
                                      {"keep", "1", 1},
                                      {"row-weight", "1", 2},
                                      {"scale-dtype", "fp16", 1},
                                      {0}};
static const option pack_options[] = {{"a", PLAIN_FP8, 6},
                                      {"b", any_format, 5},
                                      {"b", "mxfp4|int4-g32-zp|int4-row", 4},
                                      {"mx", "folded", 3},
                                      {"groups", "2|5|37", 5},
                                      SCALE_DTYPE,
                                      BLOCKED,
                                      ALIGN,
                                      {0}};
static const option sparse_options[] = {{"b", any_format, 8}, {"prune", "1", 4}, ALIGN, {0}};
static const option router_options[] = {{"experts", "1|3|8|33|256|1024", 7},
                                        {"top-k", TOP_K, 8},
                                        {"first-expert", "1|40", 2},
                                        {"index-dtype", "int64", 3},
                                        {"weight-dtype", WIDE, 4},
                                        {"weight-input", "1", 2},
                                        {"a", PLAIN_FP8, 4},
                                        {"out", "fp16", 2},
                                        ALIGN,
                                        {0}};
static const option layer_options[] = {
    {"b", "fp8-row|fp8-128x128|bf16|mxfp4|mxfp4|nvfp4|int4-g128|int4-g32-zp", 8},
    {"packed", "1", 5},
    {"bias", "1", 3},
    {"activation", ACTIVATIONS, 4},
    {"interleaved", "1", 2},
    {"batch-invariant", "1", 1},
    {0}};
static const option no_options[] = {{0}};

/* Seeds take these in turn. Without them nearly every valid product would be a pair in MX. */
typedef enum kind {
    DENSE,
    TILE_SCALED,
    WEIGHT_ONLY,
    EXACT_MX,
    FOLDED,
    SPARSE,
    FOUR_BIT,
    REBASED,
    CAST,
    PROLOGUE,
    UNCAST,
    GROUPED_CAST,
    PADDED_CAST,
    STRIPS,
    EXPERTS,
    OTHER
} kind;
static const kind turns[] = {DENSE,    TILE_SCALED, WEIGHT_ONLY,  EXACT_MX, FOLDED,  SPARSE,
                             DENSE,    CAST,        PROLOGUE,     OTHER,    CAST,    UNCAST,
                             FOUR_BIT, REBASED,     GROUPED_CAST, STRIPS,   EXPERTS, OTHER};

static kind kind_of_cast(const gm_problem *problem) {
    if (!problem->cast.format->scale)
        return UNCAST;
    if (gm_cast_pads(problem))
        return PADDED_CAST;
    if (problem->groups.count)
        return gm_cast_lower(problem).strips ? STRIPS : GROUPED_CAST;
    return problem->prologue.kind ? PROLOGUE : CAST;
}

static kind kind_of(const gm_problem *problem) {
    if (problem->operation == &gm_cast_op)
        return kind_of_cast(problem);
    if (problem->operation != &gm_gemm_op)
        return problem->router.top_k ? EXPERTS : OTHER;
    if (problem->packed || gm_is_int4(problem->b))
        return gm_is_rebased(problem) ? REBASED : FOUR_BIT;
    static const kind kinds[GM_PAIR_KINDS] = {[GM_PLAIN_PAIR] = DENSE,
                                              [GM_TILE_SCALED_PAIR] = TILE_SCALED,
                                              [GM_WEIGHT_ONLY_PAIR] = WEIGHT_ONLY,
                                              [GM_EXACT_MX_PAIR] = EXACT_MX,
                                              [GM_FOLDED_MX_PAIR] = FOLDED,
                                              [GM_SPARSE_PAIR] = SPARSE};
    return kinds[gm_pair_kind_of(problem)];
}

static const option *options_of(const gm_operation *operation) {
    if (operation == &gm_gemm_op || operation == &gm_cast_op)
        return operation == &gm_gemm_op ? product_options : cast_options;
    if (operation->keys & GM_PACK_KEYS)
        return pack_options;
    if (operation->keys & (GM_MOE_KEYS | GM_ROUTE_KEYS | GM_COMBINE_KEYS))
        return router_options;
    return operation->keys ? sparse_options : no_options;
}

static void add_word(gm_label *text, const char *words, uint64_t *seed) {
    int64_t count = 1;
    for (const char *at = words; *at; at++)
        count += *at == '|';
    for (int64_t skipped = test_random(seed, 0, count - 1); skipped > 0; skipped--)
        words += strcspn(words, "|") + 1;
    gm_append(text->text, sizeof text->text, "%.*s", (int)strcspn(words, "|"), words);
}

/* Two formats are often the same, or int8 and the wide ones would seldom meet their like. */
static void add_options(gm_label *text, const option *options, uint64_t *seed) {
    int64_t format = -1;
    for (const option *each = options; each->key; each++) {
        if (test_random(seed, 1, 8) > each->chance)
            continue;
        gm_append(text->text, sizeof text->text, ",%s=", each->key);
        if (each->words == any_format && (format < 0 || test_random(seed, 0, 3) > 0))
            format = test_random(seed, 0, GM_FORMATS - 1);
        add_word(text, each->words == any_format ? gm_formats[format].name : each->words, seed);
    }
}

/* Half are spread evenly over the orders of magnitude, and half over the upper ones. A third are
 * whole tiles. */
static int64_t draw_side(uint64_t *seed) {
    const double share = (double)test_random(seed, test_random(seed, 0, 1) * 400, 1000) / 1000;
    const int64_t side = llround(pow(LONGEST_SIDE, share));
    const int64_t unit = test_random(seed, 0, 2) ? 1 : 8 << test_random(seed, 0, 4);
    return gm_min(gm_round_up(side, unit), LONGEST_SIDE);
}

static bool is_affordable(gm_size size, int axes) {
    const int64_t *sides = size.axis;
    if (axes == GM_MATRIX_AXES)
        return sides[GM_M] * sides[GM_N] <= MOST_ELEMENTS;
    return gm_max(sides[GM_M] * sides[GM_N], gm_max(sides[GM_M], sides[GM_N]) * sides[GM_K]) <=
           MOST_ELEMENTS;
}

static gm_shape draw_sizes(test_draw *draw, int axes, uint64_t *seed) {
    const int64_t ranged = draw->size_count > 1 ? test_random(seed, 1, (1 << axes) - 1) : 0;
    gm_shape shape = gm_empty_shape(axes);
    for (int i = 0; i < draw->size_count; i++) {
        gm_size *size = &draw->sizes[i];
        *size = i ? draw->sizes[0] : gm_shape_smallest(&shape);
        do
            for (int axis = 0; axis < axes; axis++)
                if (i == 0 || ranged >> axis & 1)
                    size->axis[axis] = draw_side(seed);
        while (!is_affordable(*size, axes));
        for (int axis = 0; axis < axes; axis++) {
            const int64_t side = size->axis[axis];
            const gm_extent before = i ? shape.axis[axis] : (gm_extent){side, side, false};
            shape.axis[axis] = (gm_extent){gm_min(before.low, side), gm_max(before.high, side),
                                           ranged >> axis & 1};
        }
    }
    return shape;
}

/* The formats alone decide this, so a small shape stands for all. */
static bool is_possible(const gm_problem *problem, const gm_gpu *gpu) {
    gm_problem small = *problem;
    for (int axis = 0; axis < gm_shape_axes(&small.shape); axis++)
        small.shape.axis[axis] = (gm_extent){128, 128, false};
    return gm_check_choice(&small, gpu, &(gm_pins){0}, NULL) == GEMMILL_OK;
}

/* The GEMM and the cast come first, and the three operations of expert layers last. Those of one
 * kind take turns too. */
static const gm_operation *operation_of(kind wanted, size_t lap) {
    const gm_operation *const *others = gm_operations + 2;
    size_t count = 1;
    while (others[count] != &gm_moe_op)
        count++;
    if (wanted == OTHER || wanted == EXPERTS)
        return others[wanted == OTHER ? lap % count : count + lap % 3];
    return wanted >= CAST ? &gm_cast_op : &gm_gemm_op;
}

/* Of the operations of expert layers, only the tokens may be a range. A whole layer is verified in
 * a norm, which needs many values: among a few, one that rounds the other way would pass for a
 * fault.
 */
static bool suits_shape(const gm_operation *operation, kind wanted, const gm_shape *shape) {
    const gm_extent m = shape->axis[GM_M], n = shape->axis[GM_N], k = shape->axis[GM_K];
    if (wanted == STRIPS)
        return gm_suits_strips(
            &(gm_problem){operation, *shape, {2, GM_BATCHED, 0}, .cast.both = true});
    if (wanted == EXPERTS && (n.ranged || k.ranged))
        return false;
    return operation != &gm_moe_op ||
           (gm_min(n.high, k.high) >= 128 && n.high * k.high <= MOST_ELEMENTS &&
            m.high * n.high * k.high <= MOST_LAYER_MULTIPLIES / 4);
}

static void add_all_options(gm_label *text, const gm_operation *operation, kind wanted,
                            uint64_t *seed) {
    static const option *const instead[OTHER + 1] = {
        [UNCAST] = uncast_options, [PADDED_CAST] = padded_options, [STRIPS] = strip_options};
    static const option *const before[OTHER + 1] = {
        [FOUR_BIT] = four_bit_pair, [REBASED] = rebased_pair, [GROUPED_CAST] = cast_group_options};
    if (before[wanted])
        add_options(text, before[wanted], seed);
    else if (operation->axes == GM_AXES)
        add_options(text, operation == &gm_moe_op ? layer_options : any_pair, seed);
    add_options(text, instead[wanted] ? instead[wanted] : options_of(operation), seed);
}

/* Groups and slots multiply the work. */
static bool has_affordable_groups(const test_draw *draw) {
    const gm_problem *problem = &draw->problem;
    const gm_router *router = &problem->router;
    if (problem->operation == &gm_moe_op) {
        const gm_size most = gm_shape_largest(&problem->shape);
        const int64_t weights = most.axis[GM_N] * most.axis[GM_K];
        return router->experts * weights <= MOST_ELEMENTS &&
               router->top_k * most.axis[GM_M] * weights <= MOST_LAYER_MULTIPLIES;
    }
    for (int i = 0; i < draw->size_count && gm_max(router->top_k, problem->groups.count) > 1; i++)
        if (gm_dataset_bytes(problem, draw->sizes[i], GM_RANDOM_DATA) > UINT64_C(8) * MOST_ELEMENTS)
            return false;
    return true;
}

static void draw_problem(test_draw *draw, kind wanted, size_t lap, uint64_t *seed) {
    const gm_operation *operation = operation_of(wanted, lap);
    gm_shape shape;
    do
        shape = draw_sizes(draw, operation->axes, seed);
    while (!suits_shape(operation, wanted, &shape));
    gm_label start = {""};
    gm_append(start.text, sizeof start.text, "op=%s", operation->name);
    for (int axis = 0; axis < operation->axes; axis++)
        gm_append(start.text, sizeof start.text, ",%s=%s", gm_extent_name(operation, axis),
                  gm_extent_text(shape.axis[axis]).text);
    gm_label text;
    do {
        text = start;
        add_all_options(&text, operation, wanted, seed);
    } while (gm_problem_parse(text.text, &draw->problem, NULL) != GEMMILL_OK ||
             kind_of(&draw->problem) != wanted || !has_affordable_groups(draw));
    gm_problem backward;
    if (draw->problem.prologue.kind && test_random(seed, 0, 2) &&
        gm_append(text.text, sizeof text.text, ",backward=1") &&
        gm_problem_parse(text.text, &backward, NULL) == GEMMILL_OK)
        draw->problem = backward;
}

/* As many groups as the largest stack can afford. Some formats take none. */
static void add_groups(test_draw *draw, uint64_t seed) {
    int64_t largest = 1;
    for (const gm_size *size = draw->sizes; size < draw->sizes + draw->size_count; size++)
        for (int axis = 0; axis < GM_AXES; axis++)
            largest = gm_max(largest, size->axis[axis] * size->axis[(axis + 1) % GM_AXES]);
    const int64_t groups = gm_min(draw_side(&seed), gm_min(MOST_ELEMENTS / largest, GM_MAX_GROUPS));
    for (int tries = 0; tries < 8 && groups > 1; tries++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text, "%s,groups=%d", gm_problem_text(&draw->problem).text,
                  (int)groups);
        add_options(&text, group_options, &seed);
        gm_problem grouped;
        if (gm_problem_parse(text.text, &grouped, NULL) == GEMMILL_OK) {
            draw->problem = grouped;
            return;
        }
    }
}

static void vary_gemm(test_draw *draw, uint64_t *seed) {
    if (test_random(seed, 0, 2) == 0)
        add_groups(draw, ~*seed);
    if (test_random(seed, 0, 7) == 0) {
        gm_label text = gm_problem_key(&draw->problem);
        add_options(&text, expression_options, seed);
        draw->problem = test_problem_of(text.text);
    }
    /* The Hopper kernel takes only aligned rows, and the portable one takes all that is left. */
    if (test_random(seed, 0, 1))
        draw->problem.align = GM_MAX_ALIGN;
}

test_draw test_draw_of(uint64_t seed, const gm_gpu *gpu) {
    test_draw draw = {.size_count = seed % 2 ? TEST_RANGED_SIZES : 1};
    size_t turn = seed / 2;
    /* A GPU may lack a whole kind, and strips take no ranges, so padded casts have those turns. */
    for (int tries = 1;; turn += tries++ % 16 == 0) {
        const kind wanted = turns[turn % GM_COUNT(turns)];
        draw_problem(&draw, wanted == STRIPS && draw.size_count > 1 ? PADDED_CAST : wanted,
                     turn / GM_COUNT(turns), &seed);
        if (is_possible(&draw.problem, gpu))
            break;
    }
    /* No config need suit both GEMMs of a layer, so it has the plan's own. */
    if (draw.problem.operation->stages)
        return draw;
    const bool is_gemm = draw.problem.operation == &gm_gemm_op;
    if (is_gemm)
        vary_gemm(&draw, &seed);
    const bool portable = is_gemm && !draw.problem.batch_invariant && test_random(&seed, 0, 7) == 0;
    const gm_pins pins = {.values.family = &gm_portable_family, .given[GM_KEY_FAMILY] = portable};
    gm_ranking ranking;
    if (gm_rank(&draw.problem, gpu, &pins, &ranking, &test_error) != GEMMILL_OK)
        assert_ok(gm_fail(&test_error, "%s on %s: %s", gm_problem_text(&draw.problem).text,
                          gpu->name, test_error.message));
    /* A quarter are those that a plan would choose. */
    const int64_t last = test_random(&seed, 0, 3) ? (int64_t)ranking.count - 1 : 0;
    draw.config = gm_config_text(&ranking.items[test_random(&seed, 0, last)].config);
    free(ranking.items);
    return draw;
}

static void check_seed(gemmill_context *context, const char *seed, const char *config UNUSED) {
    const test_draw draw = test_draw_of(strtoull(seed, NULL, 10), &context->gpu);
    print_message("# %s %s\n", gm_problem_text(&draw.problem).text, draw.config.text);
    gemmill_plan *plan;
    assert_ok(gm_plan_create(context, &draw.problem, draw.config.text, &plan, &test_error));
    for (int i = 0; i < draw.size_count; i++) {
        const gm_shape shape = gm_shape_of(draw.sizes[i]);
        gm_check check;
        if (gm_check_plan(plan, draw.sizes[i], NULL, NULL, &check, &test_error) != GEMMILL_OK)
            assert_ok(gm_fail(&test_error, "%s of %s: %s", gm_shape_text(&shape).text,
                              plan->text.text, test_error.message));
    }
    gemmill_plan_destroy(plan);
}

void test_list_random(test_cases *cases) {
    for (int seed = 0; seed < TEST_SEEDS; seed++)
        test_cases_add(cases, "random", check_seed, "%d, %s", seed,
                       seed % 2 ? "at several sizes" : "at one size");
}
