/* Finds the slow stage of a pipeline. All stages wait for that one, so each is timed by how long it holds the first
 * micro-batch of a step, which meets no queue. */
#include "analysis/timeline/lateness.h"

/* A share of a link's bytes in a step. A pipeline with no more than this in flight is empty. */
static const double NEARLY_EMPTY = 0.002;

/* A share of the time that the second stage holds a micro-batch. A shorter gap lies within one message. */
static const double WITHIN_MESSAGE = 0.05;

/* The share of a link's bytes in a step that counts as all its micro-batches. */
static const double ALL_BATCHES = 0.99;

/* A send was queued behind another transfer if it starts within this share of that transfer's length from its end. */
static const double BACK_TO_BACK = 0.01;

/* Healthy hosts differ by this share in the time that the same work takes. */
static const double SAME_PACE = 0.05;

typedef struct {
    const ft_graph *graph;
    ft_host_list stages;
    double *stays_s; /* by step, then stage; NAN where the traffic does not show it */
} pipeline;

/* A job with the links from each of its hosts, in the order of `study->found.hosts`. */
typedef struct {
    const ft_study *study;
    ft_view *outgoing;
} senders;

static senders senders_of(const ft_study *study) {
    const senders s = {study, FT_NEW(study->scratch, ft_view, study->found.hosts.count)};
    FT_EACH (link, study->found.links) {
        ft_view *view = &s.outgoing[ft_host_index(study->found.hosts, (*link)->src)];
        FT_PUSH(study->scratch, *view, *link);
    }
    return s;
}

static ft_view links_from(senders s, uint32_t host) { return s.outgoing[ft_host_index(s.study->found.hosts, host)]; }

struct ft_pipelines {
    FT_LIST(pipeline) all;
    size_t stages;
    double *usual_s; /* by stage: in the quicker steps, where there is no replica to compare with */
};

static ft_edges edges_from(const ft_graph *graph, uint32_t host) {
    return graph->out[ft_host_index(graph->hosts, host)];
}

static const ft_edge *edge_between(const ft_graph *graph, uint32_t from, uint32_t to) {
    const ft_edges edges = edges_from(graph, from);
    FT_EACH (edge, edges)
        if (edge->link->dst == to) return edge;
    return NULL;
}

/* Whether a transfer passes together with one in the other direction. Outside a full pipeline, that is the all-reduce
 * of the embedding that the first and the last stage share, and no micro-batch. */
static bool is_exchange(const ft_link_transfer *send, const ft_link *back) {
    const double length_s = send->end_s - send->start_s;
    const size_t next = ft_transfers_find(back->data, send->start_s);
    return (next < back->data.count && back->data.at[next].start_s < send->start_s + length_s / 2) ||
           (next && back->data.at[next - 1].end_s > send->start_s + length_s / 2);
}

static double exchanged_bytes(const ft_edge *edge, double from_s, double to_s) {
    const ft_link_transfers sends = ft_transfers_between(edge->link->data, from_s, to_s);
    double bytes = 0;
    FT_EACH (send, sends) bytes += is_exchange(send, edge->reverse->link) ? send->bytes : 0;
    return bytes;
}

/* The first micro-batch of a step, which may have been cut anywhere. It leaves the first stage when all earlier ones
 * have come back, so it is the send with the least in flight before it. Of several such sends, it is the one after the
 * longest pause. */
static const ft_link_transfer *first_send(const ft_edge *edge, double from_s, double to_s) {
    const ft_link *link = edge->link, *back = edge->reverse->link;
    const ft_link_transfers sends = ft_transfers_between(link->data, from_s, to_s);
    const ft_link_transfer *first = NULL;
    double least = INFINITY, longest_s = 0;
    size_t returned = 0;
    FT_EACH (send, sends) {
        if (is_exchange(send, back)) continue;
        returned = ft_transfers_seek(back->data, returned, send->start_s);
        const double in_flight = ft_bytes_before(link, (size_t)(send - link->data.at)) / edge->bytes -
                                 ft_bytes_before(back, returned) / edge->reverse->bytes;
        const double pause_s = send > link->data.at ? send->start_s - send[-1].end_s : INFINITY;
        if (in_flight < least - NEARLY_EMPTY || (in_flight < least + NEARLY_EMPTY && pause_s > longest_s))
            first = send, least = in_flight, longest_s = pause_s;
    }
    return first;
}

