/* Fits one clock to another, from the two times of packets that both taps saw. */
#ifndef FT_INPUT_CLOCK_DRIFT_H
#define FT_INPUT_CLOCK_DRIFT_H

#include "trace/merge/clock_map.h"

/* The largest rate of drift. It is well past any oscillator's error and NTP's fastest slew. */
#define FT_MAX_DRIFT 2e-3

typedef struct {
    int64_t time_ns; /* by the clock that is to be fitted */
    int64_t lag_ns;  /* how far that time is behind the other clock's */
    bool ascending;  /* the packet's direction */
} ft_lag;

typedef struct {
    ft_clock_map map;
    double rate, rate_error; /* of the offset's growth, without its steps; the error is NAN if no time passed */
} ft_clock_fit;

/* There must be at least one lag, and they are reordered. False when out of memory. Free the map's knots either way. */
bool ft_fit_clock(ft_lag *lags, size_t count, ft_clock_fit *fit);

#endif
