/* The defenses on the scoreboard, with parameters that suit the job.
 *
 * An observer can read parameters off the wire, so one that followed the job closely would give the job away. Each is
 * a rung of one coarse, public ladder. */
#include "leakage/score/advice.h"

#include "base/stats.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SLOTS_IN_A_STEP = 32, SHAPER_LOOKS = 32, ROUNDED_STEPS = 64 };
enum { KNOB_SETTINGS = 64 }; /* over a knob's range; enough to meet every rung */

typedef struct {
    char text[32];
} quantity;

/* The nearest rung of the ladder 1, 2, 4, 10, 20, 40, ... */
static double rung(double value) {
    const double decade = pow(10, floor(log10(fmax(value, 1)))), squared = pow(value / decade, 2);
    return decade * (squared < 1 * 2 ? 1 : squared < 2 * 4 ? 2 : squared < 4 * 10 ? 4 : 10);
}

/* As a whole number of the largest unit that allows it. Each unit is a thousand of the last. */
static quantity in_units(double value, const char *const *units, size_t count) {
    size_t unit = 0;
    for (; unit + 1 < count && fmod(value, 1000) == 0; unit++) value /= 1000;
    quantity q;
    snprintf(q.text, sizeof q.text, "%.0f%s", value, units[unit]);
    return q;
}

static quantity bitrate(double bits_each_s) {
    static const char *const UNITS[] = {"bit", "kbit", "Mbit", "Gbit"};
    return in_units(bits_each_s, UNITS, FT_COUNT(UNITS));
}

static quantity rate(double bytes_each_s) { return bitrate(rung(8 * bytes_each_s)); }

/* The share of a port follows the links and not the job, so it need not be coarse. It is cut to two digits. */
static quantity port_share(const ft_subject *s) {
    const double unit = pow(10, floor(log10(fmax(s->port_share_bits_each_s, 10))) - 1);
    return bitrate(unit * floor(s->port_share_bits_each_s / unit + 1e-6));
}

static quantity size(double bytes) {
    static const char *const UNITS[] = {"B", "kB", "MB", "GB"};
    return in_units(rung(bytes), UNITS, FT_COUNT(UNITS));
}

static quantity span(double seconds) {
    static const char *const UNITS[] = {"us", "ms", "s"};
    return in_units(rung(1e6 * seconds), UNITS, FT_COUNT(UNITS));
}

FT_PRINTF(1) static ft_spec format_spec(const char *format, ...) {
    ft_spec spec;
    va_list values;
    va_start(values, format);
    vsnprintf(spec.text, sizeof spec.text, format, values);
    va_end(values);
    return spec;
}

/* Multiples of the mean rate of the busiest link, and of the busiest host. */
static quantity link_rate(const ft_subject *s, double knob) {
    return knob == FT_PORT_SHARE ? port_share(s) : rate(knob * s->link_step_bytes / s->period_s);
}
static quantity host_rate(const ft_subject *s, double knob) { return rate(knob * s->host_step_bytes / s->period_s); }

static ft_spec dummies(const ft_subject *s, double knob) {
    return format_spec("dummies:rate=%s,size=%s", link_rate(s, knob).text,
                       size(fmax(2000, s->link_step_bytes / 4)).text);
}

static ft_spec jitter(const ft_subject *s, double knob) {
    return format_spec("jitter:max=%s", span(knob * s->period_s).text);
}
static ft_spec pace(const ft_subject *s, double knob) { return format_spec("pace:rate=%s", host_rate(s, knob).text); }
static ft_spec constant(const ft_subject *s, double knob) {
    return format_spec("constant:rate=%s", link_rate(s, knob).text);
}

static ft_spec constant_port(const ft_subject *s, double knob) {
    return format_spec("constant:rate=%s,per=host", host_rate(s, knob).text);
}

static ft_spec tamaraw(const ft_subject *s, double knob) {
    return format_spec("tamaraw:rate=%s,round=%s", link_rate(s, knob).text, span(ROUNDED_STEPS * s->period_s).text);
}

/* The job falls in about the middle one of three classes. A neighbour may take another, and that choice is measured. */
static ft_spec slots(const ft_subject *s, double knob) {
    const double slot_s = rung(1e6 * s->period_s / SLOTS_IN_A_STEP) / 1e6;
    return format_spec("slots:period=%s,bytes=%s,classes=3", span(slot_s).text,
                       size(knob * s->link_step_bytes * slot_s / s->period_s).text);
}

/* The knob is the share of a step's bytes that the noise is to hide. */
static ft_spec netshaper(const ft_subject *s, double knob) {
    return format_spec("netshaper:sensitivity=%s,window=%s,interval=%s", size(knob * s->link_step_bytes).text,
                       span(s->period_s).text, span(s->period_s / SHAPER_LOOKS).text);
}

/* The knob is the most decoys. To copy to every host of a large job would multiply its traffic by their number. */
static ft_spec cover(const ft_subject *s, double knob) {
    return (double)s->job->host_count <= knob + 2 ? format_spec("cover") : format_spec("cover:decoys=%.0f", knob);
}

static ft_spec step_time(const ft_subject *s, double knob) {
    return format_spec("step-time:period=%s", span(knob * s->period_s).text);
}

