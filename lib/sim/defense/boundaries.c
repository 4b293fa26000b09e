/* Finds each host's step boundaries: the points where it waits for its overlapped collectives. */
#include "sim/defense/plan.h"

#include "base/stats.h"

/* A time in which a host sends no data. */
typedef struct {
    int64_t start_ns, end_ns;
    double position; /* the bytes that it has sent before */
} silence;

/* A host's steps are found in its overlapped traffic if it has any, and otherwise in all that it sends within the
 * job. */
typedef struct {
    bool sends;
    ft_overlap_class overlap_class;
    int64_t busy_until_ns;
    double bytes;
    FT_LIST(silence) silences;
    silence *boundaries; /* the silence before each step, and the one after the last */
    size_t passed;       /* boundaries */
    int64_t *reduced_ns; /* by step: when it has sent its last gradients, if updated weights follow; else 0 */
} sender;

static void find_silences(const ft_plan *plan, sender *senders) {
    FT_EACH (p, plan->pieces)
        if (p->overlap_class == FT_CLASS_OVERLAPPED && ft_is_data(&p->transfer))
            senders[p->transfer.src].overlap_class = p->overlap_class;
    for (uint32_t host = 0; host < plan->host_count; host++) senders[host].busy_until_ns = -1;
    FT_EACH (p, plan->pieces) {
        const ft_transfer *t = &p->transfer;
        sender *s = &senders[t->src];
        s->sends = true;
        if (p->overlap_class != s->overlap_class || !ft_is_data(t) ||
            plan->paths.at[p->path].traffic_kind == FT_TRAFFIC_OUTSIDE)
            continue;
        if (s->busy_until_ns < 0 || t->start_ns - s->busy_until_ns > plan->reaction_ns)
            FT_PUSH(plan->arena, s->silences, (silence){s->busy_until_ns, t->start_ns, s->bytes});
        s->bytes += (double)t->wire_bytes;
        s->busy_until_ns = ft_later(s->busy_until_ns, t->end_ns);
    }
    for (sender *s = senders; s < senders + plan->host_count; s++)
        FT_PUSH(plan->arena, s->silences, (silence){s->busy_until_ns, FT_END_OF_TIME_NS, s->bytes});
}

static int64_t edge_ns(const ft_plan *plan, size_t edge) {
    return ft_plan_time_ns(plan, edge < plan->step_count ? ft_job_step(plan->job, edge)->start_s
                                                         : ft_job_step(plan->job, edge - 1)->end_s);
}

/* The silence that covers most of a span, or NULL. Spans come in order of time, so `first` only moves on. */
static const silence *main_silence(const sender *s, const silence **first, int64_t from_ns, int64_t to_ns) {
    const silence *end = s->silences.at + s->silences.count, *best = NULL;
    while (*first + 1 < end && (*first)->end_ns < from_ns) ++*first;
    double most = 0;
    for (const silence *q = *first; q < end && q->start_ns < to_ns; q++) {
        double start_ns = (double)(q->start_ns < 0 ? from_ns : q->start_ns);
        double covered = ft_overlap(start_ns, (double)q->end_ns, (double)from_ns, (double)to_ns);
        if (covered > most) most = covered, best = q;
    }
    return best;
}

/* A step begins with a silence. Hosts are not in lockstep, so each has its own boundary: the silence that covers
 * most of the time after the step's start in the analysis. */
static void find_boundaries(const ft_plan *plan, sender *s) {
    const int64_t reach_ns = ft_ns_of(plan->job->period_s.value / 4);
    s->boundaries = FT_NEW(plan->arena, silence, plan->step_count + 1);
    const silence *first = s->silences.at;
    for (size_t edge = 0; edge <= plan->step_count; edge++) {
        const int64_t at_ns = edge_ns(plan, edge);
        const silence *q = main_silence(s, &first, at_ns - reach_ns / 16, at_ns + reach_ns);
        s->boundaries[edge] = q ? *q : (silence){at_ns - 1, at_ns, NAN};
    }
}

static double length_ns(const silence *q) { return (double)(q->end_ns - q->start_ns); }

static const silence *first_from(const sender *s, double position) {
    return s->silences.at + FT_FIRST_AT_LEAST(s->silences.at, s->silences.count, position, position);
}

