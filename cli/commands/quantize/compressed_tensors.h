/* The quantization_config of a model's folder: one that transformers and vLLM read right, or else
 * one that they refuse. */
#ifndef GM_COMPRESSED_TENSORS_H
#define GM_COMPRESSED_TENSORS_H

#include "cli/commands/quantize/shard.h"

/* Why they would not read the result right, as a clause; "" if they would. */
typedef struct gm_obstacle {
    char text[400];
} gm_obstacle;

/* For shards whose tensors have been selected. */
gm_obstacle gm_find_obstacle(const gm_shards *shards, const gm_conversion *conversion,
                             const json_t *config);

/* The list of the layers that are not quantized. A loader takes every linear layer that the list
 * does not match for a quantized one. So it has each layer's name, for vLLM, which translates
 * those; and a pattern for the name's end, for transformers, which adds and removes prefixes but
 * leaves the list alone. */
json_t *gm_ignore_list(const gm_shards *shards, const gm_inventory *inventory,
                       const json_t *config);

/* The first is for a result with no obstacle. */
json_t *gm_readable_config(const gm_shards *shards, const gm_conversion *conversion,
                           const gm_inventory *inventory, const json_t *config);
json_t *gm_refusing_config(void);

#endif
