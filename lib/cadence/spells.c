/* When a set of links is busy. The links of a job mostly are so together, and then the union of their pulses is far
 * shorter than the list of them, and is found in linear time. */
#include "cadence/links.h"

#include <string.h>

/* The end of a list that is being written. Whether a span joins the last one cannot be predicted, so the last is
 * written each time, and the place moves on if it is done. */
typedef struct {
    ft_range *at, span;
} tail;

static inline void extend(tail *t, double start_s, double end_s) {
    const bool apart = start_s > t->span.high;
    *t->at = t->span;
    t->at += apart;
    const double lows[] = {t->span.low, start_s};
    t->span = (ft_range){lows[apart], ft_higher(end_s, t->span.high)};
}

static size_t close_list(const tail *t, const ft_range *first) {
    *t->at = t->span;
    return (size_t)(t->at - first) + 1;
}

static size_t copy_link(ft_pulses pulses, ft_range *out) {
    tail t = {out, {pulses.at[0].start_s, pulses.at[0].end_s}};
    FT_EACH (pulse, pulses) extend(&t, pulse->start_s, pulse->end_s);
    return close_list(&t, out);
}

/* Unites two lists that lie side by side, and leaves the result where the first began. `spare` has room for that one.
 */
static size_t unite(ft_range *both, size_t first_count, size_t second_count, ft_range *spare) {
    const ft_range *a = memcpy(spare, both, first_count * sizeof *both), *a_end = a + first_count;
    const ft_range *b = both + first_count, *b_end = b + second_count;
    tail t = {both, a->low <= b->low ? *a++ : *b++};
    while (a < a_end && b < b_end) {
        const bool left = a->low <= b->low;
        const ft_range *heads[] = {b, a};
        a += left;
        b += !left;
        extend(&t, heads[left]->low, heads[left]->high);
    }
    for (; a < a_end; a++) extend(&t, a->low, a->high);
    for (; b < b_end; b++) extend(&t, b->low, b->high);
    return close_list(&t, both);
}

/* The lists lie on a stack, and two are united when they stand for as many links, as digits carry in counting. Room
 * that is never reached costs nothing. */
ft_spells ft_view_spells(ft_view view, double from_s, double to_s, ft_arena *arena) {
    size_t counts[8 * sizeof(size_t)], lists = 0, top = 0, links = 0, most = 0;
    FT_EACH (link, view) most += ft_pulses_between((*link)->data, from_s, to_s).count;
    ft_range *stack = FT_ROOM(arena, ft_range, most);
    const void *mark = arena->last;
    ft_range *spare = FT_ROOM(arena, ft_range, most);
    for (size_t i = 0; i < view.count; i++) {
        const ft_pulses part = ft_pulses_between(view.at[i]->data, from_s, to_s);
        if (part.count) top += counts[lists++] = copy_link(part, stack + top), links++;
        for (const size_t kept = i + 1 < view.count ? (size_t)__builtin_popcountll(links) : 1; lists > kept; lists--) {
            top -= counts[lists - 2] + counts[lists - 1];
            top += counts[lists - 2] = unite(stack + top, counts[lists - 2], counts[lists - 1], spare);
        }
    }
    ft_arena_release(arena, mark);
    return (ft_spells){stack, top};
}
