/* What is shipped, against the stand-in drivers: a baked cache, a tuning table, and launchers
 * that were exported. */
#include "tests/hip/fixture.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/file.h"
#include "harness/trial.h"

static void run(const char *format, ...) GM_PRINTF(1, 2);

static void run(const char *format, ...) {
    char command[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

static gemmill_context *open_h200(void) {
    need_compiler(&gm_cuda_backend);
    fixture_load("libcuda.so.1");
    fixture_install(&(fixture_gpu){"NVIDIA H200", 9, 0, 132, 227, 3201, 6144});
    gemmill_context *context;
    assert_ok(gm_context_open(&gm_cuda_backend, 0, &context, &test_error));
    return context;
}

static void plan_every_m(gemmill_context *context, const char *layer) {
    char problem[128] = "";
    gm_append(problem, sizeof problem, "op=gemm,m=1..8192,%s", layer);
    gemmill_plan *whole;
    assert_ok(gemmill_plan_create(context, problem, NULL, &whole, &test_error));
    for (int64_t m = 1; m <= 8192; m++) {
        const char *config;
        assert_ok(gemmill_plan_config(whole, &m, 1, &config, &test_error));
        if (m > 20 && m % 61 != 0 && m != 8192)
            continue;
        gemmill_plan *single;
        *problem = '\0';
        gm_append(problem, sizeof problem, "op=gemm,m=%d,%s", (int)m, layer);
        assert_ok(gemmill_plan_create(context, problem, NULL, &single, &test_error));
        gemmill_plan_destroy(single);
    }
    gemmill_plan_destroy(whole);
}

TEST(a_cache_filled_for_a_model_serves_every_m_with_no_m4_and_no_compiler) {
    gemmill_context *context = open_h200();
    run("echo '{\"model_type\": \"llama\", \"hidden_size\": 1024, \"intermediate_size\": 1024, "
        "\"num_attention_heads\": 8, \"num_key_value_heads\": 4}' | \"$GEMMILL\" compile gemm "
        "--model - --tokens 1..8192 --gpu h200 >rows 2>&1");
    setenv("GEMMILL_M4", "/absent", 1);
    gm_backend no_compiler = gm_cuda_backend; /* any use of it would crash */
    no_compiler.open_compiler = NULL;
    context->builder.backend = &no_compiler;
    plan_every_m(context, "n=2048,k=1024");
    plan_every_m(context, "n=1024,k=1024");
    gemmill_plan *plan;
    assert_error(gemmill_plan_create(context, "op=gemm,m=1,n=512,k=1024", NULL, &plan, &test_error),
                 GEMMILL_FAILED, "m4");
    unsetenv("GEMMILL_M4");
    gemmill_close(context);
}

static void keep_warning(const char *message, void *user) {
    gm_text_printf(user, "%s\n", message);
}

TEST(a_plan_takes_the_users_entry_and_warns_of_the_damaged_and_the_invalid) {
    static const char table[] =
        "gemmill-tuning 1\n"
        "h200 op=gemm,m=*,n=64,k=64,a=bf16,b=bf16,out=bf16 1..16 family=portable,tile=16x16x32,"
        "warps=1x1,stages=3,schedule=persistent,group=1 2.0 0000000000000000 all:1\n"
        "h200 op=gemm,m=*,n=64,k=64,a=bf16,b=bf16,out=bf16 17..64 tile=3x3x3 2.0 "
        "0000000000000000 all:1\n"
        "h200 cut short\n";
    gemmill_context *context = open_h200();
    assert_int_equal(gm_replace_file("table", table, strlen(table)), 0);
    setenv("GEMMILL_TUNING", "table", 1);
    gm_text warnings = {0};
    gemmill_set_warning_handler(context, keep_warning, &warnings);
    gemmill_plan *plan;
    assert_ok(gemmill_plan_create(context, "op=gemm,m=1..64,n=64,k=64,a=bf16,b=bf16", NULL, &plan,
                                  &test_error));
    unsetenv("GEMMILL_TUNING");
    assert_contains(gm_plan_part_for(plan, 16)->module->config_text.text, "tile=16x16x32");
    assert_int_equal(gm_plan_part_for(plan, 17)->chooser, GM_COST_MODEL);
    assert_contains(warnings.data, "table, line 4: an entry has 7 fields");
    assert_contains(warnings.data, "table, line 3: its config is no longer valid");
    gm_text_free(&warnings);
    gemmill_plan_destroy(plan);
    gemmill_close(context);
}

/* All that the driver is told of each launch, as text. */
static gm_text transcript;
static const gm_launch *expected[GM_MAX_COMPOSITE_STAGES]; /* that of each stage */
static int stage;
static int launches, fallbacks;

static void transcribe(const stand_in_launch *launch) {
    const gm_step *step = expected[stage]->steps;
    while (strcmp(step->kernel, launch->kernel) != 0)
        step++;
    /* Every stage ends with its last step. */
    stage += stage + 1 < GM_MAX_COMPOSITE_STAGES && expected[stage + 1] &&
             step + 1 == expected[stage]->steps + expected[stage]->step_count;
    launches++;
    gm_text_printf(&transcript, "%s in %d: %u %u %u %u %d:", launch->kernel, launch->context,
                   launch->blocks, launch->threads, launch->shared_bytes, launch->cluster_blocks,
                   launch->dependent_launch);
    for (int i = 0; i < step->params_bytes; i++)
        gm_text_printf(&transcript, "%s%02x", i % 8 ? "" : " ",
                       ((const unsigned char *)launch->pointers[0])[i]);
}

/* As an exported header declares it. A struct of buffers is laid out as an array of them. */
typedef struct exported_buffer {
    const void *data;
    int64_t row_stride, column_stride;
    const char *tag;
} exported_buffer;

typedef struct exported {
    void *library, *module;
    const char *(*load)(void **);
    void (*unload)(void *);
    union {
        const char *(*gemm)(void *, int64_t, int64_t, int64_t, exported_buffer *, void *);
        const char *(*matrix)(void *, int64_t, int64_t, exported_buffer *, void *);
    } launch;
    union {
        uint64_t (*gemm)(int64_t, int64_t, int64_t);
        uint64_t (*matrix)(int64_t, int64_t);
    } workspace_bytes;
} exported;

static exported export(const gemmill_plan *plan) {
    static int count;
    char path[32] = "";
    gm_append(path, sizeof path, "./%d.so", ++count);
    run("rm -rf out && \"$GEMMILL\" export %s --gpu %s --name it -o out >rows 2>&1 && ${CC:-cc} "
        "-std=c11 -Wall "
        "-Wextra -pedantic -Werror -shared -fPIC out/*.c -o %s",
        gm_problem_arguments(&plan->problem).text, plan->context->gpu.name, path);
    exported self = {.library = dlopen(path, RTLD_NOW)};
    assert_non_null(self.library);
    void *const addresses[] = {dlsym(self.library, "it_load"), dlsym(self.library, "it_unload"),
                               dlsym(self.library, "it_launch"),
                               dlsym(self.library, "it_workspace_bytes")};
    memcpy(&self.load, &addresses[0], sizeof self.load);
    memcpy(&self.unload, &addresses[1], sizeof self.unload);
    memcpy(&self.launch, &addresses[2], sizeof self.launch);
    memcpy(&self.workspace_bytes, &addresses[3], sizeof self.workspace_bytes);
    assert_null(self.load(&self.module));
    return self;
}

static const char *launch_exported(const exported *self, const gm_operands *operands) {
    exported_buffer buffers[GM_BUFFERS];
    size_t count = 0;
    for (const gm_buffer *each = operands->buffers; each < operands->buffers + GM_BUFFERS; each++)
        if (each->element)
            buffers[count++] = (exported_buffer){gm_device_pointer(each->address), each->row_stride,
                                                 each->column_stride, each->tag};
    const int64_t *extents = operands->size.axis;
    if (extents[GM_K] == GM_NO_EXTENT)
        return self->launch.matrix(self->module, extents[GM_M], extents[GM_N], buffers, NULL);
    return self->launch.gemm(self->module, extents[GM_M], extents[GM_N], extents[GM_K], buffers,
                             NULL);
}

static void compare_transcripts(const gemmill_plan *plan, const exported *launcher,
                                const gm_module *module, const gm_operands *operands) {
    memset(expected, 0, sizeof expected);
    expected[stage = 0] = &module->launch;
    for (int i = 0; plan->stages && i < plan->stages->composite.count; i++) {
        const gm_size size = gm_stage_size(&plan->stages->composite.stages[i], operands->size);
        expected[i] = &gm_plan_part_for(plan->stages->plans[i], size.axis[GM_M])->module->launch;
    }
    gm_text_printf(&transcript, "launches:");
    assert_ok(gm_plan_launch_on(plan, operands, NULL, &test_error));
    gm_text library = transcript;
    transcript = (gm_text){0};
    stage = 0;
    gm_text_printf(&transcript, "launches:");
    assert_null(launch_exported(launcher, operands));
    assert_string_equal(transcript.data, library.data);
    gm_text_free(&library);
    gm_text_free(&transcript);
}

static void compare_launches(const gemmill_plan *plan, const exported *launcher, gm_size size) {
    gm_trial trial;
    assert_ok(gm_trial_open(&trial, plan->context, &plan->problem, size, GM_EXACT_DATA, false,
                            &test_error));
    gm_operands operands = gm_trial_operands(&trial, 0);
    int64_t extents[GM_AXES];
    size_t extent_count = 0;
    for (int axis = 0; axis < GM_AXES; axis++)
        if (plan->problem.shape.axis[axis].ranged)
            extents[extent_count++] = size.axis[axis];
    gemmill_buffer_info workspace;
    assert_ok(gemmill_plan_buffer(plan, extents, extent_count, gemmill_plan_buffer_count(plan) - 1,
                                  &workspace, &test_error));
    assert_int_equal(
        size.axis[GM_K] == GM_NO_EXTENT
            ? launcher->workspace_bytes.matrix(size.axis[GM_M], size.axis[GM_N])
            : launcher->workspace_bytes.gemm(size.axis[GM_M], size.axis[GM_N], size.axis[GM_K]),
        workspace.bytes);
    const gm_plan_part *part = gm_plan_part_for(plan, size.axis[GM_M]);
    compare_transcripts(plan, launcher, part->module, &operands);
    if (part->fallback && !plan->stages) {
        gm_operands bare = operands;
        bare.buffers[GM_WORKSPACE].address = 0;
        compare_transcripts(plan, launcher, part->fallback, &bare);
        fallbacks++;
    }

    gm_buffer *weights = &operands.buffers[GM_B];
    const char *tag = weights->tag;
    weights->tag = tag ? NULL : "folded-e4m3-v1";
    if (gm_buffer_bytes(weights) > 0 && !weights->written)
        assert_contains(launch_exported(launcher, &operands), "tag");
    weights->tag = tag;
    gm_buffer *input = &operands.buffers[operands.buffers[GM_A].element ? GM_A : GM_X];
    input->address += 1;
    if (gm_buffer_bytes(input) > 0 && input->alignment > 1)
        assert_contains(launch_exported(launcher, &operands), "not aligned");
    operands.size.axis[GM_M] = plan->problem.shape.axis[GM_M].high + 1;
    assert_contains(launch_exported(launcher, &operands), "no kernel was exported");
    gm_trial_close(&trial);
}

static void compare_with_library(gemmill_context *context, const char *const *problems) {
    gm_entry entry;
    assert_ok(context->backend->enter(context->device, &entry, &test_error));
    driver->on_launch = transcribe;
    for (uint64_t seed = 1; *problems; problems++) {
        gemmill_plan *plan;
        assert_ok(gemmill_plan_create(context, *problems, NULL, &plan, &test_error));
        const exported launcher = export(plan);
        const gm_extent *axes = plan->problem.shape.axis;
        const int loaded_in = *driver->current_context();
        launches = 0;
        for (int i = 0; i < 20; i++) {
            gm_size size = gm_shape_smallest(&plan->problem.shape);
            for (int axis = 0; axis < GM_AXES && i > 0; axis++)
                size.axis[axis] = test_random(&seed, axes[axis].low, axes[axis].high);
            if (context->backend == &gm_cuda_backend && i % 2 == 1)
                *driver->current_context() = STAND_IN_SECOND;
            compare_launches(plan, &launcher, size);
            *driver->current_context() = loaded_in;
        }
        assert_true(launches >= 20);
        launcher.unload(launcher.module);
        dlclose(launcher.library);
        gemmill_plan_destroy(plan);
    }
    driver->on_launch = NULL;
    context->backend->leave(context->device, entry);
    gemmill_close(context);
}

TEST(an_exported_launcher_tells_cuda_just_what_the_library_does) {
    compare_with_library(
        open_h200(),
        (const char *const[]){
            "op=gemm,m=0..64,n=512,k=4096,bias=1",
            "op=gemm,m=1025..1100,n=1..200,k=0..100,a=bf16,b=bf16,out=fp32,align=16",
            "op=gemm,m=1..16,n=256,k=512,a=mxfp8,b=mxfp8,mx=folded",
            "op=gemm,m=1..16,n=64,k=32..300,a=mxfp8,b=mxfp8",
            "op=cast,rows=0..300,cols=1..300,format=mxfp8,scale-layout=blocked,both=1",
            "op=cast,rows=1..300,cols=1..300,format=fp8-row,both=1",
            "op=cast,rows=1..300,cols=64,prologue=layernorm,weight=1,both=1",
            "op=cast,rows=1..3000,cols=1..70,prologue=rmsnorm,weight=1,keep=1",
            "op=compress,rows=1..300,cols=1..300,b=bf16",
            "op=gemm,m=1..16,n=128,k=256,a=bf16,b=bf16,sparse=1",
            "op=pack,rows=0..300,cols=0..300,a=fp8-row,b=mxfp4",
            "op=gemm,m=1..8,n=1..200,k=0..600,b=int4-g32-zp,packed=1,align=16",
            "op=gemm,m=1..16,n=64,k=64,groups=9,bias=1",
            "op=moe,tokens=0..4,hidden=256,width=128,experts=9,top-k=2,bias=1",
            "op=moe,tokens=2,hidden=64,width=48,experts=3,top-k=2,a=fp8-row,b=mxfp4,packed=1",
            "op=route,rows=0..600,cols=64,experts=9,top-k=8",
            "op=gemm,m=1..32,n=64,k=16388,a=bf16,b=bf16", NULL});
    assert_true(fallbacks > 0);
}

TEST(an_exported_launcher_tells_hip_just_what_the_library_does) {
    need_compiler(&gm_hip_backend);
    fixture_load("libamdhip64.so.6");
    gemmill_context *context;
    assert_ok(gm_context_open(&gm_hip_backend, 0, &context, &test_error));
    compare_with_library(
        context,
        (const char *const[]){"op=gemm,m=0..16,n=200,k=136,a=fp8-row-fnuz,b=fp8-row-fnuz",
                              "op=gemm,m=1..8,n=64,k=64,a=bf16,b=bf16,groups=3,grouping=masked",
                              /* So few tiles that K is split. */
                              "op=gemm,m=1..16,n=64,k=32768,a=bf16,b=bf16", NULL});
}

static int verify(void **state) {
    return driver ? fixture_verify(state) : 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(
            a_cache_filled_for_a_model_serves_every_m_with_no_m4_and_no_compiler, verify),
        cmocka_unit_test_teardown(
            a_plan_takes_the_users_entry_and_warns_of_the_damaged_and_the_invalid, verify),
        cmocka_unit_test_teardown(an_exported_launcher_tells_cuda_just_what_the_library_does,
                                  verify),
        cmocka_unit_test_teardown(an_exported_launcher_tells_hip_just_what_the_library_does,
                                  verify),
    };
    /* Conda's hiprtc needs its own libstdc++, and NVRTC would load the system's. */
    gm_compiler *compiler;
    gm_identity identity;
    if (gm_hip_backend.open_compiler(&compiler, &identity, NULL) == GEMMILL_OK)
        gm_hip_backend.close_compiler(compiler);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
