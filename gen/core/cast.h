/* A cast between a wide matrix and a scaled format: its options, and the shapes of its results. */
#ifndef GM_CAST_H
#define GM_CAST_H

#include "gen/core/format.h"

/* How an MX block's largest magnitude becomes a power of two. */
typedef enum gm_rounding { GM_RCEIL, GM_FLOOR, GM_CEIL, GM_EVEN, GM_ROUNDINGS } gm_rounding;

typedef enum gm_scale_layout {
    GM_PLAIN_SCALES,
    GM_BLOCKED_SCALES,
    GM_SCALE_LAYOUTS
} gm_scale_layout;

/* Blocked scales lie in tiles of this many, padded with zeros. */
enum { GM_SCALE_TILE_ROWS = 128, GM_SCALE_TILE_COLUMNS = 4 };

/* GM_COLUMNWISE is the cast of the matrix's transpose, written row-major. */
typedef enum gm_orientation { GM_ROWWISE, GM_COLUMNWISE, GM_ORIENTATIONS } gm_orientation;

typedef struct gm_cast {
    const gm_element *wide;  /* what is read or, by the inverse, written */
    const gm_format *format; /* unscaled only after a prologue, or for stored 2:4 weights */
    gm_rounding rounding;
    bool pow2;
    float scale_ub;   /* the cap on a largest magnitude, or 0 */
    bool given_scale; /* the scale is an input, and the largest magnitude an output */
    gm_scale_layout scale_layout;
    bool transpose, both;
    bool inverse; /* from codes and scales back to the wide matrix */
    int gather;   /* unless 0, x has one row for so many, and `sources` says which each is */
} gm_cast;

extern const char *const gm_rounding_names[GM_ROUNDINGS];
extern const char *const gm_scale_layout_names[GM_SCALE_LAYOUTS];

static inline bool gm_cast_asks_for(const gm_cast *cast, gm_orientation orientation) {
    return cast->both || cast->transpose == (orientation == GM_COLUMNWISE);
}

/* Whether that orientation has codes and scales. */
static inline bool gm_cast_has(const gm_cast *cast, gm_orientation orientation) {
    return cast->format->scale && gm_cast_asks_for(cast, orientation);
}

typedef struct gm_cast_shape {
    int64_t rows, columns;             /* of the codes */
    int64_t row_bytes;                 /* of the codes */
    int64_t scale_rows, scale_columns; /* without padding */
    int64_t scale_bytes;               /* with padding */
} gm_cast_shape;

/* One orientation's codes and scales, for a wide matrix of `rows` by `columns`. */
gm_cast_shape gm_cast_shape_of(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                               int64_t columns);

#endif
