/* Time in nanoseconds, and the host's clocks. */
#ifndef FT_BASE_CLOCK_H
#define FT_BASE_CLOCK_H

#include <math.h>
#include <stdint.h>
#include <time.h>

#define FT_NS_PER_S INT64_C(1000000000)
#define FT_NS_PER_MS INT64_C(1000000)

/* Times stop growing here, in the year 2096, so that no sum of two overflows. */
#define FT_END_OF_TIME_NS INT64_C(4000000000000000000)

static inline int64_t ft_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FT_NS_PER_S + now.tv_nsec;
}

static inline int64_t ft_unix_ns(void) { return ft_clock_ns(CLOCK_REALTIME); }
static inline int64_t ft_steady_ns(void) { return ft_clock_ns(CLOCK_MONOTONIC); }

/* Rounded, and within FT_END_OF_TIME_NS either way. A replay does this for each packet, so it makes no call to libm. */
static inline int64_t ft_ns_of(double seconds) {
    const double ns = seconds * 1e9;
    if (fabs(ns) < (double)FT_END_OF_TIME_NS) return (int64_t)(ns + copysign(0.5, ns));
    return ns < 0 ? -FT_END_OF_TIME_NS : FT_END_OF_TIME_NS;
}

static inline double ft_seconds_of(int64_t ns) { return (double)ns / 1e9; }

#endif
