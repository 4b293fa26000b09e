/* Decides which workers are suspect. Honest gradients stray too, so a symptom must last for longer than chance allows,
 * given how often the other workers show one. Only NaN, infinity and an enormous norm count in a single step. */
#include "audit/gradients/symptoms.h"

#include "base/stats.h"

/* The odds that any worker of an honest job is named, if steps were independent; and the least rate of symptoms that an
 * honest worker is assumed to have. Together they ask for 3 steps in a short capture and 4 in a long one. */
static const double FALSE_ALARM = 1e-4, LEAST_RATE = 0.01;

/* A norm this many times any that the majority ever had needs no second step. */
static const double ENORMOUS = 100;

/* Peers with a norm this large have a scaled loss, under which an honest worker overflows now and then. */
static const double SCALED_NORM = 256;

static const char *const SYMPTOM_NAMES[FT_SYMPTOM_COUNT] = {NULL,      "large",     "small",
                                                            "opposed", "divergent", "unrelated"};

typedef struct {
    const ft_step_moments *steps;
    ft_arena *arena;
    ft_standing *standings; /* step by step */
    ft_symptom *symptoms;   /* likewise */
    size_t compared;        /* steps */
    double largest_norm;    /* of a majority */
} job_history;

static const ft_standing *standing_of(const job_history *h, size_t step, size_t w) {
    return &h->standings[step * h->steps->workers + w];
}
static ft_symptom symptom_of(const job_history *h, size_t step, size_t w) {
    return h->symptoms[step * h->steps->workers + w];
}

static job_history history_of(const ft_step_moments *steps, ft_arena *arena) {
    const size_t n = steps->workers;
    job_history h = {steps, arena, .standings = FT_NEW(arena, ft_standing, steps->count * n),
                     .symptoms = FT_NEW(arena, ft_symptom, steps->count * n)};
    for (size_t step = 0; step < steps->count && n >= 3; step++) {
        if (steps->at[step]) ft_find_standings(steps->at[step], &h.standings[step * n], arena);
        h.compared += standing_of(&h, step, 0)->is_known;
        double least = INFINITY;
        for (size_t w = 0; w < n; w++) {
            h.symptoms[step * n + w] = ft_symptom_of(standing_of(&h, step, w));
            least = fmin(least, standing_of(&h, step, w)->peer_norm);
        }
        h.largest_norm = fmax(h.largest_norm, least);
    }
    return h;
}

static bool hands_nonfinite(const ft_moments *m, size_t w) { return m->of[w].nans + m->of[w].infinities > 0; }

/* Flags the steps in which the worker is one of a minority that hands in NaN or infinity. Once the weights hold one,
 * all workers do. */
static size_t flag_nonfinite(const job_history *h, size_t w, bool *flagged) {
    size_t count = 0, overflows = 0, steps_read = 0;
    bool was_spoilt = false;
    for (size_t step = 0; step < h->steps->count; step++) {
        const ft_moments *m = h->steps->at[step];
        if (!m) continue;
        size_t sources = 0, scaled = 0;
        for (size_t other = 0; other < m->workers; other++) {
            sources += hands_nonfinite(m, other);
            scaled += !hands_nonfinite(m, other) && ft_norm(m, other) > SCALED_NORM;
        }
        const bool is_minority = 2 * sources < m->workers || (sources == 1 && m->workers == 2);
        count += flagged[step] = is_minority && !was_spoilt && hands_nonfinite(m, w);
        overflows += flagged[step] && 2 * scaled > m->workers - sources && h->largest_norm > SCALED_NORM;
        was_spoilt = sources && !is_minority;
        steps_read++;
    }
    return overflows == count && (count < 3 || 4 * count < steps_read) ? 0 : count;
}

/* How often the other workers show a symptom, as the median over them. */
static double peer_rate(const job_history *h, size_t w) {
    double *rates = FT_NEW(h->arena, double, h->steps->workers);
    size_t count = 0;
    for (size_t other = 0; other < h->steps->workers; other++) {
        for (size_t step = 0; step < h->steps->count && other != w; step++)
            rates[count] += (symptom_of(h, step, other) != FT_NO_SYMPTOM) / (double)h->compared;
        count += other != w;
    }
    return ft_median(rates, count);
}

/* Page's cumulative sum of log-likelihood ratios, for a faulty worker that shows a symptom in 3 steps of 4. Flags the
 * symptoms of each run that gets past the threshold. */
