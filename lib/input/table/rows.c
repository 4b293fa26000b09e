#include "input/table/rows.h"

#include "base/array.h"
#include "trace/origin.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_WITHIN_LINES = 100 };
static const char SEPARATORS[] = ",;\t| ";

void ft_rows_open(ft_rows *r, ft_stream *stream) {
    *r = (ft_rows){0};
    ft_text_open(&r->text, stream);
    csv_init(&r->parser, 0);
}

void ft_rows_close(ft_rows *r) {
    ft_text_close(&r->text);
    csv_free(&r->parser);
    free(r->cells);
}

static void run_out_of_memory(const ft_rows *r) {
    ft_describe(&r->text.stream->failure, FT_ERR_MEMORY, "out of memory");
}

/* The length of the blank that `text` starts with, or with `backwards` ends with. It may be a no-break space, or the
 * byte-order mark of a file that was appended. */
static size_t blank_length(const char *text, size_t length, bool backwards) {
    static const char *const BLANKS[] = {" ", "\t", "\xC2\xA0", "\xEF\xBB\xBF"};
    const uint8_t edge = length ? (uint8_t)text[backwards ? length - 1 : 0] : '?';
    for (size_t i = 0; i < FT_COUNT(BLANKS) && (edge <= ' ' || edge >= 0x80); i++) {
        const size_t size = strlen(BLANKS[i]);
        if (size <= length && memcmp(text + (backwards ? length - size : 0), BLANKS[i], size) == 0) return size;
    }
    return 0;
}

static void take_field(void *bytes, size_t length, void *rows) {
    ft_rows *r = rows;
    const char *text = length ? bytes : "";
    for (size_t size; (size = blank_length(text, length, false)); length -= size) text += size;
    for (size_t size; (size = blank_length(text, length, true));) length -= size;
    if (r->seen == FT_MAX_FIELDS || (length == 0 && r->separator == ' ')) return;
    if (!FT_RESERVE(r->cells, r->capacity, r->used + length + 1)) {
        run_out_of_memory(r);
        return;
    }
    r->starts[r->seen++] = r->used;
    memcpy(r->cells + r->used, text, length);
    r->used += length;
    r->cells[r->used++] = '\0';
    if (length) r->count = r->seen;
}

static void end_row(int terminator, void *rows) {
    (void)terminator;
    ((ft_rows *)rows)->row_ended = true;
}

static void feed(ft_rows *r, const char *bytes, size_t length) {
    if (csv_parse(&r->parser, bytes, length, take_field, end_row, r) != length) run_out_of_memory(r);
}

static void feed_line(ft_rows *r) {
    const char *at = r->text.line, *end = at + r->text.length;
    for (const char *tab; r->separator == ' ' && (tab = memchr(at, '\t', (size_t)(end - at))); at = tab + 1) {
        feed(r, at, (size_t)(tab - at));
        feed(r, " ", 1);
    }
    feed(r, at, (size_t)(end - at));
    feed(r, "\n", 1);
}

static void start_row(ft_rows *r, char separator) {
    csv_fini(&r->parser, NULL, NULL, NULL);
    csv_set_delim(&r->parser, (uint8_t)separator);
    r->separator = separator;
    r->count = r->seen = r->used = 0;
    r->row_ended = false;
    r->line = r->text.number;
    feed_line(r);
}

/* What a spreadsheet leaves in a cell that it could not compute is not a comment. */
static bool is_failed_formula(const char *text, size_t length) {
    static const char *const FAILURES[] = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
    for (size_t i = 0; i < FT_COUNT(FAILURES); i++)
        if (length >= strlen(FAILURES[i]) && memcmp(text, FAILURES[i], strlen(FAILURES[i])) == 0) return true;
    return false;
}

/* Blank, or a comment. */
static bool is_idle(const ft_text *t) {
    size_t at = 0;
    while (at < t->length && (t->line[at] == ' ' || t->line[at] == '\t')) at++;
    if (t->length >= 3 && memcmp(t->line, "```", 3) == 0) return true; /* pasted from Markdown */
    return at == t->length || (t->line[at] == '#' && !is_failed_formula(t->line + at, t->length - at));
}

