/* Lists a job's collectives. Each has the same place in the bytes of every step. That place is found once, and its
 * times are looked up on request. */
#include "analysis/study.h"

typedef struct {
    ft_process_group *group;
    const ft_fit *fit;
    const ft_explanation *explanation;
    const ft_worker *worker;
} listing;

static ft_operation reduction_of(const ft_layout *layout) {
    return layout->volume[FT_OP_REDUCE_SCATTER] > 0 ? FT_OP_REDUCE_SCATTER : FT_OP_ALL_REDUCE;
}

/* The operation that the layout has between two shares of the profile's bytes. */
static ft_operation operation_between(const ft_fit *fit, double from, double to) {
    const ft_layout *layout = &fit->layout;
    const bool on_one_link = fit->traffic->mixture.share[FT_PATTERN_REVERSE_RING] == 0;
    if (layout->volume[FT_OP_ALL_TO_ALL] == 1) return FT_OP_ALL_TO_ALL;
    if (!layout->calls.count)
        return on_one_link && layout->volume[FT_OP_ALL_GATHER] > 0 ? FT_OP_GATHER_AND_REDUCE : reduction_of(layout);
    double all = 0, in[FT_OP_COUNT] = {0};
    FT_EACH (call, layout->calls) all += call->bytes;
    const double bytes = fit->traffic->profile.bytes, repeats = round(bytes / all), width = (to - from) * repeats;
    const double start = fmod((from - layout->begins_at / bytes + 2) * repeats + width / 2, 1) - width / 2;
    double at = 0;
    FT_EACH (call, layout->calls) {
        in[call->operation] += ft_overlap(start, start + width, at, at + call->bytes / all);
        at += call->bytes / all;
    }
    for (ft_operation op = 0; op < (ft_operation)FT_OP_COUNT; op++)
        if (in[op] > 0.8 * width) return op;
    return FT_OP_GATHER_AND_REDUCE;
}

/* The logical bytes for each byte on a link. `carried` is the share of a member's bytes that the link represents. */
static ft_estimate scale_of(const listing *l, ft_operation operation, double carried, double link_bytes) {
    const ft_mixture *m = &l->group->mixture;
    if (operation == FT_OP_SEND || operation == FT_OP_BROADCAST) return ft_exactly(1);
    if (operation == FT_OP_ALL_TO_ALL) return ft_exactly((double)m->hosts.count);
    const double own = m->member_bytes.value / l->fit->traffic->mixture.member_bytes.value;
    const double pass = own * carried / link_bytes / (operation == FT_OP_ALL_REDUCE ? 2 : 1);
    return ft_buffer_bytes(l->fit, ft_exactly(pass), &l->explanation->nodes);
}

static ft_bursts collectives_in(const ft_profile *profile, bool is_a_row, ft_arena *scratch) {
    const size_t count = profile->row.units;
    if (!is_a_row) return ft_profile_coarsen(profile, ft_chunk_floor(profile, scratch), scratch);
    const ft_bursts bursts = {FT_NEW(scratch, ft_burst, count), count};
    for (size_t i = 0; i < count; i++)
        bursts.at[i] = (ft_burst){profile->bytes * (double)i / (double)count, profile->bytes / (double)count, 0};
    return bursts;
}

/* Adds a slot for each collective on a link. With FT_OP_UNKNOWN, each takes the operation that the layout has at its
 * place. */
static void add_link(const listing *l, const ft_link *link, const ft_profile *known, ft_operation operation,
                     double carried) {
    ft_arena *scratch = l->worker->scratch;
    const ft_step_spans all = l->explanation->traffic.sample;
    const ft_step_spans sample = {all.at, l->fit->traffic->varies == FT_PRESENT ? 1 : all.count};
    const ft_profile profile = known ? *known : ft_link_profile(link, sample, l->worker);
    if (profile.bytes <= 0) return;
    const bool is_a_row = (operation == FT_OP_SEND || l->group->role == FT_ROLE_TENSOR) && profile.row.share >= 0.99;
    if (is_a_row && operation) {
        const size_t count = profile.row.units;
        FT_PUSH(l->worker->arena, l->group->slots,
                (ft_slot){operation, (uint32_t)count, link, 0, 1 / (double)count,
                          scale_of(l, operation, carried, profile.bytes)});
        return;
    }
    const ft_bursts bursts = collectives_in(&profile, is_a_row, scratch);
    FT_EACH (burst, bursts) {
        const double from = burst->position / profile.bytes, to = (burst->position + burst->bytes) / profile.bytes;
        const ft_operation own = operation ? operation : operation_between(l->fit, from, to);
        FT_PUSH(l->worker->arena, l->group->slots,
                (ft_slot){own, 1, link, from, to, scale_of(l, own, carried, profile.bytes)});
    }
}

