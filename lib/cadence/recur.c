/* The pause that lies a stride after another. Cadence asks this thousands of times, over spans of any length. */
#include "cadence/pauses.h"

enum { STRAY_BYTES = 4096 };

static size_t part_of(const ft_pauses *pauses, double position) {
    return (size_t)(ptrdiff_t)ft_lower(ft_higher(position * pauses->parts_a_byte, 0), (double)pauses->all.count);
}

void ft_index_pauses(ft_pauses *pauses, ft_arena *arena) {
    const uint32_t count = (uint32_t)pauses->all.count;
    pauses->parts_a_byte = count / pauses->bytes;
    uint32_t *first_in = pauses->first_in = FT_NEW(arena, uint32_t, (size_t)count + 2);
    for (uint32_t i = 0; i < count; i++) first_in[part_of(pauses, pauses->positions[i]) + 1] = i + 1;
    for (uint32_t part = 1, first = 0; part < count + 2; part++)
        first_in[part] = first = first_in[part] > first ? first_in[part] : first;

    uint32_t *next_longer = pauses->next_longer = FT_ROOM(arena, uint32_t, count);
    for (uint32_t i = count; i--;) {
        uint32_t next = i + 1;
        while (next < count && pauses->waits_s[next] <= pauses->waits_s[i]) next = next_longer[next];
        next_longer[i] = next;
    }
}

static size_t first_from(const ft_pauses *pauses, double position) {
    const uint32_t *part = &pauses->first_in[part_of(pauses, position)];
    const double *positions = pauses->positions;
    size_t first = part[0];
    first += positions[first] < position; /* most parts hold two at most, and these steps take no branch */
    first += positions[first] < position;
    if (positions[first] >= position) return first;
    return first + ft_first_at_least(positions + first, part[1] - first, sizeof *positions, 0, position);
}

/* Of the pauses from `first` on that lie at or before `limit`, as that one must. */
static size_t longest_from(const ft_pauses *pauses, size_t first, double limit) {
    while (pauses->positions[pauses->next_longer[first]] <= limit) first = pauses->next_longer[first];
    return first;
}

typedef struct {
    const ft_pauses *pauses;
    const ft_pause *from;
    const ft_stride *stride;
    int repeats;
    const ft_pause *best;
    float best_s;
} hunt;

/* Lanes only rise. So if a pause has too much in them, all later ones have, and the other way round. */
typedef struct {
    bool agree, too_early, too_late;
} verdict;

/* A light link must not get lost in the slack of heavy ones, so each lane may be off by a part of itself at most. */
static verdict weigh_lanes(const hunt *h, const ft_pause *to) {
    const ft_stride *stride = h->stride;
    const double share = 16 * stride->slack / stride->bytes, most = 2 * stride->slack * h->repeats;
    double total = 0, net = 0;
    bool early = false, late = false;
    for (size_t lane = 0; lane < FT_LANES; lane++) {
        const double expected = h->repeats * stride->lanes.bytes[lane],
                     off = to->lanes.bytes[lane] - h->from->lanes.bytes[lane] - expected;
        const double allowed = expected > STRAY_BYTES ? share * expected + STRAY_BYTES + 0.1 * stride->slack : INFINITY;
        late |= off > allowed;
        early |= -off > allowed;
        total += fabs(off);
        net += off;
    }
    return (verdict){!early && !late && total <= most, early || total - net > 2 * most, late || total + net > 2 * most};
}

/* Tries the longest pause of a span, and then those on either side of it that can still agree. */
static void hunt_within(hunt *h, size_t first, double limit, int depth) { /* NOLINT(misc-no-recursion) */
    const ft_pauses *pauses = h->pauses;
    while (pauses->positions[first] <= limit) {
        const size_t at = depth ? longest_from(pauses, first, limit) : first; /* too deep: one by one */
        if (depth && pauses->waits_s[at] <= h->best_s) return;
        const verdict v = weigh_lanes(h, &pauses->all.at[at]);
        if (!v.agree && !v.too_early && at > first) hunt_within(h, first, pauses->positions[at - 1], depth - 1);
        if (v.agree && pauses->waits_s[at] > h->best_s) h->best = &pauses->all.at[at], h->best_s = pauses->waits_s[at];
        if (v.too_late || (v.agree && depth)) return;
        first = at + 1;
    }
}

const ft_pause *ft_pause_after(const ft_pauses *pauses, const ft_pause *from, const ft_stride *stride, int repeats) {
    enum { DEEPEST = 32 };
    const double target = from->position + repeats * stride->bytes,
                 slack = repeats == 1 ? stride->slack : stride->slack * sqrt(repeats);
    if (!isfinite(target + slack)) return NULL;
    const size_t first = ft_max(first_from(pauses, target - slack), (size_t)(from - pauses->all.at) + 1);
    if (pauses->positions[first] > target + slack) return NULL;

    /* The edge may be of any length, so it comes first. */
    const ft_pause *edge = &pauses->all.at[pauses->all.count - 1];
    const bool at_the_edge = pauses->bytes <= target + slack;
    if (!stride->has_lanes) return at_the_edge ? edge : &pauses->all.at[longest_from(pauses, first, target + slack)];
    hunt h = {pauses, from, stride, repeats, NULL, 0};
    if (at_the_edge && weigh_lanes(&h, edge).agree) return edge;
    hunt_within(&h, first, target + slack, DEEPEST);
    return h.best;
}
