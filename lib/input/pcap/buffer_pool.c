#include "input/pcap/buffer_pool.h"

#include <stdlib.h>

static ft_buffer *take_oldest(ft_buffer_pool *pool) {
    ft_buffer *buffer = pool->oldest;
    pool->oldest = buffer->next;
    return buffer;
}

ft_buffer *ft_buffer_pool_take(ft_buffer_pool *pool, size_t capacity) {
    while (pool && pool->oldest && pool->oldest->mark <= pool->released) {
        ft_buffer *buffer = take_oldest(pool);
        if (buffer->capacity >= capacity) return buffer;
        free(buffer);
    }
    ft_buffer *buffer = malloc(sizeof *buffer + capacity);
    if (buffer) buffer->capacity = capacity;
    return buffer;
}

void ft_buffer_pool_put(ft_buffer_pool *pool, ft_buffer *buffer) {
    if (!pool || !buffer) {
        free(buffer);
        return;
    }
    buffer->next = NULL;
    buffer->mark = pool->mark += buffer->capacity;
    *(pool->oldest ? &pool->newest->next : &pool->oldest) = buffer;
    pool->newest = buffer;
}

void ft_buffer_pool_clear(ft_buffer_pool *pool) {
    while (pool->oldest) free(take_oldest(pool));
}
