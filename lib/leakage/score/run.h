/* The length and volume of a neighbour's whole run, from a replay of some of its steps. */
#ifndef FT_LEAKAGE_SCORE_RUN_H
#define FT_LEAKAGE_SCORE_RUN_H

#include <fabtap/defend.h>

/* From the replay to the run: the ratio of their steps, and the difference of their lengths without a defense. */
typedef struct {
    double factor, more_s;
} ft_extension;

typedef struct {
    double log_length, log_volume;
} ft_run;

/* `cost` is NULL if the defense did not act. */
ft_run ft_extend_run(const ft_trace *seen, const ft_defense *defense, const ft_defense_cost *cost, ft_extension by);

/* The time that the defense pads a run to a multiple of, or 0. */
double ft_round_s(const ft_defense *defense);

/* Such noise averages out over a run, which a few steps cannot stand for. */
bool ft_adds_noise(const ft_defense *defense);

#endif
