#include "services/watch/analyzer.h"

#include "base/units.h"
#include "services/watch/saved_state.h"
#include "services/watch/transfers.h"

#include <fabtap/outfile.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* On live traffic the analyzer rests this many times as long as an analysis took, so it uses a quarter of a core at
 * most. */
enum { REST = 3 };

/* A file that is replayed at full speed is analysed whenever one part in this many of the window is new. */
enum { RENEWAL = 8 };

/* The state is saved at once when a job or an alert changes, and otherwise this often. */
static const int64_t SAVE_NS = 10 * FT_NS_PER_S;

/* Traffic that starts this much before a saved state ends is no continuation of it. */
static const int64_t MAX_OVERLAP_NS = 10 * FT_NS_PER_S;

static int write_to_stream(void *stream, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, stream) == count ? 0 : ENOMEM;
}

static ft_status serve_metrics(ft_analyzer *a, ft_error *err) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) return ft_out_of_memory(err);
    const ft_status status = ft_write_metrics(&a->state, &(ft_sink){write_to_stream, stream}, err);
    if (fclose(stream) == 0 && status == FT_OK) return ft_server_publish(a->server, text, length, err);
    free(text);
    return ft_out_of_memory(err);
}

static ft_status save_metrics(const ft_watch_state *s, ft_error *err) {
    ft_outfile *file;
    const ft_outfile_options how = {.size = sizeof how, .kind = FT_OUTPUT_METRICS, .overwrite = s->options.overwrite};
    FT_TRY(ft_outfile_create(s->options.metrics_path, &how, &file, err));
    ft_status status = ft_write_metrics(s, ft_outfile_sink(file), err);
    status = status == FT_OK ? ft_outfile_commit(file, err) : ft_outfile_result(file, status, err);
    ft_outfile_free(file);
    return status;
}

ft_status ft_analyzer_begin(ft_analyzer *a, ft_error *err) {
    ft_watch_state *s = &a->state;
    if (a->damage.code != FT_OK) FT_TRY(ft_set_state_aside(s, &a->damage, err));
    if (s->options.state_path) FT_TRY(ft_save_state(s, err));
    if (s->options.metrics_path) FT_TRY(save_metrics(s, err));
    return a->server ? serve_metrics(a, err) : FT_OK;
}

ft_status ft_analyzer_end(ft_analyzer *a, bool keep_jobs, ft_error *err) {
    ft_watch_state *s = &a->state;
    s->stopped = true;
    s->hides_jobs = !keep_jobs;
    if (s->options.metrics_path) FT_TRY(save_metrics(s, err));
    return a->server ? serve_metrics(a, err) : FT_OK;
}

static void save_state(ft_analyzer *a) {
    ft_watch_state *s = &a->state;
    ft_error failure;
    if (!s->options.state_path || !(s->unsaved || s->finishing || ft_steady_ns() >= a->save_steady_ns)) return;
    if (ft_save_state(s, &failure) != FT_OK)
        ft_alert_on(s, &(ft_alert_condition){FT_ALERT_STATE_UNWRITABLE, FT_SEVERITY_MEDIUM, failure.message,
                                             "Make room on the disk, or mend the folder's permissions.",
                                             .evidence_ns = s->now_ns});
    s->unsaved = false;
    a->save_steady_ns = ft_steady_ns() + SAVE_NS;
}

/* A full disk is no reason to stop watching. */
static ft_status publish(ft_analyzer *a, ft_error *err) {
    ft_watch_state *s = &a->state;
    ft_error failure;
    a->publish_steady_ns = ft_steady_ns() + ft_ns_of(s->options.interval_s / 2);
    if (s->options.metrics_path && save_metrics(s, &failure) != FT_OK)
        ft_alert_on(s, &(ft_alert_condition){FT_ALERT_METRICS_UNWRITABLE, FT_SEVERITY_MEDIUM, failure.message,
                                             "Make room on the disk, or mend the folder's permissions.",
                                             .evidence_ns = s->now_ns});
    if (s->options.form == FT_WATCH_VIEW) ft_draw_view(s);
    return a->server ? serve_metrics(a, err) : FT_OK;
}

