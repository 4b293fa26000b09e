/* The rows of a table: finds its header and its separator, and has libcsv split the fields. */
#ifndef FT_INPUT_TABLE_ROWS_H
#define FT_INPUT_TABLE_ROWS_H

#include "input/table/text.h"

#include <csv.h>

enum { FT_MAX_FIELDS = 1024, FT_MAX_COLUMNS = 8, FT_MAX_NAME_BYTES = 255, FT_NO_FIELD = -1 };

/* A header cell matches when its letters and digits, in lower case, are one of the words in `spellings`. */
typedef struct {
    const char *name, *spellings;
    bool is_time; /* then the word may end in a unit: s, ms, us or ns */
} ft_column;

typedef struct {
    int field[FT_MAX_COLUMNS];    /* of each column, or FT_NO_FIELD */
    int exponent[FT_MAX_COLUMNS]; /* a time's unit is 10 to this power nanoseconds */
    int found, repeated;          /* how many columns there are; one that is there twice, or FT_NO_FIELD */
    size_t field_count;
    int origin_field; /* which says that a row was generated, or FT_NO_FIELD */
} ft_header;

typedef struct {
    ft_text text;
    uint64_t line; /* on which the current row starts */
    size_t count;  /* of its fields, not counting empty ones at the end */
    bool open_quote;

    struct csv_parser parser;
    char separator; /* a space stands for any run of blanks */
    bool row_ended;
    size_t seen, starts[FT_MAX_FIELDS];
    char *cells;
    size_t used, capacity;
} ft_rows;

void ft_rows_open(ft_rows *r, ft_stream *stream);
void ft_rows_close(ft_rows *r);

/* Looks through the first lines for the one that names the most columns, and moves past it. With fewer than two it
 * gives false, and reading starts at the top, under the separator that the first row suggests. */
bool ft_rows_find_header(ft_rows *r, const ft_column *columns, size_t count, ft_header *header);

/* For a table whose columns the user names: makes the current row the one among the first lines that has all these
 * names. Without one it gives false, and the current row is the widest. */
bool ft_rows_find_names(ft_rows *r, const char *const *names, size_t count);
/* Whether two names of a column are the same but for letter case, blanks and punctuation. */
bool ft_same_column(const char *a, const char *b);

/* Which columns the current row names. */
ft_header ft_rows_match(const ft_rows *r, const ft_column *columns, size_t count);

/* Moves to the next row that is neither empty nor a comment. After false, call ft_rows_end(). */
bool ft_rows_next(ft_rows *r);
ft_status ft_rows_end(const ft_rows *r, ft_error *err);

/* Without the blanks around it, and empty past the end of the row. */
static inline const char *ft_rows_field(const ft_rows *r, int field) {
    return field >= 0 && (size_t)field < r->count ? r->cells + r->starts[field] : "";
}

/* A field that names a host, as UTF-8. */
typedef struct {
    const char *text;
    char converted[3 * FT_MAX_NAME_BYTES + 1];
} ft_name;
ft_status ft_rows_name(const ft_rows *r, int field, const char *column, ft_name *name, ft_error *err);

/* Fills `err` with a sentence that starts with the file and the line. */
FT_PRINTF(3) void ft_rows_describe(const ft_rows *r, ft_error *err, const char *format, ...);
#define ft_rows_fail(r, err, ...) (ft_rows_describe(r, err, __VA_ARGS__), FT_ERR_FORMAT)

#endif
