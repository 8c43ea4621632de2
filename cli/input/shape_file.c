/* A shape file is lines of shapes, or tables that each start at a header. Only blank rows, comments
 * and a title above the first header are passed over: every other line is a shape or an error. */
#include <ctype.h>
#include <string.h>

#include "cli/input/shape_cell.h"
#include "cli/input/shape_columns.h"
#include "cli/input/sheet.h"
#include "gen/core/keys.h"

static const size_t absent = SIZE_MAX;

typedef struct sheet_header {
    gm_shape_kind kind;
    char delimiter;                    /* NUL if there is no header */
    size_t position[GM_SHAPE_COLUMNS]; /* or `absent` */
    size_t count, named;  /* of cells: all of them, and up to the last that is not empty */
    const char *repeated; /* a column that it has twice */
    bool in_comment;      /* "# m,n,k", which may be a header or a mere remark */
} sheet_header;

typedef struct sheet_reader {
    gm_shape_list *list;
    int axes;
    size_t count_before;
    gm_sheet sheet;
    const char *title; /* the first line passed over in the hope of a header */
    sheet_header header;
} sheet_reader;

/* Headers */

static int count_axes(const sheet_header *header) {
    int axes = 0;
    for (int axis = 0; axis < GM_AXES; axis++)
        axes += header->position[axis] != absent;
    return axes;
}

static bool has_dimension(int axes, const gm_row *row) {
    for (size_t i = 0; i < row->count; i++)
        if (gm_is_dimension(gm_row_cell(row, i), axes))
            return true;
    return false;
}

/* Whether the row is a header, be it one that lacks an axis. */
static bool parse_header(const gm_row *row, void *header) {
    sheet_header *found = header;
    const gm_shape_kind kind = found->kind;
    const int axes = gm_kind_axes(kind);
    *found = (sheet_header){kind, row->delimiter, .count = row->count, .named = gm_row_filled(row)};
    for (int column = 0; column < GM_SHAPE_COLUMNS; column++)
        found->position[column] = absent;
    for (size_t i = 0; i < row->count; i++) {
        const int column = gm_shape_column_of(kind, gm_row_cell(row, i));
        if (column == GM_SHAPE_COLUMNS && row->delimiter == ' ')
            return false; /* a sentence */
        if (column == GM_SHAPE_COLUMNS)
            continue;
        if (found->position[column] != absent)
            found->repeated = gm_shape_column_name(kind, column);
        found->position[column] = i;
    }
    if (count_axes(found) == axes) {
        found->position[GM_SHAPE_COLUMN] = absent;
        return true;
    }
    const bool plausible =
        count_axes(found) == axes - 1 || found->position[GM_SHAPE_COLUMN] != absent;
    return plausible && !has_dimension(axes, row);
}

static gemmill_status check_header(const sheet_header *header, gemmill_error *error) {
    if (header->repeated)
        return gm_invalid(error, "the header has two columns named '%s'", header->repeated);
    for (int axis = 0; axis < gm_kind_axes(header->kind); axis++)
        if (header->position[axis] == absent && header->position[GM_SHAPE_COLUMN] == absent)
            return gm_invalid(error, "the header has no column named '%s'",
                              gm_shape_column_name(header->kind, axis));
    return GEMMILL_OK;
}

/* Leaves the header in `row`. */
static bool find_header(gm_shape_kind kind, gm_row *row, const char *line, sheet_header *found) {
    found->kind = kind;
    return gm_row_find(row, line, parse_header, found);
}

static gemmill_status start_table(sheet_reader *reader, const sheet_header *header,
                                  gemmill_error *error) {
    reader->header = *header;
    reader->sheet.next = reader->sheet.row.end;
    reader->title = NULL;
    return check_header(header, error);
}

/* Rows under a header */

static bool holds_dimensions(const sheet_header *header, size_t position) {
    for (int column = 0; column <= GM_SHAPE_COLUMN; column++)
        if (header->position[column] == position)
            return true;
    return false;
}

