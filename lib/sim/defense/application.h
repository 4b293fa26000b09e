/* What the defenses in the application share. */
#ifndef FT_SIM_DEFENSE_APPLICATION_H
#define FT_SIM_DEFENSE_APPLICATION_H

#include "sim/defense/defense.h"

/* Sets of cargo, as bits. */
enum {
    FT_ANY_CARGO = (1 << FT_CARGO_OUTSIDE) - 1,
    FT_BUCKETS = 1 << FT_CARGO_GRADIENTS,
    FT_AVERAGES = FT_BUCKETS | 1 << FT_CARGO_SERVER,
    FT_MODEL_STATE = FT_AVERAGES | 1 << FT_CARGO_SHARDS
};

/* Whether the piece is part of a step, and carries such cargo. */
static inline bool ft_carries(const ft_plan *plan, const ft_piece *p, unsigned cargo) {
    return p->step != FT_NONE && cargo >> plan->paths.at[p->path].cargo & 1;
}

/* Ends the replay unless the job's steps carry such cargo, which `what` names. */
bool ft_require_cargo(ft_stage *stage, unsigned cargo, const char *what);

/* Multiplies the bytes of the model that the steps exchange, and the time that they take. */
void ft_scale_model_state(ft_stage *stage, double factor);

#endif
