/* What can be known of the GPU's cases without one, so that a change of the rules cannot spoil them
 * unnoticed. The random problems also stand for all others in the tests of refusals. */
#include "tests/support/test.h"

#include <string.h>

#include "gen/core/templates.h"
#include "gen/operations.h"
#include "runtime/dispatch.h"
#include "tests/gpu/cases.h"
#include "tests/gpu/random.h"
#include "tests/support/buffers.h"

enum { MOST_TEMPLATES = 512 };
enum { SANITIZED = 1, REPEATED = 2, RANDOM = 4 };

/* For each template, the kinds of case whose kernels have it. */
static unsigned uses[MOST_TEMPLATES];

static void note_templates(const gm_kernel *kernel, unsigned use) {
    gm_launch launch;
    assert_ok(gm_kernel_launch(kernel, &launch, &test_error));
    gm_composition composition = gm_kernel_compose(kernel, &launch);
    for (int i = 0; i < composition.count; i++) {
        const char *name = gm_templates_find(&(gm_templates){0}, composition.pieces[i]).name;
        size_t index = 0;
        while (strcmp(gm_embedded_templates[index].name, name) != 0)
            index++;
        assert_true(index < MOST_TEMPLATES);
        uses[index] |= use;
    }
    gm_composition_free(&composition);
}

/* Repeats run only the largest size, so only the kernel for that counts. */
static void check_dispatch(const gm_problem *problem, const char *config, const gm_gpu *gpu,
                           unsigned use) {
    gm_pins pins;
    gm_dispatch dispatch;
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    const gm_selector selector = {.gpu = gpu, .pins = &pins};
    const gemmill_status status = gm_dispatch_select(&dispatch, &selector, problem, &test_error);
    if (status == GEMMILL_OK && use)
        note_templates(&dispatch.kernels[dispatch.parts[dispatch.part_count - 1].kernel], use);
    gm_dispatch_free(&dispatch);
    if (status != GEMMILL_OK)
        assert_ok(gm_fail(&test_error, "%s %s: %s", gm_problem_text(problem).text, config,
                          test_error.message));
}

static void assert_has_kernels(const gm_problem *problem, const char *config, const gm_gpu *gpu,
                               unsigned use) {
    if (!problem->operation->stages) {
        check_dispatch(problem, config, gpu, use);
        return;
    }
    gm_composite composite;
    gm_composite_of(problem, &composite);
    for (int i = 0; i < composite.count; i++) {
        const gm_problem *stage = &composite.stages[i].problem;
        check_dispatch(stage, gm_has_configs_as_stage(stage) ? config : "", gpu, use);
    }
}

TEST(every_case_has_its_kernels) {
    static test_cases cases;
    const gm_gpu gpu = gm_gpu_default();
    test_cases_list(&gpu, &cases);
    for (test_case *item = cases.items; item < cases.items + cases.count; item++) {
        if (!strstr(item->problem.text, "op="))
            continue;
        const gm_problem problem = test_problem_of(item->problem.text);
        const unsigned use = item->check == test_check_repeats   ? REPEATED
                             : strcmp(item->group, "small") == 0 ? SANITIZED
                                                                 : 0;
        for (char *rest = item->config.text, *config; (config = strsep(&rest, " "));)
            assert_has_kernels(&problem, config, &gpu, use);
    }
}

static test_draw draws[TEST_SEEDS];

static int draw_all(void **state UNUSED) {
    const gm_gpu gpu = gm_gpu_default();
    for (uint64_t seed = 0; seed < TEST_SEEDS; seed++)
        draws[seed] = test_draw_of(seed, &gpu);
    return 0;
}

TEST(the_random_problems_reach_every_operation_format_and_family) {
    const gm_gpu gpu = gm_gpu_default();
    unsigned operations = 0;
    unsigned formats = 0;
    unsigned families = 0;
    unsigned activations = 0;
    unsigned out_scalings = 0;
    unsigned groupings = 0;
    int invariant = 0;
    int problems = 0;
    for (const test_draw *draw = draws; draw < draws + TEST_SEEDS; draw++) {
        const gm_problem *problem = &draw->problem;
        const gm_format *format = problem->b ? problem->b : problem->cast.format;
        gm_pins pins;
        assert_ok(gm_pins_parse(draw->config.text, &pins, &test_error));
        assert_has_kernels(problem, draw->config.text, &gpu, RANDOM);
        for (int i = 0; gm_operations[i]; i++)
            operations |= (unsigned)(gm_operations[i] == problem->operation) << i;
        if (format) /* INT4 with fp16 scales counts as its namesake */
            assert_ok(gm_format_find(format->name, &format, &test_error));
        formats |= format ? 1U << (format - gm_formats) : 0;
        for (int i = 0; gm_families[i]; i++)
            families |= (unsigned)(gm_families[i] == pins.values.family) << i;
        const gm_fusion *fusion = &problem->fusion;
        activations |= 1U << fusion->activation;
        out_scalings |= fusion->out_format ? 1U << fusion->out_format->scaling : 0;
        groupings |= problem->groups.count ? 1U << problem->groups.grouping : 0;
        invariant += problem->batch_invariant;
        problems += draw->size_count;
    }
    for (int i = 0; gm_operations[i]; i++)
        assert_true(operations >> i & 1);
    assert_int_equal(formats, (1U << GM_FORMATS) - 1);
    for (int i = 0; gm_families[i]; i++)
        assert_true(families >> i & 1);
    assert_int_equal(activations, (2U << GM_GATED_CLAMPED) - 1);
    assert_int_equal(out_scalings, 1 << GM_PER_TENSOR | 1 << GM_PER_TILE | 1 << GM_MICROSCALED);
    assert_int_equal(groupings, (2U << GM_ALONG_K) - 1);
    assert_true(invariant > 0);
    assert_int_equal(problems, 2600);
}

