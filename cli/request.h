/* What the user asked for on the command line. */
#ifndef GM_REQUEST_H
#define GM_REQUEST_H

#include "cli/input/config_list.h"
#include "cli/input/shape_list.h"
#include "cli/report.h"
#include "gen/core/keys.h"
#include "gen/roofline/estimate.h"
#include "runtime/selection.h"

typedef struct gm_work_shard {
    size_t index, count; /* the index is from 0 */
} gm_work_shard;

/* What roofline and profile were asked for, besides shapes and a GPU. */
typedef struct gm_layer_request {
    gm_layer layer; /* its size is each shape's in turn */
    gm_gpu_spec spec;
    bool measures_gemms, measures_ceilings; /* for roofline */
    bool sides[GM_SIDES];                   /* for profile */
    const char *trace;
} gm_layer_request;

/* For profile: whether it shows the roofline's estimate beside what it measures. */
static inline bool gm_profile_is_estimated(const gm_layer_request *request) {
    return request->sides[GM_LOWP] && !gm_layer_only_casts(&request->layer);
}

typedef struct gm_request {
    gm_problem problem; /* all but the shape; see gm_request_item_problem */
    gm_settings keys;   /* those that made it */
    gm_shape_list shapes;
    bool from_list;
    const char *preset;
    const char *config;
    gm_pins pins;
    gm_config_list configs; /* in place of those two */
    gm_work_shard shard;    /* but for tune, the lists hold only this shard's part */
    gm_tuning *tuning;      /* NULL with --untuned */
    gm_gpu gpu;
    bool gpu_named, arch_named;
    int sms;      /* the most to plan for: `gpu` is that part of the whole */
    bool emulate; /* `gpu` is modelled, and no real one may be touched */
    int device;
    const char *output, *name;
    gm_style style;
    const char *plot;
    gm_plot_rows *rows; /* with a plot: what it draws of the rows that are printed */
    bool explain, no_check, once, as_called, skewed;
    /* For --source: the file, the words of its heading, and what it was generated for. */
    gm_text source, heading;
    gm_shape source_shape;
    const char *source_arch;
    /* For tune. */
    bool exhaustive;
    double budget; /* seconds a shape, or 0 */
    char **merge_files;
    int merge_count;
    gm_layer_request layer; /* for roofline and profile, in place of `problem` */
} gm_request;

/* The groups of options that a command takes. Any other option is refused. */
enum {
    GM_TAKES_PROBLEM = 1 << 0,
    GM_TAKES_CONFIG_LIST = 1 << 1,
    GM_TAKES_UNTUNED = 1 << 2,
    GM_TAKES_OUTPUT = 1 << 3,
    GM_TAKES_FOLDER = 1 << 4,
    GM_TAKES_NAME = 1 << 5,
    GM_TAKES_EMULATE = 1 << 6,
    GM_TAKES_EXPLAIN = 1 << 7,
    GM_TAKES_PLOT = 1 << 8,
    GM_TAKES_TRIALS = 1 << 9,
    GM_TAKES_SEARCH = 1 << 10,
    GM_TAKES_DEVICE = 1 << 11,
    GM_TAKES_LAYER = 1 << 12,
    GM_TAKES_ESTIMATE = 1 << 13,
    GM_TAKES_PROFILE = 1 << 14,
    GM_TAKES_SOURCE = 1 << 15,
    /* No options: of a composite, it takes each stage, or each that has a choice of configs. */
    GM_TAKES_STAGES = 1 << 16,
    GM_TAKES_TUNABLE_STAGES = 1 << 17,
    /* With --model and no operation, it takes all that the converted model launches. */
    GM_TAKES_CONVERTED = 1 << 18
};

typedef struct gm_command {
    const char *name;
    const char *summary;
    unsigned takes;
    gemmill_status (*run)(const gm_request *request);
    gemmill_status (*run_raw)(int argc, char **argv); /* for one that parses its own arguments */
} gm_command;

/* Parses the arguments after the command's name. Exits after --help or an unknown option. Free the
 * request whatever the outcome. */
gemmill_status gm_request_parse(const gm_command *command, int argc, char **argv,
                                gm_request *request, gemmill_error *error);
void gm_request_free(gm_request *request);

/* The problem of an item of the list, at its shape or a part of that. Its keys are checked again,
 * since some do not go with every shape. A problem that is refused still has the shape. */
gemmill_status gm_request_item_problem(const gm_request *request, const gm_named_shape *item,
                                       const gm_shape *shape, gm_problem *problem,
                                       gemmill_error *error);

gm_selector gm_request_selector(const gm_request *request);

gemmill_status gm_run_gen(const gm_request *request);
gemmill_status gm_run_compile(const gm_request *request);
gemmill_status gm_run_configs(const gm_request *request);
gemmill_status gm_run_check(const gm_request *request);
gemmill_status gm_run_bench(const gm_request *request);
gemmill_status gm_run_tune(const gm_request *request);
gemmill_status gm_run_merge(const gm_request *request);
gemmill_status gm_run_export(const gm_request *request);
gemmill_status gm_run_templates(const gm_request *request);
gemmill_status gm_run_roofline(const gm_request *request);
gemmill_status gm_run_profile(const gm_request *request);
gemmill_status gm_run_doctor(const gm_request *request);

#define GM_QUANTIZE_SUMMARY "Cast a safetensors checkpoint's weights to a scaled format."

/* Takes the arguments from the command's name on, and prints its own errors. */
gemmill_status gm_run_quantize(int argc, char **argv);

#endif
