/* ==== GM_SHAPE: GM_CONFIG ==== */

static const _Alignas(64) unsigned char image_«»GM_INDEX[GM_IMAGE_BYTES];

static void describe_«»GM_INDEX«»(struct call *call, GM_EXTENT_PARAMETERS) {
GM_FOR_EACH(«GM_MATRICES», «    call->$1 = (struct matrix){.rows = $2, .columns = $3,
        .element_bytes = $4, .alignment = $5, .strided = $6, .written = $7, .tag = $8};»)
}

static void fill_params_«»GM_INDEX«»(struct call *call) {
GM_FOR_EACH(«GM_SCALARS», «    memcpy(call->params + $1, &call->$2, $3);»)
GM_FOR_EACH(«GM_TENSOR_MAPS», «    encode_map(call, call->params + $1, &call->$2, $3, $4, $5);»)
}

static const struct kernel kernel_«»GM_INDEX = {
    image_«»GM_INDEX, describe_«»GM_INDEX, fill_params_«»GM_INDEX, GM_STEP_COUNT, {
GM_FOR_EACH(«GM_STEPS», «        {.function = "$1", .threads = $2, .shared_bytes = $3, .cluster_blocks = $4,
         .span = {$5}, .pad = {$6}, .splits = $9, .spare_spans = $10,
         .extra_spans = $11, .least_rows = $12, .max_clusters = $7, .pdl = $8},»)
    }};

