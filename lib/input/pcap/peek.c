/* Widens the stream's window and parses it with a copy of the reader, so that peeking also works on a pipe. */
#include "input/pcap/peek.h"

#include <stdlib.h>

enum { MAX_WINDOW_BYTES = 8 << 20 };

static bool copy_reader(ft_peek_ahead *peek) {
    const ft_reader *r = peek->of;
    ft_interface *interfaces = calloc(r->interface_count + 1, sizeof *interfaces);
    if (!interfaces) return false;
    if (r->interface_count) memcpy(interfaces, r->interfaces, r->interface_count * sizeof *interfaces);
    peek->copy = *r;
    peek->copy.interfaces = interfaces;
    peek->copy.interface_capacity = r->interface_count + 1;
    return true;
}

size_t ft_peek_next(ft_peek_ahead *peek, ft_record *batch) {
    ft_stream *s = peek->of->stream;
    if (!peek->copy.read && !copy_reader(peek)) {
        ft_stream_out_of_memory(s);
        return 0;
    }
    for (;;) {
        ft_stream rest = {.at = s->at + peek->offset, .left = s->left - peek->offset, .name = s->name, .ended = true};
        peek->copy.stream = &rest;
        const size_t count = ft_reader_next(&peek->copy, batch);
        peek->copy.stream = NULL;
        peek->offset = (size_t)(rest.at - s->at);
        if (count || s->ended || s->left >= MAX_WINDOW_BYTES) return count;
        ft_stream_widen(s, s->left + s->left / 2 + 1);
    }
}

void ft_peek_close(ft_peek_ahead *peek) { ft_reader_close(&peek->copy); }
