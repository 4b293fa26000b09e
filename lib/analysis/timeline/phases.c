/* Finds a job's phases: start-up, training, evaluation, checkpoints and idling. */
#include "analysis/study.h"

/* A silence is idling only if it lasts SHORTEST_IDLE periods and at least LONGEST_HICCUP_S. A shorter one belongs to
 * the phase beside it. */
static const double SHORTEST_IDLE = 1.5, LONGEST_HICCUP_S = 0.3;

/* A pause that is longer than usual by this much, in periods, is searched for other work. */
static const double SHORTEST_BREAK = 0.25;

/* A share of a step's bytes that counts as no data. */
static const double HARDLY_ANY = 0.02;

/* In periods: how soon a checkpoint follows its step, and the shortest evaluation. */
static const double AT_ONCE = 0.02, SHORTEST_EVAL = 0.005;

enum { MIN_EVAL_BATCHES = 3, MIN_BRIEF_BATCHES = 6, SLICES = 32 };

/* Traffic that follows at most one step in this many is not a part of the step. */
enum { RARELY = 4 };

typedef struct {
    ft_study *study;
    double period_s, step_bytes;
    double start_bytes;       /* between its hosts before the first step, if the capture holds its start; else 0 */
    ft_link_transfers writes; /* intervals of bulk traffic to outside hosts */
    const ft_link *chatty;    /* the link with the most tiny messages */
    size_t usual_messages;    /* on that link, in the pause before a step */
} timeline;

static void add(ft_study *study, ft_phase phase) {
    if (phase.end_s <= phase.start_s) return;
    ft_phase *last = study->phases.count ? &study->phases.at[study->phases.count - 1] : NULL;
    if (last && last->phase == phase.phase && phase.phase != FT_PHASE_CHECKPOINT)
        last->end_s = phase.end_s, last->bytes += phase.bytes;
    else
        FT_PUSH(study->arena, study->phases, phase);
}

static double bytes_between(ft_view view, double from_s, double to_s) {
    double bytes = 0;
    FT_EACH (link, view) bytes += ft_link_bytes(*link, from_s, to_s);
    return bytes;
}

/* The span of all traffic between the hosts in (from_s, to_s), including tiny messages. `bytes` counts data only. */
static ft_link_transfer activity(ft_view links, double from_s, double to_s) {
    ft_link_transfer all = {INFINITY, -INFINITY, bytes_between(links, nextafter(from_s, INFINITY), to_s)};
    FT_EACH (link, links) {
        ft_link_transfers kinds[] = {(*link)->data, (*link)->control};
        for (size_t k = 0; k < FT_COUNT(kinds); k++) {
            ft_link_transfers part = ft_transfers_between(kinds[k], nextafter(from_s, INFINITY), to_s);
            if (part.count)
                all.start_s = fmin(all.start_s, part.at[0].start_s),
                all.end_s = fmax(all.end_s, fmin(to_s, part.at[part.count - 1].end_s));
        }
    }
    return all;
}

/* Adds to `slices` a bit for each of the SLICES parts of a span in which a transfer starts. */
static uint32_t mark_slices(ft_link_transfers transfers, ft_link_transfer span, uint32_t slices) {
    const double width_s = (span.end_s - span.start_s) / SLICES;
    size_t next = ft_transfers_find(transfers, span.start_s - width_s);
    for (int i = 0; i < SLICES && next < transfers.count; i++) {
        const double to_s = span.start_s + (i + 1.01) * width_s;
        if (slices >> i & 1 || transfers.at[next].start_s >= to_s) continue;
        next = ft_transfers_seek(transfers, next, nextafter(span.start_s + (i - 0.01) * width_s, INFINITY));
        slices |= (uint32_t)(next < transfers.count && transfers.at[next].start_s < to_s) << i;
    }
    return slices;
}

/* In how many slices a host sends anything, or with FT_NONE any host does. */
static size_t busy_slices(ft_view links, uint32_t host, ft_link_transfer busy) {
    uint32_t slices = 0;
    FT_EACH (link, links)
        if (slices != UINT32_MAX && (host == FT_NONE || (*link)->src == host))
            slices = mark_slices((*link)->data, busy, mark_slices((*link)->control, busy, slices));
    return (size_t)__builtin_popcount(slices);
}

/* Ranks that wait for a straggler send tiny messages too, but the straggler does not. So a batch counts only if the
 * quietest member of the ring takes part. */