static void drop_trailing_comment(const sheet_header *header, gm_row *row) {
    for (size_t i = 0; i < row->count; i++) {
        const char *cell = gm_row_cell(row, i);
        if (*cell == '#' && i >= header->named)
            row->count = i;
        else if (*cell != '#' && strchr(cell, '#') && holds_dimensions(header, i))
            row->count = i + 1;
    }
}

static size_t leading_digits(const char *cell) {
    return strspn(cell, "0123456789");
}

/* Whether the cell ends in what could be the first group of a number: 8, 1..8 or 16x8. */
static bool ends_in_first_group(const char *cell) {
    const char *end = cell + strlen(cell);
    const char *start = end;
    while (start > cell && isdigit((unsigned char)start[-1]))
        start--;
    const bool in_dimension = start == cell || (leading_digits(cell) > 0 && start - cell > 1 &&
                                                (start[-1] != '.' || start[-2] == '.'));
    return in_dimension && end - start >= 1 && end - start <= 3 && *start != '0';
}

/* Whether it starts with what could be a later group: 192, 192..9000 or 192x16. */
static bool starts_with_group(const char *cell) {
    return leading_digits(cell) == 3 && (strchr("xX*", cell[3]) || strncmp(cell + 3, "..", 2) == 0);
}

/* Whether the row could have been pushed to the right by one comma too many. */
static bool may_be_shifted(const sheet_header *header, const gm_row *row) {
    const char *beyond = gm_row_cell(row, header->named);
    if (*beyond && !beyond[leading_digits(beyond)])
        return true;
    return row->count > header->count && !holds_dimensions(header, header->named - 1);
}

/* An unquoted 4,096 is two cells, and would move its neighbours into the wrong columns. */
static gemmill_status check_thousands(const sheet_header *header, const gm_row *row,
                                      gemmill_error *error) {
    const bool shifted = may_be_shifted(header, row);
    for (size_t i = 0; i < header->named; i++) {
        const char *left = gm_row_cell(row, i);
        const char *right = gm_row_cell(row, i + 1);
        const bool joinable = ends_in_first_group(left) && starts_with_group(right);
        if (joinable && (shifted || (*right == '0' && holds_dimensions(header, i))))
            return gm_invalid(error,
                              "'%.80s,%.80s' could be one number or two; write numbers without "
                              "commas or leading zeros, and one cell for each column",
                              left, right);
    }
    return GEMMILL_OK;
}

static gemmill_status check_not_summary(const char *cell, gemmill_error *error) {
    static const char *const summaries[] = {"total", "totals", "subtotal", "grand total"};
    const gm_cell label = gm_cell_plain(cell, strcspn(cell, ":"));
    for (size_t i = 0; i < GM_COUNT(summaries); i++)
        if (strcmp(label.text, summaries[i]) == 0)
            return gm_invalid(
                error, "'%.80s' looks like a summary of other rows; remove or rename it", cell);
    return GEMMILL_OK;
}

static gemmill_status check_cells(const sheet_header *header, const gm_row *row,
                                  gemmill_error *error) {
    const size_t name = header->position[GM_NAME_COLUMN];
    GM_TRY(check_not_summary(gm_row_cell(row, name == absent ? 0 : name), error));
    if (row->delimiter == ',')
        GM_TRY(check_thousands(header, row, error));
    const size_t filled = gm_row_filled(row);
    if (filled > header->count)
        return gm_invalid(error,
                          "'%.80s' is in cell %zu, but the header has %zu; put quotes around "
                          "a cell that holds '%c'",
                          gm_row_cell(row, filled - 1), filled, header->count, row->delimiter);
    return GEMMILL_OK;
}

