/* Cuts traffic into steps by interval scheduling: of all stretches that hold one period of bytes, it takes the best set
 * that do not overlap. Whatever else the job sent is left over.
 *
 * The first pass favours the longest pauses, and learns where in the cycle a step begins. The second pass keeps to that
 * place, so that a straggler that lengthens another pause for a while does not move the boundaries. A third pass runs
 * if the second took evaluation for steps. */
#include "analysis/steps/cadence.h"

#include <string.h>

/* Other traffic can hide the boundary between two steps. Up to this many steps in a row can share one stretch. */
enum { MAX_UNCUT = 3 };

/* A landmark is one of the longest pauses within a step. The first GUIDES of them place the boundaries, and all
 * LANDMARKS decide whether a stretch beside a break is a step. */
enum { GUIDES = 3, LANDMARKS = 12, RUNS_TRIED = 4 };

/* The first step, or one that also logs, may differ from the rest by this share of its bytes. */
static const double ODD_STEP = 0.02;

/* A pause that is worth less than this is no boundary. */
static const double MIN_WORTH = 0.1;

/* A pause this much longer than usual, in periods, holds something other than the step. */
static const double BREAK_PERIODS = 1.5;

typedef struct {
    const ft_pauses *pauses;
    const ft_byte_period *period;
    ft_byte_period loose; /* for an odd step */
    double *lengths;      /* of each pause, in usual pauses */
    double usual_s;       /* the pause between steps */

    /* By pause, where one ODD step or so many exact ones end. Every pass asks the same, so the answers are kept: 0
     * until one is sought, and then one more than the index of the end. */
    uint32_t (*ends)[1 + MAX_UNCUT];

    /* From the first pass: the boundaries that are trusted, and the landmarks of a typical step. */
    bool *trusted;
    FT_LIST(uint32_t) long_enough; /* the pauses that could be trusted */
    size_t landmarks, guides;
    double offset[LANDMARKS], wait_s[LANDMARKS];

    /* From the second pass: the pauses at which a step may begin only if it also pauses at the landmarks. */
    bool *doubted;
    double least_fullness;
} cutter;

typedef struct {
    double worth;    /* of the best schedule that ends here */
    uint32_t from;   /* the pause before */
    uint8_t repeats; /* steps between them; 0 for traffic that is left over */
    bool odd;        /* its bytes are a little off */
} choice;

enum { ODD = 0 };

/* The pause at which a step ends that begins at pause `from`. 0 if there is none. */
static inline size_t end_after(const cutter *c, size_t from) {
    const ft_pause *all = c->pauses->all.at;
    uint32_t *known = &c->ends[from][1];
    if (!*known) {
        const ft_pause *end = ft_pause_after(c->pauses, &all[from], c->period, 1);
        *known = 1 + (end ? (uint32_t)(end - all) : 0);
    }
    return *known - 1;
}

/* What a pause is worth as a boundary. */
static double worth_of(const cutter *c, size_t pause) {
    if (!c->trusted) return ft_lower(1.25, c->lengths[pause]);
    return c->trusted[pause] ? 2 : ft_lower(1, 4 * c->lengths[pause]);
}

static double wait_at(const cutter *c, const ft_pause *from, double offset, double slack) {
    const ft_pause *at = ft_pause_after(c->pauses, from, &(ft_byte_period){.bytes = offset, .slack = slack}, 1);
    return at ? ft_pause_wait(at) : 0;
}

/* From 0.1 to 1: how many of the guides follow a pause. They are sought `shift` bytes from their usual places, to
 * within `slack` bytes. */
static double resemblance(const cutter *c, const ft_pause *from, double shift, double slack) {
    const size_t count = ft_min(c->guides, GUIDES);
    double found = 0;
    for (size_t i = 0; i < count; i++) found += wait_at(c, from, c->offset[i] + shift, slack) > 0.2 * c->wait_s[i];
    return count ? 0.1 + 0.9 * found / (double)count : 1;
}

/* How long a stretch pauses at the landmarks, as a share of what a typical step does. Landmarks are placed from its
 * start or from its end. */
