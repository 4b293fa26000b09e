/* What advice rests on besides bits: the ladder of parameters, the links, and the other jobs that share the SPEC. */
#ifndef FT_LEAKAGE_SCORE_ADVICE_H
#define FT_LEAKAGE_SCORE_ADVICE_H

#include "leakage/score/board.h"

/* catalogue.c. The family's SPECs for this job, as its knob rises. A fixed family has none. */
enum { FT_MAX_RUNGS = 32 };
size_t ft_family_rungs(const ft_defense_family *family, const ft_subject *s, ft_spec rungs[FT_MAX_RUNGS]);

/* What a SPEC's parameters tell of the job under the prior, if every job gets its own from the catalogue. */
typedef struct {
    double size, step_time;
} ft_choice_bits;
ft_choice_bits ft_charge_choice(const ft_subject *s, const char *spec);

/* fleet.c. The worst that a SPEC does to any of the jobs that are to share it. */
typedef struct {
    size_t jobs;
    bool refused; /* by one of them; the rest is then unknown */
    double slowdown, overhead;
    bool carried;         /* the ports sustain what it asks of them */
    bool shows_receivers; /* it hides only from an observer of senders */
} ft_fleet_trial;

/* A defense that is refused is no failure. */
ft_status ft_try_on_fleet(const ft_score *score, const char *spec, ft_fleet_trial *trial, ft_error *err);

static inline bool ft_is_affordable(const ft_score_options *o, const ft_fleet_trial *trial) {
    return !trial->refused && ft_fits_budget(o, trial->slowdown, trial->overhead);
}

#endif
