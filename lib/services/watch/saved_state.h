/* The jobs and standing alerts of a watch as JSON, so that they outlast a restart. Host names are those of the events,
 * so under a key they are pseudonyms. */
#ifndef FT_SERVICES_WATCH_SAVED_STATE_H
#define FT_SERVICES_WATCH_SAVED_STATE_H

#include "services/watch/state.h"

/* saved_state.c. NULL when out of memory. */
json_t *ft_state_to_json(const ft_watch_state *s);

/* Fills a state that has no tracks or alerts. After a failure it may hold some, which the caller frees. */
ft_status ft_state_from_json(ft_watch_state *s, json_t *saved, ft_error *err);

/* state_file.c. Reads `options.state_path` if it exists. It refuses a file that is not a state, or is the state of
 * another interface or key. For a damaged one it succeeds, and gives the cause in `damage`. */
ft_status ft_load_state(ft_watch_state *s, ft_error *damage, ft_error *err);

/* Renames the damaged file, and adds its new name to `damage`. */
ft_status ft_set_state_aside(const ft_watch_state *s, ft_error *damage, ft_error *err);

/* Replaces the file in one step. */
ft_status ft_save_state(const ft_watch_state *s, ft_error *err);

#endif
