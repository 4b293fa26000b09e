/* Decides which traffic stays in the window.
 *
 * Traffic stays for the window's length, so that a job with long steps is found, and so that apparent steps can still
 * prove to be the layers of a longer step. A job that has been followed for that long, and whose steps explain its
 * traffic, needs only its latest steps. A job is cut between two steps, and only where they have been reported. */
#include "services/watch/state.h"

#include "base/stats.h"
#include "input/facts/facts.h"
#include "services/watch/transfers.h"
#include "trace/fold.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_STEPS = 32, MIN_GRADIENT_BYTES = 1 << 17 };

/* The levels of a squeeze: the steps that a job keeps, and the grain as a share of its period. */
static const struct {
    size_t steps;
    double grain;
} SQUEEZE_LEVELS[] = {{SIZE_MAX, 1.0 / 8192}, {FT_RECENT_STEPS, 1.0 / 8192},
                      {64, 1.0 / 4096},       {MIN_STEPS, 1.0 / 2048},
                      {16, 1.0 / 1024},       {12, 1.0 / 256}};

typedef struct {
    int64_t from_ns;   /* the earliest that any of its jobs needs; INT64_MAX outside jobs */
    int64_t period_ns; /* the shortest of its jobs', or 0 */
    uint64_t bytes;
    const ft_track *ended;
} host_needs;

typedef struct {
    ft_watch_state *s;
    host_needs *hosts;
    double grain;
} trimmer;

static int64_t needed_from(const ft_watch_state *s, ft_track *t, size_t max_steps) {
    const int64_t oldest_ns = s->now_ns - s->window_ns;
    const bool over_limit = t->alike_steps > max_steps,
               steady = t->first_ns < oldest_ns && t->explains && !t->candidate_since_ns;
    const int64_t open_ns = t->candidate_since_ns
                                ? ft_later(ft_earlier(oldest_ns, t->candidate_first_ns), oldest_ns - s->window_ns)
                                : oldest_ns;
    if (!t->alike_steps) return open_ns;
    size_t kept = ft_min(ft_min(t->alike_steps, FT_RECENT_STEPS), max_steps);
    while (kept > MIN_STEPS && ft_recent_step(t, kept - 1)->start_ns < oldest_ns) kept--;
    const int64_t limit_ns = ft_earlier(oldest_ns, s->now_ns - ft_periods_ns(t, 2 * MIN_STEPS));
    int64_t from_ns = ft_later(ft_recent_step(t, kept - 1)->start_ns, limit_ns);
    if (!over_limit && (!steady || t->alike_steps < MIN_STEPS)) from_ns = ft_earlier(from_ns, open_ns);
    t->trimmed |= from_ns >= t->first_ns;
    return from_ns;
}

static bool find_needs(trimmer *m, size_t max_steps) {
    const ft_trace *window = m->s->window;
    free(m->hosts);
    if (!(m->hosts = calloc(window->host_count + 1, sizeof *m->hosts))) return false;
    for (size_t i = 0; i < window->host_count; i++) m->hosts[i].from_ns = INT64_MAX;
    for (size_t i = 0; i < m->s->track_count; i++) {
        ft_track *t = m->s->tracks[i];
        const int64_t from_ns = needed_from(m->s, t, max_steps), period_ns = ft_periods_ns(t, 1);
        for (size_t k = 0; k < t->host_count; k++) {
            const uint32_t number = ft_trace_find_host(window, t->hosts[k]);
            if (number == FT_NONE) continue;
            host_needs *host = &m->hosts[number];
            if (t->ending) {
                const bool stopped = t->ending == FT_END_SILENT || t->ending == FT_END_CLOSED;
                if (t->ending == FT_END_REPLACED || (stopped && t->explains && t->current)) host->ended = t;
                continue;
            }
            host->from_ns = ft_earlier(host->from_ns, from_ns);
            if (period_ns && (!host->period_ns || period_ns < host->period_ns)) host->period_ns = period_ns;
        }
    }
    return true;
}

/* An ended job's traffic is dropped at once, except for later traffic: another job may have begun on its hosts. */
static bool is_needed(const trimmer *m, const ft_transfer *t) {
    const host_needs *src = &m->hosts[t->src], *dst = &m->hosts[t->dst];
    const ft_track *ended = src->ended == dst->ended ? src->ended : NULL;
    if (ended &&
        t->start_ns <= (ended->ending == FT_END_REPLACED ? ft_recent_step(ended, 0)->end_ns : ended->active_ns))
        return false;
    const int64_t from_ns = ft_earlier(src->from_ns, dst->from_ns);
    return t->end_ns > (from_ns == INT64_MAX ? m->s->now_ns - m->s->window_ns : from_ns);
}

