/* The C file and header of an export, built up a kernel at a time from templates/export/. */
#ifndef GM_EXPORT_PACKAGE_H
#define GM_EXPORT_PACKAGE_H

#include "gen/core/source.h"

/* Its kernels differ only in shape and config. */
typedef struct gm_package {
    const char *name;
    gm_templates templates;
    int count;
    gm_kernel first;
    bool has_tensor_maps;
    gm_text kernels; /* their launch descriptions, as C */
    gm_text images;  /* their binaries, as C */
    /* Lists for m4. */
    gm_text indices, routes, shapes;
} gm_package;

/* `name` is an identifier, and must outlive the package. */
gemmill_status gm_package_open(gm_package *package, const char *name, gemmill_error *error);

/* Kernels are numbered from 1, in the order in which they are added. */
gemmill_status gm_package_add_kernel(gm_package *package, int number, const gm_kernel *kernel,
                                     const gm_text *image, gemmill_error *error);

/* Has a kernel serve a shape. A launch takes the first route that it has the buffers for. */
void gm_package_add_route(gm_package *package, int number, const gm_kernel *kernel,
                          const gm_shape *shape);

/* Lists, in the header, a shape that routes make up. A kernel must have been added. */
void gm_package_add_shape(gm_package *package, const gm_shape *shape);

/* The caller frees both texts, whatever the outcome. */
gemmill_status gm_package_print(const gm_package *package, const char *title, gm_text *header,
                                gm_text *source, gemmill_error *error);

/* Its first half. */
gemmill_status gm_package_print_header(const gm_package *package, const char *title,
                                       gm_text *header, gemmill_error *error);

/* Appends a piece, given the extents as parameters and as arguments. It frees the composition. */
gemmill_status gm_package_expand(const gm_package *package, gm_composition *composition,
                                 gm_text *out, gemmill_error *error);

/* A buffer's name as a member of a struct, such as a_scale. */
gm_label gm_member_name(gm_buffer_id id);

void gm_package_free(gm_package *package);

#endif
