/* Rounding a size up, so that it shows less. */
#ifndef FT_SIM_DEFENSE_ROUNDING_H
#define FT_SIM_DEFENSE_ROUNDING_H

#include "sim/defense/defense.h"

#define FT_A_ROUNDING FT_A_SIZE, .words = "pow2|padme"

/* Padmé keeps as many bits of a size as its exponent has, and adds at most 12% (Nikitin et al., 2019). */
static inline double ft_round_up(double bytes, ft_argument rounding) {
    enum { POWER_OF_TWO, PADME };
    if (rounding.word >= 0 && bytes < 2) return bytes;
    double unit = rounding.number;
    if (rounding.word == POWER_OF_TWO) unit = ldexp(1, ilogb(bytes));
    if (rounding.word == PADME) unit = ldexp(1, ilogb(bytes) - ilogb(ilogb(bytes)) - 1);
    return ceil(bytes / unit) * unit;
}

#endif
