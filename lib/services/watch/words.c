#include "services/watch/words.h"

#include "base/units.h"

#include <inttypes.h>

ft_words ft_show_time(int64_t time_ns) {
    ft_words shown = {""};
    const time_t seconds = time_ns / FT_NS_PER_S;
    struct tm parts;
    if (gmtime_r(&seconds, &parts)) strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return shown;
}

ft_words ft_show_span(int64_t span_ns) {
    ft_words shown;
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

ft_words ft_show_work(const ft_track *t) {
    const ft_watch_verdict *v = &t->verdict;
    const char *const names[] = {"dp", "tp", "pp"};
    const uint32_t degrees[] = {v->dp, v->tp, v->pp};
    ft_words shown;
    size_t used = (size_t)snprintf(shown.text, sizeof shown.text, "%s on %s hosts",
                                   v->workload ? ft_workload_name(v->workload) : "collectives",
                                   ft_show_count(t->host_count).text);
    if (v->strategy)
        used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, ", %s", ft_strategy_name(v->strategy));
    for (size_t i = 0; i < FT_COUNT(names) && used < sizeof shown.text; i++)
        if (degrees[i] > 1)
            used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, ", %s %u", names[i], degrees[i]);
    return shown;
}

ft_words ft_show_pace(const ft_track *t) {
    ft_words shown = {"no steps"};
    if (!isnan(t->period_s.value))
        snprintf(shown.text, sizeof shown.text, "a step every %s", ft_show_seconds(t->period_s.value).text);
    return shown;
}

ft_words ft_show_model_size(const ft_track *t) {
    ft_words shown = {"size unknown"};
    if (!isnan(t->parameters.value))
        snprintf(shown.text, sizeof shown.text, "%.12s parameters (%.12s to %.12s) %s %.8s",
                 ft_show_number(t->parameters.value).text, ft_show_number(t->parameters.low).text,
                 ft_show_number(t->parameters.high).text, t->verdict.dtype ? "in" : "if",
                 ft_dtype_name(t->verdict.dtype ? t->verdict.dtype : FT_DTYPE_FP32));
    return shown;
}
