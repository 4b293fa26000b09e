#include "analysis/ports/polls.h"

#include "base/clock.h"

/* A gap of more polls than this may hide whole steps. */
static const double LONG_GAP_POLLS = 4.5;

static double usual_wait_s(ft_points points, ft_arena *arena) {
    enum { MAX_SAMPLE = 64 };
    const size_t waits = points.count - 1, count = ft_min(waits, MAX_SAMPLE);
    double *waits_s = FT_ROOM(arena, double, count);
    for (uint32_t turn = 0; turn < count; turn++) {
        const ft_point *p = points.at + (count < MAX_SAMPLE ? turn : ft_spread_evenly(turn, waits));
        waits_s[turn] = ft_seconds_of(p[1].time_ns - p[0].time_ns);
    }
    return ft_median(waits_s, count);
}

static double mean_rate(ft_points points) {
    double bytes = 0, seconds = 0;
    for (size_t i = 1; i < points.count; i++) {
        if (points.at[i].value == FT_UNKNOWN_BYTES) continue;
        bytes += (double)points.at[i].value;
        seconds += ft_seconds_of(points.at[i].time_ns - points.at[i - 1].time_ns);
    }
    return seconds > 0 ? bytes / seconds : 0;
}

/* An interval whose bytes are unknown gets the port's mean rate, which shifts the later steps least. */
static ft_polls stored_polls(const ft_packed_points *packed, int64_t origin_ns, ft_arena *arena) {
    if (packed->count < 2) return (ft_polls){0};
    const ft_points points = ft_points_unpack(packed, arena);
    const double rate = mean_rate(points);
    ft_polls polls = {.busy.at = FT_ROOM(arena, ft_link_transfer, points.count),
                      .resolution_s = usual_wait_s(points, arena)};
    double start_s = ft_seconds_of(packed->first_ns - origin_ns);
    for (const ft_point *p = points.at + 1; p < points.at + points.count; p++) {
        const double end_s = ft_seconds_of(p->time_ns - origin_ns);
        const double bytes = p->value == FT_UNKNOWN_BYTES ? rate * (end_s - start_s) : (double)p->value;
        if (bytes > 0) polls.busy.at[polls.busy.count++] = (ft_link_transfer){start_s, end_s, bytes};
        if (bytes > 0 && end_s - start_s > LONG_GAP_POLLS * polls.resolution_s)
            FT_PUSH(arena, polls.unread, (ft_range){start_s, end_s});
        start_s = end_s;
    }
    return polls;
}

/* A link's counter transfers were shortened to its peak rate, so each gets its whole poll back. */
static ft_polls linked_polls(const ft_link *link, ft_arena *arena) {
    if (!link || !link->data.count || link->resolution_s == 0) return (ft_polls){0};
    ft_polls polls = {{FT_COPY(arena, link->data.at, link->data.count), link->data.count},
                      .resolution_s = link->resolution_s};
    FT_EACH (poll, polls.busy) poll->end_s = fmax(poll->end_s, poll->start_s + link->resolution_s);
    return polls;
}

ft_range ft_port_span(const ft_port_source *port, ft_port_direction way, size_t *readings) {
    const ft_packed_points *packed = port->stored ? &port->stored->bytes[way] : NULL;
    const ft_link *link = port->links[way];
    *readings = packed ? packed->count : link ? link->data.count : 0;
    if (*readings == 0) return (ft_range){0, 0};
    if (!packed) return (ft_range){link->data.at[0].start_s, link->data.at[*readings - 1].start_s + link->resolution_s};
    return (ft_range){ft_seconds_of(packed->first_ns - port->origin_ns),
                      ft_seconds_of(packed->last.time_ns - port->origin_ns)};
}

ft_polls ft_polls_of(const ft_port_source *port, ft_port_direction way, ft_arena *arena) {
    ft_polls polls = port->stored ? stored_polls(&port->stored->bytes[way], port->origin_ns, arena)
                                  : linked_polls(port->links[way], arena);
    polls.span = ft_port_span(port, way, &(size_t){0});
    ft_allow_for_refresh(&polls, arena);
    return polls;
}
