/* What the names and types of a checkpoint's tensors tell of each other. */
#ifndef GM_INVENTORY_H
#define GM_INVENTORY_H

#include "cli/commands/quantize/safetensors.h"

/* A tensor's module is its name up to the last dot. Start it zeroed. */
typedef struct gm_inventory {
    json_t *names;           /* each with whether its type could hold codes */
    json_t *integer_modules; /* those with integers that are no mask or index */
    json_t *stacks;          /* the shapes of the 3-D tensors that a cast can read */
    bool has_layers;         /* it is a model's state, as a name that ends in .weight shows */
    bool has_bare_scales;    /* some name has "scale" and no dot */
} gm_inventory;

/* Every tensor is added before the first question. A failure shows in gm_json_status(). */
void gm_inventory_add(gm_inventory *inventory, const gm_stored_tensor *tensor);

/* Whether there is a tensor whose name has `other` in place of this one's `ending`. */
bool gm_has_sibling(const gm_inventory *inventory, const char *name, const char *ending,
                    const char *other);

/* That tensor's shape, if it is 3-D and a cast can read it; or NULL. */
const json_t *gm_sibling_stack(const gm_inventory *inventory, const char *name, const char *ending,
                               const char *other);

/* Whether the tensor holds some quantizer's codes, or the scales that go with them. */
bool gm_holds_codes(const gm_inventory *inventory, const gm_stored_tensor *tensor);
bool gm_holds_scales(const gm_inventory *inventory, const gm_stored_tensor *tensor);

void gm_inventory_free(gm_inventory *inventory);

#endif
