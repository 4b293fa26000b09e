/* Finds the intervals in which a set of links is busy. A job's links are mostly busy together, so the union of their
 * transfers has far fewer intervals than there are transfers, and is found in linear time. */
#include "analysis/links/links.h"

#include <float.h>
#include <string.h>

/* The end of a list that is being written. A branch on whether a span joins the last one would be mispredicted. So
 * every span is written as a new interval, and is overwritten if it joined. */
typedef struct {
    ft_range *last;
    double until_s, shortest_s;
} tail;

static inline tail begin_list(ft_range *out, ft_range first, double shortest_s) {
    out->low = first.low;
    return (tail){out, first.high, fmax(shortest_s, DBL_MIN)};
}

static inline void extend(tail *t, ft_range next) {
    t->last[0].high = t->until_s;
    t->last[1].low = next.low;
    t->last += next.low - t->until_s >= t->shortest_s;
    t->until_s = ft_higher(t->until_s, next.high);
}

static size_t close_list(const tail *t, const ft_range *first) {
    t->last->high = t->until_s;
    return (size_t)(t->last - first) + 1;
}

static size_t copy_link(ft_link_transfers transfers, double shortest_s, ft_range *out) {
    tail t = begin_list(out, (ft_range){transfers.at[0].start_s, transfers.at[0].end_s}, shortest_s);
    for (size_t i = 1; i < transfers.count; i++) extend(&t, (ft_range){transfers.at[i].start_s, transfers.at[i].end_s});
    return close_list(&t, out);
}

/* Unites two lists that lie side by side, and leaves the result where the first began. `spare` has room for that. */
static size_t unite(ft_range *both, size_t first_count, size_t second_count, double shortest_s, ft_range *spare) {
    const ft_range *a = memcpy(spare, both, first_count * sizeof *both), *a_end = a + first_count;
    const ft_range *b = both + first_count, *b_end = b + second_count;
    tail t = begin_list(both, a->low <= b->low ? *a++ : *b++, shortest_s);
    while (a < a_end && b < b_end) {
        const bool left = ft_at_most(&a->low, &b->low);
        const ft_range next = *(const ft_range *[]){b, a}[left];
        a += left;
        b += !left;
        extend(&t, next);
    }
    while (a < a_end) extend(&t, *a++);
    while (b < b_end) extend(&t, *b++);
    return close_list(&t, both);
}

/* A bottom-up merge. Each link's intervals are pushed on a stack, and the top two lists are united whenever they cover
 * the same number of links. Untouched pages of the stack use no memory. */
ft_intervals ft_busy_intervals(ft_view view, double from_s, double to_s, double shortest_s, ft_arena *arena) {
    size_t counts[8 * sizeof(size_t)] = {0}, lists = 0, top = 0, links = 0, most = 0;
    FT_EACH (link, view) most += ft_transfers_between((*link)->data, from_s, to_s).count;
    ft_range *stack = FT_ROOM(arena, ft_range, most);
    const void *mark = arena->last;
    ft_range *spare = FT_ROOM(arena, ft_range, most);
    for (size_t i = 0; i < view.count; i++) {
        const ft_link_transfers part = ft_transfers_between(view.at[i]->data, from_s, to_s);
        if (part.count) top += counts[lists++] = copy_link(part, shortest_s, stack + top), links++;
        for (const size_t kept = i + 1 < view.count ? (size_t)__builtin_popcountll(links) : 1;
             lists > 1 && lists > kept; lists--) {
            top -= counts[lists - 2] + counts[lists - 1];
            top += counts[lists - 2] = unite(stack + top, counts[lists - 2], counts[lists - 1], shortest_s, spare);
        }
    }
    ft_arena_release(arena, mark);
    return (ft_intervals){stack, top};
}
