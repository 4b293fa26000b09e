/* Arrays of many megabytes. Faulting them in by small pages would take as long as the work that fills them. */
#ifndef FT_BASE_PAGES_H
#define FT_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/* For a block that will not grow. It does nothing if no whole huge page lies within it. */
void ft_ask_for_huge_pages(char *bytes, size_t size);

/* As FT_RESERVE, but a large array gets huge pages. */
bool ft_reserve_large(void *items, size_t *capacity, size_t needed, size_t element_size);

typedef struct {
    char *at;
    size_t bytes;
} ft_pages;

/* The next pages that a growing array will need, or none. `*done_bytes` starts at 0 and records how far this has got.
 */
enum { FT_PAGES_AHEAD_BYTES = 6 << 20 };
ft_pages ft_pages_ahead(ft_pages array, size_t used_bytes, size_t *done_bytes);

/* Faults pages in ahead of their use, so that another thread can bear that cost. It changes no byte, so it is harmless
 * if the array has moved. */
void ft_fault_in(ft_pages pages);

/* madvise() for the whole pages that lie between two addresses. */
void ft_advise_pages(const void *first, const void *end, int advice);

#endif