static gemmill_status parse_dimensions(const sheet_header *header, const gm_row *row,
                                       gm_shape *shape, gemmill_error *error) {
    if (header->position[GM_SHAPE_COLUMN] != absent) {
        const gm_cell value = gm_cell_value(gm_row_cell(row, header->position[GM_SHAPE_COLUMN]));
        return gm_cell_shape(value.text, gm_kind_axes(header->kind), row->delimiter, shape, error);
    }
    *shape = gm_empty_shape(gm_kind_axes(header->kind));
    for (int axis = 0; axis < gm_kind_axes(header->kind); axis++) {
        const char *name = gm_shape_column_name(header->kind, axis);
        if (header->position[axis] >= row->count)
            return gm_invalid(error,
                              "the row ends at '%.80s', before column %s; the header puts "
                              "'%c' between its cells",
                              gm_row_cell(row, row->count - 1), name, row->delimiter);
        const gm_cell value = gm_cell_value(gm_row_cell(row, header->position[axis]));
        GM_TRY(gm_cell_extent(name, value.text, row->delimiter, &shape->axis[axis], error));
    }
    return GEMMILL_OK;
}

/* Empty if the table lacks the column, or the row has a dash there. */
static gm_cell optional_cell(const sheet_header *header, const gm_row *row, int column) {
    const gm_cell value = gm_cell_value(gm_row_cell(row, header->position[column]));
    return strcmp(value.text, "-") == 0 ? (gm_cell){""} : value;
}

static gemmill_status parse_count(const sheet_header *header, const gm_row *row, int column,
                                  int *count, gemmill_error *error) {
    const gm_cell value = optional_cell(header, row, column);
    const char *name = gm_shape_column_name(header->kind, column);
    int64_t number = 0;
    if (*value.text && (gm_cell_number(value.text, row->delimiter, &number) != GM_WHOLE_NUMBER ||
                        number > GM_MAX_GROUPS))
        return gm_invalid(error, "%s=%.80s: expected a whole number up to %d, or an empty cell",
                          name, value.text, GM_MAX_GROUPS);
    *count = (int)number;
    return GEMMILL_OK;
}

static gemmill_status parse_experts(const sheet_header *header, const gm_row *row,
                                    gm_experts *experts, gemmill_error *error) {
    GM_TRY(parse_count(header, row, GM_GROUPS_COLUMN, &experts->count, error));
    GM_TRY(parse_count(header, row, GM_TOP_K_COLUMN, &experts->top_k, error));
    const gm_cell grouping = optional_cell(header, row, GM_GROUPING_COLUMN);
    if (!*grouping.text)
        return GEMMILL_OK;
    const gm_key *key = gm_key_find("grouping", GM_ALL_KEYS);
    int index;
    GM_TRY(gm_parse_choice(key->name, grouping.text, (const void *)key->choices, (size_t)key->limit,
                           sizeof *key->choices, &index, error));
    experts->grouping = key->choices[index];
    return GEMMILL_OK;
}

static gemmill_status parse_row(sheet_reader *reader, gm_shape *shape, gm_experts *experts,
                                gemmill_error *error) {
    GM_TRY(gm_row_read(&reader->sheet.row, reader->sheet.line, reader->header.delimiter, error));
    drop_trailing_comment(&reader->header, &reader->sheet.row);
    GM_TRY(check_cells(&reader->header, &reader->sheet.row, error));
    GM_TRY(parse_dimensions(&reader->header, &reader->sheet.row, shape, error));
    return parse_experts(&reader->header, &reader->sheet.row, experts, error);
}

/* Leaves out the apostrophe that keeps a spreadsheet from taking a name for a formula. */
static const char *name_in(const char *cell) {
    return cell + (cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]));
}

static gemmill_status read_table_row(sheet_reader *reader, gemmill_error *error) {
    gm_shape shape;
    gm_experts experts = {0};
    gemmill_error fault;
    if (parse_row(reader, &shape, &experts, &fault) == GEMMILL_OK) {
        const char *cell = gm_row_cell(&reader->sheet.row, reader->header.position[GM_NAME_COLUMN]);
        reader->sheet.next = reader->sheet.row.end;
        reader->title = NULL;
        return gm_shape_list_add(reader->list, name_in(cell), &shape, experts, error);
    }
    sheet_header another;
    if (find_header(reader->list->kind, &reader->sheet.row, reader->sheet.line, &another))
        return start_table(reader, &another, error);
    return fault.status == GEMMILL_INVALID ? gm_invalid(error, "%s", fault.message)
                                           : gm_no_memory(error);
}

