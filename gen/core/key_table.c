#include "gen/core/keys.h"
#include "gen/core/operation.h"

static const char *const accumulations[] = {[GM_PROMOTED] = "promoted", [GM_FAST] = "fast"};
static const char *const mx_modes[] = {[GM_EXACT] = "exact", [GM_FOLDED] = "folded"};
static const char *const alignments[] = {[1] = "1", [2] = "2", [4] = "4", [8] = "8", [16] = "16"};
static const char *const prologues[] = {[GM_NO_PROLOGUE] = "none",
                                        [GM_LAYERNORM] = "layernorm",
                                        [GM_RMSNORM] = "rmsnorm",
                                        [GM_SWIGLU] = "swiglu"};

static const char *const activations[] = {[GM_NO_ACTIVATION] = "none",
                                          [GM_RELU] = "relu",
                                          [GM_GELU] = "gelu",
                                          [GM_GELU_TANH] = "gelu-tanh",
                                          [GM_SILU] = "silu",
                                          [GM_GATED_SILU] = "swiglu",
                                          [GM_GATED_GELU] = "geglu",
                                          [GM_GATED_GELU_TANH] = "geglu-tanh",
                                          [GM_GATED_CLAMPED] = "swiglu-clamped"};
static const char *const groupings[] = {[GM_BY_OFFSETS] = "offsets",
                                        [GM_MASKED] = "masked",
                                        [GM_BATCHED] = "batched",
                                        [GM_ALONG_K] = "k"};
static const char *const index_types[] = {
    [GM_INT32_INDICES] = "int32", [GM_INT64_INDICES] = "int64"};
static const char *const betas[] = {[GM_BETA_ZERO] = "0", [GM_BETA_ONE] = "1"};

static bool is_inverse(const gm_problem *problem) {
    return problem->cast.inverse;
}

static bool is_forward(const gm_problem *problem) {
    return !problem->cast.inverse;
}

static bool has_default_eps(const gm_problem *problem) {
    return problem->prologue.eps == gm_default_eps(problem->prologue.kind);
}

static bool is_uncast(const gm_problem *problem) {
    return !problem->cast.format->scale;
}

static bool is_matrix(const gm_problem *problem) {
    return problem->operation->axes == GM_MATRIX_AXES;
}

static bool has_bf16_scales(const gm_problem *problem) {
    return problem->scale_type == &gm_elements[GM_BF16];
}

static bool has_fp32_weights(const gm_problem *problem) {
    return problem->router.weight_type == &gm_elements[GM_FP32];
}

static bool has_dense_alignment(const gm_problem *problem) {
    gm_problem dense = *problem;
    dense.align = 0;
    const gm_tensors promised = gm_problem_tensors(problem);
    const gm_tensors implied = gm_problem_tensors(&dense);
    for (int i = 0; i < promised.count; i++)
        if (promised.items[i].alignment != implied.items[i].alignment)
            return false;
    return true;
}

// clang-format off
/* Where a key's value lives in gm_problem. A field of any other type does not compile. */
#define FIELD(member)                                                                              \
    .kind = _Generic(((gm_problem *)0)->member,                                                    \
                     bool: GM_FLAG_VALUE,                                                          \
                     int: GM_INTEGER_VALUE,                                                        \
                     unsigned: GM_INTEGER_VALUE,                                                   \
                     float: GM_MAGNITUDE_VALUE,                                                    \
                     gm_expression_args: GM_ARGS_VALUE,                                            \
                     gm_expression: GM_EXPRESSION_VALUE,                                           \
                     const gm_format *: GM_FORMAT_VALUE,                                           \
                     const gm_element *: GM_DTYPE_VALUE),                                          \
    .offset = offsetof(gm_problem, member)
// clang-format on
#define CHOICES(names) .choices = (names), .limit = GM_COUNT(names)

enum { LAYER_KEYS = GM_MOE_KEYS | GM_ROUTE_KEYS | GM_COMBINE_KEYS };

/* Tuning tables and manifests store canonical texts. So the rows keep their order, and a new key
 * has no `fallback`: the text of a problem that does not use it must not change. `epilogue` stays
 * the last. */