bool ft_rows_next(ft_rows *r) {
    while (ft_text_next(&r->text)) {
        if (is_idle(&r->text)) continue;
        start_row(r, r->separator);
        for (size_t length = 0; !r->row_ended; length += r->text.length + 1) { /* a quoted field runs on */
            r->open_quote = length > FT_MAX_LINE_BYTES || !ft_text_next(&r->text);
            if (r->open_quote) return false;
            feed_line(r);
        }
        if (r->count > 0) return true;
    }
    return false;
}

ft_status ft_rows_end(const ft_rows *r, ft_error *err) {
    const ft_stream *stream = r->text.stream;
    if (stream->failure.code == FT_ERR_MEMORY) return ft_out_of_memory(err);
    if (r->text.unreadable)
        return ft_fail(err, FT_ERR_FORMAT, "%.300s, line %" PRIu64 ": it has a zero byte or is longer than 1 MiB",
                       stream->name, r->text.number);
    return r->open_quote ? ft_rows_fail(r, err, "a quotation mark is never closed") : FT_OK;
}

static bool has_word(const char *words, const char *word, size_t length) {
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (size == length && memcmp(words, word, size) == 0) return true;
    }
    return false;
}

static bool names_column(const char *cell, const ft_column *column, int *exponent) {
    static const struct {
        const char *words;
        int exponent;
    } UNITS[] = {{"s sec secs seconds", 9}, {"ms", 6}, {"us", 3}, {"ns", 0}};
    char word[32];
    size_t length = 0;
    for (; *cell && length < sizeof word; cell++) {
        const char lower = (char)(*cell | 0x20);
        if ((lower >= 'a' && lower <= 'z') || (*cell >= '0' && *cell <= '9')) word[length++] = lower;
        if ((uint8_t)*cell == 0xB5) word[length++] = 'u'; /* the end of µ */
    }
    *exponent = 9;
    if (has_word(column->spellings, word, length)) return true;
    for (size_t stem = 1; column->is_time && stem < length; stem++)
        for (size_t i = 0; i < FT_COUNT(UNITS); i++) {
            *exponent = UNITS[i].exponent;
            if (has_word(UNITS[i].words, word + stem, length - stem) && has_word(column->spellings, word, stem))
                return true;
        }
    return false;
}

ft_header ft_rows_match(const ft_rows *r, const ft_column *columns, size_t count) {
    ft_header header = {.repeated = FT_NO_FIELD, .field_count = r->seen, .origin_field = FT_NO_FIELD};
    for (int field = 0; (size_t)field < r->count; field++)
        if (ft_same_column(ft_rows_field(r, field), FT_ORIGIN_COLUMN)) header.origin_field = field;
    for (size_t c = 0; c < count; c++) {
        header.field[c] = FT_NO_FIELD;
        for (int field = 0, exponent; (size_t)field < r->count; field++) {
            if (!names_column(ft_rows_field(r, field), &columns[c], &exponent)) continue;
            if (header.field[c] != FT_NO_FIELD) header.repeated = (int)c;
            header.field[c] = field;
            header.exponent[c] = exponent;
        }
        header.found += header.field[c] != FT_NO_FIELD;
    }
    return header;
}

static char guess_separator(const ft_text *t) {
    const char *comment = memchr(t->line, '#', t->length);
    const size_t length = comment ? (size_t)(comment - t->line) : t->length;
    for (const char *separator = ",;|"; *separator; separator++)
        if (memchr(t->line, *separator, length)) return *separator;
    return ' ';
}

/* Tries each separator on the current line. Gives the one under which it names more columns than `header`, or 0. */
static char improve_header(ft_rows *r, const ft_column *columns, size_t count, int fewest, ft_header *header) {
    char separator = 0;
    for (const char *tried = SEPARATORS; *tried; tried++) {
        start_row(r, *tried);
        const ft_header match = ft_rows_match(r, columns, count);
        const bool is_prose = *tried == ' ' && r->count > 2 * (size_t)match.found;
        if (match.found < fewest || match.found <= header->found || is_prose) continue;
        *header = match;
        separator = *tried;
    }
    return separator;
}

