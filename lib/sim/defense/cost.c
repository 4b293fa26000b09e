/* Reads the costs off a finished replay. */
#include "sim/defense/replay.h"

#include "base/stats.h"
#include "base/units.h"

#include <stdlib.h>

static double growth(double before, double after) { return before > 0 ? after / before - 1 : NAN; }

/* Tracks by how much the replay lags the capture, over the data that the job has begun to send. */
typedef struct {
    const ft_plan *plan;
    size_t next;
    int64_t was_ns, is_ns;
} lateness;

/* `time_ns` must not go back. */
static double late_s(lateness *l, int64_t time_ns) {
    for (; l->next < l->plan->pieces.count; l->next++) {
        const ft_piece *p = &l->plan->pieces.at[l->next];
        if (p->transfer.start_ns >= time_ns) break;
        if (!ft_is_data(&p->transfer) || p->overlap_class == FT_CLASS_BACKGROUND) continue;
        l->was_ns = ft_later(l->was_ns, p->transfer.end_ns);
        l->is_ns = ft_later(l->is_ns, p->delivered_ns);
    }
    return ft_seconds_of(l->is_ns - l->was_ns);
}

static void measure_period(const ft_plan *plan, ft_defense_cost *cost) {
    cost->period_before_s = cost->period_after_s = NAN;
    if (plan->step_count == 0) {
        const char *reason = plan->job ? plan->job->period_s.reason : "no job is known in the trace";
        cost->period_reason = reason ? reason : "the job's steps cannot be told apart";
        return;
    }
    const size_t cycle = ft_min(plan->cycle_steps, plan->step_count), cycles = plan->step_count / cycle;
    double *before_s = FT_NEW(plan->arena, double, cycles), *after_s = FT_NEW(plan->arena, double, cycles);
    lateness l = {.plan = plan};
    for (size_t i = 0; i < cycles * cycle; i++) {
        const ft_step *step = ft_job_step(plan->job, i);
        double at_start_s = late_s(&l, ft_plan_time_ns(plan, step->start_s));
        before_s[i / cycle] += step->end_s - step->start_s;
        after_s[i / cycle] += step->end_s - step->start_s + late_s(&l, ft_plan_time_ns(plan, step->end_s)) - at_start_s;
    }
    cost->period_before_s = plan->job->period_s.value;
    cost->period_after_s = cost->period_before_s * (ft_median(after_s, cycles) / ft_median(before_s, cycles));
}

/* Under step-time, a step is a whole number of periods. A few late steps leave the median as it is, so the slowdown
 * then comes from the sum of the steps. Breaks and stalls are left out. */
static void measure_ticks(const ft_replay *r, ft_defense_cost *cost) {
    enum { STALLED = 2 /* times the job's period */ };
    const ft_plan *plan = &r->plan;
    const double period_s = ft_seconds_of(plan->ticks.period_ns);
    FT_LIST(double) steps_s = {0};
    double before_s = 0, after_s = 0;
    size_t late = 0;
    const ft_piece *last = NULL;
    FT_EACH (p, plan->pieces) {
        if (p->lead_ns < 0 || (last && p->step <= last->step)) continue;
        const ft_piece *from = last;
        last = p;
        if (!from || p->step != from->step + 1) continue;
        const int64_t leads_ns = p->lead_ns - from->lead_ns;
        const double was_s = ft_seconds_of(p->transfer.start_ns - from->transfer.start_ns + leads_ns),
                     periods = fmax(1, round(ft_seconds_of(p->offered_ns - from->offered_ns + leads_ns) / period_s));
        if (was_s >= STALLED * cost->period_before_s) continue;
        FT_PUSH(plan->arena, steps_s, periods * period_s);
        before_s += was_s;
        after_s += periods * period_s;
        late += periods > 1;
    }
    if (!(before_s > 0)) return;
    cost->period_after_s = ft_median(steps_s.at, steps_s.count);
    cost->slowdown = late ? growth(before_s, after_s) : growth(cost->period_before_s, cost->period_after_s);
    if (late)
        ft_remark(r->notes,
                  "%zu of %zu steps take more than %s and wait for a later tick; an observer can count the periods",
                  late, steps_s.count, ft_show_seconds(period_s).text);
}

static void measure_delay(const ft_plan *plan, ft_defense_cost *cost) {
    double bytes = 0, byte_seconds = 0;
    FT_EACH (p, plan->pieces) {
        if (p->scale == 0) continue;
        double first_s = ft_seconds_of(p->left_ns - p->offered_ns);
        double last_s = ft_seconds_of(p->delivered_ns - p->offered_ns - ft_piece_duration_ns(p));
        bytes += (double)p->transfer.wire_bytes;
        byte_seconds += (double)p->transfer.wire_bytes * (first_s + last_s) / 2;
        cost->delay_max_s = fmax(cost->delay_max_s, fmax(first_s, last_s));
    }
    cost->delay_mean_s = bytes > 0 ? byte_seconds / bytes : 0;
}

typedef struct {
    int64_t time_ns;
    double bytes;
    uint32_t host;
} queue_change;