static size_t count_batches(const ft_study *study, ft_link_transfer busy) {
    enum { MAX_MEMBERS = 64 };
    const ft_process_group *group = ft_main_group_in(study, FT_ROLE_DATA);
    size_t fewest = busy_slices(study->found.links, FT_NONE, busy);
    for (size_t i = 0; group && !group->mixture.partial && i < ft_min(group->mixture.hosts.count, MAX_MEMBERS); i++)
        fewest = ft_min(fewest, busy_slices(study->found.links, group->mixture.hosts.at[i], busy));
    return fewest;
}

/* Whether a span has a step's bytes on every link. An evaluation leaves out the links that carry gradients. */
static bool holds_a_step(const timeline *t, double from_s, double to_s) {
    const ft_step_span *ordinary = t->study->explanation.traffic.sample.at;
    double bytes = 0;
    FT_EACH (link, t->study->found.links)
        bytes += fmin(ft_step_bytes(ordinary, *link), ft_link_bytes(*link, nextafter(from_s, INFINITY), to_s));
    return bytes > 0.8 * t->step_bytes;
}

static void add_silence(const timeline *t, double from_s, double to_s) {
    add(t->study, (ft_phase){FT_PHASE_IDLE, from_s, to_s,
                             .support = {0.7, "the hosts sent nothing; they may have been working alone"}});
}

/* Adds the phases of a stretch with no step and no checkpoint in it. Returns false if it is too short and too silent to
 * be a phase. */
static bool add_interlude(const timeline *t, double from_s, double to_s, bool at_the_end) {
    ft_study *study = t->study;
    const double edge_s = fmin(0.02 * t->period_s, (to_s - from_s) / 4); /* past a step's or a barrier's last control */
    const double idle_s = fmax(SHORTEST_IDLE * t->period_s, LONGEST_HICCUP_S);
    ft_link_transfer busy = activity(study->found.links, from_s + edge_s, to_s - (at_the_end ? 0 : edge_s));
    bool has_data = busy.bytes > HARDLY_ANY * t->step_bytes && (at_the_end || to_s - from_s > AT_ONCE * t->period_s);
    size_t batches = busy.end_s - busy.start_s > SHORTEST_BREAK * t->period_s ? count_batches(study, busy) : 0;
    if (!has_data && batches < MIN_EVAL_BATCHES + (busy.end_s - busy.start_s < t->period_s)) {
        if (at_the_end || to_s - from_s < idle_s) return false;
        add_silence(t, from_s, to_s);
        return true;
    }
    double spacing_s = 2 * (busy.end_s - busy.start_s) / fmax((double)batches, 1), steps = busy.bytes / t->step_bytes;
    ft_phase phase = {FT_PHASE_EVAL,
                      busy.start_s - from_s > fmax(idle_s, spacing_s) ? busy.start_s - spacing_s / 2 : from_s,
                      at_the_end || to_s - busy.end_s > fmax(idle_s, spacing_s) ? busy.end_s : to_s, busy.bytes,
                      .support = has_data ? (ft_support){0.7, "data passed, but not in whole steps"}
                                          : (ft_support){0.8, "only tiny messages passed, batch after batch"}};
    if (has_data && ft_near(busy.bytes, t->start_bytes, 0.03)) {
        phase.phase = FT_PHASE_INIT;
        phase.support = (ft_support){0.8, "the bytes of the start-up passed again"};
    } else if (has_data && ((at_the_end && steps < 1 && to_s - from_s < idle_s) ||
                            (steps > 0.9 && fabs(steps - round(steps)) < 0.02 &&
                             phase.end_s - phase.start_s > 0.7 * steps * t->period_s))) {
        phase.phase = FT_PHASE_TRAIN; /* steps that could not be cut, or that the capture cut short */
    }
    add_silence(t, from_s, phase.start_s);
    add(study, phase);
    if (!at_the_end) add_silence(t, phase.end_s, to_s);
    return true;
}

