#include "sim/defense/defense.h"

const ft_defense_kind ft_defense_none = {
    .name = "none",
    .family = "baseline",
    .summary = "the traffic as it is",
    .place = FT_PLACE_PATH,
};
