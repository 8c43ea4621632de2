#include "harness/testbed.h"

#include "harness/emulator/emulator.h"
#include "runtime/driver.h"

enum { NVML_CLOCK_SM = 1 };

#define GM_FUNCTIONS gm_clock
static const gm_symbol symbols[] = {GM_NVML_FUNCTIONS(GM_FUNCTION_SYMBOL)};

static const gm_library library = {
    .title = "NVML",
    .sonames = (const char *const[]){"libnvidia-ml.so.1", NULL},
    .remedy = "it comes with the driver",
};

static void open_clock(gm_clock *clock, const gemmill_context *context) {
    const gm_driver *driver = context->device;
    void *handle;
    char bus[32];
    if (context->backend != &gm_cuda_backend ||
        gm_library_open(&library, &handle, NULL) != GEMMILL_OK ||
        gm_library_bind(&library, handle, symbols, GM_COUNT(symbols), clock, NULL) != GEMMILL_OK ||
        driver->get_bus_id(bus, sizeof bus, driver->handle) != 0 || clock->nvmlInit_v2() != 0)
        return;
    if (clock->nvmlDeviceGetHandleByPciBusId_v2(bus, &clock->device) != 0) {
        clock->device = NULL;
        clock->nvmlShutdown();
    }
}

int gm_clock_megahertz(const gm_clock *clock) {
    unsigned megahertz;
    return clock->device &&
                   clock->nvmlDeviceGetClockInfo(clock->device, NVML_CLOCK_SM, &megahertz) == 0
               ? (int)megahertz
               : 0;
}

gemmill_status gm_testbed_open(gm_testbed *testbed, int device, gemmill_error *error) {
    *testbed = (gm_testbed){0};
    char options[32] = "";
    gm_append(options, sizeof options, "device=%d", device);
    gemmill_context *context;
    GM_TRY(gemmill_open(options, &context, error));
    const gemmill_status status = context->backend->enter(context->device, &testbed->entry, error);
    if (status != GEMMILL_OK) {
        gemmill_close(context);
        return status;
    }
    testbed->context = context;
    if (context->backend != &gm_cuda_backend)
        gm_set_error(&testbed->no_peer, GEMMILL_FAILED, "cuBLASLt runs only on NVIDIA's GPUs");
    else if (gm_cublaslt_open(&testbed->cublaslt, context, &testbed->no_peer) == GEMMILL_OK)
        testbed->peer = &testbed->cublaslt;
    open_clock(&testbed->clock, context);
    return GEMMILL_OK;
}

gemmill_status gm_testbed_emulate(gm_testbed *testbed, const gm_gpu *gpu, gemmill_error *error) {
    *testbed = (gm_testbed){0};
    return gm_emulator_open(gpu, &testbed->context, error);
}

gemmill_status gm_testbed_time_as_called(gm_testbed *testbed, bool as_called,
                                         gemmill_error *error) {
    if (as_called && !testbed->neighbour.module.handle)
        GM_TRY(gm_neighbour_open(&testbed->neighbour, testbed->context, error));
    testbed->as_called = as_called ? &testbed->neighbour : NULL;
    return GEMMILL_OK;
}

gemmill_status gm_testbed_open_bare_read(gm_testbed *testbed, gemmill_error *error) {
    return testbed->bare_read.module.handle
               ? GEMMILL_OK
               : gm_bare_read_open(&testbed->bare_read, testbed->context, error);
}

void gm_testbed_close(gm_testbed *testbed) {
    if (!testbed->context)
        return;
    gm_neighbour_close(&testbed->neighbour);
    gm_bare_read_close(&testbed->bare_read);
    gm_bare_move_close(&testbed->bare_move);
    if (testbed->clock.device)
        testbed->clock.nvmlShutdown();
    gm_cusparselt_close(&testbed->cusparselt);
    gm_cublaslt_close(&testbed->cublaslt);
    testbed->context->backend->leave(testbed->context->device, testbed->entry);
    gemmill_close(testbed->context);
    testbed->context = NULL;
}
