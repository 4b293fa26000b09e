/* What a defense that adds dummies must know of padding earlier in its chain. */
#ifndef FT_SIM_DEFENSE_KINDS_PAD_H
#define FT_SIM_DEFENSE_KINDS_PAD_H

#include "sim/defense/defense.h"

/* Rounded up to full packets. */
static inline double ft_in_full_packets(const ft_stage *stage, double bytes) {
    return ceil(bytes / stage->mtu_bytes) * stage->mtu_bytes;
}

/* Rounds up to full packets if `pad` comes before this stage, since a short packet could then only be a dummy. */
double ft_as_padded(const ft_stage *stage, double bytes);

#endif
