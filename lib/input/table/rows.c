#include "input/table/rows.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void ft_rows_open(ft_rows *r, ft_stream *stream) {
    *r = (ft_rows){.max_fields = SIZE_MAX};
    ft_text_open(&r->text, stream);
    csv_init(&r->parser, 0);
}

void ft_rows_close(ft_rows *r) {
    ft_text_close(&r->text);
    csv_free(&r->parser);
    free(r->cells);
    free(r->starts);
}

/* The length of the blank that `text` starts with, or with `backwards` ends with. It may be a no-break space, or the
 * byte-order mark of a file that was appended. */
static size_t blank_length(const char *text, size_t length, bool backwards) {
    static const char *const BLANKS[] = {" ", "\t", "\xC2\xA0", "\xEF\xBB\xBF"};
    for (size_t i = 0; i < FT_COUNT(BLANKS); i++) {
        const size_t size = strlen(BLANKS[i]);
        if (size <= length && memcmp(text + (backwards ? length - size : 0), BLANKS[i], size) == 0) return size;
    }
    return 0;
}

/* Adds a field to the row, without the blanks around it. */
static void take_field(void *bytes, size_t length, void *rows) {
    ft_rows *r = rows;
    const char *text = bytes;
    if (length && ((signed char)text[0] <= ' ' || (signed char)text[length - 1] <= ' ')) { /* blank, or not ASCII */
        for (size_t size; (size = blank_length(text, length, false)); length -= size) text += size;
        for (size_t size; (size = blank_length(text, length, true));) length -= size;
    }
    if (r->seen == r->max_fields || (length == 0 && r->separator == ' ')) return;
    if (!FT_RESERVE(r->starts, r->start_capacity, r->seen + 1) ||
        !FT_RESERVE(r->cells, r->capacity, r->used + length + 1)) {
        ft_stream_out_of_memory(r->text.stream);
        return;
    }
    r->starts[r->seen++] = r->used;
    if (length) memcpy(r->cells + r->used, text, length), r->count = r->seen;
    r->used += length;
    r->cells[r->used++] = '\0';
}

static void end_row(int terminator, void *rows) {
    (void)terminator;
    ((ft_rows *)rows)->row_ended = true;
}

static void feed(ft_rows *r, const char *bytes, size_t length) {
    if (csv_parse(&r->parser, bytes, length, take_field, end_row, r) != length) ft_stream_out_of_memory(r->text.stream);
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

void ft_rows_split(ft_rows *r, char separator) {
    r->separator = separator;
    r->count = r->seen = r->used = 0;
    r->row_ended = false;
    r->line = r->text.number;
    csv_fini(&r->parser, NULL, NULL, NULL);
    csv_set_delim(&r->parser, (uint8_t)separator);
    feed_line(r);
}

static bool is_comment_or_blank(const ft_text *t) {
    /* A spreadsheet writes these in a cell that it could not compute. They start rows, not comments. */
    static const char *const FAILURES[] = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
    if (*t->line > '#' && *t->line != '`') return false;
    const char *first = t->line + strspn(t->line, " \t");
    for (size_t i = 0; *first == '#' && i < FT_COUNT(FAILURES); i++)
        if (strncmp(first, FAILURES[i], strlen(FAILURES[i])) == 0) return false;
    return first == t->line + t->length || *first == '#' || strncmp(t->line, "```", 3) == 0; /* pasted from Markdown */
}

bool ft_rows_next(ft_rows *r) {
    while (ft_text_next(&r->text)) {
        if (is_comment_or_blank(&r->text)) continue;
        ft_rows_split(r, r->separator);
        for (size_t length = 0; !r->row_ended; length += r->text.length + 1) { /* a quoted field spans lines */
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

static char guess_separator(const ft_text *t) {
    const size_t length = strcspn(t->line, "#\r\n");
    for (const char *separator = ",;|"; *separator; separator++)
        if (memchr(t->line, *separator, length)) return *separator;
    return ' ';
}

/* Drops the mark that starts a comment, and says whether the line was a comment or blank. */
static bool uncomment(ft_text *t) {
    if (!is_comment_or_blank(t)) return false;
    t->line += t->length > 0;
    t->length -= t->length > 0;
    return true;
}

size_t ft_rows_find_header(ft_rows *r, ft_header_rating *rate, const void *context, size_t enough) {
    enum { HEADER_WITHIN_LINES = 100 };
    ft_text *t = &r->text;
    size_t best = 0;
    uint64_t header_line = 0;
    char separator = 0;
    while (t->number < HEADER_WITHIN_LINES && t->at < FT_MAX_LINE_BYTES && ft_text_next(t)) {
        const bool in_comment = uncomment(t);
        if (!separator && !in_comment) separator = guess_separator(t);
        for (const char *tried = FT_SEPARATORS; *tried; tried++) {
            ft_rows_split(r, *tried);
            const size_t rating = rate(r, in_comment, context);
            if (rating <= best) continue;
            best = rating;
            header_line = t->number;
            separator = *tried;
        }
        if (best >= enough && header_line < t->number && !in_comment) break;
    }
    ft_text_rewind(t);
    while (t->number < header_line && ft_text_next(t)) continue;
    r->separator = (char)(separator ? separator : ',');
    r->count = 0;
    if (!header_line) return 0;
    uncomment(t);
    ft_rows_split(r, separator);
    return best;
}

ft_status ft_rows_name(const ft_rows *r, int field, const char *column, const char **name, ft_error *err) {
    *name = ft_rows_field(r, field);
    if (!**name) return ft_rows_fail(r, err, "%s is empty", column);
    if (strlen(*name) > FT_MAX_NAME_BYTES) return ft_rows_fail(r, err, "%s is longer than 255 bytes", column);
    return strstr(*name, FT_UNDECODABLE) ? ft_rows_fail(r, err, "%s cannot be read", column) : FT_OK;
}

ft_status ft_rows_check_width(const ft_rows *r, size_t header_fields, ft_error *err) {
    if (r->count <= header_fields) return FT_OK;
    return ft_rows_fail(r, err, "it has %zu fields and the header has %zu; quote any that holds a '%c'", r->count,
                        header_fields, r->separator);
}

void ft_rows_describe(const ft_rows *r, ft_error *err, const char *format, ...) {
    char what[300];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    const bool undecodable = r->used && memmem(r->cells, r->used, FT_UNDECODABLE, strlen(FT_UNDECODABLE));
    ft_describe(err, FT_ERR_FORMAT, "%.180s, line %" PRIu64 ": %s%s", r->text.stream->name, r->line, what,
                undecodable ? "; the line is not UTF-8, so save the file as UTF-8, or convert it as with "
                              "'iconv -f WINDOWS-1252 -t UTF-8'"
                            : "");
}
