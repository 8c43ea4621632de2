#include "gen/operations.h"

#include <stdio.h>
#include <string.h>

#include "gen/families.h"

const gm_operation *const gm_operations[] = {
    &gm_gemm_op,         &gm_cast_op,  &gm_to_blocked_op, &gm_from_blocked_op, &gm_pack_op,
    &gm_unpack_op,       &gm_prune_op, &gm_validate_op,   &gm_compress_op,     &gm_decompress_op,
    &gm_pack_indices_op, &gm_moe_op,   &gm_route_op,      &gm_combine_op,      NULL};

gemmill_status gm_operation_find(const char *name, const gm_operation **operation,
                                 gemmill_error *error) {
    const char *names[GM_COUNT(gm_operations) - 1];
    for (size_t i = 0; i < GM_COUNT(names); i++)
        names[i] = gm_operations[i]->name;
    int index;
    GM_TRY(GM_PARSE_CHOICE("operation", name, names, &index, error));
    *operation = gm_operations[index];
    return GEMMILL_OK;
}

/* The operation says which keys there are, so it is read first. With none, a GEMM's keys apply. */
gemmill_status gm_problem_parse(const char *text, gm_problem *problem, gemmill_error *error) {
    const gm_operation *operation = &gm_gemm_op;
    for (const char *pair = text; pair && *pair && !gm_value_of(pair, "epilogue");
         pair = strchrnul(pair, ','), pair += *pair == ',') {
        gm_value name;
        if (sscanf(pair, " op = %47[^, \t]", name.text) == 1) {
            GM_TRY(gm_operation_find(name.text, &operation, error));
            break;
        }
    }
    return gm_problem_read(operation, text, problem, error);
}

/* The most that any kernel needs. */
static gm_buffer largest_workspace(const gm_problem *problem, gm_size size) {
    gm_buffer most = gm_workspace_of(0);
    for (const gm_family *const *family = gm_families; *family; family++) {
        gm_workspace workspace = {0};
        if ((*family)->workspace && gm_family_serves(*family, problem->operation))
            (*family)->workspace(problem, NULL, &workspace);
        const gm_buffer needed = gm_workspace_at(&workspace, size);
        most = needed.columns >= most.columns ? needed : most;
    }
    return most;
}

static gm_buffer composite_workspace(const gm_problem *problem, gm_size size) {
    gm_composite composite;
    gm_composite_of(problem, &composite);
    int64_t scratch = 0;
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++)
        scratch =
            gm_max(scratch, largest_workspace(&stage->problem, gm_stage_size(stage, size)).columns);
    return gm_workspace_of(gm_regions_at(&composite, size).end + scratch);
}

gm_operands gm_operands_describe(const gm_problem *problem, gm_size size) {
    const gm_tensors tensors = gm_problem_tensors(problem);
    gm_operands operands = {.size = size};
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++)
        operands.buffers[each->id] = gm_tensor_at(each, size);
    operands.buffers[GM_WORKSPACE] =
        (problem->operation->stages ? composite_workspace : largest_workspace)(problem, size);
    return operands;
}