static double fullness(const cutter *c, const ft_pause *from, const ft_pause *to) {
    const double extra = to->position - from->position - c->period->bytes, slack = c->period->slack;
    double found = 0;
    for (size_t i = 0; i < c->landmarks; i++) {
        double wait_s = wait_at(c, from, c->offset[i], slack);
        if (wait_s < c->wait_s[i] && extra != 0) wait_s = fmax(wait_s, wait_at(c, from, c->offset[i] + extra, slack));
        found += ft_lower(1, wait_s / c->wait_s[i]) / (double)c->landmarks;
    }
    return found;
}

/* How well a stretch has the guides in their exact places, counted from its start or from its end. A slightly odd step
 * does. A part of an evaluation that happens to have a step's bytes does not. */
static double likeness(const cutter *c, const ft_pause *from, const ft_pause *to) {
    const double extra = to->position - from->position - c->period->bytes, slack = c->period->slack;
    return fmax(resemblance(c, from, 0, slack), resemblance(c, from, extra, slack));
}

static bool is_ruled_out(const cutter *c, const ft_pause *from, const ft_pause *to, int repeats) {
    const ft_pause *all = c->pauses->all.at;
    return c->doubted && (c->doubted[from - all] || c->doubted[to - all - 1]) &&
           (repeats > 1 || fullness(c, from, to) < c->least_fullness);
}

/* Fills in `ends` for pause `first`, and for the next few at which a step could begin. Searches are quicker together.
 */
static void find_ends(const cutter *c, uint32_t first) {
    enum { TOGETHER = 32 };
    uint32_t from[TOGETHER] = {first}, found[TOGETHER];
    size_t count = 1;
    for (uint32_t i = first + 1; count < TOGETHER && i + 1 < c->pauses->all.count; i++) {
        from[count] = i;
        count += worth_of(c, i) > MIN_WORTH;
    }
    for (int repeats = ODD; repeats <= MAX_UNCUT; repeats++) {
        ft_pauses_after(c->pauses, from, count, repeats == ODD ? &c->loose : c->period, repeats == ODD ? 1 : repeats,
                        found);
        for (size_t i = 0; i < count; i++) c->ends[from[i]][repeats] = 1 + found[i];
    }
}

/* Tries each step that could begin at pause `i`, and updates the best schedule at the pause where it would end. */
static void begin_at(const cutter *c, size_t i, choice *best) {
    const ft_pause *all = c->pauses->all.at;
    double alike = NAN;
    if (!c->ends[i][MAX_UNCUT]) find_ends(c, (uint32_t)i);
    for (int repeats = 1; repeats <= MAX_UNCUT; repeats++) {
        size_t to = c->ends[i][repeats] - 1;
        const size_t exact = to;
        if (repeats == 1 && (!to || worth_of(c, to) < 0.5)) {
            const size_t odd = c->ends[i][ODD] - 1;
            if (odd && (!to || worth_of(c, to) < 0.5 * worth_of(c, odd))) to = odd;
        }
        if (!to) continue;
        const double follows_on = best[i].repeats ? 0.25 : 0, edges = sqrt(worth_of(c, i) * worth_of(c, to));
        if (best[i].worth + edges + 0.25 * repeats + follows_on <= best[to].worth) continue; /* at best */
        if (is_ruled_out(c, &all[i], &all[to], repeats)) continue;
        if (to == exact && isnan(alike))
            alike = fmax(c->trusted && c->trusted[i] ? 0.5 : 0, resemblance(c, &all[i], 0, c->loose.slack));
        const double worth = best[i].worth + (to == exact ? alike : 0.4) * edges + 0.25 * repeats + follows_on;
        if (worth > best[to].worth) best[to] = (choice){worth, (uint32_t)i, (uint8_t)repeats, to != exact};
    }
}

static size_t trusted_after(const cutter *c, size_t index) {
    const size_t next = end_after(c, index);
    return c->trusted[next] ? next : 0;
}

static void schedule(const cutter *c, choice *best) {
    memset(best, 0, c->pauses->all.count * sizeof *best);
    size_t settled =
        0; /* a step that began before this pause would displace two trusted steps, and cannot be worth that */
    for (uint32_t i = 0; i + 1 < c->pauses->all.count; i++) {
        const bool trusted = c->trusted && c->trusted[i];
        const size_t next = trusted && !(c->doubted && c->doubted[i]) ? trusted_after(c, i) : 0;
        if (next && trusted_after(c, next)) settled = next;
        if (trusted || (i >= settled && worth_of(c, i) > MIN_WORTH)) begin_at(c, i, best);
        if (!best[i + 1].repeats || best[i].worth - 0.25 > best[i + 1].worth)
            best[i + 1] = (choice){.worth = best[i].worth, .from = i};
    }
}

