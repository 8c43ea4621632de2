#include "cli/request_stages.h"

#include "gen/choose.h"
#include "gen/core/composite.h"

static gemmill_status add_stages(const gm_request *request, const gm_named_shape *item,
                                 bool only_configs, gm_shape_list *list, gemmill_error *error) {
    gm_problem whole;
    gemmill_status status = gm_request_item_problem(request, item, &item->shape, &whole, error);
    if (!request->from_list) {
        GM_TRY(status);
        GM_TRY(gm_check_choice(&whole, &request->gpu, &request->pins, error));
    }
    gm_composite composite = {.count = 1};
    if (status == GEMMILL_OK)
        gm_composite_of(&whole, &composite);
    for (int i = 0; i < composite.count; i++) {
        const gm_composite_stage *stage = status == GEMMILL_OK ? &composite.stages[i] : NULL;
        if (stage && only_configs && !gm_has_configs_as_stage(&stage->problem))
            continue;
        gm_text name = {0};
        gm_text_printf(&name, "%s%s%s", item->name ? item->name : "",
                       item->name && stage ? "." : "", stage ? stage->name : "");
        const gemmill_status added =
            name.failed
                ? gm_no_memory(error)
                : gm_shape_list_add(list, name.data, stage ? &stage->problem.shape : &item->shape,
                                    (gm_experts){0}, error);
        gm_text_free(&name);
        GM_TRY(added);
        list->items[list->count - 1].origin = (gm_stage_origin){i + 1, item->shape, item->experts};
    }
    return GEMMILL_OK;
}

gemmill_status gm_request_list_stages(gm_request *request, bool only_configs,
                                      gemmill_error *error) {
    if (!request->problem.operation->stages)
        return GEMMILL_OK;
    gm_shape_list stages = request->shapes; /* with the keys that it gives */
    stages.kind = GM_GEMMS;
    stages.items = NULL;
    stages.count = 0;
    stages.first_grouped = (gm_experts){0};
    gemmill_status status = GEMMILL_OK;
    for (size_t i = 0; status == GEMMILL_OK && i < request->shapes.count; i++)
        status = add_stages(request, &request->shapes.items[i], only_configs, &stages, error);
    gm_shape_list_free(&request->shapes);
    request->shapes = stages;
    request->from_list = true;
    return status;
}

gemmill_status gm_request_stage_problem(const gm_request *request, const gm_named_shape *item,
                                        const gm_shape *shape, gm_problem *problem,
                                        gemmill_error *error) {
    const gm_named_shape whole = {.shape = item->origin.shape, .experts = item->origin.experts};
    GM_TRY(gm_request_item_problem(request, &whole, &whole.shape, problem, error));
    gm_composite composite;
    gm_composite_of(problem, &composite);
    *problem = composite.stages[item->origin.stage - 1].problem;
    problem->shape = *shape;
    return GEMMILL_OK;
}
