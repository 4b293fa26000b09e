#include "input/table/columns.h"

#include <stdlib.h>
#include <string.h>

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

ft_word ft_word_of(const char *name) {
    ft_word word = {{0}};
    size_t length = 0;
    for (char c; length < sizeof word.text - 1 && (c = next_letter(&name));)
        if ((uint8_t)c < 0x80 || c == "µ"[1]) word.text[length++] = (char)(c == "µ"[1] ? 'u' : c);
    return word;
}

size_t ft_place_among(const char *words, const char *word, size_t length) {
    for (size_t size, place = 1; words && *words; words += size + (words[size] == ' '), place++) {
        size = strcspn(words, " ");
        if (size == length && memcmp(words, word, size) == 0) return place;
    }
    return 0;
}

ft_status ft_parse_renames(const char *list, ft_renames *renames, ft_error *err) {
    char *rest = renames->text = strdup(list);
    if (!rest) return ft_out_of_memory(err);
    for (char *item; (item = strsep(&rest, ","));) {
        const char *to = strsep(&item, "=");
        if (!item || !*item || renames->count == FT_COUNT(renames->at))
            return ft_fail(err, FT_ERR_ARGUMENT, "'%.100s' is not a list of up to 16 columns such as src=from,dst=to",
                           list);
        renames->at[renames->count++] = (ft_rename){item, to + strspn(to, " ")};
    }
    return FT_OK;
}

const char *ft_renamed(const ft_renames *renames, const char *name) {
    for (size_t i = 0; renames && i < renames->count; i++)
        if (ft_same_column(name, renames->at[i].from)) return renames->at[i].to;
    return name;
}

ft_header ft_empty_header(void) {
    ft_header header = {0};
    for (size_t c = 0; c < FT_MAX_COLUMNS; c++) header.field[c] = FT_NO_FIELD;
    return header;
}

/* Takes the unit off the end of the word, and gives it in nanoseconds; or gives 0. */
static double take_time_unit(const char *word, size_t *length) {
    static const struct {
        const char *name;
        double ns;
    } UNITS[] = {{"seconds", 1e9}, {"secs", 1e9}, {"sec", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}, {"s", 1e9}};
    for (size_t i = 0; i < FT_COUNT(UNITS); i++) {
        const size_t size = strlen(UNITS[i].name);
        if (*length <= size || strcmp(word + *length - size, UNITS[i].name) != 0) continue;
        if (size == 2 && strcmp(word, "durations") == 0) continue; /* duration_s, not duratio_ns */
        *length -= size;
        return UNITS[i].ns;
    }
    return 0;
}

static size_t rank_of(const ft_column *column, const char *word, size_t length) {
    if (ft_place_among(column->spellings, word, length)) return FT_RANK_SPELLING;
    const size_t place = ft_place_among(column->synonyms, word, length);
    return place ? FT_RANK_SPELLING + place : 0;
}

void ft_header_add(ft_header *header, const ft_column *columns, const ft_renames *renames, int field,
                   const char *name) {
    const char *renamed = ft_renamed(renames, name);
    const ft_word word = ft_word_of(renamed);
    const size_t length = strlen(word.text);
    size_t stem = length;
    const double unit_ns = take_time_unit(word.text, &stem);
    for (size_t c = 0; length && columns[c].name; c++) {
        if (columns[c].is_time && strstr(name, FT_UNDECODABLE)) continue; /* it may have been the µ of µs */
        const size_t bare = rank_of(&columns[c], word.text, length);
        size_t rank = bare || !columns[c].is_time ? bare : rank_of(&columns[c], word.text, stem);
        if (rank && renamed != name) rank = FT_RANK_RENAMED;
        if (!rank || (header->rank[c] && rank > header->rank[c])) continue;
        header->found += !header->rank[c];
        header->is_repeated[c] = rank == header->rank[c];
        header->rank[c] = rank;
        header->field[c] = field;
        header->unit_ns[c] = bare ? 0 : unit_ns;
    }
}

ft_header ft_match_columns(const ft_rows *r, const ft_column *columns, const ft_renames *renames) {
    ft_header header = ft_empty_header();
    for (int field = 0; (size_t)field < r->count; field++)
        ft_header_add(&header, columns, renames, field, ft_rows_field(r, field));
    return header;
}