/* Whether a send waited at its NIC for another link, such as the gradients', and long enough to distort `stay_s`. Its
 * time then does not show when the stage had finished computing. */
static bool was_queued(senders s, const ft_link *link, double start_s, double stay_s) {
    const ft_view links = links_from(s, link->src);
    FT_EACH (other, links) {
        const size_t next = *other == link ? 0 : ft_transfers_find((*other)->data, start_s);
        if (!next) continue;
        const ft_link_transfer *ahead = &(*other)->data.at[next - 1];
        const double length_s = ahead->end_s - ahead->start_s;
        if (length_s > SAME_PACE * stay_s && fabs(start_s - ahead->end_s) < BACK_TO_BACK * length_s) return true;
    }
    return false;
}

static double stay_until(senders s, const ft_link *link, double from_s, double left_s) {
    return was_queued(s, link, left_s, left_s - from_s) ? NAN : left_s - from_s;
}

/* Nothing shows when the first stage began, but it goes straight on to the second micro-batch. */
static double time_to_second_send(senders s, const ft_link *link, const ft_link_transfer *first, double gap_s,
                                  double to_s) {
    for (const ft_link_transfer *send = first + 1; send < link->data.at + link->data.count && send->start_s < to_s;
         send++)
        if (send->start_s - send[-1].end_s > gap_s)
            return was_queued(s, link, first->start_s, send->start_s - first->start_s)
                       ? NAN
                       : stay_until(s, link, first->start_s, send->start_s);
    return NAN;
}

/* The time that the last stage takes to answer the first micro-batch, or to pass it round again. Under GPipe it first
 * receives all the others, at a speed that is not its own, so the gap between its first two answers is used instead. */
static double time_to_answer(senders s, const ft_graph *graph, const ft_edge *in, double entered_s, double gap_s,
                             double limit_s) {
    const ft_edges edges = graph->out[in->dst];
    double left_s = INFINITY;
    const ft_link *out = NULL;
    FT_EACH (edge, edges) {
        const double start_s = ft_next_start(edge->link->data, entered_s);
        if (start_s < left_s) left_s = start_s, out = edge->link;
    }
    if (!out || left_s > limit_s) return NAN;
    const double batches_bytes = in->bytes - exchanged_bytes(in, left_s, limit_s);
    const bool only_one = ft_transfers_between(in->link->data, entered_s, left_s).count == 1;
    if (only_one || ft_link_bytes(in->link, entered_s, left_s) < ALL_BATCHES * batches_bytes)
        return stay_until(s, out, entered_s, left_s);
    const ft_link *back = in->reverse->link;
    const size_t answer = ft_transfers_find(back->data, left_s);
    return answer < back->data.count ? time_to_second_send(s, back, &back->data.at[answer], gap_s, limit_s) : NAN;
}

/* Two hosts that only exchange are replicas, even if the job was taken for one long pipeline. */
static bool carries_micro_batches(const ft_edge *hop, const ft_step_span *step) {
    const double from_s = ft_step_from(step);
    return exchanged_bytes(hop, from_s, step->until_s) < ALL_BATCHES * ft_link_bytes(hop->link, from_s, step->until_s);
}

/* `hops` lead from each stage to the next. */
static void time_step(senders s, const ft_graph *graph, const ft_edge **hops, const ft_step_span *step,
                      double *stays_s) {
    const size_t last = graph->hosts.count - 1;
    for (size_t k = 1; k < last; k++)
        if (!carries_micro_batches(hops[k], step)) return;
    const ft_link_transfer *first = first_send(hops[0], ft_step_from(step), step->until_s);
    if (!first) return;
    const double limit_s = first->start_s + step->end_s - step->start_s;
    double entered_s = first->start_s, second_s = first->end_s - first->start_s;
    for (size_t k = 1; k < last; k++) {
        const double left_s = ft_next_start(hops[k]->link->data, entered_s);
        if (left_s > limit_s) return;
        stays_s[k] = stay_until(s, hops[k]->link, entered_s, left_s);
        if (k == 1) second_s = left_s - entered_s;
        entered_s = left_s;
    }
    const double gap_s = WITHIN_MESSAGE * second_s;
    stays_s[last] = time_to_answer(s, graph, hops[last - 1], entered_s, gap_s, limit_s);
    /* Once a gradient is back, the first stage has other work. */
    const double answered_s = ft_next_start(hops[0]->reverse->link->data, first->start_s);
    stays_s[0] = time_to_second_send(s, hops[0]->link, first, isnan(stays_s[1]) ? gap_s : WITHIN_MESSAGE * stays_s[1],
                                     fmin(limit_s, answered_s));
}

