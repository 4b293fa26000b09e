/* Sorts transfers in place into the order of a finished trace. The cost grows with the disorder, so the nearly sorted
 * transfers of a capture are only read. */
#ifndef FT_TRACE_SORT_H
#define FT_TRACE_SORT_H

#include <fabtap/trace.h>

/* Set `at` and zero the rest. */
typedef struct {
    ft_transfer *at;
    size_t count; /* taken so far */
    ft_transfer *spare;
    size_t spare_capacity;
    bool gave_up; /* it ran out of spare room, and will use qsort() */
} ft_sorter;

enum { FT_SORTER_RUN = 32 };

/* Adds the next FT_SORTER_RUN transfers, or fewer at the end. The caller can work on each run just before, while it is
 * in the cache. */
void ft_sorter_take(ft_sorter *s, size_t count);

/* Completes the sort, and frees the spare room. */
void ft_sorter_finish(ft_sorter *s);

#endif
