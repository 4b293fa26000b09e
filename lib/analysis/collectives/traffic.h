/* All that is measured of one process group, under one explanation of its bytes. Schemes read nothing else. */
#ifndef FT_ANALYSIS_COLLECTIVES_TRAFFIC_H
#define FT_ANALYSIS_COLLECTIVES_TRAFFIC_H

#include "analysis/collectives/patterns.h"

/* How the steps follow one another. */
typedef enum { FT_ARRIVALS_STEADY, FT_ARRIVALS_RANDOM, FT_ARRIVALS_NONE, FT_ARRIVALS_COUNT } ft_arrivals;

/* Whether the traffic has a trait, or cannot show it. */
typedef enum { FT_UNSEEN, FT_ABSENT, FT_PRESENT } ft_presence;

/* The measurements that all groups of a job share. */
typedef struct {
    ft_view links;        /* all between its hosts */
    ft_step_spans steps;  /* without steps or requests, one stretch of traffic */
    ft_step_spans sample; /* a few of `steps` */
    ft_arrivals arrivals;
    bool by_time;      /* the steps were cut by the rate alone */
    double lost_share; /* of the bytes, which the capture missed and sequence numbers put back */
    size_t joined;     /* how many similar cycles were joined into each step, or 0 */
} ft_job_traffic;

typedef struct {
    ft_mixture mixture;
    double ranks; /* the hosts seen */
    ft_arrivals arrivals;
    ft_profile profile;   /* of all but the all-to-all */
    ft_profile exchanges; /* of the all-to-all in one step, if there is one */
    ft_profile closing;   /* of the link that closes a chain, if there is one */
    size_t repeats;       /* of one uneven sequence within the step */
    size_t sequences;     /* the same, where other traffic may lie between them; 0 for fewer than four */
    bool layered;         /* without steps: each burst is like the last, though their size changes now and then */
    double error;         /* the share by which the bytes may be off */
    unsigned flags;       /* the FT_TRANSFER_ flags of its data */
    bool blurred;         /* counters, samples or loss hide the sizes of collectives */

    ft_presence handshakes; /* the receiver asks for each message with 48 bytes, as Gloo's does */
    ft_presence fast;       /* its bursts go at 25 Gbit/s or more */
    ft_presence varies;     /* the bytes differ from step to step */

    /* Where there is a reverse ring. */
    double interleaved;     /* the share of the ring's bytes that pass while the reverse ring is at work */
    double reverse_silence; /* the reverse ring's longest silence, over the ring's */
    size_t reverse_repeats; /* the number of equal parts that make up the reverse ring's bytes, or 0 */
    double handover;        /* the time from the reverse ring's last bytes to the ring's first, over that of the step */

    double broadcast_bytes; /* that every host but one received before the first step; 0 if there was none */
} ft_traffic;

typedef FT_LIST(ft_traffic) ft_traffics;

/* One for each mixture that explains the group. */
ft_traffics ft_measure_group(const ft_graph *group, const ft_job_traffic *job, const ft_worker *worker);

/* The links whose sum shows a mixture's sequence of collectives. */
ft_view ft_lead_links(const ft_graph *group, const ft_mixture *mixture, ft_arena *arena);

ft_arrivals ft_arrivals_of(ft_step_spans steps, double lost_share, ft_arena *scratch);

#endif
