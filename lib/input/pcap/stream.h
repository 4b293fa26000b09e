/* The bytes of a file or pipe, decompressed if they are gzip or zstd, through a window that is parsed in place. */
#ifndef FT_INPUT_PCAP_STREAM_H
#define FT_INPUT_PCAP_STREAM_H

#include "base/error.h"
#include "input/pcap/buffer_pool.h"
#include "input/pcap/frames.h"

typedef struct ft_stream {
    const uint8_t *at; /* the window: bytes that were read and not yet consumed */
    size_t left;
    const char *name;      /* for messages */
    uint64_t file_bytes;   /* read so far, before decompression */
    bool regular;          /* a file that can be opened again */
    ft_buffer_pool *pool;  /* set it to keep the bytes that the window moves on from */
    ft_frame_queue frames; /* set its pool to let other threads decompress a regular file */

    /* Why the stream ended early. FT_ERR_FORMAT means damage, and the bytes before it are still valid. */
    ft_error failure;

    const char *path;
    int fd;
    bool ended, parked;
    ft_buffer *buffer, *held;
    struct ft_codec *codec;
} ft_stream;

/* "-" is standard input. `path` must outlive the stream. Close it even if this fails. */
ft_status ft_stream_open(ft_stream *s, const char *path, ft_error *err);
void ft_stream_close(ft_stream *s);

/* Closes a regular file, and opens it again for each read. That allows more captures at once than a process may hold
 * open. */
void ft_stream_park(ft_stream *s);

/* Widens the window to `count` bytes or more, which moves it. False if the bytes end first. */
bool ft_stream_fill(ft_stream *s, size_t count);

/* The same, but the bytes that were consumed stay where they are until ft_stream_let_go(). */
void ft_stream_widen(ft_stream *s, size_t count);
void ft_stream_let_go(ft_stream *s);

/* Copies out up to `count` bytes and consumes them; fewer only at the end. */
size_t ft_stream_read(ft_stream *s, void *out, size_t count);

static inline void ft_stream_consume(ft_stream *s, size_t count) {
    s->at += count;
    s->left -= count;
}

/* Ends the stream as damaged, unless it has failed already. `what` follows the stream's name in a sentence. */
FT_PRINTF(2) void ft_stream_damaged(ft_stream *s, const char *what, ...);

/* Ends the stream with FT_ERR_MEMORY, which replaces any earlier failure. */
void ft_stream_out_of_memory(ft_stream *s);

#endif
