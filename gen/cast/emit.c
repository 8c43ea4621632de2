/* A cast's config as a composition of templates, and as a launch. */
#include "gen/cast/family.h"
#include "gen/cast/groups.h"
#include "gen/cast/norm.h"
#include "gen/cast/passes.h"
#include "gen/cast/strips.h"

/* A persistent grid fills an SM with this many threads. */
enum { RESIDENT_THREADS = 1024 };

enum { LARGE_CAST = 1 << 25 }; /* elements */

static gm_cast_layout lay_out(const gm_cast_lowering *lowering, const gm_kernel *kernel) {
    gm_cast_layout layout = {0};
    gm_cast_lay_out(lowering, &kernel->gpu, &kernel->config, &layout, NULL);
    return layout;
}

static bool is_multiple(gm_extent extent, int unit) {
    return !gm_given_at_launch(extent) && extent.high % unit == 0;
}

/* With offsets, only the device knows how many rows a kernel has. */
static gm_shape shape_in_kernel(const gm_problem *problem) {
    gm_shape shape = problem->shape;
    shape.axis[GM_M].ranged |= gm_cast_has_offsets(problem);
    return shape;
}

static const char *const rules[] = {[GM_FP32_RULE] = "cast/rule/fp32",
                                    [GM_MX_RULE] = "cast/rule/mx",
                                    [GM_TWO_LEVEL_RULE] = "cast/rule/two_level",
                                    [GM_INT4_RULE] = "cast/int4/rule"};

