/* A straggler is the host that others wait for, step after step, and by more than hosts differ by chance. */
#include "analysis/timeline/lateness.h"

#include "base/units.h"

/* A host is late in a step if it keeps others waiting for this share of the period, and for so many times as long as
 * the next worst host usually does. */
static const double LATE = 0.015, BEYOND_OTHERS = 2;

/* Where every step is late there is none to compare with, and ranks that share a machine never arrive together. Then
 * the waits must be this many times the scatter of the steps, or this share of them. */
static const double BEYOND_JITTER = 2.5, ALWAYS_LATE = 0.3;

enum { MIN_STEPS = 4 };

/* Lateness comes in runs, and chance does not. */
static bool is_in_a_run(const ft_lateness *late, size_t count, size_t step) {
    size_t near = 0;
    for (size_t k = step > 2 ? step - 2 : 0; k < ft_min(count, step + 3); k++) near += late[k].host == late[step].host;
    return near >= 3;
}

typedef struct {
    FT_LIST(size_t) steps;
    size_t longest_run;      /* with a hole of one step now and then */
    double waited_s, took_s; /* in those steps: by others for the host, and in all */
    double usual_s, slow_s;  /* the median of the other steps, and of those */
    double scatter_s;        /* of the steps, each about its own kind's median */
} record;

static record record_of(const ft_study *study, uint32_t host, const ft_lateness *late) {
    const size_t count = study->steps.count;
    record r = {0};
    double *other_s = FT_NEW(study->scratch, double, count), *own_s = FT_NEW(study->scratch, double, count);
    size_t others = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        const double time_s = study->steps.at[i].end_s - study->steps.at[i].start_s;
        if (late[i].host != host || !is_in_a_run(late, count, i)) {
            other_s[others++] = time_s;
            continue;
        }
        run = r.steps.count && i - r.steps.at[r.steps.count - 1] <= 2 ? run + 1 : 1;
        r.longest_run = ft_max(r.longest_run, run);
        r.waited_s += late[i].wait_s;
        r.took_s += own_s[r.steps.count] = time_s;
        FT_PUSH(study->arena, r.steps, i);
    }
    r.usual_s = others >= MIN_STEPS && 5 * others >= count ? ft_median(other_s, others) : NAN;
    r.slow_s = ft_median(own_s, r.steps.count);
    double *sample_s = isnan(r.usual_s) ? own_s : other_s;
    const size_t size = isnan(r.usual_s) ? r.steps.count : others;
    r.scatter_s = ft_quantile(sample_s, size, 0.75) - ft_quantile(sample_s, size, 0.25);
    return r;
}

/* Each further step of a run is as unlikely by chance as one host among all is, but steps are not independent. */
static double margin_of(const ft_study *study, const record *r) {
    const double steps = (double)r->steps.count, wait_s = r->waited_s / steps;
    const double by_run =
        ((double)r->longest_run - 2) * 0.5 * fmin(4, log2((double)study->explanation.rails.at[0].hosts.count) + 0.5);
    if (r->longest_run < MIN_STEPS) return -INFINITY;
    if (isnan(r->usual_s))
        return fmin(by_run, 3 + 4 * log2(wait_s / fmin(BEYOND_JITTER * r->scatter_s, ALWAYS_LATE * r->slow_s)));
    const double longer_s = r->slow_s - r->usual_s;
    if (longer_s <= LATE * r->usual_s || wait_s < 0.1 * longer_s) return -INFINITY; /* something else slowed them */
    return fmin(by_run, 3 + 4 * log2(longer_s / fmax(r->scatter_s, LATE * r->usual_s)));
}

static void judge(ft_study *study, uint32_t host, const ft_lateness *late) {
    static const double LEAST_BITS = 3;
    const record r = record_of(study, host, late);
    const double margin = r.steps.count ? margin_of(study, &r) : -INFINITY;
    if (!(margin >= LEAST_BITS)) return;
    const double steps = (double)r.steps.count, waited_s = fmin(r.waited_s, r.took_s);
    const double lost_s = isnan(r.usual_s) ? waited_s : r.took_s - steps * r.usual_s;
    const ft_straggler straggler = {study->names[host],
                                    r.steps.count,
                                    r.steps.at,
                                    {lost_s, fmin(lost_s, waited_s), fmax(lost_s, waited_s), NULL},
                                    {ft_confidence(FT_CLAIM_STRAGGLER, margin),
                                     ft_arena_print(study->arena, "the others waited %s for it in each of those steps",
                                                    ft_show_seconds(waited_s / steps).text)}};
    FT_PUSH(study->arena, study->stragglers, straggler);
    ft_straggler *s = &study->stragglers.at[study->stragglers.count - 1];
    for (; s > study->stragglers.at && s->lost_s.value > s[-1].lost_s.value; s--) *s = s[-1], s[-1] = straggler;
    if (s == study->stragglers.at) study->margins_bits[FT_CLAIM_STRAGGLER] = fmin(margin, 20);
}

void ft_study_stragglers(ft_study *study) {
    const size_t count = study->steps.count;
    if (count < MIN_STEPS || study->best->fits[0]->traffic->blurred) return;
    const void *mark = study->scratch->last;
    ft_lateness *late = ft_measure_lateness(study);
    double *next_s = FT_ROOM(study->scratch, double, count);
    for (size_t i = 0; i < count; i++) next_s[i] = late[i].next_s;
    const double least_s = fmax(LATE * study->job.period_s.value, BEYOND_OTHERS * ft_quantile(next_s, count, 0.3));
    for (size_t i = 0; i < count; i++)
        if (late[i].wait_s - late[i].next_s < least_s) late[i].host = FT_NONE;
    bool *judged = FT_NEW(study->scratch, bool, study->found.hosts.count);
    for (size_t i = 0; i < count; i++) {
        if (late[i].host == FT_NONE || !is_in_a_run(late, count, i)) continue;
        bool *done = &judged[ft_host_index(study->found.hosts, late[i].host)];
        const void *inner = study->scratch->last;
        if (!*done) judge(study, late[i].host, late);
        ft_arena_release(study->scratch, inner);
        *done = true;
    }
    ft_arena_release(study->scratch, mark);
}
