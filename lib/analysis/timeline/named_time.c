/* The time at which the user says that a job changed. */
#include "analysis/study.h"

#include "base/clock.h"
#include "base/date.h"
#include "base/units.h"

#include <ctype.h>
#include <stdio.h>

static const int64_t DAY_NS = 86400 * FT_NS_PER_S;

/* Takes the first day on which the time of day is not before `from_ns`. */
static bool parse_time_of_day(const char *text, int64_t from_ns, int64_t *time_ns) {
    char date[128];
    if (!isdigit((unsigned char)text[0]) || !strchr(text, ':')) return false;
    snprintf(date, sizeof date, "2000-01-01T%s%.100s", text[1] == ':' ? "0" : "", text);
    if (!ft_parse_date(date, time_ns)) return false;
    *time_ns = from_ns + ((*time_ns - from_ns) % DAY_NS + DAY_NS) % DAY_NS;
    return true;
}

ft_status ft_parse_named_time(const char *text, const ft_totals *totals, double *time_s, ft_error *err) {
    *time_s = NAN;
    if (!text) return FT_OK;
    int64_t time_ns;
    if (ft_parse_date(text, &time_ns)) {
        *time_s = ft_seconds_of(time_ns - totals->start_ns);
    } else if (parse_time_of_day(text, totals->start_ns, &time_ns)) {
        if (time_ns + DAY_NS <= totals->end_ns)
            return ft_fail(err, FT_ERR_ARGUMENT, "the input holds %.100s on several days; give the date too", text);
        *time_s = ft_seconds_of(time_ns - totals->start_ns);
    } else if (ft_parse_quantity(text, FT_UNIT_SECONDS, time_s, NULL) != FT_OK) {
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "'%.100s' is not a time such as 14:00, 14:00+02:00, 2025-03-01T14:00Z or 90s", text);
    } else if (*time_s > ft_seconds_of(totals->end_ns - totals->start_ns)) {
        *time_s -= ft_seconds_of(totals->start_ns); /* Unix seconds, as in the JSON reports */
    }
    if (*time_s >= 0 && *time_s <= ft_seconds_of(totals->end_ns - totals->start_ns)) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT,
                   "%.100s is outside the input, which runs from %s to %s; a time without a zone is UTC", text,
                   ft_show_time(totals->start_ns).text, ft_show_time(totals->end_ns).text);
}
