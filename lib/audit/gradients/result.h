/* What ft_gradients_read() builds from a recording. */
#ifndef FT_AUDIT_GRADIENTS_RESULT_H
#define FT_AUDIT_GRADIENTS_RESULT_H

#include "audit/gradients/series.h"
#include "audit/gradients/statistics.h"

typedef struct {
    ft_gradient_job job;
    int64_t start_ns;
    ft_gradient_step *steps;
    ft_gradient_worker *workers;
    ft_gradient_rule rules[FT_RULE_COUNT];
    FT_LIST(ft_tampered_hop) tampering;
} ft_gradient_report;

struct ft_gradients {
    ft_arena arena;
    ft_input *input;
    ft_gradient_options options;
    ft_recording recording;
    const char **names; /* of the recording's hosts */
    FT_LIST(ft_gradient_report) reports;
    FT_LIST(const char *) unread;
};

/* The steps of one group, or of several rings that share the work of the same hosts. */
typedef struct {
    const ft_worker_group *group;
    ft_step_cut cut;
    FT_LIST(const ft_worker_group *) rings; /* all of them */
} ft_stepped_job;

/* jobs.c: turns the groups into reports, or into sentences. */
void ft_find_gradient_jobs(ft_gradients *g);

/* channels.c: adds the ring's steps to the job's, if it is one of the job's channels. */
bool ft_join_channel(ft_stepped_job *job, const ft_stepped_job *ring, ft_arena *arena);
/* Whether a stream that belongs to none of the jobs looks like a link of one more channel. */
bool ft_lacks_channel(const ft_recording *r, const ft_stepped_job *job, const ft_stepped_job *jobs, size_t job_count);

/* report.c */
ft_gradient_report ft_report_on(ft_gradients *g, const ft_stepped_job *job);

/* reasons.c: what a flaw means and what to do about it, as the end of a sentence. `shown` is the type that the bits
 * show.
 */
const char *ft_explain_flaw(ft_gradients *g, ft_flaw flaw, ft_dtype shown);
const char *ft_explain_step(ft_gradients *g, const ft_bucket_step *step);
/* Adds a sentence on the hosts of a group. */
void ft_leave_group_unread(ft_gradients *g, const ft_worker_group *group, const char *reason);
/* Adds a sentence on each host that gets the server's weights as a worker does, and is none of the group's. */
void ft_explain_silent_workers(ft_gradients *g, const ft_worker_group *group);
/* Adds sentences on the traffic that belongs to no group. `claimed` has a flag for each loss. */
void ft_explain_the_rest(ft_gradients *g, const bool *claimed);

#endif
