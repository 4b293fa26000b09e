#include "base/date.h"

#include "base/clock.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Advances `*at` only if the text there has the format. */
static bool take(const char **at, const char *format, struct tm *date) {
    struct tm tried = *date;
    const char *end = strptime(*at, format, &tried);
    if (end) *at = end, *date = tried;
    return end;
}

bool ft_parse_date(const char *text, int64_t *time_ns) {
    struct tm date = {0};
    const char *at = text;
    if (strspn(at, "0123456789") != 4 || !(take(&at, "%Y-%m-%d", &date) || take(&at, "%Y/%m/%d", &date))) return false;
    if (*at && (!strchr("Tt ", *at++) || !(take(&at, "%H:%M:%S", &date) || take(&at, "%H:%M", &date)))) return false;
    int64_t fraction_ns = 0, unit_ns = FT_NS_PER_S;
    if ((*at == '.' || *at == ',') && isdigit((unsigned char)at[1]))
        while (isdigit((unsigned char)*++at)) fraction_ns += (unit_ns /= 10) * (*at - '0');
    take(&at, "%z", &date);
    at += *at == ' ';
    if (*at && strcasecmp(at, "Z") != 0 && strcasecmp(at, "UTC") != 0 && strcasecmp(at, "GMT") != 0) return false;
    if (date.tm_year < 1970 - 1900 || date.tm_year > 2105 - 1900) return false;
    struct tm day = {.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday};
    const int seconds = date.tm_hour * 3600 + date.tm_min * 60 + date.tm_sec;
    *time_ns = (timegm(&day) + seconds - date.tm_gmtoff) * FT_NS_PER_S + fraction_ns;
    return day.tm_mon == date.tm_mon && *time_ns >= 0; /* timegm() moves 30 February into March */
}
