#include "queue.h"

#include <stdlib.h>
#include <string.h>

bool queue_init(byte_queue *queue, size_t capacity) {
    *queue = (byte_queue){.bytes = malloc(capacity), .capacity = capacity};
    return queue->bytes;
}

void queue_free(byte_queue *queue) { free(queue->bytes); }

size_t queue_length(const byte_queue *queue) {
    const uint64_t popped = queue->popped; /* read first, so that a third thread never sees it ahead of `pushed` */
    return (size_t)(queue->pushed - popped);
}

static size_t before_wrap(const byte_queue *queue, size_t at, size_t count) {
    return count < queue->capacity - at ? count : queue->capacity - at;
}

bool queue_push(byte_queue *queue, const uint8_t *bytes, size_t count) {
    if (count > queue->capacity - queue_length(queue)) return false;
    const size_t at = (size_t)(queue->pushed % queue->capacity), first = before_wrap(queue, at, count);
    memcpy(queue->bytes + at, bytes, first);
    memcpy(queue->bytes, bytes + first, count - first);
    queue->pushed += count;
    return true;
}

void queue_pop(byte_queue *queue, uint8_t *out, size_t count) {
    const size_t at = (size_t)(queue->popped % queue->capacity), first = before_wrap(queue, at, count);
    memcpy(out, queue->bytes + at, first);
    memcpy(out + first, queue->bytes, count - first);
    queue->popped += count;
}