static bool contains(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* After the two tests above. Which of a family's own templates the random problems reach depends on
 * its cost model, so they need not reach all of those. */
TEST(every_template_is_sanitized_repeated_and_drawn_at_random) {
    static const char *const not_for_h100[] = {"macros", "export/", "auxiliary", "gfx942",
                                               "mfma",   "fnuz",    NULL};
    static const char *const of_a_family[] = {"hopper/", "portable/", NULL};
    int lacking = 0;
    for (size_t i = 0; i < gm_embedded_template_count; i++) {
        const char *name = gm_embedded_templates[i].name;
        const unsigned needed = SANITIZED | REPEATED | (contains(name, of_a_family) ? 0 : RANDOM);
        if (contains(name, not_for_h100) || (uses[i] & needed) == needed)
            continue;
        print_message("# %s is not in:%s%s%s\n", name, uses[i] & SANITIZED ? "" : " small",
                      uses[i] & REPEATED ? "" : " repeat", uses[i] & RANDOM ? "" : " random");
        lacking++;
    }
    assert_int_equal(lacking, 0);
}

TEST(every_target_has_a_kernel_for_each_random_problem) {
    static const char *const targets[] = {"sm_80", "sm_89", "sm_100", "sm_120", "gfx942"};
    for (uint64_t seed = 0; seed < TEST_SEEDS; seed++) {
        gm_gpu gpu;
        assert_ok(gm_gpu_for_arch(targets[seed % GM_COUNT(targets)], &gpu, &test_error));
        const test_draw draw = test_draw_of(seed, &gpu);
        assert_has_kernels(&draw.problem, draw.config.text, &gpu, 0);
    }
}

static size_t list_buffers(const gm_problem *problem, gm_size size, gemmill_buffer *given,
                           gm_buffer *described) {
    size_t count = 0;
    for (gm_buffer_id id = 0; id < GM_BUFFERS; id++) {
        const gm_buffer buffer = test_buffer(problem, size, id);
        if (gm_buffer_bytes(&buffer) == 0)
            continue;
        described[count] = buffer;
        given[count++] = (gemmill_buffer){.name = gm_buffer_name(problem, id),
                                          .data = gm_device_pointer((uint64_t)(id + 1) << 40),
                                          .row_stride = buffer.row_stride,
                                          .rows = buffer.rows,
                                          .columns = buffer.columns,
                                          .tag = buffer.tag};
    }
    return count;
}

TEST(any_buffer_that_is_missing_misshapen_misaligned_or_transposed_is_refused) {
    const gm_gpu gpu = gm_gpu_default();
    for (const test_draw *draw = draws; draw < draws + TEST_SEEDS; draw++) {
        const gm_problem problem = gm_problem_on(&draw->problem, &gpu);
        const gm_size size = draw->sizes[0];
        gemmill_buffer given[GM_BUFFERS];
        gm_buffer described[GM_BUFFERS];
        gm_operands operands;
        const size_t count = list_buffers(&problem, size, given, described);
        assert_ok(test_bind(&problem, size, given, count, &operands, &test_error));
        for (size_t i = 0; i < count; i++) {
            const gemmill_buffer right = given[i];
            gemmill_buffer wrong[] = {right, right, right, right, right, right};
            wrong[0].data = NULL;
            wrong[1].rows++;
            wrong[2].columns--;
            wrong[3].tag = "another-layout-v1";
            wrong[4].data = described[i].alignment > 1 ? gm_device_pointer((1 << 20) + 1) : NULL;
            wrong[5].column_stride = described[i].strided || right.columns == 1 ? -1 : 2;
            for (size_t way = 0; way < GM_COUNT(wrong); way++) {
                given[i] = wrong[way];
                assert_error(test_bind(&problem, size, given, count, &operands, &test_error),
                             GEMMILL_INVALID, right.name);
            }
            given[i] = right;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_has_its_kernels),
        cmocka_unit_test(the_random_problems_reach_every_operation_format_and_family),
        cmocka_unit_test(every_template_is_sanitized_repeated_and_drawn_at_random),
        cmocka_unit_test(every_target_has_a_kernel_for_each_random_problem),
        cmocka_unit_test(any_buffer_that_is_missing_misshapen_misaligned_or_transposed_is_refused),
    };
    return cmocka_run_group_tests(tests, draw_all, NULL);
}
