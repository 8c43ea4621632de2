#include "cli/commands/quantize/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "cli/commands/quantize/io.h"

/* How the names of codes and of their scales end, here and in other quantizers' files. */
static const struct {
    const char *codes, *scales;
} pairings[] = {
    {"", "_scale"},         {"", "_scale_inv"},    {"", ".absmax"},      {"_packed", "_scale"},
    {"_blocks", "_scales"}, {"qweight", "scales"}, {"weight", "scales"}, {"weight", "SCB"},
};

/* How the names end of the integers that models keep beside their weights. */
static const char *const bookkeeping[] = {"bias", "mask", "ids", "idx", "index", "indices"};

static const char *last_part(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static size_t module_length(const char *name) {
    return (size_t)(last_part(name) - name);
}

static bool may_be_integer_codes(const gm_stored_tensor *tensor) {
    const gm_dtype *dtype = tensor->dtype;
    const char *last = last_part(tensor->name);
    for (size_t i = 0; i < GM_COUNT(bookkeeping); i++)
        if (gm_ends_with(last, bookkeeping[i]))
            return false;
    if (!strchr("IU", dtype->name[0]))
        return false;
    if (strstr(last, "weight"))
        return tensor->rank > 0;
    return dtype->bits < 64 && tensor->rank >= (dtype->bits == 8 ? 1 : 2);
}

void gm_inventory_add(gm_inventory *inventory, const gm_stored_tensor *tensor) {
    if (!inventory->names)
        inventory->names = json_object();
    if (!inventory->integer_modules)
        inventory->integer_modules = json_object();
    if (!inventory->stacks)
        inventory->stacks = json_object();
    const char *name = tensor->name;
    if (tensor->rank == 3 && gm_is_wide(tensor->dtype) && tensor->bytes > 0)
        gm_json_set(inventory->stacks, name,
                    json_pack("[I,I,I]", (json_int_t)tensor->shape[0], (json_int_t)tensor->shape[1],
                              (json_int_t)tensor->shape[2]));
    inventory->has_layers |= gm_ends_with(name, ".weight");
    inventory->has_bare_scales |= !module_length(name) && strstr(name, "scale");
    const bool narrow = !tensor->dtype->floating || tensor->dtype->bits <= 8;
    gm_json_set(inventory->names, name, json_boolean(narrow));
    if (!may_be_integer_codes(tensor))
        return;
    char *module = strndup(name, module_length(name));
    gm_json_set(inventory->integer_modules, module, json_true());
    free(module);
}

/* The member of `noted` whose key is the name with `other` in place of `ending`, or NULL. */
static const json_t *look_up(const json_t *noted, const char *name, const char *ending,
                             const char *other) {
    if (!gm_ends_with(name, ending))
        return NULL;
    gm_text key = {0};
    gm_text_printf(&key, "%.*s%s", (int)(strlen(name) - strlen(ending)), name, other);
    if (key.failed)
        gm_json_fail();
    const json_t *member = json_object_get(noted, key.data);
    gm_text_free(&key);
    return member;
}

bool gm_has_sibling(const gm_inventory *inventory, const char *name, const char *ending,
                    const char *other) {
    return look_up(inventory->names, name, ending, other) != NULL;
}

const json_t *gm_sibling_stack(const gm_inventory *inventory, const char *name, const char *ending,
                               const char *other) {
    return look_up(inventory->stacks, name, ending, other);
}

/* Such a module has integers in place of a floating weight, whatever it calls its scales. */
static bool is_in_quantized_module(const gm_inventory *inventory, const char *name) {
    return look_up(inventory->integer_modules, name, last_part(name), "") &&
           !json_is_false(look_up(inventory->names, name, last_part(name), "weight")) &&
           (module_length(name) || inventory->has_bare_scales || strstr(name, "weight"));
}

bool gm_holds_codes(const gm_inventory *inventory, const gm_stored_tensor *tensor) {
    const char *name = tensor->name;
    /* The kept values of 2:4 weights may be as wide as any other. */
    if (tensor->dtype->floating)
        return tensor->dtype->bits <= 8 ||
               (tensor->rank >= 2 && json_is_true(look_up(inventory->names, name, "", "_indices")));
    for (size_t i = 0; i < GM_COUNT(pairings); i++)
        if (look_up(inventory->names, name, pairings[i].codes, pairings[i].scales))
            return true;
    return may_be_integer_codes(tensor) && is_in_quantized_module(inventory, name);
}

bool gm_holds_scales(const gm_inventory *inventory, const gm_stored_tensor *tensor) {
    for (size_t i = 0; i < GM_COUNT(pairings); i++)
        if (json_is_true(
                look_up(inventory->names, tensor->name, pairings[i].scales, pairings[i].codes)))
            return true;
    return gm_is_wide(tensor->dtype) && tensor->rank == 2 && module_length(tensor->name) &&
           is_in_quantized_module(inventory, tensor->name);
}

void gm_inventory_free(gm_inventory *inventory) {
    json_decref(inventory->names);
    json_decref(inventory->stacks);
    json_decref(inventory->integer_modules);
}
