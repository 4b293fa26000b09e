/* Finds known columns in a header, whatever its letter case and punctuation. */
#ifndef FT_INPUT_TABLE_COLUMNS_H
#define FT_INPUT_TABLE_COLUMNS_H

#include "input/table/rows.h"

enum { FT_MAX_COLUMNS = 16 };

/* The ASCII letters and digits of a name, in lower case. */
typedef struct {
    char text[128];
} ft_word;
ft_word ft_word_of(const char *name);

/* The place of a word in a list that spaces separate, from 1; or 0. */
size_t ft_place_among(const char *words, const char *word, size_t length);

/* Whether two names of a column are the same but for letter case, blanks and punctuation. */
bool ft_same_column(const char *a, const char *b);
int ft_find_field(const ft_rows *r, const char *name);

/* The names under which the user wants columns to be read. */
typedef struct {
    const char *from, *to;
} ft_rename;

typedef struct {
    char *text; /* holds the names; the owner frees it */
    ft_rename at[16];
    size_t count;
} ft_renames;

/* Reads "to=from,to=from" into a zeroed struct. */
ft_status ft_parse_renames(const char *list, ft_renames *renames, ft_error *err);
/* Gives `name` itself unless it is renamed. `renames` may be NULL. */
const char *ft_renamed(const ft_renames *renames, const char *name);

/* A header cell names a column when its word is in one of the column's lists. A list of columns ends at a NULL name. */
typedef struct {
    const char *name, *spellings;
    const char *synonyms; /* other tools' names, best first; they count only where no spelling is present */
    bool is_time;         /* then the word may end in a unit: s, ms, us or ns */
} ft_column;

enum { FT_RANK_RENAMED = 1, FT_RANK_SPELLING }; /* synonyms follow */

typedef struct {
    int field[FT_MAX_COLUMNS];      /* of each column, or FT_NO_FIELD */
    size_t rank[FT_MAX_COLUMNS];    /* of the name that it was found by, or 0 */
    double unit_ns[FT_MAX_COLUMNS]; /* of a time; 0 if its name has none */
    bool is_repeated[FT_MAX_COLUMNS];
    size_t found;
} ft_header;

ft_header ft_empty_header(void);
void ft_header_add(ft_header *header, const ft_column *columns, const ft_renames *renames, int field, const char *name);

/* Says which of the columns the current row names. */
ft_header ft_match_columns(const ft_rows *r, const ft_column *columns, const ft_renames *renames);

#endif
