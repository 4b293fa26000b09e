/* Tells why a job's traffic has stopped, as far as the traffic allows.
 *
 *   The job's hosts write bulk data to other hosts   a checkpoint, and no alert
 *   Its bulk TCP connections were closed             the job has ended
 *   No packet at all arrives                         the tap is silent, and nothing can be said of the job
 *   Other packets arrive                             the job has stalled or, over RDMA, perhaps ended
 *
 * This reads each chunk as it arrives, so it does not wait for an analysis. */
#include "services/watch/state.h"

#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { STALL_PERIODS = 5 };
static const int64_t LINK_FLAP_NS = 3 * FT_NS_PER_S;

/* Of a step's bytes for progress, and of one host's share of them for a write. Heartbeats and logs are less. */
static const double MIN_SHARE = 0.1;

/* A break that the job has come back from twice is one of its habits, such as an evaluation or a checkpoint to storage
 * that the tap does not see. */
int64_t ft_stall_limit_ns(const ft_watch_state *s, const ft_track *t) {
    return ft_later(ft_later(ft_ns_of(s->options.stall_after_s), ft_periods_ns(t, STALL_PERIODS)),
                    t->activity.second_break_ns / 2 * 3);
}

static int64_t progress_ns(const ft_track *t) { return ft_later(t->activity.steps.reached_ns, t->steps_reported_ns); }

/* Returns whether the bytes within one stall limit have reached `enough`. */
static bool add_bytes(ft_byte_meter *m, const ft_transfer *transfer, double enough, int64_t limit_ns) {
    if (transfer->start_ns - m->since_ns > limit_ns) m->since_ns = transfer->start_ns, m->bytes = 0;
    m->bytes += (double)(transfer->flags & FT_TRANSFER_PADDED ? transfer->wire_bytes : transfer->payload_bytes);
    if (m->bytes < enough) return false;
    *m = (ft_byte_meter){transfer->end_ns, ft_later(m->reached_ns, transfer->end_ns), 0};
    return true;
}

static void note_transfer(ft_watch_state *s, ft_track *t, const ft_transfer *transfer, bool is_inside) {
    ft_job_activity *a = &t->activity;
    const double enough = MIN_SHARE * t->signature.step_bytes;
    const int64_t limit_ns = ft_stall_limit_ns(s, t), previous_ns = a->steps.reached_ns;
    if (!is_inside) {
        add_bytes(&a->writes, transfer, enough / (double)t->host_count, limit_ns);
        return;
    }
    if (!add_bytes(&a->steps, transfer, enough, limit_ns)) return;
    const int64_t break_ns =
        transfer->start_ns - ft_later(ft_later(previous_ns, a->writes.reached_ns), s->blind_until_ns);
    if (previous_ns) {
        a->second_break_ns = ft_later(a->second_break_ns, ft_earlier(break_ns, a->longest_break_ns));
        a->longest_break_ns = ft_later(a->longest_break_ns, break_ns);
    }
    if (a->closed_hosts.count) ft_map_clear(&a->closed_hosts);
    if (a->stalled) ft_alert_off(s, FT_ALERT_JOB_STALLED, t);
    a->stalled = false;
}

static void note_close(ft_watch_state *s, ft_track *t, const ft_trace *closes, const ft_transfer *close) {
    const uint32_t ends[] = {close->src, close->dst};
    for (size_t i = 0; i < FT_COUNT(ends) && close->start_ns >= t->activity.steps.reached_ns; i++)
        if (ft_map_intern(&t->activity.closed_hosts, ft_hash_name(0, closes->names[ends[i]]), 0) == FT_NONE)
            s->out.failure = ENOMEM;
}

/* Jobs can share hosts, so each host has a chain of the tracks that it is in. Entry 0 has no track, and ends a chain.
 */
typedef struct {
    uint32_t *first; /* by host */
    struct membership {
        ft_track *track;
        uint32_t next;
    } * entries;
} memberships;

static bool index_hosts(const ft_watch_state *s, const ft_trace *trace, memberships *m) {
    size_t total = 1;
    for (size_t i = 0; i < s->track_count; i++) total += s->tracks[i]->host_count;
    *m = (memberships){calloc(trace->host_count + 1, sizeof *m->first), calloc(total, sizeof *m->entries)};
    if (!m->first || !m->entries) return false;
    uint32_t used = 1;
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        for (size_t k = 0; t->signature.step_bytes > 0 && k < t->host_count; k++) {
            const uint32_t host = ft_trace_find_host(trace, t->hosts[k]);
            if (host == FT_NONE) continue;
            m->entries[used] = (struct membership){t, m->first[host]};
            m->first[host] = used++;
        }
    }
    return true;
}

static bool is_member(const memberships *m, uint32_t host, const ft_track *t) {
    for (uint32_t at = m->first[host]; at; at = m->entries[at].next)
        if (m->entries[at].track == t) return true;
    return false;
}

