/* Decides which workers are suspect. Each is compared with the workers that are not, so suspects are always a minority.
 */
#include "audit/gradients/symptoms.h"

#include <string.h>

enum { MIN_STEPS = 3 };

/* Peers with a norm this large have a scaled loss, under which an honest worker overflows now and then. */
static const double SCALED_NORM = 256;

static const char *const SYMPTOM_NAMES[FT_SYMPTOM_COUNT] = {NULL,      "large",     "small",
                                                            "opposed", "divergent", "unrelated"};

typedef struct {
    ft_finite_steps steps;
    size_t *order; /* the workers, with the `suspects` first */
    size_t suspects;
    ft_diagnosis *diagnoses; /* by worker */
    ft_arena *arena;
} inquiry;

/* Whether each of the `count` workers after the suspects has a symptom beside those that follow. They then join them.
 */
static bool convict_together(inquiry *q, size_t count) {
    const size_t first = q->suspects, end = first + count;
    const ft_peer_set peers = {q->steps.workers - end, q->order + end};
    const struct ft_arena_piece *mark = q->arena->last;
    for (size_t i = end; i-- > first;) {
        q->diagnoses[q->order[i]] = ft_diagnose(&q->steps, q->order[i], peers, q->arena);
        if (q->diagnoses[q->order[i]].symptom) continue;
        for (; i < end; i++) q->diagnoses[q->order[i]] = (ft_diagnosis){0};
        ft_arena_release(q->arena, mark);
        return false;
    }
    q->suspects = end;
    return true;
}

/* Several faulty workers would hide one another, so the furthest strays are first tried together. A brief fault need
 * not make its worker one of those, so then each of the rest is tried alone. */
static void inquire(inquiry *q) {
    const size_t n = q->steps.workers, most = (n - 1) / 2;
    q->order = ft_rank_by_straying(&q->steps, q->arena);
    for (size_t count = most; count > 1 && !convict_together(q, count);) count--;
    for (size_t i = q->suspects; i < n && q->suspects < most; i++) {
        const size_t displaced = q->order[q->suspects];
        q->order[q->suspects] = q->order[i];
        q->order[i] = displaced;
        convict_together(q, 1);
    }
}

static bool hands_nonfinite(const ft_moments *m, size_t w) { return m->of[w].nans + m->of[w].infinities > 0; }

/* Flags the steps in which the worker is one of a minority that hands in NaN or infinity. Once the weights hold one,
 * all workers do. False if there are none, or a scaled loss explains them. With `needs_witness`, a peer must have been
 * seen to have a finite number at one of those coordinates. */
static bool flag_nonfinite(const ft_step_moments *steps, size_t w, bool needs_witness, bool *flagged) {
    size_t count = 0, overflows = 0, steps_read = 0;
    bool was_spoilt = false;
    for (size_t step = 0; step < steps->count; step++) {
        const ft_moments *m = steps->at[step];
        if (!m) continue;
        size_t sources = 0, scaled = 0;
        for (size_t other = 0; other < m->workers; other++) {
            sources += hands_nonfinite(m, other);
            scaled += !hands_nonfinite(m, other) && ft_norm(m, other) > SCALED_NORM;
        }
        const bool is_minority = 2 * sources < m->workers || sources == 1;
        const double excused = needs_witness ? m->of[w].unwitnessed : 0;
        count += flagged[step] = is_minority && !was_spoilt && m->of[w].nans + m->of[w].infinities > excused;
        overflows += flagged[step] && scaled > 0;
        was_spoilt = !is_minority;
        steps_read++;
    }
    return count > overflows || (count >= MIN_STEPS && 4 * count >= steps_read);
}

static const char *describe(const ft_diagnosis *d, ft_arena *arena) {
    if (d->symptom == FT_LARGE) return ft_arena_print(arena, "its norm is %.3g times that of its peers", d->ratio);
    if (d->symptom == FT_SMALL && d->ratio < 1e-4) return "its norm is next to nothing beside that of its peers";
    if (d->symptom == FT_SMALL) return ft_arena_print(arena, "its norm is %.2g of that of its peers", d->ratio);
    const char *how = d->symptom == FT_OPPOSED     ? "it points against its peers"
                      : d->symptom == FT_UNRELATED ? "it is as unrelated to every peer as random noise"
                                                   : "it points away from its peers";
    return ft_arena_print(
        arena, "%s, with %.3g times their norm, and a cosine of %.2f to them where they have %.2f to one another", how,
        d->ratio, fabs(d->cosine) < 0.005 ? 0 : d->cosine, d->agreement);
}

