#include "cli/commands/quantize/parts.h"

#include "cli/commands/quantize/int4.h"
#include "gen/core/sparsity.h"

gm_cast gm_cast_for(const gm_conversion *conversion, const gm_stored_tensor *tensor) {
    gm_cast cast = conversion->cast;
    cast.wide = tensor->dtype->element;
    if (gm_is_int4(cast.format) && !conversion->fixed_scale_type && cast.wide->bytes == 2)
        gm_retype_scales(cast.wide, &cast.format, NULL);
    return cast;
}

const gm_element *gm_stored_scale(const gm_conversion *conversion, const gm_stored_tensor *tensor) {
    const gm_cast cast = gm_cast_for(conversion, tensor);
    const gm_element *scale = cast.format->scale;
    return conversion->narrow_scales && scale == &gm_elements[GM_FP32] ? cast.wide : scale;
}

bool gm_has_part(const gm_conversion *conversion, gm_part part) {
    const gm_format *format = conversion->cast.format;
    const bool has[GM_PARTS] = {[GM_CODES_PART] = true,
                                [GM_SCALES_PART] = format->scaling != GM_UNSCALED,
                                [GM_TENSOR_SCALE_PART] = format->scaling == GM_TWO_LEVEL,
                                [GM_INDICES_PART] = conversion->sparsity != GM_NOT_SPARSE,
                                [GM_ZEROS_PART] = format->zero_points,
                                [GM_SHAPE_PART] = gm_is_int4(format)};
    return has[part];
}

static bool is_second(const gm_conversion *conversion, gm_orientation orientation) {
    return conversion->cast.both && orientation == GM_COLUMNWISE;
}

const char *gm_orientation_suffix(const gm_conversion *conversion, gm_orientation orientation) {
    return is_second(conversion, orientation) ? "_t" : "";
}

size_t gm_part_index(const gm_conversion *conversion, gm_orientation orientation, gm_part part) {
    const int slots = (is_second(conversion, orientation) ? GM_PARTS : 0) + (int)part;
    size_t index = 0;
    for (int earlier = 0; earlier < slots; earlier++)
        index += gm_has_part(conversion, (gm_part)(earlier % GM_PARTS));
    return index;
}

typedef struct description {
    const char *suffix;
    const gm_dtype *dtype;
    size_t rank;
    int64_t shape[2];
} description;

static description codes_of(const gm_conversion *conversion, gm_cast_shape shape) {
    const gm_format *format = conversion->cast.format;
    if (gm_is_int4(format))
        return (description){
            "_packed", gm_dtype_named("I32"), 2, {shape.rows, gm_packed_words(shape.columns)}};
    const bool renamed = conversion->compressed_tensors && gm_is_4_bit(format->element);
    const int64_t columns = conversion->sparsity ? gm_kept_columns(shape.columns) : shape.row_bytes;
    return (description){
        renamed ? "_packed" : "", gm_dtype_of(format->element), 2, {shape.rows, columns}};
}

gemmill_status gm_add_parts(gm_safetensors *output, const gm_stored_tensor *tensor,
                            const gm_conversion *conversion, gm_orientation orientation,
                            gemmill_error *error) {
    const gm_cast *cast = &conversion->cast;
    const gm_cast_shape shape =
        gm_cast_shape_of(cast, orientation, tensor->shape[0], tensor->shape[1]);
    const size_t scalar_rank = conversion->compressed_tensors ? 1 : 0;
    description parts[GM_PARTS] = {
        [GM_CODES_PART] = codes_of(conversion, shape),
        [GM_SCALES_PART] = {"_scale",
                            gm_dtype_of(gm_stored_scale(conversion, tensor)),
                            cast->format->scaling == GM_PER_TENSOR ? scalar_rank : 2,
                            {shape.scale_rows, shape.scale_columns}},
        [GM_TENSOR_SCALE_PART] = {conversion->compressed_tensors ? "_global_scale" : "_scale_2",
                                  gm_dtype_named("F32"),
                                  scalar_rank,
                                  {1}},
        [GM_INDICES_PART] = {"_indices",
                             gm_dtype_named("U8"),
                             2,
                             {shape.rows, gm_plain_index_bytes(shape.columns)}},
        [GM_ZEROS_PART] = {"_zero_point",
                           gm_dtype_named("I32"),
                           2,
                           {gm_packed_words(shape.scale_rows), shape.scale_columns}},
        [GM_SHAPE_PART] = {"_shape", gm_dtype_named("I64"), 1, {2}},
    };
    if (cast->scale_layout == GM_BLOCKED_SCALES) {
        parts[GM_SCALES_PART].rank = 1;
        parts[GM_SCALES_PART].shape[0] = shape.scale_bytes;
    }
    for (gm_part part = 0; part < GM_PARTS; part++) {
        if (!gm_has_part(conversion, part))
            continue;
        const description *each = &parts[part];
        gm_label suffix = {""};
        gm_append(suffix.text, sizeof suffix.text, "%s%s",
                  gm_orientation_suffix(conversion, orientation), each->suffix);
        GM_TRY(gm_safetensors_add(output, tensor->name, suffix.text, each->dtype, each->rank,
                                  each->shape, error));
    }
    return GEMMILL_OK;
}