static size_t flag_runs(const job_history *h, size_t w, bool *flagged) {
    const double rate = fmin(0.5, fmax(LEAST_RATE, peer_rate(h, w)));
    const double for_symptom = -log(rate), for_none = log(0.25 / (1 - rate));
    const double threshold = log((double)(h->compared * h->steps->workers) / FALSE_ALARM);
    size_t count = 0, start = 0;
    double sum = 0;
    for (size_t step = 0; step < h->steps->count; step++) {
        const ft_standing *s = standing_of(h, step, w);
        if (!s->is_known) continue;
        if (sum == 0) start = step;
        sum = fmin(threshold, fmax(0, sum + (symptom_of(h, step, w) ? for_symptom : for_none)));
        if (symptom_of(h, step, w) && s->ratio_low * s->peer_norm > ENORMOUS * h->largest_norm && sum < threshold)
            count += flagged[step] = true;
        for (; sum == threshold && start <= step; start++)
            if (symptom_of(h, start, w) && !flagged[start]) count += flagged[start] = true;
    }
    return count;
}

static ft_symptom commonest_symptom(const job_history *h, size_t w, const bool *flagged) {
    size_t counts[FT_SYMPTOM_COUNT] = {0};
    ft_symptom commonest = FT_LARGE;
    for (size_t step = 0; step < h->steps->count; step++) {
        const ft_symptom symptom = symptom_of(h, step, w);
        if (flagged[step] && ++counts[symptom] > counts[commonest]) commonest = symptom;
    }
    return commonest;
}

/* The median of one field of the worker's standings, over the flagged steps that show this symptom. */
static double typical(const job_history *h, size_t w, const bool *flagged, ft_symptom symptom, size_t offset) {
    double *values = FT_NEW(h->arena, double, h->steps->count);
    size_t count = 0;
    for (size_t step = 0; step < h->steps->count; step++)
        if (flagged[step] && symptom_of(h, step, w) == symptom)
            memcpy(&values[count++], (const char *)standing_of(h, step, w) + offset, sizeof *values);
    return ft_median(values, count);
}

static const char *describe(const job_history *h, size_t w, const bool *flagged, ft_symptom symptom) {
#define TYPICAL(field) typical(h, w, flagged, symptom, offsetof(ft_standing, field))
    if (symptom == FT_LARGE)
        return ft_arena_print(h->arena, "its norm is at least %.3g times that of its peers", TYPICAL(ratio_low));
    if (symptom == FT_SMALL)
        return ft_arena_print(h->arena, "its norm is at most %.2g of that of its peers", TYPICAL(ratio_high));
    const char *how = symptom == FT_OPPOSED     ? "it points against its peers"
                      : symptom == FT_UNRELATED ? "it is as unrelated to every peer as random noise"
                                                : "it points away from its peers";
    return ft_arena_print(h->arena, "%s, with a cosine of %.2f to them where they have %.2f to one another", how,
                          TYPICAL(cosine), TYPICAL(agreement));
#undef TYPICAL
}

static void accuse(const job_history *h, ft_gradient_worker *worker, const char *symptom, const char *what) {
    worker->verdict = FT_WORKER_SUSPECT;
    worker->symptom = symptom;
    worker->first_step = 0;
    while (!worker->flagged[worker->first_step]) worker->first_step++;
    worker->evidence = worker->flagged_steps == 1 ? ft_arena_print(h->arena, "in step %zu %s", worker->first_step, what)
                                                  : ft_arena_print(h->arena, "in %zu steps from step %zu on, %s",
                                                                   worker->flagged_steps, worker->first_step, what);
}

static void acquit(const job_history *h, ft_gradient_worker *worker) {
    enum { MIN_STEPS = 3 };
    worker->verdict = h->compared >= MIN_STEPS ? FT_WORKER_CONSISTENT : FT_WORKER_UNJUDGED;
    worker->evidence = h->steps->workers < 3     ? "two workers have no majority to compare with"
                       : h->compared < MIN_STEPS ? "under three steps could be compared; record more"
                                                 : "no lasting departure from its peers in norm or direction";
}

void ft_judge_workers(const ft_step_moments *steps, ft_gradient_worker *workers, ft_arena *arena) {
    const job_history h = history_of(steps, arena);
    for (size_t w = 0; w < steps->workers; w++) {
        ft_gradient_worker *worker = &workers[w];
        bool *flagged = FT_NEW(arena, bool, steps->count), *nonfinite = FT_NEW(arena, bool, steps->count);
        worker->first_step = SIZE_MAX;
        worker->flagged = flagged;
        if (h.compared && (worker->flagged_steps = flag_runs(&h, w, flagged))) {
            const ft_symptom symptom = commonest_symptom(&h, w, flagged);
            accuse(&h, worker, SYMPTOM_NAMES[symptom], describe(&h, w, flagged, symptom));
        } else if ((worker->flagged_steps = flag_nonfinite(&h, w, nonfinite))) {
            worker->flagged = nonfinite;
            accuse(&h, worker, "nonfinite", "it handed in NaN or infinity, and most of its peers did not");
        } else {
            acquit(&h, worker);
        }
    }
}
