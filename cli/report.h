/* Rows of results on stdout, as a table, JSON lines or CSV, and messages on stderr. */
#ifndef GM_REPORT_H
#define GM_REPORT_H

#include "cli/json.h"
#include "harness/column.h"

typedef enum gm_style { GM_TABLE, GM_JSON, GM_CSV } gm_style;

typedef struct gm_plot_rows gm_plot_rows;

typedef struct gm_report {
    gm_style style;
    const gm_column *columns; /* ended by a NULL key */
    bool precise;             /* reals in JSON and CSV have 15 digits, not 6 */
    bool started;
    gm_plot_rows *kept; /* is given each row, unless NULL */
} gm_report;

/* A row is a flat JSON object. Text that is not UTF-8 is made so, and a real that is not finite is
 * left out. */
void gm_row_text(json_t *row, const char *key, const char *text);
void gm_row_integer(json_t *row, const char *key, int64_t value);
void gm_row_real(json_t *row, const char *key, double value);
void gm_row_flag(json_t *row, const char *key, bool value);

/* Prints the row at once, and releases it. If memory has run short, it prints nothing, and
 * gm_json_status() says so. */
void gm_report_row(gm_report *report, json_t *row);

/* Prints the message, and returns its status. */
gemmill_status gm_complain(const gemmill_error *error);

gemmill_warning_handler gm_print_warning;

#endif
