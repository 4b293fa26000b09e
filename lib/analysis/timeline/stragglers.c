/* A straggler is the host that others wait for, step after step, and by more than hosts differ by chance. */
#include "analysis/timeline/lateness.h"

#include "base/units.h"

/* A host is late in a step if it keeps others waiting for this share of the period, and for so many times as long as
 * the next worst host usually does. */
static const double LATE = 0.005, BEYOND_OTHERS = 2;

/* If every step is late there is no normal step to compare with, and ranks that share a machine never arrive together.
 * The waits must then be BEYOND_JITTER times the scatter of the steps, or a share ALWAYS_LATE of the step. */
static const double BEYOND_JITTER = 2.5, ALWAYS_LATE = 0.3;

/* Among many hosts, the others show how much lateness is chance. However alike they are, one may lag by this share of a
 * step for duties of its own, such as logging. */
static const double OWN_DUTIES = 0.02;

/* Steps that were selected for having a wait are longer than the rest by this many times their scatter, even by chance.
 */
static const double SELECTED = 1.5;

/* A wrong name has a healthy node drained, so a host is named only with this margin. */
static const double MIN_BITS = 5;

/* The margin of an effect that is just as large as chance would make it. */
static const double AT_CHANCE_BITS = 3;

/* A share of a straggler's usual wait. Shorter waits are chance. */
static const double BRIEF = 0.25;

enum { MIN_STEPS = 4 };

typedef struct {
    const ft_lateness *late;
    uint32_t *blamed; /* by step: the host that was clearly late, or FT_NONE */
    size_t count;
} history;

/* Lateness comes in runs, and chance does not. */
static bool is_in_a_run(history h, size_t step) {
    size_t near = 0;
    for (size_t k = step > 2 ? step - 2 : 0; k < ft_min(h.count, step + 3); k++) near += h.blamed[k] == h.blamed[step];
    return h.blamed[step] != FT_NONE && near >= 3;
}

typedef struct {
    FT_LIST(size_t) steps;
    size_t longest_run;      /* allowing for gaps of one step */
    double waited_s, took_s; /* in those steps: the time that others waited for the host, and the total time */
    double spread_s;         /* the median, in those steps, of how far the other hosts differed */
    double usual_s, slow_s;  /* the median time of the steps in which the host kept up, and of its late steps */
    double scatter_s;
    double usual_wait_s; /* a long wait for any host, in the steps in which this one kept up */
} record;

static double time_of(const ft_study *study, size_t step) {
    return study->steps.at[step].end_s - study->steps.at[step].start_s;
}

/* The interquartile range of the step times, each taken about the median of its own kind. It is widened when the steps
 * are few. */
static double scatter_of(double *off_s, size_t count) {
    return 2 * ft_median(off_s, count) * (1 + MIN_STEPS / (double)count);
}

static record record_of(const ft_study *study, uint32_t host, history h) {
    record r = {0};
    double *other_s = FT_ROOM(study->scratch, double, h.count), *own_s = FT_ROOM(study->scratch, double, h.count);
    double *spreads_s = FT_ROOM(study->scratch, double, h.count), *waits_s = FT_ROOM(study->scratch, double, h.count);
    for (size_t i = 0, run = 0; i < h.count; i++) {
        if (h.blamed[i] != host || !is_in_a_run(h, i)) continue;
        run = r.steps.count && i - r.steps.at[r.steps.count - 1] <= 2 ? run + 1 : 1;
        r.longest_run = ft_max(r.longest_run, run);
        r.waited_s += h.late[i].wait_s;
        r.took_s += own_s[r.steps.count] = time_of(study, i);
        spreads_s[r.steps.count] = h.late[i].spread_s;
        FT_PUSH(study->scratch, r.steps, i);
    }
    ft_sort(spreads_s, r.steps.count);
    r.spread_s = spreads_s[r.steps.count / 2];
    size_t others = 0;
    for (size_t i = 0; i < h.count; i++) {
        const bool kept_up = h.late[i].host != host || h.late[i].wait_s < 0.5 * r.waited_s / (double)r.steps.count;
        if (!kept_up || (h.blamed[i] == host && is_in_a_run(h, i))) continue;
        waits_s[others] = h.late[i].wait_s;
        other_s[others++] = time_of(study, i);
    }
    r.usual_wait_s = ft_quantile(waits_s, others, 0.75);
    r.usual_s = others >= MIN_STEPS && 5 * others >= h.count ? ft_median(other_s, others) : NAN;
    r.slow_s = ft_median(own_s, r.steps.count);
    if (isnan(r.usual_s)) others = 0;
    for (size_t i = 0; i < others; i++) other_s[i] = fabs(other_s[i] - r.usual_s);
    for (size_t i = 0; i < r.steps.count; i++) other_s[others++] = fabs(own_s[i] - r.slow_s);
    r.scatter_s = scatter_of(other_s, others);
    return r;
}