const gm_key gm_keys[] = {
    {"experts", GM_MOE_KEYS | GM_ROUTE_KEYS, FIELD(router.experts), .limit = GM_MAX_GROUPS,
     .argument = "E", .help = "For moe: how many experts this GPU holds"},
    {"top-k", LAYER_KEYS, FIELD(router.top_k), .limit = GM_MAX_TOP_K, .argument = "K",
     .help = "For moe: how many experts each token goes to"},
    {"first-expert", GM_MOE_KEYS | GM_ROUTE_KEYS, FIELD(router.first_expert),
     .limit = GM_MAX_EXTENT - GM_MAX_GROUPS, .from_zero = true, .argument = "F",
     .help = "For moe: this GPU holds experts F to F+E-1 (default 0), and others add nothing"},
    {"index-dtype", GM_MOE_KEYS | GM_ROUTE_KEYS, FIELD(router.index_type), CHOICES(index_types),
     .noun = "index type", .argument = "T",
     .help = "For moe: the type of top_k_index, int32 (default) or int64"},
    {"weight-dtype", LAYER_KEYS, FIELD(router.weight_type), .fallback = "fp32",
     .noun = "weight type", .implied = has_fp32_weights, .argument = "T",
     .help = "For moe: the type of top_k_weights, fp32 (default), bf16 or fp16"},
    {"weight-input", LAYER_KEYS, FIELD(router.weight_input),
     .help = "For moe: the router's weight scales an expert's input, not its result"},

    {"a", GM_GEMM_KEYS | GM_MOE_KEYS | GM_ROUTE_KEYS | GM_PACK_KEYS, FIELD(a), .argument = "F",
     .help = "The format of A, the activations"},
    {"b", GM_GEMM_KEYS | GM_MOE_KEYS | GM_PACK_KEYS | GM_SPARSE_KEYS, FIELD(b),
     .fallback = "fp8-row", .argument = "F", .help = "The format of B, the weights"},
    {"out", GM_GEMM_KEYS | LAYER_KEYS, FIELD(out), .fallback = "bf16", .noun = "output type",
     .option = "out-dtype", .argument = "T", .help = "bf16 (default), fp16 or fp32"},
    {"bias", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(bias),
     .help = "Add bias[N], which has the output's type; or add bias[COLS] after a norm"},
    {"sparse", GM_GEMM_KEYS, FIELD(sparse),
     .help = "B is 2:4 sparse: two values in each four along K"},
    {"packed", GM_GEMM_KEYS | GM_MOE_KEYS | GM_PACK_KEYS, FIELD(packed), .implied = is_matrix,
     .help = "B is 4-bit weights in the layout that pack makes for this pair of formats"},
    {"prune", GM_COMPRESS_KEYS, FIELD(prune),
     .help = "For compress: keep the two largest of each four, and refuse nothing"},
    {"accum", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(accumulation), CHOICES(accumulations),
     .noun = "accumulation", .argument = "MODE", .help = "For FP8: promoted (default) or fast"},
    {"mx", GM_GEMM_KEYS | GM_PACK_KEYS, FIELD(mx), CHOICES(mx_modes), .noun = "MX mode",
     .argument = "MODE",
     .help = "For MX: exact (default), or folded, which is quicker and takes weights from pack"},
    {"scale-layout", GM_GEMM_KEYS | GM_PACK_KEYS, FIELD(scale_layout),
     CHOICES(gm_scale_layout_names), .noun = "scale layout", .argument = "LAYOUT",
     .help = "plain (default) or, for MX and nvfp4, blocked in tiles of 128x4"},
    {"batch-invariant", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(batch_invariant),
     .help = "Give a row of the result the same bits at every M, and with every config"},
    {"activation", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(fusion.activation), CHOICES(activations),
     .argument = "NAME",
     .help = "After the bias: relu, gelu, gelu-tanh or silu; or swiglu, geglu, geglu-tanh or "
             "swiglu-clamped, which make N/2 columns from B's gate rows and then its up rows"},
    {"swiglu-limit", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(fusion.swiglu_limit), .argument = "L",
     .help = "For swiglu-clamped: the gate is at most L, and up lies within -L and L (default 7)"},
    {"swiglu-alpha", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(fusion.swiglu_alpha), .argument = "A",
     .help = "For swiglu-clamped: the gate's sigmoid is of A times it (default 1.702)"},
    {"swiglu-beta", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(fusion.swiglu_beta), CHOICES(betas),
     .argument = "B", .help = "For swiglu-clamped: 0 or 1, which is added to up (default 1)"},
    {"interleaved", GM_GEMM_KEYS | GM_MOE_KEYS, FIELD(fusion.interleaved),
     .help = "For a gated activation: the even rows of B are gate rows, and the odd ones up rows"},
    {"add", GM_GEMM_KEYS, FIELD(fusion.add),
     .help = "Add a matrix C, which has the output's type and may be D itself"},
    {"out-format", GM_GEMM_KEYS, FIELD(fusion.out_format), .argument = "F",
     .help = "Write D as codes and scales: fp8-1x128, mxfp8, or fp8-tensor with a given scale"},

    {"in", GM_CAST_KEYS, FIELD(cast.wide), .fallback = "bf16", .noun = "input type",
     .implied = is_inverse, .option = "in-dtype", .argument = "T",
     .help = "For a cast: bf16 (default), fp16 or fp32"},
    {"out", GM_CAST_KEYS, FIELD(cast.wide), .noun = "output type", .implied = is_forward,
     .option = "out-dtype"},
    {"format", GM_CAST_KEYS, FIELD(cast.format), .fallback = "fp8-row", .argument = "F",
     .help = "Both operands: fp8-row (default), fp8-tensor, either with -e5m2 or (for AMD) -fnuz, "
             "int8-row, bf16, fp16, mxfp8, ... fp8-128x128 puts A in fp8-1x128; and mxfp4, "
             "nvfp4 and int4-g128 (or -g64, -g32, -row, each with -zp or not) in bf16. For a cast, "
             "any format of quantize"},
    {"rounding", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.rounding), CHOICES(gm_rounding_names),
     .argument = "MODE", .help = "For a cast to MX: rceil (default), floor, ceil or even"},
    {"pow2", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.pow2),
     .help = "For a cast with fp32 scales: make each a power of two"},
    {"scale-ub", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.scale_ub), .argument = "U",
     .help = "For a cast with fp32 scales: cap the largest magnitude at U, so that larger values "
             "saturate"},
    {"given-scale", GM_CAST_KEYS, FIELD(cast.given_scale),
     .help = "For a cast to fp8-tensor: read the scale, and write the largest magnitude"},
    {"scale-layout", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.scale_layout),
     CHOICES(gm_scale_layout_names), .noun = "scale layout"},
    {"transpose", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.transpose),
     .help = "Cast the transpose"},
    {"both", GM_CAST_KEYS | GM_QUANTIZE_KEYS, FIELD(cast.both),
     .help = "Cast the matrix and its transpose"},
    {"inverse", GM_CAST_KEYS, FIELD(cast.inverse),
     .help = "Cast back, from codes and scales to --out-dtype"},

    {"prologue", GM_CAST_KEYS, FIELD(prologue.kind), CHOICES(prologues), .argument = "NAME",
     .help = "Cast the result of layernorm, rmsnorm or swiglu; with --format bf16 or fp16, only "
             "compute it"},
    {"eps", GM_CAST_KEYS, FIELD(prologue.eps), .implied = has_default_eps, .argument = "E",
     .help = "For a norm: added to the mean square (default 1e-5; for rmsnorm 1e-6)"},
    {"weight", GM_CAST_KEYS, FIELD(prologue.weight),
     .help = "For a norm: multiply by weight[COLS] after it"},
    {"bias", GM_CAST_KEYS, FIELD(prologue.bias)},
    {"residual", GM_CAST_KEYS, FIELD(prologue.residual),
     .help = "For a norm: add a residual to x before it, and write that sum"},
    {"row-weight", GM_CAST_KEYS, FIELD(prologue.row_weight),
     .help = "For swiglu: multiply each row by its element of row_weight[ROWS]"},
    {"keep", GM_CAST_KEYS, FIELD(prologue.keep), .implied = is_uncast,
     .help = "Write the prologue's result as well as its cast"},
    {"backward", GM_CAST_KEYS, FIELD(prologue.backward),
     .help = "Cast the prologue's gradient, given dy; with --weight or --row-weight, write the "
             "weight's too"},

    {"groups", GM_GEMM_KEYS | GM_CAST_KEYS | GM_PACK_KEYS, FIELD(groups.count),
     .limit = GM_MAX_GROUPS, .argument = "E",
     .help = "Work on E groups at once, such as experts: B is ExNxK"},
    {"grouping", GM_GEMM_KEYS | GM_CAST_KEYS, FIELD(groups.grouping), CHOICES(groupings),
     .argument = "G",
     .help = "With --groups: offsets (default) cuts the rows; masked and batched give each group M "
             "rows; k cuts K, for weight gradients"},
    {"gather", GM_CAST_KEYS, FIELD(cast.gather), .limit = GM_MAX_TOP_K, .argument = "K",
     .help = "For a cast with offsets: x has ROWS/K rows, and sources[ROWS] says which each is"},
    {"expected-m", GM_GEMM_KEYS, FIELD(groups.expected_rows), .limit = GM_MAX_EXTENT,
     .argument = "R", .help = "With --grouping masked: choose the kernel for about R rows a group"},
    {"scale-dtype", GM_GEMM_KEYS | GM_MOE_KEYS | GM_CAST_KEYS | GM_PACK_KEYS | GM_QUANTIZE_KEYS,
     FIELD(scale_type), .noun = "scale type", .implied = has_bf16_scales, .argument = "T",
     .help = "For INT4: the type of its scales, bf16 (default) or fp16"},
    {"align", GM_GEMM_KEYS | LAYER_KEYS | GM_CAST_KEYS | GM_PACK_KEYS | GM_SPARSE_KEYS,
     FIELD(align), CHOICES(alignments), .noun = "alignment", .implied = has_dense_alignment,
     .not_in_file_name = true, .argument = "BYTES",
     .help = "The alignment of the rows of the matrices (default: what dense rows have, up to 16)"},

    {"epilogue-args", GM_GEMM_KEYS, FIELD(fusion.args), .not_in_file_name = true,
     .argument = "LIST",
     .help = "The fp32 buffers that --epilogue reads, such as alpha:scalar,g:col,r:row"},
    {"epilogue", GM_GEMM_KEYS, FIELD(fusion.expression), .argument = "EXPR",
     .help = "After the activation: a C expression of x, row and col, such as '30.f * tanhf(x / "
             "30.f)'"},
    {0}};

_Static_assert(GM_COUNT(gm_keys) <= GM_MAX_KEYS, "raise GM_MAX_KEYS");