static void learn_landmarks(cutter *c, const ft_pause *from, const ft_pause *to, ft_arena *scratch) {
    size_t count = (size_t)(to - from);
    ft_ranked *longest = FT_NEW(scratch, ft_ranked, count);
    for (uint32_t i = 1; i < count; i++) longest[i] = (ft_ranked){ft_pause_wait(from + i), i};
    ft_rank(longest, count);
    for (size_t i = 0; i < ft_min(LANDMARKS, count) && longest[i].key > 0.02 * c->usual_s; c->landmarks = ++i) {
        c->guides += longest[i].key > 0.1 * c->usual_s;
        c->offset[i] = from[longest[i].index].position - from->position;
        c->wait_s[i] = longest[i].key;
    }
}

/* Any pause a whole number of periods from a trusted one is at the same place in the cycle. */
static void extend_trust(cutter *c) {
    size_t next;
    for (size_t i = 0; i < c->pauses->all.count; i++)
        if (c->trusted[i] && (next = end_after(c, i)) && worth_of(c, next) > 0.5) c->trusted[next] = true;
    for (size_t k = c->long_enough.count; k--;) {
        const size_t i = c->long_enough.at[k];
        if (!c->trusted[i] && (next = end_after(c, i))) c->trusted[i] = c->trusted[next];
    }
}

typedef struct {
    size_t end, steps;
} run;

/* Trusts the boundaries of a run of steps, and all pauses a whole number of periods from them. Returns their count. */
static size_t trust(cutter *c, const choice *best, run r) {
    memset(c->trusted, 0, c->pauses->all.count * sizeof *c->trusted);
    for (size_t i = r.end, k = 0; k < r.steps; i = best[i].from, k++) c->trusted[i] = c->trusted[best[i].from] = true;
    extend_trust(c);
    size_t count = 0;
    for (size_t i = 0; i < c->pauses->all.count; i++) count += c->trusted[i];
    return count;
}

/* Learns the trusted boundaries and the landmarks. Among the longest runs of steps, it takes the run whose boundary
 * recurs in the most steps. */
static void learn(cutter *c, const choice *best, ft_arena *scratch) {
    const ft_pause *all = c->pauses->all.at;
    FT_LIST(ft_ranked) runs = {0};
    for (size_t i = c->pauses->all.count - 1, steps = 0; i > 0; i = best[i].from) {
        steps = best[i].repeats && !best[i].odd ? steps + 1 : 0;
        if (steps == 1) FT_PUSH(scratch, runs, (ft_ranked){0, (uint32_t)i});
        if (steps) runs.at[runs.count - 1].key++;
    }
    c->trusted = FT_NEW(scratch, bool, c->pauses->all.count);
    for (uint32_t i = 0; i < c->pauses->all.count; i++)
        if (worth_of(c, i) > 0.5) FT_PUSH(scratch, c->long_enough, i);
    ft_rank(runs.at, runs.count);
    run chosen = {0}, r = {0};
    for (size_t i = 0, most = 0; i < ft_min(runs.count, RUNS_TRIED); i++) {
        r = (run){runs.at[i].index, (size_t)runs.at[i].key};
        size_t count = trust(c, best, r);
        if (count > most + 1) most = count, chosen = r;
    }
    if (r.end != chosen.end) trust(c, best, chosen);
    if (!chosen.steps) return;

    ft_ranked *quickest = FT_NEW(scratch, ft_ranked, chosen.steps); /* a quick step has no accidental pauses */
    for (size_t i = chosen.end, k = 0; k < chosen.steps; i = best[i].from, k++)
        quickest[k] = (ft_ranked){all[best[i].from].end_s - all[i].start_s, (uint32_t)i};
    ft_rank(quickest, chosen.steps);
    size_t model = quickest[chosen.steps / 4].index;
    if (best[model].repeats == 1) learn_landmarks(c, &all[best[model].from], &all[model], scratch);
}

/* A stretch of the best schedule that holds one step or a few. */
typedef struct {
    const ft_pause *from, *to;
    int repeats;
    bool odd;
} stretch;

