#include "services/watch/times.h"

#include <inttypes.h>

ft_time_text ft_show_time(int64_t time_ns) {
    ft_time_text shown = {""};
    const time_t seconds = time_ns / FT_NS_PER_S;
    struct tm parts;
    if (gmtime_r(&seconds, &parts)) strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return shown;
}

ft_time_text ft_show_span(int64_t span_ns) {
    ft_time_text shown;
    const int64_t s = ft_later(span_ns, 0) / FT_NS_PER_S, minutes = s / 60, hours = minutes / 60;
    if (hours >= 24)
        snprintf(shown.text, sizeof shown.text, "%" PRId64 " d %" PRId64 " h", hours / 24, hours % 24);
    else if (hours)
        snprintf(shown.text, sizeof shown.text, "%" PRId64 " h %" PRId64 " min", hours, minutes % 60);
    else if (minutes)
        snprintf(shown.text, sizeof shown.text, "%" PRId64 " min %" PRId64 " s", minutes, s % 60);
    else
        snprintf(shown.text, sizeof shown.text, "%" PRId64 " s", s);
    return shown;
}
