/* When a set of links is busy. The links of a job mostly are so together, and then the union of their pulses is far
 * shorter than the list of them, and is found in linear time. */
#include "cadence/links.h"

#include <string.h>

/* Times are never negative, so their bits are in the same order as they are. Integers can be chosen between without a
 * branch, and which span comes next, or whether it joins the last, cannot be predicted. */
typedef struct __attribute__((may_alias)) {
    uint64_t low, high;
} span;

static uint64_t either(bool first, uint64_t a, uint64_t b) { return b ^ ((a ^ b) & -(uint64_t)first); }

/* The end of a list that is being written. The last span is written each time, and the place moves on if it is done. */
typedef struct {
    span *at, last;
} tail;

static inline void extend(tail *t, span next) {
    const bool apart = next.low > t->last.high;
    t->at->low = t->last.low;
    t->at->high = t->last.high;
    t->at += apart;
    t->last.low = either(apart, next.low, t->last.low);
    t->last.high = next.high > t->last.high ? next.high : t->last.high;
}

static size_t close_list(const tail *t, const span *first) {
    *t->at = t->last;
    return (size_t)(t->at - first) + 1;
}

static size_t copy_link(ft_pulses pulses, span *out) {
    tail t = {out, *(const span *)pulses.at};
    FT_EACH (pulse, pulses) extend(&t, *(const span *)pulse);
    return close_list(&t, out);
}

/* Unites two lists that lie side by side, and leaves the result where the first began. `spare` has room for that. */
static size_t unite(span *both, size_t first_count, size_t second_count, span *spare) {
    const span *a = memcpy(spare, both, first_count * sizeof *both), *a_end = a + first_count;
    const span *b = both + first_count, *b_end = b + second_count;
    tail t = {both, a->low <= b->low ? *a++ : *b++};
    while (a < a_end && b < b_end) {
        const bool left = a->low <= b->low;
        const span next = {either(left, a->low, b->low), either(left, a->high, b->high)};
        a += left;
        b += !left;
        extend(&t, next);
    }
    while (a < a_end) extend(&t, *a++);
    while (b < b_end) extend(&t, *b++);
    return close_list(&t, both);
}

/* The lists lie on a stack, and two are united when they stand for as many links, as digits carry in counting. Room
 * that is never reached costs nothing. */
ft_spells ft_view_spells(ft_view view, double from_s, double to_s, ft_arena *arena) {
    size_t counts[8 * sizeof(size_t)] = {0}, lists = 0, top = 0, links = 0, most = 0;
    FT_EACH (link, view) most += ft_pulses_between((*link)->data, from_s, to_s).count;
    span *stack = FT_ROOM(arena, span, most);
    const void *mark = arena->last;
    span *spare = FT_ROOM(arena, span, most);
    for (size_t i = 0; i < view.count; i++) {
        const ft_pulses part = ft_pulses_between(view.at[i]->data, from_s, to_s);
        if (part.count) top += counts[lists++] = copy_link(part, stack + top), links++;
        for (const size_t kept = i + 1 < view.count ? (size_t)__builtin_popcountll(links) : 1;
             lists > 1 && lists > kept; lists--) {
            top -= counts[lists - 2] + counts[lists - 1];
            top += counts[lists - 2] = unite(stack + top, counts[lists - 2], counts[lists - 1], spare);
        }
    }
    ft_arena_release(arena, mark);
    return (ft_spells){(ft_range *)stack, top};
}
