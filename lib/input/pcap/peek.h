/* Looks at the records that a reader will give next, and leaves it and its last batch as they are. */
#ifndef FT_INPUT_PCAP_PEEK_H
#define FT_INPUT_PCAP_PEEK_H

#include "input/pcap/reader.h"

/* Start it as {.of = reader}. */
typedef struct {
    ft_reader *of;
    ft_reader copy;
    size_t offset; /* into the stream's window */
} ft_peek_ahead;

/* Gives up to FT_BATCH records, whose bytes last until the next call. It gives none at the end, or 8 MiB ahead. */
size_t ft_peek_next(ft_peek_ahead *peek, ft_record *batch);
void ft_peek_close(ft_peek_ahead *peek);

#endif