/* Adds the phases between two steps, or after the last. Returns whether there were any. */
static bool add_break(const timeline *t, double from_s, double to_s, bool at_the_end) {
    ft_study *study = t->study;
    size_t before = study->phases.count;
    for (size_t i = FT_FIRST_AT_LEAST(t->writes.at, t->writes.count, end_s, from_s);
         i < t->writes.count && t->writes.at[i].start_s < to_s; i++) {
        const ft_link_transfer *write = &t->writes.at[i];
        if (ft_overlap(from_s, to_s, write->start_s, write->end_s) < 0.5 * (write->end_s - write->start_s)) continue;
        double start_s =
            write->start_s > from_s && add_interlude(t, from_s, write->start_s, false) ? write->start_s : from_s;
        from_s = fmin(write->end_s, to_s);
        add(study, ft_checkpoint_of(study, write, start_s, from_s));
    }
    if (to_s > from_s && add_interlude(t, from_s, to_s, at_the_end)) return true;
    if (study->phases.count > before && !at_the_end) study->phases.at[study->phases.count - 1].end_s = to_s;
    return study->phases.count > before;
}

/* The longest part of a span in which hardly any data passed. */
static ft_range longest_lull(const timeline *t, double from_s, double to_s) {
    const void *mark = t->study->scratch->last;
    ft_events events = ft_view_events(t->study->found.links, nextafter(from_s, INFINITY), to_s, t->study->scratch);
    ft_range lull = {from_s, from_s};
    double bytes = 0, begins_s = from_s;
    for (size_t first = 0, end = 0; end <= events.count; end++) {
        double ends_s = end < events.count ? events.at[end].transfer.start_s : to_s;
        if (ends_s - begins_s > lull.high - lull.low) lull = (ft_range){begins_s, ends_s};
        for (bytes += end < events.count ? events.at[end].transfer.bytes : 0; bytes > HARDLY_ANY * t->step_bytes / 4;
             first++) {
            bytes -= events.at[first].transfer.bytes;
            begins_s = fmax(begins_s, events.at[first].transfer.end_s);
        }
    }
    ft_arena_release(t->study->scratch, mark);
    return lull;
}

static void add_training(const timeline *t, double to_s, double bytes) {
    ft_study *study = t->study;
    double from_s = study->phases.count ? study->phases.at[study->phases.count - 1].end_s : study->spans.at[0].start_s;
    add(study, (ft_phase){FT_PHASE_TRAIN, from_s, to_s, bytes, NULL, {study->explanation.cadence.score, "steps"}});
}

/* Whether training waited for a write, which makes the write a checkpoint. The first writer may begin while other hosts
 * finish the step. */
static bool stalls(const timeline *t, double from_s, double to_s, double excess_s, double *resumes_s) {
    bool stalled = false;
    for (size_t i = FT_FIRST_AT_LEAST(t->writes.at, t->writes.count, end_s, from_s);
         i < t->writes.count && t->writes.at[i].end_s <= to_s; i++) {
        const ft_link_transfer *write = &t->writes.at[i];
        if (fmin(excess_s, write->end_s - from_s) < (write->end_s - write->start_s) / 2) continue;
        *resumes_s = fmax(*resumes_s, write->end_s);
        stalled = true;
    }
    return stalled;
}

static bool writes_rarely(const timeline *t) { return RARELY * t->writes.count <= t->study->spans.count; }

/* The wait for a brief write is lost in the scatter of the steps. Such a write is a checkpoint if it follows a step at
 * once, and few steps have one. */
static bool saves_briefly(const timeline *t, double from_s, double to_s, double *resumes_s) {
    const size_t next = FT_FIRST_AT_LEAST(t->writes.at, t->writes.count, end_s, from_s);
    if (next == t->writes.count || !writes_rarely(t)) return false;
    const ft_link_transfer *write = &t->writes.at[next];
    return write->end_s - write->start_s < SHORTEST_BREAK * t->period_s &&
           write->start_s < from_s + AT_ONCE * t->period_s && stalls(t, from_s, to_s, INFINITY, resumes_s);
}

static void count_usual_messages(timeline *t) {
    const ft_step_spans steps = t->study->spans;
    t->chatty = ft_link_with_most_control(t->study->found.links);
    double *counts = FT_ROOM(t->study->scratch, double, steps.count);
    for (size_t i = 1; i < steps.count; i++)
        counts[i - 1] =
            (double)ft_transfers_between(t->chatty->control, steps.at[i - 1].end_s, steps.at[i].active_s).count;
    t->usual_messages = steps.count > 1 ? (size_t)ft_quantile(counts, steps.count - 1, 0.75) : 0;
}

/* Where steps are long, as rounds of local steps are, an evaluation hardly lengthens one. It shows as evenly spaced
 * tiny messages straight after a step, which other pauses lack. Returns its end, or `from_s` if there is none. */
