/* The cost models' predictions for many points at once. fit.py loads this as a library, linked with
 * a copy of one family's model whose constants it can change. */
#include "gen/choose.h"
#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"

enum { MAX_POINTS = 1 << 17 };

typedef struct point {
    gm_kernel kernel;
    gm_size size;
    gm_lowering gemm;
    gm_hopper_layout hopper;
    gm_portable_layout portable;
} point;

static point points[MAX_POINTS];
static int count;

/* Returns whether the point is valid, and so was added. */
bool add_point(const char *gpu_name, const char *problem_text, int m, const char *config_text);
void predict(double *microseconds);

bool add_point(const char *gpu_name, const char *problem_text, int m, const char *config_text) {
    gm_gpu gpu;
    gm_problem problem;
    gm_pins pins;
    point *self = &points[count];
    if (count == MAX_POINTS || gm_gpu_find(gpu_name, &gpu, NULL) != GEMMILL_OK ||
        gm_problem_parse(problem_text, &problem, NULL) != GEMMILL_OK ||
        gm_pins_parse(config_text, &pins, NULL) != GEMMILL_OK ||
        gm_choose(&problem, &gpu, &pins, &self->kernel, NULL) != GEMMILL_OK)
        return false;
    const gm_config *config = &self->kernel.config;
    self->kernel.problem = gm_problem_on(&problem, &gpu);
    self->size = gm_shape_largest(&problem.shape);
    self->size.axis[GM_M] = m;
    if (config->family == &gm_hopper_family) {
        self->gemm = gm_hopper_lower(&self->kernel.problem);
        gm_hopper_lay_out_tile(&self->gemm, config, &self->hopper, NULL);
        gm_hopper_lay_out_memory(&self->gemm, &gpu, config, &self->hopper, NULL);
    } else {
        self->gemm = gm_portable_lower(&self->kernel.problem);
        gm_portable_lay_out_tile(&self->gemm, &gpu, config, &self->portable, NULL);
        gm_portable_lay_out_stages(&gpu, config, &self->portable, NULL);
    }
    count++;
    return true;
}

void predict(double *microseconds) {
    for (const point *each = points; each < points + count; each++) {
        const gm_kernel *kernel = &each->kernel;
        *microseconds++ = kernel->config.family == &gm_hopper_family
                              ? gm_hopper_predict(&each->gemm, &kernel->gpu, &kernel->config,
                                                  &each->hopper, each->size)
                              : gm_portable_predict(&each->gemm, &kernel->gpu, &kernel->config,
                                                    &each->portable, each->size);
    }
}
