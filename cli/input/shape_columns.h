/* The columns of a table of shapes, and what people call them. */
#ifndef GM_SHAPE_COLUMNS_H
#define GM_SHAPE_COLUMNS_H

#include "cli/input/shape_list.h"

/* Before these come the axes. */
enum {
    GM_SHAPE_COLUMN = GM_AXES,
    GM_NAME_COLUMN,
    GM_GROUPS_COLUMN, /* or experts */
    GM_GROUPING_COLUMN,
    GM_TOP_K_COLUMN,
    GM_SHAPE_COLUMNS
};

/* As results spell it, or NULL if that kind of list has no such column. */
const char *gm_shape_column_name(gm_shape_kind kind, int column);

/* The column that a header's cell names, or GM_SHAPE_COLUMNS. */
int gm_shape_column_of(gm_shape_kind kind, const char *cell);

/* Such as "MxNxK". */
const char *gm_kind_pattern(gm_shape_kind kind);

#endif
