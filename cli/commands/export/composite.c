#include "cli/commands/export/composite.h"

#include <inttypes.h>

#include "gen/core/composite.h"

/* Appends the initializer of one of a stage's buffers, and lists what the stage puts in a region.
 */
static void add_wire(const gm_composite_stage *stage, int index, gm_text *stages,
                     gm_text *contents) {
    const gm_wire *wire = &stage->wires[index];
    const gm_tensor tensor = gm_wired_tensor(stage, index);
    gm_text_printf(stages, "\n            .%s = ", gm_member_name(wire->inner).text);
    if (wire->outer != GM_WORKSPACE) {
        gm_text_printf(stages, "{GIVEN(%s)},", gm_member_name(wire->outer).text);
        return;
    }
    const gm_label rows = gm_formula_text(&tensor.rows, GM_AXES);
    const int64_t row_stride = gm_tensor_at(&tensor, (gm_size){{1}}).row_stride;
    if (tensor.strided)
        gm_text_printf(stages, "{REGION(%d, 1, %s)},", wire->region, rows.text);
    else
        gm_text_printf(stages, "{REGION(%d, %" PRId64 ", 1)},", wire->region, row_stride);
    if (tensor.written)
        gm_text_printf(contents, "GM_ITEM(%d, «%s», %" PRId64 ", %s of %s)", wire->region,
                       rows.text, row_stride * tensor.element->bytes, gm_buffer_names[wire->inner],
                       stage->name);
}

static void define_stages(const gm_composite *composite, gm_composition *composition) {
    gm_text stages = {0};
    gm_text contents = {0};
    for (const gm_composite_stage *stage = composite->stages;
         stage < composite->stages + composite->count; stage++) {
        const gm_formula m = {.times = stage->m_times, .counts = {gm_along(GM_M)}};
        const gm_shape *shape = &stage->problem.shape;
        gm_text_printf(&stages, "GM_ITEM(%s, «%s", stage->name, gm_formula_text(&m, GM_AXES).text);
        for (int axis = GM_N; axis < gm_shape_axes(shape); axis++)
            gm_text_printf(&stages, ", %" PRId64, shape->axis[axis].high);
        gm_text_printf(&stages, "», «");
        for (int i = 0; i < stage->tensors.count; i++)
            add_wire(stage, i, &stages, &contents);
        gm_text_printf(&stages, "»)");
    }
    gm_define_built(composition, "STAGES", &stages);
    gm_define_built(composition, "CONTENTS", &contents);
}

static void define_shape(const gm_shape *shape, gm_composition *composition) {
    gm_text test = {0};
    gm_text_printf(&test, "m >= %" PRId64 " && m <= %" PRId64, shape->axis[GM_M].low,
                   shape->axis[GM_M].high);
    for (int axis = GM_N; axis < gm_shape_axes(shape); axis++)
        gm_text_printf(&test, " && %s == %" PRId64, gm_axis_names[axis], shape->axis[axis].high);
    gm_define_built(composition, "SERVES", &test);
}

gemmill_status gm_package_print_composite(gm_package *package, const gm_problem *problem,
                                          const gm_gpu *gpu, const char *title, gm_text *header,
                                          gm_text *source, gemmill_error *error) {
    package->first = (gm_kernel){.problem = gm_problem_on(problem, gpu), .gpu = *gpu};
    gm_package_add_shape(package, &problem->shape);
    GM_TRY(gm_package_print_header(package, title, header, error));

    gm_composite composite;
    gm_composite_of(&package->first.problem, &composite);
    gm_composition composition = {0};
    GM_USE(&composition, "export/composite");
    gm_define_number(&composition, "REGIONS", GM_MAX_REGIONS);
    gm_define_number(&composition, "REGION_ALIGNMENT", GM_REGION_ALIGNMENT);
    define_shape(&problem->shape, &composition);
    define_stages(&composite, &composition);
    gm_text_printf(source, "/* Written by gemmill %s. */\n\n", gemmill_version());
    return gm_package_expand(package, &composition, source, error);
}
