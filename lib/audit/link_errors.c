/* Counts losses, congestion marks and pause frames on each link of a job, before and after a change of its step time.
 * These come from packet headers, which the analysis never sees. */
#include "analysis/timeline/causes.h"
#include "audit/context.h"
#include "base/cursor.h"

#include <stdlib.h>

enum { MAX_LISTED = 64, MIN_EVENTS = 8 };

/* A count has risen if its rate grew by this factor, with odds of chance below e^-MIN_NATS, and if there is one event
 * for every few steps. */
static const double MIN_RISE = 3, MIN_NATS = 9, MIN_EVENTS_EACH_STEP = 0.2;

/* Losses are unknown where more than this share of a job's bytes would not show them. */
static const double MAX_HIDDEN = 0.5;

typedef struct {
    ft_analysis *analysis;
    const ft_facts *facts;
    ft_arena *scratch;
    bool has_pauses;

    /* For the job at hand. Each map stores a rank plus 1, so that FT_NONE is stored as 0. */
    const ft_job *job;
    ft_map ranks_by_address, senders_by_mac;
    uint32_t *senders; /* the rank that sends from each Ethernet address; FT_NONE if several do */
    ft_map rows_by_link;
} counter;

static uint32_t intern(const counter *n, ft_map *map, uint64_t key, size_t fresh) {
    const uint32_t found = ft_map_intern(map, key, (uint32_t)fresh);
    if (found == FT_NONE) ft_arena_require(n->scratch, NULL);
    return found;
}

static int by_name(const void *name, const void *host) { return strverscmp(name, *(const char *const *)host); }

static uint32_t rank_at(counter *n, unsigned family, const ft_end *end) {
    const uint32_t known = ft_map_get(&n->ranks_by_address, ft_address_key(family, end));
    if (known != FT_NONE) return known - 1;
    const char *const *host = bsearch(ft_address_name(n->facts, family, end, n->scratch), n->job->hosts,
                                      n->job->host_count, sizeof *host, by_name);
    return intern(n, &n->ranks_by_address, ft_address_key(family, end), host ? (size_t)(host - n->job->hosts) + 1 : 0) -
           1;
}

/* Notes each host's Ethernet address. Returns why losses on the job's links would not show, or NULL. */
static const char *survey_links(counter *n) {
    double bytes = 0, unnumbered = 0, sampled = 0;
    n->senders = FT_NEW(n->scratch, uint32_t, n->facts->usage_count);
    for (const ft_usage *u = n->facts->usage; u && u < n->facts->usage + n->facts->usage_count; u++) {
        const uint32_t src = rank_at(n, u->ends.family, &u->ends.src);
        if (ft_be64(u->mac)) {
            const size_t fresh = n->senders_by_mac.count, at = intern(n, &n->senders_by_mac, ft_be64(u->mac), fresh);
            n->senders[at] = at == fresh || n->senders[at] == src ? src : FT_NONE;
        }
        if (src == FT_NONE || rank_at(n, u->ends.family, &u->ends.dst) == FT_NONE) continue;
        bytes += (double)u->payload_bytes;
        sampled += u->sampled ? (double)u->payload_bytes : 0;
        unnumbered += u->traits & FT_TRAIT_NUMBERED ? 0 : (double)u->payload_bytes;
    }
    if (bytes == 0) return "the input holds no packet headers of this job";
    if (n->facts->overflow_ns) return "the capture is past the limit on facts about packets";
    if (sampled > MAX_HIDDEN * bytes) return "samples do not show losses";
    return unnumbered > MAX_HIDDEN * bytes ? "the job's packets show no sequence numbers, as inside a tunnel" : NULL;
}

typedef FT_LIST(ft_link_errors) error_rows;

/* NULL if the signs are not the job's. A pause frame from an address that is no host's is a switch's, and may stop any
 * job. */
