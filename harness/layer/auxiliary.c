#include "harness/layer/auxiliary.h"

#include "gen/core/source.h"
#include "gen/roofline/program.h"
#include "harness/loose_module.h"

enum { TRANSPOSE, RESCALE };
enum { TILE_SIDE = 128 };

static gm_launch launch_of_both(void) {
    gm_launch launch = {0};
    gm_launch_add(&launch, (gm_step){"gemmill_transpose", .threads = 256, .cluster_blocks = 1,
                                     .span = {TILE_SIDE, TILE_SIDE}});
    gm_launch_add(&launch, (gm_step){"gemmill_rescale", .threads = 64, .cluster_blocks = 1});
    gm_pass_extents(&launch, GM_MATRIX_AXES);
    gm_pass(&launch, GM_ROW_MAJOR_VIEW, "const u16", "from", GM_X);
    gm_pass(&launch, GM_ROW_MAJOR_VIEW, "u16", "to", GM_QT);
    gm_pass(&launch, GM_POINTER, "float", "states", GM_TENSOR_SCALE);
    gm_launch_finish(&launch, NULL);
    return launch;
}

gemmill_status gm_auxiliary_source(const gm_templates *templates, const gm_gpu *gpu,
                                   gm_text *source, gemmill_error *error) {
    const gm_launch launch = launch_of_both();
    gm_composition composition = {0};
    gm_use_target(&composition, gpu, &gm_elements[GM_FP32]);
    gm_define_params(&composition, &launch);
    gm_define_number(&composition, "HISTORY", GM_AMAX_HISTORY);
    GM_USE(&composition, "prelude/params", "layer/auxiliary");
    *source = (gm_text){0};
    return gm_expand(templates, &composition, source, error);
}

gemmill_status gm_auxiliary_open(gm_auxiliary *auxiliary, gemmill_context *context,
                                 gemmill_error *error) {
    if (auxiliary->transpose.handle)
        return GEMMILL_OK;
    gm_text source;
    GM_TRY(gm_auxiliary_source(&context->builder.templates, &context->gpu, &source, error));
    gm_module both = {.launch = launch_of_both()};
    const gemmill_status status = gm_loose_module_load(&both, context, source.data, error);
    gm_text_free(&source);
    GM_TRY(status);
    auxiliary->transpose = gm_module_step(&both, TRANSPOSE);
    auxiliary->rescale = gm_module_step(&both, RESCALE);
    return GEMMILL_OK;
}

void gm_auxiliary_close(gm_auxiliary *auxiliary, const gemmill_context *context) {
    gm_loose_module_unload(&auxiliary->transpose, context);
}