static ft_status analyse(ft_analyzer *a, ft_error *err) {
    ft_watch_state *s = &a->state;
    const int64_t began_ns = ft_steady_ns();
    s->window->totals = (ft_totals){.start_ns = s->window_from_ns, .end_ns = s->now_ns};
    FT_TRY(ft_trace_finish(s->window, err));
    ft_analysis *analysis;
    FT_TRY(ft_analyze(s->window, s->options.analysis, &analysis, err));
    ft_status status = ft_match_jobs(s, analysis, err);
    if (status == FT_OK) status = ft_follow_jobs(s, err);
    if (status == FT_OK) status = ft_audit_window(s, analysis, err);
    if (status == FT_OK) status = ft_check_slowdowns(s, analysis, err);
    ft_analysis_free(analysis);
    if (status != FT_OK) return status;
    ft_end_finished_jobs(s);
    ft_expire_alerts(s);
    FT_TRY(ft_window_age(s, err));
    ft_sweep_tracks(s);

    const int64_t ended_ns = ft_steady_ns();
    s->analyses++;
    s->analysis_s = ft_seconds_of(ended_ns - began_ns);
    a->rested_steady_ns = ended_ns + REST * (ended_ns - began_ns);
    a->fresh_transfers = 0;
    a->analysed_ns = s->now_ns;
    return FT_OK;
}

/* For a file this depends on the traffic alone, so that a replay always gives the same events. */
static bool is_due(const ft_analyzer *a) {
    const ft_watch_state *s = &a->state;
    if (s->source.device || s->source.speed > 0) return ft_steady_ns() >= a->rested_steady_ns;
    return a->fresh_transfers * RENEWAL >= s->window->count ||
           (s->now_ns - a->analysed_ns) * RENEWAL >= s->now_ns - s->window_from_ns;
}

static void end_everything(ft_watch_state *s) {
    for (size_t i = 0; i < s->track_count; i++) ft_end_job(s, s->tracks[i], FT_END_CLOCK);
    ft_clear_alerts(s, NULL);
    ft_forget_everything(s);
    memset(s->ends, 0, sizeof s->ends);
    s->packet_ns = s->link_up_ns = s->tap_back_ns = s->blind_until_ns = 0;
    s->tap_silent = false;
}

/* Jobs are not taken to have been silent while nobody looked. */
static void skip_to(ft_watch_state *s, int64_t time_ns) {
    for (size_t i = 0; i < s->track_count; i++) {
        ft_track *t = s->tracks[i];
        if (t->phase != FT_PHASE_IDLE) t->active_ns = time_ns;
        t->trimmed = true;
    }
    s->blind_until_ns = time_ns;
}

/* Until the first chunk, `now_ns` is the time of the saved state, or 0. */
static void start(ft_analyzer *a, int64_t time_ns) {
    ft_watch_state *s = &a->state;
    const int64_t saved_ns = s->now_ns;
    s->started_ns = s->now_ns = s->window_from_ns = time_ns;
    a->analysed_ns = ft_later(time_ns, 1);
    ft_emit_start(s);
    if (a->damage.code != FT_OK)
        ft_alert_on(s, &(ft_alert_condition){FT_ALERT_STATE_DAMAGED, FT_SEVERITY_MEDIUM, a->damage.message,
                                             "Check the disk. Job and alert numbers start again from 1.",
                                             .evidence_ns = time_ns});
    if (!time_ns) s->now_ns = saved_ns; /* a file without packets leaves the state as it was */
    if (!saved_ns || !time_ns) return;
    for (size_t i = 0; i < s->track_count; i++) ft_emit_job(s, "job-resumed", s->tracks[i]);
    ft_clear_silenced_alerts(s);
    if (time_ns < saved_ns - MAX_OVERLAP_NS) end_everything(s);
    skip_to(s, time_ns);
}

/* Traffic on the two sides of a discontinuity cannot be analysed together. Jobs survive a gap, but not a clock that
 * was set back. */
