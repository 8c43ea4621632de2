#include "cli/commands/explore/plot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/explore/gnuplot.h"
#include "cli/commands/explore/tile_map.h"
#include "cli/mean.h"
#include "cli/output.h"
#include "gen/core/problem.h"

enum { MAX_SERIES = 6, MAX_NAMED_ROWS = 100, MAX_NAME = 40 };

struct gm_plot_rows {
    gm_tile_map tiles; /* whose quantity is the key of a time, or NULL */
    json_t *all;       /* without such a key, since each row is drawn */
};

static const char ratio_suffix[] = "_ratio";

gemmill_status gm_plot_check(const char *path, gemmill_error *error) {
    gm_text script = {0};
    gemmill_status status = gm_gnuplot_begin(&script, path, 100, 100, error);
    if (status == GEMMILL_OK)
        status = gm_check_output(path, error);
    if (status == GEMMILL_OK)
        status = gm_gnuplot_run(&script, NULL, error);
    gm_text_free(&script);
    return status;
}

static double number(const json_t *row, const char *key) {
    return json_number_value(json_object_get(row, key));
}

/* The row's name, if it has one, and its shape. */
static gm_label label_of(const json_t *row) {
    gm_label label = {""};
    const char *name = json_string_value(json_object_get(row, "name"));
    size_t size = name ? strnlen(name, MAX_NAME) : 0;
    while (size > 0 && (name[size] & 0xC0) == 0x80)
        size--;
    if (name)
        gm_append(label.text, sizeof label.text, "%.*s  ", (int)size, name);
    const char *gap = "";
    const int axes = json_object_get(row, gm_axis_names[GM_K]) ? GM_AXES : GM_MATRIX_AXES;
    for (int axis = 0; axis < axes; axis++) {
        const json_t *extent = json_object_get(row, gm_axis_name(axes, axis));
        if (json_is_string(extent))
            gm_append(label.text, sizeof label.text, "%s%s", gap, json_string_value(extent));
        else if (extent)
            gm_append(label.text, sizeof label.text, "%s%.0f", gap, json_number_value(extent));
        gap = "x";
    }
    return label;
}

/* The keys of the baselines that ran; with none, the roofline stands in. */
static int find_series(const json_t *rows, const char *keys[MAX_SERIES]) {
    int count = 0;
    bool timed = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        timed |= number(row, "roofline_share") > 0;
        for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
            const char *key = json_object_iter_key(at);
            int known = 0;
            while (known < count && strcmp(keys[known], key) != 0)
                known++;
            if (known == count && count < MAX_SERIES && strstr(key, ratio_suffix))
                keys[count++] = key;
        }
    }
    if (count == 0 && timed)
        keys[count++] = "roofline_share";
    return count;
}

static void add_series(gm_text *script, const json_t *rows, const char *const *keys, int count) {
    static const char *const colours[MAX_SERIES] = {"0072B2", "E69F00", "009E73",
                                                    "CC79A7", "56B4E9", "D55E00"};
    gm_text plot = {0};
    double most = 1;
    for (int series = 0; series < count; series++) {
        gm_mean mean = {0};
        gm_text_printf(script, "$series%d << END\n", series);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const double ratio = number(json_array_get(rows, i), keys[series]);
            if (ratio > 0) {
                gm_text_printf(script, "%g %zu\n", ratio, i + 1);
                gm_mean_add(&mean, ratio);
                most = fmax(most, ratio);
            }
        }
        gm_text_printf(script, "END\n");
        gm_text_printf(
            &plot,
            "%s$series%d with points pt %d ps 1.1 lc rgb '#%s' title '%s (geometric mean %.2f)'",
            series ? ", " : "plot ", series, 5 + 2 * series, colours[series], keys[series],
            gm_mean_value(mean));
    }
    gm_text_printf(script, "set xrange [0:%g]\n%s\n", 1.08 * most, plot.data ? plot.data : "");
    script->failed |= plot.failed;
    gm_text_free(&plot);
}

static gemmill_status draw_ratios(const char *path, const json_t *rows, const char *title,
                                  gemmill_error *error) {
    const char *keys[MAX_SERIES];
    const int series = find_series(rows, keys);
    if (series == 0)
        return gm_fail(error, "nothing was timed, so %s was not drawn", path);
    const size_t count = json_array_size(rows);
    const bool named = count <= MAX_NAMED_ROWS;
    gm_text script = {0};
    GM_TRY(gm_gnuplot_begin(&script, path, 960, 160 + 20 * series + (named ? 24 * (int)count : 800),
                            error));
    gm_text_printf(&script, "set title ");
    gm_gnuplot_quote(&script, title, false);
    gm_text_printf(&script,
                   "\nset xlabel 'their time / ours: beyond 1, gemmill is faster'\n"
                   "set yrange [%zu.7:0.3]\nset grid lt 1 lc rgb '#e4e4e4'\nset border 3\n"
                   "set tics nomirror\nset bmargin %d\n"
                   "set key at screen 0.5, screen 0.01 center bottom Left reverse\n"
                   "set arrow from 1, graph 0 to 1, graph 1 nohead lc rgb '#555555'\n%s",
                   count, series + 5, named ? "set ytics scale 0 (" : "set ylabel 'row'\n");
    for (size_t i = 0; i < count && named; i++) {
        gm_gnuplot_quote(&script, label_of(json_array_get(rows, i)).text, true);
        gm_text_printf(&script, " %zu%s", i + 1, i + 1 < count ? ", " : ")\n");
    }
    add_series(&script, rows, keys, series);
    return gm_gnuplot_run(&script, path, error);
}

gm_plot_rows *gm_plot_rows_new(const char *time_key) {
    gm_plot_rows *rows = calloc(1, sizeof *rows);
    if (rows && ((rows->tiles.quantity = time_key) || (rows->all = json_array())))
        return rows;
    free(rows);
    return NULL;
}

void gm_plot_rows_add(gm_plot_rows *rows, json_t *row) {
    const int tile[] = {[GM_M] = (int)number(row, "tile_m"), [GM_N] = (int)number(row, "tile_n")};
    if (rows->all)
        gm_json_append(rows->all, json_incref(row));
    else if (number(row, rows->tiles.quantity) > 0)
        gm_tile_map_add(&rows->tiles, label_of(row).text, tile, number(row, rows->tiles.quantity));
}

void gm_plot_rows_free(gm_plot_rows *rows) {
    if (rows)
        json_decref(rows->all);
    free(rows);
}

gemmill_status gm_plot_draw(const gm_plot_rows *rows, const char *path, const char *title,
                            gemmill_error *error) {
    return rows->all ? draw_ratios(path, rows->all, title, error)
                     : gm_tile_map_draw(&rows->tiles, path, title, error);
}
