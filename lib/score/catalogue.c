/* The defenses on the scoreboard, with parameters that suit the job. */
#include "score/board.h"

#include "base/stats.h"

#include <stdarg.h>
#include <stdio.h>

enum { SLOTS_IN_A_STEP = 32, SHAPER_LOOKS = 32, ROUNDED_STEPS = 64 };

typedef struct {
    char text[32];
} quantity;

/* To three digits, as a whole number of the largest unit that allows it. Each unit is a thousand of the last. */
static quantity in_units(double value, const char *const *units, size_t count) {
    const double grain = fmax(1, pow(10, floor(log10(fmax(value, 1))) - 2));
    size_t unit = 0;
    for (value = fmax(1, round(value / grain) * grain); unit + 1 < count && fmod(value, 1000) == 0; unit++)
        value /= 1000;
    quantity q;
    snprintf(q.text, sizeof q.text, "%.0f%s", value, units[unit]);
    return q;
}

static quantity rate(double bytes_each_s) {
    static const char *const UNITS[] = {"bit", "kbit", "Mbit", "Gbit"};
    const double bits = 8 * bytes_each_s;
    return in_units(bits < 1e7 ? bits : round(bits / 1e6) * 1e6, UNITS, FT_COUNT(UNITS));
}

static quantity size(double bytes) {
    static const char *const UNITS[] = {"B", "kB", "MB", "GB"};
    return in_units(bytes < 1e4 ? bytes : round(bytes / 1e3) * 1e3, UNITS, FT_COUNT(UNITS));
}

static quantity span(double seconds) {
    static const char *const UNITS[] = {"us", "ms", "s"};
    return in_units(1e6 * (seconds < 0.01 ? seconds
                           : seconds < 10 ? round(seconds * 1e3) / 1e3
                                          : round(seconds)),
                    UNITS, FT_COUNT(UNITS));
}

FT_PRINTF(1) static ft_spec spell(const char *format, ...) {
    ft_spec spec;
    va_list values;
    va_start(values, format);
    vsnprintf(spec.text, sizeof spec.text, format, values);
    va_end(values);
    return spec;
}

/* Multiples of the mean rate of the busiest link, and of the busiest host. */
static quantity link_rate(const ft_subject *s, double knob) { return rate(knob * s->link_step_bytes / s->period_s); }
static quantity host_rate(const ft_subject *s, double knob) { return rate(knob * s->host_step_bytes / s->period_s); }

static ft_spec dummies(const ft_subject *s, double knob) {
    return spell("dummies:rate=%s,size=%s", link_rate(s, knob).text, size(fmax(2000, s->link_step_bytes / 4)).text);
}

static ft_spec jitter(const ft_subject *s, double knob) {
    return spell("jitter:max=%s", span(knob * s->period_s).text);
}
static ft_spec pace(const ft_subject *s, double knob) { return spell("pace:rate=%s", host_rate(s, knob).text); }
static ft_spec constant(const ft_subject *s, double knob) { return spell("constant:rate=%s", link_rate(s, knob).text); }

static ft_spec constant_port(const ft_subject *s, double knob) {
    return spell("constant:rate=%s,per=host", host_rate(s, knob).text);
}

static ft_spec tamaraw(const ft_subject *s, double knob) {
    return spell("tamaraw:rate=%s,round=%s", link_rate(s, knob).text, span(ROUNDED_STEPS * s->period_s).text);
}

/* The job falls in the middle one of three classes. A neighbour may take another, and that choice is measured. */
static ft_spec slots(const ft_subject *s, double knob) {
    return spell("slots:period=%s,bytes=%s,classes=3", span(s->period_s / SLOTS_IN_A_STEP).text,
                 size(knob * s->link_step_bytes / SLOTS_IN_A_STEP).text);
}

/* The knob is the share of a step's bytes that the noise is to hide. */
static ft_spec netshaper(const ft_subject *s, double knob) {
    return spell("netshaper:sensitivity=%s,window=%s,interval=%s", size(knob * s->link_step_bytes).text,
                 span(s->period_s).text, span(s->period_s / SHAPER_LOOKS).text);
}

/* The knob is the most decoys. To copy to every host of a large job would multiply its traffic by their number. */
static ft_spec cover(const ft_subject *s, double knob) {
    return (double)s->job->host_count <= knob + 2 ? spell("cover") : spell("cover:decoys=%.0f", knob);
}

static ft_spec step_time(const ft_subject *s, double knob) {
    return spell("step-time:period=%s", span(knob * s->period_s).text);
}

static const ft_family FAMILIES[] = {
    {.fixed = "pad:size=mtu"},
    {.fixed = "pad-bursts:to=pow2"},
    {.fit = dummies, .shown = {1}, .knob = FT_STRENGTH, .least = 0.05, .most = 16},
    {.fixed = "front"},
    {.fit = jitter, .shown = {0.005}},
    {.fit = pace, .shown = {1.5}},
    {.fit = constant, .shown = {1.5, 4}, .knob = FT_CAPACITY, .least = 0.25, .most = 64},
    {.fit = constant_port, .shown = {2}, .knob = FT_CAPACITY, .least = 0.25, .most = 64},
    {.fit = tamaraw, .shown = {2}, .knob = FT_CAPACITY, .least = 0.25, .most = 64},
    {.fit = slots, .shown = {1.4}},
    {.fit = netshaper, .shown = {0.02}, .knob = FT_STRENGTH, .least = 0.001, .most = 4},
    {.fixed = "tunnel"},
    {.fit = cover, .shown = {6}},
    {.fixed = "pad-gradients:to=pow2"},
    {.fit = step_time, .shown = {2.2}, .knob = FT_STRENGTH, .least = 1, .most = 2.5},
    {.fixed = "fuse"},
    {.fixed = "compress:ratio=4"},
    {.fixed = "sync:every=2"},
};

const ft_family *ft_family_at(size_t index) { return index < FT_COUNT(FAMILIES) ? &FAMILIES[index] : NULL; }
