/* Picks the transfers that a defense covers, and turns them into pieces. */
#include "sim/defense/plan.h"

#include "base/stats.h"
#include "sim/defense/packets.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SLICES = 16, ETHERNET_FRAME_BYTES = 1514 };

int64_t ft_plan_time_ns(const ft_plan *plan, double time_s) {
    return ft_trace_totals(plan->trace)->start_ns - plan->origin_ns + ft_ns_of(time_s);
}

uint32_t ft_plan_add_path(ft_plan *plan, uint32_t src, uint32_t dst) {
    ft_traffic_kind traffic_kind = plan->in_job[src] && plan->in_job[dst] ? FT_TRAFFIC_OTHER : FT_TRAFFIC_OUTSIDE;
    FT_PUSH(plan->arena, plan->paths,
            (ft_path){.src = src, .dst = dst, .reverse = FT_NONE, .traffic_kind = traffic_kind});
    return (uint32_t)plan->paths.count - 1;
}

/* Without a job, every host that sends or receives data counts as a member. */
static void find_members(ft_plan *plan) {
    const ft_trace *trace = plan->trace;
    plan->in_job = FT_NEW(plan->arena, bool, plan->host_count);
    for (size_t i = 0; plan->job && i < plan->job->host_count; i++) {
        uint32_t host = ft_trace_find_host(trace, plan->job->hosts[i]);
        if (host != FT_NONE) plan->in_job[host] = true;
    }
    for (const ft_transfer *t = trace->transfers; !plan->job && t && t < trace->transfers + trace->count; t++)
        if (ft_is_data(t)) plan->in_job[t->src] = plan->in_job[t->dst] = true;
}

/* Paths are looked up by their pair of hosts, because a trace that a program built may reuse a flow number. */
typedef struct {
    uint64_t key;
    bool has_data, has_acknowledgements;
    uint32_t path;
} pair;

typedef FT_LIST(pair) pair_list;

static int by_key(const void *left, const void *right) {
    const pair *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static pair *find_pair(pair_list pairs, uint32_t src, uint32_t dst) {
    if (!pairs.at) return NULL;
    return bsearch(&(pair){.key = ft_pair_key(src, dst)}, pairs.at, pairs.count, sizeof(pair), by_key);
}

static pair_list list_pairs(const ft_plan *plan) {
    const ft_trace *trace = plan->trace;
    pair_list pairs = {0};
    size_t *latest = FT_NEW(plan->arena, size_t, plan->flow_count); /* by flow: its last pair, counted from 1 */
    for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++) {
        uint64_t key = ft_pair_key(t->src, t->dst);
        if (!pairs.at || !latest[t->flow] || pairs.at[latest[t->flow] - 1].key != key) {
            FT_PUSH(plan->arena, pairs, (pair){.key = key, .path = FT_NONE});
            latest[t->flow] = pairs.count;
        }
        pairs.at[latest[t->flow] - 1].has_data |= ft_is_data(t);
        pairs.at[latest[t->flow] - 1].has_acknowledgements |= ft_is_acknowledgement(t);
    }
    if (!pairs.at) return pairs;
    qsort(pairs.at, pairs.count, sizeof(pair), by_key);
    pair *last = pairs.at;
    FT_EACH (p, pairs) {
        if (p->key != last->key) *++last = *p;
        last->has_data |= p->has_data;
        last->has_acknowledgements |= p->has_acknowledgements;
    }
    pairs.count = (size_t)(last - pairs.at) + 1;
    return pairs;
}

/* Marks the hosts that may be ranks of the job although they exchange no data with it. A capture of some ports shows
 * the distant ranks only by their idle connections to those ports. A host that is seen to talk to every member is in
 * full view, so it is a service and not a rank. */
static const bool *find_possible_ranks(const ft_plan *plan, pair_list pairs) {
    bool *may_be_rank = FT_NEW(plan->arena, bool, plan->host_count);
    size_t *member_peers = FT_NEW(plan->arena, size_t, plan->host_count), members = 0;
    for (uint32_t host = 0; host < plan->host_count; host++) members += plan->in_job[host];
    FT_EACH (p, pairs) {
        const uint32_t src = (uint32_t)(p->key >> 32), dst = (uint32_t)p->key;
        const pair *back = find_pair(pairs, dst, src);
        if (!back || plan->in_job[src] || !plan->in_job[dst]) continue;
        member_peers[src]++;
        may_be_rank[src] |= p->has_acknowledgements || back->has_acknowledgements;
    }
    for (uint32_t host = 0; host < plan->host_count; host++) may_be_rank[host] &= member_peers[host] < members;
    return may_be_rank;
}

/* Adds a path for each pair of a member and another member or a possible rank, whatever they exchange, and for each
 * other host that exchanges data with a member. */
