/* What is exposed or abnormal on a fabric. docs/audit.md describes each check.
 *
 * An audit owns everything that it hands out, and needs none of its inputs once it is made. Times are seconds after the
 * start of the capture. Accessors give NULL past the end. Sentences can quote host names: see ft_write_text(). */
#ifndef FABTAP_AUDIT_H
#define FABTAP_AUDIT_H

#include <fabtap/analysis.h>
#include <fabtap/load.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    const char *const *expected; /* hosts that jobs are meant to talk to, such as storage */
    size_t expected_count;

    /* Findings that are accepted: each is a key, a check's id, or a shell pattern for keys. See ft_audit_silenced(). */
    const char *const *silenced;
    size_t silenced_count;
} ft_audit_options;

typedef enum { FT_SEVERITY_INFO, FT_SEVERITY_LOW, FT_SEVERITY_MEDIUM, FT_SEVERITY_HIGH } ft_severity;

FT_API const char *ft_severity_name(ft_severity severity);

/* This struct never grows. */
typedef struct {
    const char *src, *dst;
} ft_named_link;

/* A number that does not apply is NAN, and so is an estimate, which then has no reason. */
typedef struct {
    const char *id;       /* of its check */
    const char *key;      /* the id and its subject: the same in a later audit while the same thing is wrong */
    const char *category; /* "channel", "topology", "congestion" or "baseline" */
    ft_severity severity;
    uint32_t job; /* counted from 1; 0 for none */
    const char *title, *evidence, *remedy;
    size_t host_count, link_count;
    const char *const *hosts; /* both lists have the worst first */
    const ft_named_link *links;
    double start_s, end_s;
    double packets, bytes;

    size_t slowed_step_count;
    const size_t *slowed_steps;       /* indexes into the job's steps */
    ft_estimate lost_s;               /* of the job's time */
    ft_estimate throughput_lost;      /* the same as a share of its training in the capture */
    ft_estimate capacity_bits_each_s; /* of a covert channel */
} ft_finding;

typedef enum {
    FT_CHECK_UNKNOWN, /* it found nothing, and could not look everywhere */
    FT_CHECK_CLEAN,
    FT_CHECK_FOUND,
    FT_CHECK_INAPPLICABLE /* the traffic has nothing of the kind that it looks at */
} ft_check_status;

typedef struct {
    const char *id, *category;
    ft_check_status status;
    const char *reason; /* what it could not look at, even if it found something; or why it does not apply; or NULL */
} ft_check;

typedef enum { FT_ANSWER_UNKNOWN, FT_ANSWER_NO, FT_ANSWER_YES } ft_answer;

/* Links that carry the same kind of traffic under the same protection. */
typedef struct {
    uint32_t job;           /* counted from 1; 0 for none */
    const char *traffic;    /* "collectives", "checkpoint", "rendezvous" or "other" */
    const char *carrier;    /* such as "roce" or "gloo" */
    const char *protection; /* such as "none", "tls" or "unknown" */
    ft_answer encryption, authentication, integrity;
    const char *evidence;
    double bytes;
    size_t link_count;
    const ft_named_link *links;
} ft_channel;

typedef struct ft_audit ft_audit;

/* `analysis` is that of `trace`. Without `facts`, the checks that need packets are unknown. `options` may be NULL. */
FT_API ft_status ft_audit_run(const ft_trace *trace, const ft_analysis *analysis, const ft_facts *facts,
                              const ft_audit_options *options, ft_audit **audit, ft_error *err);
FT_API void ft_audit_free(ft_audit *audit);

FT_API const ft_finding *ft_audit_finding(const ft_audit *audit, size_t index); /* worst first */
FT_API const ft_check *ft_audit_check(const ft_audit *audit, size_t index);     /* every check, always */
FT_API const ft_channel *ft_audit_channel(const ft_audit *audit, size_t index);

/* The findings that were silenced, which ft_audit_finding() leaves out. */
FT_API const ft_finding *ft_audit_silenced(const ft_audit *audit, size_t index);

/* The id of each check, in the order of ft_audit_check(). */
FT_API const char *ft_audit_check_id(size_t index);

/* Whether any check of the hosts' traffic that can raise a finding this severe was clean or found something. If none
 * was, the lack of such findings means nothing. */
FT_API bool ft_audit_has_judged(const ft_audit *audit, ft_severity severity);

/* Counts losses, congestion marks and pause frames on each link for the comparisons of an analysis, and puts a change
 * down to the network where losses or pauses came with it. `facts` are those of the analysed input, and may be NULL. */
FT_API ft_status ft_count_link_errors(ft_analysis *analysis, const ft_facts *facts, ft_error *err);

typedef enum { FT_AUDIT_TEXT, FT_AUDIT_JSON } ft_audit_form;

/* `trace` is the one that was audited. */
FT_API ft_status ft_audit_write(const ft_audit *audit, const ft_trace *trace, ft_audit_form form, const ft_sink *sink,
                                ft_error *err);

FT_END_DECLS
#endif