/* Scores how well a silence fits the forward pass. A backward pass takes about twice as long as a forward pass and
 * yields gradients at an even rate. So the step's other silences and the size of the next bucket predict the length
 * of this silence. */
static double forward_fit(const silence *q, const silence *end, double all_ns, double step_bytes) {
    static const double MINOR_SILENCE = 0.05;
    const silence *next = q + 1;
    while (next < end && length_ns(next) < MINOR_SILENCE * all_ns) next++;
    double first_bucket = (next->position - q->position) / step_bytes;
    return length_ns(q) / (all_ns - length_ns(q)) * (1 - first_bucket) / (0.5 + first_bucket);
}

/* The analysis cuts steps at their longest silence. With few buckets that silence can lie within the backward pass,
 * where the job does not wait. Returns the share of a step's bytes between that cut and the forward pass. */
static double forward_offset(const sender *s, size_t step) {
    static const double MIN_FORWARD = 0.25, CLEARLY = 2;
    const double from = s->boundaries[step].position, step_bytes = s->boundaries[step + 1].position - from;
    if (!(step_bytes > 0) || s->boundaries[step].start_ns < 0) return 0;
    const silence *first = first_from(s, from), *end = first_from(s, s->boundaries[step + 1].position);
    double all_ns = 0, offset = 0;
    for (const silence *q = first; q < end; q++) all_ns += length_ns(q);
    double best = CLEARLY * forward_fit(first, end, all_ns, step_bytes);
    for (const silence *q = first + 1; q < end; q++) {
        double fit = length_ns(q) >= MIN_FORWARD * all_ns ? forward_fit(q, end, all_ns, step_bytes) : 0;
        if (fit > best) best = fit, offset = (q->position - from) / step_bytes;
    }
    return offset;
}

/* Takes the commonest offset over all replicas and steps, so that all replicas wait at the same point. */
static double agreed_offset(const ft_plan *plan, const sender *senders) {
    if (plan->job->parallelism->strategy != FT_STRATEGY_DATA) return 0;
    FT_LIST(double) votes = {0};
    for (const sender *s = senders; s < senders + plan->host_count; s++)
        for (size_t step = 0; s->overlap_class == FT_CLASS_OVERLAPPED && step < plan->step_count; step++)
            FT_PUSH(plan->arena, votes, forward_offset(s, step));
    return votes.count ? ft_mode(votes.at, votes.count) : 0;
}

/* As a share of a step's bytes. */
static const double NEAR = 0.02;

static const silence *longest_near(const sender *s, double position, double slack) {
    const silence *end = s->silences.at + s->silences.count, *longest = NULL;
    for (const silence *q = first_from(s, position - slack); q < end && q->position <= position + slack; q++)
        if (!longest || length_ns(q) > length_ns(longest)) longest = q;
    return longest;
}

static void move_boundaries(const ft_plan *plan, sender *s, double offset) {
    const size_t typical = plan->job->typical_step;
    const double step_bytes = s->boundaries[typical + 1].position - s->boundaries[typical].position;
    const double slack = fmin(NEAR, fmin(offset, 1 - offset) / 2) * step_bytes;
    for (silence *boundary = s->boundaries; step_bytes > 0 && boundary <= s->boundaries + plan->step_count;
         boundary++) {
        const silence *longest = longest_near(s, boundary->position + offset * step_bytes, slack);
        if (longest) *boundary = *longest;
    }
}

/* The pause in which a sharded optimizer runs: from the end of a step's reductions to the start of its gathers. */
typedef struct {
    double start_s, end_s;
    bool only_all_reduces; /* the analysis lists nothing else, so the broadcasts are among them */
} optimizer_pause;

static void note_collective(void *context, const ft_collective *c) {
    optimizer_pause *pause = context;
    pause->only_all_reduces &= c->operation == FT_OP_ALL_REDUCE || c->operation == FT_OP_BARRIER;
    if (c->operation == FT_OP_ALL_GATHER || c->operation == FT_OP_BROADCAST)
        pause->end_s = fmin(pause->end_s, c->start_s);
    else if (c->operation != FT_OP_BARRIER)
        pause->start_s = fmax(pause->start_s, c->end_s);
}

/* An all-reduce has twice the bytes of the broadcasts that follow it. Shards are uneven, so this holds only for the
 * mean over the hosts. */
