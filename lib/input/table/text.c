#include "input/table/text.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>
#include <unicode/ucnv.h>

void ft_text_open(ft_text *t, ft_stream *stream) {
    enum { LONGEST_MARK = 5 };
    *t = (ft_text){.stream = stream, .pivot_from = t->pivot, .pivot_to = t->pivot};
    ft_stream_fill(stream, LONGEST_MARK);
    UErrorCode status = U_ZERO_ERROR;
    int32_t mark = 0;
    const char *marked = ucnv_detectUnicodeSignature((const char *)stream->at, (int32_t)stream->left, &mark, &status);
    ft_stream_consume(stream, (size_t)mark);
    t->decoder = ucnv_open(marked ? marked : "UTF-8", &status);
    t->encoder = ucnv_open("UTF-8", &status);
    ft_text_decode_more(t);
}

void ft_text_close(ft_text *t) {
    ucnv_close(t->decoder);
    ucnv_close(t->encoder);
    free(t->buffer);
}

bool ft_text_decode_more(ft_text *t) {
    enum { MAX_GROWTH = 4, HELD_BYTES = 64 }; /* the converters may hold the start of a character */
    ft_stream *s = t->stream;
    UErrorCode status = U_ZERO_ERROR;
    const bool at_end = !ft_stream_fill(s, 1);
    if (at_end && ucnv_toUCountPending(t->decoder, &status) <= 0) return false;
    if (at_end && ucnv_getMinCharSize(t->decoder) > 1) ft_stream_damaged(s, "ends in the middle of a character");
    if (t->at > FT_MAX_LINE_BYTES) {
        memmove(t->buffer, t->buffer + t->at, (t->filled -= t->at) + 1);
        t->at = 0;
    }
    if (!t->encoder || !FT_RESERVE(t->buffer, t->capacity, t->filled + MAX_GROWTH * s->left + HELD_BYTES)) {
        ft_stream_out_of_memory(s);
        return false;
    }
    const char *from = (const char *)s->at;
    char *to = t->buffer + t->filled;
    ucnv_convertEx(t->encoder, t->decoder, &to, t->buffer + t->capacity - 1, &from, from + s->left, t->pivot,
                   &t->pivot_from, &t->pivot_to, t->pivot + FT_COUNT(t->pivot), false, (UBool)at_end, &status);
    ft_stream_consume(s, s->left);
    *to = '\0';
    t->filled = (size_t)(to - t->buffer);
    return true;
}

bool ft_text_next(ft_text *t) {
    if (!t->buffer) return false;
    size_t length = 0;
    do /* until the byte after the line's end is there too, which tells CR from CRLF */
        length += strcspn(t->buffer + t->at + length, "\r\n");
    while (t->at + length + 1 >= t->filled && length <= FT_MAX_LINE_BYTES && ft_text_decode_more(t));
    if (t->at == t->filled) return false;
    t->number++;
    t->line = t->buffer + t->at;
    t->length = length;
    t->unfinished = t->at + length == t->filled;
    t->unreadable = length > FT_MAX_LINE_BYTES || (!t->line[length] && !t->unfinished);
    if (t->unreadable) return false;
    t->at += length + !t->unfinished + (t->line[length] == '\r' && t->line[length + 1] == '\n');
    return true;
}
