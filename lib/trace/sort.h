/* Puts transfers in the order of a finished trace, in place. The time follows the disorder: what a capture gives is
 * nearly in order, and is only read. */
#ifndef FT_TRACE_SORT_H
#define FT_TRACE_SORT_H

#include <fabtap/trace.h>

/* Set `at` and zero the rest. */
typedef struct {
    ft_transfer *at;
    size_t count; /* taken so far */
    ft_transfer *spare;
    size_t spare_capacity;
    bool gave_up; /* for want of spare room */
} ft_sorter;

enum { FT_SORTER_RUN = 32 };

/* Takes the next FT_SORTER_RUN transfers, or fewer at the end, which the caller may have just had in the cache. */
void ft_sorter_take(ft_sorter *s, size_t count);

/* All that were taken are in order after this. */
void ft_sorter_finish(ft_sorter *s);

#endif
