/* An audit under way, as its checks see it: the trace and the facts, sorted by link and by job. */
#ifndef FT_AUDIT_INQUIRY_H
#define FT_AUDIT_INQUIRY_H

#include "base/arena.h"
#include "base/clock.h"
#include "base/stats.h"
#include "base/units.h"
#include "input/facts/facts.h"

#include <fabtap/audit.h>

typedef FT_LIST(uint32_t) ft_audit_numbers;

enum { FT_COARSE_TRANSFER = FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED };

/* Signs, with their times as seconds. */
typedef struct {
    double start_s, end_s;
    const ft_signs *signs;
} ft_timed_signs;

typedef FT_LIST(ft_timed_signs) ft_sign_list;

/* All that one host sent to another. */
typedef struct {
    uint32_t src, dst;
    ft_audit_numbers sent; /* the transfers that hold payload, by start */
    double bytes;          /* in those that are not control traffic */
    double first_s;        /* of any transfer */
    unsigned flags;        /* of all its transfers together */
    FT_LIST(const ft_usage *) usage;
    ft_sign_list signs; /* by start */
} ft_audit_link;

typedef FT_LIST(const ft_audit_link *) ft_audit_links;

/* A stretch of traffic. */
typedef struct {
    double start_s, end_s, bytes;
} ft_stretch;

typedef FT_LIST(ft_stretch) ft_stretches;

typedef struct {
    const ft_job *job;
    uint32_t number;        /* counted from 1 */
    ft_audit_numbers hosts; /* ascending */
    FT_LIST(ft_step) steps;
    double start_s, end_s;
    double host_step_bytes; /* that a host sends to the others, on average */
    ft_audit_links inner, exits, entries;
    ft_stretches busy; /* when data moves between its hosts */
    unsigned blind_spots;
} ft_audit_job;

/* The pause frames of one Ethernet address. */
typedef struct {
    const char *name;
    uint32_t host; /* FT_NONE for a switch, or for a host that sent nothing else */
    ft_sign_list signs;
} ft_pauser;

typedef FT_LIST(const ft_audit_job *) ft_audit_jobs;

typedef struct {
    ft_audit_links out, in;
    ft_audit_jobs jobs;
    bool expected;
    const char *name; /* in the audit's own memory, once it has been asked for */
} ft_audit_host;

typedef struct {
    ft_audit *audit;
    ft_arena *arena, *scratch; /* the audit's own; and one that each check may use freely */
    const ft_trace *trace;
    const ft_transfer *transfers;
    const ft_facts *facts; /* NULL without packets */
    int64_t origin_ns;
    double tick_s;       /* that all transfers start on a multiple of */
    double resolution_s; /* the finest detail that their starts and ends show */

    ft_audit_host *hosts;
    FT_LIST(ft_audit_link) links;
    ft_map links_by_hosts, hosts_by_address, pausers_by_address;
    FT_LIST(ft_audit_job) jobs;
    FT_LIST(ft_pauser) pausers;
    unsigned contents;                 /* 1 << ft_content, for each that a link carries */
    double packets, undecoded_packets; /* that the facts tell of */
    unsigned blind_spots;
    bool has_expected, has_links_without_facts, has_answers_without_link;

    ft_check *check; /* under way */
    bool blind;
} ft_inquiry;

struct ft_audit {
    ft_arena arena;
    FT_LIST(ft_finding) findings;
    FT_LIST(ft_check) checks;
    FT_LIST(ft_channel) channels;
    size_t job_count;
};

/* The least that makes a finding. */
enum { FT_MIN_SYMBOLS = 24, FT_MIN_CNPS = 10, FT_MIN_MARKS = 20, FT_MIN_NAKS = 5 };

/* `job` is NULL for a check of the whole fabric. */
#define CHECK(name, ...) void ft_check_##name(ft_inquiry *q, const ft_audit_job *job);
#include "audit/checks.def"

static inline double ft_audit_seconds(const ft_inquiry *q, int64_t time_ns) {
    return ft_seconds_of(time_ns - q->origin_ns);
}

