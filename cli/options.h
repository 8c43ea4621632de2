/* The command line as it was typed: the text of each option that a command takes. */
#ifndef GM_OPTIONS_H
#define GM_OPTIONS_H

#include "cli/request.h"
#include "gen/core/keys.h"

/* The options that are not keys of a problem. argp takes codes below 256 for short options. */
typedef enum gm_option {
    FIRST_OPTION = 256,
    CONFIG = FIRST_OPTION,
    GPU,
    ARCH,
    SMS,
    PRESET,
    SHAPES,
    MODEL,
    TOKENS,
    TP,
    EP,
    SHARD,
    UNTUNED,
    EXPLAIN,
    PLOT,
    SOURCE,
    NO_CHECK,
    ONCE,
    AS_CALLED,
    SKEWED,
    BUDGET,
    EXHAUSTIVE,
    MERGE,
    NAME,
    SIZE_M,
    SIZE_N,
    SIZE_K,
    RECIPE,
    MODE,
    FUSE,
    NO_FUSE,
    INFERENCE,
    LAYER_SPARSE,
    LAYER_MX,
    SIDE,
    TRACE,
    ESTIMATOR,
    GEMM_TIME,
    CEILINGS,
    BF16_TFLOPS, /* these eight in the order of gm_figure */
    FP8_TFLOPS,
    FP4_TFLOPS,
    TBPS,
    BF16_SHARE,
    LOWP_SHARE,
    BANDWIDTH_SHARE,
    LAUNCH_US,
    DEVICE,
    EMULATE,
    JSON,
    CSV,
    OUTPUT,
    OPERATION, /* or the layer */
    SHAPE,
    END
} gm_option;

typedef struct gm_given {
    const char *texts[END - FIRST_OPTION]; /* NULL if absent, and "1" for a flag */
    gm_settings keys;                      /* the same, for the problem */
    char **words;                          /* what is not an option */
    int word_count;
} gm_given;

/* Exits after --help, or if an option is unknown or given twice. Refuses options that conflict. */
gemmill_status gm_options_parse(const gm_command *command, int argc, char **argv, gm_given *given,
                                gemmill_error *error);

static inline const char *gm_option_text(const gm_given *given, gm_option option) {
    return given->texts[option - FIRST_OPTION];
}

/* Whether a list stands in place of the shape. */
static inline bool gm_lists_shapes(const gm_given *given) {
    return gm_option_text(given, PRESET) || gm_option_text(given, SHAPES) ||
           gm_option_text(given, MODEL);
}

const char *gm_option_name(gm_option option);

/* For roofline and profile. Where no shape or list was given, gives `given` the layer's size as its
 * shape, in `size`. */
gemmill_status gm_layer_request_read(gm_given *given, bool profiles, const gm_gpu *gpu,
                                     gm_label *size, gm_layer_request *request,
                                     gemmill_error *error);

#endif
