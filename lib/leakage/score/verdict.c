/* Runs every attacker on the defended traffic, and compares what each reads with the undefended job. */
#include "leakage/score/battery.h"

#include "base/stats.h"

#include <string.h>

static const double RECOVERED_WITHIN = 1.1, BLURRED_WITHIN = 2;
static const double MAX_HARMONIC = 4;         /* of the step, at which a line still counts against a defense */
static const double MAX_DEPLOYED_STRETCH = 8; /* of the step, by a defense whose cost is not known */
static const double SAME_LOAD = 0.02;         /* by which the tunnels of a timetable may differ */
static const double SAME_PERIOD = 0.03;
static const double NEARLY_ALL = 0.95; /* of a secret's bits */

typedef struct {
    const ft_subject *subject;
    const ft_trace *seen;
    const ft_analysis *analysis;
    const ft_defense_cost *cost;
    ft_plans *plans;
    ft_score_row *row;
} judgement;

const char *ft_verdict_name(ft_verdict verdict) {
    static const char *const NAMES[] = {"unknown", "recovered", "blurred", "hidden"};
    return NAMES[(unsigned)verdict < FT_COUNT(NAMES) ? verdict : FT_VERDICT_UNKNOWN];
}

/* The job that shares the most hosts with the subject, counted from 1; 0 if there is none. Another capture may have
 * other addresses, and then its heaviest job is taken. */
