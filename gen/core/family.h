/* A kernel family: a row that lists its configs, and turns one into a source and its launch. */
#ifndef GM_FAMILY_H
#define GM_FAMILY_H

#include "gen/core/composition.h"
#include "gen/core/config.h"
#include "gen/core/launch.h"

/* All that determines one kernel and its launch. */
typedef struct gm_kernel {
    gm_problem problem;
    gm_gpu gpu;
    gm_config config;
} gm_kernel;

/* A config's predicted microseconds. */
typedef struct gm_prediction {
    double mean;           /* over the problem's ranges */
    const double *samples; /* at each of the search's samples */
    int sample_count;
} gm_prediction;

/* Receives a valid config. */
typedef void gm_config_visitor(const gm_config *config, const gm_prediction *prediction,
                               void *user);

/* Every family has these keys, unless it has a single config. */
enum { GM_COMMON_KEYS = 1 << GM_KEY_FAMILY | 1 << GM_KEY_SCHEDULE | 1 << GM_KEY_GROUP };

/* A family gets a problem as the user wrote it, with its target set, and lowers it itself. */
struct gm_family {
    const char *name;
    const gm_operation *const *operations; /* that it has kernels for, ended by NULL */
    unsigned keys;  /* bit k is set if its configs have key k; the other keys stay zero */
    bool ping_pong; /* whether it has that schedule */
    /* NULL if it takes every problem of its operations. */
    gemmill_status (*accepts)(const gm_problem *problem, const gm_gpu *gpu, gemmill_error *error);
    /* Visits the configs worth trying that agree with the pins. If there is none, says why. NULL
     * if it has a single config, which is taken to run at the roofline. A config that is valid for
     * a range of M must be so for the whole of its bands, since plans choose for those. */
    gemmill_status (*search)(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                             gm_config_visitor *visit, void *user, gemmill_error *error);
    /* What that config needs, or if it is NULL the most that any does. NULL if none needs any. */
    void (*workspace)(const gm_problem *problem, const gm_config *config, gm_workspace *workspace);
    /* These two take only configs that `search` visited. Ranges of M that give the same composition
     * share a loaded kernel, so they must give the same launch. */
    void (*compose)(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition);
    void (*launch)(const gm_kernel *kernel, gm_launch *launch);
};

static inline bool gm_family_has_key(const gm_family *family, int key) {
    return family->keys >> key & 1;
}

bool gm_family_serves(const gm_family *family, const gm_operation *operation);

/* Refuses a problem that the family has no kernel for on that GPU, and says why. */
gemmill_status gm_family_accepts(const gm_family *family, const gm_problem *problem,
                                 const gm_gpu *gpu, gemmill_error *error);

/* How many parts the config's workspace has: 0 if it needs none. The problem has its target. */
int gm_workspace_parts(const gm_problem *problem, const gm_config *config);
int gm_kernel_workspace_parts(const gm_kernel *kernel);

gemmill_status gm_kernel_launch(const gm_kernel *kernel, gm_launch *launch, gemmill_error *error);

/* With the Params of its launch. The caller checks the composition, and frees it. */
gm_composition gm_kernel_compose(const gm_kernel *kernel, const gm_launch *launch);

/* A hash of the composition. Ranges of M with one config and one variant have the same source. */
gemmill_status gm_kernel_variant(const gm_kernel *kernel, uint64_t *variant, gemmill_error *error);

#endif