static const ft_defense_family FAMILIES[] = {
    {.fixed = "pad:size=mtu"},
    {.fixed = "pad-bursts:to=pow2"},
    {.fit = dummies, .shown = {1}, .knob = FT_STRENGTH, .min = 0.05, .max = 16},
    {.fixed = "front"},
    {.fit = jitter, .shown = {0.005}},
    {.fit = pace, .shown = {1.5}},
    {.fit = constant, .fills_ports = true, .shown = {1.5, 4}, .knob = FT_CAPACITY, .min = 0.25, .max = 64},
    {.fit = constant_port, .shown = {2}, .knob = FT_CAPACITY, .min = 0.25, .max = 64},
    {.fit = tamaraw,
     .fit_in_window = constant,
     .fills_ports = true,
     .shown = {2},
     .knob = FT_CAPACITY,
     .min = 0.25,
     .max = 64},
    {.fit = slots, .shown = {1.4}},
    {.fit = netshaper, .shown = {0.02}, .knob = FT_STRENGTH, .min = 0.001, .max = 4},
    {.fixed = "tunnel"},
    {.fit = cover, .shown = {6}},
    {.fixed = "pad-gradients:to=pow2"},
    {.fit = step_time, .shown = {2.2}, .knob = FT_STRENGTH, .min = 1.6, .max = 4},
    {.fixed = "fuse"},
    {.fixed = "compress:ratio=4"},
    {.fixed = "sync:every=2"},
};

const ft_defense_family *ft_family_at(size_t index) { return index < FT_COUNT(FAMILIES) ? &FAMILIES[index] : NULL; }

const ft_defense_family *ft_constant_family(void) {
    const ft_defense_family *family = FAMILIES;
    while (family->fit != constant) family++;
    return family;
}

static double setting(const ft_defense_family *family, int index) {
    return family->min * pow(family->max / family->min, (double)index / KNOB_SETTINGS);
}

size_t ft_family_rungs(const ft_defense_family *family, const ft_subject *s, ft_spec rungs[FT_MAX_RUNGS]) {
    size_t count = 0;
    for (int i = 0; family->knob != FT_FIXED && i <= KNOB_SETTINGS && count < FT_MAX_RUNGS; i++) {
        rungs[count] = family->fit(s, setting(family, i));
        count += count == 0 || strcmp(rungs[count].text, rungs[count - 1].text) != 0;
    }
    return count;
}

/* The mutual information between a level and the SPEC, where `specs` is by that level and then by the other. */
static double information(ft_spec specs[FT_LEVELS][FT_LEVELS]) {
    double bits = 0;
    for (size_t cell = 0; cell < FT_CELLS; cell++) {
        double alike = 0, alike_in_level = 0;
        for (size_t other = 0; other < FT_CELLS; other++) {
            const bool same = strcmp(specs[cell / FT_LEVELS][cell % FT_LEVELS].text,
                                     specs[other / FT_LEVELS][other % FT_LEVELS].text) == 0;
            alike += same;
            alike_in_level += same && other / FT_LEVELS == cell / FT_LEVELS;
        }
        bits += log2(FT_LEVELS * alike_in_level / alike) / FT_CELLS;
    }
    return fmax(0, bits);
}

/* If each neighbour were given its own SPEC by this setting. */
static ft_choice_bits choice_at(ft_spec (*fit)(const ft_subject *, double), const ft_subject *s, double knob) {
    ft_spec by_size[FT_LEVELS][FT_LEVELS], by_time[FT_LEVELS][FT_LEVELS];
    for (size_t i = 0; i < FT_LEVELS; i++)
        for (size_t k = 0; k < FT_LEVELS; k++) {
            ft_subject neighbour = *s;
            neighbour.link_step_bytes *= ft_level_factor(i);
            neighbour.host_step_bytes *= ft_level_factor(i);
            neighbour.period_s *= ft_level_factor(k);
            if (s->link_rate_estimated) /* the estimate may be the job's own rate */
                neighbour.port_share_bits_each_s *= ft_level_factor(i) / ft_level_factor(k);
            by_size[i][k] = by_time[k][i] = fit(&neighbour, knob);
        }
    return (ft_choice_bits){information(by_size), information(by_time)};
}

static void keep_worst(ft_choice_bits *worst, ft_choice_bits bits) {
    *worst = (ft_choice_bits){fmax(worst->size, bits.size), fmax(worst->step_time, bits.step_time)};
}

typedef struct {
    ft_choice_bits window, run;
} charges;

static void charge(charges *worst, const ft_defense_family *family, const ft_subject *s, double knob,
                   const char *spec) {
    if (!(knob > 0) || strcmp(family->fit(s, knob).text, spec) != 0) return;
    const ft_choice_bits bits = choice_at(family->fit, s, knob);
    keep_worst(&worst->run, bits);
    keep_worst(&worst->window, family->fit_in_window ? choice_at(family->fit_in_window, s, knob) : bits);
}

/* Several settings give one rung, and the charge is that of the worst. */
void ft_charge_choice(const ft_subject *s, ft_entry *entry) {
    const char *spec = entry->row.defense;
    charges worst = {0};
    for (const ft_defense_family *f = FAMILIES; f < FAMILIES + FT_COUNT(FAMILIES); f++) {
        for (size_t i = 0; i < FT_COUNT(f->shown); i++) charge(&worst, f, s, f->shown[i], spec);
        for (int i = 0; f->knob != FT_FIXED && i <= KNOB_SETTINGS; i++) charge(&worst, f, s, setting(f, i), spec);
        if (f->fills_ports) charge(&worst, f, s, FT_PORT_SHARE, spec);
    }
    entry->window_choice = worst.window;
    entry->row.choice_size_bits = worst.run.size;
    entry->row.choice_step_time_bits = worst.run.step_time;
}
