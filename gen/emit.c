#include "gen/emit.h"

#include <stdlib.h>
#include <string.h>

#include "gen/m4.h"
#include "gen/parse.h"

void gm_define_numbers(gm_text *out, const gm_parameter *parameters, size_t count) {
    for (size_t i = 0; i < count; i++)
        gm_define_number(out, parameters[i].name, parameters[i].value);
}

void gm_define_target(const gm_gpu *gpu, const gm_element *wide, gm_text *out) {
    const gm_architecture *architecture = gm_gpu_architecture(gpu);
    const gm_parameter parameters[] = {
        {"CUDA", architecture->cuda},
        {"SM", architecture->cuda ? (int)strtol(gpu->arch + strlen("sm_"), NULL, 10) : 0},
        {"STARTS_EARLY", architecture->starts_early},
        {"OUT_BYTES", wide->bytes},
        {"OUT_IS_BF16", wide->class == GM_CLASS_BF16},
    };
    gm_define_numbers(out, parameters, GM_COUNT(parameters));
    gm_define_text(out, "OUT_PTX", wide->ptx);
}

static gm_axis row_axis(const gm_config *config) {
    return config->swap ? GM_N : GM_M;
}

static gm_axis col_axis(const gm_config *config) {
    return config->swap ? GM_M : GM_N;
}

static void define_extent(const gm_problem *problem, gm_axis axis, const char *macro,
                          const char *argument, gm_text *out) {
    char flag[32] = "";
    gm_append(flag, sizeof flag, "%s_GIVEN", macro);
    gm_define_number(out, flag, gm_given_at_launch(problem->shape.axis[axis]));
    if (gm_given_at_launch(problem->shape.axis[axis]))
        gm_define_text(out, macro, argument);
    else
        gm_define_number(out, macro, problem->shape.axis[axis].high);
}

/* A two-level format's second scale is one for the epilogue. */
static bool has_epilogue_scale(const gm_format *format) {
    return format->scaling == GM_TWO_LEVEL || (format->scale && !format->block_columns);
}

static gm_value operand_macro(char operand, const char *name) {
    gm_value macro = {""};
    gm_append(macro.text, sizeof macro.text, "%c_%s", operand, name);
    return macro;
}

static void define_operand(char operand, const gm_format *format, gm_text *out) {
    const gm_element *element = format->element;
    const gm_parameter parameters[] = {
        {"SCALED", has_epilogue_scale(format)},
        {"BLOCK_K", format->block_columns},
        {"BLOCK_ROWS", format->block_columns ? format->block_rows : 0},
        {"IS_FP8", gm_is_fp8(element)},
        {"IS_PACKED", gm_is_packed(element)},
        {"IS_MX", format->scaling == GM_MICROSCALED},
        {"EXPONENT_BITS", element->exponent_bits},
        {"MANTISSA_BITS", element->mantissa_bits},
    };
    for (size_t i = 0; i < GM_COUNT(parameters); i++)
        gm_define_number(out, operand_macro(operand, parameters[i].name).text, parameters[i].value);
    gm_define_text(out, operand_macro(operand, "ELEMENT").text, element->name);
    gm_define_text(out, operand_macro(operand, "PTX").text, element->ptx ? element->ptx : "");
}

static void define_elements(const gm_kernel *kernel, gm_text *out) {
    const gm_problem *problem = &kernel->problem;
    const bool integer = problem->a->element->class == GM_CLASS_INT8;
    define_operand('X', kernel->config.swap ? problem->b : problem->a, out);
    define_operand('Y', kernel->config.swap ? problem->a : problem->b, out);
    gm_define_text(out, "MMA_TYPE", integer ? "int" : "float");
    gm_define_text(out, "MMA_CONSTRAINT", integer ? "r" : "f");
}

void gm_define_common(const gm_kernel *kernel, gm_text *out) {
    const gm_problem *problem = &kernel->problem;
    const gm_config *config = &kernel->config;
    const bool scaled = has_epilogue_scale(problem->a) || has_epilogue_scale(problem->b);
    const gm_parameter parameters[] = {
        {"TILE_ROWS", config->tile[row_axis(config)]},
        {"TILE_COLS", config->tile[col_axis(config)]},
        {"STAGES", config->stages},
        {"PERSISTENT", config->schedule != GM_NON_PERSISTENT},
        {"GROUP", config->group},
        {"SCALED", scaled},
        {"BIAS", problem->bias},
        {"FACTORS", scaled || problem->bias},
        {"TILE_SCALED", gm_is_tile_scaled(problem)},
        {"EXPAND", gm_expands_b(problem)},
        {"SPARSE", problem->sparse},
        {"BLOCKED_SCALES", problem->scale_layout == GM_BLOCKED_SCALES},
    };
    gm_define_target(&kernel->gpu, problem->out, out);
    gm_define_numbers(out, parameters, GM_COUNT(parameters));
    gm_define_text(out, "KERNEL", GM_KERNEL_NAME);
    define_extent(problem, row_axis(config), "ROWS", "rows", out);
    define_extent(problem, col_axis(config), "COLS", "cols", out);
    define_extent(problem, GM_K, "K", "k", out);
    define_elements(kernel, out);
}

void gm_pass_extent(gm_step *step, gm_axis axis) {
    gm_step_pass(step, (gm_argument){.kind = GM_PASS_EXTENT, .axis = axis});
}

void gm_pass_address(gm_step *step, gm_buffer_id buffer) {
    gm_step_pass(step, (gm_argument){.kind = GM_PASS_ADDRESS, .buffer = buffer});
}

void gm_pass_with_stride(gm_step *step, gm_buffer_id buffer, gm_argument_kind stride) {
    gm_pass_address(step, buffer);
    gm_step_pass(step, (gm_argument){.kind = stride, .buffer = buffer});
}

void gm_pass_with_strides(gm_step *step, gm_buffer_id buffer) {
    gm_pass_with_stride(step, buffer, GM_PASS_ROW_STRIDE);
    gm_step_pass(step, (gm_argument){.kind = GM_PASS_COLUMN_STRIDE, .buffer = buffer});
}

void gm_pass_common(const gm_kernel *kernel, gm_step *step) {
    const gm_problem *problem = &kernel->problem;
    const gm_config *config = &kernel->config;
    const gm_axis axes[] = {row_axis(config), col_axis(config), GM_K};
    for (size_t i = 0; i < GM_COUNT(axes); i++)
        if (gm_given_at_launch(problem->shape.axis[axes[i]]))
            gm_pass_extent(step, axes[i]);
    const gm_format *formats[] = {config->swap ? problem->b : problem->a,
                                  config->swap ? problem->a : problem->b};
    const gm_buffer_id scales[] = {config->swap ? GM_B_SCALE : GM_A_SCALE,
                                   config->swap ? GM_A_SCALE : GM_B_SCALE};
    for (size_t i = 0; i < GM_COUNT(formats); i++)
        if (has_epilogue_scale(formats[i]))
            gm_pass_with_stride(step,
                                formats[i]->scaling == GM_TWO_LEVEL ? GM_B_TENSOR_SCALE : scales[i],
                                GM_PASS_ROW_STRIDE);
    if (problem->bias)
        gm_pass_with_stride(step, GM_BIAS, GM_PASS_COLUMN_STRIDE);
    for (size_t i = 0; i < GM_COUNT(formats); i++)
        if (formats[i]->block_columns)
            gm_pass_with_strides(step, scales[i]);
}
