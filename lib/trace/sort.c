/* A merge sort that moves only the parts of two runs that overlap. */
#include "trace/sort.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SPARE = 1 << 20 }; /* transfers; past that qsort() needs less memory */

#define ORDER_BY(field)                                                                                                \
    if (a->field != b->field) return a->field < b->field ? -1 : 1

/* `flow` comes last, because its numbering still depends on the order of reading. */
static int compare(const void *left, const void *right) {
    const ft_transfer *a = left, *b = right;
    ORDER_BY(start_ns);
    ORDER_BY(src);
    ORDER_BY(dst);
    ORDER_BY(end_ns);
    ORDER_BY(flags);
    ORDER_BY(wire_bytes);
    ORDER_BY(payload_bytes);
    ORDER_BY(packets);
    ORDER_BY(sequence_first);
    ORDER_BY(tap);
    ORDER_BY(flow);
    return 0;
}

static inline bool follows(const ft_transfer *a, const ft_transfer *b) {
    return a->start_ns >= b->start_ns && (a->start_ns > b->start_ns || compare(a, b) > 0);
}

static void sort_by_insertion(ft_transfer *first, const ft_transfer *end) {
    for (ft_transfer *next = first + 1; next < end; next++) {
        if (!follows(next - 1, next)) continue;
        const ft_transfer moved = *next;
        ft_transfer *place = next;
        for (; place > first && follows(place - 1, &moved); place--) *place = place[-1];
        *place = moved;
    }
}

static ft_transfer *first_that_follows(ft_transfer *first, ft_transfer *end, const ft_transfer *t) {
    while (first < end) {
        ft_transfer *middle = first + (end - first) / 2;
        if (follows(middle, t))
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

/* Merges the two sorted runs that meet at `middle`. */
static void merge(ft_sorter *s, ft_transfer *first, ft_transfer *middle, const ft_transfer *end) {
    if (s->gave_up || middle == end || !follows(middle - 1, middle)) return;
    ft_transfer *out = first_that_follows(first, middle, middle);
    const size_t overlap = (size_t)(middle - out);
    s->gave_up = overlap > MAX_SPARE || !FT_RESERVE(s->spare, s->spare_capacity, overlap);
    if (s->gave_up) return;
    const ft_transfer *left = memcpy(s->spare, out, overlap * sizeof *out), *left_end = left + overlap, *right = middle;
    while (left < left_end) *out++ = right < end && follows(left, right) ? *right++ : *left++;
}

/* The sorted runs have the lengths of the bits that are set in `count`. Adding a run merges them as a carry does. */
void ft_sorter_take(ft_sorter *s, size_t count) {
    ft_transfer *end = s->at + s->count + count;
    sort_by_insertion(end - count, end);
    for (size_t length = FT_SORTER_RUN; count == FT_SORTER_RUN && s->count & length; length *= 2)
        merge(s, end - 2 * length, end - length, end);
    s->count += count;
}

void ft_sorter_finish(ft_sorter *s) {
    for (size_t start = s->count - s->count % FT_SORTER_RUN; start > 0; start &= start - 1)
        merge(s, s->at + (start & (start - 1)), s->at + start, s->at + s->count);
    free(s->spare);
    if (s->gave_up) qsort(s->at, s->count, sizeof *s->at, compare);
}
