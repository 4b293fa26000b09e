/* Maps times from one clock to another. The offset between the clocks is linear between knots. */
#ifndef FT_TRACE_MERGE_CLOCK_MAP_H
#define FT_TRACE_MERGE_CLOCK_MAP_H

#include "trace/part.h"

typedef struct {
    int64_t time_ns, offset_ns;
    double rate; /* at which the offset grows from here on */
} ft_knot;

/* A zeroed struct changes no time. */
typedef struct {
    ft_knot *knots;
    size_t count, capacity;
    double first_rate; /* before the first knot */
} ft_clock_map;

/* `*hint` starts as 0. It remembers the last knot, so that a nearby time is found quickly. */
static inline int64_t ft_clock_offset_at(const ft_clock_map *map, int64_t time_ns, size_t *hint) {
    if (map->count == 0) return 0;
    const ft_knot *first = map->knots, *last = first + map->count - 1, *knot = first + *hint;
    while (knot > first && knot->time_ns > time_ns) knot--;
    while (knot < last && knot[1].time_ns <= time_ns) knot++;
    *hint = (size_t)(knot - first);
    return knot->offset_ns +
           (int64_t)((time_ns < knot->time_ns ? map->first_rate : knot->rate) * (double)(time_ns - knot->time_ns));
}

/* Stays within 0 and INT64_MAX. */
static inline int64_t ft_time_plus(int64_t time_ns, int64_t offset_ns) {
    if (offset_ns > 0) return time_ns < INT64_MAX - offset_ns ? time_ns + offset_ns : INT64_MAX;
    return time_ns > -offset_ns ? time_ns + offset_ns : 0;
}

/* Adds `shift_ns`, and then the map's offset at that time. */
static inline int64_t ft_map_time(const ft_clock_map *map, int64_t shift_ns, int64_t time_ns, size_t *hint) {
    time_ns = ft_time_plus(time_ns, shift_ns);
    return ft_time_plus(time_ns, ft_clock_offset_at(map, time_ns, hint));
}

/* Applies ft_map_time() to every time in a part. */
void ft_map_part_times(ft_part *part, const ft_clock_map *map, int64_t shift_ns);

#endif