static void find_paths(ft_plan *plan, pair_list pairs) {
    const bool *may_be_rank = find_possible_ranks(plan, pairs);
    FT_EACH (p, pairs) {
        uint32_t src = (uint32_t)(p->key >> 32), dst = (uint32_t)p->key;
        const pair *back = find_pair(pairs, dst, src);
        int members = plan->in_job[src] + plan->in_job[dst];
        const bool one_will_do = p->has_data || (back && back->has_data) || may_be_rank[src] || may_be_rank[dst];
        if (src == dst || members < (one_will_do ? 1 : 2)) continue;
        p->path = ft_plan_add_path(plan, src, dst);
        plan->paths.at[p->path].has_data = p->has_data;
        if (!back || back->path == FT_NONE) continue;
        plan->paths.at[p->path].reverse = back->path;
        plan->paths.at[back->path].reverse = p->path;
    }
}

static ft_traffic_kind traffic_kind_of(const char *role) {
    static const char *const ROLES[] = {[FT_TRAFFIC_GRADIENTS] = "data",
                                        [FT_TRAFFIC_SERVER] = "parameter-server",
                                        [FT_TRAFFIC_SHARDS] = "shard",
                                        [FT_TRAFFIC_ACTIVATIONS] = "pipeline"};
    for (ft_traffic_kind traffic_kind = FT_TRAFFIC_GRADIENTS; traffic_kind < FT_COUNT(ROLES); traffic_kind++)
        if (strcmp(role, ROLES[traffic_kind]) == 0) return traffic_kind;
    return strcmp(role, "tensor") == 0 || strcmp(role, "expert") == 0 ? FT_TRAFFIC_TENSORS : FT_TRAFFIC_OTHER;
}

/* Whether the "data" group exchanges shards. A sharded job has a separate "shard" group only if it also has
 * replicas. */
static bool shards_among_replicas(const ft_job *job) {
    const ft_group *group;
    for (size_t g = 0; (group = ft_job_group(job, g)); g++)
        if (traffic_kind_of(group->role) == FT_TRAFFIC_SHARDS) return false;
    return job->parallelism->zero_stage > 0 || job->parallelism->strategy == FT_STRATEGY_SHARDED_DATA;
}

/* Where groups share a pair of hosts, the heaviest group decides the kind of its traffic. */
static void find_traffic_kind(ft_plan *plan) {
    size_t *seen_in = FT_NEW(plan->arena, size_t, plan->host_count); /* the latest group, counted from 1 */
    double *heaviest = FT_NEW(plan->arena, double, plan->paths.count);
    const bool sharded = shards_among_replicas(plan->job);
    const ft_group *group;
    for (size_t g = 1; (group = ft_job_group(plan->job, g - 1)); g++) {
        ft_traffic_kind traffic_kind = traffic_kind_of(group->role);
        if (traffic_kind == FT_TRAFFIC_GRADIENTS && sharded) traffic_kind = FT_TRAFFIC_SHARDS;
        for (size_t i = 0; i < group->host_count; i++) {
            uint32_t host = ft_trace_find_host(plan->trace, group->hosts[i]);
            if (host != FT_NONE) seen_in[host] = g;
        }
        for (size_t i = 0; i < plan->paths.count; i++) {
            ft_path *path = &plan->paths.at[i];
            if (seen_in[path->src] != g || seen_in[path->dst] != g || group->step_bytes < heaviest[i]) continue;
            path->traffic_kind = traffic_kind;
            path->group = (uint32_t)g;
            heaviest[i] = group->step_bytes;
        }
    }
}

static int by_hosts(const void *left, const void *right) {
    const ft_path *a = left, *b = right;
    const uint64_t x = ft_pair_key(a->src, a->dst), y = ft_pair_key(b->src, b->dst);
    return (x > y) - (x < y);
}

uint32_t ft_plan_path_of(const ft_plan *plan, const ft_transfer *t) {
    if (plan->paths.count == 0) return FT_NONE;
    uint32_t *latest = &plan->latest_paths[t->flow];
    const ft_path key = {.src = t->src, .dst = t->dst}, *path = &plan->paths.at[*latest];
    if (by_hosts(&key, path) != 0) path = bsearch(&key, plan->paths.at, plan->paths.count, sizeof key, by_hosts);
    return path ? *latest = (uint32_t)(path - plan->paths.at) : FT_NONE;
}

/* Marks the long transfers that share a port with one that starts later. They are sliced, because a queue takes each
 * piece whole. */
static bool *find_contended(const ft_plan *plan) {
    const ft_trace *trace = plan->trace;
    bool *contended = FT_NEW(plan->arena, bool, trace->count);
    int64_t(*starts_ns)[2] = ft_arena_take(plan->arena, 2 * (size_t)plan->host_count, sizeof *starts_ns);
    for (size_t i = trace->count; i-- > 0;) {
        const ft_transfer *t = &trace->transfers[i];
        if (!ft_is_data(t)) continue;
        const size_t ports[] = {t->src, (size_t)plan->host_count + t->dst};
        for (size_t side = 0; side < FT_COUNT(ports); side++) {
            int64_t *next_ns = starts_ns[ports[side]]; /* the port's next two distinct starts; 0 for none */
            if (next_ns[0] != t->start_ns) next_ns[1] = next_ns[0];
            next_ns[0] = t->start_ns;
            contended[i] |= next_ns[1] && next_ns[1] < t->end_ns - FT_NS_PER_MS;
        }
    }
    return contended;
}

