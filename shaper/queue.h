/* The bytes that wait for one peer's cells: a bounded ring with one writing and one reading thread. It has no lock, so
 * the job's load can never make the sending thread wait. */
#ifndef SHAPER_QUEUE_H
#define SHAPER_QUEUE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *bytes;
    size_t capacity;
    _Atomic uint64_t pushed, popped; /* bytes so far */
} byte_queue;

bool queue_init(byte_queue *queue, size_t capacity);
void queue_free(byte_queue *queue);

size_t queue_length(const byte_queue *queue);
/* Adds all the bytes or, if they do not fit, none. */
bool queue_push(byte_queue *queue, const uint8_t *bytes, size_t count);
/* `count` must not be more than the length. */
void queue_pop(byte_queue *queue, uint8_t *out, size_t count);

#endif