typedef FT_LIST(stretch) stretches;

/* The stretches of the best schedule, latest first. */
static stretches scheduled(const cutter *c, const choice *best, ft_arena *scratch) {
    const ft_pause *all = c->pauses->all.at;
    stretches found = {0};
    for (size_t i = c->pauses->all.count - 1; i > 0; i = best[i].from)
        if (best[i].repeats)
            FT_PUSH(scratch, found, (stretch){&all[best[i].from], &all[i], best[i].repeats, best[i].odd});
    return found;
}

/* The least fullness that a step may have: well below the median, by the steps' own scatter. */
static double least_fullness(const cutter *c, stretches all) {
    enum { SAMPLE = 31 };
    double values[SAMPLE], changes[SAMPLE];
    const size_t count = ft_min(all.count, SAMPLE);
    for (size_t i = 0; i < count; i++) {
        const stretch *s = &all.at[i * all.count / count];
        values[i] = fullness(c, s->from, s->to);
    }
    for (size_t i = 0; i < count; i++) changes[i] = fabs(values[i] - values[(i + 1) % count]);
    const double middle = ft_median(values, count);
    return middle - fmax(0.15, 3 * fmax(ft_quantile(values, count, 0.85) - middle, ft_median(changes, count)));
}

static bool is_apart(const cutter *c, const ft_pause *earlier, const ft_pause *later) {
    return later->position - earlier->position > c->loose.slack;
}

static double sending_time(const stretch *s) {
    double time_s = 0;
    for (const ft_pause *p = s->from; p < s->to; p++) time_s += p[1].start_s - p->end_s;
    return time_s / s->repeats;
}

/* A slower network fills a step's pauses too. But then the same bytes take far longer to send, as evaluation's do not.
 */
static bool is_slowed(const stretch *s, const stretch *proper) {
    static const double SLOWED = 1.5;
    return sending_time(s) > SLOWED * sending_time(proper);
}

/* Marks as doubted the stretches at one end of a run that do not pause as steps do, if a proper step follows them.
 * Returns whether there were any. */
static bool doubt_end(cutter *c, const stretch *end, ptrdiff_t inward, size_t count) {
    size_t unlike = 0;
    for (const stretch *s = end; s->repeats == 1 && fullness(c, s->from, s->to) < c->least_fullness; s += inward)
        if (++unlike == count) return false;
    if (unlike > MAX_UNCUT &&
        is_slowed(end + (ptrdiff_t)(unlike / 2) * inward, end + (ptrdiff_t)((unlike + count) / 2) * inward))
        return false;
    for (size_t i = 0; i < unlike; i++, end += inward)
        for (const ft_pause *p = end->from; p < end->to; p++) c->doubted[p - c->pauses->all.at] = true;
    return unlike > 0;
}

/* Evaluation batches can add up to exactly the bytes of a step, and so pass for extra steps at either end of a run.
 * Returns whether any were doubted. */
static bool doubt_ends_of_runs(cutter *c, stretches all, ft_arena *scratch) {
    const ft_pause *last = &c->pauses->all.at[c->pauses->all.count - 1];
    c->least_fullness = least_fullness(c, all);
    c->doubted = FT_NEW(scratch, bool, c->pauses->all.count);
    bool any = false;
    for (size_t first = 0, end = 1; first < all.count; first = end++) {
        while (end < all.count && !is_apart(c, all.at[end].to, all.at[end - 1].from)) end++;
        if (first || is_apart(c, all.at[0].to, last)) any |= doubt_end(c, &all.at[first], 1, end - first);
        if (end < all.count) any |= doubt_end(c, &all.at[end - 1], -1, end - first);
    }
    return any;
}

/* Whether a stretch beside a break more likely belongs to the break. `next` is the start of the next accepted step. */
static bool belongs_to_break(const cutter *c, stretches all, const stretch *s, const ft_pause *next) {
    if (s->odd && is_apart(c, s->to, next) && likeness(c, s->from, s->to) < 0.8) return true;
    return s + 1 < all.at + all.count && is_apart(c, s[1].to, s->from) && likeness(c, s->from, s->to) < 0.5;
}

