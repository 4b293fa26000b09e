/* Numbers to and from text, whatever the locale. */
#ifndef FT_BASE_UNITS_H
#define FT_BASE_UNITS_H

#include <fabtap/base.h>

/* strtod() with a decimal point, always. */
double ft_strtod(const char *text, char **end);

/* Returned by value, so that `ft_show_bytes(n).text` can be an argument of printf. */
typedef struct {
    char text[32];
} ft_shown;

ft_shown ft_show_count(uint64_t count);       /* 1,234,567 */
ft_shown ft_show_number(double number);       /* 1.23 M, 6.74 B */
ft_shown ft_show_bytes(double bytes);         /* 1.23 MB */
ft_shown ft_show_seconds(double seconds);     /* 12.3 ms */
ft_shown ft_show_bitrate(double bits_each_s); /* 1.23 Gbit/s */
ft_shown ft_show_time(int64_t unix_ns);       /* 2025-03-01T12:00:00Z */
ft_shown ft_show_span(int64_t span_ns);       /* 3 d 4 h */

#endif