void ft_list_collectives(ft_process_group *group, const ft_fit *fit, const ft_explanation *explanation,
                         const ft_worker *worker) {
    const listing l = {group, fit, explanation, worker};
    const ft_mixture *m = &group->mixture;
    const ft_pattern main = ft_main_pattern(m);
    if (main >= FT_PATTERN_STAR) {
        FT_EACH (edge, group->graph->edges) add_link(&l, edge->link, NULL, FT_OP_SEND, 1);
        return;
    }
    if (m->sample) add_link(&l, m->sample->link, NULL, FT_OP_ALL_TO_ALL, 1);
    if (m->sample && m->sample == m->lead) return;
    const bool broadcasts = fit->layout.volume[FT_OP_BROADCAST] > 0 && !fit->layout.calls.count;
    const double reverse = m->share[FT_PATTERN_REVERSE_RING];
    if (reverse > 0) add_link(&l, m->back->link, NULL, broadcasts ? FT_OP_BROADCAST : FT_OP_ALL_GATHER, reverse);
    const ft_link *lead = ft_heaviest_link(ft_lead_links(group->graph, m, worker->scratch));
    const bool measured = m->lead && m->lead == fit->traffic->mixture.lead && !m->sample;
    const double carried =
        broadcasts ? fit->layout.volume[FT_OP_ALL_REDUCE] : 1 - reverse - m->share[FT_PATTERN_ALL_TO_ALL];
    add_link(&l, lead, measured ? &fit->traffic->profile : NULL, FT_OP_UNKNOWN, carried);
}

/* The last barrier before a stretch: tiny messages that all pass within a moment, on as many links as there are hosts.
 */
ft_link_transfer ft_last_barrier(ft_view links, size_t host_count, const ft_step_span *stretch) {
    const double moment_s = (stretch->active_s - stretch->start_s) / 100, before_s = stretch->active_s - moment_s;
    double last_s = -INFINITY;
    FT_EACH (link, links) {
        const ft_link_transfers control = ft_transfers_between((*link)->control, -INFINITY, before_s);
        if (control.count) last_s = fmax(last_s, control.at[control.count - 1].end_s);
    }
    ft_link_transfer barrier = {last_s, last_s, 0};
    size_t used = 0;
    FT_EACH (link, links) {
        const ft_link_transfers control = ft_transfers_between((*link)->control, last_s - moment_s, before_s);
        FT_EACH (message, control)
            barrier.start_s = fmin(barrier.start_s, message->start_s), barrier.bytes += message->bytes;
        used += control.count > 0;
    }
    return used + 1 >= host_count ? barrier : (ft_link_transfer){0};
}

/* `link_bytes` is what the slot's link carries in this step. */
static ft_collective collective_in(const ft_step_span *step, const ft_slot *slot, uint32_t repeat, double link_bytes) {
    const double share = slot->to - slot->from, bytes = share * link_bytes;
    const double margin = fmin(share / 50, 0.001), shift = repeat * share;
    ft_collective c = {slot->operation,
                       .start_s = ft_step_transfer_at(step, slot->link, slot->from + shift + margin)->start_s,
                       .end_s = ft_step_transfer_at(step, slot->link, slot->to + shift - margin)->end_s,
                       .bytes = {round(bytes * slot->scale.value), floor(bytes * slot->scale.low),
                                 ceil(bytes * slot->scale.high), NULL}};
    c.bus_bytes_each_s = c.end_s > c.start_s ? bytes / (c.end_s - c.start_s) : NAN;
    return c;
}

/* The slots were placed in the steps as they were first cut, and the reported steps may begin elsewhere in the cycle.
 * So a collective is looked up in the first cut, and belongs to the reported step in which it starts. */
void ft_job_collectives(const ft_job *job, size_t step, void (*visit)(void *context, const ft_collective *),
                        void *context) {
    const ft_study *study = (const ft_study *)job;
    if (step >= ft_max(1, job->step_count)) return;
    const ft_step_spans cuts = study->explanation.cadence.steps;
    const ft_step_span *span = job->step_count ? &study->spans.at[step] : study->explanation.traffic.sample.at;
    const size_t first = FT_FIRST_AT_LEAST(cuts.at, cuts.count, end_s, span->active_s);
    if (study->barrier.bytes > 0)
        visit(context,
              &(ft_collective){FT_OP_BARRIER, 0, study->barrier.start_s, study->barrier.end_s, {0, 0, 0, NULL}, NAN});
    FT_EACH (group, study->groups) {
        for (const ft_step_span *cut = cuts.at + first; cut < cuts.at + cuts.count && cut->active_s <= span->end_s;
             cut++) {
            FT_EACH (slot, group->slots) {
                const double link_bytes = ft_step_bytes(cut, slot->link);
                for (uint32_t repeat = 0; repeat < slot->repeats && link_bytes > 0 && slot->to > slot->from; repeat++) {
                    ft_collective c = collective_in(cut, slot, repeat, link_bytes);
                    c.group = (size_t)(group - study->groups.at);
                    if (c.start_s >= ft_step_from(span) && c.start_s < span->until_s) visit(context, &c);
                }
            }
        }
    }
}
