/* Holds the buffers that streams have finished reading. Records still point into them, so a buffer is reused only once
 * those records have been processed. */
#ifndef FT_INPUT_PCAP_BUFFER_POOL_H
#define FT_INPUT_PCAP_BUFFER_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ft_buffer {
    struct ft_buffer *next; /* on a pool */
    uint64_t mark;
    size_t capacity;
    _Alignas(max_align_t) uint8_t bytes[];
} ft_buffer;

/* A zeroed struct is empty. */
typedef struct {
    ft_buffer *oldest, *newest;
    uint64_t mark;     /* the total capacity of all buffers that were ever put in the pool */
    uint64_t released; /* set it to an earlier `mark` when no record that was read before then is in use */
} ft_buffer_pool;

/* A released buffer or a new one, of `capacity` or more. NULL when out of memory. `pool` may be NULL. */
ft_buffer *ft_buffer_pool_take(ft_buffer_pool *pool, size_t capacity);

/* With no pool the buffer is freed. It may be NULL too. */
void ft_buffer_pool_put(ft_buffer_pool *pool, ft_buffer *buffer);

void ft_buffer_pool_clear(ft_buffer_pool *pool);

#endif
