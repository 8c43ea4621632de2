/* The reference of prologues: values worked by hand, and gradients against differences. */
#include "tests/support/test.h"

#include <math.h>

#include "reference/prologue.h"

enum { N = 6 };

static void expect_near(double found, double wanted) {
    if (!(fabs(found - wanted) < 1e-7))
        fail_msg("%.12g is not %.12g", found, wanted);
}

TEST(forward_values) {
    double y[2];
    const gm_prologue_row row = {.x = (double[]){1, 7},
                                 .up = (double[]){3, 0},
                                 .weight = (double[]){2, 3},
                                 .bias = (double[]){10, 20},
                                 .y = y};
    gm_reference_prologue(
        &(gm_prologue){.kind = GM_LAYERNORM, .eps = 7, .weight = true, .bias = true}, 2, &row);
    expect_near(y[0], -3.0 / 4 * 2 + 10);
    expect_near(y[1], 3.0 / 4 * 3 + 20);
    gm_reference_prologue(&(gm_prologue){.kind = GM_RMSNORM, .eps = 11}, 2, &row);
    expect_near(y[1], 7.0 / 6);
    gm_reference_prologue(&(gm_prologue){.kind = GM_SWIGLU}, 2, &row);
    expect_near(y[0], 3 * M_E / (M_E + 1));
}

/* Of the sum of y dy, in the direction of one input. */
static double slope(const gm_prologue *prologue, const gm_prologue_row *row, double *input) {
    const double step = 1e-5;
    const double original = *input;
    double rise = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        *input = original + sign * step;
        gm_reference_prologue(prologue, N, row);
        for (int i = 0; i < N; i++)
            rise += sign * row->y[i] * row->dy[i];
    }
    *input = original;
    return rise / (2 * step);
}

TEST(backward_is_the_gradient_of_forward) {
    uint64_t seed = 3;
    for (gm_prologue_kind kind = GM_LAYERNORM; kind < GM_PROLOGUE_KINDS; kind++) {
        double x[N];
        double other[N]; /* up, or the weight */
        double dy[N];
        double y[N];
        double gradients[2 * N] = {0};
        for (int i = 0; i < N; i++) {
            x[i] = (double)test_random(&seed, -200, 300) / 100;
            other[i] = (double)test_random(&seed, -200, 200) / 100;
            dy[i] = (double)test_random(&seed, -200, 200) / 100;
        }
        gm_prologue prologue = {
            .kind = kind, .eps = 0.5F, .weight = kind != GM_SWIGLU, .backward = true};
        gm_prologue_row row = {.x = x,
                               .up = other,
                               .weight = other,
                               .dy = dy,
                               .y = gradients,
                               .dweight = gradients + N};
        gm_reference_prologue(&prologue, kind == GM_SWIGLU ? 2 * N : N, &row);
        prologue.backward = false;
        row.y = y;
        for (int i = 0; i < N; i++) {
            expect_near(gradients[i], slope(&prologue, &row, &x[i]));
            expect_near(gradients[N + i], slope(&prologue, &row, &other[i]));
        }
    }
}

TEST(a_row_weight_scales_swiglu_and_has_a_gradient_even_at_zero) {
    double x[N] = {1, -2, 0.5, 3, -0.25, 2};
    double y[N];
    for (int weight = -2; weight <= 0; weight += 2) {
        double gradients[2 * N];
        double dweight = 0;
        gm_prologue prologue = {.kind = GM_SWIGLU, .row_weight = true, .backward = true};
        gm_prologue_row row = {.x = x,
                               .up = (double[N]){3, 1, -1, 2, 4, 0},
                               .dy = (double[N]){1, 2, 3, -1, -2, 1},
                               .row_weight = weight,
                               .y = gradients,
                               .dweight = &dweight};
        gm_reference_prologue(&prologue, (int64_t)GM_COUNT(gradients), &row);
        prologue.backward = false;
        row.y = y;
        expect_near(dweight, slope(&prologue, &row, &row.row_weight));
        expect_near(gradients[1], slope(&prologue, &row, &x[1]));
        gm_reference_prologue(&prologue, N, &row);
        expect_near(y[0], weight * 3 * M_E / (M_E + 1));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forward_values),
        cmocka_unit_test(backward_is_the_gradient_of_forward),
        cmocka_unit_test(a_row_weight_scales_swiglu_and_has_a_gradient_even_at_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