/* Comments */

/* Whether a line that starts with '#' may be a row whose first cell is, say, #1 or #REF!. */
static bool may_be_row(sheet_reader *reader, const char *comment) {
    const sheet_header *header = &reader->header;
    gm_row *row = &reader->sheet.row;
    if (comment[strspn(comment, "#")] == ' ' ||
        gm_row_read(row, comment + 1, header->delimiter, NULL) != GEMMILL_OK)
        return false;
    if (holds_dimensions(header, 0) && gm_is_dimension(gm_row_cell(row, 0), reader->axes))
        return false;
    for (size_t i = 1; i < row->count; i++)
        if (holds_dimensions(header, i) && gm_is_dimension(gm_row_cell(row, i), reader->axes))
            return true;
    return false;
}

static gemmill_status read_comment(sheet_reader *reader, const char *comment,
                                   gemmill_error *error) {
    if (reader->header.delimiter && may_be_row(reader, comment))
        return gm_invalid(error,
                          "'%.*s' could be a comment or a row; put a space after the # of a "
                          "comment, or quotes around a cell",
                          gm_excerpt_size(comment), comment);
    if (reader->header.delimiter && !reader->header.in_comment)
        return GEMMILL_OK;
    sheet_header found;
    if (find_header(reader->list->kind, &reader->sheet.row, comment + 1, &found) &&
        check_header(&found, NULL) == GEMMILL_OK) {
        reader->header = found;
        reader->header.in_comment = true;
    }
    return GEMMILL_OK;
}

/* Lines under no header */

/* It may yet be out of range, or ambiguous. */
static bool is_numeral(const char *plain) {
    return isdigit((unsigned char)*plain) && !plain[strspn(plain, "0123456789.,'_e+")];
}

static bool has_extent_cells(const gm_row *row, void *axes) {
    int extents = 0;
    for (size_t i = 0; i < row->count; i++)
        extents += gm_is_dimension(gm_row_cell(row, i), *(int *)axes);
    /* Between spaces, they may be words of a title. */
    return row->delimiter != ' ' && extents >= *(int *)axes;
}

/* How many numbers there are in a row once `word` has followed `run` of them. The name of an axis
 * does not break the run. */
static int extend_run(gm_shape_kind kind, const char *word, int run) {
    const char *colon = strrchr(word, ':');
    if (colon) {
        const gm_cell label = gm_cell_plain(word, (size_t)(colon - word));
        run = gm_shape_column_of(kind, label.text) < GM_AXES ? run : 0;
        word = colon + 1;
    }
    if (is_numeral(word))
        return run + 1;
    return !*word || gm_shape_column_of(kind, word) < GM_AXES ? run : 0;
}

/* Whether a shape stands among the line's words: 16x64x64 qkv, qkv 16 64 64, or m=16, n=64, k=64.
 */
static bool has_extent_words(gm_shape_kind kind, const char *line) {
    int run = 0;
    for (size_t size = 0; *line != '\n'; line += size + (line[size] != '\n')) {
        size = strcspn(line, ",;|\t \"()[]{}=#\n");
        gm_cell plain = gm_cell_plain(line, size);
        for (char *rest = plain.text; rest;) {
            run = extend_run(kind, strsep(&rest, "x* "), run);
            if (run == gm_kind_axes(kind))
                return true;
        }
    }
    return false;
}

static bool looks_like_data(gm_shape_kind kind, gm_row *row, const char *line) {
    int axes = gm_kind_axes(kind);
    return has_extent_words(kind, line) || gm_row_find(row, line, has_extent_cells, &axes);
}

static gm_value list_axes(const sheet_reader *reader, const char *joint, const char *last_joint) {
    gm_value list = {""};
    for (int axis = 0; axis < reader->axes; axis++)
        gm_append(list.text, sizeof list.text, "%s%s",
                  axis == 0                 ? ""
                  : axis + 1 < reader->axes ? joint
                                            : last_joint,
                  gm_shape_column_name(reader->list->kind, axis));
    return list;
}

