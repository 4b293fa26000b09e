/* Decompresses the frames of zstd files ahead of their readers, on any thread that has time. It takes only small frames
 * that state their size, such as `capture` writes. The stream's codec reads all others, and reports any damage. */
#ifndef FT_INPUT_PCAP_FRAMES_H
#define FT_INPUT_PCAP_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A fixed number of buffers, which all files share. */
typedef struct ft_frame_pool ft_frame_pool;

/* NULL when out of memory. Clear every queue before its pool is freed. */
ft_frame_pool *ft_frame_pool_new(void);
void ft_frame_pool_free(ft_frame_pool *pool);

/* Decompresses the frames that have waited longest. False if none was waiting. Any thread may call it at any time. */
bool ft_frame_pool_work(ft_frame_pool *pool);

/* One file's frames that were read ahead. Start it as {.pool = pool}. Only one thread at a time may use the queues of
 * a pool. */
typedef struct {
    ft_frame_pool *pool;
    struct ft_frame_run *first, *last;
    size_t count;
    size_t given_bytes; /* of the first run's content */
} ft_frame_queue;

/* Gives up to `room` more bytes of content. `*offset` is the start of a frame in the file, and moves past the frames
 * that are used up. After 0, the frame at `*offset` is the codec's to read. */
size_t ft_frame_queue_read(ft_frame_queue *queue, int fd, uint64_t *offset, uint8_t *out, size_t room);

void ft_frame_queue_clear(ft_frame_queue *queue);

#endif
