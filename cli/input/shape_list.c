#include "cli/input/shape_list.h"

#include <stdlib.h>
#include <string.h>

#include "gen/core/text.h"

gemmill_status gm_shape_list_add(gm_shape_list *list, const char *name, const gm_shape *shape,
                                 gm_experts experts, gemmill_error *error) {
    /* Copied first, since `shape` may be one of the items that are about to move. */
    gm_named_shape item = {.shape = *shape, .experts = experts};
    if (list->count >= GM_MAX_SHAPES)
        return gm_invalid(error, "a list holds at most %d shapes", GM_MAX_SHAPES);
    gm_named_shape *items = gm_grow(list->items, list->count, sizeof *items);
    if (items)
        list->items = items;
    if (!items || (name && *name && !(item.name = strdup(name))))
        return gm_no_memory(error);
    list->items[list->count++] = item;
    if (!list->first_grouped.count && experts.count)
        list->first_grouped = experts;
    return GEMMILL_OK;
}

gemmill_status gm_shape_list_add_linear(gm_shape_list *list, gm_extent tokens,
                                        const gm_linear *layer, gemmill_error *error) {
    gm_experts experts = layer->experts;
    const bool as_one_matrix = list->kind == GM_ACTIVATIONS && list->ungrouped;
    const int each =
        (int)gm_max(1, as_one_matrix && !experts.top_k ? experts.count : experts.top_k);
    if (tokens.high > GM_MAX_EXTENT / each)
        return gm_invalid(error, "%s has %d rows for each token, so it takes at most %d tokens",
                          layer->name, each, GM_MAX_EXTENT / each);
    const gm_extent rows = {tokens.low * each, tokens.high * each, tokens.ranged};
    const gm_extent n = {layer->n, layer->n, false};
    const gm_extent k = {layer->k, layer->k, false};
    gm_shape shape = {{rows, n, k}};
    if (list->kind != GM_GEMMS) {
        shape = gm_empty_shape(GM_MATRIX_AXES);
        shape.axis[GM_M] = list->kind == GM_WEIGHTS ? n : rows;
        shape.axis[GM_N] = k;
    }
    experts.top_k = 0;
    if (experts.count && list->kind == GM_WEIGHTS)
        experts.grouping = "batched";
    return gm_shape_list_add(list, layer->name, &shape, as_one_matrix ? (gm_experts){0} : experts,
                             error);
}

gemmill_status gm_shape_list_add_expert_layer(gm_shape_list *list, const char *name,
                                              gm_extent tokens, const gm_linear *down,
                                              gemmill_error *error) {
    gm_shape shape = gm_shape_of((gm_size){{0, down->n, down->k}});
    shape.axis[GM_M] = tokens;
    return gm_shape_list_add(list, name, &shape, down->experts, error);
}

void gm_shape_list_set_key(gm_shape_list *list, const char *name, const char *value) {
    struct gm_list_key *key = &list->keys[list->key_count++];
    *key = (struct gm_list_key){name, {""}};
    gm_append(key->value.text, sizeof key->value.text, "%s", value);
}

void gm_named_shape_free(gm_named_shape *item) {
    free(item->name);
    free(item->problem);
}

void gm_shape_list_free(gm_shape_list *list) {
    for (size_t i = 0; i < list->count; i++)
        gm_named_shape_free(&list->items[i]);
    free(list->items);
    *list = (gm_shape_list){0};
}
