/* A priority queue by time, and among equal times by item. A zeroed struct is an empty agenda. */
#ifndef FT_SIM_SCHEDULE_EVENT_QUEUE_H
#define FT_SIM_SCHEDULE_EVENT_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t time_ns;
    uint64_t item;
} ft_appointment;

typedef struct {
    ft_appointment *heap; /* heap[0] is the earliest */
    size_t count, capacity;
} ft_agenda;

/* False when memory runs out. */
bool ft_agenda_push(ft_agenda *agenda, int64_t time_ns, uint64_t item);
/* Takes the earliest from an agenda that is not empty. */
ft_appointment ft_agenda_pop(ft_agenda *agenda);
void ft_agenda_clear(ft_agenda *agenda);

#endif
