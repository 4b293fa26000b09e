#include "trace/merge/clock_map.h"

typedef struct {
    const ft_clock_map *map;
    int64_t shift_ns;
    size_t hint;
} mover;

static void move(mover *m, int64_t *time_ns) { *time_ns = ft_map_time(m->map, m->shift_ns, *time_ns, &m->hint); }

/* Rounding must not put a span's end before its start. */
static void move_span(mover *m, int64_t *start_ns, int64_t *end_ns) {
    move(m, start_ns);
    move(m, end_ns);
    if (*end_ns < *start_ns) *end_ns = *start_ns;
}

void ft_map_part_times(ft_part *part, const ft_clock_map *map, int64_t shift_ns) {
    mover m = {map, shift_ns, 0};
    ft_trace *trace = part->trace;
    for (size_t i = 0; i < trace->count; i++) move_span(&m, &trace->transfers[i].start_ns, &trace->transfers[i].end_ns);
    for (size_t i = 0; i < part->range_count; i++) move(&m, &part->ranges[i].time_ns);
    for (size_t i = 0; i < part->digest_count; i++) move(&m, &part->digests[i].time_ns);
    for (size_t i = 0; i < part->fact_count; i++) move_span(&m, &part->facts[i].first_ns, &part->facts[i].last_ns);
    move_span(&m, &trace->totals.start_ns, &trace->totals.end_ns);
}
