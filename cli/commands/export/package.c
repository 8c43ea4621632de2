/* Hands m4 the tensors and the launch descriptions as lists. The user's names, the title and the
 * binaries never reach m4: the templates have placeholders, such as NAME, which are replaced in
 * what they expand to. */
#include "cli/commands/export/package.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/operation.h"

enum { BYTES_A_LINE = 24 };

gemmill_status gm_package_expand(const gm_package *package, gm_composition *composition,
                                 gm_text *out, gemmill_error *error) {
    const int axes = gm_shape_axes(&package->first.problem.shape);
    gm_text parameters = {0};
    gm_text arguments = {0};
    for (int axis = 0; axis < axes; axis++) {
        gm_text_printf(&parameters, "%sint64_t %s", axis ? ", " : "", gm_axis_name(axes, axis));
        gm_text_printf(&arguments, "%s%s", axis ? ", " : "", gm_axis_name(axes, axis));
    }
    gm_define_built(composition, "EXTENT_PARAMETERS", &parameters);
    gm_define_built(composition, "EXTENTS", &arguments);
    gm_define_text(composition, "FIRST_EXTENT", gm_axis_name(axes, GM_M));

    gm_text expansion = {0};
    GM_TRY(gm_expand_whole(&package->templates, composition, &expansion, error));
    gm_fill_placeholders(&package->first.problem, package->name, expansion.data, out);
    gm_text_free(&expansion);
    return gm_text_status(out, error);
}

gm_label gm_member_name(gm_buffer_id id) {
    gm_label name = {""};
    for (const char *at = gm_buffer_names[id]; *at; at++)
        gm_append(name.text, sizeof name.text, "%c", *at == '.' ? '_' : *at);
    return name;
}

/* The same in `struct call`, where a name of the user's could clash with another member. */
static gm_label call_member(gm_buffer_id id) {
    gm_label name = {""};
    gm_append(name.text, sizeof name.text, "%s%s", gm_is_arg(id) ? "arg_" : "",
              gm_member_name(id).text);
    return name;
}

/* Where `struct call` has a tensor or a part of the workspace. Empty if there is no such matrix. */
static gm_label matrix_name(const gm_tensors *tensors, const gm_workspace *workspace,
                            gm_buffer_id id) {
    if (id == GM_WORKSPACE || gm_tensors_find(tensors, id))
        return call_member(id);
    gm_label name = {""};
    for (int i = 0; i < workspace->count; i++)
        if (workspace->parts[i].id == id)
            gm_append(name.text, sizeof name.text, "parts[%d]", i);
    return name;
}

