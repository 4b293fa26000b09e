#include "base/units.h"

#include "base/clock.h"
#include "base/error.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *name; /* NULL ends a list */
    double scale;
} suffix;

static const suffix NUMBERS[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"B", 1e9}, {"T", 1e12}, {0}};
static const suffix SECONDS[] = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                 {"min", 60},  {"h", 3600},  {"d", 86400}, {0}};
static const suffix BYTES[] = {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}, {"PB", 1e15}, {0}};
static const suffix BITRATES[] = {{"bit/s", 1},    {"kbit/s", 1e3},  {"Mbit/s", 1e6},
                                  {"Gbit/s", 1e9}, {"Tbit/s", 1e12}, {0}};

/* Each unit is shown with the suffixes above, and read with those and the ones here. */
static const struct {
    const suffix *shown;
    suffix also[6];
    const char *expected;
} UNITS[] = {
    [FT_UNIT_NUMBER] = {NUMBERS, {{"G", 1e9}}, "a number such as 12, 1.5 or 7B"},
    [FT_UNIT_SECONDS] = {SECONDS, {{"", 1}, {"µs", 1e-6}}, "a time such as 20ms, 1.5s or 10min"},
    [FT_UNIT_BYTES] = {BYTES,
                       {{"", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}},
                       "a size such as 1500, 4KiB or 25MB"},
    [FT_UNIT_BITRATE] = {BITRATES,
                         {{"bit", 1}, {"kbit", 1e3}, {"Mbit", 1e6}, {"Gbit", 1e9}, {"Tbit", 1e12}},
                         "a rate such as 200Mbit or 400Gbit"},
    [FT_UNIT_SHARE] = {NULL, {{"", 1}, {"%", 0.01}}, "a share such as 0.1 or 10%"},
};

double ft_strtod(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* static in glibc and musl, so this costs nothing */
    if (!plain) return strtod(text, end);
    double value = strtod_l(text, end, plain);
    freelocale(plain);
    return value;
}

static double scale_of(const suffix *list, const char *name) {
    for (; list && list->name; list++)
        if (strcasecmp(list->name, name) == 0) return list->scale;
    return 0;
}

ft_status ft_parse_quantity(const char *text, ft_unit unit, double *value, ft_error *err) {
    if ((size_t)unit >= FT_COUNT(UNITS)) return ft_fail(err, FT_ERR_ARGUMENT, "unit %d is unknown", (int)unit);
    char *rest;
    double number = ft_strtod(text, &rest);
    bool has_digits = rest != text;
    rest += strspn(rest, " ");
    double scale = fmax(scale_of(UNITS[unit].shown, rest), scale_of(UNITS[unit].also, rest));
    if (!has_digits || scale == 0 || number < 0 || !isfinite(number * scale))
        return ft_fail(err, FT_ERR_ARGUMENT, "'%.100s' is not %s", text, UNITS[unit].expected);
    *value = number * scale;
    return FT_OK;
}

/* Three significant digits under the largest suffix that leaves at least 1 in front of it. */
static ft_shown show(double value, const suffix *list) {
    while (list[1].name && fabs(value) >= 0.9995 * list[1].scale) list++;
    double scaled = value / list->scale;
    int decimals = fabs(scaled) >= 99.95 ? 0 : fabs(scaled) >= 9.995 ? 1 : 2;
    if (scaled == floor(scaled) && list->scale == 1) decimals = 0;
    ft_shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*f%s%s", decimals, scaled, *list->name ? " " : "", list->name);
    return shown;
}

ft_shown ft_show_number(double number) { return show(number, NUMBERS); }
ft_shown ft_show_bytes(double bytes) { return show(bytes, BYTES); }
ft_shown ft_show_seconds(double seconds) { return seconds == 0 ? (ft_shown){"0 s"} : show(seconds, SECONDS); }
ft_shown ft_show_bitrate(double bits_each_s) { return show(bits_each_s, BITRATES); }

ft_shown ft_show_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    ft_shown shown = {0};
    char *out = shown.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0) *out++ = ',';
        *out++ = digits[i];
    }
    return shown;
}

ft_shown ft_show_time(int64_t unix_ns) {
    ft_shown shown = {""};
    const time_t seconds = unix_ns / FT_NS_PER_S;
    struct tm parts;
    if (gmtime_r(&seconds, &parts)) strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return shown;
}

ft_shown ft_show_span(int64_t span_ns) {
    ft_shown shown;
    const int64_t s = (span_ns > 0 ? span_ns : 0) / FT_NS_PER_S, minutes = s / 60, hours = minutes / 60;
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
