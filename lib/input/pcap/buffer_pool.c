#include "input/pcap/buffer_pool.h"

#include <stdlib.h>

static ft_buffer *take_oldest(ft_shelf *shelf) {
    ft_buffer *buffer = shelf->oldest;
    shelf->oldest = buffer->next;
    return buffer;
}

ft_buffer *ft_shelf_take(ft_shelf *shelf, size_t capacity) {
    while (shelf && shelf->oldest && shelf->oldest->mark <= shelf->released) {
        ft_buffer *buffer = take_oldest(shelf);
        if (buffer->capacity >= capacity) return buffer;
        free(buffer);
    }
    ft_buffer *buffer = malloc(sizeof *buffer + capacity);
    if (buffer) buffer->capacity = capacity;
    return buffer;
}

void ft_shelf_put(ft_shelf *shelf, ft_buffer *buffer) {
    if (!shelf || !buffer) {
        free(buffer);
        return;
    }
    buffer->next = NULL;
    buffer->mark = shelf->mark += buffer->capacity;
    *(shelf->oldest ? &shelf->newest->next : &shelf->oldest) = buffer;
    shelf->newest = buffer;
}

void ft_shelf_clear(ft_shelf *shelf) {
    while (shelf->oldest) free(take_oldest(shelf));
}
