/* An alert is raised at the first sign, and cleared when there has been none for a while. */
#include "watch/state.h"

#include "base/array.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const int64_t SHORTEST_HOLD_NS = 60 * FT_SECOND_NS;
enum { HOLD_PERIODS = 10 };

static ft_alert *find(const ft_watch_state *s, const char *kind, uint64_t job, const char *subject) {
    for (size_t i = 0; i < s->alert_count; i++) {
        ft_alert *a = &s->alerts[i];
        if (a->job == job && strcmp(a->kind, kind) == 0 && strcmp(a->subject, subject) == 0) return a;
    }
    return NULL;
}

static ft_alert *add(ft_watch_state *s, const char *kind, uint64_t job, const char *subject) {
    if (s->alert_count == FT_MAX_ALERTS) {
        s->alerts_left_out++;
        return NULL;
    }
    char *copy = FT_RESERVE(s->alerts, s->alert_capacity, s->alert_count + 1) ? strdup(subject) : NULL;
    if (!copy) {
        s->out.failure = ENOMEM;
        return NULL;
    }
    s->alerts[s->alert_count] = (ft_alert){.job = job, .kind = kind, .subject = copy};
    return &s->alerts[s->alert_count++];
}

void ft_alert_on(ft_watch_state *s, const ft_symptom *symptom) {
    const uint64_t job = symptom->track ? symptom->track->id : 0;
    const char *subject = symptom->subject ? symptom->subject : "";
    ft_alert *a = find(s, symptom->kind, job, subject);
    if (!a && !(a = add(s, symptom->kind, job, subject))) return;
    a->seen_ns = s->now_ns;
    if (!a->active && a->id && symptom->evidence_ns <= a->evidence_ns + a->hold_ns / 2) return;
    char *message = strdup(symptom->message);
    if (!message) {
        s->out.failure = ENOMEM;
        return;
    }
    free(a->message);
    a->message = message;
    a->severity = symptom->severity;
    a->evidence_ns = ft_later(a->evidence_ns, symptom->evidence_ns);
    a->hold_ns = ft_later(SHORTEST_HOLD_NS, symptom->track ? ft_periods_ns(symptom->track, HOLD_PERIODS) : 0);
    if (a->active) return;
    a->id = ++s->alert_ids;
    a->active = true;
    a->raised_ns = s->now_ns;
    ft_tell_alert(s, a, symptom->remedy);
}

void ft_alert_on_stragglers(ft_watch_state *s, const ft_track *t, const ft_job *job) {
    const ft_straggler *late;
    for (size_t i = 0; (late = ft_job_straggler(job, i)); i++) {
        char message[512];
        snprintf(message, sizeof message, "%.255s was late in %zu steps, which cost the job %s", late->host,
                 late->step_count, ft_show_seconds(late->lost_s.value).text);
        const ft_step *last = ft_job_step(job, late->steps[late->step_count - 1]);
        ft_alert_on(s, &(ft_symptom){"straggler", "medium", t, late->host, message,
                                     "Check that host's GPUs, data loader and link.", ft_time_of(s, last->end_s)});
    }
}

static void clear(ft_watch_state *s, ft_alert *a) {
    if (!a->active) return;
    a->active = false;
    ft_tell_alert(s, a, NULL);
}

static void forget(ft_alert *a) {
    free(a->subject);
    free(a->message);
}

void ft_settle_alerts(ft_watch_state *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->alert_count; i++) {
        ft_alert *a = &s->alerts[i];
        if (s->now_ns - a->evidence_ns > a->hold_ns) clear(s, a);
        if (a->active || s->now_ns - a->seen_ns <= s->window_ns)
            s->alerts[kept++] = *a;
        else
            forget(a);
    }
    s->alert_count = kept;
}

void ft_clear_alerts(ft_watch_state *s, const ft_track *of) {
    for (size_t i = 0; i < s->alert_count; i++)
        if (!of || s->alerts[i].job == of->id) clear(s, &s->alerts[i]);
}

void ft_free_alerts(ft_watch_state *s) {
    while (s->alert_count) forget(&s->alerts[--s->alert_count]);
    free(s->alerts);
    s->alerts = NULL;
    s->alert_capacity = 0;
}
