/* Growing arrays on the heap. */
#ifndef FT_BASE_ARRAY_H
#define FT_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `needed` elements, by doubling. `items` is the address of the array's pointer, which is left as it was
 * when memory runs out. */
bool ft_reserve(void *items, size_t *capacity, size_t needed, size_t element_size);

#define FT_RESERVE(items, capacity, needed)                                                                            \
    ((needed) <= (capacity) || ft_reserve(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

/* The same, and the new elements are zeroed. */
bool ft_reserve_zeroed(void *items, size_t *capacity, size_t needed, size_t element_size);

#define FT_RESERVE_ZEROED(items, capacity, needed)                                                                     \
    ((needed) <= (capacity) || ft_reserve_zeroed(&(items), &(capacity), (needed), sizeof(__typeof__(*(items)))))

#endif