/* Adds the steps of one stretch, latest first. */
static void add_steps(ft_step_spans *steps, const ft_pause *from, const ft_pause *to, int repeats, ft_arena *arena) {
    double each_s = (to->start_s - from->end_s) / repeats, bytes = (to->position - from->position) / repeats;
    for (int k = repeats; k--;) {
        ft_step_span step = {.active_s = from->end_s + k * each_s, .bytes = bytes};
        step.start_s = k ? step.active_s : from->edge ? -INFINITY : from->start_s;
        step.until_s = step.end_s = step.active_s + each_s;
        if (k == repeats - 1) {
            step.end_s = to->start_s;
            step.until_s = nextafter(to->start_s, INFINITY);
        }
        FT_PUSH(arena, *steps, step);
    }
}

void ft_trim_breaks(ft_step_spans steps, ft_arena *scratch) {
    double *waits_s = FT_NEW(scratch, double, steps.count), *times_s = FT_NEW(scratch, double, steps.count);
    size_t count = 0;
    FT_EACH (step, steps) {
        if (isinf(step->start_s)) continue;
        waits_s[count] = step->active_s - step->start_s;
        times_s[count++] = ft_step_time(step);
    }
    double wait_s = count ? ft_median(waits_s, count) : 0, period_s = count ? ft_median(times_s, count) : 0;
    double scatter_s = count ? ft_quantile(waits_s, count, 0.75) - wait_s : 0;
    double before_s = 0;
    FT_EACH (step, steps) {
        double own_s = step->active_s - step->start_s,
               after_s = step + 1 < steps.at + steps.count ? step[1].active_s - step[1].start_s : 0;
        bool alone =
            ft_likeness(own_s, before_s) < 0.7 && ft_likeness(own_s, after_s) < 0.7; /* else the pace has changed */
        if (isinf(own_s) || (alone && own_s > wait_s + fmax(BREAK_PERIODS * period_s, 6 * scatter_s)))
            step->start_s = step->active_s - wait_s;
        before_s = own_s;
    }
}

/* Gives a few bytes that were left between two steps to the later step, unless they come with a break. */
static void absorb_leftovers(ft_step_spans steps, const ft_pauses *pauses, double most_bytes, ft_arena *scratch) {
    const double period_s = ft_median_period(steps, scratch);
    for (size_t i = 1; i < steps.count; i++) {
        ft_step_span *step = &steps.at[i];
        if (step->start_s <= step[-1].end_s || step->end_s - step[-1].end_s > 1.5 * period_s) continue;
        const ft_pause *from = ft_pause_from(pauses, step[-1].end_s), *to = ft_pause_from(pauses, step->start_s);
        if (to->position - from->position > most_bytes) continue;
        step->start_s = from->start_s, step->active_s = from->end_s;
        step->bytes += to->position - from->position;
    }
}

ft_step_spans ft_cut_steps(const ft_pauses *pauses, const ft_byte_period *period, double usual_s, ft_arena *arena,
                           ft_arena *scratch) {
    cutter c = {pauses, period, *period, .usual_s = usual_s};
    c.loose.slack = fmax(period->slack, ODD_STEP * period->bytes);
    c.lengths = FT_ROOM(scratch, double, pauses->all.count);
    FT_EACH (pause, pauses->all) c.lengths[pause - pauses->all.at] = pause->edge ? 1 : ft_pause_wait(pause) / usual_s;
    c.ends = ft_arena_take(scratch, pauses->all.count, sizeof *c.ends);
    choice *best = FT_ROOM(scratch, choice, pauses->all.count);
    schedule(&c, best);
    learn(&c, best, scratch);
    schedule(&c, best);
    stretches found = scheduled(&c, best, scratch);
    if (found.count && period->slack < 0.01 * period->bytes && doubt_ends_of_runs(&c, found, scratch)) {
        schedule(&c, best);
        found = scheduled(&c, best, scratch);
    }

    ft_step_spans backwards = {0}, steps = {0};
    const ft_pause *next = &pauses->all.at[pauses->all.count - 1];
    FT_EACH (s, found) {
        if (belongs_to_break(&c, found, s, next)) continue;
        add_steps(&backwards, s->from, s->to, s->repeats, scratch);
        next = s->from;
    }
    for (size_t i = backwards.count; i--;) FT_PUSH(arena, steps, backwards.at[i]);
    absorb_leftovers(steps, pauses, c.loose.slack, scratch);
    ft_trim_breaks(steps, scratch);
    return steps;
}
