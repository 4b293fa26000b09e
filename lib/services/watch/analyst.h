/* The analysing side of a watch: parcels in; events, the view and metrics out. */
#ifndef FT_SERVICES_WATCH_ANALYST_H
#define FT_SERVICES_WATCH_ANALYST_H

#include "services/watch/parcel.h"
#include "services/watch/server.h"
#include "services/watch/state.h"

typedef struct {
    ft_watch_state state;
    ft_server *server; /* or NULL */

    size_t fresh_transfers; /* since the last analysis */
    int64_t analysed_ns;
    int64_t rested_steady_ns, publish_steady_ns;
} ft_analyst;

/* Publishes the first metrics, so that a bad path shows at once. */
ft_status ft_analyst_begin(ft_analyst *a, ft_error *err);
ft_status ft_analyst_take(ft_analyst *a, const ft_trace_chunk *parcel, ft_error *err);
void ft_analyst_clear(ft_analyst *a);

#endif
