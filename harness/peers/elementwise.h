/* The second kernel of an activation that is not fused: it rewrites D in place. For NVIDIA's GPUs,
 * where it follows cuBLASLt. */
#ifndef GM_ELEMENTWISE_H
#define GM_ELEMENTWISE_H

#include "harness/trial.h"

/* Starts zeroed. */
typedef struct gm_elementwise {
    const gemmill_context *context;
    gm_module module;
} gm_elementwise;

/* Appends the kernel for a pointwise activation of bf16, fp16 or fp32. */
void gm_elementwise_source(gm_activation activation, const gm_element *element, gm_text *source);

/* The device must have been entered. */
gemmill_status gm_elementwise_open(gm_elementwise *kernel, gemmill_context *context,
                                   gm_activation activation, const gm_element *element,
                                   gemmill_error *error);
void gm_elementwise_close(gm_elementwise *kernel);

/* It works in whole words of 16 bytes, so `d` must be a trial's, which has a guard behind it. */
gemmill_status gm_elementwise_launch(const gm_elementwise *kernel, const gm_buffer *d, void *stream,
                                     gemmill_error *error);

#endif
