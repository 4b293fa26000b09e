/* A priority queue by time, and among equal times by item. A zeroed struct is an empty queue. */
#ifndef FT_SIM_SCHEDULE_EVENT_QUEUE_H
#define FT_SIM_SCHEDULE_EVENT_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t time_ns;
    uint64_t item;
} ft_queued_event;

typedef struct {
    ft_queued_event *heap; /* heap[0] is the earliest */
    size_t count, capacity;
} ft_event_queue;

/* False when memory runs out. */
bool ft_event_queue_push(ft_event_queue *queue, int64_t time_ns, uint64_t item);
/* Takes the earliest from an event queue that is not empty. */
ft_queued_event ft_event_queue_pop(ft_event_queue *queue);
void ft_event_queue_clear(ft_event_queue *queue);

#endif
