/* The linear layers of a Hugging Face model, as one of several GPUs has them. Projections that read
 * the same input are fused, and are divided among GPUs, as servers do it. */
#ifndef GM_MODEL_H
#define GM_MODEL_H

#include "cli/input/model/family.h"
#include "cli/input/shape_list.h"
#include "cli/json.h"

enum { GM_MAX_MODEL_LAYERS = 20, GM_MAX_DEPTH = 10000 };

typedef struct gm_model {
    const json_t *top, *text; /* the config, and its language model's part, which may be NULL */
    gm_model_family family;
    int64_t sizes[GM_MODEL_KEYS]; /* 0 for a key that the family does not read */
    int tensor_ranks, expert_ranks;
    gm_linear layers[GM_MAX_MODEL_LAYERS];
    int layer_count;
    char defaulted[768]; /* the keys that took a default */
} gm_model;

/* Reads the config, and lists its layers. Close the model whatever the outcome. */
gemmill_status gm_model_open(gm_model *model, const gm_model_request *request,
                             gemmill_warning_handler *warn, void *user, gemmill_error *error);
void gm_model_close(gm_model *model);

/* Finds the family and the sizes, given `top`. */
gemmill_status gm_model_read_config(gm_model *model, gemmill_error *error);

/* The list that `key` has, or NULL if it is absent or null. It must cover every layer. */
gemmill_status gm_model_layer_list(const gm_model *model, const char *key, const json_t **list,
                                   gemmill_error *error);

/* How many layers such a list gives that type. */
int64_t gm_model_count_type(const gm_model *model, const json_t *list, const char *type);

/* One tensor-parallel GPU's part of the size that `key` has. */
gemmill_status gm_model_split(const gm_model *model, gm_model_key key, int64_t *part,
                              gemmill_error *error);

/* The product of two sizes. One that is too large for a dimension stays so, and cannot overflow. */
static inline int64_t gm_size_product(int64_t a, int64_t b) {
    const int64_t too_large = (int64_t)GM_MAX_EXTENT + 1;
    return gm_min(gm_min(a, too_large) * gm_min(b, too_large), too_large);
}

static inline void gm_model_add(gm_model *model, const char *name, int64_t n, int64_t k) {
    model->layers[model->layer_count++] = (gm_linear){name, n, k, {0}};
}

/* Each adds the projections of every kind of layer that the model has. */
gemmill_status gm_model_add_attention(gm_model *model, gemmill_error *error);
gemmill_status gm_model_add_feed_forward(gm_model *model, gemmill_error *error);

/* The gated activation of its MLPs. */
gemmill_status gm_model_gate(const gm_model *model, const char **gate, gemmill_error *error);

/* Gives the list the keys that the operation `moe` has for the model's experts. */
gemmill_status gm_model_layer_keys(const gm_model *model, gm_shape_list *list,
                                   gemmill_error *error);

#endif
