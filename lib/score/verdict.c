/* Analyses the defended traffic as an observer would, and compares the answer with the undefended one. */
#include "score/board.h"

#include "base/stats.h"

#include <string.h>

static const double RECOVERED_WITHIN = 1.1, BLURRED_WITHIN = 2;

typedef struct {
    const ft_subject *subject;
    const ft_trace *seen;
    const ft_analysis *analysis;
    const ft_defense_cost *cost;
    ft_score_row *row;
} hearing;

const char *ft_verdict_name(ft_verdict verdict) {
    static const char *const NAMES[] = {"unknown", "recovered", "blurred", "hidden"};
    return NAMES[(unsigned)verdict < FT_COUNT(NAMES) ? verdict : FT_VERDICT_UNKNOWN];
}

/* The job that shares the most hosts with the subject, counted from 1; 0 if there is none. Another capture may have
 * other addresses, and then its heaviest job is taken. */
static uint32_t counterpart(const hearing *h) {
    const ft_job *own = h->subject->job, *job;
    uint32_t best = !h->cost && ft_analysis_job_count(h->analysis) > 0;
    size_t most = 0;
    for (uint32_t index = 0; (job = ft_analysis_job(h->analysis, index)); index++) {
        size_t shared = 0;
        for (size_t i = 0; i < job->host_count; i++)
            for (size_t j = 0; j < own->host_count; j++) shared += strcmp(job->hosts[i], own->hosts[j]) == 0;
        if (shared > most) most = shared, best = index + 1;
    }
    return best;
}

static ft_verdict closeness(double read, double truth) {
    if (!(truth > 0)) return FT_VERDICT_UNKNOWN;
    const double off = read > 0 ? 1 / ft_likeness(read, truth) : INFINITY;
    return off <= RECOVERED_WITHIN ? FT_VERDICT_RECOVERED
           : off <= BLURRED_WITHIN ? FT_VERDICT_BLURRED
                                   : FT_VERDICT_HIDDEN;
}

/* Where the scheme does not give the model's size away, the bytes of a step stand for it. */
static ft_verdict judge_size(const ft_job *own, const ft_job *seen) {
    if (!seen) return FT_VERDICT_HIDDEN;
    const ft_verdict by_step = closeness(seen->step_bytes.value, own->step_bytes.value);
    const ft_verdict by_model = closeness(seen->model->gradient_bytes.value, own->model->gradient_bytes.value);
    return by_model != FT_VERDICT_UNKNOWN && by_model < by_step ? by_model : by_step;
}

static ft_verdict judge_parallelism(const ft_job *own, const ft_job *seen, uint32_t exposed) {
    const ft_parallelism *a = own->parallelism, *b = seen ? seen->parallelism : NULL;
    if (a->strategy == FT_STRATEGY_UNKNOWN) return FT_VERDICT_UNKNOWN;
    const bool named = b && a->strategy == b->strategy;
    if (named && a->dp == b->dp && a->tp == b->tp && a->pp == b->pp) return FT_VERDICT_RECOVERED;
    return named || exposed & FT_EXPOSED_PEERS ? FT_VERDICT_BLURRED : FT_VERDICT_HIDDEN;
}

static size_t count_phases(const ft_job *job, ft_phase_kind kind) {
    size_t count = 0;
    const ft_phase *phase;
    for (size_t i = 0; job && (phase = ft_job_phase(job, i)); i++) count += phase->phase == kind;
    return count;
}

static ft_verdict judge_phases(const ft_job *own, const ft_job *seen, uint32_t exposed) {
    static const ft_phase_kind BREAKS[] = {FT_PHASE_EVAL, FT_PHASE_CHECKPOINT, FT_PHASE_IDLE};
    size_t real = 0, found = 0;
    for (size_t i = 0; i < FT_COUNT(BREAKS); i++) {
        real += count_phases(own, BREAKS[i]);
        found += ft_min(count_phases(own, BREAKS[i]), count_phases(seen, BREAKS[i]));
    }
    if (real == 0) return FT_VERDICT_UNKNOWN;
    if (found == real) return FT_VERDICT_RECOVERED;
    return found > 0 || exposed & FT_EXPOSED_CHECKPOINTS ? FT_VERDICT_BLURRED : FT_VERDICT_HIDDEN;
}

/* Nothing logs the true steps under a real defense. Steps that carry the job's bytes or keep its time are taken to be
 * its own, and they end when it does. Any others may be the defense's clock. */
static ft_status judge_deployed(const hearing *h, uint32_t number, ft_arena *scratch, ft_error *err) {
    const ft_job *seen = number ? ft_analysis_job(h->analysis, number - 1) : NULL;
    ft_score_row *row = h->row;
    if (!seen || !seen->step_count)
        row->period = FT_VERDICT_HIDDEN;
    else if (row->size == FT_VERDICT_RECOVERED ||
             closeness(seen->period_s.value, h->subject->period_s) == FT_VERDICT_RECOVERED)
        row->period = FT_VERDICT_RECOVERED;
    else
        row->period = FT_VERDICT_BLURRED;
    row->overhead = NAN;
    row->slowdown = (ft_estimate){NAN, NAN, NAN, "the defended capture does not show the job's own steps"};
    /* No trained attacker checks what ft_analyze() misses, so nothing is called hidden while steps still show. */
    ft_verdict *const others[] = {&row->size, &row->parallelism, &row->phases};
    for (size_t i = 0; i < FT_COUNT(others) && row->period != FT_VERDICT_HIDDEN; i++)
        if (*others[i] == FT_VERDICT_HIDDEN) *others[i] = FT_VERDICT_BLURRED;
    if (row->period != FT_VERDICT_RECOVERED) return FT_OK;
    row->exposed |= FT_EXPOSED_START_STOP;
    ft_subject defended;
    FT_TRY(ft_subject_of(h->seen, h->analysis, number, &defended, scratch, err));
    const ft_estimate before = h->subject->job->period_s, after = defended.job->period_s;
    row->overhead = defended.step_bytes / h->subject->step_bytes - 1;
    row->slowdown =
        (ft_estimate){after.value / before.value - 1, after.low / before.high - 1, after.high / before.low - 1, NULL};
    return FT_OK;
}

static ft_status hear(void *context, ft_arena *scratch, ft_error *err) {
    const hearing *h = context;
    const uint32_t number = counterpart(h);
    const ft_job *own = h->subject->job, *seen = number ? ft_analysis_job(h->analysis, number - 1) : NULL;
    ft_score_row *row = h->row;
    row->exposed = ft_exposure(h->subject, h->seen, h->cost, scratch);
    row->size = judge_size(own, seen);
    row->parallelism = judge_parallelism(own, seen, row->exposed);
    row->phases = judge_phases(own, seen, row->exposed);
    if (h->cost)
        row->period = closeness(seen ? seen->period_s.value : NAN, h->cost->period_after_s);
    else
        FT_TRY(judge_deployed(h, number, scratch, err));

    /* What is read from a shaper's own clock is right only by luck. */
    if (row->period == FT_VERDICT_HIDDEN && row->parallelism == FT_VERDICT_RECOVERED)
        row->parallelism = FT_VERDICT_BLURRED;
    return FT_OK;
}

ft_status ft_judge(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_score_row *row,
                   ft_error *err) {
    ft_analysis *analysis;
    FT_TRY(ft_analyze(seen, NULL, &analysis, err));
    const ft_status status = ft_with_scratch(hear, &(hearing){s, seen, analysis, cost, row}, err);
    ft_analysis_free(analysis);
    return status;
}