static pipeline time_stages(senders s, const ft_graph *graph, ft_host_list order) {
    const ft_study *study = s.study;
    const size_t stages = order.count, count = study->spans.count;
    const ft_edge **hops = FT_ROOM(study->scratch, const ft_edge *, stages);
    double *stays_s = FT_ROOM(study->scratch, double, stages *count);
    bool whole = true;
    for (size_t k = 0; whole && k + 1 < stages; k++) {
        hops[k] = edge_between(graph, order.at[k], order.at[k + 1]);
        whole = hops[k] && hops[k]->reverse && hops[k]->bytes > 0 && hops[k]->reverse->bytes > 0;
    }
    for (size_t i = 0; i < stages * count; i++) stays_s[i] = NAN;
    for (size_t i = 0; whole && i < count; i++) time_step(s, graph, hops, &study->spans.at[i], &stays_s[i * stages]);
    return (pipeline){graph, order, stays_s};
}

static ft_host_list reversed(ft_host_list hosts, ft_arena *arena) {
    uint32_t *back = FT_ROOM(arena, uint32_t, hosts.count);
    for (size_t k = 0; k < hosts.count; k++) back[k] = hosts.at[hosts.count - 1 - k];
    return (ft_host_list){back, hosts.count};
}

/* The bytes that `to` sends to any host while it holds the first micro-batch from `from`, over all steps. */
static double bytes_sent_while_holding(senders s, const ft_graph *graph, uint32_t from, uint32_t to) {
    const ft_edge *hop = edge_between(graph, from, to);
    if (!hop || !hop->reverse) return 0;
    const ft_view outgoing = links_from(s, to);
    double bytes = 0;
    FT_EACH (step, s.study->spans) {
        const ft_link_transfer *first = first_send(hop, ft_step_from(step), step->until_s);
        if (!first) continue;
        const ft_link_transfers answers = ft_transfers_between(hop->reverse->link->data, first->start_s, INFINITY);
        size_t answer = 0;
        while (answer < answers.count && is_exchange(&answers.at[answer], hop->link)) answer++;
        if (answer == answers.count) continue;
        FT_EACH (link, outgoing) bytes += ft_link_bytes(*link, first->start_s, answers.at[answer].start_s);
    }
    return bytes;
}

/* Bytes hardly tell the two ends of a pipeline apart. But the first micro-batch goes forward faster than any gradient
 * comes back. Two stages have none between them to show that. There, the first stage is the one that reduces its
 * gradients before it answers. */
static pipeline time_pipeline(senders s, const ft_process_group *group) {
    const ft_study *study = s.study;
    const ft_host_list given = group->mixture.hosts;
    const size_t stages = given.count;
    if (stages == 2) {
        const bool backward = bytes_sent_while_holding(s, group->graph, given.at[0], given.at[1]) >
                              bytes_sent_while_holding(s, group->graph, given.at[1], given.at[0]);
        return time_stages(s, group->graph, backward ? reversed(given, study->scratch) : given);
    }
    const pipeline there = time_stages(s, group->graph, given),
                   back = time_stages(s, group->graph, reversed(given, study->scratch));
    size_t faster_back = 0;
    for (size_t i = 0; i < study->spans.count; i++) {
        double longer_s = 0;
        for (size_t k = 1; k + 1 < stages; k++) {
            const double more_s = there.stays_s[i * stages + k] - back.stays_s[i * stages + k];
            longer_s += isnan(more_s) ? 0 : more_s;
        }
        faster_back += longer_s > 0;
    }
    return 2 * faster_back > study->spans.count ? back : there;
}

