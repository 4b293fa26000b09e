/* A list of timed values, packed to about five bytes each. An hour of a large fabric's counters has tens of millions.
 */
#ifndef FT_TRACE_POINTS_H
#define FT_TRACE_POINTS_H

#include "base/arena.h"

typedef struct {
    int64_t time_ns;
    uint64_t value;
} ft_point;

typedef FT_LIST(ft_point) ft_points;

/* A zeroed struct is empty. */
typedef struct {
    uint8_t *packed;
    size_t size, capacity; /* in bytes */
    size_t count;          /* of points */
    int64_t first_ns;
    ft_point last;
    uint64_t last_wait_ns; /* modulo 2^64 */
} ft_packed_points;

/* Points may come in any order, and keep it. False when memory runs out. */
bool ft_points_add(ft_packed_points *points, ft_point point);
ft_points ft_points_unpack(const ft_packed_points *points, ft_arena *arena);
void ft_points_clear(ft_packed_points *points);

#endif
