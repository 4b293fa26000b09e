/* Finds known columns in a header, whatever its letter case and punctuation. */
#ifndef FT_INPUT_TABLE_COLUMNS_H
#define FT_INPUT_TABLE_COLUMNS_H

#include "input/table/rows.h"

enum { FT_MAX_COLUMNS = 8 };

/* A header cell matches when its letters and digits, in lower case, are one of the words in `spellings`. */
typedef struct {
    const char *name, *spellings;
    bool is_time; /* then the word may end in a unit: s, ms, us or ns */
} ft_column;

typedef struct {
    int field[FT_MAX_COLUMNS];   /* of each column, or FT_NO_FIELD */
    double unit[FT_MAX_COLUMNS]; /* of a time, in nanoseconds; else 1 */
    size_t found, field_count;   /* how many columns it names, and how many fields it has */
    int repeated;                /* a column that it names twice, or FT_NO_FIELD */
} ft_header;

/* Says which of the columns the current row names. The list ends at a column without a name. */
ft_header ft_match_columns(const ft_rows *r, const ft_column *columns);

/* Moves to the row that names the most columns, and gives false if none names two. */
bool ft_find_columns(ft_rows *r, const ft_column *columns, ft_header *header);

/* Whether two names of a column are the same but for letter case, blanks and punctuation. */
bool ft_same_column(const char *a, const char *b);
int ft_find_field(const ft_rows *r, const char *name);

#endif
