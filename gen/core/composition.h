/* What a source is made from: pieces of templates, in order, and the parameters that m4 gives them.
 */
#ifndef GM_COMPOSITION_H
#define GM_COMPOSITION_H

#include "gen/core/launch.h"

enum { GM_MAX_PIECES = 64 };

/* Start it zeroed. */
typedef struct gm_composition {
    int count; /* of the pieces added, which gm_composition_check compares with the limit */
    const char *pieces[GM_MAX_PIECES]; /* paths below templates/, without ".cu.m4" */
    gm_text parameters;
    const char *prefix; /* of the names that are defined meanwhile, or NULL */
} gm_composition;

/* Appends pieces, but for those that are NULL or there already. */
void gm_use_pieces(gm_composition *composition, const char *const *pieces, size_t count);
#define GM_USE(composition, ...)                                                                   \
    gm_use_pieces(composition, (const char *const[]){__VA_ARGS__},                                 \
                  sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

typedef struct gm_parameter {
    const char *name; /* without GM_ */
    int value;
} gm_parameter;

/* m4 expands a value, so it must come from gemmill's own tables. */
void gm_define_number(gm_composition *composition, const char *name, int64_t value);
void gm_define_numbers(gm_composition *composition, const gm_parameter *parameters, size_t count);
void gm_define_text(gm_composition *composition, const char *name, const char *value);

/* Only integers reach m4, so a float goes as its bits. */
void gm_define_float_bits(gm_composition *composition, const char *name, float value);

/* Defines text that was built up, which it frees. */
void gm_define_built(gm_composition *composition, const char *name, gm_text *value);

/* A list for GM_FOR_EACH, of the items that are not NULL. Commas separate an item's fields. */
void gm_define_list(gm_composition *composition, const char *name, const char *const *items,
                    size_t count);
#define GM_DEFINE_LIST(composition, name, ...)                                                     \
    gm_define_list(composition, name, (const char *const[]){__VA_ARGS__},                          \
                   sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

/* Begins with the target's primitives. It defines what they ask: CUDA, SM and DEPENDENT_LAUNCH; and
 * of the kernel's wide element, OUT_BYTES, OUT_PTX and OUT_IS_BF16. */
void gm_use_target(gm_composition *composition, const gm_gpu *gpu, const gm_element *wide);

/* Defines what the piece prelude/params asks. */
void gm_define_params(gm_composition *composition, const gm_launch *launch);

gemmill_status gm_composition_check(const gm_composition *composition, gemmill_error *error);
uint64_t gm_composition_hash(const gm_composition *composition);

static inline void gm_composition_free(gm_composition *composition) {
    gm_text_free(&composition->parameters);
}

#endif