static inline ft_stretch ft_stretch_of(const ft_inquiry *q, uint32_t transfer) {
    const ft_transfer *t = &q->transfers[transfer];
    return (ft_stretch){ft_audit_seconds(q, t->start_ns), ft_audit_seconds(q, t->end_ns),
                        (double)(t->flags & FT_TRANSFER_PADDED ? t->wire_bytes : t->payload_bytes)};
}

static inline bool ft_is_data(const ft_inquiry *q, uint32_t transfer) {
    return !(q->transfers[transfer].flags & FT_TRANSFER_CONTROL);
}

static inline bool ft_is_rdma_usage(const ft_usage *usage) {
    return usage->content == FT_CONTENT_ROCE || usage->content == FT_CONTENT_INFINIBAND;
}

/* Of one share from another, in nats. A mean of n independent shares strays that far with odds below e^-(n x this). */
static inline double ft_divergence(double seen, double expected) {
    return seen * log(seen / expected) + (seen < 1 ? (1 - seen) * log((1 - seen) / (1 - expected)) : 0);
}

static inline bool ft_carries(const ft_inquiry *q, ft_content content) { return q->contents >> content & 1; }

/* index.c. Fills in the hosts, links, jobs and pausers. */
void ft_inquiry_index(ft_inquiry *q, const ft_analysis *analysis, const ft_audit_options *options);

/* lookup.c */
const char *ft_audit_name(ft_inquiry *q, uint32_t host);
/* The name that an address goes by, in the scratch arena. */
const char *ft_audit_address(ft_inquiry *q, ft_family family, const ft_end *end);
/* NULL if nothing went that way. */
const ft_audit_link *ft_audit_link_of(const ft_inquiry *q, uint32_t src, uint32_t dst);
/* A host's index in the job's `hosts`, or FT_NONE. */
uint32_t ft_audit_place(const ft_audit_job *job, uint32_t host);
/* Of the host's jobs, the one nearest to that time. NULL if it has none. */
const ft_audit_job *ft_audit_job_at(const ft_inquiry *q, uint32_t host, double time_s);
/* Whether `later` is the same job after a restart: each has most of its hosts in the other. */
bool ft_goes_on_with(const ft_audit_job *later, const ft_audit_job *job);
double ft_signs_on(const ft_audit_link *link, ft_sign sign);
/* Whether most of its data goes by neither RDMA nor TCP, nor in a tunnel. */
bool ft_has_other_transport(const ft_audit_link *link);
bool ft_speaks_collectives(ft_audit_links links);
bool ft_speaks_rdma(ft_audit_links links);
/* The analysis also lists hosts that merely talk to each other. */
bool ft_is_real_job(const ft_audit_job *job);
/* The index of the step that holds this time, or FT_NONE. */
uint32_t ft_audit_step_at(const ft_audit_job *job, double time_s);
/* The link's transfers with payload that start in this span. */
ft_audit_numbers ft_sent_between(const ft_inquiry *q, const ft_audit_link *link, double from_s, double to_s);
/* The link's data in this span, with transfers that cross its ends shared out by time. */
double ft_bytes_between(const ft_inquiry *q, const ft_audit_link *link, double from_s, double to_s);
/* Adds a stretch that starts no earlier than the last, and joins it to that one if it is within `gap_s`. */
void ft_stretches_add(ft_stretches *list, ft_stretch more, double gap_s, ft_arena *arena);

/* verdict.c. What a check says. */
/* A finding to fill in, valid until the next. `subject` completes its key; NULL stands for the job, or the fabric. */
ft_finding *ft_find(ft_inquiry *q, const ft_audit_job *job, const char *subject, ft_severity severity);
void ft_name_hosts(ft_inquiry *q, ft_finding *finding, const uint32_t *hosts, size_t count);
const ft_named_link *ft_name_links(ft_inquiry *q, ft_audit_links links);
/* The check could not be made, for this job or for some of the traffic. The first reason stays. */
FT_PRINTF(3) void ft_cannot_tell(ft_inquiry *q, const ft_audit_job *job, const char *format, ...);
void ft_does_not_apply(ft_inquiry *q, const char *reason);
/* "1 link", "2 links" */
const char *ft_counted(ft_inquiry *q, double count, const char *noun);
#define FT_SAY(q, ...) ft_arena_print((q)->arena, __VA_ARGS__)

#endif
