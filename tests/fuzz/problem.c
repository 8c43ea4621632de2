/* A problem's text, as far as its tensors and its workspace. */
#include <string.h>

#include "gen/operations.h"
#include "runtime/tuning.h"
#include "tests/fuzz/fuzz.h"

static void check_tensors(const gm_problem *problem) {
    const gm_tensors tensors = gm_problem_tensors(problem);
    bool writes = false;
    for (int i = 0; i < tensors.count; i++) {
        const gm_tensor *tensor = &tensors.items[i];
        require(i == 0 || tensor->id > tensor[-1].id);
        require(tensor->element && tensor->alignment > 0);
        const gm_buffer least = gm_tensor_at(tensor, gm_shape_smallest(&problem->shape));
        const gm_buffer most = gm_tensor_at(tensor, gm_shape_largest(&problem->shape));
        require(0 <= least.rows && least.rows <= most.rows);
        require(0 <= least.columns && least.columns <= most.columns);
        /* A size may stop growing where no memory is as large, but may not wrap around. */
        require((double)gm_buffer_bytes(&most) >=
                gm_smaller(0.999 * gm_dense_bytes(&most), 0x1p62));
        require(gm_buffer_bytes(&most) <= INT64_MAX);
        writes |= tensor->written;
    }
    require(writes);
}

static void check_workspace(const gm_problem *problem) {
    const gm_size least = gm_shape_smallest(&problem->shape);
    const gm_size most = gm_shape_largest(&problem->shape);
    require(gm_operands_describe(problem, least).buffers[GM_WORKSPACE].columns >= 0);
    require(gm_operands_describe(problem, most).buffers[GM_WORKSPACE].columns >= 0);
}

/* The text leaves out no key that makes a difference to the buffers. */
static void check_same_tensors(const gm_problem *problem, const gm_problem *again) {
    const gm_tensors ours = gm_problem_tensors(problem);
    const gm_tensors theirs = gm_problem_tensors(again);
    require(ours.count == theirs.count);
    for (int i = 0; i < ours.count; i++) {
        const gm_tensor *a = &ours.items[i];
        const gm_tensor *b = &theirs.items[i];
        require(a->id == b->id && a->element == b->element && a->layout == b->layout);
        require(a->alignment == b->alignment);
        require(memcmp(&a->rows, &b->rows, sizeof a->rows) == 0);
        require(memcmp(&a->columns, &b->columns, sizeof a->columns) == 0);
    }
}

/* A tuning table's spelling of it means the same problem. But a table spells it for any M, where
 * a transpose's rows have no alignment to lose, so `align` may be left out. */
static void check_table_key(gm_problem problem) {
    const gm_label key = gm_tuning_problem(&problem);
    const gm_tuning_entry entry = {.problem = key.text, .m = problem.shape.axis[GM_M]};
    gm_problem stored;
    require_ok(gm_tuning_entry_problem(&entry, &stored, &fuzz_error));
    require_same(key.text, gm_tuning_problem(&stored).text);
    problem.align = stored.align;
    require_same(gm_problem_key(&problem).text, gm_problem_key(&stored).text);
}

void fuzz_problem(const char *text, size_t size) {
    (void)size;
    gm_problem problem;
    if (!accepted(gm_problem_parse(text, &problem, &fuzz_error)))
        return;
    const gm_long_label canonical = gm_problem_text(&problem);
    gm_problem again;
    require_ok(gm_problem_parse(canonical.text, &again, &fuzz_error));
    require_same(canonical.text, gm_problem_text(&again).text);
    require(!strpbrk(gm_problem_file_name(&problem).text, "/ '\"\n"));
    check_table_key(problem);
    static const char *const gpus[] = {"h100", "a100", "mi300x"};
    for (size_t i = 0; i < GM_COUNT(gpus); i++) {
        gm_gpu gpu;
        require_ok(gm_gpu_find(gpus[i], &gpu, &fuzz_error));
        const gm_problem aimed = gm_problem_on(&problem, &gpu);
        const gm_problem aimed_again = gm_problem_on(&again, &gpu);
        check_tensors(&aimed);
        check_same_tensors(&aimed, &aimed_again);
        check_workspace(&aimed);
    }
}
