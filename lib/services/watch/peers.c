/* Remembers when each job first exchanged traffic with each outside host, for longer than the window does. */
#include "services/watch/state.h"

#include <stdlib.h>

enum { MAX_PEERS = 4096 };

/* The map holds seconds since the job's first step. */
bool ft_knew_peer_before(const ft_track *t, const char *host, int64_t time_ns) {
    const uint32_t met_s = ft_map_get(&t->peers, ft_hash_name(0, host));
    return met_s != FT_NONE && t->first_ns + ((int64_t)met_s + 1) * FT_NS_PER_S < time_ns;
}

typedef struct {
    ft_track *job;
    const ft_track *latest_met; /* saves most look-ups */
} host_role;

static bool note_peer(const ft_watch_state *s, host_role *roles, ft_track *t, uint32_t peer, int64_t time_ns) {
    if (!t || t == roles[peer].job || t == roles[peer].latest_met || t->peers.count >= MAX_PEERS) return true;
    roles[peer].latest_met = t;
    const uint32_t met_s = (uint32_t)(ft_later(time_ns - t->first_ns, 0) / FT_NS_PER_S);
    return ft_map_intern(&t->peers, ft_hash_name(0, s->window->names[peer]), met_s) != FT_NONE;
}

ft_status ft_note_peers(ft_watch_state *s, ft_error *err) {
    host_role *roles = calloc(s->window->host_count + 1, sizeof *roles);
    if (!roles) return ft_out_of_memory(err);
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        for (size_t k = 0; t->step_count && t->current && k < t->current->host_count; k++)
            roles[ft_trace_find_host(s->window, t->current->hosts[k])].job = t;
    }
    bool room = true;
    for (size_t i = 0; i < s->window->count && room; i++) {
        const ft_transfer *t = &s->window->transfers[i];
        room = note_peer(s, roles, roles[t->src].job, t->dst, t->start_ns) &&
               note_peer(s, roles, roles[t->dst].job, t->src, t->start_ns);
    }
    free(roles);
    return room ? FT_OK : ft_out_of_memory(err);
}
