#include "cli/report.h"

#include <csv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/explore/plot.h"

enum { USUAL_DIGITS = 6, PRECISE_DIGITS = 15 };

static int digits_of(const gm_report *report) {
    return report->precise ? PRECISE_DIGITS : USUAL_DIGITS;
}

void gm_row_text(json_t *row, const char *key, const char *text) {
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    for (char *at = plain; at && *at; at++)
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    gm_json_set(row, key, value ? value : json_string(plain));
    free(plain);
}

void gm_row_integer(json_t *row, const char *key, int64_t value) {
    gm_json_set(row, key, json_integer(value));
}

void gm_row_real(json_t *row, const char *key, double value) {
    if (isfinite(value))
        gm_json_set(row, key, json_real(value));
}

void gm_row_flag(json_t *row, const char *key, bool value) {
    gm_json_set(row, key, json_boolean(value));
}

static void free_cell(gm_text *cell) {
    if (cell->failed)
        gm_json_fail();
    gm_text_free(cell);
}

static void add_number(gm_text *cell, const json_t *value, int digits) {
    if (json_is_integer(value))
        gm_text_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        gm_text_printf(cell, "%.*g", digits, json_real_value(value));
    else if (json_is_boolean(value))
        gm_text_printf(cell, "%s", json_is_true(value) ? "true" : "false");
}

static void print_csv_cell(const json_t *value, int digits) {
    gm_text cell = {0};
    const char *text = json_string_value(value);
    /* A spreadsheet would take these for the start of a formula. */
    if (text)
        gm_text_printf(&cell, "%s%s", *text && strchr("=+-@\t\r", *text) ? "'" : "", text);
    else
        add_number(&cell, value, digits);
    if (cell.data && strpbrk(cell.data, ",;\"#\r\n\t "))
        csv_fwrite(stdout, cell.data, cell.size);
    else if (cell.data)
        fputs(cell.data, stdout);
    free_cell(&cell);
}

static void print_csv(const gm_report *report, const json_t *row) {
    const gm_column *columns = report->columns;
    for (const gm_column *column = columns; column->key; column++) {
        for (int i = 0; i < (column->keys ? column->key_count : 1); i++) {
            const char *key = column->keys ? column->keys[i] : column->key;
            fputs(column == columns && i == 0 ? "" : ",", stdout);
            if (row)
                print_csv_cell(json_object_get(row, key), digits_of(report));
            else
                fputs(key, stdout);
        }
    }
    putchar('\n');
}

static void add_table_cell(gm_text *cell, const gm_column *column, const json_t *value) {
    const char *unit = column->unit ? column->unit : "";
    const double factor = *unit == '%' ? 100 : column->factor > 0 ? column->factor : 1;
    if (!value)
        gm_text_printf(cell, "-");
    else if (json_is_string(value))
        gm_text_printf(cell, "%s", json_string_value(value));
    else if (json_is_real(value) && column->decimals < 0)
        gm_text_printf(cell, "%.*e", -column->decimals, json_real_value(value));
    else if (json_is_real(value) || column->factor > 0)
        gm_text_printf(cell, "%.*f%s", column->decimals, json_number_value(value) * factor, unit);
    else
        add_number(cell, value, USUAL_DIGITS);
    for (size_t i = 0; i < cell->size; i++)
        if ((unsigned char)cell->data[i] < ' ')
            cell->data[i] = ' ';
}

static void print_table(const gm_report *report, const json_t *row) {
    const char *gap = "";
    for (const gm_column *column = report->columns; column->key; column++) {
        if (!column->heading)
            continue;
        gm_text cell = {0};
        if (row)
            add_table_cell(&cell, column, json_object_get(row, column->key));
        printf("%s%*s", gap, column->width, !row ? column->heading : cell.data ? cell.data : "");
        free_cell(&cell);
        gap = "  ";
    }
    putchar('\n');
}

void gm_report_row(gm_report *report, json_t *row) {
    if (gm_json_status(NULL) != GEMMILL_OK) {
        json_decref(row);
        return;
    }
    if (report->style == GM_JSON) {
        if (json_dumpf(row, stdout, JSON_COMPACT | JSON_REAL_PRECISION(digits_of(report))) != 0 &&
            !ferror(stdout))
            gm_json_fail();
        putchar('\n');
    } else {
        void (*print)(const gm_report *, const json_t *) =
            report->style == GM_CSV ? print_csv : print_table;
        if (!report->started)
            print(report, NULL);
        print(report, row);
    }
    report->started = true;
    fflush(stdout);
    if (report->kept)
        gm_plot_rows_add(report->kept, row);
    json_decref(row);
}

gemmill_status gm_complain(const gemmill_error *error) {
    fprintf(stderr, "gemmill: %s\n", error->message);
    return error->status;
}

void gm_print_warning(const char *message, void *user) {
    (void)user;
    fprintf(stderr, "gemmill: warning: %s\n", message);
}
