/* Times and amounts in a table's cells. */
#ifndef FT_INPUT_TABLE_CELLS_H
#define FT_INPUT_TABLE_CELLS_H

#include "base/remarks.h"
#include "input/table/rows.h"
#include "input/table/values.h"

/* The first number that shows or suggests the decimal mark sets it for the file. Set `rows` and zero the rest. */
typedef struct {
    ft_rows *rows;
    char decimal_mark;
    bool mark_is_certain;
    uint64_t mark_line;
    char mark_source[48];
    char last_date[48]; /* the rows of one poll repeat it */
    int64_t last_date_ns;
    bool has_zoneless_dates;
    int64_t lowest_bare_ns, highest_bare_ns; /* of the times that came without a unit; the highest is 0 if none did */
} ft_cells;

/* Both read a field of the current row. `column` is for messages. A unit in the cell, as in "20ms" or "1.5 MB",
 * overrides the column's. `unit_ns` is 0 for a column of moments that states none, which is read as seconds. */
ft_status ft_cell_time(ft_cells *c, int field, const char *column, double unit_ns, int64_t *time_ns, ft_error *err);
/* `*unit` comes in as the column's, and goes out as the one that applied. */
ft_status ft_cell_bytes(ft_cells *c, int field, const char *column, ft_byte_unit *unit, uint64_t *bytes, ft_error *err);

/* Adds a note if the decimal mark was only a guess, and fails if the times may be a spreadsheet's dates. Then calls
 * ft_rows_end(). */
ft_status ft_cells_end(const ft_cells *c, ft_remarks *notes, ft_error *err);

#endif