static int by_time(const void *left, const void *right) {
    const queue_change *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Finds the peak queue. The bytes of a piece that are unsent when the job has handed it over count as queued until
 * the piece is delivered. */
static void measure_queue(const ft_plan *plan, ft_defense_cost *cost) {
    queue_change *changes = FT_NEW(plan->arena, queue_change, 2 * plan->pieces.count);
    size_t count = 0;
    FT_EACH (p, plan->pieces) {
        int64_t whole_ns = p->offered_ns + ft_piece_duration_ns(p);
        if (p->delivered_ns <= whole_ns) continue;
        double left =
            p->left_ns >= whole_ns ? 1 : (double)(p->delivered_ns - whole_ns) / (double)(p->delivered_ns - p->left_ns);
        double bytes = left * (double)p->transfer.wire_bytes;
        changes[count++] = (queue_change){whole_ns, bytes, p->transfer.src};
        changes[count++] = (queue_change){p->delivered_ns, -bytes, p->transfer.src};
    }
    qsort(changes, count, sizeof *changes, by_time);
    double *queued = FT_NEW(plan->arena, double, plan->host_count);
    for (const queue_change *c = changes; c < changes + count; c++)
        cost->peak_queue_bytes = fmax(cost->peak_queue_bytes, queued[c->host] += c->bytes);
}

static void measure_cap(const ft_replay *r, const ft_defend_options *options, ft_defense_cost *cost) {
    const double run_s = ft_seconds_of(r->end_ns);
    cost->longest_run_s = options->longest_run_s > 0 ? options->longest_run_s : 2 * run_s;
    cost->cap_reason = r->wires.reason;
    if (!cost->cap_reason && cost->longest_run_s < run_s)
        cost->cap_reason = "this run outlasts the longest run given; raise --longest-run";
    cost->cap_bits = cost->cap_reason ? NAN : ft_cap_bits(&r->wires, 0, cost->longest_run_s);
}

static void measure_undefended(const ft_plan *plan, ft_defense_cost *cost) {
    FT_EACH (index, plan->left_alone) {
        const ft_transfer *t = &ft_trace_transfers(plan->trace)[*index];
        if (plan->in_job[t->src] != plan->in_job[t->dst]) cost->undefended_bytes += (double)t->wire_bytes;
    }
}

void ft_note_ports(ft_remarks *notes, const char *who, const ft_defense_cost *cost) {
    if (cost->needed_bits_each_s > cost->link_bits_each_s)
        ft_remark(notes, "%s assumes ports of %s, and the trace shows only that they carry %s", who,
                  ft_show_bitrate(cost->needed_bits_each_s).text, ft_show_bitrate(cost->link_bits_each_s).text);
}

/* A chain that adds bytes may ask more of the job's ports than the trace has shown them to carry. */
static void measure_ports(const ft_replay *r, ft_defense_cost *cost) {
    if (r->wire.timetabled || r->end_ns == 0) return;
    const ft_plan *plan = &r->plan;
    double *out = FT_NEW(plan->arena, double, plan->host_count), *in = FT_NEW(plan->arena, double, plan->host_count);
    for (size_t i = 0; i < plan->paths.count; i++) {
        out[plan->paths.at[i].src] += r->wire.path_bytes[i];
        in[plan->paths.at[i].dst] += r->wire.path_bytes[i];
    }
    const double to_rate = 8e9 / (double)r->end_ns;
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->in_job[host])
            cost->needed_bits_each_s = fmax(cost->needed_bits_each_s, to_rate * fmax(out[host], in[host]));
    if (r->sites.of_host)
        cost->site_needed_bits_each_s = to_rate * ft_load_on_a_site_link(plan, &r->sites, r->wire.path_bytes);
    if (cost->link_rate_estimated && r->wire.padded && !r->capacity.shaped) ft_note_ports(r->notes, "the chain", cost);
}

void ft_measure_cost(const ft_replay *r, const ft_defend_options *options) {
    const ft_plan *plan = &r->plan;
    ft_defense_cost *cost = r->cost;
    measure_period(plan, cost);
    measure_delay(plan, cost);
    if (!r->timing_only) measure_queue(plan, cost);
    measure_ports(r, cost);
    measure_cap(r, options, cost);
    measure_undefended(plan, cost);

    int64_t was_ns = 0, is_ns = 0;
    FT_EACH (p, plan->pieces) {
        if (p->overlap_class == FT_CLASS_BACKGROUND || ft_is_acknowledgement(&p->transfer)) continue;
        was_ns = ft_later(was_ns, p->transfer.end_ns);
        is_ns = ft_later(is_ns, p->delivered_ns);
    }
    cost->duration_before_s = ft_seconds_of(was_ns);
    cost->duration_after_s = ft_seconds_of(is_ns);
    cost->slowdown = cost->period_reason ? growth(cost->duration_before_s, cost->duration_after_s)
                                         : growth(cost->period_before_s, cost->period_after_s);
    if (plan->ticks.period_ns) measure_ticks(r, cost);
    cost->slowdown_low = cost->slowdown_high = NAN;

    FT_EACH (path, plan->paths) cost->bytes_before += path->wire_bytes;
    cost->bytes_after = r->wire.bytes;
    cost->bandwidth_overhead = growth(cost->bytes_before, cost->bytes_after);

    double each_hour = options->gpus && options->gpu_hour_cost > 0 ? options->gpus * options->gpu_hour_cost : NAN;
    cost->money_each_hour = each_hour * cost->slowdown;
    cost->money = each_hour * (cost->duration_after_s - cost->duration_before_s) / 3600;
}
