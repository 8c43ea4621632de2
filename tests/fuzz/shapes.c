/* A file of shapes, for each kind of list. */
#include <jansson.h>
#include <string.h>

#include "cli/input/shape_list.h"
#include "tests/fuzz/fuzz.h"

static void check_item(const gm_named_shape *item, gm_shape_kind kind) {
    gm_shape shape;
    require_ok(gm_shape_parse_axes(gm_shape_text(&item->shape).text, gm_kind_axes(kind), &shape,
                                   &fuzz_error));
    require(item->experts.count >= 0 && item->experts.count <= GM_MAX_GROUPS);
    require(item->experts.top_k >= 0 && item->experts.top_k <= GM_MAX_GROUPS);
    json_t *name = json_string(item->name ? item->name : "");
    require_that(name, "a name is not UTF-8");
    json_decref(name);
}

/* The clean file of those shapes gives the same list. */
static void check_clean_file(const gm_shape_list *list) {
    gm_text clean = {0};
    for (size_t i = 0; i < list->count; i++)
        gm_text_printf(&clean, "%s\n", gm_shape_text(&list->items[i].shape).text);
    gm_shape_list again = {.kind = list->kind};
    require_ok(gm_shape_list_add_file(&again, fuzz_file(clean.data, clean.size), &fuzz_error));
    require(again.count == list->count);
    for (size_t i = 0; i < list->count; i++)
        require_same(gm_shape_text(&list->items[i].shape).text,
                     gm_shape_text(&again.items[i].shape).text);
    gm_shape_list_free(&again);
    gm_text_free(&clean);
}

void fuzz_shapes(const char *text, size_t size) {
    for (gm_shape_kind kind = GM_GEMMS; kind <= GM_ACTIVATIONS; kind++) {
        gm_shape_list list = {.kind = kind};
        if (accepted(gm_shape_list_add_file(&list, fuzz_file(text, size), &fuzz_error))) {
            require(list.count > 0);
            for (size_t i = 0; i < list.count; i++)
                check_item(&list.items[i], kind);
            check_clean_file(&list);
        }
        gm_shape_list_free(&list);
    }
}
