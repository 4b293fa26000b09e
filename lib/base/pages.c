#include "base/pages.h"

#include "base/array.h"
#include "base/stats.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t HUGE_PAGE_BYTES = 2 << 20;

static size_t place_in_page(const void *at) { return (uintptr_t)at % (size_t)getpagesize(); }

/* The size is rounded so that the block and malloc's header fill whole huge pages. If the block has its own mapping,
 * that lets realloc move it without copying. */
bool ft_reserve_large(void *items, size_t *capacity, size_t needed, size_t element_size) {
    enum { HEADER_BYTES = 1024 };
    const size_t in_a_page = HUGE_PAGE_BYTES / element_size;
    if (needed <= *capacity || needed < in_a_page) return ft_reserve(items, capacity, needed, element_size);
    const size_t pages = ft_max(needed, 2 * *capacity) / in_a_page + 2, bytes = pages * HUGE_PAGE_BYTES - HEADER_BYTES;
    char *array;
    memcpy(&array, items, sizeof array);
    array = pages < SIZE_MAX / HUGE_PAGE_BYTES ? realloc(array, bytes) : NULL;
    if (!array) return false;
    memcpy(items, &array, sizeof array);
    *capacity = bytes / element_size;
    (void)madvise(array - place_in_page(array), place_in_page(array) + malloc_usable_size(array), MADV_HUGEPAGE);
    return true;
}

void ft_ask_for_huge_pages(char *bytes, size_t size) {
    const size_t skipped = -(uintptr_t)bytes % HUGE_PAGE_BYTES;
    if (size >= skipped + HUGE_PAGE_BYTES)
        (void)madvise(bytes + skipped, (size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

ft_pages ft_pages_ahead(ft_pages array, size_t used_bytes, size_t *done_bytes) {
    const size_t first = ft_max(*done_bytes, used_bytes), end = first + HUGE_PAGE_BYTES;
    if (used_bytes < HUGE_PAGE_BYTES / 2 || end > used_bytes + FT_PAGES_AHEAD_BYTES || end > array.bytes)
        return (ft_pages){0};
    *done_bytes = end;
    return (ft_pages){array.at + first - place_in_page(array.at + first), HUGE_PAGE_BYTES};
}

void ft_fault_in(ft_pages pages) {
    enum { POPULATE_WRITE = 23 }; /* since Linux 5.14, and not in every libc's headers */
    if (pages.bytes) (void)madvise(pages.at, pages.bytes, POPULATE_WRITE);
}

void ft_advise_pages(const void *first, const void *end, int advice) {
    char *from = (char *)first + (place_in_page(first) ? (size_t)getpagesize() - place_in_page(first) : 0);
    const char *to = (const char *)end - place_in_page(end);
    if (from < to) (void)madvise(from, (size_t)(to - from), advice);
}
