/* Sets up malloc for one short run. Faulting memory in by small pages, and again after each time that malloc has given
 * it back, would take a tenth of the time of an analysis. */
#include "cli.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HEAP_BYTES = 256 << 20, USUAL_PAD_BYTES = 128 << 10, LARGEST_MMAP_THRESHOLD = 32 << 20 };

/* The heap is made large at once, so that it can be given huge pages. It takes no memory until it is used, but what is
 * freed in it stays resident. So it must be a small part of the limit. */
void cli_prepare_heap(uint64_t limit_bytes) {
    if (limit_bytes / 16 < HEAP_BYTES) return;
    char *const old_end = sbrk(0);
    mallopt(M_MMAP_THRESHOLD, LARGEST_MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, HEAP_BYTES + HEAP_BYTES / 4);
    mallopt(M_TOP_PAD, HEAP_BYTES);
    void *volatile more_than_is_free = malloc(LARGEST_MMAP_THRESHOLD / 2);
    mallopt(M_TOP_PAD, USUAL_PAD_BYTES);
    (void)madvise(old_end, (size_t)((char *)sbrk(0) - old_end), MADV_HUGEPAGE);
    free(more_than_is_free);
}

void cli_trim_heap(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss / 2 > HEAP_BYTES / 1024) malloc_trim(0);
}