static void accuse(ft_gradient_worker *worker, size_t steps, const char *symptom, const char *what, ft_arena *arena) {
    worker->verdict = FT_WORKER_SUSPECT;
    worker->symptom = symptom;
    for (size_t step = steps; step-- > 0;)
        if (worker->flagged[step]) worker->first_step = step, worker->flagged_steps++;
    worker->evidence = worker->flagged_steps == 1 ? ft_arena_print(arena, "in step %zu %s", worker->first_step, what)
                                                  : ft_arena_print(arena, "in %zu steps from step %zu on, %s",
                                                                   worker->flagged_steps, worker->first_step, what);
}

static void leave_in_doubt(ft_gradient_worker *worker, bool *flagged, size_t steps, ft_arena *arena) {
    size_t first = 0;
    while (!flagged[first]) first++;
    memset(flagged, 0, steps * sizeof *flagged);
    worker->verdict = FT_WORKER_UNJUDGED;
    worker->evidence = ft_arena_print(arena,
                                      "in step %zu it handed in NaN or infinity, but it was the first to add to those "
                                      "sums, which hides whether its peers did too",
                                      first);
}

/* Says what the lack of symptoms is worth. */
static const char *clear_of_symptoms(const inquiry *q) {
    const ft_peer_set rest = {q->steps.workers - q->suspects, q->order + q->suspects};
    const size_t telling = ft_count_telling_steps(&q->steps, rest, q->arena);
    if (telling == q->steps.count) return "no departure that chance or the data could not explain";
    return ft_arena_print(q->arena,
                          "no departure that chance or the data could not explain, but in %zu of %zu steps the workers "
                          "agree too little to show a wrong direction",
                          q->steps.count - telling, q->steps.count);
}

static void acquit(const ft_step_moments *steps, size_t w, const char *evidence, ft_gradient_worker *worker,
                   ft_arena *arena) {
    worker->evidence = evidence;
    for (size_t step = 0; step < steps->count && worker->evidence == evidence; step++)
        if (steps->at[step] && steps->at[step]->of[w].hidden > 0)
            worker->evidence = ft_arena_print(arena,
                                              "%s; in step %zu a NaN or infinity that came before it "
                                              "hid a part of its gradient",
                                              evidence, step);
}

void ft_judge_workers(const ft_step_moments *steps, ft_gradient_worker *workers, ft_arena *arena) {
    inquiry q = {ft_finite_steps_of(steps, arena), .diagnoses = FT_NEW(arena, ft_diagnosis, steps->workers),
                 .arena = arena};
    if (steps->workers >= 3 && q.steps.count) inquire(&q);
    const bool can_judge = steps->workers >= 3 && q.steps.count >= MIN_STEPS;
    const char *otherwise = can_judge            ? clear_of_symptoms(&q)
                            : steps->workers < 3 ? "two workers have no majority to compare with"
                                                 : "under three steps could be compared, so record more";
    for (size_t w = 0; w < steps->workers; w++) {
        const ft_diagnosis *d = &q.diagnoses[w];
        bool *flagged = FT_NEW(arena, bool, steps->count);
        workers[w].flagged = flagged;
        workers[w].first_step = SIZE_MAX;
        if (d->symptom) {
            for (size_t i = 0; i < q.steps.count; i++) flagged[q.steps.numbers[i]] = d->flagged[i];
            accuse(&workers[w], steps->count, SYMPTOM_NAMES[d->symptom], describe(d, arena), arena);
        } else if (flag_nonfinite(steps, w, true, flagged)) {
            accuse(&workers[w], steps->count, "nonfinite",
                   "it handed in NaN or infinity, and most of its peers showed none", arena);
        } else if (flag_nonfinite(steps, w, false, flagged)) {
            leave_in_doubt(&workers[w], flagged, steps->count, arena);
        } else {
            memset(flagged, 0, steps->count * sizeof *flagged);
            workers[w].verdict = can_judge ? FT_WORKER_CONSISTENT : FT_WORKER_UNJUDGED;
            acquit(steps, w, otherwise, &workers[w], arena);
        }
    }
}
