/* Aligned columns on standard output. Every cell is made safe for a terminal. */
#ifndef RM_CLI_TABLE_H
#define RM_CLI_TABLE_H

struct table;

/* One column for each heading, separated by tabs: "ID\tNAME". With every heading empty ("\t"),
 * there is no heading row. */
struct table *table_new(const char *headings);

/* Adds the next cell. Rows fill from left to right. */
__attribute__((format(printf, 2, 3))) void table_cell(struct table *table, const char *format, ...);

/* Prints and forgets the rows so far, so that a long table takes no more memory than a short one.
 * Columns may widen after this, and never narrow. */
void table_flush(struct table *table);

/* Prints what is left, and frees the table. */
void table_end(struct table *table);

#endif
