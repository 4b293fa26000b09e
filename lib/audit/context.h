/* The context that every check receives: the trace and the header facts, indexed by link and by job. */
#ifndef FT_AUDIT_CONTEXT_H
#define FT_AUDIT_CONTEXT_H

#include "base/arena.h"
#include "base/clock.h"
#include "base/stats.h"
#include "base/units.h"
#include "input/facts/facts.h"

#include <fabtap/audit.h>

typedef FT_LIST(uint32_t) ft_audit_numbers;

enum { FT_COARSE_TRANSFER = FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED };

/* Counts of congestion events, with their times in seconds. */
typedef struct {
    double start_s, end_s;
    const ft_signs *signs;
} ft_timed_signs;

typedef FT_LIST(ft_timed_signs) ft_sign_list;

/* The traffic from one host to another. */
typedef struct {
    uint32_t src, dst;
    ft_audit_numbers sent; /* the transfers that hold payload, by start */
    double bytes;          /* of data, without control messages */
    double first_s;        /* of any transfer */
    unsigned flags;        /* of all its transfers together */
    FT_LIST(const ft_usage *) usage;
    ft_sign_list signs; /* by start */
} ft_audit_link;

typedef FT_LIST(const ft_audit_link *) ft_audit_links;

/* Bytes that moved in a span of time. */
typedef struct {
    double start_s, end_s, bytes;
} ft_traffic_span;

typedef FT_LIST(ft_traffic_span) ft_traffic_spans;

typedef struct {
    const ft_job *job;
    uint32_t number;        /* counted from 1 */
    ft_audit_numbers hosts; /* ascending */
    FT_LIST(ft_step) steps;
    double start_s, end_s;
    double host_step_bytes; /* that a host sends to the others, on average */
    ft_audit_links inner, exits, entries;
    ft_traffic_spans busy; /* when data moves between its hosts */
    unsigned blind_spots;
} ft_audit_job;

/* The pause frames of one Ethernet address. */
typedef struct {
    const char *name;
    uint32_t host; /* FT_NONE for a switch, or for a host that sent nothing else */
    ft_sign_list signs;
} ft_pause_sender;

typedef FT_LIST(const ft_audit_job *) ft_audit_jobs;

typedef struct {
    ft_audit_links out, in;
    ft_audit_jobs jobs;
    bool expected;
    const char *name; /* copied into the audit's arena on first use */
} ft_audit_host;

typedef struct {
    ft_audit *audit;
    ft_arena *arena, *scratch; /* for results; and for a check's temporary data */
    const ft_trace *trace;
    const ft_transfer *transfers;
    const ft_facts *facts; /* NULL without packets */
    int64_t origin_ns;
    double quantum_s;    /* every transfer starts on a multiple of this */
    double resolution_s; /* the finest detail that their starts and ends show */

    ft_audit_host *hosts;
    FT_LIST(ft_audit_link) links;
    ft_map links_by_hosts, hosts_by_address, pause_senders_by_address;
    FT_LIST(ft_audit_job) jobs;
    FT_LIST(ft_pause_sender) pause_senders;
    unsigned contents;                 /* 1 << ft_content, for each that a link carries */
    double packets, undecoded_packets; /* as counted by the facts */
    unsigned blind_spots;
    bool has_expected, has_links_without_facts, has_answers_without_link;

    ft_check *check; /* the check that is running */
    bool blind;
} ft_audit_context;

struct ft_audit {
    ft_arena arena;
    FT_LIST(ft_finding) findings, silenced;
    FT_LIST(ft_check) checks;
    FT_LIST(ft_channel) channels;
    size_t job_count;
};

/* The smallest counts that make a finding. */
enum { FT_MIN_SYMBOLS = 24, FT_MIN_CNPS = 10, FT_MIN_MARKS = 20, FT_MIN_NAKS = 5 };

/* `job` is NULL for a check of the whole fabric. */
#define CHECK(name, ...) void ft_check_##name(ft_audit_context *ctx, const ft_audit_job *job);
#include "audit/checks.def"

static inline double ft_audit_seconds(const ft_audit_context *ctx, int64_t time_ns) {
    return ft_seconds_of(time_ns - ctx->origin_ns);
}

static inline ft_traffic_span ft_transfer_span(const ft_audit_context *ctx, uint32_t transfer) {
    const ft_transfer *t = &ctx->transfers[transfer];
    return (ft_traffic_span){ft_audit_seconds(ctx, t->start_ns), ft_audit_seconds(ctx, t->end_ns),
                             (double)(t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes)};
}

