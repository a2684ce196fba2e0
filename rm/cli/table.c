#include "rm/cli/table.h"

#include <assert.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"

enum {
    MAX_COLUMNS = 16,
    MAX_ALIGNED_WIDTH = 48, /* a wider cell pushes its own row out, not every row */
    GAP = 2,
};

struct cell {
    char *text;
    int width;
};

struct table {
    size_t columns;
    int widths[MAX_COLUMNS];
    struct cell *cells;
    size_t count, capacity;
};

static int display_width(const char *text)
{
    size_t length = mbstowcs(NULL, text, 0);
    if (length == (size_t)-1 || length == strlen(text))
        return (int)strlen(text);

    wchar_t *wide = xcalloc(length + 1, sizeof *wide);
    mbstowcs(wide, text, length + 1);
    int width = wcswidth(wide, length);
    free(wide);
    return width < 0 ? (int)length : width;
}

static void add_cell(struct table *table, const char *raw)
{
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + MAX_COLUMNS;
        table->cells = xreallocarray(table->cells, table->capacity, sizeof *table->cells);
    }
    struct cell cell = {.text = text_printable(raw)};
    int *width = &table->widths[table->count % table->columns];

    cell.width = display_width(cell.text);
    if (cell.width > *width && cell.width <= MAX_ALIGNED_WIDTH)
        *width = cell.width;
    table->cells[table->count++] = cell;
}

struct table *table_new(const char *headings)
{
    struct table *table = xcalloc(1, sizeof *table);

    setlocale(LC_CTYPE, "C.UTF-8"); /* cells are UTF-8, whatever the user's locale */
    table->columns = 1;
    for (const char *at = headings; *at; at++)
        table->columns += *at == '\t';
    assert(table->columns <= MAX_COLUMNS);

    if (strlen(headings) >= table->columns) {
        char *copy = xstrdup(headings);
        for (char *rest = copy; rest;)
            add_cell(table, strsep(&rest, "\t"));
        free(copy);
    }
    return table;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list values;
    char *text;

    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        abort();
    va_end(values);
    add_cell(table, text);
    free(text);
}

/* Padding is owed until text follows it, so no line ends in spaces. */
static void print_row(const struct table *table, const struct cell *row)
{
    int owed = 0;

    for (size_t column = 0; column < table->columns; column++) {
        const struct cell *cell = &row[column];
        if (*cell->text) {
            printf("%*s%s", owed, "", cell->text);
            owed = 0;
        }
        int spare = table->widths[column] - cell->width;
        owed += GAP + (spare > 0 ? spare : 0);
    }
    putchar('\n');
}

void table_flush(struct table *table)
{
    assert(table->count % table->columns == 0);
    for (size_t i = 0; i < table->count; i += table->columns)
        print_row(table, &table->cells[i]);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i].text);
    table->count = 0;
}

void table_end(struct table *table)
{
    table_flush(table);
    free(table->cells);
    free(table);
}
