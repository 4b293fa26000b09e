#include "input/table/columns.h"

#include <string.h>

enum { POSSIBLE = 2, CONVINCING = 4 }; /* numbers of known columns */

/* The next letter or digit in lower case, or byte outside ASCII; 0 at the end. */
static char next_letter(const char **text) {
    for (char c; (c = **text);) {
        ++*text;
        if (c >= 'A' && c <= 'Z') return (char)(c - 'A' + 'a');
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (uint8_t)c >= 0x80) return c;
    }
    return 0;
}

bool ft_same_column(const char *a, const char *b) {
    for (char letter; (letter = next_letter(&a)) == next_letter(&b);)
        if (!letter) return true;
    return false;
}

int ft_find_field(const ft_rows *r, const char *name) {
    for (int field = 0; (size_t)field < r->count; field++)
        if (ft_same_column(ft_rows_field(r, field), name)) return field;
    return FT_NO_FIELD;
}

static bool has_word(const char *words, const char *word, size_t length) {
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && memcmp(words, word, size) == 0) return true;
    }
    return false;
}

/* The column's unit if the cell names the column, or 0. */
static double unit_named(const char *cell, const ft_column *column) {
    static const struct {
        const char *words;
        double ns;
    } UNITS[] = {{"s sec secs seconds", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    if (column->is_time && strstr(cell, FT_UNDECODABLE)) return 0; /* it may have been the µ of µs */
    char word[32];
    size_t length = 0;
    for (char c; length < sizeof word && (c = next_letter(&cell));)
        if ((uint8_t)c < 0x80 || c == "µ"[1]) word[length++] = (char)(c == "µ"[1] ? 'u' : c);
    if (has_word(column->spellings, word, length)) return column->is_time ? 1e9 : 1;
    for (size_t stem = 1; column->is_time && stem < length; stem++)
        for (size_t i = 0; i < FT_COUNT(UNITS); i++)
            if (has_word(UNITS[i].words, word + stem, length - stem) && has_word(column->spellings, word, stem))
                return UNITS[i].ns;
    return 0;
}

ft_header ft_match_columns(const ft_rows *r, const ft_column *columns) {
    ft_header header = {.repeated = FT_NO_FIELD, .field_count = r->seen};
    for (int c = 0; columns[c].name; c++) {
        header.field[c] = FT_NO_FIELD;
        for (int field = 0; (size_t)field < r->count; field++) {
            const double unit = unit_named(ft_rows_field(r, field), &columns[c]);
            if (unit == 0) continue;
            if (header.field[c] != FT_NO_FIELD) header.repeated = c;
            header.field[c] = field;
            header.unit[c] = unit;
        }
        header.found += header.field[c] != FT_NO_FIELD;
    }
    return header;
}

static size_t rate_header(const ft_rows *r, bool in_comment, const void *columns) {
    const size_t found = ft_match_columns(r, columns).found;
    const bool is_prose = r->separator == ' ' && r->count > 2 * found;
    return is_prose || found < (in_comment ? CONVINCING : POSSIBLE) ? 0 : found;
}

bool ft_find_columns(ft_rows *r, const ft_column *columns, ft_header *header) {
    const bool found = ft_rows_find_header(r, rate_header, columns, CONVINCING) > 0;
    *header = ft_match_columns(r, columns);
    return found;
}
