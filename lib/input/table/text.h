/* A stream as UTF-8 text. ICU decodes it; a byte-order mark names any other form of Unicode. */
#ifndef FT_INPUT_TABLE_TEXT_H
#define FT_INPUT_TABLE_TEXT_H

#include "input/pcap/stream.h"

enum { FT_MAX_LINE_BYTES = 1 << 20 };

/* U+FFFD, which replaces bytes that are not valid in the encoding. */
#define FT_UNDECODABLE "\xEF\xBF\xBD"

/* Do not move it once it is open. */
typedef struct {
    const char *line; /* without its ending, and not terminated; valid until the next call */
    size_t length;
    uint64_t number; /* from 1 */
    bool unfinished; /* the file ended before the line did */
    bool unreadable; /* reading stopped at a zero byte or at a line past the limit */

    ft_stream *stream;
    char *buffer; /* the unread text runs from `at` to `filled`, where a zero byte ends it */
    size_t at, filled, capacity;
    struct UConverter *decoder, *encoder;
    uint16_t pivot[1024], *pivot_from, *pivot_to;
} ft_text;

/* Running out of memory, here or later, is the stream's failure. */
void ft_text_open(ft_text *t, ft_stream *stream);
void ft_text_close(ft_text *t);

/* Appends to the unread text, which may move it. False at the end. */
bool ft_text_decode_more(ft_text *t);

/* Moves to the next line. False at the end. */
bool ft_text_next(ft_text *t);

/* Works as long as no line was asked for with `at` past FT_MAX_LINE_BYTES. */
static inline void ft_text_rewind(ft_text *t) { t->at = t->number = 0; }

#endif
