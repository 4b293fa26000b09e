/* Each point is two signed numbers in LEB128: the change in the wait since the last point, and the change in value. */
#include "trace/points.h"

#include "base/array.h"

#include <stdlib.h>

enum { MAX_POINT_BYTES = 20 };

/* Differences wrap modulo 2^64. The sign goes into the lowest bit, so that small ones of either sign are short. */
static uint8_t *put_difference(uint8_t *at, uint64_t difference) {
    uint64_t bits = difference << 1 ^ (difference >> 63 ? UINT64_MAX : 0);
    for (; bits >= 0x80; bits >>= 7) *at++ = (uint8_t)(bits | 0x80);
    *at++ = (uint8_t)bits;
    return at;
}

static uint64_t take_difference(const uint8_t **at) {
    uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = *(*at)++;
        bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return bits >> 1 ^ (bits & 1 ? UINT64_MAX : 0);
    }
}

bool ft_points_add(ft_packed_points *s, ft_point point) {
    if (!FT_RESERVE(s->packed, s->capacity, s->size + MAX_POINT_BYTES)) return false;
    const uint64_t wait_ns = (uint64_t)point.time_ns - (uint64_t)s->last.time_ns;
    uint8_t *end = put_difference(s->packed + s->size, wait_ns - s->last_wait_ns);
    s->size = (size_t)(put_difference(end, point.value - s->last.value) - s->packed);
    if (s->count++ == 0) s->first_ns = point.time_ns;
    s->last = point;
    s->last_wait_ns = wait_ns;
    return true;
}

ft_points ft_points_unpack(const ft_packed_points *s, ft_arena *arena) {
    const ft_points points = {FT_ROOM(arena, ft_point, s->count), s->count};
    const uint8_t *at = s->packed;
    uint64_t time_ns = 0, wait_ns = 0, value = 0;
    FT_EACH (point, points) {
        wait_ns += take_difference(&at);
        time_ns += wait_ns;
        value += take_difference(&at);
        *point = (ft_point){(int64_t)time_ns, value};
    }
    return points;
}

void ft_points_clear(ft_packed_points *s) {
    free(s->packed);
    *s = (ft_packed_points){0};
}