/* What cast/types and the rules ask. */
static void define_rule(const gm_cast *cast, gm_composition *composition) {
    const gm_format *format = cast->format;
    const gm_parameter numbers[] = {
        {"BLOCK", format->block_columns},
        {"BLOCK_LINES", format->block_rows},
        {"ROUNDING_RCEIL", cast->rounding == GM_RCEIL},
        {"ROUNDING_CEIL", cast->rounding == GM_CEIL},
        {"ROUNDING_EVEN", cast->rounding == GM_EVEN},
        {"POW2", cast->pow2},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_float_bits(composition, "CAP", cast->scale_ub);
    gm_define_text(composition, "WIDE_NAME", cast->wide->name);
    gm_define_text(composition, "ELEMENT", format->element->name);
    gm_define_text(composition, "SCALE_TYPE", gm_has_byte_scales(format) ? "u8" : "u32");
}

void gm_cast_compose_rule(const gm_cast *cast, gm_composition *composition) {
    define_rule(cast, composition);
    GM_USE(composition, "prelude/elements", "cast/types",
           rules[gm_has_byte_scales(cast->format) ? GM_MX_RULE : GM_FP32_RULE]);
}

static void define_cast(const gm_cast_lowering *lowering, gm_composition *composition) {
    const gm_problem *problem = lowering->problem;
    const gm_cast *cast = &problem->cast;
    const gm_prologue *prologue = &problem->prologue;
    const bool swiglu = prologue->kind == GM_SWIGLU;
    define_rule(cast, composition);
    const gm_parameter numbers[] = {
        {"TENSOR_SCALES", lowering->granularity == GM_TENSOR_SCALES},
        {"LINE_SCALES", lowering->granularity == GM_LINE_SCALES},
        {"TWO_LEVEL", lowering->rule == GM_TWO_LEVEL_RULE},
        {"INT4", lowering->rule == GM_INT4_RULE},
        {"FP16_SCALES", cast->format->scale == &gm_elements[GM_FP16]},
        {"ZERO_POINTS", lowering->zero_points},
        {"GIVEN_SCALE", cast->given_scale},
        {"BOTH", cast->both},
        {"WHOLE_ROWS", lowering->whole_rows},
        {"STAGED", lowering->stages_scales},
        {"BACKWARD", prologue->backward},
        {"MEASURES_FIRST", lowering->measures_first},
        {"HAS_OFFSETS", gm_cast_has_offsets(problem)},
        {"PLAIN_SOURCE", !swiglu && !lowering->saves_statistics},
        {"CAST_STORES_Y", swiglu && prologue->keep},
        {"INTERLEAVES_HALVES", swiglu && prologue->backward && !lowering->whole_rows},
        {"X_ALIGN", gm_cast_alignment(problem, GM_X)},
        {"Q_ALIGN", gm_cast_alignment(problem, GM_Q)},
        {"QT_ALIGN", gm_cast_alignment(problem, GM_QT)},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    /* After a norm's pre-pass, what that wrote is read in place of x. */
    gm_define_text(composition, "INPUT", prologue->keep ? "y" : prologue->residual ? "sum" : "x");
    /* An orientation's type, its codes in Params, and what its lines are called. */
    const char *rowwise = gm_cast_has(cast, GM_ROWWISE) ? "Rowwise, q, row" : NULL;
    const char *columnwise = gm_cast_has(cast, GM_COLUMNWISE) ? "Columnwise, qt, column" : NULL;
    GM_DEFINE_LIST(composition, "ORIENTATIONS", rowwise, columnwise);
    GM_DEFINE_LIST(composition, "COLUMNWISE_FIRST", columnwise, rowwise);
}

static void define_layout(const gm_cast_lowering *lowering, const gm_config *config,
                          const gm_cast_layout *layout, gm_composition *composition) {
    const gm_extent rows = shape_in_kernel(lowering->problem).axis[GM_M];
    const gm_extent columns = lowering->problem->shape.axis[GM_N];
    const gm_parameter numbers[] = {
        {"FRAGMENT_ROWS", config->each[GM_M]},
        {"FRAGMENT_COLS", layout->chunk},
        {"FRAGMENTS", config->each[GM_N] / layout->chunk},
        {"LONG_ROWS", columns.high > layout->tile[GM_N]},
        {"LANES_DOWN", config->lanes[GM_M]},
        {"LANES_ACROSS", config->lanes[GM_N]},
        {"WARPS_DOWN", config->warps[GM_M]},
        {"WARPS_ACROSS", config->warps[GM_N]},
        {"ROWS_AHEAD", layout->rows_ahead},
        {"MIN_BLOCKS", layout->min_blocks},
        {"PERSISTENT", config->schedule == GM_PERSISTENT},
        {"GROUP", config->group},
        {"PAD_ROWS", layout->pad[GM_M]},
        {"PAD_COLS", layout->pad[GM_N]},
        {"EVEN_ROWS",
         is_multiple(rows, layout->tile[GM_M]) && is_multiple(rows, layout->pad[GM_M])},
        {"EVEN_COLS",
         is_multiple(columns, layout->tile[GM_N]) && is_multiple(columns, layout->pad[GM_N])},
        {"RAGGED_ROWS", !is_multiple(rows, config->each[GM_M]) && !gm_cast_pads(lowering->problem)},
        {"RAGGED_COLS", !is_multiple(columns, layout->chunk)},
        {"EXCHANGE_WORDS", layout->exchange_words},
        {"SCALE_PADDING", GM_SCALE_PADDING},
        {"AMAX_PADDING", GM_AMAX_PADDING},
        {"SHARED_BYTES", layout->shared_bytes},
    };
    gm_text storage = {0};
    gm_cast_storage(lowering, config, layout, &storage);
    gm_define_built(composition, "STORAGE", &storage);
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
}

/* The pieces that say what scales are and where they lie, and then those that apply them. */
static void use_format(const gm_cast_lowering *lowering, bool cuda, gm_composition *composition) {
    static const char *const global_amax[] = {
        [GM_TENSOR_AMAX] = "cast/amax/tensor", [GM_LINE_AMAX] = "cast/amax/lines"};
    static const struct {
        const char *scales, *quantizer;
    } pieces[] = {[GM_TENSOR_SCALES] = {NULL, "cast/quantizer/tensor"},
                  [GM_LINE_SCALES] = {"cast/scales/line", "cast/quantizer/line"},
                  [GM_1D_BLOCK_SCALES] = {"cast/scales/plain", "cast/quantizer/block_1d"},
                  [GM_2D_BLOCK_SCALES] = {"cast/scales/plain", "cast/quantizer/block_2d"}};
    const gm_cast *cast = &lowering->problem->cast;
    const bool pairs = cuda && lowering->rule == GM_MX_RULE && gm_is_4_bit(cast->format->element) &&
                       cast->wide->class == GM_CLASS_BF16;
    gm_define_number(composition, "BRANCHES_ON_NAN", cuda && lowering->global_amax == GM_LINE_AMAX);
    GM_USE(composition, rules[lowering->rule], "cast/codes",
           cast->scale_layout == GM_BLOCKED_SCALES ? "cast/scales/blocked"
                                                   : pieces[lowering->granularity].scales,
           lowering->zero_points ? "cast/int4/zero_points" : NULL);
    if (cast->inverse)
        GM_USE(composition, lowering->zero_points ? "cast/int4/dequantizer" : "cast/dequantizer");
    if (!lowering->quantizes)
        return;
    if (lowering->rule == GM_INT4_RULE)
        GM_USE(composition, "cast/int4/quantize");
    else
        GM_USE(composition, lowering->stages_scales ? "cast/scales/staged" : NULL,
               pairs ? "cast/encode/bf16_pairs" : "cast/encode/fp32", "cast/quantize");
    if (lowering->zero_points)
        GM_USE(composition, "cast/amax/reduce", "cast/int4/min_max",
               lowering->global_amax ? "cast/int4/min_max_lines" : "cast/int4/min_max_groups");
    else if (lowering->strips)
        GM_USE(composition, "cast/amax/reduce");
    else if (lowering->granularity == GM_TENSOR_SCALES && gm_cast_pads(lowering->problem))
        GM_USE(composition, "cast/amax/reduce", "cast/quantizer/groups");
    else
        GM_USE(composition, "cast/amax/reduce", global_amax[lowering->global_amax],
               pieces[lowering->granularity].quantizer);
}

/* The source of the values, and the kernels that take tiles or rows of them. */
static void use_kernels(const gm_cast_lowering *lowering, gm_composition *composition) {
    const gm_problem *problem = lowering->problem;
    const bool pads = gm_cast_pads(problem);
    const bool sums_rows = gm_has_row_weight_gradient(&problem->prologue);
    const char *uncast = pads ? "cast/kernel/transpose" : "cast/kernel/uncast";
    GM_USE(composition, "cast/scheduler",
           pads || gm_cast_grouping_of(problem) == GM_STACKED_CAST ? "cast/groups/scheduler" : NULL,
           pads && !lowering->global_amax ? "cast/kernel/bands" : NULL,
           sums_rows ? "cast/row_sums" : "cast/no_row_sums",
           problem->prologue.kind == GM_SWIGLU ? "cast/swiglu" : NULL,
           problem->prologue.row_weight          ? "cast/source/weighted_swiglu"
           : problem->prologue.kind == GM_SWIGLU ? "cast/source/swiglu"
           : problem->cast.gather                ? "cast/source/gathered"
           : lowering->saves_statistics          ? "cast/source/normalized"
                                                 : "cast/source/plain",
           sums_rows ? "cast/kernel/drow_weight" : NULL,
           lowering->measures_first && !lowering->norm ? "cast/kernel/measure" : NULL,
           problem->cast.inverse  ? "cast/kernel/inverse"
           : !lowering->quantizes ? uncast
           : lowering->whole_rows ? "cast/kernel/rows"
                                  : "cast/kernel/tiles");
}

static void compose(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition) {
    const gm_cast_lowering lowering = gm_cast_lower(&kernel->problem);
    const gm_cast_layout layout = lay_out(&lowering, kernel);
    const gm_element *wide = kernel->problem.cast.wide;
    const bool scaled = lowering.granularity != GM_NO_SCALES;
    define_cast(&lowering, composition);
    define_layout(&lowering, &kernel->config, &layout, composition);
    gm_use_target(composition, &kernel->gpu, wide);
    GM_USE(composition, "prelude/numbers", scaled ? "prelude/elements" : NULL, "prelude/chunks",
           lowering.rule == GM_INT4_RULE ? "cast/int4/types" : "cast/types", "prelude/params",
           "cast/layout",
           wide->class == GM_CLASS_BF16   ? "cast/wide/bf16"
           : wide->class == GM_CLASS_FP16 ? "cast/wide/fp16"
                                          : "cast/wide/fp32",
           "cast/fragment");
    gm_use_cast_groups(&kernel->problem, launch, composition);
    if (layout.shared_bytes)
        GM_USE(composition, "cast/storage", "prelude/shared_storage");
    if (scaled)
        use_format(&lowering, gm_gpu_architecture(&kernel->gpu)->cuda, composition);
    if (lowering.norm)
        gm_norm_compose(&lowering, kernel, composition);
    if (lowering.strips)
        gm_strips_compose(kernel, &layout, composition);
    else if (!lowering.norm || !lowering.whole_rows)
        use_kernels(&lowering, composition);
}

static void pass_arguments(const gm_cast_lowering *lowering, gm_launch *launch) {
    const gm_problem *problem = lowering->problem;
    const struct member {
        gm_argument_kind kind;
        const char *type, *name;
    } members[GM_BUFFERS_AND_PARTS] = {
        [GM_X] = {GM_ROW_MAJOR_VIEW, "Wide", "x"},
        [GM_UP] = {GM_ROW_MAJOR_VIEW, "Wide", "up"},
        [GM_RESIDUAL] = {GM_ROW_MAJOR_VIEW, "Wide", "residual"},
        [GM_WEIGHT] = {GM_POINTER, "Wide", "weight"},
        [GM_BIAS] = {GM_POINTER, "Wide", "bias"},
        [GM_ROW_WEIGHT] = {GM_POINTER, "Wide", "row_weight"},
        [GM_DY] = {GM_ROW_MAJOR_VIEW, "Wide", "dy"},
        [GM_DWEIGHT] = {GM_POINTER, "float", "dweight"},
        [GM_DROW_WEIGHT] = {GM_POINTER, "float", "drow_weight"},
        [GM_SUM] = {GM_ROW_MAJOR_VIEW, "Wide", "sum"},
        [GM_Y] = {GM_ROW_MAJOR_VIEW, "Wide", "y"},
        [GM_Q] = {GM_ROW_MAJOR_VIEW, "u8", "q"},
        [GM_Q_SCALE] = {GM_STRIDED_VIEW, "ScaleCode", "q_scale"},
        [GM_Q_ZERO] = {GM_STRIDED_VIEW, "u8", "q_zero"},
        [GM_QT] = {GM_ROW_MAJOR_VIEW, lowering->granularity == GM_NO_SCALES ? "Wide" : "u8", "qt"},
        [GM_QT_SCALE] = {GM_STRIDED_VIEW, "ScaleCode", "qt_scale"},
        [GM_QT_ZERO] = {GM_STRIDED_VIEW, "u8", "qt_zero"},
        [GM_TENSOR_SCALE] = {GM_POINTER, "float", "tensor_scale"},
        [GM_AMAX] = {GM_POINTER, "u32", "amax"},
        [GM_OFFSETS] = {GM_POINTER, "const int", "offsets"},
        [GM_QT_OFFSETS] = {GM_POINTER, "int", "qt_offsets"},
        [GM_SOURCES] = {GM_POINTER, "const u32", "sources"},
        [GM_BANDS] = {GM_POINTER, "struct Group", "bands"},
        [GM_STATISTICS] = {GM_POINTER, "struct Statistics", "statistics"},
        [GM_PARTIAL_COUNT] = {GM_POINTER, "u32", "partial_count"},
        [GM_PARTIAL_DWEIGHTS] = {GM_POINTER, "float", "partial_dweights"},
        [GM_ROW_PARTS] = {GM_ROW_MAJOR_VIEW, "float", "row_parts"},
        [GM_MEASURED] = {GM_POINTER, "u32",
                         lowering->global_amax == GM_LINE_AMAX ? "column_amax" : "amax"},
        [GM_MEASURED_ROWS] = {GM_POINTER, "u32", "row_amax"},
    };
    gm_tensors tensors = gm_problem_tensors(problem);
    for (int i = 0; i < launch->workspace.count; i++)
        gm_tensors_add(&tensors, launch->workspace.parts[i], true);
    const gm_shape shape = shape_in_kernel(problem);
    gm_pass_shape(launch, &shape);
    if (problem->cast.gather) /* A block's `rows` become those of its group. */
        gm_pass_extent(launch, "all_rows", GM_M);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        const struct member *member = &members[each->id];
        const gm_argument_kind kind = each->layout->flat ? GM_POINTER : member->kind;
        gm_pass(launch, kind, member->type, member->name, each->id);
        if (kind == GM_POINTER && gm_cast_stacks(problem, each->id))
            gm_pass_stack_stride(launch, each->id);
    }
}

/* It must run even if x is empty, so its grid follows only a side that cannot be. */
static void shape_clearing(const gm_cast_lowering *lowering, const gm_kernel *kernel,
                           gm_step *step) {
    const gm_cast *cast = &kernel->problem.cast;
    const gm_extent *extents = kernel->problem.shape.axis;
    step->threads = lay_out(lowering, kernel).threads;
    const bool by_rows = cast->both && !gm_cast_pads(&kernel->problem) && !extents[GM_M].ranged &&
                         extents[GM_M].high > extents[GM_N].high;
    if (lowering->global_amax == GM_LINE_AMAX && extents[GM_N].low > 0)
        step->span[by_rows ? GM_M : GM_N] = step->threads;
}

static void shape_tiles(const gm_cast_lowering *lowering, const gm_kernel *kernel, gm_step *step) {
    const gm_cast_layout layout = lay_out(lowering, kernel);
    step->threads = layout.threads;
    step->shared_bytes = layout.shared_bytes;
    for (int axis = GM_M; axis <= (lowering->whole_rows ? GM_M : GM_N); axis++) {
        step->span[axis] = layout.tile[axis];
        step->pad[axis] = layout.pad[axis];
    }
    if (lowering->strips)
        gm_add_row_strips(kernel, &layout, step);
    if (kernel->config.schedule == GM_PERSISTENT)
        step->max_clusters =
            kernel->gpu.sms * (int)gm_max(1, RESIDENT_THREADS / gm_max(1, layout.threads));
}

/* A thread takes a row, whatever its group. */
static void shape_drow_weight(const gm_cast_lowering *lowering, const gm_kernel *kernel,
                              gm_step *step) {
    step->threads = step->span[GM_M] = lay_out(lowering, kernel).threads;
}

/* Each kind of pass has a kernel, and a function that gives its step a grid and a block. */
static const struct {
    const char *kernel;
    void (*shape)(const gm_cast_lowering *lowering, const gm_kernel *kernel, gm_step *step);
} launches[] = {
    [GM_CLEARING_STEP] = {"gemmill_cast_clear", shape_clearing},
    [GM_MEASURING_STEP] = {"gemmill_cast_measure", shape_tiles},
    [GM_NORM_STEP] = {"gemmill_norm", gm_shape_norm_step},
    [GM_DWEIGHT_STEP] = {"gemmill_norm_dweight", gm_shape_dweight_step},
    [GM_BAND_STEP] = {"gemmill_cast_bands", shape_clearing},
    [GM_CASTING_STEP] = {"gemmill_cast", shape_tiles},
    [GM_DROW_WEIGHT_STEP] = {"gemmill_cast_drow_weight", shape_drow_weight},
};

/* Blocks that start beside a GEMM's keep its small L1, which holds few loads in flight. A large
 * columnwise cast loses more by that than it gains from a dependent launch. */
static bool needs_idle_sms(const gm_problem *problem) {
    const gm_size size = gm_shape_largest(&problem->shape);
    const int matrices =
        gm_cast_grouping_of(problem) == GM_STACKED_CAST ? problem->groups.count : 1;
    return gm_cast_has(&problem->cast, GM_COLUMNWISE) &&
           size.axis[GM_M] * size.axis[GM_N] >= LARGE_CAST / matrices;
}

static void describe_launch(const gm_kernel *kernel, gm_launch *launch) {
    const gm_problem *problem = &kernel->problem;
    const gm_cast_lowering lowering = gm_cast_lower(problem);
    gm_cast_pass passes[GM_MAX_STEPS];
    const int count = gm_cast_passes(problem, gm_shape_largest(&problem->shape), passes);
    for (int i = 0; i < count; i++) {
        gm_step step = {.kernel = launches[passes[i].kind].kernel,
                        .cluster_blocks = 1,
                        .dependent_launch = problem->target->dependent_launch};
        launches[passes[i].kind].shape(&lowering, kernel, &step);
        if (passes[i].kind != GM_DROW_WEIGHT_STEP)
            gm_group_cast_step(problem, launches[passes[i].kind].shape == shape_tiles, &step);
        gm_launch_add(launch, step);
    }
    launch->steps[0].dependent_launch &= !needs_idle_sms(problem);
    pass_arguments(&lowering, launch);
}

const gm_family gm_cast_family = {.name = "cast",
                                  .operations = (const gm_operation *const[]){&gm_cast_op, NULL},
                                  .keys = GM_COMMON_KEYS | 1 << GM_KEY_EACH | 1 << GM_KEY_LANES |
                                          1 << GM_KEY_WARPS,
                                  .accepts = gm_norm_accepts,
                                  .search = gm_cast_search,
                                  .workspace = gm_cast_workspace,
                                  .compose = compose,
                                  .launch = describe_launch};
