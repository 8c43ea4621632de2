#include "gen/core/composite.h"

#include <inttypes.h>

#include "gen/core/text.h"

static void order_wires(gm_composite_stage *stage) {
    const gm_composite_stage given = *stage;
    for (int i = 0; i < stage->tensors.count; i++) {
        const gm_wire *wire = given.wires;
        while (wire->inner != stage->tensors.items[i].id && wire + 1 < given.wires + GM_MAX_WIRES)
            wire++;
        stage->wires[i] = *wire;
    }
}

void gm_composite_of(const gm_problem *problem, gm_composite *composite) {
    problem->operation->stages(problem, composite);
    for (gm_composite_stage *stage = composite->stages;
         stage < composite->stages + composite->count; stage++) {
        stage->problem.target = problem->target;
        stage->tensors = gm_problem_tensors(&stage->problem);
        order_wires(stage);
    }
}

/* A stage's other axes are not the composite's, but they are fixed, so they become numbers. */
static gm_formula along_m_alone(gm_formula side, const gm_composite_stage *stage) {
    gm_formula fixed = side;
    fixed.plus = 0;
    for (size_t i = 0; i < GM_COUNT(side.counts); i++)
        (side.counts[i].axis == GM_M ? &fixed : &side)->counts[i] = GM_ONE;
    side.times = (int)gm_formula_at(&fixed, gm_shape_largest(&stage->problem.shape));
    side.times *= side.counts[0].per || side.counts[1].per ? stage->m_times : 1;
    return side;
}

gm_tensor gm_wired_tensor(const gm_composite_stage *stage, int index) {
    gm_tensor tensor = stage->tensors.items[index];
    tensor.id = stage->wires[index].outer;
    tensor.rows = along_m_alone(tensor.rows, stage);
    tensor.columns = along_m_alone(tensor.columns, stage);
    return tensor;
}

void gm_composite_tensors(const gm_problem *problem, gm_tensors *tensors) {
    gm_composite composite;
    gm_composite_of(problem, &composite);
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++) {
        for (int i = 0; i < stage->tensors.count; i++) {
            const gm_tensor tensor = gm_wired_tensor(stage, i);
            if (tensor.id != GM_WORKSPACE && !gm_tensors_find(tensors, tensor.id))
                gm_tensors_add(tensors, tensor, tensor.written);
        }
    }
}

gm_size gm_stage_size(const gm_composite_stage *stage, gm_size size) {
    gm_size own = gm_shape_largest(&stage->problem.shape);
    own.axis[GM_M] = size.axis[GM_M] * stage->m_times;
    return own;
}

gemmill_status gm_check_stage_sizes(const gm_problem *problem, const gm_composite *composite,
                                    gm_size size, gemmill_error *error) {
    for (const gm_composite_stage *stage = composite->stages;
         stage < composite->stages + composite->count; stage++)
        if (size.axis[GM_M] * stage->m_times > GM_MAX_EXTENT)
            return gm_invalid(
                error, "%s=%" PRId64 " gives the stage %s more than %d rows; try %d at a time",
                gm_extent_name(problem->operation, GM_M), size.axis[GM_M], stage->name,
                GM_MAX_EXTENT, GM_MAX_EXTENT / stage->m_times);
    return GEMMILL_OK;
}

gm_regions gm_regions_at(const gm_composite *composite, gm_size size) {
    int64_t bytes[GM_MAX_REGIONS] = {0};
    for (const gm_composite_stage *stage = composite->stages;
         stage < composite->stages + composite->count; stage++) {
        for (int i = 0; i < stage->tensors.count; i++) {
            const gm_wire *wire = &stage->wires[i];
            if (wire->outer != GM_WORKSPACE || !stage->tensors.items[i].written)
                continue;
            const gm_buffer held =
                gm_tensor_at(&stage->tensors.items[i], gm_stage_size(stage, size));
            bytes[wire->region] = gm_max(bytes[wire->region], (int64_t)gm_buffer_bytes(&held));
        }
    }
    gm_regions regions = {.end = 0};
    for (int region = 0; region < GM_MAX_REGIONS; region++) {
        regions.starts[region] = regions.end;
        regions.end += gm_round_up(bytes[region], GM_REGION_ALIGNMENT);
    }
    return regions;
}

/* With the strides that gm_operands_bind would leave. */
static gm_buffer in_region(const gm_tensor *tensor, gm_size size, uint64_t address) {
    gm_buffer buffer = gm_tensor_at(tensor, size);
    buffer.address = address;
    if (buffer.strided) {
        buffer.row_stride = buffer.rows > 1;
        buffer.column_stride = buffer.columns > 1 ? buffer.rows : 1;
    }
    return buffer;
}

void gm_stage_operands(const gm_composite_stage *stage, const gm_regions *regions,
                       const gm_operands *outer, gm_operands *inner) {
    const gm_buffer *workspace = &outer->buffers[GM_WORKSPACE];
    *inner = (gm_operands){.size = gm_stage_size(stage, outer->size), .idle = outer->idle};
    for (int i = 0; i < stage->tensors.count; i++) {
        const gm_wire *wire = &stage->wires[i];
        inner->buffers[wire->inner] =
            wire->outer == GM_WORKSPACE
                ? in_region(&stage->tensors.items[i], inner->size,
                            workspace->address + (uint64_t)regions->starts[wire->region])
                : outer->buffers[wire->outer];
    }
    inner->buffers[GM_WORKSPACE] = gm_workspace_of(workspace->columns - regions->end);
    inner->buffers[GM_WORKSPACE].address = workspace->address + (uint64_t)regions->end;
}

gemmill_status gm_refuse_composite(const gm_problem *problem, gemmill_error *error) {
    gm_composite composite;
    gm_composite_of(problem, &composite);
    char stages[sizeof error->message] = "";
    for (int i = 0; i < composite.count; i++)
        gm_append(stages, sizeof stages, "%s%s", i ? "; " : "",
                  gm_problem_key(&composite.stages[i].problem).text);
    return gm_invalid(error, "%s has no kernel of its own; ask for one of its stages: %s",
                      problem->operation->name, stages);
}
