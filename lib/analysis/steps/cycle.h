/* Finding how many bytes one step carries. */
#ifndef FT_ANALYSIS_STEPS_CYCLE_H
#define FT_ANALYSIS_STEPS_CYCLE_H

#include "analysis/steps/pauses.h"
#include "analysis/steps/spectrum.h"

enum { FT_MIN_STEPS = 3 };

/* Steps whose bytes differ by less than this share repeat exactly. */
#define FT_EXACT 0.01

typedef struct ft_cycle {
    ft_byte_period period;
    double score;          /* 0 to 1: how well the longest pauses recur one period on */
    double contrast;       /* how far the score lies above that of an unrelated period */
    const char *rejection; /* why it is not the step; NULL for the one that is */
    struct ft_cycle *part; /* the shorter cycle that it replaced; NULL if there was none */
    bool adds_one_pause;   /* it differs from `part` only by one long pause */
    double usual_s;        /* the pause with which it begins */
} ft_cycle;

typedef FT_LIST(ft_cycle) ft_cycles;
typedef FT_LIST(double) ft_numbers;

/* propose.c. The periods, in bytes, that are worth a test, shortest first. */
ft_numbers ft_propose_periods(const ft_pauses *pauses, ft_plans *plans, ft_arena *arena);

/* propose.c. The usual distances between long pauses that lie within a share `tolerance` of an approximate period. */
ft_numbers ft_periods_near(const ft_pauses *pauses, double approximate, double tolerance, ft_arena *arena);

/* cycle.c. The periods at which the traffic does repeat, shortest first. All but at most one have a `rejection`. With
 * `by_class`, each class of links must repeat, and not only their sum. */
ft_cycles ft_confirm_cycles(const ft_pauses *pauses, ft_numbers periods, bool by_class, ft_arena *arena);

/* 0 to 1: how well the `probes` longest pauses recur one period later. */
double ft_recurrence(const ft_pauses *pauses, const ft_byte_period *period, size_t probes);

/* The number of bursts in a cycle if their sizes clearly differ, as a step's buckets do and a layer's messages do not.
 * Otherwise 0. */
size_t ft_varied_bursts(const ft_pauses *pauses, const ft_byte_period *period);

/* rivals.c. The log-odds, in bits, against `shorter` being the step and `longer` a run of steps. `exits` are the links
 * by which the same hosts send to others, such as storage. */
double ft_part_bits(const ft_pauses *pauses, ft_view exits, const ft_cycle *shorter, const ft_cycle *longer);

/* rivals.c. A divisor of the cycle that repeats in the sum of the links but not on each link, as one gossip step does
 * within a round of all peers. Its score is 0 if there is none. */
ft_cycle ft_part_with_other_peers(const ft_pauses *pauses, const ft_cycle *cycle);

/* The length of the pause at which a cycle usually begins. */
double ft_usual_pause(const ft_pauses *pauses, const ft_byte_period *period);

/* How many of the longest pauses are used to test a period: one for each time that it fits in the traffic. Bytes
 * outside the steps, such as a start-up broadcast, inflate that count, so pauses far briefer than the median one are
 * left out. */
static inline size_t ft_probe_count(const ft_pauses *pauses, double period_bytes) {
    size_t count = ft_min(pauses->longest.count, (size_t)ft_lower(pauses->bytes / period_bytes, 1e9));
    if (!count) return 0;
    const float least_s = 0.1F * pauses->waits_s[pauses->longest.at[count / 2]];
    for (size_t low = count / 2 + 1, middle = count - 1; low < count; middle = (low + count) / 2) {
        if (pauses->waits_s[pauses->longest.at[middle]] < least_s)
            count = middle;
        else
            low = middle + 1;
    }
    return count;
}

#endif