static double *quicker_stays(const ft_study *study, const ft_pipelines *p) {
    double *usual_s = FT_ROOM(study->scratch, double, p->stages);
    double *known_s = FT_ROOM(study->scratch, double, study->spans.count);
    for (size_t k = 0; k < p->stages; k++) {
        size_t known = 0;
        for (size_t i = 0; i < study->spans.count; i++) {
            known_s[known] = p->all.at[0].stays_s[i * p->stages + k];
            known += isnan(known_s[known]) ? 0 : 1;
        }
        usual_s[k] = ft_quantile(known_s, known, 0.2);
    }
    return usual_s;
}

/* Replicas of a stage share their gradients. So all pipelines are turned to begin in the data-parallel group in which
 * most of them begin. */
static void align_pipelines(senders s, size_t rail, ft_pipelines *p) {
    const ft_study *study = s.study;
    const ft_host_list hosts = study->found.hosts;
    size_t *group_of = FT_NEW(study->scratch, size_t, hosts.count); /* counts from 1 */
    size_t *votes = FT_NEW(study->scratch, size_t, study->groups.count + 1), first = 0;
    for (size_t i = 0; i < study->groups.count; i++) {
        const ft_process_group *group = &study->groups.at[i];
        if (group->rail != rail || group->role == FT_ROLE_PIPELINE) continue;
        FT_EACH (host, group->graph->hosts) group_of[ft_host_index(hosts, *host)] = i + 1;
    }
    FT_EACH (line, p->all) {
        const size_t group = group_of[ft_host_index(hosts, line->stages.at[0])];
        if (++votes[group] > votes[first]) first = group;
    }
    FT_EACH (line, p->all)
        if (first && group_of[ft_host_index(hosts, line->stages.at[p->stages - 1])] == first)
            *line = time_stages(s, line->graph, reversed(line->stages, study->scratch));
}

const ft_pipelines *ft_time_pipelines(const ft_study *study, size_t rail) {
    ft_pipelines *p = FT_NEW(study->scratch, ft_pipelines, 1);
    p->stages = study->best->pp;
    if (p->stages < 2) return p;
    const senders s = senders_of(study);
    FT_EACH (group, study->groups) {
        if (group->rail != rail || group->role != FT_ROLE_PIPELINE) continue;
        if (group->mixture.hosts.count != p->stages || group->graph->hosts.count != p->stages) continue;
        const pipeline timed = time_pipeline(s, group);
        FT_PUSH(study->scratch, p->all, timed);
    }
    if (p->all.count > 1) align_pipelines(s, rail, p);
    if (p->all.count && study->best->dp <= 1) p->usual_s = quicker_stays(study, p);
    return p;
}

/* Stages differ in their work, so each is compared with its replicas. A slow stage is assumed to be as slow with every
 * micro-batch, up to the length of the step. */
void ft_compare_stages(const ft_study *study, const ft_pipelines *p, size_t step, ft_waits waits, double *room) {
    const double batches = fmax(1, study->parallelism.micro_batches);
    const double step_s = study->spans.at[step].end_s - study->spans.at[step].start_s;
    for (size_t k = 0; p->all.count && k < p->stages; k++) {
        size_t known = 0;
        FT_EACH (line, p->all) {
            room[known] = line->stays_s[step * p->stages + k];
            known += isnan(room[known]) ? 0 : 1;
        }
        if (!known) continue;
        ft_sort(room, known);
        const double usual_s = p->usual_s ? p->usual_s[k] : room[(known - 1) / 2];
        const double passes = k + 1 < p->stages ? 3 : 1; /* the last stage may have been timed going backward too */
        FT_EACH (line, p->all) {
            const double stay_s = line->stays_s[step * p->stages + k];
            if (stay_s > (1 + SAME_PACE) * usual_s)
                ft_add_wait(waits, line->stages.at[k], (1 - usual_s / stay_s) * fmin(step_s, passes * batches * stay_s),
                            INFINITY);
        }
    }
}
