#include "output/comparison.h"

#include "base/clock.h"
#include "base/stats.h"
#include "base/units.h"

#include <string.h>

enum { MAX_NAMED = 3 };

/* A table may count its times from 0, and then has no date. */
static const double YEAR_S = 365 * 86400.0;

#define PRINT(...) ft_arena_print(arena, __VA_ARGS__)

static const char *moment(const ft_comparison *c, double time_s, ft_arena *arena) {
    const double unix_s = c->time_unix_s - c->time_s.value + time_s;
    return unix_s > YEAR_S ? PRINT("%s", ft_show_time(ft_ns_of(unix_s)).text) : PRINT("%.1f s", time_s);
}

static const char *when(const ft_comparison *c, ft_arena *arena) {
    if (c->gradual)
        return PRINT("over the time from %s to %s", moment(c, c->time_s.low, arena), moment(c, c->time_s.high, arena));
    const char *at = moment(c, c->time_s.value, arena);
    if (!c->after.step_count) return PRINT("at %s", at);
    const double doubt_s = fmax(c->time_s.value - c->time_s.low, c->time_s.high - c->time_s.value);
    return PRINT("at %s (step %zu%s)", at, c->after.first_step,
                 doubt_s > fmax(1, 1.5 * fmax(c->before.step_s.value, c->after.step_s.value))
                     ? PRINT(", to within %s", ft_show_seconds(doubt_s).text)
                     : "");
}

static const char *time_with_interval(ft_estimate e, ft_arena *arena) {
    return PRINT("%s (%s to %s)", ft_show_seconds(e.value).text, ft_show_seconds(e.low).text,
                 ft_show_seconds(e.high).text);
}

static const char *run_note(const char *side, const ft_step_run *run, ft_arena *arena) {
    const char *steps =
        PRINT("%s: %s steps of %s", side, ft_show_count(run->step_count).text, ft_show_seconds(run->step_s.value).text);
    if (run->busy_s.reason) return steps;
    if (run->network_s.reason)
        return PRINT("%s; links busy for %s; the split is unknown: %s", steps, ft_show_seconds(run->busy_s.value).text,
                     run->network_s.reason);
    return PRINT("%s; waiting on the network %s, computing %s", steps, time_with_interval(run->network_s, arena),
                 time_with_interval(run->compute_s, arena));
}

static const char *link_of(const char *src, const char *dst, ft_arena *arena) {
    return src ? PRINT("%s > %s", src, dst) : PRINT("into %s", dst);
}

static size_t changed_error_count(const ft_comparison *c) {
    size_t changed = 0;
    while (changed < c->error_count && c->errors[changed].changed) changed++;
    return changed;
}

static bool all_links_touch(const ft_comparison *c, const char *host) {
    for (size_t i = 0; i < c->link_count; i++)
        if (strcmp(c->links[i].src, host) != 0 && strcmp(c->links[i].dst, host) != 0) return false;
    return true;
}

/* The links of a collective wait for its slowest, so the first of several is no more suspect than the others. */
static const char *slow_links(const ft_comparison *c, ft_arena *arena) {
    const char *src = c->links->src, *dst = c->links->dst;
    if (c->link_count == 1) return PRINT("on the link %s", link_of(src, dst, arena));
    const bool at_src = all_links_touch(c, src), at_dst = all_links_touch(c, dst);
    if (at_src && at_dst) return PRINT("between %s and %s", src, dst);
    if (at_src || at_dst) return PRINT("on %zu links of %s", c->link_count, at_src ? src : dst);
    return "on several links that share no host, any of which may hold up the others";
}

const char *ft_cause_clause(const ft_comparison *c, ft_arena *arena) {
    static const char *const CAUSES[] = {[FT_CAUSE_UNKNOWN] = "unknown",
                                         [FT_CAUSE_NETWORK] = "the network",
                                         [FT_CAUSE_COMPUTE] = "computing on the hosts",
                                         [FT_CAUSE_BOTH] = "both the network and computing"};
    const char *text = CAUSES[c->cause];
    const size_t changed = changed_error_count(c);
    if (changed > 1)
        text = PRINT("%s, with errors on several links, worst on %s", text,
                     link_of(c->errors->src, c->errors->dst, arena));
    else if (changed)
        text = PRINT("%s, on the link %s", text, link_of(c->errors->src, c->errors->dst, arena));
    else if (c->link_count)
        text = PRINT("%s, %s", text, slow_links(c, arena));
    for (size_t i = 0; i < ft_min(c->host_count, MAX_NAMED); i++)
        text = PRINT("%s%s%s", text, i ? ", " : "; late in the slow steps: ", c->hosts[i]);
    return text;
}

