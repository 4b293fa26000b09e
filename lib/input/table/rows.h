/* The rows of a table: finds its header and its separator, and has libcsv split the fields. */
#ifndef FT_INPUT_TABLE_ROWS_H
#define FT_INPUT_TABLE_ROWS_H

#include "input/table/text.h"

#include <csv.h>

enum { FT_MAX_NAME_BYTES = 255, FT_NO_FIELD = -1 };

typedef struct {
    ft_text text;
    uint64_t line;     /* on which the current row starts */
    size_t count;      /* of its fields, not counting empty ones at the end */
    size_t seen;       /* the same, counting them */
    char separator;    /* a space stands for any run of blanks */
    size_t max_fields; /* further ones are ignored; by default there is no limit */

    struct csv_parser parser;
    bool row_ended, open_quote;
    size_t *starts, start_capacity;
    char *cells; /* the fields, each ended by a zero byte */
    size_t used, capacity;
} ft_rows;

void ft_rows_open(ft_rows *r, ft_stream *stream);
void ft_rows_close(ft_rows *r);

/* Rates the current row as a header, from 0 for none. NumPy and Zeek write theirs in a comment. */
typedef size_t ft_header_rating(const ft_rows *r, bool in_comment, const void *context);

/* Rates the first lines under each separator, makes the best one the current row, and gives its rating. The search
 * stops at the first row after one that is rated `enough`. If all are rated 0, reading starts at the top, under the
 * separator that the first row suggests. */
size_t ft_rows_find_header(ft_rows *r, ft_header_rating *rate, const void *context, size_t enough);

/* Splits the current line again, at this separator, which then holds for later rows too. */
#define FT_SEPARATORS ",;\t| "
void ft_rows_split(ft_rows *r, char separator);

/* Moves to the next row that is neither empty nor a comment. After false, call ft_rows_end(). */
bool ft_rows_next(ft_rows *r);
ft_status ft_rows_end(const ft_rows *r, ft_error *err);

/* Without the blanks around it, and empty past the end of the row. */
static inline const char *ft_rows_field(const ft_rows *r, int field) {
    return field >= 0 && (size_t)field < r->count ? r->cells + r->starts[field] : "";
}

/* Gives a field that must hold a name, such as a host's. `column` is for the message. */
ft_status ft_rows_name(const ft_rows *r, int field, const char *column, const char **name, ft_error *err);

/* Fails if the row has more fields than the header. */
ft_status ft_rows_check_width(const ft_rows *r, size_t header_fields, ft_error *err);

/* Fills `err` with a sentence that starts with the file and the line. */
FT_PRINTF(3) void ft_rows_describe(const ft_rows *r, ft_error *err, const char *format, ...);
#define ft_rows_fail(r, err, ...) (ft_rows_describe(r, err, __VA_ARGS__), FT_ERR_FORMAT)

#endif
