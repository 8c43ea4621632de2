/* The tensors that one cast tensor becomes. docs/quantize.md describes their names and shapes,
 * which change only with the version of the file format. */
#ifndef GM_QUANTIZE_PARTS_H
#define GM_QUANTIZE_PARTS_H

#include "cli/commands/quantize/chunk.h"
#include "cli/commands/quantize/safetensors.h"

/* The cast of every tensor, whatever its wide type. */
typedef struct gm_conversion {
    gm_cast cast;
    float given_scale;
    gm_sparsity sparsity;
    bool in_folder;
    bool compressed_tensors; /* the tensors get that package's names and shapes */
    bool narrow_scales;      /* fp32 scales are stored in the type of their weights */
    bool fixed_scale_type;   /* INT4's is the format's, even for weights of fp16 */
} gm_conversion;

/* The conversion's cast, for that tensor's type. */
gm_cast gm_cast_for(const gm_conversion *conversion, const gm_stored_tensor *tensor);

/* The type in which that tensor's scales are stored. */
const gm_element *gm_stored_scale(const gm_conversion *conversion, const gm_stored_tensor *tensor);

typedef enum gm_part {
    GM_CODES_PART,
    GM_SCALES_PART,
    GM_TENSOR_SCALE_PART,
    GM_INDICES_PART,
    GM_ZEROS_PART,
    GM_SHAPE_PART,
    GM_PARTS
} gm_part;

bool gm_has_part(const gm_conversion *conversion, gm_part part);

/* What follows the tensor's name in those of all the parts of that orientation. */
const char *gm_orientation_suffix(const gm_conversion *conversion, gm_orientation orientation);

/* Appends the parts of one orientation. */
gemmill_status gm_add_parts(gm_safetensors *output, const gm_stored_tensor *tensor,
                            const gm_conversion *conversion, gm_orientation orientation,
                            gemmill_error *error);

/* How many of a tensor's parts, in both orientations, come before that one. */
size_t gm_part_index(const gm_conversion *conversion, gm_orientation orientation, gm_part part);

#endif
