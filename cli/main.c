#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands/explore/plot.h"
#include "cli/job.h"
#include "gen/core/parse.h"
#include "harness/tune/worker.h"

enum {
    CHOOSES = GM_TAKES_PROBLEM | GM_TAKES_UNTUNED,
    WRITES_KERNELS =
        GM_TAKES_STAGES | GM_TAKES_CONVERTED | CHOOSES | GM_TAKES_CONFIG_LIST | GM_TAKES_OUTPUT
};

static const gm_command commands[] = {
    {"gen", "Write a kernel's source.", WRITES_KERNELS, .run = gm_run_gen},
    {"compile", "Compile into the cache, or to a file. Needs no GPU.",
     WRITES_KERNELS | GM_TAKES_SOURCE, .run = gm_run_compile},
    {"configs", "List the configs, best guess first.",
     CHOOSES | GM_TAKES_TUNABLE_STAGES | GM_TAKES_EXPLAIN | GM_TAKES_PLOT, .run = gm_run_configs},
    {"check", "Run on the GPU, or with --emulate on the CPU, and compare with the reference.",
     CHOOSES | GM_TAKES_EMULATE | GM_TAKES_SOURCE, .run = gm_run_check},
    {"bench", "Check, then time beside cuBLASLt.",
     CHOOSES | GM_TAKES_CONFIG_LIST | GM_TAKES_PLOT | GM_TAKES_TRIALS | GM_TAKES_SOURCE,
     .run = gm_run_bench},
    {"tune", "Search the configs, and remember the fastest.",
     GM_TAKES_PROBLEM | GM_TAKES_TUNABLE_STAGES | GM_TAKES_CONVERTED | GM_TAKES_SEARCH,
     .run = gm_run_tune},
    {"export", "Write a C file and header that launch the kernels without gemmill.",
     CHOOSES | GM_TAKES_STAGES | GM_TAKES_FOLDER | GM_TAKES_NAME | GM_TAKES_SOURCE,
     .run = gm_run_export},
    {"templates", "Write the templates, to edit.", GM_TAKES_FOLDER, .run = gm_run_templates},
    {"quantize", GM_QUANTIZE_SUMMARY, 0, .run_raw = gm_run_quantize},
    {"roofline", "Estimate what low precision should gain for a layer. Needs no GPU.",
     GM_TAKES_LAYER | GM_TAKES_ESTIMATE, .run = gm_run_roofline},
    {"profile", "Run a layer in low precision and in bf16, and time it kernel by kernel.",
     GM_TAKES_LAYER | GM_TAKES_PROFILE | GM_TAKES_EMULATE | GM_TAKES_UNTUNED,
     .run = gm_run_profile},
    {"doctor", "Say what was found, what is missing and how to get it.", GM_TAKES_DEVICE,
     .run = gm_run_doctor},
};

static void print_usage(FILE *stream) {
    fputs("Usage: gemmill COMMAND gemm MxNxK [OPTION...]\n"
          "       gemmill COMMAND cast ROWSxCOLS [OPTION...]\n"
          "       gemmill COMMAND moe TOKENSxHxI [OPTION...]\n"
          "       gemmill quantize IN OUT [OPTION...]\n"
          "       gemmill roofline|profile [LAYER] [MxNxK] [OPTION...]\n"
          "Generates GPU kernels for D[M,N] = A[M,K] * B[N,K]^T. An extent may be a range: "
          "1..4096.\n\n",
          stream);
    for (size_t i = 0; i < GM_COUNT(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'gemmill COMMAND --help' lists the options. For a start: gemmill bench gemm "
          "4096x4096x4096\n",
          stream);
}

/* A reader that takes only the first rows, as head does, must not cost the plot. */
static gemmill_status run_with_plot(const gm_command *about, const gm_request *request) {
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    gemmill_status status = about->run(request);
    gemmill_error error;
    if (request->rows && gm_plot_draw(request->rows, request->plot, gm_job_title(request).text,
                                      &error) != GEMMILL_OK)
        status = (gemmill_status)gm_max(status, gm_complain(&error));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static gemmill_status run_request(const gm_command *about, int argc, char **argv) {
    gemmill_error error;
    gm_request request;
    gemmill_status status = gm_request_parse(about, argc, argv, &request, &error);
    if (status != GEMMILL_OK)
        status = gm_complain(&error);
    else
        status = request.plot ? run_with_plot(about, &request) : about->run(&request);
    gm_request_free(&request);
    return status;
}

static gemmill_status run(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return GEMMILL_INVALID;
    }
    gemmill_error error;
    const bool help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    const bool version = strcmp(argv[1], "--version") == 0;
    if ((help || version) && argc > 2) {
        gm_set_error(&error, GEMMILL_INVALID,
                     "unexpected argument '%.80s': %s takes none; try gemmill COMMAND --help",
                     argv[2], argv[1]);
        return gm_complain(&error);
    }
    if (help) {
        print_usage(stdout);
        return GEMMILL_OK;
    }
    if (strcmp(argv[1], GM_WORKER_ARGUMENT) == 0)
        return gm_worker_serve() ? GEMMILL_OK : GEMMILL_FAILED;
    if (version) {
        printf("gemmill %s\n", gemmill_version());
        return GEMMILL_OK;
    }
    int index;
    if (GM_PARSE_CHOICE("command", argv[1], commands, &index, &error) != GEMMILL_OK)
        return gm_complain(&error);
    const gm_command *chosen = &commands[index];
    gm_label title = {""};
    gm_append(title.text, sizeof title.text, "gemmill %s", chosen->name);
    char *name = argv[1];
    argv[1] = title.text;
    const gemmill_status status = chosen->run_raw ? chosen->run_raw(argc - 1, argv + 1)
                                                  : run_request(chosen, argc - 1, argv + 1);
    argv[1] = name;
    return status;
}

int main(int argc, char **argv) {
    gemmill_status status = run(argc, argv);
    gemmill_error error;
    if (gm_json_status(&error) != GEMMILL_OK)
        status = gm_complain(&error);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return (int)status;
    fputs("gemmill: cannot write to the standard output\n", stderr);
    return GEMMILL_FAILED;
}
