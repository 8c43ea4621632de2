/* NVFP4 tensor scales that several layers have in common. */
#ifndef GM_TENSOR_SCALES_H
#define GM_TENSOR_SCALES_H

#include "cli/commands/quantize/shard.h"

/* vLLM joins projections of one input, such as q, k and v, and keeps just one of their NVFP4 tensor
 * scales. Which it joins depends on the model, so this sets one `shared_amax` for all the cast
 * layers that have the same parent and the same K. It reads them all. gemmill itself joins only an
 * expert's gate and up. */
gemmill_status gm_share_tensor_scales(const gm_shards *shards, bool only_experts, gm_stream *stream,
                                      gemmill_error *error);

#endif