static gemmill_status refuse_line(sheet_reader *reader, const char *line, gemmill_error *error) {
    reader->sheet.line = line;
    return gm_invalid(error, "'%.*s' is not %s, a # comment, or a header that names the columns %s",
                      gm_excerpt_size(line), line, gm_kind_pattern(reader->list->kind),
                      list_axes(reader, ", ", " and ").text);
}

static bool has_shapes(const sheet_reader *reader) {
    return reader->list->count > reader->count_before;
}

static gemmill_status read_bare_shape(sheet_reader *reader, const char *text,
                                      gemmill_error *error) {
    /* With no header below it, what passed for a title may be a mistyped shape. */
    if (reader->title)
        return refuse_line(reader, reader->title, error);
    gm_shape shape;
    GM_TRY(gm_cell_shape(text, reader->axes, ',', &shape, error));
    return gm_shape_list_add(reader->list, NULL, &shape, (gm_experts){0}, error);
}

static gemmill_status read_header_or_title(sheet_reader *reader, gemmill_error *error) {
    sheet_header found;
    if (find_header(reader->list->kind, &reader->sheet.row, reader->sheet.line, &found))
        return start_table(reader, &found, error);
    if (looks_like_data(reader->list->kind, &reader->sheet.row, reader->sheet.line))
        return gm_invalid(error,
                          "'%.*s' has no header above it; add one that names the columns, "
                          "such as %s or name,shape. If it is a title, start it with '# '",
                          gm_excerpt_size(reader->sheet.line), reader->sheet.line,
                          list_axes(reader, ",", ",").text);
    if (has_shapes(reader))
        return refuse_line(reader, reader->sheet.line, error);
    if (!reader->title)
        reader->title = reader->sheet.line;
    return GEMMILL_OK;
}

/* The file */

static bool looks_like_shape(const char *text, int axes) {
    return gm_has_factors(text, axes) && !text[strspn(text, "0123456789x*.,'_ +-")];
}

static gemmill_status read_line(sheet_reader *reader, gemmill_error *error) {
    /* Where tabs are the delimiter, a leading one is an empty cell. */
    const char *start = reader->sheet.line +
                        strspn(reader->sheet.line, reader->header.delimiter == '\t' ? " " : " \t");
    if (*start == '#')
        return read_comment(reader, start, error);
    const bool in_table = reader->header.delimiter != '\0';
    if (!in_table ||
        (reader->header.in_comment && reader->header.position[GM_SHAPE_COLUMN] == absent)) {
        const gm_cell value = gm_cell_plain(start, gm_size_before_comment(start));
        if (looks_like_shape(value.text, reader->axes))
            return read_bare_shape(reader, value.text, error);
    }
    return in_table ? read_table_row(reader, error) : read_header_or_title(reader, error);
}

static gemmill_status read_lines(sheet_reader *reader, gemmill_error *error) {
    while (gm_sheet_advance(&reader->sheet))
        GM_TRY(read_line(reader, error));
    return reader->title ? refuse_line(reader, reader->title, error) : GEMMILL_OK;
}

gemmill_status gm_shape_list_add_file(gm_shape_list *list, const char *path, gemmill_error *error) {
    const char *label = strcmp(path, "-") == 0 ? "standard input" : path;
    sheet_reader reader = {
        .list = list, .axes = gm_kind_axes(list->kind), .count_before = list->count};
    gemmill_status status = gm_about(gm_sheet_open(&reader.sheet, path, error), error, "%s", label);
    if (status == GEMMILL_OK) {
        status = read_lines(&reader, error);
        status = gm_about(status, error, "%s, line %d", label, gm_sheet_line_number(&reader.sheet));
    }
    gm_sheet_close(&reader.sheet);
    if (status == GEMMILL_OK && !has_shapes(&reader))
        return gm_invalid(error, "%s: there are no shapes in it", label);
    return status;
}
