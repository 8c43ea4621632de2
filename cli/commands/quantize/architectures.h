/* What transformers does to a model's tensors as it loads them, which their names do not tell. */
#ifndef GM_ARCHITECTURES_H
#define GM_ARCHITECTURES_H

#include <jansson.h>
#include <stdbool.h>

typedef enum gm_trait {
    GM_NOT_LINEAR,     /* its layers are not nn.Linear, as GPT-2's Conv1D is not */
    GM_RESHAPES,       /* it splits, joins, ties or widens layers, and their scales do not follow */
    GM_RENAMES_LAYERS, /* so an ignore list cannot name single layers */
    GM_STACKS_EXPERTS, /* it stacks experts that are stored one by one, with gate_proj and so on */
    GM_STACKS_W1_W3_W2,   /* the same, with those names for gate, up and down */
    GM_INTERLEAVES_GATES, /* in its stacked experts, gate and up alternate */
    GM_TRAITS
} gm_trait;

/* The model type in `config`, or in one nested in it, that has the trait; or NULL. */
const char *gm_type_with(const json_t *config, gm_trait trait);

/* Whether it may give any layer another name, if only by its prefix. */
bool gm_may_rename(const json_t *config);

/* A pattern for the model's linear layers that files leave out or call otherwise, or NULL. The head
 * that most models call lm_head needs none. */
const char *gm_unlisted_layers(const json_t *config);

#endif
