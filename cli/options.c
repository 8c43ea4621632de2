#include "cli/options.h"

#include <argp.h>
#include <string.h>

#include "cli/key_options.h"

static const struct argp_option list_options[] = {
    {"preset", PRESET, "NAME", 0,
     "In place of SHAPE, a built-in list: decode, prefill, ragged, moe, ...", 1},
    {"shapes", SHAPES, "FILE", 0,
     "In place of SHAPE, a CSV file with columns m, n and k, or rows and cols, and any groups; for "
     "moe, tokens, hidden, width, experts and top_k",
     1},
    {"model", MODEL, "FILE", 0,
     "In place of SHAPE, the linear layers of a Hugging Face model's config.json. With no "
     "operation, gen, compile and tune take every kernel of that model once it is converted",
     1},
    {"tokens", TOKENS, "M", 0, "With --model: a number, a range such as 1..4096, or a list of them",
     1},
    {"tp", TP, "N", 0, "With --model: the GPUs that share each layer (default 1)", 1},
    {"ep", EP, "N", 0, "With --model: the GPUs among which the experts are divided (default 1)", 1},
    {"shard", SHARD, "I/N", 0, "Do part I of the work, of parts 1 to N", 1},
    {0}};

static const struct argp_option config_options[] = {
    {"config", CONFIG, "KEYS", 0,
     "Pin keys, such as tile=128x128x128,stages=5,cluster=2x1,schedule=persistent; the others are "
     "family, split, swap, group, warps, each and lanes. For gen, compile and bench, - reads one "
     "config a line",
     3},
    {0}};

static const struct argp_option gpu_options[] = {
    {"gpu", GPU, "NAME", 0, "h100, h200, ... (default: the GPU present, else h100)", 3},
    {"arch", ARCH, "ARCH", 0, "That architecture's usual GPU, such as sm_90a", 3},
    {0}};

static const struct argp_option layer_options[] = {
    {"m", SIZE_M, "M", 0, "The tokens, in place of the layer's default", 1},
    {"n", SIZE_N, "N", 0, "The outputs or hidden units, in place of the default", 1},
    {"k", SIZE_K, "K", 0, "The features of a token, in place of the default", 1},
    {"recipe", RECIPE, "R", 0,
     "rowwise (default), rowwise_with_gw_hp, tensorwise, delayed, blockwise, mxfp8 or mxfp4", 2},
    {"fuse", FUSE, NULL, 0, "Fuse each cast with the operation before it (default)", 2},
    {"no-fuse", NO_FUSE, NULL, 0, "Give each cast a launch of its own", 2},
    {"inference", INFERENCE, NULL, 0, "Forward only, on weights that were cast ahead of time", 2},
    {"sparse", LAYER_SPARSE, NULL, 0, "With --inference: the weights are 2:4 sparse", 2},
    {"mx", LAYER_MX, "MODE", 0, "For mxfp8 and mxfp4: exact (default) or folded", 2},
    {0}};

static const struct argp_option estimate_options[] = {
    {"estimator", ESTIMATOR, "NAME", 0,
     "gemmill (default), for its own kernels, or torchao, for that project's model", 2},
    {"mode", MODE, "MODE", 0, "fwd_bwd (default) or fwd", 2},
    {"gemm-time", GEMM_TIME, "HOW", 0, "roofline (default), or measured on the GPU present", 2},
    {"ceilings", CEILINGS, "HOW", 0,
     "The three shares: shipped (default), or measured on the GPU present", 6},
    {"bf16-tflops", BF16_TFLOPS, "X", 0, "For another GPU: its dense bf16 peak", 5},
    {"fp8-tflops", FP8_TFLOPS, "X", 0, "For another GPU: its dense FP8 peak", 5},
    {"fp4-tflops", FP4_TFLOPS, "X", 0, "Its dense FP4 peak, for the torchao estimator", 5},
    {"tbps", TBPS, "X", 0, "For another GPU: its memory's TB/s", 5},
    {"bf16-share", BF16_SHARE, "X", 0, "The share of the peak that a bf16 GEMM reaches", 6},
    {"lowp-share", LOWP_SHARE, "X", 0, "The share of the peak that our GEMM reaches", 6},
    {"bandwidth-share", BANDWIDTH_SHARE, "X", 0, "The share of the TB/s that a kernel reaches", 6},
    {"launch-us", LAUNCH_US, "X", 0, "What it costs to launch a kernel", 7},
    {"plot", PLOT, "FILE", 0, "Draw a heat map of the speedup, as .svg or .png", 4},
    {0}};

#define OPTIONS(...) ((const struct argp_option[]){__VA_ARGS__, {0}})

