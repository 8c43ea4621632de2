/* NAME.h has the interface. Each stage has a launcher in a file of its own, and this one runs them in
 * order. What they hand each other lies in regions of the workspace. */
#include "NAME.h"

#include <stdbool.h>
#include <stdlib.h>

GM_FOR_EACH(«GM_STAGES», «#include "NAME_$1.h"»)

enum { REGIONS = GM_REGIONS, REGION_ALIGNMENT = GM_REGION_ALIGNMENT };

struct NAME_module {
GM_FOR_EACH(«GM_STAGES», «    NAME_$1_module *$1;»)
};

const char *NAME_load(NAME_module **module) {
    *module = calloc(1, sizeof **module);
    const char *failure = *module ? NULL : "out of host memory";
GM_FOR_EACH(«GM_STAGES», «    failure = failure ? failure : NAME_$1_load(&(*module)->$1);»)
    if (failure) {
        NAME_unload(*module);
        *module = NULL;
    }
    return failure;
}

void NAME_unload(NAME_module *module) {
    if (!module)
        return;
GM_FOR_EACH(«GM_STAGES», «    NAME_$1_unload(module->$1);»)
    free(module);
}

static uint64_t max(uint64_t first, uint64_t second) {
    return first > second ? first : second;
}

static bool serves(GM_EXTENT_PARAMETERS) {
    return GM_SERVES;
}

/* Where each region starts, and last where the stages' own workspace does. */
static void lay_out_regions(int64_t m, uint64_t starts[REGIONS + 1]) {
    uint64_t bytes[REGIONS] = {0};
GM_FOR_EACH(«GM_CONTENTS», «    bytes[$1] = max(bytes[$1], (uint64_t)($2) * $3); /* $4 */»)
    starts[0] = 0;
    for (int i = 0; i < REGIONS; i++)
        starts[i + 1] = starts[i] + (bytes[i] + REGION_ALIGNMENT - 1) / REGION_ALIGNMENT * REGION_ALIGNMENT;
}

uint64_t NAME_workspace_bytes(GM_EXTENT_PARAMETERS) {
    uint64_t starts[REGIONS + 1], most = 0;
    if (!serves(GM_EXTENTS))
        return 0;
    lay_out_regions(m, starts);
GM_FOR_EACH(«GM_STAGES», «    most = max(most, NAME_$1_workspace_bytes($2));»)
    return starts[REGIONS] + most;
}

/* The members of a stage's buffer. */
«#define» GIVEN(name) buffers->name.data, buffers->name.row_stride, buffers->name.column_stride, buffers->name.tag
«#define» REGION(index, row_stride, column_stride) (const char *)buffers->workspace.data + starts[index], row_stride, column_stride, NULL

const char *NAME_launch(const NAME_module *module, GM_EXTENT_PARAMETERS,
    const NAME_buffers *buffers, void *stream) {
    if (!module || !buffers)
        return "the module or the buffers are NULL";
    if (!serves(GM_EXTENTS))
        return "no kernel was exported for this shape; NAME.h lists those that were";
    if (m == 0 || n == 0)
        return NULL;
    if (!buffers->workspace.data)
        return "a buffer is missing";
    uint64_t starts[REGIONS + 1];
    lay_out_regions(m, starts);
    const char *failure = NULL;
GM_FOR_EACH(«GM_STAGES», «    if (!failure)
        failure = NAME_$1_launch(module->$1, $2, &(NAME_$1_buffers){$3
            .workspace = {REGION(REGIONS, 0, 0)}}, stream);»)
    return failure;
}
