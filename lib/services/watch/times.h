/* Dates and long durations as text. */
#ifndef FT_SERVICES_WATCH_TIMES_H
#define FT_SERVICES_WATCH_TIMES_H

#include "services/watch/state.h"

typedef struct {
    char text[96];
} ft_time_text;

ft_time_text ft_show_time(int64_t time_ns); /* 2025-03-01T12:00:00Z */
ft_time_text ft_show_span(int64_t span_ns); /* 3 d 4 h */

#endif
