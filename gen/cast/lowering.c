#include "gen/cast/lowering.h"

#include "gen/cast/family.h"
#include "gen/cast/groups.h"
#include "gen/cast/problem.h"
#include "gen/cast/prologue_problem.h"
#include "gen/cast/strips.h"

static const gm_cast_lowering scalings[] = {
    [GM_UNSCALED] = {.granularity = GM_NO_SCALES},
    [GM_PER_TENSOR] = {NULL, GM_TENSOR_SCALES, GM_FP32_RULE, .global_amax = GM_TENSOR_AMAX},
    [GM_PER_ROW] = {NULL, GM_LINE_SCALES, GM_FP32_RULE, .global_amax = GM_LINE_AMAX},
    [GM_PER_TILE] = {NULL, GM_1D_BLOCK_SCALES, .rule = GM_FP32_RULE},
    [GM_MICROSCALED] = {NULL, GM_1D_BLOCK_SCALES, .rule = GM_MX_RULE},
    [GM_TWO_LEVEL] = {NULL, GM_1D_BLOCK_SCALES, GM_TWO_LEVEL_RULE, .global_amax = GM_TENSOR_AMAX},
    [GM_PER_GROUP] = {NULL, GM_1D_BLOCK_SCALES, .rule = GM_INT4_RULE},
};

static const gm_cast_lowering int4_rows = {NULL, GM_LINE_SCALES, GM_INT4_RULE,
                                           .global_amax = GM_LINE_AMAX};

static bool is_regular(const gm_problem *problem) {
    const gm_cast *cast = &problem->cast;
    bool regular = !cast->inverse && !problem->prologue.kind && !gm_cast_has_offsets(problem) &&
                   gm_cast_alignment(problem, GM_X) == GM_MAX_ALIGN;
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++)
        regular &=
            !gm_cast_has(cast, way) || gm_cast_alignment(problem, gm_codes_id(way)) == GM_MAX_ALIGN;
    return regular && !problem->shape.axis[GM_M].ranged && !problem->shape.axis[GM_N].ranged;
}

gm_cast_lowering gm_cast_lower(const gm_problem *problem) {
    const gm_cast *cast = &problem->cast;
    const bool columnwise = gm_cast_has(cast, GM_COLUMNWISE);
    gm_cast_lowering self = gm_is_int4(cast->format) && !cast->format->block_columns
                                ? int4_rows
                                : scalings[cast->format->scaling];
    self.problem = problem;
    self.zero_points = cast->format->zero_points;
    if (cast->format->block_rows > 1)
        self.granularity = GM_2D_BLOCK_SCALES;
    /* A block can hold a whole row, but seldom a whole column. Its kernel finds a single amax. */
    const bool lines = self.global_amax == GM_LINE_AMAX && !self.zero_points;
    self.strips = lines && self.rule == GM_FP32_RULE && gm_suits_strips(problem);
    if (cast->inverse || self.strips || (lines && !columnwise))
        self.global_amax = GM_NO_GLOBAL_AMAX;
    self.quantizes = self.granularity != GM_NO_SCALES && !cast->inverse;
    self.measures_first = self.global_amax && !cast->given_scale;
    self.norm = gm_is_norm(&problem->prologue);
    self.whole_rows = !columnwise && !self.measures_first &&
                      (self.norm ? self.granularity != GM_2D_BLOCK_SCALES
                                 : self.quantizes && self.granularity == GM_LINE_SCALES);
    self.saves_statistics = self.norm && !self.whole_rows && !problem->prologue.keep;
    self.stages_scales = self.quantizes && columnwise && gm_has_byte_scales(cast->format);
    self.regular = is_regular(problem);
    return self;
}

static gm_tensor amax_words(const gm_cast_lowering *self, gm_buffer_id id, gm_count scales) {
    gm_tensor words = gm_matrix(id, &gm_elements[GM_FP32], GM_ONE, scales, 4);
    words.columns.times = self->zero_points ? 2 : 1;
    return words;
}

/* A row for each warp across the gate's half of y; see cast/row_sums.cu.m4. With no config, a warp
 * may be one chunk wide. */
static gm_tensor row_parts(const gm_cast_lowering *self, const gm_config *config) {
    const int chunk = !config || self->whole_rows ? GM_ROW_CHUNK : config->each[GM_N];
    const int lanes = config ? config->lanes[GM_N] : 1;
    const gm_count warps = gm_blocks_in(gm_along(GM_N), 2 * chunk * lanes);
    gm_tensor parts = gm_matrix(GM_ROW_PARTS, &gm_elements[GM_FP32], warps, gm_along(GM_M), 4);
    parts.rows.most = config && self->whole_rows ? config->warps[GM_N] : 0;
    return parts;
}

void gm_cast_workspace(const gm_problem *problem, const gm_config *config,
                       gm_workspace *workspace) {
    const gm_cast_lowering self = gm_cast_lower(problem);
    const gm_element *word = &gm_elements[GM_FP32];
    const gm_count rows = gm_along(GM_M);
    const gm_count columns = gm_along(GM_N);
    if (gm_cast_pads(problem)) {
        gm_tensor bands = gm_matrix(GM_BANDS, &gm_elements[GM_INT32], GM_ONE, GM_ONE, GM_MAX_ALIGN);
        bands.columns = gm_band_room(problem, GM_GROUP_WORDS);
        gm_workspace_add(workspace, bands);
    }
    if (self.saves_statistics) {
        gm_tensor statistics = gm_matrix(GM_STATISTICS, word, rows, GM_ONE, 4);
        statistics.columns.times = problem->prologue.kind == GM_LAYERNORM ? 2 : 1;
        gm_workspace_add(workspace, statistics);
    }
    if (gm_has_weight_gradient(&problem->prologue)) {
        gm_tensor parts = gm_matrix(GM_PARTIAL_DWEIGHTS, word, rows, columns, 4 * GM_PROLOGUE_RUN);
        parts.rows.most = GM_MOST_WEIGHT_PARTS;
        gm_workspace_add(workspace,
                         gm_matrix(GM_PARTIAL_COUNT, word, GM_ONE, GM_ONE, GM_MAX_ALIGN));
        gm_workspace_add(workspace, parts);
    }
    if (gm_has_row_weight_gradient(&problem->prologue))
        gm_workspace_add(workspace, row_parts(&self, config));
    const bool lines = self.global_amax == GM_LINE_AMAX;
    if (self.measures_first && !lines)
        gm_workspace_add(workspace, amax_words(&self, GM_MEASURED, GM_ONE));
    if (lines && gm_cast_has(&problem->cast, GM_COLUMNWISE))
        gm_workspace_add(workspace, amax_words(&self, GM_MEASURED, columns));
    if (lines && gm_cast_has(&problem->cast, GM_ROWWISE))
        gm_workspace_add(workspace, amax_words(&self, GM_MEASURED_ROWS, rows));
    if (self.measures_first && !lines && gm_cast_pads(problem) && problem->cast.both)
        gm_workspace_add(workspace, amax_words(&self, GM_MEASURED_ROWS, GM_ONE));
    gm_stack_tensors(problem, gm_cast_stacks, workspace->parts, workspace->count);
}
