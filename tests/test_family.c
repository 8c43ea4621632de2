/* What a new kernel family is given. This program's table of families replaces the library's. */
#include <string.h>

#include "gen/choose.h"
#include "gen/core/source.h"
#include "gen/families.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"
#include "tests/support/test.h"

/* As for tensor cores that take MX as it is. */
static const gm_route routes[GM_PAIR_KINDS] = {[GM_EXACT_MX_PAIR] = {GM_DENSE_LOOP, NULL}};

static gm_problem received;
static gm_lowering lowered;

static gemmill_status accepts(const gm_problem *problem, const gm_gpu *gpu UNUSED,
                              gemmill_error *error) {
    return gm_pair_kind_of(problem) == GM_EXACT_MX_PAIR ? GEMMILL_OK : gm_invalid(error, "only MX");
}

static void describe_launch(const gm_kernel *kernel, gm_launch *launch) {
    received = kernel->problem;
    lowered = gm_lower_gemm(&received, routes);
    gm_lowering_launch(&lowered, launch);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u8", "a", lowered.a.codes);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u8", "b", lowered.b.codes);
    gm_launch_add(launch, (gm_step){"dummy", .threads = 32, .cluster_blocks = 1});
}

static void compose(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition) {
    (void)launch;
    gm_use_target(composition, &kernel->gpu, kernel->problem.out);
    GM_USE(composition, "prelude/params");
}

static const gm_family dummy = {.name = "dummy",
                                .operations = (const gm_operation *const[]){&gm_gemm_op, NULL},
                                .keys = 1 << GM_KEY_FAMILY,
                                .accepts = accepts,
                                .compose = compose,
                                .launch = describe_launch};

const gm_family *const gm_families[] = {&dummy, &gm_portable_family, NULL};

static const char mx[] = "op=gemm,m=64,n=128,k=256,a=mxfp8,b=mxfp4,scale-layout=blocked";

static gm_kernel choose(const char *text, const char *config) {
    const gm_problem problem = test_problem_of(text);
    const gm_gpu gpu = gm_gpu_default();
    gm_pins pins;
    gm_kernel kernel;
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    assert_ok(gm_choose(&problem, &gpu, &pins, &kernel, &test_error));
    return kernel;
}

static gm_launch launch_of(const char *text, const char *config) {
    const gm_kernel kernel = choose(text, config);
    gm_launch launch;
    assert_ok(gm_kernel_launch(&kernel, &launch, &test_error));
    return launch;
}

static gm_buffer_id buffer_passed_as(const gm_launch *launch, const char *name) {
    for (int i = 0; i < launch->argument_count; i++)
        if (strcmp(launch->arguments[i].name, name) == 0)
            return launch->arguments[i].buffer;
    return GM_BUFFERS_AND_PARTS;
}

TEST(a_new_family_receives_mx_operands_untouched) {
    const gm_launch launch = launch_of(mx, NULL);
    const gm_problem asked = test_problem_of(mx);
    assert_string_equal(gm_problem_text(&received).text, gm_problem_text(&asked).text);
    assert_string_equal(lowered.a.format->name, "mxfp8");
    assert_string_equal(lowered.b.format->name, "mxfp4");
    assert_int_equal(launch.step_count, 1);
    assert_string_equal(launch.steps[0].kernel, "dummy");
    assert_int_equal(launch.workspace.count, 0);
    assert_int_equal(buffer_passed_as(&launch, "a"), GM_A);
    assert_int_equal(buffer_passed_as(&launch, "a_block_scales"), GM_A_SCALE);
    assert_int_equal(buffer_passed_as(&launch, "b"), GM_B);
    assert_int_equal(buffer_passed_as(&launch, "b_block_scales"), GM_B_SCALE);
}

TEST(another_family_lowers_the_same_problem_its_own_way) {
    const gm_launch launch = launch_of(mx, "family=portable");
    assert_int_equal(launch.step_count, 2);
    assert_int_equal(buffer_passed_as(&launch, "a"), GM_PREPASS_CODES);
    assert_int_equal(gm_workspace_at(&launch.workspace, (gm_size){{64, 128, 256}}).columns,
                     64 * 256 * 2);
}

TEST(what_it_refuses_goes_to_the_next) {
    assert_ptr_equal(choose("op=gemm,m=64,n=128,k=256", NULL).config.family, &gm_portable_family);
}

TEST(a_launch_past_a_limit_is_refused) {
    gm_launch steps = {0};
    gm_launch arguments = {0};
    gm_launch maps = {0};
    gm_launch parts = {0};
    for (int i = 0; i <= GM_MAX_ARGUMENTS; i++) {
        gm_launch_add(&steps, (gm_step){0});
        gm_pass(&arguments, GM_POINTER, "u8", "a", GM_A);
        gm_workspace_add(&parts.workspace, (gm_tensor){0});
    }
    while (gm_params_bytes(&maps) <= GM_MAX_PARAMS_BYTES)
        gm_pass_map(&maps, "a", GM_A, 1, 32);
    assert_error(gm_launch_finish(&steps, &test_error), GEMMILL_FAILED, "33 steps");
    assert_error(gm_launch_finish(&arguments, &test_error), GEMMILL_FAILED, "33 arguments");
    assert_error(gm_launch_finish(&parts, &test_error), GEMMILL_FAILED, "33 workspace parts");
    assert_error(gm_launch_finish(&maps, &test_error), GEMMILL_FAILED, "bytes of arguments");
}

TEST(a_composition_with_too_many_pieces_or_an_unknown_one_is_refused) {
    static gm_label names[GM_MAX_PIECES + 1];
    gm_templates templates;
    gm_text source = {0};
    gm_composition crowded = {0};
    gm_composition misspelt = {0};
    assert_ok(gm_templates_load(&templates, &test_error));
    for (int i = 0; i <= GM_MAX_PIECES; i++) {
        gm_append(names[i].text, sizeof names[i].text, "piece%d", i);
        GM_USE(&crowded, names[i].text);
    }
    assert_error(gm_expand(&templates, &crowded, &source, &test_error), GEMMILL_FAILED,
                 "template pieces");
    const gm_kernel kernel = choose(mx, NULL);
    compose(&kernel, NULL, &misspelt);
    GM_USE(&misspelt, "hopper/kernle");
    assert_error(gm_expand(&templates, &misspelt, &source, &test_error), GEMMILL_FAILED,
                 "no template hopper/kernle");
    gm_templates_free(&templates);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_family_receives_mx_operands_untouched),
        cmocka_unit_test(another_family_lowers_the_same_problem_its_own_way),
        cmocka_unit_test(what_it_refuses_goes_to_the_next),
        cmocka_unit_test(a_launch_past_a_limit_is_refused),
        cmocka_unit_test(a_composition_with_too_many_pieces_or_an_unknown_one_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