static double bits_beyond(double effect_s, double chance_s) {
    return effect_s > 0 ? AT_CHANCE_BITS + 4 * log2(effect_s / chance_s) : -INFINITY;
}

/* How clearly the waits exceed what the steps, or the other hosts, do by chance. */
static double effect_bits(const record *r) {
    const double wait_s = r->waited_s / (double)r->steps.count;
    const double by_hosts = bits_beyond(wait_s, fmax(BEYOND_OTHERS * r->spread_s, OWN_DUTIES * r->slow_s));
    if (isnan(r->usual_s))
        return fmax(by_hosts, bits_beyond(wait_s, fmin(fmax(BEYOND_JITTER * r->scatter_s, OWN_DUTIES * r->slow_s),
                                                       ALWAYS_LATE * r->slow_s)));
    const double longer_s = r->slow_s - r->usual_s;
    if (wait_s < 0.1 * longer_s) return -INFINITY; /* something else slowed them */
    const double by_slowing = bits_beyond(fmin(wait_s, longer_s), fmax(SELECTED * r->scatter_s, LATE * r->usual_s));
    const double by_steps = fmax(by_slowing, bits_beyond(wait_s, ALWAYS_LATE * r->slow_s));
    if (isfinite(r->spread_s))
        return fmax(fmax(by_hosts, by_steps), by_hosts + by_steps - AT_CHANCE_BITS); /* the two are independent */
    /* Where the hosts are too few to compare, the other steps show how long a wait is chance. That only adds to the
     * evidence of slower steps, since the late steps were picked for their waits. */
    const double by_waits = bits_beyond(wait_s, fmax(BEYOND_OTHERS * r->usual_wait_s, OWN_DUTIES * r->slow_s));
    return fmax(by_steps, by_slowing + fmin(by_waits - AT_CHANCE_BITS, by_slowing));
}

/* The stages of a pipeline wait for one another by design, and are timed in another way than replicas are. So a name
 * is only as sure as the choice between the two. */
static double stages_margin(const ft_study *study) {
    double against = 0;
    FT_EACH (fit, study->explanation.fits)
        if (fit->strategy && fit->pp != study->best->pp) against += fit->weight;
    return ft_margin_of(1 - against);
}

/* Each further late step in a run is as unlikely by chance as picking one host among all. But steps are not
 * independent, so each counts for half, unless the effect is far beyond chance. */
static double margin_of(const ft_study *study, const record *r) {
    static const double CLEAR_BITS = 16;
    if (r->longest_run < MIN_STEPS) return -INFINITY;
    const double effect = effect_bits(r), weight = fmax(0.5, fmin(1, effect / CLEAR_BITS));
    const size_t hosts = study->port_count ? study->found.hosts.count : study->explanation.rails.at[0].hosts.count;
    const double step_bits = fmin(4, log2((double)hosts) + 0.5);
    return fmin(effect, ((double)r->longest_run - 2) * weight * step_bits);
}

/* Drops the steps in which a slow host was last only by chance. Their waits are brief beside those that hold most of
 * its delay. */