/* A host that has moved fewer bytes than the smallest model's gradients is in no job yet, so it can be dropped. */
static bool is_heavy(const trimmer *m, const ft_transfer *t) {
    return m->hosts[t->src].bytes >= MIN_GRADIENT_BYTES && m->hosts[t->dst].bytes >= MIN_GRADIENT_BYTES;
}

static void keep(const trimmer *m, bool (*stays)(const trimmer *, const ft_transfer *)) {
    ft_trace *window = m->s->window;
    size_t kept = 0;
    for (size_t i = 0; i < window->count; i++)
        if (stays(m, &window->transfers[i])) window->transfers[kept++] = window->transfers[i];
    window->count = kept;
    window->finished = false;
}

ft_status ft_window_age(ft_watch_state *s, ft_error *err) {
    trimmer m = {.s = s};
    if (!find_needs(&m, SIZE_MAX)) return ft_out_of_memory(err);
    keep(&m, is_needed);
    free(m.hosts);
    s->window_from_ns = ft_later(s->window_from_ns, s->now_ns - s->window_ns);
    return ft_drop_unused_hosts(s->window, err);
}

/* Outside jobs, the longest step that a link could be showing stands in for the period. */
static ft_bounds grain_of(void *context, const ft_transfer *first) {
    const trimmer *m = context;
    const int64_t src_ns = m->hosts[first->src].period_ns, dst_ns = m->hosts[first->dst].period_ns;
    int64_t period_ns = src_ns && dst_ns ? ft_earlier(src_ns, dst_ns) : src_ns + dst_ns;
    if (!period_ns) period_ns = (m->s->now_ns - first->start_ns) / 8;
    return ft_bounds_of_grain(ft_later((int64_t)(m->grain * (double)period_ns), FT_TRANSFER_GAP_NS));
}

static ft_status squeeze_to(trimmer *m, size_t level, ft_error *err) {
    ft_trace *window = m->s->window;
    if (!find_needs(m, SQUEEZE_LEVELS[level].steps)) return ft_out_of_memory(err);
    m->grain = SQUEEZE_LEVELS[level].grain;
    keep(m, is_needed);
    for (size_t i = 0; i < window->count; i++) {
        const ft_transfer *t = &window->transfers[i];
        m->hosts[t->src].bytes += t->wire_bytes;
        m->hosts[t->dst].bytes += t->wire_bytes;
    }
    keep(m, is_heavy);
    FT_TRY(ft_trace_join(window, grain_of, m, err));
    return ft_drop_unused_hosts(window, err);
}

static void drop_oldest(ft_watch_state *s, size_t most) {
    ft_trace *window = s->window;
    memmove(window->transfers, window->transfers + window->count - most, most * sizeof *window->transfers);
    window->count = most;
    if (most) s->window_from_ns = ft_later(s->window_from_ns, window->transfers[0].start_ns);
    for (size_t i = 0; i < s->track_count; i++) s->tracks[i]->trimmed = true;
}

ft_status ft_window_squeeze(ft_watch_state *s, ft_error *err) {
    const size_t most = s->max_transfers / 3 * 2;
    trimmer m = {.s = s};
    ft_status status = FT_OK;
    for (size_t level = 0; level < FT_COUNT(SQUEEZE_LEVELS) && ft_load_of(s->window) > most && status == FT_OK; level++)
        status = squeeze_to(&m, level, err);
    free(m.hosts);
    if (status != FT_OK) return status;
    s->squeezes++;
    s->squeezed_ns = s->now_ns;
    while (status == FT_OK && ft_load_of(s->window) > most) {
        drop_oldest(s, s->window->count / 4 * 3);
        status = ft_drop_unused_hosts(s->window, err);
        ft_alert_on(s, &(ft_alert_condition){FT_ALERT_WINDOW_FULL, FT_SEVERITY_LOW,
                                             "the window had to be cut short, so a job with long steps may be missed",
                                             "Give more --max-memory, or a filter.", .evidence_ns = s->now_ns});
    }
    return status;
}

/* Dropping old facts takes a pass over all of them, so it waits until the window has moved by a sixteenth. */
ft_status ft_window_add_facts(ft_watch_state *s, const ft_facts *facts, ft_error *err) {
    if (!ft_facts_merge(s->facts, facts)) return ft_out_of_memory(err);
    if (s->window_from_ns - s->facts_from_ns > s->window_ns / 16) {
        s->facts_from_ns = s->window_from_ns;
        if (!ft_facts_forget(s->facts, s->facts_from_ns)) return ft_out_of_memory(err);
    }
    while (s->facts->usage_count + s->facts->signs_count > s->max_transfers / 2) {
        s->facts_from_ns += ft_later((s->now_ns - s->facts_from_ns) / 4, FT_NS_PER_S);
        if (!ft_facts_forget(s->facts, s->facts_from_ns > s->now_ns ? INT64_MAX : s->facts_from_ns))
            return ft_out_of_memory(err);
    }
    return FT_OK;
}
