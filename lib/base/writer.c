#include "base/writer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/utf8.h>

static void flush(ft_writer *w) {
    if (!w->failure && w->used) w->failure = w->sink->write(w->sink->context, w->buffer, w->used);
    w->used = 0;
}

void ft_put_bytes(ft_writer *w, const void *bytes, size_t count) {
    if (count > sizeof w->buffer - w->used) flush(w);
    if (w->failure || count == 0) return;
    if (count > sizeof w->buffer) {
        w->failure = w->sink->write(w->sink->context, bytes, count);
        return;
    }
    memcpy(w->buffer + w->used, bytes, count);
    w->used += count;
}

void ft_put(ft_writer *w, const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) {
        w->failure = ENOMEM;
        return;
    }
    ft_put_bytes(w, text, (size_t)length);
    free(text);
}

/* The length of the character at `text`, or 0 if the bytes there are not UTF-8. */
static size_t decode_utf8(const char *text, uint32_t *code) {
    int32_t length = 0;
    UChar32 decoded;
    U8_NEXT((const uint8_t *)text, length, -1, decoded);
    *code = (uint32_t)decoded;
    return decoded < 0 ? 0 : (size_t)length;
}

static bool steers_terminal(uint32_t code) {
    bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    bool direction = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return control || direction;
}

static size_t put_visible(ft_writer *w, const char *text, bool double_quotes) {
    size_t shown = 0;
    while (*text) {
        uint32_t code;
        size_t length = decode_utf8(text, &code);
        if (length == 0 || steers_terminal(code)) {
            ft_put(w, "\\x%02X", (unsigned)(uint8_t)*text++);
            shown += 4;
            continue;
        }
        if (double_quotes && code == '"') ft_put_bytes(w, text, 1);
        ft_put_bytes(w, text, length);
        text += length;
        shown++;
    }
    return shown;
}

size_t ft_put_text(ft_writer *w, const char *text) { return put_visible(w, text, false); }

void ft_put_csv(ft_writer *w, const char *text) {
    char first = text[strspn(text, " ")];
    bool formula = first && strchr("=+-@", first);
    bool quoted = formula || strpbrk(text, "\",; ");
    if (quoted) ft_put(w, formula ? "\"'" : "\"");
    put_visible(w, text, true);
    if (quoted) ft_put(w, "\"");
}

json_t *ft_json_text(const char *text) {
    if (!text) return json_null();
    char *clean = malloc(3 * strlen(text) + 1), *out = clean;
    if (!clean) return NULL;
    while (*text) {
        uint32_t code;
        size_t length = decode_utf8(text, &code);
        out = length ? mempcpy(out, text, length) : stpcpy(out, "\xEF\xBF\xBD");
        text += length ? length : 1;
    }
    json_t *string = json_stringn(clean, (size_t)(out - clean));
    free(clean);
    return string;
}

static int put_dumped(const char *bytes, size_t count, void *writer) {
    ft_put_bytes(writer, bytes, count);
    return 0;
}

void ft_put_json(ft_writer *w, json_t *document) {
    /* Sixteen digits keep microseconds in a Unix time. Escaping all but ASCII keeps C1 controls off terminals. */
    const size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(16) | JSON_ENSURE_ASCII;
    if (!document || json_dump_callback(document, put_dumped, w, flags) != 0) w->failure = ENOMEM;
    ft_put(w, "\n");
    json_decref(document);
}

ft_status ft_writer_finish(ft_writer *w, ft_error *err) {
    flush(w);
    if (w->failure == ENOMEM) return ft_out_of_memory(err);
    return w->failure ? ft_fail(err, FT_ERR_IO, "cannot write the output: %s", strerror(w->failure)) : FT_OK;
}

ft_status ft_write_text(const ft_sink *sink, const char *text, ft_error *err) {
    ft_writer w = {.sink = sink};
    ft_put_text(&w, text);
    return ft_writer_finish(&w, err);
}
