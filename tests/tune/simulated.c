/* Linked into a copy of the command, this gives it a GPU that can be timed. A launch in a graph
 * only adds a made-up time. Any other launch runs in the emulator, so checks are real.
 *
 * Each of these variables holds text to look for in a kernel's config:
 *     SIMULATED_FAST     it takes half the time      SIMULATED_WRONG   it writes nothing
 *     SIMULATED_HANGS    it never returns            SIMULATED_FAULTS  the device is lost
 *     SIMULATED_ABORTS   the process dies            SIMULATED_STOPS   the command gets SIGINT
 * SIMULATED_LOG names a file that gets a line for each launch outside a graph. With
 * SIMULATED_NO_LOCKS, the file system has no locks. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/emulator/emulator.h"
#include "harness/graph.h"

/* The linker sends calls of each function to its __wrap_ twin. */
const gm_backend *__wrap_gm_backend_for_arch(const char *arch);
gemmill_status __wrap_gm_backend_find(const gm_backend **backend, gemmill_error *error);
gemmill_status __wrap_gm_backend_for_device(int index, const gm_backend **backend,
                                            gm_identity *identity, gm_gpu *gpu,
                                            gemmill_error *error);
typedef gemmill_status launcher(const gemmill_context *context, const gm_module *module,
                                const gm_operands *operands, void *stream, gemmill_error *error);
launcher __wrap_gm_module_launch, __real_gm_module_launch;
int __wrap_flock(int descriptor, int operation);
int __real_flock(int descriptor, int operation);

static bool lost;
static bool poisoned; /* a check is under way; bench also launches just to time the host */

static bool named(const char *variable, const gm_module *module) {
    return gm_environment(variable) && strstr(module->config_text.text, gm_environment(variable));
}

/* A binary is its source: only the few kernels that really run are worth compiling. */
static gemmill_status compile(gm_compiler *compiler, const char *source, const char *arch,
                              gm_binary *binary, gemmill_error *error) {
    (void)compiler, (void)arch;
    if (strstr(source, "#error"))
        return gm_fail(error, "the source has an #error");
    if (strstr(source, "no_such_name"))
        GM_TRY(gm_expression_blame("the simulation", "epilogue:1:1: error", source, error));
    *binary = (gm_binary){.registers = 1};
    gm_text_printf(&binary->image, "%s", source);
    return gm_text_status(&binary->image, error);
}

/* The emulator's module is the text of its image. */
static gemmill_status compile_in_place(const gemmill_context *context, gm_text *image,
                                       gemmill_error *error) {
    if (*image->data == '\177')
        return GEMMILL_OK;
    gm_compiler *compiler;
    gm_identity identity;
    gm_binary binary;
    GM_TRY(gm_emulator_backend.open_compiler(&compiler, &identity, error));
    const gemmill_status status =
        gm_emulator_backend.compile(compiler, image->data, context->gpu.arch, &binary, error);
    gm_emulator_backend.close_compiler(compiler);
    GM_TRY(status);
    gm_text_free(image);
    *image = binary.image;
    return GEMMILL_OK;
}

static double made_up_seconds(const gm_module *module) {
    const char *config = module->config_text.text;
    const double spread = (double)(gm_hash(GM_HASH_START, config, strlen(config)) % 1000) / 1000;
    return 200e-6 * (1 + spread / 2) / (named("SIMULATED_FAST", module) ? 2 : 1);
}

/* A graph's stream is the sum of its launches' times. */
gemmill_status __wrap_gm_module_launch(const gemmill_context *context, const gm_module *module,
                                       const gm_operands *operands, void *stream,
                                       gemmill_error *error) {
    while (named("SIMULATED_HANGS", module))
        pause();
    if (named("SIMULATED_ABORTS", module))
        raise(SIGKILL);
    if (named("SIMULATED_STOPS", module)) {
        unsetenv("SIMULATED_STOPS");
        kill(getppid(), SIGINT);
    }
    lost |= named("SIMULATED_FAULTS", module);
    if (lost)
        return gm_fail(error, "an illegal address");
    if (stream) {
        *(double *)stream += made_up_seconds(module);
        return GEMMILL_OK;
    }
    FILE *log =
        gm_environment("SIMULATED_LOG") ? fopen(gm_environment("SIMULATED_LOG"), "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", module->config_text.text);
        fclose(log);
    }
    if (!poisoned || named("SIMULATED_WRONG", module))
        return GEMMILL_OK;
    GM_TRY(compile_in_place(context, module->handle, error));
    gm_emulator_confine(context->device, operands);
    return __real_gm_module_launch(context, module, operands, stream, error);
}

/* Only the bare kernels that bench compares with are launched in graphs by this way. */
static gemmill_status launch(gm_device *device, void *function, const gm_step *step,
                             uint32_t blocks, void **arguments, void *stream,
                             gemmill_error *error) {
    if (!stream)
        return gm_emulator_backend.launch(device, function, step, blocks, arguments, NULL, error);
    *(double *)stream += 100e-6;
    return GEMMILL_OK;
}

static gemmill_status download(gm_device *device, void *to, uint64_t from, size_t bytes,
                               gemmill_error *error) {
    poisoned = false;
    return gm_emulator_backend.download(device, to, from, bytes, error);
}

static gemmill_status fill(gm_device *device, uint64_t to, unsigned char byte, size_t bytes,
                           gemmill_error *error) {
    poisoned = true;
    return gm_emulator_backend.fill(device, to, byte, bytes, error);
}

static gemmill_status synchronize(gm_device *device, gemmill_error *error) {
    (void)device;
    return lost ? gm_fail(error, "an illegal address") : GEMMILL_OK;
}

/* These three take the place of harness/graph.c. */
gemmill_status gm_graph_record(const gemmill_context *context, gm_enqueue *enqueue, void *user,
                               int count, void **graph, gemmill_error *error) {
    (void)context;
    double seconds = 0;
    for (int i = 0; i < count; i++)
        GM_TRY(enqueue(&seconds, i, user, error));
    return gm_duplicate(&seconds, sizeof seconds, graph, error);
}

gemmill_status gm_graph_replay(const gemmill_context *context, void *graph, double *seconds,
                               gemmill_error *error) {
    *seconds = *(double *)graph;
    return synchronize(context->device, error);
}

void gm_graph_destroy(const gemmill_context *context, void *graph) {
    (void)context;
    free(graph);
}

int __wrap_flock(int descriptor, int operation) {
    errno = ENOSYS;
    return gm_environment("SIMULATED_NO_LOCKS") ? -1 : __real_flock(descriptor, operation);
}

static gm_backend simulated;

__attribute__((constructor)) static void set_up(void) {
    simulated = gm_emulator_backend;
    simulated.platform = "a simulation";
    simulated.compile = compile;
    simulated.launch = launch;
    simulated.fill = fill;
    simulated.download = download;
    simulated.synchronize = synchronize;
}

const gm_backend *__wrap_gm_backend_for_arch(const char *arch) {
    (void)arch;
    return &simulated;
}

gemmill_status __wrap_gm_backend_find(const gm_backend **backend, gemmill_error *error) {
    (void)error;
    *backend = &simulated;
    return GEMMILL_OK;
}

gemmill_status __wrap_gm_backend_for_device(int index, const gm_backend **backend,
                                            gm_identity *identity, gm_gpu *gpu,
                                            gemmill_error *error) {
    *backend = &simulated;
    return simulated.open_device(index, NULL, identity, gpu, error);
}
