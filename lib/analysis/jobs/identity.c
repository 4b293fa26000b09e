#include "analysis/jobs/identity.h"

#include "base/clock.h"
#include "trace/inventory.h"
#include "trace/trace.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef FT_LIST(uint32_t) numbers;

static int by_number(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void sort(numbers list) {
    if (list.count) qsort(list.at, list.count, sizeof *list.at, by_number);
}

/* The share of the span in which the listed job ran. A trace that starts near 1970 has no dates to compare. */
static double share_of_time(const ft_inventory_job *job, int64_t origin_ns, ft_range span_s) {
    if (origin_ns < FT_NS_PER_S * 86400 * 365) return 1;
    const double start_s = ft_seconds_of(job->start_ns) - ft_seconds_of(origin_ns) - 1;
    const double end_s = ft_seconds_of(job->end_ns) - ft_seconds_of(origin_ns) + 1; /* Slurm gives whole seconds */
    if (span_s.high <= span_s.low) return start_s <= span_s.low && span_s.low <= end_s;
    return (fmin(end_s, span_s.high) - fmax(start_s, span_s.low)) / (span_s.high - span_s.low);
}

/* The trace's start if its dates are in local time, as Grafana and nfdump write them without saying so. */
static int64_t local_origin_ns(const ft_trace *trace) {
    const int64_t origin_ns = trace->totals.start_ns;
    struct tm date;
    if (!trace->inventory->input_lacks_zone || !gmtime_r(&(time_t){origin_ns / FT_NS_PER_S}, &date)) return origin_ns;
    date.tm_isdst = -1;
    return mktime(&date) * FT_NS_PER_S + origin_ns % FT_NS_PER_S;
}

/* The listed job that has most of these nodes for most of the time, and the fewest other nodes. NULL if there is none,
 * or if two of different names fit equally, as when they share their nodes. Where the trace's time zone is in doubt,
 * the job must fit in both. */
static const ft_inventory_job *best_job(const ft_trace *trace, numbers nodes, size_t unlisted, ft_range span_s,
                                        ft_arena *scratch) {
    static const double MIN_SHARE_OF_NODES = 0.8, MIN_SHARE_OF_TIME = 0.5;
    const ft_inventory *inventory = trace->inventory;
    const int64_t local_ns = local_origin_ns(trace);
    numbers votes = {0};
    FT_EACH (node, nodes)
        FT_EACH (job, inventory->nodes.at[*node].jobs) FT_PUSH(scratch, votes, *job);
    sort(votes);
    const ft_inventory_job *best = NULL;
    double best_fit = 0;
    bool is_tied = false;
    for (size_t first = 0, end = 0; first < votes.count; first = end) {
        while (end < votes.count && votes.at[end] == votes.at[first]) end++;
        const ft_inventory_job *job = &inventory->jobs.at[votes.at[first]];
        const double shared = (double)(end - first), found = (double)(nodes.count + unlisted);
        const double time_share =
            fmin(share_of_time(job, trace->totals.start_ns, span_s), share_of_time(job, local_ns, span_s));
        if (shared < MIN_SHARE_OF_NODES * found || time_share <= MIN_SHARE_OF_TIME) continue;
        const double fit = shared / (found + job->node_count - shared);
        if (best && fit == best_fit) is_tied |= strcmp(job->name, best->name) != 0;
        if (fit > best_fit) best = job, best_fit = fit, is_tied = false;
    }
    return is_tied ? NULL : best;
}

static const char *if_same(const char *a, const char *b) { return a && b && strcmp(a, b) == 0 ? a : NULL; }

/* What all the nodes have in common. */
static ft_known common_to(const ft_known *a, const ft_known *b) {
    return (ft_known){if_same(a->dtype, b->dtype), if_same(a->tenant, b->tenant),
                      a->gpus_per_node == b->gpus_per_node ? a->gpus_per_node : 0, a->rails == b->rails ? a->rails : 0,
                      a->world_size == b->world_size ? a->world_size : 0};
}

static const ft_analysis_options *options_with(const ft_known *known, const ft_analysis_options *general,
                                               ft_arena *arena) {
    ft_analysis_options *options = FT_COPY(arena, general, 1);
    for (ft_dtype dtype = FT_DTYPE_FP32; known->dtype && dtype <= FT_DTYPE_FP8; dtype++)
        if (strcmp(known->dtype, ft_dtype_name(dtype)) == 0) options->dtype = dtype;
    if (known->gpus_per_node) options->gpus_per_node = known->gpus_per_node;
    if (known->rails) options->rails = known->rails;
    if (known->world_size) options->world_size = known->world_size;
    return options;
}

/* What the inventory says of a job's hosts. */
typedef struct {
    numbers nodes;   /* each once */
    size_t unlisted; /* hosts that it does not have */
    ft_known known;  /* of them all */
    size_t seen_nics, most_seen_nics;
    bool seen_by_address;
} host_survey;

static host_survey survey(const ft_trace *trace, ft_job_sighting seen, ft_arena *scratch) {
    const ft_inventory *inventory = trace->inventory;
    host_survey s = {0};
    for (size_t i = 0; i < seen.hosts.count; i++) {
        const ft_inventory_node *node = ft_inventory_node_of(inventory, ft_trace_host_name(trace, seen.hosts.at[i]));
        ft_known own = node ? node->known : (ft_known){0};
        if (node) ft_known_complete(&own, &inventory->nodes.at[node->short_node].known);
        s.known = i ? common_to(&s.known, &own) : own;
        s.seen_nics += node ? ft_max(1, node->seen_nics) : 1;
        s.unlisted += !node;
        if (!node) continue;
        FT_PUSH(scratch, s.nodes, node->short_node);
        s.most_seen_nics = ft_max(s.most_seen_nics, node->seen_nics);
        s.seen_by_address |= node->seen_by_address;
    }
    sort(s.nodes);
    size_t kept = 0;
    FT_EACH (node, s.nodes)
        if (!kept || *node != s.nodes.at[kept - 1]) s.nodes.at[kept++] = *node;
    s.nodes.count = kept;
    return s;
}

static const char *copy(const char *text, ft_arena *arena) { return text ? ft_arena_print(arena, "%s", text) : NULL; }

void ft_identify_job(ft_study *study, const ft_analysis *analysis, const ft_trace *trace, ft_job_sighting seen,
                     const ft_worker *worker) {
    if (!trace->inventory) return;
    const void *mark = worker->scratch->last;
    const host_survey hosts = survey(trace, seen, worker->scratch);
    const ft_inventory_job *listed = best_job(trace, hosts.nodes, hosts.unlisted, seen.span_s, worker->scratch);
    ft_known known = listed ? listed->known : (ft_known){0};
    ft_known_complete(&known, &hosts.known);
    ft_arena_release(worker->scratch, mark);
    if (!hosts.nodes.count) return;

    ft_job *job = &study->job;
    job->name = copy(listed ? listed->name : NULL, worker->arena);
    job->tenant = copy(known.tenant, worker->arena);
    if (seen.hosts_are_gpus) {
        known = (ft_known){.dtype = known.dtype}; /* the rest describes the traffic between nodes */
        job->node_count = hosts.nodes.count + hosts.unlisted;
    } else {
        const size_t seen_nics = seen.port_count ? seen.port_count : hosts.most_seen_nics > 1 ? hosts.seen_nics : 0;
        job->node_count = seen.hosts.count;
        job->nic_count = ft_max(seen_nics, known.rails * seen.hosts.count);
    }
    if (!analysis->is_operators) return;
    study->setting.options = options_with(&known, study->setting.options, worker->arena);
    /* A host that came with a name may stand for any number of NICs, unless the inventory accounts for them. */
    if (hosts.most_seen_nics > 1 || (hosts.seen_by_address && (known.rails || study->setting.nics_per_host > 1)))
        study->setting.nics_per_host = (double)hosts.most_seen_nics;
}