static double add_brief_eval(const timeline *t, double from_s, double to_s) {
    const size_t write = FT_FIRST_AT_LEAST(t->writes.at, t->writes.count, end_s, from_s);
    if (write < t->writes.count) to_s = fmax(from_s, fmin(to_s, t->writes.at[write].start_s));
    const ft_link_transfers messages = ft_transfers_between(t->chatty->control, from_s, to_s);
    if (messages.count < 2 * t->usual_messages + MIN_BRIEF_BATCHES) return from_s;
    const size_t extra = messages.count - t->usual_messages;
    const ft_link_transfer busy = {messages.at[0].start_s, messages.at[extra - 1].end_s, 0};
    double longest_s = busy.start_s - from_s;
    for (size_t i = 1; i < extra; i++) longest_s = fmax(longest_s, messages.at[i].start_s - messages.at[i - 1].start_s);
    const double length_s = busy.end_s - from_s;
    if (length_s < SHORTEST_EVAL * t->period_s || length_s > SHORTEST_BREAK * t->period_s ||
        longest_s > 1.5 * length_s / MIN_BRIEF_BATCHES)
        return from_s;
    if (bytes_between(t->study->found.links, nextafter(from_s, INFINITY), busy.end_s) > HARDLY_ANY * t->step_bytes ||
        count_batches(t->study, busy) < MIN_BRIEF_BATCHES)
        return from_s;
    add(t->study, (ft_phase){FT_PHASE_EVAL, from_s, busy.end_s,
                             .support = {0.7, "only tiny messages passed, batch after batch"}});
    return busy.end_s;
}

/* Adds a break that lies within a step. That happens where the step was cut at another place than the job's own step
 * boundary. */
static bool add_inner_break(const timeline *t, double from_s, double to_s, double excess_s) {
    const double long_s = 2 * SHORTEST_IDLE * t->period_s;
    const size_t write = FT_FIRST_AT_LEAST(t->writes.at, t->writes.count, end_s, from_s);
    const bool has_write = write < t->writes.count && t->writes.at[write].end_s <= to_s;
    if (excess_s < (has_write ? SHORTEST_BREAK * t->period_s : long_s)) return false;
    ft_range lull = longest_lull(t, from_s, to_s);
    double resumes_s = lull.low;
    bool long_enough = fmin(excess_s, lull.high - lull.low) > fmax(long_s, excess_s / 2);
    if (!stalls(t, lull.low, lull.high, excess_s, &resumes_s) && !long_enough) return false;
    add_training(t, lull.low, 0);
    return add_break(t, lull.low, long_enough ? lull.high : resumes_s, false);
}

/* A rare write for which the links fall silent within a step, and which lengthens that step, is a brief checkpoint. */
static void add_brief_inner_write(const timeline *t, const ft_step_span *step, double excess_s) {
    const ft_link_transfers writes = ft_transfers_between(t->writes, step->active_s, step->end_s);
    if (writes.count != 1 || !writes_rarely(t)) return;
    const ft_link_transfer *write = writes.at;
    if (write->end_s > step->end_s || excess_s < (write->end_s - write->start_s) / 2 ||
        bytes_between(t->study->found.links, write->start_s, write->end_s) > HARDLY_ANY * t->step_bytes)
        return;
    add_training(t, write->start_s, 0);
    add(t->study, ft_checkpoint_of(t->study, write, write->start_s, write->end_s));
}

/* The first traffic of the next step, such as a broadcast of buffers, may have been cut into the end of this one, along
 * with a checkpoint before it. The step then ends where the checkpoint begins. */
static void end_before_write(const timeline *t, ft_step_span *step) {
    const ft_link_transfers writes = ft_transfers_between(t->writes, step->active_s, step->end_s);
    if (!writes.count || !writes_rarely(t)) return;
    const ft_link_transfer *write = &writes.at[writes.count - 1];
    if (write->end_s > step->end_s || step->end_s - write->end_s > AT_ONCE * t->period_s) return;
    const ft_view links = t->study->found.links;
    if (bytes_between(links, write->start_s, step->until_s) < HARDLY_ANY * t->step_bytes &&
        fabs(ft_view_last_byte(links, write->start_s) - write->start_s) < SHORTEST_BREAK * t->period_s)
        step->end_s = write->start_s;
}

