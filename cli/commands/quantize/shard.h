/* One safetensors file: what becomes of each tensor, and the writing of the result. */
#ifndef GM_SHARD_H
#define GM_SHARD_H

#include "cli/commands/quantize/draft.h"
#include "cli/commands/quantize/parts.h"
#include "cli/commands/quantize/selection.h"
#include "cli/commands/quantize/stream.h"

typedef struct gm_shard {
    char *path;
    const char *name; /* in its folder; "" for a file on its own */
    gm_safetensors input, output;
    gm_safetensors stored; /* the input as it was read, if `input` now has slices of its stacks */
    gm_decision *decisions;
    int version; /* of the input's format, or 0 if gemmill did not write it */
} gm_shard;

typedef struct gm_shards {
    gm_shard *items;
    size_t count;
} gm_shards;

/* Walks the inputs' tensors, once they are selected. Start it zeroed. */
typedef struct gm_cursor {
    const gm_shard *shard;
    const gm_stored_tensor *tensor;
    gm_decision *decision;
    size_t shard_index, next;
} gm_cursor;

bool gm_next_tensor(const gm_shards *shards, gm_cursor *cursor);

/* Free the shard whatever the outcome. */
gemmill_status gm_shard_read(gm_shard *shard, const char *folder, const char *name,
                             gemmill_error *error);

/* Decides which tensors are cast, and replaces each such stack of experts with its slices. */
gemmill_status gm_shard_select(gm_shard *shard, gm_tensor_selection *selection,
                               gemmill_error *error);

/* Lists the output's tensors. Writes nothing. */
gemmill_status gm_shard_plan(gm_shard *shard, const gm_conversion *conversion,
                             const gm_inventory *inventory, gemmill_error *error);

gemmill_status gm_shard_write(gm_shard *shard, const gm_conversion *conversion, gm_stream *stream,
                              gm_draft *draft, gemmill_error *error);

void gm_shard_free(gm_shard *shard);

/* Checks the index at `path` against the shards of its folder, which have been planned, and gives
 * the text of the result's index: the new tensors and total size, and every other key as it was. */
gemmill_status gm_index_rewrite(const char *path, const gm_shards *shards, gm_text *result,
                                gemmill_error *error);

#endif
