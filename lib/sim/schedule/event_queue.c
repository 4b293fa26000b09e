#include "sim/schedule/event_queue.h"

#include "base/array.h"

#include <stdlib.h>

static bool precedes(ft_appointment a, ft_appointment b) {
    return a.time_ns < b.time_ns || (a.time_ns == b.time_ns && a.item < b.item);
}

bool ft_agenda_push(ft_agenda *agenda, int64_t time_ns, uint64_t item) {
    if (!FT_RESERVE(agenda->heap, agenda->capacity, agenda->count + 1)) return false;
    ft_appointment added = {time_ns, item}, *heap = agenda->heap;
    size_t at = agenda->count++;
    for (; at > 0 && precedes(added, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
    return true;
}

ft_appointment ft_agenda_pop(ft_agenda *agenda) {
    ft_appointment *heap = agenda->heap, earliest = heap[0], moved = heap[--agenda->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < agenda->count; at = child) {
        if (child + 1 < agenda->count && precedes(heap[child + 1], heap[child])) child++;
        if (!precedes(heap[child], moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return earliest;
}

void ft_agenda_clear(ft_agenda *agenda) {
    free(agenda->heap);
    *agenda = (ft_agenda){0};
}
