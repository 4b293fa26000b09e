/* In the gather a worker must pass on exactly what it received. A message that differs was changed between the point
 * where the capture saw it on its way to that worker and the point where it saw it leave. */
#include "audit/gradients/reader.h"

void ft_check_transit(const ft_collective_paths *paths, const size_t *places, ft_transit_count *counts) {
    const size_t n = paths->workers;
    for (const ft_segment_path *s = paths->segments; s < paths->segments + paths->segment_count; s++) {
        for (size_t hop = n; hop < 2 * (n - 1); hop++) {
            const ft_tensor_message *received = s->hops[hop - 1], *sent = s->hops[hop];
            if (received->flaw || sent->flaw) continue;
            ft_transit_count *count = &counts[places[(s->first + hop) % n]];
            count->passed_on++;
            count->altered += !ft_is_copy(received, sent);
        }
    }
}
