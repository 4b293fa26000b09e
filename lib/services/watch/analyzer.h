/* The analysis thread of a watch. It takes trace chunks, and produces events, the screen and metrics. */
#ifndef FT_SERVICES_WATCH_ANALYZER_H
#define FT_SERVICES_WATCH_ANALYZER_H

#include "services/watch/chunk.h"
#include "services/watch/server.h"
#include "services/watch/state.h"

typedef struct {
    ft_watch_state state;
    ft_server *server; /* or NULL */

    size_t fresh_transfers; /* since the last analysis */
    int64_t analysed_ns;
    int64_t rested_steady_ns, publish_steady_ns, save_steady_ns;
    ft_error damage; /* of the state file */
} ft_analyzer;

/* Writes the state and the first metrics, so that a bad path shows at once. */
ft_status ft_analyzer_begin(ft_analyzer *a, ft_error *err);
ft_status ft_analyzer_take(ft_analyzer *a, const ft_trace_chunk *chunk, ft_error *err);
/* Writes the last metrics, which list jobs and alerts only with `keep_jobs`. */
ft_status ft_analyzer_end(ft_analyzer *a, bool keep_jobs, ft_error *err);
void ft_analyzer_clear(ft_analyzer *a);

#endif