/* A value for each axis, as an array's initializer has them. */
static gm_label for_axes(gm_size values, int axes) {
    gm_label list = {""};
    for (int axis = 0; axis < axes; axis++)
        gm_append(list.text, sizeof list.text, "%s%" PRId64, axis ? ", " : "", values.axis[axis]);
    return list;
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void define_matrices(gm_composition *composition, const gm_tensors *tensors,
                            const gm_workspace *workspace, int axes) {
    gm_text list = {0};
    for (int i = 0; i < tensors->count + workspace->count; i++) {
        const gm_tensor *each =
            i < tensors->count ? &tensors->items[i] : &workspace->parts[i - tensors->count];
        gm_text_printf(&list, "GM_ITEM(%s, %s, %s, %d, %d, %s, %s, ",
                       matrix_name(tensors, workspace, each->id).text,
                       gm_formula_text(&each->rows, axes).text,
                       gm_formula_text(&each->columns, axes).text, each->element->bytes,
                       each->alignment, boolean(each->strided), boolean(each->written));
        if (each->layout->tag)
            gm_text_printf(&list, "\"%s\")", each->layout->tag);
        else
            gm_text_printf(&list, "NULL)");
    }
    gm_define_built(composition, "MATRICES", &list);
}

/* Each member of Params is a tensor map, or else scalars that are copied to their offsets. One for
 * a buffer that the problem lacks stays zero. Returns whether there is a tensor map. */
static bool define_arguments(gm_composition *composition, const gm_tensors *tensors,
                             const gm_launch *launch) {
    gm_text scalars = {0};
    gm_text maps = {0};
    for (int i = 0; i < launch->argument_count; i++) {
        const gm_argument *each = &launch->arguments[i];
        const gm_argument_form *form = &gm_argument_forms[each->kind];
        const gm_label matrix = matrix_name(tensors, &launch->workspace, each->buffer);
        if (each->kind == GM_EXTENT)
            gm_text_printf(&scalars, "GM_ITEM(%d, extents[%d], %d)", each->offset, each->axis,
                           form->bytes);
        if (each->kind <= GM_EXTENT || !*matrix.text)
            continue;
        if (each->kind == GM_TENSOR_MAP) {
            gm_text_printf(&maps, "GM_ITEM(%d, %s, %d, %d, %s)", each->offset, matrix.text,
                           each->box_rows, each->box_columns, boolean(each->clips_box));
            continue;
        }
        gm_text_printf(&scalars, "GM_ITEM(%d, %s.address, 8)", each->offset, matrix.text);
        if (form->row_stride)
            gm_text_printf(&scalars, "GM_ITEM(%d, %s.row_stride, 8)", each->offset + 8,
                           matrix.text);
        if (form->column_stride)
            gm_text_printf(&scalars, "GM_ITEM(%d, %s.column_stride, 8)",
                           each->offset + form->bytes - 8, matrix.text);
    }
    const bool has_maps = maps.size > 0;
    gm_define_built(composition, "SCALARS", &scalars);
    gm_define_built(composition, "TENSOR_MAPS", &maps);
    return has_maps;
}

static void define_steps(gm_composition *composition, const gm_launch *launch, int axes) {
    gm_text list = {0};
    for (const gm_step *step = launch->steps; step < launch->steps + launch->step_count; step++) {
        gm_size span = {0};
        gm_size pad = {0};
        for (int axis = 0; axis < axes; axis++) {
            span.axis[axis] = step->span[axis];
            pad.axis[axis] = step->pad[axis];
        }
        gm_text_printf(&list, "GM_ITEM(%s, %d, %d, %d, «%s», «%s», %d, %s, %d, %d, %d, %d)",
                       step->kernel, step->threads, step->shared_bytes, step->cluster_blocks,
                       for_axes(span, axes).text, for_axes(pad, axes).text, step->max_clusters,
                       boolean(step->dependent_launch), (int)gm_max(1, step->splits),
                       step->spare_spans, step->extra_spans, step->least_m);
    }
    gm_define_built(composition, "STEPS", &list);
    gm_define_number(composition, "STEP_COUNT", launch->step_count);
}

/* The header lists the alignments with the shapes, because they depend on them. */
void gm_package_add_shape(gm_package *package, const gm_shape *shape) {
    gm_problem problem = package->first.problem;
    problem.shape = *shape;
    const gm_tensors tensors = gm_problem_tensors(&problem);
    gm_text *shapes = &package->shapes;
    gm_text_printf(shapes, "GM_ITEM(%s, «", gm_shape_text(shape).text);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        const gm_buffer buffer = gm_tensor_at(each, gm_shape_largest(shape));
        if (gm_buffer_bytes(&buffer) > 0 && !each->strided)
            gm_text_printf(shapes, " %s %d", gm_member_name(each->id).text, each->alignment);
    }
    gm_text_printf(shapes, "»)");
}

void gm_package_add_route(gm_package *package, int number, const gm_kernel *kernel,
                          const gm_shape *shape) {
    const int axes = gm_shape_axes(shape);
    gm_text_printf(&package->routes, "GM_ITEM(«%s», «%s», %d, %s)",
                   for_axes(gm_shape_smallest(shape), axes).text,
                   for_axes(gm_shape_largest(shape), axes).text, number - 1,
                   boolean(gm_kernel_workspace_parts(kernel) > 0));
}

static void add_image(gm_text *images, int index, const gm_text *image) {
    gm_text_printf(images, "\nstatic const _Alignas(64) unsigned char image_%d[] = {", index);
    for (size_t i = 0; i < image->size; i++)
        gm_text_printf(images, "%s%d,", i % BYTES_A_LINE ? "" : "\n    ",
                       (unsigned char)image->data[i]);
    gm_text_printf(images, "\n};\n");
}

gemmill_status gm_package_open(gm_package *package, const char *name, gemmill_error *error) {
    *package = (gm_package){.name = name};
    return gm_templates_load(&package->templates, error);
}

