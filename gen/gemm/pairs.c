#include "gen/gemm/pairs.h"

#include "gen/core/packing.h"
#include "gen/core/sparsity.h"
#include "gen/pack/weights.h"

gm_pair_kind gm_pair_kind_of(const gm_problem *problem) {
    if (problem->sparse)
        return GM_SPARSE_PAIR;
    if (problem->a->scaling == GM_MICROSCALED)
        return problem->mx == GM_FOLDED ? GM_FOLDED_MX_PAIR : GM_EXACT_MX_PAIR;
    if (gm_is_rebased(problem))
        return GM_REBASED_PAIR;
    if (problem->a->scaling == GM_PER_TILE)
        return GM_TILE_SCALED_PAIR;
    return problem->a->element->bytes > problem->b->element->bytes ? GM_WEIGHT_ONLY_PAIR
                                                                   : GM_PLAIN_PAIR;
}

const gm_format *gm_multiplied_a(const gm_problem *problem) {
    if (problem->a->scaling != GM_MICROSCALED)
        return problem->a;
    return problem->mx == GM_FOLDED ? gm_stored_b(problem)
                                    : gm_format_with(&gm_elements[GM_BF16], GM_UNSCALED);
}

const gm_format *gm_usual_a(const gm_format *b) {
    if (gm_is_4_bit(b->element))
        return gm_format_with(&gm_elements[GM_BF16], GM_UNSCALED);
    return b->scaling == GM_PER_TILE ? gm_format_with(b->element, GM_PER_TILE) : b;
}

static bool is_plain_fp8(const gm_format *a) {
    return gm_is_fp8(a->element) && (a->scaling <= GM_PER_ROW || gm_has_1x128_scales(a));
}

static bool is_mxfp4(const gm_format *b) {
    return b->scaling == GM_MICROSCALED && gm_is_4_bit(b->element);
}

/* NULL if the pair has a kernel. */
static const char *broken_rule(const gm_format *a, const gm_format *b) {
    const bool same_class = a->element->class == b->element->class;
    if (!a->scale && b->scale)
        return NULL;
    if (gm_is_int4(b))
        return "INT4 weights take A in bf16 or fp16";
    if (b->scaling == GM_PER_TILE)
        return gm_has_1x128_scales(a) && same_class
                   ? NULL
                   : "weights with 128-block scales take A in bf16, in fp16, or in fp8-1x128 of "
                     "the same maker's FP8";
    if (gm_has_byte_scales(b))
        return a->scaling == GM_MICROSCALED || (is_mxfp4(b) && is_plain_fp8(a))
                   ? NULL
                   : "weights in MX or nvfp4 take A in bf16, fp16 or MX, and mxfp4 in FP8 too";
    if (a->scaling == GM_MICROSCALED && gm_is_fp8(b->element))
        return NULL;
    if (a->scaling > GM_PER_ROW && !gm_has_1x128_scales(a))
        return "beside these weights, A may have block scales only as fp8-1x128";
    return same_class ? NULL
                      : "both must be FP8, or else the same format, or A bf16 or fp16 beside "
                        "8-bit weights";
}

static gemmill_status check_packing(const gm_problem *problem, gemmill_error *error) {
    const gm_format *a = problem->a;
    const gm_format *b = problem->b;
    if (!problem->packed)
        return is_mxfp4(b) && is_plain_fp8(a)
                   ? gm_invalid(error,
                                "a=%s takes mxfp4 weights only as pack makes them, since it must "
                                "see that their scales suit FP8; add packed=1 (--packed), or try "
                                "a=bf16",
                                a->name)
                   : GEMMILL_OK;
    if (!gm_is_4_bit(b->element))
        return gm_invalid(error,
                          "packed=1 applies to 4-bit weights, not to b=%s; leave it out, or try "
                          "b=int4-g128, mxfp4 or nvfp4",
                          b->name);
    if (problem->mx == GM_FOLDED)
        return gm_invalid(error, "packed=1 keeps weights at 4 bits, and mx=folded makes them FP8; "
                                 "leave one of them out");
    if (problem->scale_layout == GM_BLOCKED_SCALES && !gm_has_byte_scales(a))
        return gm_invalid(error,
                          "scale-layout=blocked applies neither to a=%s nor to packed weights, "
                          "whose scales have a layout of their own; leave it out",
                          a->name);
    return GEMMILL_OK;
}

static gemmill_status check_folding(const gm_format *a, const gm_format *b, gemmill_error *error) {
    if (a->scaling == GM_MICROSCALED && b->scaling == GM_MICROSCALED)
        return GEMMILL_OK;
    const char *nearest_b = b->scaling == GM_MICROSCALED ? b->name
                            : gm_is_4_bit(b->element)    ? "mxfp4"
                                                         : "mxfp8";
    return gm_invalid(error,
                      "mx=folded needs both operands in MX, not a=%s with b=%s; leave it out, or "
                      "try a=%s,b=%s",
                      a->name, b->name, a->scaling == GM_MICROSCALED ? a->name : "mxfp8",
                      nearest_b);
}

static gemmill_status check_fast(const gm_problem *problem, gemmill_error *error) {
    if (problem->mx == GM_FOLDED)
        return GEMMILL_OK;
    if (problem->a->scaling == GM_PER_TILE)
        return gm_invalid(error,
                          "accum=fast does not go with %s: its scales are applied as each 128 of K "
                          "is promoted; leave it out",
                          problem->a->name);
    if (problem->a->scaling == GM_MICROSCALED)
        return gm_invalid(error, "accum=fast applies to FP8 only: mx=exact multiplies in bf16; "
                                 "leave it out, or add mx=folded");
    if (problem->a->element->class != GM_CLASS_FP8)
        return gm_invalid(error,
                          "accum=fast applies to NVIDIA's FP8 only: %s always accumulates in 32 "
                          "bits; leave it out",
                          problem->a->name);
    return GEMMILL_OK;
}

static gemmill_status check_sparse(const gm_format *a, const gm_format *b, gemmill_error *error) {
    const gm_format *nearest_b = gm_nearest_sparse(b);
    const gm_format *nearest_a = gm_nearest_sparse(a);
    if (nearest_a->element->class != nearest_b->element->class)
        nearest_a = nearest_b;
    if (a == nearest_a && b == nearest_b)
        return GEMMILL_OK;
    return gm_invalid(error,
                      "a=%s with b=%s has no sparse kernel: both must be fp8-row or fp8-tensor, "
                      "or else both int8-row, bf16 or fp16; try a=%s,b=%s",
                      a->name, b->name, nearest_a->name, nearest_b->name);
}

gemmill_status gm_check_pair(const gm_problem *problem, gemmill_error *error) {
    const gm_format *a = problem->a;
    const gm_format *b = problem->b;
    if (problem->sparse)
        GM_TRY(check_sparse(a, b, error));
    if (problem->mx == GM_FOLDED)
        GM_TRY(check_folding(a, b, error));
    const char *rule = broken_rule(a, b);
    if (rule)
        return gm_invalid(error, "a=%s with b=%s has no kernel: %s; try a=%s,b=%s", a->name,
                          b->name, rule, gm_usual_a(b)->name, b->name);
    GM_TRY(check_packing(problem, error));
    if (problem->scale_layout == GM_BLOCKED_SCALES && !gm_has_byte_scales(a) &&
        !gm_has_byte_scales(b))
        return gm_invalid(error,
                          "scale-layout=blocked applies to MX and nvfp4, not to a=%s with b=%s; "
                          "leave it out",
                          a->name, b->name);
    return problem->accumulation == GM_FAST ? check_fast(problem, error) : GEMMILL_OK;
}
