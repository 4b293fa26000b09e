/* The lines of a text file as UTF-8, whichever editor or spreadsheet saved it. */
#ifndef FT_INPUT_TABLE_TEXT_H
#define FT_INPUT_TABLE_TEXT_H

#include "input/pcap/stream.h"

#include <iconv.h>

enum { FT_MAX_LINE_BYTES = 1 << 20 };

typedef struct {
    const char *line; /* without its ending, and not terminated; valid until the next call */
    size_t length;
    uint64_t number; /* from 1 */
    bool unfinished; /* the file ended before the line did */
    bool keep;       /* while set, nothing is discarded, so that ft_text_rewind() works */
    bool unreadable; /* reading stopped at a zero byte or at a line past the limit */

    ft_stream *stream;
    iconv_t utf16;
    bool is_utf16;
    char *buffer;
    size_t at, filled, capacity;
} ft_text;

void ft_text_open(ft_text *t, ft_stream *stream);
void ft_text_close(ft_text *t);

/* False at the end. Running out of memory is the stream's failure. */
bool ft_text_next(ft_text *t);
void ft_text_rewind(ft_text *t);

/* Gives `text` itself if it is UTF-8. Otherwise it is taken for Windows-1252 and converted into `buffer`. */
const char *ft_text_as_utf8(const char *text, char *buffer, size_t size);

#endif