gemmill_status gm_package_add_kernel(gm_package *package, int number, const gm_kernel *kernel,
                                     const gm_text *image, gemmill_error *error) {
    const gm_problem problem = gm_problem_on(&kernel->problem, &kernel->gpu);
    const gm_shape *shape = &problem.shape;
    const int axes = gm_shape_axes(shape);
    const gm_tensors tensors = gm_problem_tensors(&problem);
    gm_launch launch;
    GM_TRY(gm_kernel_launch(kernel, &launch, error));
    const int index = number - 1;
    if (package->count++ == 0)
        package->first = (gm_kernel){problem, kernel->gpu, kernel->config};
    gm_text_printf(&package->indices, "GM_ITEM(%d)", index);
    add_image(&package->images, index, image);

    gm_composition composition = {0};
    GM_USE(&composition, "export/kernel");
    gm_define_number(&composition, "INDEX", index);
    gm_define_number(&composition, "IMAGE_BYTES", (int64_t)image->size);
    gm_define_text(&composition, "SHAPE", gm_shape_text(shape).text);
    gm_define_text(&composition, "CONFIG", gm_config_text(&kernel->config).text);
    define_matrices(&composition, &tensors, &launch.workspace, axes);
    package->has_tensor_maps |= define_arguments(&composition, &tensors, &launch);
    define_steps(&composition, &launch, axes);
    return gm_package_expand(package, &composition, &package->kernels, error);
}

/* The buffers but for the workspace, each with the comment that the header gives it and its member
 * of `struct call`. */
static void define_buffers(gm_composition *composition, const gm_problem *problem) {
    const int axes = gm_shape_axes(&problem->shape);
    const gm_tensors tensors = gm_problem_tensors(problem);
    gm_text list = {0};
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        gm_text_printf(&list, "GM_ITEM(%s, «%s, %s by %s", gm_member_name(each->id).text,
                       each->element->name, gm_formula_text(&each->rows, axes).text,
                       gm_formula_text(&each->columns, axes).text);
        if (each->layout->tag)
            gm_text_printf(&list, ", packed as \"%s\"", each->layout->tag);
        gm_text_printf(&list, "%s», %s)", each->written ? ", written" : "",
                       call_member(each->id).text);
    }
    gm_define_built(composition, "BUFFERS", &list);
}

/* Appends a piece that speaks of the whole package. */
static gemmill_status add_piece(const gm_package *package, const char *piece, gm_text *out,
                                gemmill_error *error) {
    const gm_parameter parameters[] = {
        {"AXES", gm_shape_axes(&package->first.problem.shape)},
        {"KERNEL_COUNT", package->count},
        {"HAS_TENSOR_MAPS", package->has_tensor_maps},
        {"ADDS", package->first.problem.fusion.add},
        {"COMPOSITE", package->first.problem.operation->stages != NULL},
        {"MAX_ALIGN", GM_MAX_ALIGN},
        {"MAX_PARAMS_BYTES", GM_MAX_PARAMS_BYTES},
        {"MAX_PARTS", GM_MAX_PARTS},
        {"MAX_STEPS", GM_MAX_STEPS},
    };
    gm_composition composition = {0};
    GM_USE(&composition, piece);
    gm_define_numbers(&composition, parameters, GM_COUNT(parameters));
    gm_define_text(&composition, "INDICES", package->count ? package->indices.data : "");
    gm_define_text(&composition, "ROUTES", package->count ? package->routes.data : "");
    gm_define_text(&composition, "SHAPES", package->shapes.data);
    define_buffers(&composition, &package->first.problem);
    return gm_package_expand(package, &composition, out, error);
}

gemmill_status gm_package_print_header(const gm_package *package, const char *title,
                                       gm_text *header, gemmill_error *error) {
    GM_TRY(gm_text_status(&package->shapes, error));
    gm_text_printf(header, "/* Written by gemmill %s: %s (%s). */\n\n", gemmill_version(), title,
                   package->first.gpu.arch);
    return add_piece(package, "export/header", header, error);
}

gemmill_status gm_package_print(const gm_package *package, const char *title, gm_text *header,
                                gm_text *source, gemmill_error *error) {
    const gm_gpu *gpu = &package->first.gpu;
    GM_TRY(gm_text_status(&package->indices, error));
    GM_TRY(gm_text_status(&package->routes, error));
    GM_TRY(gm_text_status(&package->images, error));
    GM_TRY(gm_package_print_header(package, title, header, error));

    gm_text_printf(source, "/* Written by gemmill %s. */\n\n", gemmill_version());
    GM_TRY(add_piece(package, "export/types", source, error));
    GM_TRY(add_piece(package, gm_gpu_architecture(gpu)->cuda ? "export/cuda" : "export/hip", source,
                     error));
    gm_text_add(source, package->kernels.data, package->kernels.size);
    GM_TRY(add_piece(package, "export/launcher", source, error));
    gm_text_add(source, package->images.data, package->images.size);
    return gm_text_status(source, error);
}

void gm_package_free(gm_package *package) {
    gm_templates_free(&package->templates);
    gm_text_free(&package->kernels);
    gm_text_free(&package->images);
    gm_text_free(&package->indices);
    gm_text_free(&package->routes);
    gm_text_free(&package->shapes);
}