// clang-format off
static const struct group {
    unsigned taken_by; /* a GM_TAKES_ flag, or 0 for every command */
    const struct argp_option *options;
} groups[] = {
    {GM_TAKES_PROBLEM | GM_TAKES_LAYER, list_options},
    {GM_TAKES_PROBLEM, config_options},
    {GM_TAKES_LAYER, layer_options},
    {GM_TAKES_ESTIMATE, estimate_options},
    {GM_TAKES_PROBLEM | GM_TAKES_LAYER, gpu_options},
    {GM_TAKES_PROBLEM, OPTIONS(
        {"sms", SMS, "N", 0, "Plan for at most N of its SMs, as a context with sms=N does", 3})},
    {GM_TAKES_PROFILE, OPTIONS(
        {"mode", MODE, "MODE", 0,
         "fwd_bwd (default), fwd, cast_only, cast_with_to_blocked or cast_only_dim0_dim1", 2},
        {"side", SIDE, "SIDE", 0, "both (default), lowp, or ref, which is bf16", 2},
        {"trace", TRACE, "FILE", 0, "Write the kernels as a trace that Perfetto opens", 4})},
    {GM_TAKES_UNTUNED, OPTIONS(
        {"untuned", UNTUNED, NULL, 0, "Use no tuning table: the cost model chooses", 3})},
    {GM_TAKES_OUTPUT, OPTIONS(
        {"output", 'o', "PATH", 0, "The file to write; for several kernels, the folder", 4})},
    {GM_TAKES_FOLDER, OPTIONS({"output", 'o', "FOLDER", 0, "The folder to write to", 4})},
    {GM_TAKES_NAME, OPTIONS(
        {"name", NAME, "NAME", 0, "What the files and functions are called (default: kernels)", 4})},
    {GM_TAKES_EMULATE, OPTIONS(
        {"emulate", EMULATE, NULL, 0,
         "Run on the CPU, in a model of --gpu or --arch (default h100)", 3})},
    {GM_TAKES_EXPLAIN, OPTIONS(
        {"explain", EXPLAIN, NULL, 0, "Say why each kernel of a plan gets its config", 4})},
    {GM_TAKES_PLOT, OPTIONS(
        {"plot", PLOT, "FILE", 0,
         "Draw a .svg or .png: over tile sizes for a list of configs, or else by shape", 4})},
    {GM_TAKES_SOURCE, OPTIONS(
        {"source", SOURCE, "FILE", 0,
         "Use this file, which gen wrote and you may have edited", 3})},
    {GM_TAKES_TRIALS, OPTIONS(
        {"as-called", AS_CALLED, NULL, 0,
         "Time as a model calls it: in a plan for a range of M, and among other kernels", 3},
        {"skewed", SKEWED, NULL, 0,
         "With groups: time a routing in which a few groups get most rows, not a uniform one", 3},
        {"no-check", NO_CHECK, NULL, 0, "Time without checking; the status is then 'unchecked'", 3},
        {"once", ONCE, NULL, 0, "Make a single launch, for a profiler, and time nothing", 3})},
    {GM_TAKES_SEARCH, OPTIONS(
        {"exhaustive", EXHAUSTIVE, NULL, 0, "Try every config, not only the best guesses", 3},
        {"budget", BUDGET, "SECONDS", 0, "Try as many as fit in this time, for each shape", 3},
        {"merge", MERGE, NULL, 0, "Search nothing: add the tables FILE... to yours", 4},
        {"output", 'o', "TABLE", 0, "The tuning table (default: GEMMILL_TUNING, else yours)", 4})},
    {GM_TAKES_DEVICE | GM_TAKES_PROBLEM | GM_TAKES_LAYER, OPTIONS(
        {"device", DEVICE, "N", 0, "Which GPU is the one present (default 0)", 3})},
    {0, OPTIONS(
        {"json", JSON, NULL, 0, "Print one JSON object a line", 4},
        {"csv", CSV, NULL, 0, "Print CSV", 4})},
};
// clang-format on

static const gm_option conflicts[][2] = {{GPU, ARCH},     {JSON, CSV},      {PRESET, SHAPES},
                                         {PRESET, MODEL}, {SHAPES, MODEL},  {EMULATE, DEVICE},
                                         {ONCE, PLOT},    {EXPLAIN, PLOT},  {EXHAUSTIVE, BUDGET},
                                         {FUSE, NO_FUSE}, {ONCE, AS_CALLED}};

/* The first is of no use without the second. */
static const gm_option dependencies[][2] = {{TOKENS, MODEL}, {TP, MODEL}, {EP, MODEL}};

const char *gm_option_name(gm_option option) {
    for (size_t i = 0; i < GM_COUNT(groups); i++)
        for (const struct argp_option *each = groups[i].options; each->name; each++)
            if (each->key == (option == OUTPUT ? 'o' : (int)option))
                return each->name;
    return "";
}

static error_t take(int key, char *argument, struct argp_state *state) {
    gm_given *given = state->input;
    const int option = key == 'o' ? OUTPUT : key;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &given->keys;
    if (key == ARGP_KEY_ARGS) {
        given->words = state->argv + state->next;
        given->word_count = state->argc - state->next;
        return 0;
    }
    if (option < FIRST_OPTION || option >= END)
        return ARGP_ERR_UNKNOWN;
    gm_take_once(state, gm_option_name((gm_option)option), argument,
                 &given->texts[option - FIRST_OPTION]);
    return 0;
}

