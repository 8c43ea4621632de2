#include "tests/gpu/random.h"

#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gen/choose.h"
#include "gen/core/packing.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"
#include "harness/check.h"
#include "tests/gpu/cases.h"

enum { LONGEST_SIDE = 20000, MOST_ELEMENTS = 1 << 22 };

/* Each key is given with that chance in 8, and then takes one of the words, which '|' parts. What
 * the parser refuses is drawn again, so these need not know which go together. */
typedef struct option {
    const char *key, *words;
    int chance;
} option;

static const char any_format[] = "";
#define WIDE "bf16|fp16|fp32"
#define ACTIVATIONS "relu|gelu|gelu-tanh|silu|swiglu|geglu|geglu-tanh|swiglu-clamped"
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
                                         {"add", "1", 1},
                                         {"out-format", OUT_FORMATS, 1},
                                         BLOCKED,
                                         ALIGN,
                                         {0}};
static const option group_options[] = {{"grouping", "offsets|masked|batched|k", 7},
                                       {"expected-m", "1|20|300", 2},
                                       {"interleaved", "1", 4},
                                       {0}};
static const option cast_options[] = {{"format", any_format, 8},
                                      {"in", WIDE, 6},
                                      {"out", WIDE, 2},
                                      {"inverse", "1", 3},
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
                                      {"scale-dtype", "fp16", 1},
                                      {0}};
static const option pack_options[] = {{"a", PLAIN_FP8, 6},
                                      {"b", any_format, 8},
                                      {"mx", "folded", 3},
                                      SCALE_DTYPE,
                                      BLOCKED,
                                      ALIGN,
                                      {0}};
static const option sparse_options[] = {{"b", any_format, 8}, {"prune", "1", 4}, ALIGN, {0}};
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
    OTHER
} kind;
static const kind turns[] = {DENSE, TILE_SCALED, WEIGHT_ONLY, EXACT_MX, FOLDED,   SPARSE, DENSE,
                             CAST,  PROLOGUE,    OTHER,       CAST,     FOUR_BIT, REBASED};

static kind kind_of(const gm_problem *problem) {
    if (problem->operation != &gm_gemm_op)
        return problem->prologue.kind ? PROLOGUE : problem->operation == &gm_cast_op ? CAST : OTHER;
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
    gm_kernel kernel;
    return gm_choose(&small, gpu, &(gm_pins){0}, &kernel, NULL) == GEMMILL_OK;
}

static void draw_problem(test_draw *draw, kind wanted, uint64_t *seed) {
    int64_t last = 0;
    while (gm_operations[last + 1] != &gm_moe_op)
        last++;
    /* The GEMM and the cast come first, and the operations of expert layers last. */
    const gm_operation *operation = wanted == OTHER  ? gm_operations[test_random(seed, 2, last)]
                                    : wanted >= CAST ? &gm_cast_op
                                                     : &gm_gemm_op;
    const int axes = operation->axes;
    const gm_shape shape = draw_sizes(draw, axes, seed);
    gm_label start = {""};
    gm_append(start.text, sizeof start.text, "op=%s", operation->name);
    for (int axis = 0; axis < axes; axis++)
        gm_append(start.text, sizeof start.text, ",%s=%s", gm_axis_name(axes, axis),
                  gm_extent_text(shape.axis[axis]).text);
    gm_label text;
    do {
        text = start;
        if (operation == &gm_gemm_op)
            add_options(&text,
                        wanted == FOUR_BIT  ? four_bit_pair
                        : wanted == REBASED ? rebased_pair
                                            : any_pair,
                        seed);
        add_options(&text, options_of(operation), seed);
    } while (gm_problem_parse(text.text, &draw->problem, NULL) != GEMMILL_OK ||
             kind_of(&draw->problem) != wanted);
    gm_problem backward;
    if (wanted == PROLOGUE && test_random(seed, 0, 2) == 0 &&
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

test_draw test_draw_of(uint64_t seed, const gm_gpu *gpu) {
    test_draw draw = {.size_count = seed % 2 ? TEST_RANGED_SIZES : 1};
    size_t turn = seed / 2;
    /* A GPU may lack a whole kind. */
    for (int tries = 1;; turn += tries++ % 16 == 0) {
        draw_problem(&draw, turns[turn % GM_COUNT(turns)], &seed);
        if (is_possible(&draw.problem, gpu))
            break;
    }
    uint64_t of_groups = ~seed;
    if (draw.problem.operation == &gm_gemm_op && test_random(&of_groups, 0, 2) == 0)
        add_groups(&draw, of_groups);
    /* The Hopper kernel takes only aligned rows, and the portable one takes all that is left. */
    if (draw.problem.operation == &gm_gemm_op && test_random(&seed, 0, 1))
        draw.problem.align = GM_MAX_ALIGN;
    const bool portable = draw.problem.operation == &gm_gemm_op && test_random(&seed, 0, 7) == 0;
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
