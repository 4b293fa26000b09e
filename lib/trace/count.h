/* A number of packets, and their bytes. */
#ifndef FT_TRACE_COUNT_H
#define FT_TRACE_COUNT_H

#include <stdint.h>

typedef struct {
    uint64_t packets, bytes;
} ft_count;

static inline void ft_count_add(ft_count *count, uint64_t packets, uint64_t bytes) {
    count->packets += packets;
    count->bytes += bytes;
}

#endif