static void add_step(const timeline *t, ft_step_span *step, bool first, double wait_s) {
    const double ended_s = first ? step->start_s : step[-1].end_s;
    const double last_s = first ? ended_s : add_brief_eval(t, ended_s, step->active_s);
    if (last_s > ended_s) step->start_s = fmax(step->start_s, last_s);
    double resumes_s = fmax(step->start_s, step->active_s - wait_s);
    double excess_s = resumes_s - last_s, left_over = 0;
    if (excess_s >= SHORTEST_BREAK * t->period_s)
        left_over = bytes_between(t->study->found.links, nextafter(last_s, INFINITY), resumes_s);
    /* A long silence that was not cut out as a break is a straggler's, and stays in its step. */
    bool searched =
        step->start_s > last_s || (excess_s > SHORTEST_BREAK * t->period_s &&
                                   ft_view_has_control_throughout(t->study->found.links, last_s, resumes_s));
    searched |= !first && (stalls(t, last_s, step->active_s, excess_s, &resumes_s) ||
                           saves_briefly(t, last_s, step->active_s, &resumes_s));
    bool halves = left_over > HARDLY_ANY * t->step_bytes && left_over < 1.1 * t->step_bytes &&
                  holds_a_step(t, last_s, step->active_s) && add_inner_break(t, last_s, resumes_s, excess_s);
    if (searched && !halves && add_break(t, last_s, resumes_s, false)) step->start_s = resumes_s;
    end_before_write(t, step);
    excess_s = step->end_s - step->active_s - (t->period_s - wait_s);
    if (!add_inner_break(t, step->active_s, step->end_s, excess_s)) add_brief_inner_write(t, step, excess_s);
    add_training(t, step->end_s, step->bytes);
}

/* A start-up broadcast comes in one burst, or a few. Earlier work that was not cut into steps has many pauses. */
static bool is_one_burst(const ft_study *study, const ft_step_span *first) {
    enum { MAX_PAUSES = 4 };
    const double long_s = study->explanation.cadence.period_s / 4;
    return ft_busy_intervals(study->found.links, -INFINITY, first->active_s, long_s, study->scratch).count <=
           MAX_PAUSES + 1;
}

static void add_start(timeline *t, const ft_step_span *first) {
    ft_study *study = t->study;
    ft_link_transfer before = activity(study->found.links, -INFINITY, first->active_s);
    if (before.start_s >= first->start_s) return;
    /* A capture that began in the middle of a step has traffic from its first moment, and less than a step of it. */
    bool cut_short = first->start_s < 1.2 * t->period_s && before.start_s < t->period_s && before.bytes > 0 &&
                     before.bytes < t->step_bytes;
    if (!cut_short && is_one_burst(study, first)) t->start_bytes = before.bytes;
    add(study, cut_short ? (ft_phase){FT_PHASE_UNKNOWN,
                                      before.start_s,
                                      first->start_s,
                                      before.bytes,
                                      NULL,
                                      {0, "the capture may have begun within a step"}}
                         : (ft_phase){FT_PHASE_INIT,
                                      before.start_s,
                                      first->start_s,
                                      before.bytes,
                                      NULL,
                                      {0.8, "traffic before the first step"}});
}

void ft_study_phases(ft_study *study) {
    const void *mark = study->scratch->last;
    if (study->job.workload == FT_WORKLOAD_TRAINING) {
        ft_step_span *steps = study->spans.at, *last = &steps[study->spans.count - 1];
        const ft_step_span *ordinary = study->explanation.traffic.sample.at;
        timeline t = {study, study->explanation.cadence.period_s,
                      bytes_between(study->found.links, ft_step_from(ordinary), ordinary->until_s), .start_bytes = 0};
        t.writes = ft_find_writes(study, t.step_bytes);
        double wait_s = ft_usual_wait(study->spans, study->scratch);
        count_usual_messages(&t);
        add_start(&t, steps);
        FT_EACH (step, study->spans) add_step(&t, step, step == steps, wait_s);
        double end_s = activity(study->found.links, last->end_s, INFINITY).end_s;
        if (t.writes.count) end_s = fmax(end_s, t.writes.at[t.writes.count - 1].end_s);
        const double last_s = add_brief_eval(&t, last->end_s, INFINITY);
        if (end_s > last_s) add_break(&t, last_s, nextafter(end_s, INFINITY), true);
    }
    ft_sum_up_checkpoints(study);
    ft_arena_release(study->scratch, mark);
}