static const char *errors_note(const ft_link_errors *e, ft_arena *arena) {
    const struct {
        const char *name;
        uint64_t before, after;
    } counts[] = {{"losses", e->before.losses, e->after.losses},
                  {"retransmissions", e->before.retransmissions, e->after.retransmissions},
                  {"ECN marks", e->before.marks, e->after.marks},
                  {"CNPs", e->before.cnps, e->after.cnps},
                  {"pause frames", e->before.pauses, e->after.pauses}};
    const char *text = "";
    for (size_t i = 0; i < FT_COUNT(counts); i++)
        if (counts[i].before || counts[i].after)
            text = PRINT("%s%s%s %s before, %s after", text, *text ? "; " : "", counts[i].name,
                         ft_show_count(counts[i].before).text, ft_show_count(counts[i].after).text);
    return PRINT("link %s: %s", link_of(e->src, e->dst, arena), text);
}

static void add_link_notes(const ft_comparison *c, ft_statement *s, ft_arena *arena) {
    for (size_t i = 0; i < ft_min(c->link_count, MAX_NAMED); i++)
        FT_PUSH(arena, s->notes,
                PRINT("link %s: busy for %s a step before, %s after", link_of(c->links[i].src, c->links[i].dst, arena),
                      ft_show_seconds(c->links[i].busy_before_s).text, ft_show_seconds(c->links[i].busy_after_s).text));
    if (c->link_count > MAX_NAMED) FT_PUSH(arena, s->notes, "more links were busy for longer: see --json");
    const size_t changed = changed_error_count(c);
    if (c->links_reason && c->links_reason != c->evidence && !changed) FT_PUSH(arena, s->notes, c->links_reason);
    for (size_t i = 0; i < ft_min(changed, MAX_NAMED); i++) FT_PUSH(arena, s->notes, errors_note(&c->errors[i], arena));
    if (changed > MAX_NAMED) FT_PUSH(arena, s->notes, "more links have errors: see --json");
    if (c->errors_reason)
        FT_PUSH(arena, s->notes, PRINT("losses and pauses are unknown: %s", c->errors_reason));
    else if (!changed)
        FT_PUSH(arena, s->notes,
                c->pauses_seen ? "losses, ECN marks and pause frames rose on no link"
                               : "losses and ECN marks rose on no link; the input holds no pause frames");
    const ft_link_errors *worst = c->error_count && !changed ? c->errors : NULL;
    if (worst && worst->before.losses + worst->after.losses + worst->before.pauses + worst->after.pauses >=
                     c->before.step_count + c->after.step_count)
        FT_PUSH(arena, s->notes, PRINT("worst throughout: %s", errors_note(worst, arena)));
}

static void add_cause_notes(const ft_comparison *c, ft_statement *s, ft_arena *arena) {
    FT_PUSH(arena, s->notes, PRINT("cause: %s", ft_cause_clause(c, arena)));
    FT_PUSH(arena, s->notes, c->evidence);
    if (!c->network_change_s.reason)
        FT_PUSH(arena, s->notes,
                PRINT("change in a step: network %s, computing %s", time_with_interval(c->network_change_s, arena),
                      time_with_interval(c->compute_change_s, arena)));
    if (!ft_near(c->before.step_bytes, c->after.step_bytes, 0.02))
        FT_PUSH(arena, s->notes,
                PRINT("the job itself changed: a step moved %s before, and %s after",
                      ft_show_bytes(c->before.step_bytes).text, ft_show_bytes(c->after.step_bytes).text));
}

ft_statement ft_say_comparison(const ft_comparison *c, ft_arena *arena) {
    if (c->change_s.reason)
        return (ft_statement){.line = {"", "unknown", PRINT(" %s: %s", when(c, arena), c->change_s.reason)},
                              .unknown = true};
    const double percent = 100 / c->before.step_s.value;
    const bool slower = c->change_s.value > 0;
    ft_statement s = {
        .line = {"",
                 !c->changed ? "no clear change"
                 : slower    ? "slower"
                             : "faster",
                 PRINT(" %s: from %s to %s a step, %+.0f%% (%+.0f%% to %+.0f%%)", when(c, arena),
                       ft_show_seconds(c->before.step_s.value).text, ft_show_seconds(c->after.step_s.value).text,
                       percent * c->change_s.value, percent * c->change_s.low, percent * c->change_s.high)}};
    if (!slower && !c->named) return s;
    if (c->changed) add_cause_notes(c, &s, arena);
    FT_PUSH(arena, s.notes, run_note("before", &c->before, arena));
    FT_PUSH(arena, s.notes, run_note("after", &c->after, arena));
    add_link_notes(c, &s, arena);
    return s;
}
