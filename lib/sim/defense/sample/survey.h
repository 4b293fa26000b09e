/* What each link of a job carries, and which links a sample keeps. */
#ifndef FT_SIM_DEFENSE_SAMPLE_SURVEY_H
#define FT_SIM_DEFENSE_SAMPLE_SURVEY_H

#include "sim/defense/plan.h"

/* The traffic of one path. */
typedef struct {
    double bytes;
    double data_bytes;
    double busy_s;        /* in which it carries data */
    double middle_s;      /* the mean time of its data */
    double messages;      /* of data, on the flow that has the most */
    uint16_t frame_bytes; /* of its largest packet */
} ft_path_load;

/* The two paths between a host and its peer, as the host sees them. One of them may be FT_NONE. */
typedef struct {
    uint32_t host, peer;
    uint32_t out, in;
} ft_host_connection;
typedef FT_LIST(ft_host_connection) ft_host_connections;

/* A stage of a pipeline sends activations while its own collective is under way. A shaper queues them behind it. */
typedef struct {
    uint32_t step, host;
    double bytes_ahead;
} ft_clash;

typedef struct {
    const ft_plan *plan;              /* it has paths, and no pieces */
    ft_path_load *loads;              /* by path */
    ft_host_connections *connections; /* by host */
    double slight_bytes;              /* a difference that does not count */
    double slight_s;                  /* likewise, of `middle_s` */
    FT_LIST(ft_clash) clashes;        /* in order of step */
} ft_survey;

/* survey.c */
ft_survey ft_survey_of(const ft_plan *plan);
void ft_find_clashes(ft_survey *survey);
/* The most messages in a step on a path that shows the rounds of its collectives, or 0 if none does. */
double ft_count_rounds(const ft_survey *survey);
/* Whether one path can stand for the other. FT_NONE is like only itself. */
bool ft_paths_alike(const ft_survey *survey, uint32_t a, uint32_t b);

static inline double ft_path_bytes(const ft_survey *survey, uint32_t path) {
    return path == FT_NONE ? 0 : survey->loads[path].bytes;
}

/* The hosts of a sample, and where their paths lead in it. */
typedef struct {
    size_t host_count;   /* 0 if no sample was found */
    bool *is_kept;       /* by host */
    uint32_t *receivers; /* by path; FT_NONE if it is left out */
} ft_host_choice;

/* choose.c. A sample has at most half of the job's hosts. */
ft_host_choice ft_choose_hosts(const ft_survey *survey, size_t min_hosts);

#endif
