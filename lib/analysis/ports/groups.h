/* Which ports work together, from their rhythm and volume. */
#ifndef FT_ANALYSIS_PORTS_GROUPS_H
#define FT_ANALYSIS_PORTS_GROUPS_H

#include "analysis/ports/signals.h"

typedef FT_LIST(ft_signal_set) ft_signal_sets;

/* Every signal is in one set, but for a switch's ports that carry several jobs. The heaviest signals come first. */
ft_signal_sets ft_group_by_rhythm(ft_signal_set signals, const ft_worker *worker);

/* Joins the sets whose ports carry the same bytes in the same time, for traffic whose rhythm the polls do not show. */
ft_signal_sets ft_group_by_volume(ft_signal_sets sets, ft_arena *arena);

#endif
