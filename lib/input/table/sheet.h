/* A small table whose columns the user names, held whole in memory. */
#ifndef FT_INPUT_TABLE_SHEET_H
#define FT_INPUT_TABLE_SHEET_H

#include "base/arena.h"
#include "base/remarks.h"

enum { FT_MAX_SHEET_ROWS = 50000 };

typedef struct {
    const char **cells; /* one for each column */
    unsigned long line;
} ft_sheet_row;

typedef struct {
    const char *name; /* of the file */
    const char **header;
    size_t columns;
    FT_LIST(ft_sheet_row) rows;
    char separator;
} ft_sheet;

/* The header must have each of `names`, once. A table that ends early is an error: a lost row would skew a study. */
ft_status ft_sheet_read(const char *path, const char *const *names, size_t name_count, ft_sheet *sheet,
                        ft_remarks *notes, ft_arena *arena, ft_error *err);

/* SIZE_MAX if there is none of this name. */
size_t ft_sheet_column(const ft_sheet *sheet, const char *name);

/* Writes a column's numbers `stride` apart, with NAN for those that are missing. `*numeric` is false, with
 * FT_OK, for a column that has no number at all. */
ft_status ft_sheet_numbers(const ft_sheet *sheet, size_t column, double *numbers, size_t stride, bool *numeric,
                           ft_error *err);

#endif