static uint32_t counterpart(const judgement *h) {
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

ft_verdict ft_closeness(double read, double truth) {
    if (!(truth > 0)) return FT_VERDICT_UNKNOWN;
    const double off = read > 0 ? 1 / ft_likeness(read, truth) : INFINITY;
    return off <= RECOVERED_WITHIN ? FT_VERDICT_RECOVERED
           : off <= BLURRED_WITHIN ? FT_VERDICT_BLURRED
                                   : FT_VERDICT_HIDDEN;
}

/* Where the scheme does not give the model's size away, the bytes of a step stand for it. */
static ft_verdict judge_size(const ft_job *own, const ft_job *seen) {
    if (!seen) return FT_VERDICT_HIDDEN;
    const ft_verdict by_step = ft_closeness(seen->step_bytes.value, own->step_bytes.value);
    const ft_verdict by_model = ft_closeness(seen->model->gradient_bytes.value, own->model->gradient_bytes.value);
    return by_model != FT_VERDICT_UNKNOWN && by_model < by_step ? by_model : by_step;
}

static ft_verdict judge_parallelism(const ft_job *own, const ft_job *seen) {
    const ft_parallelism *a = own->parallelism, *b = seen ? seen->parallelism : NULL;
    if (a->strategy == FT_STRATEGY_UNKNOWN) return FT_VERDICT_UNKNOWN;
    const bool named = b && a->strategy == b->strategy;
    if (named && a->dp == b->dp && a->tp == b->tp && a->pp == b->pp) return FT_VERDICT_RECOVERED;
    return named ? FT_VERDICT_BLURRED : FT_VERDICT_HIDDEN;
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

/* Keeps the verdict of the attacker that does best. */
static void credit(ft_verdict *verdict, const char **by, ft_verdict reached, const char *attacker) {
    if (reached == FT_VERDICT_UNKNOWN || reached >= *verdict) return;
    *verdict = reached;
    *by = attacker;
}

/* Bytes for each packet and for each acknowledgement follow from the protocol, so either count gives the size. Cover
 * traffic multiplies the fabric's count, and leaves the busiest pair's. */
static ft_verdict judge_count(const ft_step_tally *own, const ft_step_tally *seen, ft_counted unit) {
    const size_t busiest = FT_MAX_VANTAGES - 1;
    const ft_verdict by_fabric = ft_closeness(seen->fabric[unit], own->fabric[unit]),
                     by_pair = ft_closeness(seen->pairs[unit][busiest], own->pairs[unit][busiest]);
    return by_pair != FT_VERDICT_UNKNOWN && by_pair < by_fabric ? by_pair : by_fabric;
}

/* An attacker that knows the defense need not name the scheme from first principles, as ft_analyze() does. If every
 * pair still carries in a step what it did, the wire matches the job's template. */
static bool matches_template(const ft_step_tally *own, const ft_step_tally *seen, ft_counted unit) {
    double all = 0, off = 0;
    for (size_t i = 0; i < FT_MAX_VANTAGES; i++) {
        all += own->pairs[unit][i];
        off += fabs(own->pairs[unit][i] - seen->pairs[unit][i]);
    }
    return all > 0 && off <= (RECOVERED_WITHIN - 1) * all;
}

typedef struct {
    ft_wiretap own, seen;
    ft_step_tally own_step, seen_each_s;
} evidence;

static ft_step_tally scaled(ft_step_tally tally, double factor) {
    for (ft_counted unit = 0; unit < FT_COUNTED_KINDS; unit++) {
        tally.fabric[unit] *= factor;
        for (size_t i = 0; i < FT_MAX_VANTAGES; i++) tally.pairs[unit][i] *= factor;
    }
    return tally;
}

/* A timetable gives every tunnel the same bytes. */
static bool loads_pairs_alike(const ft_step_tally *seen) {
    const double *bytes = seen->pairs[FT_BYTES];
    size_t lightest = 0;
    while (lightest + 1 < FT_MAX_VANTAGES && bytes[lightest] == 0) lightest++;
    return ft_near(bytes[lightest], bytes[FT_MAX_VANTAGES - 1], SAME_LOAD);
}

/* A shaper can only lengthen a step. So a clear rhythm that is slower than the undefended job is its defended step,
 * unless the wire looks like a timetable, whose clock it may be. */
static bool is_slowed_step(const judgement *h, const evidence *e, const ft_periodicity *rhythm) {
    const double slowdown = rhythm->period_s / h->subject->period_s - 1;
    return rhythm->narrow && slowdown > 0 && slowdown <= FT_RUINOUS_SLOWDOWN &&
           !(rhythm->exact && loads_pairs_alike(&e->seen_each_s));
}

/* Nothing logs the true steps under a real defense. A rhythm counts as the job's own if it keeps the job's time, if its
 * cycle holds the job's step on every pair, or if it is a slowed step. Any other may be the defense's clock. */
static ft_verdict judge_rhythm(const judgement *h, const evidence *e, const ft_periodicity *rhythm) {
    const double truth_s = h->cost ? h->cost->period_after_s : h->subject->period_s;
    if (!rhythm->unprompted) return FT_VERDICT_BLURRED;
    const bool keeps_time = ft_closeness(rhythm->period_s, truth_s) == FT_VERDICT_RECOVERED;
    if (keeps_time || (!h->cost && is_slowed_step(h, e, rhythm))) return FT_VERDICT_RECOVERED;
    const ft_step_tally cycle = scaled(e->seen_each_s, rhythm->period_s);
    for (ft_counted unit = 0; !h->cost && unit < FT_COUNTED_KINDS; unit++)
        if (matches_template(&e->own_step, &cycle, unit)) return FT_VERDICT_RECOVERED;
    return FT_VERDICT_BLURRED;
}

static double shortest_period_s(double step_s) { return step_s / (MAX_HARMONIC * RECOVERED_WITHIN); }

/* The strongest line of a series may be a harmonic of the step. */
static bool is_multiple(double period_s, double of_s) {
    const double times = round(period_s / of_s);
    return times >= 2 && times <= MAX_HARMONIC && ft_near(period_s, times * of_s, SAME_PERIOD);
}

/* Returns the best reading of the step, or NAN. */
static double attack_period(const judgement *h, const evidence *e, double analysed_s, ft_arena *scratch) {
    ft_score_row *row = h->row;
    const double about_s = e->seen.period_s;
    const ft_range periods_s = {shortest_period_s(about_s),
                                about_s * (h->cost ? BLURRED_WITHIN : MAX_DEPLOYED_STRETCH)};
    double read_s = row->period == FT_VERDICT_HIDDEN ? NAN : analysed_s;
    if (row->period == FT_VERDICT_RECOVERED) return read_s;
    const ft_rhythms rhythms = ft_find_rhythms(&e->seen, periods_s, h->subject->period_s, !h->cost, scratch);
    for (int unprompted = 1; unprompted >= 0; unprompted--) /* the clear ones get the credit */
        FT_EACH (rhythm, rhythms) {
            const ft_verdict verdict = rhythm->unprompted == unprompted ? judge_rhythm(h, e, rhythm) : row->period;
            const bool is_fundamental = !h->cost && verdict == FT_VERDICT_RECOVERED &&
                                        rhythm->unprompted == unprompted && rhythm->narrow &&
                                        is_multiple(rhythm->period_s, read_s);
            if (verdict < row->period || is_fundamental) read_s = rhythm->period_s;
            if (is_fundamental) row->period_attacker = rhythm->attacker;
            credit(&row->period, &row->period_attacker, verdict, rhythm->attacker);
        }
    return read_s;
}

/* Whether acknowledgements come at about the job's own rate, slowed down or not. They then reveal when its real data
 * is sent. */
static bool keeps_acknowledgements(const evidence *e) {
    const double share =
        e->seen_each_s.fabric[FT_SMALL_PACKETS] * e->seen.period_s / e->own_step.fabric[FT_SMALL_PACKETS];
    return share >= 1 / MAX_DEPLOYED_STRETCH && share <= BLURRED_WITHIN;
}

/* Runs ft_analyze() on the acknowledgements. Steps that hold as many of them as the job's do are its own, however
 * long they take. */
static ft_status attack_reverse_path(const judgement *h, const evidence *e, double *read_s, ft_error *err) {
    static const char ATTACKER[] = "analyze on the acknowledgements";
    ft_score_row *row = h->row;
    if (row->period == FT_VERDICT_RECOVERED && row->size == FT_VERDICT_RECOVERED) return FT_OK;
    ft_reverse_step step, own;
    FT_TRY(ft_read_reverse_path(&e->seen, h->seen, &step, err));
    if (step.period_s >= shortest_period_s(e->seen.period_s)) {
        FT_TRY(ft_read_reverse_path(&e->own, h->subject->trace, &own, err));
        const ft_verdict size = ft_closeness(step.acknowledgements, own.acknowledgements);
        const ft_verdict period =
            !h->cost && size == FT_VERDICT_RECOVERED
                ? size
                : judge_rhythm(h, e, &(ft_periodicity){ATTACKER, step.period_s, .unprompted = true});
        if (period < row->period) *read_s = step.period_s;
        credit(&row->period, &row->period_attacker, period, ATTACKER);
        credit(&row->size, &row->size_attacker, size, ATTACKER);
    }
    if (keeps_acknowledgements(e))
        credit(&row->period, &row->period_attacker, FT_VERDICT_BLURRED, "the times of acknowledgements");
    return FT_OK;
}

static void attack_counts(const judgement *h, const evidence *e, double period_s, ft_arena *scratch) {
    static const char *const COUNTS[] = {"the bytes in a step", "the packets in a step",
                                         "the acknowledgements in a step"};
    ft_score_row *row = h->row;
    const ft_step_tally step = ft_tally_step(&e->seen, period_s, scratch);
    for (ft_counted unit = 0; unit < FT_COUNT(COUNTS); unit++) {
        /* A count is no better than the step that it was taken over. */
        const ft_verdict verdict = judge_count(&e->own_step, &step, unit);
        credit(&row->size, &row->size_attacker, verdict == FT_VERDICT_RECOVERED ? row->period : verdict, COUNTS[unit]);
        if (matches_template(&e->own_step, &step, unit))
            credit(&row->parallelism, &row->parallelism_attacker, row->period, "the load of each pair in a step");
    }
}

/* The attackers other than ft_analyze(). */
static ft_status attack(const judgement *h, double analysed_s, ft_arena *scratch, ft_error *err) {
    const ft_subject *s = h->subject;
    ft_score_row *row = h->row;
    const double about_s = h->cost && h->cost->period_after_s > 0 ? h->cost->period_after_s : s->period_s;
    evidence e = {.own = ft_wiretap_of(s->trace, s->job, s->period_s, h->plans, scratch),
                  .seen = ft_wiretap_of(h->seen, s->job, about_s, h->plans, scratch)};
    e.own_step = ft_tally_step(&e.own, s->period_s, scratch);
    e.seen_each_s = scaled(ft_tally_step(&e.seen, about_s, scratch), 1 / about_s);
    double read_s = attack_period(h, &e, analysed_s, scratch);
    FT_TRY(attack_reverse_path(h, &e, &read_s, err));
    row->period_read_s = read_s;
    if (read_s > 0) attack_counts(h, &e, h->cost && row->period == FT_VERDICT_RECOVERED ? about_s : read_s, scratch);
    if (row->size != FT_VERDICT_RECOVERED)
        credit(&row->size, &row->size_attacker, ft_judge_startup(s, h->seen, scratch), "the burst at start-up");
    if (row->size == FT_VERDICT_HIDDEN && ft_shows_odd_sizes(&e.own, s->job->step_count, &e.seen, scratch))
        credit(&row->size, &row->size_attacker, FT_VERDICT_BLURRED, "the sizes of odd packets");
    return FT_OK;
}

/* Steps that carry the job's bytes or keep its time are taken to be its own. No defense makes a job several times
 * faster, so far shorter ones are a shaper's clock. */
static ft_verdict judge_deployed_steps(const judgement *h, const ft_job *seen, ft_verdict size) {
    if (!seen || !seen->step_count || seen->period_s.value < shortest_period_s(h->subject->period_s))
        return FT_VERDICT_HIDDEN;
    return size == FT_VERDICT_RECOVERED                                                       ? size
           : ft_closeness(seen->period_s.value, h->subject->period_s) == FT_VERDICT_RECOVERED ? FT_VERDICT_RECOVERED
                                                                                              : FT_VERDICT_BLURRED;
}

/* Costs are measured on the job's own steps, as ft_analyze() cut them. */
static ft_status price_deployed(const judgement *h, uint32_t number, ft_arena *scratch, ft_error *err) {
    ft_score_row *row = h->row;
    row->overhead = NAN;
    row->slowdown = (ft_estimate){NAN, NAN, NAN, "the defended capture does not show where the job's steps begin"};
    if (row->period != FT_VERDICT_RECOVERED) return FT_OK;
    ft_subject defended;
    FT_TRY(ft_subject_of(h->seen, h->analysis, number, &defended, scratch, err));
    const ft_estimate before = h->subject->job->period_s, after = defended.job->period_s;
    row->overhead = defended.step_bytes / h->subject->step_bytes - 1;
    row->slowdown =
        (ft_estimate){after.value / before.value - 1, after.low / before.high - 1, after.high / before.low - 1, NULL};
    return FT_OK;
}

static const char *analyze_if(ft_verdict verdict) {
    return verdict == FT_VERDICT_RECOVERED || verdict == FT_VERDICT_BLURRED ? "analyze" : NULL;
}

/* Turns hidden into blurred. */
static void blur_all_but_period(ft_score_row *row, const char *attacker) {
    credit(&row->size, &row->size_attacker, FT_VERDICT_BLURRED, attacker);
    credit(&row->parallelism, &row->parallelism_attacker, FT_VERDICT_BLURRED, attacker);
    if (row->phases == FT_VERDICT_HIDDEN) row->phases = FT_VERDICT_BLURRED;
}

static bool keeps_strategy(const ft_subject *s) {
    return s->job->parallelism->strategy == s->whole_job->parallelism->strategy;
}

/* The analysis may miss in a sample what it reads from the whole job, such as a checkpoint that all hosts write
 * together. That is no merit of a defense, so such a value counts as showing as clearly as the steps do. */
static void credit_whole_job(const ft_subject *s, ft_score_row *row) {
    static const char WHOLE[] = "analyze on all hosts";
    if (!keeps_strategy(s)) credit(&row->parallelism, &row->parallelism_attacker, row->period, WHOLE);
    if (judge_phases(s->whole_job, s->job, 0) > FT_VERDICT_RECOVERED && row->period < row->phases)
        row->phases = row->period;
}

/* Steady cells repeat after any number of bytes, so ft_analyze() can find steps in their random delays. Such a wire is
 * left to the other attackers, which are more sensitive there and know how often noise passes for a rhythm. */
static bool misleads_analysis(const judgement *h, ft_arena *scratch) {
    if (h->cost) return false; /* a simulated shaper has no random delays */
    const ft_wiretap tap = ft_wiretap_of(h->seen, h->subject->job, h->subject->period_s, h->plans, scratch);
    return ft_is_steady_cells(&tap, scratch);
}

static ft_status judge(void *context, ft_arena *scratch, ft_error *err) {
    static const char RHYTHM[] = "the job's rhythm";
    const judgement *h = context;
    const uint32_t number = misleads_analysis(h, scratch) ? 0 : counterpart(h);
    const ft_job *own = h->subject->job, *seen = number ? ft_analysis_job(h->analysis, number - 1) : NULL;
    const double analysed_s = seen ? seen->period_s.value : NAN;
    ft_score_row *row = h->row;
    row->exposed = ft_exposure(h->subject, h->seen, h->cost, scratch);
    row->size = judge_size(own, seen);
    row->period =
        h->cost ? ft_closeness(analysed_s, h->cost->period_after_s) : judge_deployed_steps(h, seen, row->size);
    row->parallelism = judge_parallelism(keeps_strategy(h->subject) ? own : h->subject->whole_job, seen);
    row->phases = judge_phases(h->subject->whole_job, seen, row->exposed);
    row->period_attacker = analyze_if(row->period);
    row->period_read_s = row->period_attacker ? analysed_s : NAN;
    row->size_attacker = analyze_if(row->size);
    row->parallelism_attacker = analyze_if(row->parallelism);
    if (!h->cost) FT_TRY(price_deployed(h, number, scratch, err));

    if (row->period > FT_VERDICT_RECOVERED || row->size > FT_VERDICT_RECOVERED ||
        row->parallelism > FT_VERDICT_RECOVERED)
        FT_TRY(attack(h, analysed_s, scratch, err));
    if (row->exposed & FT_EXPOSED_PEERS)
        credit(&row->parallelism, &row->parallelism_attacker, FT_VERDICT_BLURRED, "who talks to whom");
    if (row->period == FT_VERDICT_HIDDEN) {
        /* What is read from a shaper's own clock is right only by luck. */
        if (row->parallelism == FT_VERDICT_RECOVERED) row->parallelism = FT_VERDICT_BLURRED;
        return FT_OK;
    }
    /* A wire that follows the job's steps also shows how long it is busy in each, and when they stop. */
    blur_all_but_period(row, RHYTHM);
    credit_whole_job(h->subject, row);
    if (row->period == FT_VERDICT_RECOVERED) row->exposed |= FT_EXPOSED_START_STOP;
    return FT_OK;
}

ft_status ft_judge(const ft_subject *s, const ft_trace *seen, const ft_defense_cost *cost, ft_score_row *row,
                   ft_error *err) {
    ft_analysis *analysis;
    FT_TRY(ft_analyze(seen, NULL, &analysis, err));
    ft_plans *plans = ft_plans_new();
    const ft_status status =
        plans ? ft_with_scratch(judge, &(judgement){s, seen, analysis, cost, plans, row}, err) : ft_out_of_memory(err);
    ft_plans_free(plans);
    ft_analysis_free(analysis);
    return status;
}

/* Bits that are unknown do not clear a defense. */
bool ft_may_leak(ft_estimate bits) { return bits.reason || bits.low > 0 || bits.value >= FT_SAME_BITS; }

bool ft_leaks_nearly_all(ft_estimate bits) { return bits.value >= NEARLY_ALL * log2(FT_LEVELS); }

/* Trained attackers know the defense, so they undo what it does to every job alike, such as a fixed ratio. */
static ft_verdict trained_verdict(ft_estimate bits) {
    return ft_leaks_nearly_all(bits) ? FT_VERDICT_RECOVERED
           : ft_may_leak(bits)       ? FT_VERDICT_BLURRED
                                     : FT_VERDICT_HIDDEN;
}

/* No attacker is trained for parallelism or phases. Neither counts as hidden while the wire still follows the job. */
void ft_credit_trained(ft_score_row *row) {
    static const char TRAINED[] = "the trained attackers";
    credit(&row->size, &row->size_attacker, trained_verdict(row->window.size), TRAINED);
    if (trained_verdict(row->window.step_time) < row->period) row->period_read_s = NAN;
    credit(&row->period, &row->period_attacker, trained_verdict(row->window.step_time), TRAINED);
    if (!ft_may_leak(row->window.size) && !ft_may_leak(row->window.step_time)) return;
    credit(&row->parallelism, &row->parallelism_attacker, FT_VERDICT_BLURRED, TRAINED);
    if (row->phases == FT_VERDICT_HIDDEN) row->phases = FT_VERDICT_BLURRED;
}

/* Attackers who see all hosts may find more than those who see a sample. Only a timetable holds against both. */
void ft_doubt_sample(const ft_subject *s, ft_score_row *row) {
    static const char ALL[] = "perhaps an observer of all hosts";
    if (!ft_is_sample(s) || !row->cap_reason) return;
    credit(&row->period, &row->period_attacker, FT_VERDICT_BLURRED, ALL);
    blur_all_but_period(row, ALL);
}

void ft_credit_draw(ft_score_row *row, const ft_score_row *draw) {
    if (draw->period < row->period) row->period_read_s = draw->period_read_s;
    credit(&row->period, &row->period_attacker, draw->period, draw->period_attacker);
    credit(&row->size, &row->size_attacker, draw->size, draw->size_attacker);
    credit(&row->parallelism, &row->parallelism_attacker, draw->parallelism, draw->parallelism_attacker);
}
