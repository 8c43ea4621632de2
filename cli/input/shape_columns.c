#include "cli/input/shape_columns.h"

#include <string.h>

#include "cli/input/shape_cell.h"

enum { MAX_NAMES = 8 };

/* The first is the column's own name. */
typedef const char *column_names[GM_SHAPE_COLUMNS][MAX_NAMES];

#define GROUPS                                                                                     \
    { "groups", "num_groups", "experts", "num_experts" }

static const column_names of_gemms = {{"m"},    {"n"},  {"k"},       {"shape", "mxnxk"},
                                      {"name"}, GROUPS, {"grouping"}};

static const column_names of_matrices = {
    {"rows"}, {"cols", "columns"}, {NULL}, {"shape", "rowsxcols"}, {"name"}, GROUPS, {"grouping"}};

static const column_names of_expert_layers = {
    {"tokens", "t", "num_tokens"},
    {"hidden", "h", "hidden_size"},
    {"width", "i", "intermediate", "intermediate_size", "moe_intermediate_size"},
    {"shape", "tokensxhxi"},
    {"name"},
    {"experts", "e", "num_experts", "num_local_experts", "n_routed_experts", "groups"},
    {NULL},
    {"top_k", "k", "num_experts_per_tok"}};

static const char *const *names_of(gm_shape_kind kind, int column) {
    return kind == GM_GEMMS           ? of_gemms[column]
           : kind == GM_EXPERT_LAYERS ? of_expert_layers[column]
                                      : of_matrices[column];
}

const char *gm_shape_column_name(gm_shape_kind kind, int column) {
    return names_of(kind, column)[0];
}

/* Between the words of a name, a label may have a space, a hyphen, an underscore or nothing. */
static bool spells(const char *label, const char *name) {
    for (; *name; name++) {
        if (*name == '_')
            label += *label && strchr("_- ", *label);
        else if (*label++ != *name)
            return false;
    }
    return !*label;
}

int gm_shape_column_of(gm_shape_kind kind, const char *cell) {
    const gm_cell label = gm_cell_value(cell);
    for (int column = 0; column < GM_SHAPE_COLUMNS; column++)
        for (const char *const *name = names_of(kind, column); *name; name++)
            if (spells(label.text, *name))
                return column;
    return GM_SHAPE_COLUMNS;
}

const char *gm_kind_pattern(gm_shape_kind kind) {
    return kind == GM_EXPERT_LAYERS ? "TOKENSxHxI" : gm_shape_pattern(gm_kind_axes(kind));
}
