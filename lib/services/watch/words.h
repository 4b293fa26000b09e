/* Phrases that the text lines and the view share. */
#ifndef FT_SERVICES_WATCH_WORDS_H
#define FT_SERVICES_WATCH_WORDS_H

#include "services/watch/state.h"

typedef struct {
    char text[96];
} ft_words;

ft_words ft_show_time(int64_t time_ns);         /* 2025-03-01T12:00:00Z */
ft_words ft_show_span(int64_t span_ns);         /* 3 d 4 h */
ft_words ft_show_work(const ft_track *t);       /* training on 4 hosts, data, dp 4 */
ft_words ft_show_pace(const ft_track *t);       /* a step every 499 ms */
ft_words ft_show_model_size(const ft_track *t); /* 1.57 M parameters (1.54 M to 1.57 M) in fp32 */

#endif
