#include "cli/explore/plot.h"

#include <math.h>
#include <string.h>

#include "cli/explore/gnuplot.h"
#include "cli/job.h"
#include "cli/mean.h"
#include "gen/problem.h"

enum { MAX_SERIES = 6, MAX_NAMED_ROWS = 100, MAX_SIDES = 64, MAX_PANELS = 16, MAX_NAME = 40 };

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

static gemmill_status finish(gm_text *script, const char *path, gemmill_error *error) {
    const gemmill_status status = gm_gnuplot_run(script, path, error);
    gm_text_free(script);
    return status;
}

/* The keys of the rivals that ran; with none, the roofline stands in. */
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

gemmill_status gm_plot_ratios(const char *path, const json_t *rows, const char *title,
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
    return finish(&script, path, error);
}

/* One shape's heat map. */
typedef struct panel {
    gm_label label;
    size_t first, end; /* its rows */
    int sides[2][MAX_SIDES];
    int side_counts[2];
    double least;
} panel;

/* 0 if the row has no time. */
static double read_tile(const json_t *row, const char *key, int tile[2]) {
    tile[GM_M] = (int)number(row, "tile_m");
    tile[GM_N] = (int)number(row, "tile_n");
    return number(row, key);
}

static void add_side(int *sides, int *count, int side) {
    int at = 0;
    while (at < *count && sides[at] < side)
        at++;
    if (*count == MAX_SIDES || (at < *count && sides[at] == side))
        return;
    memmove(sides + at + 1, sides + at, (size_t)((*count)++ - at) * sizeof *sides);
    sides[at] = side;
}

static panel read_panel(const json_t *rows, const char *key, size_t first) {
    panel self = {
        .label = label_of(json_array_get(rows, first)), .first = first, .least = INFINITY};
    for (self.end = first; self.end < json_array_size(rows); self.end++) {
        const json_t *row = json_array_get(rows, self.end);
        int tile[2];
        if (strcmp(label_of(row).text, self.label.text) != 0)
            break;
        const double time = read_tile(row, key, tile);
        for (int axis = 0; axis < 2 && time > 0; axis++)
            add_side(self.sides[axis], &self.side_counts[axis], tile[axis]);
        self.least = time > 0 ? fmin(self.least, time) : self.least;
    }
    return self;
}

static void add_cells(gm_text *script, const panel *self, const json_t *rows, const char *key) {
    double times[MAX_SIDES][MAX_SIDES] = {0};
    for (size_t i = self->first; i < self->end; i++) {
        int tile[2];
        int at[2] = {0};
        const double time = read_tile(json_array_get(rows, i), key, tile);
        if (time <= 0)
            continue;
        for (int axis = 0; axis < 2; axis++)
            while (at[axis] + 1 < self->side_counts[axis] &&
                   self->sides[axis][at[axis]] < tile[axis])
                at[axis]++;
        double *cell = &times[at[GM_M]][at[GM_N]];
        *cell = *cell > 0 ? fmin(*cell, time) : time;
    }
    gm_text_printf(script, "$cells << END\n");
    for (int m = 0; m < self->side_counts[GM_M]; m++)
        for (int n = 0; n < self->side_counts[GM_N]; n++)
            if (times[m][n] > 0)
                gm_text_printf(script, "%d %d %g %.*f\n", n, m, times[m][n] / self->least,
                               times[m][n] < 100, times[m][n]);
    gm_text_printf(script, "END\n");
}

static void add_panel(gm_text *script, const panel *self, const json_t *rows, const char *key) {
    add_cells(script, self, rows, key);
    gm_label title = self->label;
    gm_append(title.text, sizeof title.text, ": the least %s for each tile", key);
    gm_text_printf(script, "set title ");
    gm_gnuplot_quote(script, title.text, false);
    for (int axis = 0; axis < 2; axis++) {
        const char name = axis == GM_N ? 'x' : 'y';
        gm_text_printf(script, "\nset %crange [-0.5:%d.5]\nset %ctics scale 0 (", name,
                       self->side_counts[axis] - 1, name);
        for (int i = 0; i < self->side_counts[axis]; i++)
            gm_text_printf(script, "'%d' %d%s", self->sides[axis][i], i,
                           i + 1 < self->side_counts[axis] ? ", " : ")");
    }
    gm_text_printf(script,
                   "\nplot $cells using 1:2:(0.5):(0.5):3 with boxxyerror fc palette, \\\n"
                   "  $cells using 1:2:(0.5):($3 == 1 ? 0.5 : NaN) with boxxyerror fs empty lw 3 "
                   "lc rgb '#D55E00', \\\n"
                   "  $cells using 1:2:($3 < 1.55 ? strcol(4) : '') with labels, \\\n"
                   "  $cells using 1:2:($3 < 1.55 ? '' : strcol(4)) with labels tc rgb 'white'\n");
}

gemmill_status gm_plot_tiles(const char *path, const json_t *rows, const char *key,
                             const char *title, gemmill_error *error) {
    panel panels[MAX_PANELS];
    int count = 0;
    int most[2] = {0};
    for (size_t first = 0; first < json_array_size(rows);) {
        const panel next = read_panel(rows, key, first);
        first = next.end;
        if (next.side_counts[GM_M] == 0)
            continue;
        if (count == MAX_PANELS) {
            gm_print_warning("the plot has room for the first 16 shapes only", NULL);
            break;
        }
        panels[count++] = next;
        for (int axis = 0; axis < 2; axis++)
            most[axis] = (int)gm_max(most[axis], next.side_counts[axis]);
    }
    if (count == 0)
        return gm_fail(error, "no config has a time, so %s was not drawn", path);
    gm_text script = {0};
    GM_TRY(gm_gnuplot_begin(&script, path, (int)gm_max(760, 220 + 50 * most[GM_N]),
                            30 + count * (int)gm_max(280, 130 + 30 * most[GM_M]), error));
    gm_text_printf(&script,
                   "unset key\nset xlabel 'tile N'\nset ylabel 'tile M'\nset cbrange [1:2]\n"
                   "set cblabel 'time / the best'\nset style fill solid border rgb 'white'\n"
                   "set palette defined (1 '#ffffcc', 1.15 '#c7e9b4', 1.4 '#41b6c4', 2 '#253494')\n"
                   "set multiplot layout %d,1 title ",
                   count);
    gm_gnuplot_quote(&script, title, false);
    gm_text_printf(&script, "\n");
    for (int i = 0; i < count; i++)
        add_panel(&script, &panels[i], rows, key);
    gm_text_printf(&script, "unset multiplot\n");
    return finish(&script, path, error);
}