static ft_link_errors *row_for(counter *n, const ft_signs *signs, error_rows *rows) {
    const ft_ends *ends = &signs->ends;
    ft_link_errors fresh = {0};
    uint64_t key;
    if (signs->count[FT_SIGN_PAUSES]) {
        const uint32_t at = ft_map_get(&n->senders_by_mac, key = ft_be64(ends->src.address));
        if (at != FT_NONE && n->senders[at] == FT_NONE) return NULL;
        fresh.dst = at == FT_NONE ? NULL : n->job->hosts[n->senders[at]];
        key = key >> 16 | UINT64_C(1) << 63;
    } else {
        const uint32_t src = rank_at(n, ends->family, &ends->src), dst = rank_at(n, ends->family, &ends->dst);
        if (src == FT_NONE || dst == FT_NONE) return NULL;
        fresh = (ft_link_errors){.src = n->job->hosts[src], .dst = n->job->hosts[dst]};
        key = ft_pair_key(src, dst);
    }
    const uint32_t at = intern(n, &n->rows_by_link, key, rows->count);
    if (at < rows->count) return &rows->at[at];
    if (!fresh.dst) fresh.dst = ft_address_name(n->facts, FT_FAMILY_MAC, &ends->src, &n->analysis->arena);
    FT_PUSH(n->scratch, *rows, fresh);
    return &rows->at[at];
}

/* RDMA's receiver reports a loss with a NAK, and the retransmission that follows is the same loss. */
static ft_error_counts counts_of(const ft_signs *signs) {
    const uint32_t *count = signs->count;
    return (ft_error_counts){ft_max(count[FT_SIGN_LOSSES], count[FT_SIGN_NAKS]), count[FT_SIGN_RETRIES],
                             count[FT_SIGN_MARKS], count[FT_SIGN_CNPS], count[FT_SIGN_PAUSES]};
}

static error_rows count_errors(counter *n, const ft_comparison *c) {
    const int64_t origin_ns = ft_ns_of(c->time_unix_s - c->time_s.value);
    error_rows rows = {0};
    ft_map_clear(&n->rows_by_link);
    for (const ft_signs *signs = n->facts->signs; signs && signs < n->facts->signs + n->facts->signs_count; signs++) {
        const double time_s = ft_seconds_of(signs->first_ns / 2 + signs->last_ns / 2 - origin_ns);
        const bool before = time_s > c->before.start_s && time_s <= c->before.end_s;
        const ft_error_counts more = counts_of(signs);
        if (!(before || (time_s > c->after.start_s && time_s <= c->after.end_s)) ||
            more.losses + more.retransmissions + more.marks + more.cnps + more.pauses == 0)
            continue;
        ft_link_errors *row = row_for(n, signs, &rows);
        if (!row) continue;
        ft_error_counts *sum = before ? &row->before : &row->after;
        *sum = (ft_error_counts){sum->losses + more.losses, sum->retransmissions + more.retransmissions,
                                 sum->marks + more.marks, sum->cnps + more.cnps, sum->pauses + more.pauses};
    }
    return rows;
}

/* The events in each slow step beyond those in a fast one, or 0 if that could be chance. */
static double rise_of(const ft_comparison *c, uint64_t before, uint64_t after) {
    const bool slower = c->change_s.value >= 0;
    const double slow = (double)(slower ? after : before), fast = (double)(slower ? before : after),
                 slow_steps = (double)(slower ? c->after : c->before).step_count,
                 fast_steps = (double)(slower ? c->before : c->after).step_count;
    if (slow < fmax(MIN_EVENTS, MIN_EVENTS_EACH_STEP * slow_steps) ||
        slow / slow_steps < MIN_RISE * fast / fast_steps ||
        (slow + fast) * ft_kl_divergence(slow / (slow + fast), slow_steps / (slow_steps + fast_steps)) < MIN_NATS)
        return 0;
    return slow / slow_steps - fast / fast_steps;
}