static ft_status read_trace(ft_watch_state *s, const ft_trace *trace, bool are_closes, ft_error *err) {
    if (!trace->count) return FT_OK;
    memberships m;
    const bool room = index_hosts(s, trace, &m);
    for (const ft_transfer *x = trace->transfers; room && x < trace->transfers + trace->count; x++) {
        for (uint32_t at = x->flags & FT_TRANSFER_CONTROL ? 0 : m.first[x->src]; m.entries[at].track;
             at = m.entries[at].next) {
            ft_track *t = m.entries[at].track;
            const bool is_inside = is_member(&m, x->dst, t);
            if (!are_closes)
                note_transfer(s, t, x, is_inside);
            else if (is_inside)
                note_close(s, t, trace, x);
        }
    }
    free(m.first);
    free(m.entries);
    return room ? FT_OK : ft_out_of_memory(err);
}

ft_status ft_note_activity(ft_watch_state *s, const ft_trace_chunk *chunk, ft_error *err) {
    if (chunk->packet_ns > s->packet_ns) {
        if (s->tap_silent) {
            s->tap_back_ns = chunk->packet_ns;
            ft_alert_off(s, FT_ALERT_TAP_SILENT, NULL);
        }
        s->tap_silent = false;
        s->packet_ns = chunk->packet_ns;
    }
    if (!chunk->link_down) s->link_up_ns = s->now_ns;
    if (chunk->link_down) s->blind_until_ns = s->now_ns;
    FT_TRY(read_trace(s, chunk->trace, false, err));
    return read_trace(s, chunk->closes, true, err);
}

static void alert_on_stall(ft_watch_state *s, const ft_track *t) {
    const bool sure = t->activity.shows_closes && t->phase != FT_PHASE_EVAL;
    char message[256];
    snprintf(message, sizeof message, "Job %" PRIu64 " has %s: it has taken no step since %s, and %s", t->id,
             sure ? "stalled" : "stopped", ft_show_time(progress_ns(t)).text,
             sure                        ? "its connections are still open"
             : t->phase == FT_PHASE_EVAL ? "may be stalled or in a long evaluation"
                                         : "its traffic does not show whether it hangs or has ended");
    ft_alert_on(s,
                &(ft_alert_condition){FT_ALERT_JOB_STALLED, sure ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM, message,
                                      "Ask the scheduler whether the job still runs, and look for a rank that hangs. "
                                      "Work that the tap does not see, such as a checkpoint to local disks, looks "
                                      "the same: allow for it with --stall-after.",
                                      s->now_ns, ft_job_subject(t).text, t, .latched = true});
}

static void check_job(ft_watch_state *s, ft_track *t) {
    ft_job_activity *a = &t->activity;
    const int64_t limit_ns = ft_stall_limit_ns(s, t),
                  quiet_from_ns = ft_later(ft_later(progress_ns(t), a->writes.reached_ns), s->blind_until_ns);
    if (!a->stalled && s->now_ns - quiet_from_ns <= limit_ns) return;
    a->closed = ft_has_closed(t);
    if (a->closed) return;
    /* The tap must have worked for a good part of the job's silence. */
    const int64_t heard_from_ns = ft_later(quiet_from_ns, s->tap_back_ns);
    a->stalled |= s->now_ns - heard_from_ns > limit_ns && s->packet_ns - heard_from_ns > limit_ns / 2;
    if (a->stalled) alert_on_stall(s, t);
}

/* The tap is silent once any job should have been heard. */
static void check_tap(ft_watch_state *s) {
    int64_t limit_ns = INT64_MAX;
    bool has_jobs = false;
    for (size_t i = 0; i < s->track_count; i++) {
        const ft_track *t = s->tracks[i];
        if (t->activity.closed || !ft_periods_ns(t, 1)) continue;
        limit_ns = ft_earlier(limit_ns, ft_stall_limit_ns(s, t));
        has_jobs |= t->id && !t->activity.stalled;
    }
    if (limit_ns == INT64_MAX) limit_ns = ft_ns_of(s->options.stall_after_s);
    const int64_t since_ns = ft_later(s->packet_ns, s->started_ns);
    const bool down = s->now_ns - ft_later(s->link_up_ns, s->started_ns) > LINK_FLAP_NS;

    if (!down && s->now_ns - since_ns <= limit_ns) return;

    s->tap_silent = true;
    char message[256];
    snprintf(message, sizeof message, "No packet has arrived since %s: %s", ft_show_time(since_ns).text,
             down       ? "the interface is down"
             : has_jobs ? "either the mirror has stopped, or every job on it has"
                        : "either the mirror has stopped, or the fabric is idle");
    ft_alert_on(s, &(ft_alert_condition){FT_ALERT_TAP_SILENT, down || has_jobs ? FT_SEVERITY_HIGH : FT_SEVERITY_MEDIUM,
                                         message,
                                         "Check the interface, its cable, the switch's mirror session and the filter.",
                                         s->now_ns, .latched = true});
}

void ft_check_silences(ft_watch_state *s) {
    for (size_t i = 0; i < s->track_count; i++)
        if (s->tracks[i]->id && s->tracks[i]->step_count) check_job(s, s->tracks[i]);
    check_tap(s);
}