static gemmill_status check_merge(const gm_given *given, gemmill_error *error) {
    const char *extra = NULL;
    for (const gm_key *key = gm_keys; key->name && !extra; key++)
        if (key->help && gm_setting(&given->keys, key->name))
            extra = gm_key_option(key);
    for (gm_option option = FIRST_OPTION; option < END && !extra; option++)
        if (gm_option_text(given, option) && option != MERGE && option != OUTPUT &&
            option != JSON && option != CSV)
            extra = gm_option_name(option);
    if (extra)
        return gm_invalid(error, "--merge searches nothing, so it takes no --%s", extra);
    return given->word_count > 0 ? GEMMILL_OK
                                 : gm_invalid(error, "name the tables to merge: --merge FILE...");
}

static gemmill_status check(const gm_command *command, gm_given *given, gemmill_error *error) {
    const gm_settings *keys = &given->keys;
    if (gm_setting(keys, "format") && (gm_setting(keys, "a") || gm_setting(keys, "b")))
        return gm_invalid(error, "give --format or --%s, not both",
                          gm_setting(keys, "a") ? "a" : "b");
    for (size_t i = 0; i < GM_COUNT(conflicts); i++)
        if (gm_option_text(given, conflicts[i][0]) && gm_option_text(given, conflicts[i][1]))
            return gm_invalid(error, "give --%s or --%s, not both", gm_option_name(conflicts[i][0]),
                              gm_option_name(conflicts[i][1]));
    if (gm_option_text(given, OUTPUT) && strcmp(gm_option_text(given, OUTPUT), "-") == 0)
        return gm_invalid(error, "-o - is not the standard output; name a file or folder. Without "
                                 "-o, gen prints its source");
    if (gm_option_text(given, MERGE))
        return check_merge(given, error);
    for (size_t i = 0; i < GM_COUNT(dependencies); i++)
        if (gm_option_text(given, dependencies[i][0]) && !gm_option_text(given, dependencies[i][1]))
            return gm_invalid(error, "--%s needs --%s, as in: --model config.json --tokens 16,4096",
                              gm_option_name(dependencies[i][0]),
                              gm_option_name(dependencies[i][1]));
    const bool launches = command->takes & (GM_TAKES_EMULATE | GM_TAKES_TRIALS | GM_TAKES_SEARCH) ||
                          gm_option_text(given, GEMM_TIME) || gm_option_text(given, CEILINGS);
    if (!launches && gm_option_text(given, DEVICE) &&
        (gm_option_text(given, GPU) || gm_option_text(given, ARCH)))
        return gm_invalid(error,
                          "%s runs nothing, so --device only says which GPU to aim at; give "
                          "--device or --%s, not both",
                          command->name, gm_option_text(given, GPU) ? "gpu" : "arch");
    const int most_words = command->takes & (GM_TAKES_PROBLEM | GM_TAKES_LAYER) ? 2 : 0;
    if (given->word_count > most_words)
        return gm_invalid(error, "unexpected argument '%.80s'", given->words[most_words]);
    for (int i = 0; i < given->word_count; i++)
        given->texts[OPERATION + i - FIRST_OPTION] = given->words[i];
    return GEMMILL_OK;
}

#define PROBLEM_USAGE                                                                              \
    "gemm [MxNxK]\ncast|to-blocked|from-blocked [ROWSxCOLS]\n"                                     \
    "pack|unpack|prune|validate|compress|decompress|pack-indices [NxK]\n"                          \
    "moe [TOKENSxHxI]\nroute|combine [TOKENSxH]"

static const char *usage_of(const gm_command *command) {
    if (command->takes & GM_TAKES_LAYER)
        return "[linear|ln_linear|norm_ffn_norm|norm_ffn_norm_small] [MxNxK]";
    if (command->takes & GM_TAKES_SEARCH)
        return PROBLEM_USAGE "\n--merge FILE...";
    return command->takes & GM_TAKES_PROBLEM ? PROBLEM_USAGE : NULL;
}

gemmill_status gm_options_parse(const gm_command *command, int argc, char **argv, gm_given *given,
                                gemmill_error *error) {
    *given = (gm_given){0};
    struct argp_option options[END - FIRST_OPTION] = {0};
    size_t count = 0;
    for (size_t i = 0; i < GM_COUNT(groups); i++)
        if (!groups[i].taken_by || groups[i].taken_by & command->takes)
            for (const struct argp_option *each = groups[i].options; each->name; each++) {
                if (count + 1 == GM_COUNT(options))
                    return gm_fail(error, "%s has too many options", command->name);
                options[count++] = *each;
            }
    struct argp_option key_options[GM_MAX_KEYS];
    const struct argp keys =
        gm_key_argp(command->takes & GM_TAKES_PROBLEM ? GM_ALL_KEYS : 0, 2, key_options);
    const struct argp parser = {.options = options,
                                .parser = take,
                                .args_doc = usage_of(command),
                                .doc = command->summary,
                                .children = (const struct argp_child[]){{&keys, 0, NULL, 0}, {0}}};
    argp_err_exit_status = GEMMILL_INVALID;
    if (argp_parse(&parser, argc, argv, 0, NULL, given) != 0)
        return gm_no_memory(error);
    return check(command, given, error);
}
