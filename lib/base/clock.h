/* The host's clocks, in nanoseconds. */
#ifndef FT_BASE_CLOCK_H
#define FT_BASE_CLOCK_H

#include <math.h>
#include <stdint.h>
#include <time.h>

#define FT_SECOND_NS INT64_C(1000000000)
#define FT_MILLISECOND_NS INT64_C(1000000)

static inline int64_t ft_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FT_SECOND_NS + now.tv_nsec;
}

static inline int64_t ft_unix_ns(void) { return ft_clock_ns(CLOCK_REALTIME); }
static inline int64_t ft_steady_ns(void) { return ft_clock_ns(CLOCK_MONOTONIC); }

/* At most some thirty years either way, so that it can be added to any time. */
static inline int64_t ft_ns_of(double seconds) { return llround(fmax(-1e18, fmin(seconds * 1e9, 1e18))); }
static inline double ft_seconds_of(int64_t ns) { return (double)ns / 1e9; }

#endif