static void acquit_brief_waits(uint32_t host, history h, ft_arena *scratch) {
    double *waits_s = FT_ROOM(scratch, double, h.count), all_s = 0;
    size_t count = 0;
    for (size_t i = 0; i < h.count; i++)
        if (h.blamed[i] == host && is_in_a_run(h, i)) all_s += waits_s[count++] = h.late[i].wait_s;
    ft_sort(waits_s, count);
    size_t middle = 0;
    for (double below_s = waits_s[0]; below_s < all_s / 2 && middle + 1 < count;) below_s += waits_s[++middle];
    for (size_t i = 0; i < h.count; i++)
        if (h.blamed[i] == host && h.late[i].wait_s < BRIEF * waits_s[middle]) h.blamed[i] = FT_NONE;
}

static void judge(ft_study *study, uint32_t host, history h) {
    acquit_brief_waits(host, h, study->scratch);
    const record r = record_of(study, host, h);
    const double own_margin = margin_of(study, &r), margin = fmin(own_margin, stages_margin(study));
    if (!(own_margin >= MIN_BITS)) return;
    const double steps = (double)r.steps.count, waited_s = fmin(r.waited_s, r.took_s);
    const double lost_s = isnan(r.usual_s) ? waited_s : r.took_s - steps * r.usual_s;
    if (lost_s <= 0) return; /* those steps were no slower than the others */
    const ft_straggler straggler = {study->names[host],
                                    r.steps.count,
                                    FT_COPY(study->arena, r.steps.at, r.steps.count),
                                    {lost_s, fmin(lost_s, waited_s), fmax(lost_s, waited_s), NULL},
                                    {ft_study_confidence(study, FT_CLAIM_STRAGGLER, margin),
                                     ft_arena_print(study->arena, "the others waited %s for it in each of those steps",
                                                    ft_show_seconds(waited_s / steps).text)}};
    FT_PUSH(study->arena, study->stragglers, straggler);
    ft_straggler *s = &study->stragglers.at[study->stragglers.count - 1];
    for (; s > study->stragglers.at && s->lost_s.value > s[-1].lost_s.value; s--) *s = s[-1], s[-1] = straggler;
    if (s == study->stragglers.at) study->margins_bits[FT_CLAIM_STRAGGLER] = fmin(margin, 20);
}

/* Where several hosts are late together, the last of them need not be the cause. */
static bool stands_out(const ft_lateness *late, double least_s) {
    return late->wait_s - late->next_s >= fmax(least_s, late->next_s) &&
           (isinf(late->spread_s) || late->wait_s > late->spread_s);
}

void ft_name_stragglers(ft_study *study, const ft_lateness *late) {
    const size_t count = study->steps.count;
    double *next_s = FT_ROOM(study->scratch, double, count);
    for (size_t i = 0; i < count; i++) next_s[i] = late[i].next_s;
    const double least_s = fmax(LATE * study->job.period_s.value, BEYOND_OTHERS * ft_quantile(next_s, count, 0.3));
    const history h = {late, FT_ROOM(study->scratch, uint32_t, count), count};
    for (size_t i = 0; i < count; i++) h.blamed[i] = stands_out(&late[i], least_s) ? late[i].host : FT_NONE;
    size_t *late_steps = FT_NEW(study->scratch, size_t, study->found.hosts.count);
    for (size_t i = 0; i < count; i++) {
        if (!is_in_a_run(h, i) || ++late_steps[ft_host_index(study->found.hosts, h.blamed[i])] != MIN_STEPS) continue;
        const void *inner = study->scratch->last;
        judge(study, h.blamed[i], h);
        ft_arena_release(study->scratch, inner);
    }
}

void ft_study_stragglers(ft_study *study) {
    if (study->steps.count < MIN_STEPS || study->best->fits[0]->traffic->blurred || study->steps_margin_bits < 0)
        return;
    const void *mark = study->scratch->last;
    ft_name_stragglers(study, ft_measure_lateness(study));
    ft_arena_release(study->scratch, mark);
}