/* NumPy writes its header as a comment. */
static bool uncomment(ft_text *t) {
    if (!is_idle(t) || t->length == 0) return false;
    t->line++;
    t->length--;
    return true;
}

bool ft_rows_find_header(ft_rows *r, const ft_column *columns, size_t count, ft_header *header) {
    enum { POSSIBLE = 2, CONVINCING = 4 };
    ft_text *t = &r->text;
    *header = (ft_header){0};
    uint64_t header_line = 0;
    char separator = 0;
    while (t->number < HEADER_WITHIN_LINES && t->at < FT_MAX_LINE_BYTES && ft_text_next(t)) {
        const bool idle = is_idle(t);
        if (!separator && !idle) separator = guess_separator(t);
        uncomment(t);
        const char better = improve_header(r, columns, count, idle ? CONVINCING : POSSIBLE, header);
        if (better) {
            header_line = t->number;
            separator = better;
        } else if (header->found >= CONVINCING && !idle) {
            break;
        }
    }
    ft_text_rewind(&r->text);
    while (r->text.number < header_line && ft_text_next(&r->text)) continue;
    r->text.keep = false;
    r->line = header_line;
    r->separator = (char)(separator ? separator : ',');
    return header_line > 0;
}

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

static bool has_names(const ft_rows *r, const char *const *names, size_t count) {
    char converted[3 * FT_MAX_NAME_BYTES + 1];
    bool found = true;
    for (size_t i = 0; i < count && found; i++) {
        found = false;
        for (int field = 0; (size_t)field < r->count && !found; field++)
            found = ft_same_column(ft_text_as_utf8(ft_rows_field(r, field), converted, sizeof converted), names[i]);
    }
    return found;
}

bool ft_rows_find_names(ft_rows *r, const char *const *names, size_t count) {
    enum { PUNCTUATED = 2 * FT_MAX_FIELDS, PLAIN = 2 * PUNCTUATED, NAMED = 2 * PLAIN }; /* each outranks the last */
    ft_text *t = &r->text;
    size_t best = 0;
    uint64_t header_line = 0;
    char separator = ',';
    while (t->number < HEADER_WITHIN_LINES && t->at < FT_MAX_LINE_BYTES && ft_text_next(t)) {
        const bool comment = uncomment(t);
        for (const char *tried = SEPARATORS; *tried; tried++) {
            start_row(r, *tried);
            const bool split = r->count > 1;
            const size_t merit = r->count + (split && *tried != ' ' ? PUNCTUATED : 0) + (comment ? 0 : PLAIN) +
                                 (split && has_names(r, names, count) ? NAMED : 0);
            if (merit <= best) continue;
            best = merit;
            header_line = t->number;
            separator = *tried;
        }
    }
    ft_text_rewind(t);
    while (t->number < header_line && ft_text_next(t)) continue;
    t->keep = false;
    if (header_line) {
        uncomment(t);
        start_row(r, separator);
    }
    return best >= NAMED;
}

ft_status ft_rows_name(const ft_rows *r, int field, const char *column, ft_name *name, ft_error *err) {
    const char *text = ft_rows_field(r, field);
    if (!*text) return ft_rows_fail(r, err, "%s is empty", column);
    if (strlen(text) > FT_MAX_NAME_BYTES) return ft_rows_fail(r, err, "%s is longer than 255 bytes", column);
    name->text = ft_text_as_utf8(text, name->converted, sizeof name->converted);
    return FT_OK;
}

void ft_rows_describe(const ft_rows *r, ft_error *err, const char *format, ...) {
    char what[300];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    ft_describe(err, FT_ERR_FORMAT, "%.180s, line %" PRIu64 ": %s", r->text.stream->name, r->line, what);
}