static inline bool ft_is_data(const ft_audit_context *ctx, uint32_t transfer) {
    return !(ctx->transfers[transfer].flags & FT_TRANSFER_CONTROL);
}

static inline bool ft_is_rdma_usage(const ft_usage *usage) {
    return usage->content == FT_CONTENT_ROCE || usage->content == FT_CONTENT_INFINIBAND;
}

/* The Kullback-Leibler divergence of two Bernoulli rates, in nats. By Chernoff's bound, the mean of n trials strays
 * from `expected` to `seen` with a probability below e^-(n x this). */
static inline double ft_kl_divergence(double seen, double expected) {
    return seen * log(seen / expected) + (seen < 1 ? (1 - seen) * log((1 - seen) / (1 - expected)) : 0);
}

static inline bool ft_carries(const ft_audit_context *ctx, ft_content content) { return ctx->contents >> content & 1; }

/* index.c. Fills in the hosts, links, jobs and senders of pause frames. */
void ft_audit_index(ft_audit_context *ctx, const ft_analysis *analysis, const ft_audit_options *options);

/* lookup.c */
const char *ft_audit_name(ft_audit_context *ctx, uint32_t host);
/* The name under which a trace and its reports show an address. */
const char *ft_address_name(const ft_facts *facts, ft_family family, const ft_end *end, ft_arena *arena);
uint64_t ft_address_key(unsigned family, const ft_end *end); /* for a map */
/* NULL if `src` sent nothing to `dst`. */
const ft_audit_link *ft_audit_link_of(const ft_audit_context *ctx, uint32_t src, uint32_t dst);
/* A host's index in the job's `hosts`, or FT_NONE. */
uint32_t ft_audit_rank(const ft_audit_job *job, uint32_t host);
/* The host's job that ran nearest to this time. NULL if the host is in no job. */
const ft_audit_job *ft_audit_job_at(const ft_audit_context *ctx, uint32_t host, double time_s);
/* Whether `later` is `job` after a restart: it starts later, and the two share most of their hosts. */
bool ft_is_restart_of(const ft_audit_job *later, const ft_audit_job *job);
double ft_signs_on(const ft_audit_link *link, ft_sign sign);
/* Whether most of the link's data is carried by something other than RDMA, TCP or a tunnel. */
bool ft_has_other_transport(const ft_audit_link *link);
bool ft_uses_collectives(ft_audit_links links);
bool ft_uses_rdma(ft_audit_links links);
/* False for hosts that merely talk to each other, which the analysis also lists as a job. */
bool ft_is_real_job(const ft_audit_job *job);
/* The index of the step that holds this time, or FT_NONE. */
uint32_t ft_audit_step_at(const ft_audit_job *job, double time_s);
/* The link's transfers with payload that start in this span. */
ft_audit_numbers ft_sent_between(const ft_audit_context *ctx, const ft_audit_link *link, double from_s, double to_s);
/* The link's data in this span, with transfers that cross its ends shared out by time. */
double ft_bytes_between(const ft_audit_context *ctx, const ft_audit_link *link, double from_s, double to_s);
/* Appends a span that starts no earlier than the last one. The two are merged if the gap is at most `gap_s`. */
void ft_append_span(ft_traffic_spans *list, ft_traffic_span more, double gap_s, ft_arena *arena);

/* findings.c. How a check reports its result. */
/* Adds a finding for the caller to fill in. The pointer is valid until the next call. `subject` completes the key;
 * NULL stands for the job, or for the fabric. */
ft_finding *ft_new_finding(ft_audit_context *ctx, const ft_audit_job *job, const char *subject, ft_severity severity);
void ft_name_hosts(ft_audit_context *ctx, ft_finding *finding, const uint32_t *hosts, size_t count);
const ft_named_link *ft_name_links(ft_audit_context *ctx, ft_audit_links links);
/* Marks the running check as unknown, for this job or for some of the traffic. The first reason is kept. */
FT_PRINTF(3) void ft_cannot_tell(ft_audit_context *ctx, const ft_audit_job *job, const char *format, ...);
void ft_does_not_apply(ft_audit_context *ctx, const char *reason);
/* "1 link", "2 links" */
const char *ft_counted(ft_audit_context *ctx, double count, const char *noun);
#define FT_SAY(ctx, ...) ft_arena_print((ctx)->arena, __VA_ARGS__)

#endif
