#include "input/table/text.h"

#include "base/array.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static bool open_converter(iconv_t *converter, const char *from) {
    *converter = iconv_open("UTF-8", from);
    return (intptr_t)*converter != -1;
}

void ft_text_open(ft_text *t, ft_stream *stream) {
    *t = (ft_text){.stream = stream, .keep = true};
    ft_stream_fill(stream, 3);
    if (stream->left >= 3 && memcmp(stream->at, "\xEF\xBB\xBF", 3) == 0) ft_stream_consume(stream, 3);
    if (stream->left < 2) return;
    const bool little = memcmp(stream->at, "\xFF\xFE", 2) == 0, big = memcmp(stream->at, "\xFE\xFF", 2) == 0;
    t->is_utf16 = (little || big) && open_converter(&t->utf16, little ? "UTF-16LE" : "UTF-16BE");
    if (t->is_utf16) ft_stream_consume(stream, 2);
}

void ft_text_close(ft_text *t) {
    if (t->is_utf16) iconv_close(t->utf16);
    free(t->buffer);
    *t = (ft_text){0};
}

static bool append_utf16(ft_text *t) {
    ft_stream *s = t->stream;
    char *from = (char *)s->at, *to = t->buffer + t->filled;
    size_t left = s->left, room = t->capacity - t->filled;
    iconv(t->utf16, &from, &left, &to, &room);
    const size_t used = s->left - left;
    ft_stream_consume(s, used);
    t->filled = t->capacity - room;
    if (used == 0) ft_stream_damaged(s, "has broken UTF-16 after line %llu", (unsigned long long)t->number);
    return used > 0;
}

static bool append(ft_text *t) {
    enum { LONGEST_CHARACTER = 4 };
    ft_stream *s = t->stream;
    ft_stream_fill(s, LONGEST_CHARACTER);
    if (s->left == 0) return false;
    if (!t->keep && t->at > 0) {
        memmove(t->buffer, t->buffer + t->at, t->filled -= t->at);
        t->at = 0;
    }
    if (!FT_RESERVE(t->buffer, t->capacity, t->filled + 2 * s->left)) {
        ft_describe(&s->failure, FT_ERR_MEMORY, "out of memory");
        return false;
    }
    if (t->is_utf16) return append_utf16(t);
    t->filled += ft_stream_read(s, t->buffer + t->filled, s->left);
    return true;
}

/* The byte `offset` past the start of the line, or -1 at the end of the file. */
static int peek(ft_text *t, size_t offset) {
    while (t->at + offset >= t->filled)
        if (!append(t)) return -1;
    return (uint8_t)t->buffer[t->at + offset];
}

bool ft_text_next(ft_text *t) {
    size_t length = 0;
    int byte;
    while ((byte = peek(t, length)) > 0 && byte != '\n' && byte != '\r' && length <= FT_MAX_LINE_BYTES) length++;
    if (byte < 0 && length == 0) return false;
    t->number++;
    t->unreadable = byte == 0 || length > FT_MAX_LINE_BYTES;
    if (t->unreadable) return false;
    t->unfinished = byte < 0;
    const size_t ending = t->unfinished ? 0 : byte == '\r' && peek(t, length + 1) == '\n' ? 2 : 1;
    t->line = t->buffer + t->at;
    t->length = length;
    t->at += length + ending;
    return true;
}

void ft_text_rewind(ft_text *t) { t->at = t->number = 0; }

static bool is_utf8(const char *text) {
    const char *at = text;
    while (*at && (uint8_t)*at < 0x80) at++;
    if (!*at) return true;
    json_t *string = json_string(text); /* which checks */
    json_decref(string);
    return string != NULL;
}

const char *ft_text_as_utf8(const char *text, char *buffer, size_t size) {
    iconv_t converter;
    if (is_utf8(text) || !open_converter(&converter, "WINDOWS-1252")) return text;
    char *from = (char *)text, *to = buffer;
    size_t left = strlen(text) + 1;
    iconv(converter, &from, &left, &to, &size);
    iconv_close(converter);
    return left == 0 ? buffer : text;
}
