/* Recognises rows that share runs from their features alone, in any order. */
#ifndef FT_LEAKAGE_CLUSTERS_H
#define FT_LEAKAGE_CLUSTERS_H

#include "leakage/attacker.h"

/* Whether the secret can be guessed mainly because each row has a few near copies. `value` is that of each row. In an
 * open world unmonitored rows do not count, as each of their values is held out whole. */
bool ft_rows_cluster_like_runs(const ft_matrix *features, const uint8_t *value, bool open_world, ft_arena *scratch);

#endif
