#include "base/array.h"

#include <stdlib.h>
#include <string.h>

bool ft_reserve(void *items, size_t *capacity, size_t needed, size_t element_size) {
    if (needed <= *capacity) return true;
    size_t grown = *capacity < 8 ? 16 : 2 * *capacity;
    if (grown < needed) grown = needed;
    void *array;
    memcpy(&array, items, sizeof array);
    array = reallocarray(array, grown, element_size);
    if (!array) return false;
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}

bool ft_reserve_zeroed(void *items, size_t *capacity, size_t needed, size_t element_size) {
    const size_t before = *capacity;
    if (!ft_reserve(items, capacity, needed, element_size)) return false;
    char *array;
    memcpy(&array, items, sizeof array);
    memset(array + before * element_size, 0, (*capacity - before) * element_size);
    return true;
}
