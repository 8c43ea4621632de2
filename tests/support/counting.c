#include "tests/support/counting.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

struct test_counts test_counts;
gemmill_context *test_context;

static gemmill_status open_compiler(gm_compiler **compiler, gm_identity *identity,
                                    gemmill_error *error) {
    if (test_counts.no_compiler)
        return gm_fail(error, "there is no compiler");
    *identity = (gm_identity){0};
    *compiler = &test_counts;
    return GEMMILL_OK;
}

static void close_nothing(void *handle) {
    assert_ptr_equal(handle, &test_counts);
}

static gemmill_status compile(gm_compiler *compiler UNUSED, const char *source,
                              const char *arch UNUSED, gm_binary *binary, gemmill_error *error) {
    test_counts.compiles++;
    *binary = (gm_binary){0};
    gm_text_printf(&binary->image, "%s", source);
    return gm_text_status(&binary->image, error);
}

static gemmill_status open_device(int index UNUSED, gm_device **device, gm_identity *identity,
                                  gm_gpu *gpu, gemmill_error *error UNUSED) {
    *device = &test_counts;
    *identity = (gm_identity){0};
    *gpu = gm_gpu_default();
    return GEMMILL_OK;
}

static gemmill_status enter(gm_device *device UNUSED, gm_entry *entry,
                            gemmill_error *error UNUSED) {
    *entry = (gm_entry){0};
    test_counts.entered++;
    return GEMMILL_OK;
}

static void leave(gm_device *device UNUSED, gm_entry entry UNUSED) {
    test_counts.entered--;
}

/* A kernel that expects other boxes than its launch encodes would wait for ever. */
static bool agree_on_boxes(const gm_binary *binary, const gm_launch *launch) {
    bool clips = false;
    for (int i = 0; i < launch->argument_count; i++)
        clips |= launch->arguments[i].clips_box;
    return clips == (strstr(binary->image.data, "clipped_bytes") != NULL);
}

static gemmill_status load(gm_device *device UNUSED, const gm_binary *binary,
                           const gm_launch *launch, void **module, void **functions,
                           gemmill_error *error) {
    if (test_counts.loads_to_refuse-- > 0 || !strstr(binary->image.data, launch->steps[0].kernel))
        return gm_fail(error, "the driver refuses this binary");
    assert_true(agree_on_boxes(binary, launch));
    test_counts.modules++;
    *module = functions[0] = &test_counts;
    return GEMMILL_OK;
}

static void unload(gm_device *device UNUSED, void *module UNUSED) {
    test_counts.modules--;
}

static gemmill_status encode_map(gm_device *device UNUSED, const gm_buffer *buffer UNUSED,
                                 const gm_argument *argument UNUSED, gm_tensor_map *map UNUSED,
                                 gemmill_error *error UNUSED) {
    return GEMMILL_OK;
}

static gemmill_status launch(gm_device *device UNUSED, void *function UNUSED,
                             const gm_step *step UNUSED, uint32_t blocks, void **arguments UNUSED,
                             void *stream, gemmill_error *error) {
    test_counts.launches++;
    test_counts.blocks = blocks;
    test_counts.stream = stream;
    return test_counts.entered == 1 ? GEMMILL_OK : gm_fail(error, "the device is not current");
}

const gm_backend test_counting_backend = {.open_compiler = open_compiler,
                                          .close_compiler = close_nothing,
                                          .compile = compile,
                                          .open_device = open_device,
                                          .close_device = close_nothing,
                                          .enter = enter,
                                          .leave = leave,
                                          .load = load,
                                          .unload = unload,
                                          .encode_map = encode_map,
                                          .launch = launch};

void test_reopen(void) {
    gemmill_close(test_context);
    assert_int_equal(test_counts.modules, 0);
    test_counts.compiles = test_counts.launches = 0;
    assert_ok(gm_context_open(&test_counting_backend, 0, &test_context, &test_error));
}

void test_start_with_cache(const char *name) {
    setenv("GEMMILL_CACHE", test_path_in("SCRATCH", name).text, 1);
    test_counts.no_compiler = false;
    test_counts.loads_to_refuse = 0;
    test_reopen();
}

gemmill_plan *test_plan_of(const char *problem, const char *config) {
    gemmill_plan *plan;
    assert_ok(gemmill_plan_create(test_context, problem, config, &plan, &test_error));
    return plan;
}