static const silence *after_all_reduce(const ft_plan *plan, const sender *s, size_t step) {
    const double step_bytes = ft_job_step(plan->job, step)->bytes / (double)plan->job->host_count,
                 from = s->boundaries[step].position;
    return isnan(from) ? NULL : longest_near(s, from + step_bytes * 2 / 3, NEAR * step_bytes);
}

/* The analysis times collectives on one link, so each host takes its own silence that covers most of the pause. Where
 * the gathers run under the next forward pass, a step has no such pause. */
static void find_updates(const ft_plan *plan, sender *senders) {
    optimizer_pause *pauses = FT_NEW(plan->arena, optimizer_pause, plan->step_count);
    for (size_t step = 0; step < plan->step_count; step++) {
        pauses[step] = (optimizer_pause){NAN, NAN, true};
        ft_job_collectives(plan->job, step, note_collective, &pauses[step]);
    }
    for (sender *s = senders; s < senders + plan->host_count; s++) {
        if (!s->sends) continue;
        s->reduced_ns = FT_NEW(plan->arena, int64_t, plan->step_count);
        const silence *first = s->silences.at;
        for (size_t step = 0; step < plan->step_count; step++) {
            const optimizer_pause pause = pauses[step];
            const silence *q = NULL;
            if (pause.only_all_reduces)
                q = after_all_reduce(plan, s, step);
            else if (pause.start_s < pause.end_s)
                q = main_silence(s, &first, ft_plan_time_ns(plan, pause.start_s), ft_plan_time_ns(plan, pause.end_s));
            if (q) s->reduced_ns[step] = ft_later(0, q->start_ns);
        }
    }
}

/* Whether the time lies between two steps, in an evaluation for example. */
static bool is_in_break(const ft_plan *plan, size_t next_step, int64_t time_ns) {
    if (next_step == plan->step_count) return false;
    int64_t end_ns = ft_plan_time_ns(plan, ft_job_step(plan->job, next_step - 1)->end_s) + plan->reaction_ns;
    return time_ns > end_ns && edge_ns(plan, next_step) > end_ns;
}

/* A host has ended its step once it sends anything during a boundary. A message at the very start of the boundary
 * still belongs to the old step. */
static void count_steps(const ft_plan *plan, ft_piece *p, sender *s) {
    int64_t start_ns = p->transfer.start_ns;
    for (; s->passed <= plan->step_count; s->passed++) {
        const silence *next = &s->boundaries[s->passed];
        if (start_ns < next->end_ns && start_ns <= next->start_ns + plan->reaction_ns) break;
    }
    bool in_step = s->passed > 0 && s->passed <= plan->step_count && !is_in_break(plan, s->passed, start_ns);
    p->step = in_step ? (uint32_t)s->passed - 1 : FT_NONE;
    const int64_t reduced_ns = in_step && s->reduced_ns ? s->reduced_ns[p->step] : 0;
    p->updated_weights = reduced_ns && start_ns > reduced_ns + plan->reaction_ns;
    p->joins = !in_step || start_ns <= s->boundaries[p->step].end_ns || p->updated_weights;
}

void ft_plan_steps(ft_plan *plan) {
    if (plan->step_count == 0) return;
    sender *senders = FT_NEW(plan->arena, sender, plan->host_count);
    const ft_piece **latest = FT_NEW(plan->arena, const ft_piece *, plan->paths.count); /* by path */
    find_silences(plan, senders);
    for (sender *s = senders; s < senders + plan->host_count; s++)
        if (s->sends) find_boundaries(plan, s);
    const double offset = agreed_offset(plan, senders);
    for (sender *s = senders; offset > 0 && s < senders + plan->host_count; s++)
        if (s->overlap_class == FT_CLASS_OVERLAPPED) move_boundaries(plan, s, offset);
    if (plan->job->parallelism->strategy == FT_STRATEGY_SHARDED_DATA && ft_shards_only_optimizer(plan->job))
        find_updates(plan, senders);

    FT_EACH (p, plan->pieces) {
        count_steps(plan, p, &senders[p->transfer.src]);
        uint32_t reverse = plan->paths.at[p->path].reverse;
        if (!ft_is_acknowledgement(&p->transfer))
            latest[p->path] = p;
        else if (reverse != FT_NONE && latest[reverse])
            p->step = latest[reverse]->step;
    }
}
