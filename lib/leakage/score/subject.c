/* Picks the job, and takes the measures that defenses are fitted to. */
#include "leakage/score/board.h"

#include "base/clock.h"
#include "base/stats.h"
#include "trace/trace.h"

#include <stdlib.h>

static const ft_transfer *first_after(const ft_trace *trace, double time_s) {
    const int64_t time_ns = ft_trace_totals(trace)->start_ns + ft_ns_of(time_s);
    const ft_transfer *low = ft_trace_transfers(trace);
    for (size_t count = ft_trace_count(trace); count > 0;) {
        const size_t half = count / 2;
        const bool past = low[half].start_ns > time_ns;
        low += past ? 0 : half + 1;
        count = past ? half : count - half - 1;
    }
    return low;
}

ft_transfers ft_step_transfers(const ft_subject *s, const ft_step *step) {
    const ft_transfer *first = first_after(s->trace, step->start_s);
    return (ft_transfers){first, (size_t)(first_after(s->trace, step->end_s) - first)};
}

static int by_link(const void *left, const void *right) {
    const ft_link_load *a = left, *b = right;
    const uint64_t x = ft_pair_key(a->src, a->dst), y = ft_pair_key(b->src, b->dst);
    return (x > y) - (x < y);
}

void ft_sum_loads(ft_link_loads *loads) {
    if (loads->count == 0) return;
    qsort(loads->at, loads->count, sizeof *loads->at, by_link);
    ft_link_load *last = loads->at;
    for (const ft_link_load *load = last + 1; load < loads->at + loads->count; load++) {
        if (by_link(last, load) == 0)
            last->bytes += load->bytes;
        else
            *++last = *load;
    }
    loads->count = (size_t)(last + 1 - loads->at);
}

static void weigh_steps(ft_subject *s, ft_arena *scratch) {
    const double steps = (double)s->job->step_count;
    double *sent = FT_NEW(scratch, double, ft_trace_host_count(s->trace));
    ft_link_loads loads = {0};
    size_t *latest = FT_NEW(scratch, size_t, ft_trace_count(s->trace)); /* by flow: its load, counted from 1 */
    uint64_t packets = 0;
    for (size_t i = 0; i < s->job->step_count; i++) {
        const ft_transfers step = ft_step_transfers(s, ft_job_step(s->job, i));
        FT_EACH (t, step) {
            if (!ft_is_inside(s, t)) continue;
            const ft_link_load link = {t->src, t->dst, 0};
            if (!latest[t->flow] || by_link(&loads.at[latest[t->flow] - 1], &link) != 0) {
                FT_PUSH(scratch, loads, link);
                latest[t->flow] = loads.count;
            }
            loads.at[latest[t->flow] - 1].bytes += (double)t->wire_bytes;
            packets += t->packets;
            if (t->largest_packet > s->frame_bytes) s->frame_bytes = t->largest_packet;
        }
    }
    s->over_rdma = ft_trace_totals(s->trace)->rdma_packets > packets / 2;
    ft_sum_loads(&loads);
    FT_EACH (load, loads) {
        s->step_bytes += load->bytes / steps;
        s->link_step_bytes = fmax(s->link_step_bytes, load->bytes / steps);
        s->host_step_bytes = fmax(s->host_step_bytes, (sent[load->src] += load->bytes) / steps);
    }
}

ft_status ft_subject_of(const ft_trace *trace, const ft_analysis *analysis, uint32_t number, ft_subject *subject,
                        ft_arena *arena, ft_error *err) {
    const size_t jobs = ft_analysis_job_count(analysis);
    if (jobs == 0) return ft_fail(err, FT_ERR_FORMAT, "no job was found in the traffic, so there is nothing to score");
    if (number > jobs) return ft_fail(err, FT_ERR_ARGUMENT, "there is no job %u: the input holds %zu", number, jobs);
    const ft_job *job = ft_analysis_job(analysis, number ? number - 1 : 0);
    if (job->step_count == 0)
        return ft_fail(err, FT_ERR_FORMAT, "a score needs a job with training steps, and this one has none: %s",
                       job->period_s.reason ? job->period_s.reason : "they cannot be told apart");
    bool *is_member = FT_NEW(arena, bool, ft_trace_host_count(trace));
    for (size_t i = 0; i < job->host_count; i++) is_member[ft_trace_find_host(trace, job->hosts[i])] = true;
    *subject =
        (ft_subject){trace, analysis, job, is_member, .period_s = job->period_s.value, .whole_job = job, .copies = 1};
    const struct ft_arena_piece *mark = arena->last;
    weigh_steps(subject, arena);
    ft_arena_release(arena, mark);
    return FT_OK;
}
