/* The kernels of templates/layer/auxiliary.cu.m4. They belong to no problem, so they are not
 * cached. */
#ifndef GM_LAYER_AUXILIARY_H
#define GM_LAYER_AUXILIARY_H

#include "runtime/context.h"

/* Starts zeroed. The two share one loaded module. */
typedef struct gm_auxiliary {
    gm_module transpose, rescale;
} gm_auxiliary;

/* The caller frees `source` on success. */
gemmill_status gm_auxiliary_source(const gm_templates *templates, const gm_gpu *gpu,
                                   gm_text *source, gemmill_error *error);

/* Does nothing if they are open. The device must have been entered. */
gemmill_status gm_auxiliary_open(gm_auxiliary *auxiliary, gemmill_context *context,
                                 gemmill_error *error);
void gm_auxiliary_close(gm_auxiliary *auxiliary, const gemmill_context *context);

#endif