/* Losses and pauses can stop a link outright. Marks only slow it. */
static double halting_rise(const ft_comparison *c, const ft_link_errors *row) {
    return rise_of(c, row->before.losses, row->after.losses) + rise_of(c, row->before.pauses, row->after.pauses);
}

/* A link that waits for a timeout, or is paused, is as silent as one whose host computes. */
static void revise_cause(ft_comparison *c, ft_arena *arena) {
    if (c->cause == FT_CAUSE_NETWORK) return;
    ft_set_cause_unknown(c, "losses or pause frames keep a link as silent as computing does");
    ft_step_run *slow = c->change_s.value > 0 ? &c->after : &c->before;
    slow->network_s = slow->compute_s = c->network_change_s;
    c->cause = FT_CAUSE_NETWORK;
    c->evidence = ft_arena_print(arena, "losses or pause frames %s when the step time did",
                                 c->change_s.value > 0 ? "rose" : "fell");
    c->host_count = 0;
}

static void add_errors(counter *n, ft_comparison *c) {
    const error_rows rows = count_errors(n, c);
    ft_ranked *order = FT_NEW(n->scratch, ft_ranked, rows.count);
    bool halted = false;
    for (uint32_t i = 0; i < rows.count; i++) {
        ft_link_errors *row = &rows.at[i];
        const double halting = halting_rise(c, row),
                     marking = fmax(rise_of(c, row->before.marks, row->after.marks),
                                    rise_of(c, row->before.cnps, row->after.cnps)),
                     all = (double)(row->before.losses + row->after.losses + row->before.pauses + row->after.pauses);
        row->changed = halting + marking > 0;
        halted |= halting > 0;
        /* Three tiers that do not overlap: losses or pauses rose, only marks rose, and nothing rose. */
        order[i] = (ft_ranked){halting > 0 ? 1 + halting : marking > 0 ? marking / (1 + marking) : -1 / (1 + all), i};
    }
    ft_rank(order, rows.count);
    c->error_count = ft_min(rows.count, MAX_LISTED);
    ft_link_errors *listed = FT_NEW(&n->analysis->arena, ft_link_errors, c->error_count);
    for (size_t i = 0; i < c->error_count; i++) listed[i] = rows.at[order[i].index];
    c->errors = listed;
    c->errors_reason = NULL;
    c->pauses_seen = n->has_pauses;
    if (halted && c->changed) revise_cause(c, &n->analysis->arena);
}

static void clear_maps(counter *n) {
    ft_map_clear(&n->ranks_by_address);
    ft_map_clear(&n->senders_by_mac);
    ft_map_clear(&n->rows_by_link);
}

static ft_status count_all(void *context, ft_arena *scratch, ft_error *err) {
    (void)err;
    counter *n = context;
    n->scratch = scratch;
    n->analysis->arena.escape = scratch->escape;
    for (size_t i = 0; i < n->facts->signs_count; i++) n->has_pauses |= n->facts->signs[i].count[FT_SIGN_PAUSES] > 0;
    FT_EACH (study, n->analysis->jobs) {
        if (!(*study)->comparisons.count) continue;
        const void *mark = scratch->last;
        n->job = &(*study)->job;
        const char *hidden = survey_links(n);
        FT_EACH (c, (*study)->comparisons) {
            if (!c->before.step_count) continue;
            if (hidden)
                c->errors_reason = hidden;
            else
                add_errors(n, c);
        }
        clear_maps(n);
        ft_arena_release(scratch, mark);
    }
    return FT_OK;
}

ft_status ft_count_link_errors(ft_analysis *analysis, const ft_facts *facts, ft_error *err) {
    if (!facts) return FT_OK;
    counter n = {analysis, .facts = facts};
    const ft_status status = ft_with_scratch(count_all, &n, err);
    analysis->arena.escape = NULL;
    clear_maps(&n);
    return status;
}
