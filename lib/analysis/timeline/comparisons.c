/* Sets a job's steps before and after each lasting change of its step time side by side, and likewise around a time
 * that the user names. It needs only the job's steps and links. */
#include "analysis/timeline/causes.h"

/* A named time was not searched for, so a single test is enough. */
static const double NAMED_ERRORS = 3, MIN_NAMED_CHANGE = 0.02;
enum { MIN_NAMED_STEPS = 3 };

/* The start of the first step is a guess, so that step is left out. */
enum { FIRST_STEP = 1 };

typedef struct {
    ft_study *study;
    const double *times_s; /* of each step */
    double start_unix_s;
} history;

static ft_estimate around(double value, double error) {
    return (ft_estimate){value, value - FT_INTERVAL_ERRORS * error, value + FT_INTERVAL_ERRORS * error, NULL};
}

static ft_step_split measure_run(const history *h, size_t first, size_t end, ft_trimmed_mean level, ft_step_run *run) {
    const ft_step *steps = h->study->steps.at;
    double *bytes = FT_ROOM(h->study->scratch, double, end - first);
    for (size_t i = first; i < end; i++) bytes[i - first] = steps[i].bytes;
    *run = (ft_step_run){first,
                         end - first,
                         steps[first].start_s,
                         steps[end - 1].end_s,
                         ft_median(bytes, end - first),
                         .step_s = around(level.mean, level.error)};
    run->step_s.low = fmax(0, run->step_s.low);
    const ft_step_split split = ft_split_steps(h->study, first, end, level);
    ft_split_run(h->study, &split, run);
    return split;
}

static void compare(const history *h, const ft_change_point *at, ft_comparison *c) {
    ft_arena *scratch = h->study->scratch;
    const void *mark = scratch->last;
    const ft_trimmed_mean a = ft_trimmed_mean_of(h->times_s + at->first, at->before_end - at->first, scratch),
                          b = ft_trimmed_mean_of(h->times_s + at->after_first, at->end - at->after_first, scratch);
    const ft_step_split before = measure_run(h, at->first, at->before_end, a, &c->before),
                        after = measure_run(h, at->after_first, at->end, b, &c->after);
    const double change_s = b.mean - a.mean, error_s = ft_difference_error(a, b);
    const double few_steps = 1 + FT_MIN_LEVEL_RUN / (double)(a.count + b.count); /* about Student's correction */
    c->change_s = around(change_s, few_steps * error_s);
    c->change_s.low = fmax(c->change_s.low, -a.mean);
    c->changed |= fabs(change_s) > fmax(NAMED_ERRORS * few_steps * error_s, MIN_NAMED_CHANGE * a.mean);
    c->errors_reason = "packet headers were not read";
    if (c->changed)
        ft_find_cause(h->study, &before, &after, c);
    else
        ft_set_cause_unknown(c, "the step time did not change by more than it varies");
    ft_arena_release(scratch, mark);
}

static void add_change(const history *h, const ft_change_point *at, bool named) {
    ft_study *study = h->study;
    const ft_step *steps = study->steps.at;
    /* A fault can begin late in one step and first show in the next. */
    ft_comparison c = {
        .time_s = {steps[at->at].start_s, steps[at->earliest - 1].start_s, steps[at->latest].end_s, NULL},
        .time_unix_s = h->start_unix_s + steps[at->at].start_s,
        .named = named,
        .changed = true,
        .gradual = at->gradual};
    compare(h, at, &c);
    FT_PUSH(study->arena, study->comparisons, c);
    FT_PUSH(study->arena, study->pace_changes, (ft_pace_change){at->at, c.before.step_s.value, c.after.step_s.value});
}

static void set_not_compared(ft_comparison *c, const char *reason) {
    const ft_estimate none = ft_unknown(reason);
    c->before = c->after = (ft_step_run){0, 0, NAN, NAN, NAN, none, none, none, none};
    c->change_s = none;
    c->links_reason = c->errors_reason = reason;
    ft_set_cause_unknown(c, reason);
}

/* Each side reaches as far as the next abrupt change. */
static void add_named(const history *h, ft_change_points changes, size_t step, double time_s) {
    ft_study *study = h->study;
    ft_change_point at = {FIRST_STEP, step, step, .end = study->steps.count};
    FT_EACH (change, changes) {
        if (!change->gradual && change->at < step) at.first = change->at;
        if (!change->gradual && change->at > step) at.end = ft_min(at.end, change->at);
    }
    ft_comparison c = {
        .time_s = {time_s, time_s, time_s, NULL}, .time_unix_s = h->start_unix_s + time_s, .named = true};
    if (step < at.first + MIN_NAMED_STEPS || step + MIN_NAMED_STEPS > at.end)
        set_not_compared(&c, step < at.first + MIN_NAMED_STEPS ? "the job shows too few steps before that time"
                                                               : "the job shows too few steps after that time");
    else
        compare(h, &at, &c);
    FT_PUSH(study->arena, study->comparisons, c);
    for (ft_comparison *last = &study->comparisons.at[study->comparisons.count - 1];
         last > study->comparisons.at && last[-1].time_s.value > time_s; last--)
        last[0] = last[-1], last[-1] = c;
}

void ft_compare_steps(ft_study *study, double start_unix_s, double named_s) {
    const size_t count = study->steps.count;
    if (!count) return;
    const void *mark = study->scratch->last;
    double *times_s = FT_ROOM(study->scratch, double, count);
    for (size_t i = 0; i < count; i++) times_s[i] = study->steps.at[i].end_s - study->steps.at[i].start_s;
    const history h = {study, times_s, start_unix_s};
    const size_t named_step = FT_FIRST_AT_LEAST(study->steps.at, count, end_s, named_s);
    bool needs_named = !isnan(named_s);
    const ft_change_points changes = ft_find_change_points(times_s + FIRST_STEP, count - FIRST_STEP, study->scratch);
    FT_EACH (c, changes) {
        size_t *const indexes[] = {&c->first, &c->before_end, &c->after_first, &c->end,
                                   &c->at,    &c->earliest,   &c->latest};
        for (size_t i = 0; i < FT_COUNT(indexes); i++) *indexes[i] += FIRST_STEP;
        const bool is_named = needs_named && !c->gradual && named_step + MIN_NAMED_STEPS > c->earliest &&
                              named_step < c->latest + MIN_NAMED_STEPS;
        needs_named &= !is_named;
        add_change(&h, c, is_named);
    }
    if (needs_named) add_named(&h, changes, named_step, named_s);
    ft_arena_release(study->scratch, mark);
}
