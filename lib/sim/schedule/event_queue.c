#include "sim/schedule/event_queue.h"

#include "base/array.h"

#include <stdlib.h>

static bool precedes(ft_queued_event a, ft_queued_event b) {
    return a.time_ns < b.time_ns || (a.time_ns == b.time_ns && a.item < b.item);
}

bool ft_event_queue_push(ft_event_queue *queue, int64_t time_ns, uint64_t item) {
    if (!FT_RESERVE(queue->heap, queue->capacity, queue->count + 1)) return false;
    ft_queued_event added = {time_ns, item}, *heap = queue->heap;
    size_t at = queue->count++;
    for (; at > 0 && precedes(added, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
    return true;
}

ft_queued_event ft_event_queue_pop(ft_event_queue *queue) {
    ft_queued_event *heap = queue->heap, earliest = heap[0], moved = heap[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        if (child + 1 < queue->count && precedes(heap[child + 1], heap[child])) child++;
        if (!precedes(heap[child], moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return earliest;
}

void ft_event_queue_clear(ft_event_queue *queue) {
    free(queue->heap);
    *queue = (ft_event_queue){0};
}
