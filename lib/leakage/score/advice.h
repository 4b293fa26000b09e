/* What advice rests on besides bits: the ladder of parameters, the links, and the other jobs that share the SPEC. */
#ifndef FT_LEAKAGE_SCORE_ADVICE_H
#define FT_LEAKAGE_SCORE_ADVICE_H

#include "leakage/score/board.h"

/* catalogue.c. The family's SPECs for this job, as its knob rises. A fixed family has none. */
enum { FT_MAX_RUNGS = 32 };
size_t ft_family_rungs(const ft_defense_family *family, const ft_subject *s, ft_spec rungs[FT_MAX_RUNGS]);

/* As a knob, it stands for the subject's `port_share_bits_each_s`. */
#define FT_PORT_SHARE INFINITY
/* The family of `constant`, for each pair. */
const ft_defense_family *ft_constant_family(void);

/* Sets the entry's choice bits. */
void ft_charge_choice(const ft_subject *s, ft_entry *entry);

/* deployable.c. Why a chain cannot be deployed for this job, or NULL. The score owns the text. */
const char *ft_deploy_obstacle(ft_score *score, const ft_defense *defense);
/* Fills in the row's means and obstacle. */
void ft_judge_deployment(ft_score *score, ft_entry *entry);

/* fleet.c. The worst costs of one SPEC over all the jobs that are to share it. */
typedef struct {
    size_t jobs;
    bool refused; /* by one of them; the rest is then unknown */
    double slowdown, overhead;
    double needed_bits_each_s;   /* of the busiest port */
    double port_load, site_load; /* that it asks, over what a port or a link between sites carries */
    bool carried;                /* the ports sustain what it asks of them */
    bool shows_receivers;        /* it hides only from an observer of senders */
} ft_fleet_trial;

/* A refused defense sets `refused`, and is not an error. */
ft_status ft_try_on_fleet(const ft_score *score, const char *spec, ft_fleet_trial *trial, ft_error *err);

static inline bool ft_is_affordable(const ft_score_options *o, const ft_fleet_trial *trial) {
    return !trial->refused && ft_fits_budget(o, trial->slowdown, trial->overhead);
}

/* alternatives.c. `advice` is the sentence for the user. */
void ft_add_alternative(ft_score *score, const char *spec, const ft_fleet_trial *trial, const char *advice);

#endif
