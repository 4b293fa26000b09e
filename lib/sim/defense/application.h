/* Helpers for the defenses that change the application. */
#ifndef FT_SIM_DEFENSE_APPLICATION_H
#define FT_SIM_DEFENSE_APPLICATION_H

#include "sim/defense/defense.h"

/* Sets of traffic kinds, as bit masks. */
enum {
    FT_ANY_TRAFFIC = (1 << FT_TRAFFIC_OUTSIDE) - 1,
    FT_BUCKETS = 1 << FT_TRAFFIC_GRADIENTS,
    FT_AVERAGES = FT_BUCKETS | 1 << FT_TRAFFIC_SERVER,
    FT_MODEL_STATE = FT_AVERAGES | 1 << FT_TRAFFIC_SHARDS
};

/* Whether the piece belongs to a step and is of one of these kinds. */
static inline bool ft_carries(const ft_plan *plan, const ft_piece *p, unsigned kinds) {
    return p->step != FT_NONE && kinds >> plan->paths.at[p->path].traffic_kind & 1;
}

/* Fails the replay unless the job's steps hold traffic of these kinds. `what` names them in the message. */
bool ft_require_traffic(ft_stage *stage, unsigned kinds, const char *what);

/* Multiplies the bytes of the model that the steps exchange, and the time that they take. */
void ft_scale_model_state(ft_stage *stage, double factor);

/* Holds each step's gradient buckets until the last is computed. */
void ft_fuse_buckets(const ft_stage *stage);

#endif
