/* The profile of a step: the pauses that recur at the same byte of every step, and the bursts between them. */
#ifndef FT_ANALYSIS_COLLECTIVES_PROFILE_H
#define FT_ANALYSIS_COLLECTIVES_PROFILE_H

#include "analysis/collectives/synchrony.h"

/* No library sends more of a collective in one piece than 1 MiB and a header. */
#define FT_LARGEST_CHUNK 1.1e6

typedef struct {
    double position; /* the bytes of the step before it */
    double bytes;
    double wait_s; /* the median pause before it, less the time of the frames; for the first, the pause between steps */
} ft_burst;

typedef FT_LIST(ft_burst) ft_bursts;

/* A row: bursts of one size, or of whole multiples of it where some ran together. */
typedef struct {
    double unit_bytes;
    size_t units;    /* 0 if there is no row */
    double share;    /* of the step's bytes */
    double complete; /* the share of the units that have a pause of their own */
    double scale_s;  /* shorter pauses lie within a unit */
} ft_row;

typedef struct {
    ft_bursts bursts; /* at least one */
    double bytes;
    double slack;     /* the bytes by which a position may be off */
    double quiet;     /* the share of all waiting that the longest pause holds; NAN if polls hide it */
    double idle;      /* the share of the step that is waiting */
    double sharpness; /* the share of the other waiting that recurs at the same byte; 0 for counters and samples */
    double noise_s;   /* pauses this long also come by chance, or between chunks */
    double common_unit_bytes; /* every burst is a whole multiple of it; 0 if there is no such size */
    ft_row row;
} ft_profile;

typedef struct {
    ft_view links;         /* the profile is of their sum */
    const ft_link *masked; /* bursts during which this is busy are left out; may be NULL */
    double senders;        /* by which the sum is divided, if there are several */
    ft_view others;        /* time in which these links are busy does not count as waiting */
} ft_profile_source;

ft_profile ft_profile_of(const ft_profile_source *source, ft_step_spans sample, const ft_worker *worker);

static inline ft_profile ft_link_profile(const ft_link *link, ft_step_spans sample, const ft_worker *worker) {
    return ft_profile_of(&(ft_profile_source){.links = {&link, 1}}, sample, worker);
}

/* The bursts that are left when pauses shorter than `shortest_s` are ignored. */
ft_bursts ft_profile_coarsen(const ft_profile *profile, double shortest_s, ft_arena *arena);

/* The burst that begins at a position, which wraps round the step. NULL if none does. */
const ft_burst *ft_burst_near(const ft_profile *profile, double position, double slack);

static inline const ft_burst *ft_burst_at(const ft_profile *profile, double position) {
    return ft_burst_near(profile, position, profile->slack);
}

/* regularity.c */

/* The next shorter pause length at which to coarsen the profile. Begin with INFINITY; the last result is 0. */
double ft_next_scale(const ft_profile *profile, double scale_s);

/* The commonest size of a burst. */
double ft_commonest_bytes(ft_bursts bursts, double slack, ft_arena *scratch);

double ft_find_common_unit(const ft_profile *profile);
ft_row ft_find_row(const ft_profile *profile, ft_arena *scratch);

/* How many times the step repeats one sequence of unequal bursts, each time after a similar pause. 1 for most steps. */
size_t ft_find_repeats(const ft_profile *profile);

/* How many like sequences of many unequal bursts make up most of the step, as micro-batches or steps do and layers do
 * not. 0 for most steps. */
size_t ft_count_sequences(const ft_profile *profile, ft_arena *scratch);

/* Some transports cut every message into chunks of a power of two, and wait after each. If the profile looks like that,
 * returns the profile of the whole messages. Otherwise the result has no bursts. */
ft_profile ft_join_chunks(const ft_profile *profile, const ft_worker *worker);

/* The first of so many equal parts. */
ft_profile ft_profile_part(const ft_profile *profile, size_t parts, ft_arena *arena);

/* Shorter pauses than this lie within a collective, between its chunks. */
double ft_chunk_floor(const ft_profile *profile, ft_arena *scratch);

#endif
