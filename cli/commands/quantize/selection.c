#include "cli/commands/quantize/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/commands/quantize/io.h"
#include "cli/commands/quantize/stacks.h"
#include "gen/core/problem.h"

/* In a file of bare matrices, any of them may be a layer's weight. */
static const char *usual_reason(const gm_inventory *inventory, const gm_stored_tensor *tensor) {
    const char *name = tensor->name;
    const char *role = gemmill_weight_role(name);
    if (role || tensor->rank == 3)
        return role;
    if (inventory->has_layers ? !gm_ends_with(name, ".weight") : gm_ends_with(name, "bias"))
        return "not a layer's weight";
    /* nn.MultiheadAttention reads the weight itself, and never calls the layer. */
    if (gm_has_sibling(inventory, name, "out_proj.weight", "in_proj_weight"))
        return "fused attention";
    return NULL;
}

static const char *unfit_reason(const gm_tensor_selection *selection,
                                const gm_stored_tensor *tensor) {
    if (!tensor->dtype->floating)
        return "not floating";
    if (tensor->rank == 3)
        return gm_not_a_stack(&selection->inventory, selection->config, tensor);
    if (tensor->rank != 2)
        return "not 2-D";
    if (!gm_is_wide(tensor->dtype))
        return "not bf16, fp16 or fp32";
    return tensor->bytes == 0 ? "empty" : NULL;
}

static const gm_pattern *last_match(gm_tensor_selection *selection,
                                    const gm_stored_tensor *tensor) {
    const gm_pattern *last = NULL;
    for (size_t i = 0; i < selection->pattern_count; i++) {
        gm_pattern *pattern = &selection->patterns[i];
        if (strpbrk(pattern->text, "*?[") ? fnmatch(pattern->text, tensor->name, 0) != 0
                                          : !strstr(tensor->name, pattern->text))
            continue;
        pattern->matched |= !pattern->include || !unfit_reason(selection, tensor);
        last = pattern;
    }
    return last;
}

gemmill_status gm_selection_decide(gm_tensor_selection *selection, const gm_stored_tensor *tensor,
                                   gm_decision *decision, gemmill_error *error) {
    const gm_inventory *inventory = &selection->inventory;
    const gm_pattern *pattern = last_match(selection, tensor);
    const char *unfit = unfit_reason(selection, tensor);
    decision->usual_reason = unfit ? unfit : usual_reason(inventory, tensor);
    decision->quantized_before = gm_holds_codes(inventory, tensor);
    if (gm_holds_scales(inventory, tensor))
        decision->reason = "scale";
    else if (pattern && !pattern->include)
        decision->reason = "excluded";
    else if (decision->quantized_before)
        return gm_invalid(
            error,
            "tensor '%.200s' (%s) is already quantized; start from the checkpoint that "
            "it was made from, or copy it as it is with --exclude",
            tensor->name, tensor->dtype->name);
    else
        decision->reason = pattern ? unfit : decision->usual_reason;
    for (size_t axis = 0; !decision->reason && axis < tensor->rank; axis++)
        if (tensor->shape[axis] > GM_MAX_EXTENT)
            return gm_invalid(error,
                              "tensor '%.200s' has a dimension above %d; copy it with --exclude",
                              tensor->name, GM_MAX_EXTENT);
    return GEMMILL_OK;
}

gemmill_status gm_selection_check(const gm_tensor_selection *selection, gemmill_error *error) {
    for (size_t i = 0; i < selection->pattern_count; i++) {
        const gm_pattern *pattern = &selection->patterns[i];
        if (!pattern->matched)
            return gm_invalid(
                error,
                "--%s '%.200s' matches no %s; give a part of a name, such as mlp, or a "
                "glob for all of it, such as '*.mlp.*.weight'",
                pattern->include ? "include" : "exclude", pattern->text,
                pattern->include ? "2-D tensor of bf16, fp16 or fp32, and no stack of experts"
                                 : "tensor");
    }
    return GEMMILL_OK;
}

bool gm_is_of_experts(const gm_stored_tensor *tensor) {
    const char *name = tensor->name;
    if (tensor->rank == 3)
        return strstr(name, "experts") || strstr(name, "moe.");
    /* Those that are numbered are one layer each; the others lie end to end in one tensor. */
    return tensor->rank == 2 && (fnmatch("*experts.[0-9]*.weight", name, 0) == 0 ||
                                 (strstr(name, ".experts.") && !gm_ends_with(name, ".weight")));
}