static ft_status restart_window(ft_analyzer *a, const ft_trace_chunk *chunk, ft_error *err) {
    ft_watch_state *s = &a->state;
    s->finishing = chunk->continuity == FT_AFTER_CLOCK_SET_BACK;
    FT_TRY(analyse(a, err));
    if (s->finishing) {
        end_everything(s);
        s->started_ns += chunk->from_ns - s->now_ns;
    }
    skip_to(s, chunk->from_ns);
    s->finishing = false;
    s->window->count = 0;
    s->now_ns = s->window_from_ns = a->analysed_ns = chunk->from_ns;
    s->facts_from_ns = 0;
    return ft_facts_forget(s->facts, INT64_MAX) ? FT_OK : ft_out_of_memory(err);
}

static void note_counts(ft_watch_state *s, const ft_trace_chunk *chunk) {
    const ft_live_status *was = &s->status, *is = &chunk->status;
    const double span_s = ft_seconds_of(chunk->to_ns - s->now_ns);
    const uint64_t dropped = is->dropped + is->interface_dropped;
    char message[160];
    if (span_s > 0) {
        s->packets_each_s = (double)(is->packets - was->packets) / span_s;
        s->bytes_each_s = (double)(is->wire_bytes - was->wire_bytes) / span_s;
    }
    s->now_ns = chunk->to_ns;
    if (dropped > was->dropped + was->interface_dropped) {
        snprintf(message, sizeof message, "this host has dropped %s packets, so times and sizes are less sure",
                 ft_show_count(dropped).text);
        ft_alert_on(s,
                    &(ft_alert_condition){FT_ALERT_CAPTURE_DROPS, FT_SEVERITY_MEDIUM, message,
                                          "Give a larger --buffer or a filter, or have the switch shorten its copies.",
                                          .evidence_ns = s->now_ns});
    }
    if (chunk->skipped_bytes > s->skipped_bytes) {
        snprintf(message, sizeof message, "analysis fell behind, and has left out %s of traffic",
                 ft_show_bytes((double)chunk->skipped_bytes).text);
        ft_alert_on(s,
                    &(ft_alert_condition){FT_ALERT_ANALYSIS_BEHIND, FT_SEVERITY_MEDIUM, message,
                                          "Give more --max-memory or a filter, and see that the output is being read.",
                                          .evidence_ns = s->now_ns});
    }
    s->status = *is;
    s->skipped_bytes = chunk->skipped_bytes;
}

/* An analysis reports the last steps of an ended job, and drops its traffic from the window. */
static bool has_ended_track(const ft_watch_state *s) {
    for (size_t i = 0; i < s->track_count; i++)
        if (s->tracks[i]->activity.closed) return true;
    return false;
}

ft_status ft_analyzer_take(ft_analyzer *a, const ft_trace_chunk *chunk, ft_error *err) {
    ft_watch_state *s = &a->state;
    ft_emit_origin(s, chunk->status.origin);
    if (!a->analysed_ns) {
        start(a, chunk->from_ns);
        if (!chunk->from_ns && s->now_ns) {
            ft_emit_stop(s);
            return ft_writer_finish(&s->out, err);
        }
    } else if (chunk->continuity != FT_CONTINUOUS) {
        FT_TRY(restart_window(a, chunk, err));
    }
    note_counts(s, chunk);
    const size_t count = ft_trace_count(chunk->trace);
    FT_TRY(ft_copy_transfers(s->window, chunk->trace, ft_trace_transfers(chunk->trace), count, err));
    FT_TRY(ft_window_add_facts(s, chunk->facts, err));
    a->fresh_transfers += count;
    if (ft_load_of(s->window) > s->max_transfers) FT_TRY(ft_window_squeeze(s, err));
    s->finishing = chunk->is_last;
    FT_TRY(ft_note_activity(s, chunk, err));
    if (s->finishing || is_due(a)) FT_TRY(analyse(a, err));
    ft_check_silences(s);
    if (has_ended_track(s)) FT_TRY(analyse(a, err));
    save_state(a);
    if (s->finishing || ft_steady_ns() >= a->publish_steady_ns) FT_TRY(publish(a, err));
    if (s->finishing) ft_emit_stop(s);
    return ft_writer_finish(&s->out, err);
}

void ft_analyzer_clear(ft_analyzer *a) {
    ft_watch_state *s = &a->state;
    ft_server_free(a->server);
    ft_forget_everything(s);
    for (size_t i = 0; i < FT_RECENT_LINES; i++) free(s->lines[i]);
    ft_trace_free(s->window);
    ft_facts_free(s->facts);
}
