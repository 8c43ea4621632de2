#include "cli/commands/quantize/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const gm_column columns[GM_TENSOR_COLUMNS] = {
    {.key = "tensor", .heading = "tensor"},
    {.key = "file"},
    {.key = "shape", .heading = "shape", .width = 12},
    {.key = "dtype", .heading = "dtype", .width = -5},
    {.key = "bytes"},
    {.key = "status", .heading = "status", .width = -6},
    {.key = "format"},
    {.key = "sparse"},
    {.key = "snr_db", .heading = "SNR", .width = 8, .unit = " dB", .decimals = 1},
    {.key = "finite"},
    {.key = "note", .heading = "note"},
};

void gm_make_printable(char *text) {
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7F)
            *text = ' ';
}

void gm_quantize_warn(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    gm_make_printable(message);
    gm_print_warning(message, NULL);
}

void gm_progress_start(gm_progress *progress, gm_style style, int64_t total, size_t longest_name) {
    *progress = (gm_progress){.report = {.style = style, .columns = progress->columns},
                              .total = total,
                              .meter = gm_meter_start(),
                              .worst_snr = INFINITY};
    memcpy(progress->columns, columns, sizeof columns);
    progress->columns[0].width = -(int)gm_min(gm_max((int64_t)longest_name, 6), 80);
}

void gm_progress_advance(gm_progress *progress, int64_t bytes) {
#pragma omp critical(progress)
    {
        progress->done += bytes;
        const double done = (double)progress->done / 1e6;
        const double total = (double)progress->total / 1e6;
        gm_meter_show(&progress->meter, done, total - done, "%3.0f%% of %.0f MB, %.0f MB/s",
                      100 * done / total, total, done / (gm_seconds() - progress->meter.start));
    }
}

static json_t *row_of(const char *file, const gm_stored_tensor *tensor, const char *name,
                      const char *status) {
    char shape[256] = "";
    for (size_t i = 0; i < tensor->rank; i++)
        gm_append(shape, sizeof shape, "%s%" PRId64, i ? "x" : "", tensor->shape[i]);
    json_t *row = json_object();
    gm_row_text(row, "tensor", name);
    gm_row_text(row, "file", file);
    gm_row_text(row, "shape", tensor->rank ? shape : "scalar");
    gm_row_text(row, "dtype", tensor->dtype->name);
    gm_row_integer(row, "bytes", tensor->bytes);
    gm_row_text(row, "status", status);
    return row;
}

void gm_progress_cast(gm_progress *progress, const char *file, const gm_stored_tensor *tensor,
                      const char *name, const gm_cast *cast, gm_sparsity sparsity,
                      gm_energy energy) {
    gm_meter_clear(&progress->meter);
    const double snr = 10 * log10(energy.signal / energy.noise);
    json_t *row = row_of(file, tensor, name, "cast");
    gm_row_text(row, "format", cast->format->name);
    gm_row_flag(row, "sparse", sparsity != GM_NOT_SPARSE);
    gm_row_real(row, "snr_db", snr);
    gm_row_flag(row, "finite", isfinite(energy.noise));
    if (energy.noise == 0 || !isfinite(energy.noise))
        gm_row_text(row, "note", energy.noise == 0 ? "exact" : "NaN or Inf");
    else if (sparsity == GM_SPARSE_BY_PRUNING)
        gm_row_text(row, "note", "pruned");
    gm_report_row(&progress->report, row);
    if (!isfinite(energy.signal))
        gm_quantize_warn("tensor '%.200s' holds NaN or Inf: %s", name,
                         !cast->format->scale ? "it still does"
                         : cast->given_scale
                             ? "each is now NaN"
                             : "every value that shares a scale with one is now NaN");
    else if (!isfinite(energy.noise) && !cast->format->scale)
        gm_quantize_warn("tensor '%.200s' holds values too large for %s, which are now infinite",
                         name, cast->format->name);
    else if (!isfinite(energy.noise) && gm_is_int4(cast->format))
        gm_quantize_warn("tensor '%.200s' holds values too large for %s with %s scales: their "
                         "groups now decode to NaN or Inf",
                         name, cast->format->name, cast->format->scale->name);
    else if (!isfinite(energy.noise))
        gm_quantize_warn("tensor '%.200s' holds values so near the largest fp32 that they now "
                         "decode to NaN or Inf",
                         name);
    progress->cast++;
    if (isfinite(snr) && snr < progress->worst_snr) {
        progress->worst_snr = snr;
        snprintf(progress->worst_name, sizeof progress->worst_name, "%s", name);
        gm_make_printable(progress->worst_name);
    }
}

void gm_progress_copied(gm_progress *progress, const char *file, const gm_stored_tensor *tensor,
                        const char *reason, bool finite) {
    gm_meter_clear(&progress->meter);
    json_t *row = row_of(file, tensor, tensor->name, "copied");
    if (gm_is_wide(tensor->dtype))
        gm_row_flag(row, "finite", finite);
    gm_row_text(row, "note", reason);
    gm_report_row(&progress->report, row);
    if (!finite)
        gm_quantize_warn("tensor '%.200s' holds NaN or Inf; it was copied as it is", tensor->name);
    progress->copied++;
}

void gm_progress_summary(const gm_progress *progress, const char *caster, const char *output,
                         int64_t bytes_read, int64_t bytes_written) {
    const double seconds = gm_seconds() - progress->meter.start;
    fprintf(stderr, "Wrote %s: %zu cast on %s, %zu copied; %.1f MB became %.1f MB in %.2f s.\n",
            output, progress->cast, caster, progress->copied, (double)bytes_read / 1e6,
            (double)bytes_written / 1e6, seconds);
    if (isfinite(progress->worst_snr))
        fprintf(stderr, "The lowest SNR is %.1f dB, in %s.\n", progress->worst_snr,
                progress->worst_name);
}