static uint32_t count_slices(const ft_plan *plan, const ft_transfer *t, bool contended) {
    if (!contended) return 1;
    size_t slices = ft_min(MAX_SLICES, (size_t)((t->end_ns - t->start_ns) / plan->slice_ns));
    return (uint32_t)ft_max(1, ft_min(slices, t->packets ? t->packets : t->wire_bytes));
}

static void add_piece(ft_plan *plan, ft_transfer t, uint32_t path, bool last_slice) {
    t.start_ns -= plan->origin_ns;
    t.end_ns -= plan->origin_ns;
    plan->duration_ns = ft_later(plan->duration_ns, t.end_ns);
    plan->paths.at[path].wire_bytes += (double)t.wire_bytes;
    if (ft_is_data(&t) && t.largest_packet > plan->mtu_bytes) plan->mtu_bytes = t.largest_packet;

    /* A sender fills every packet of a message but the last. A table's row is a message. */
    bool ends = last_slice && (!ft_is_data(&t) || t.packets == 0 || t.full_packets < t.packets);
    plan->pieces.at[plan->pieces.count] = (ft_piece){.transfer = t,
                                                     .path = path,
                                                     .previous = FT_NONE,
                                                     .step = FT_NONE,
                                                     .ends_message = ends,
                                                     .scale = 1,
                                                     .lead_ns = -1};
    plan->pieces.count++;
}

typedef struct {
    ft_plan *plan;
    const bool *contended;
    ft_event_queue later; /* the next slice of each transfer that has begun; an item is the transfer and the slice */
    bool out_of_memory;
} cutter;

static void add_slice(cutter *c, size_t index, uint32_t slice) {
    const ft_transfer *t = &c->plan->trace->transfers[index];
    const uint32_t slices = count_slices(c->plan, t, c->contended[index]), next = slice + 1;
    add_piece(c->plan, ft_slice(t, slice, slices), ft_plan_path_of(c->plan, t), next == slices);
    if (next < slices)
        c->out_of_memory |=
            !ft_event_queue_push(&c->later, ft_slice(t, next, slices).start_ns, index * MAX_SLICES + next);
}

static void add_slices_until(cutter *c, int64_t time_ns) {
    while (c->later.count && c->later.heap->time_ns <= time_ns) {
        const uint64_t item = ft_event_queue_pop(&c->later).item;
        add_slice(c, item / MAX_SLICES, item % MAX_SLICES);
    }
}

size_t ft_plan_cut(ft_plan *plan, double max_pieces) {
    const ft_trace *trace = plan->trace;
    cutter c = {.plan = plan, .contended = find_contended(plan)};
    size_t pieces = 0;
    for (size_t i = 0; i < trace->count; i++) {
        if (ft_plan_path_of(plan, &trace->transfers[i]) == FT_NONE)
            FT_PUSH(plan->arena, plan->left_alone, i);
        else
            pieces += count_slices(plan, &trace->transfers[i], c.contended[i]);
    }
    if ((double)pieces > max_pieces) return pieces;
    plan->pieces.at = FT_ROOM(plan->arena, ft_piece, pieces);
    for (size_t i = 0; i < trace->count; i++) {
        const ft_transfer *t = &trace->transfers[i];
        if (ft_plan_path_of(plan, t) == FT_NONE) continue;
        if (plan->pieces.count == 0) plan->origin_ns = t->start_ns;
        add_slices_until(&c, t->start_ns);
        add_slice(&c, i, 0);
    }
    add_slices_until(&c, INT64_MAX);
    ft_event_queue_clear(&c.later);
    if (c.out_of_memory) ft_arena_require(plan->arena, NULL);
    if (plan->mtu_bytes < FT_MIN_FRAME_BYTES) plan->mtu_bytes = ETHERNET_FRAME_BYTES;
    return pieces;
}

static size_t count_flows(const ft_trace *trace) {
    size_t count = 0;
    for (size_t i = 0; i < trace->count; i++) count = ft_max(count, (size_t)trace->transfers[i].flow + 1);
    return count;
}

ft_plan ft_plan_of(const ft_trace *trace, const ft_job *job, ft_arena *arena) {
    ft_plan plan = {.arena = arena,
                    .trace = trace,
                    .job = job,
                    .host_count = ft_trace_host_count(trace),
                    .flow_count = count_flows(trace),
                    .reaction_ns = FT_NS_PER_MS,
                    .slice_ns = ft_later(trace->totals.grain_ns, FT_NS_PER_MS),
                    .cycle_steps = 1};
    plan.latest_paths = FT_NEW(arena, uint32_t, plan.flow_count);
    find_members(&plan);
    if (trace->count) find_paths(&plan, list_pairs(&plan));
    if (job) find_traffic_kind(&plan);
    if (job && job->period_s.value > 0) {
        plan.step_count = job->step_count;
        plan.reaction_ns = ft_ns_of(fmin(job->period_s.value / 100, FT_NS_PER_MS / 1e9));
    }
    return plan;
}
