/* A model's config.json, as `--model` reads it. */
#include "cli/input/model/converted.h"
#include "gen/operations.h"
#include "tests/fuzz/fuzz.h"

static void check_note(const char *note, void *user) {
    (void)user;
    require(*note);
}

static void check_list(const gm_shape_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const gm_named_shape *item = &list->items[i];
        require(item->name);
        require(item->experts.count >= 0 && item->experts.count <= GM_MAX_GROUPS);
        require(item->experts.top_k >= 0);
        for (int axis = 0; axis < gm_shape_axes(&item->shape); axis++)
            require(item->shape.axis[axis].high >= 1 &&
                    item->shape.axis[axis].high <= GM_MAX_EXTENT);
    }
}

void fuzz_model(const char *text, size_t size) {
    /* Every way of dividing a model takes its turn, by the size of the input. */
    const gm_model_request request = {fuzz_file(text, size), "1..16", 1 << size % 3,
                                      1 << size / 3 % 2};
    for (gm_shape_kind kind = GM_GEMMS; kind <= GM_WEIGHTS; kind++) {
        gm_shape_list list = {.kind = kind};
        const bool read =
            accepted(gm_shape_list_add_model(&list, &request, check_note, NULL, &fuzz_error));
        require(!read || list.count > 0);
        check_list(&list);
        gm_shape_list_free(&list);
        if (!read && kind == GM_GEMMS)
            return;
    }
    const gm_model_request whole = {request.path, request.tokens, 1, 1};
    gm_shape_list list = {0};
    if (accepted(gm_shape_list_add_converted(&list, &whole, (gm_converted){0}, check_note, NULL,
                                             &fuzz_error)))
        require(list.count > 0 && list.items->problem);
    check_list(&list);
    gm_shape_list_free(&list);
}
