/* The kernels of templates/layer/chores.cu.m4. They belong to no problem, so they are not cached.
 */
#ifndef GM_LAYER_CHORES_H
#define GM_LAYER_CHORES_H

#include "runtime/context.h"

/* Starts zeroed. The two share one loaded module. */
typedef struct gm_chores {
    gm_module transpose, rescale;
} gm_chores;

/* The caller frees `source` on success. */
gemmill_status gm_chores_source(const gm_templates *templates, const gm_gpu *gpu, gm_text *source,
                                gemmill_error *error);

/* Does nothing if they are open. The device must have been entered. */
gemmill_status gm_chores_open(gm_chores *chores, gemmill_context *context, gemmill_error *error);
void gm_chores_close(gm_chores *chores, const gemmill_context *context);

#endif
