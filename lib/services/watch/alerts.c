/* An alert is raised once its condition has held for its delay, and cleared when there has been no evidence for a
 * while. */
#include "services/watch/state.h"

#include "audit/silence.h"
#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const int64_t MIN_HOLD_NS = 60 * FT_NS_PER_S;
enum { HOLD_PERIODS = 10 };

static bool is_named(const char *kind, const char *name, size_t length) {
    return strlen(kind) == length && memcmp(kind, name, length) == 0;
}

const char *ft_alert_kind(const char *name, size_t length) {
    static const char *const OWN[] = {FT_ALERT_JOB_SLOW,           FT_ALERT_JOB_STALLED,      FT_ALERT_TAP_SILENT,
                                      FT_ALERT_CAPTURE_DROPS,      FT_ALERT_ANALYSIS_BEHIND,  FT_ALERT_WINDOW_FULL,
                                      FT_ALERT_METRICS_UNWRITABLE, FT_ALERT_STATE_UNWRITABLE, FT_ALERT_STATE_DAMAGED};
    for (size_t i = 0; i < FT_COUNT(OWN); i++)
        if (is_named(OWN[i], name, length)) return OWN[i];
    const char *id;
    for (size_t i = 0; (id = ft_audit_check_id(i)); i++)
        if (is_named(id, name, length)) return id;
    return NULL;
}

ft_alert_text ft_alert_key(const ft_alert *a) {
    ft_alert_text key;
    snprintf(key.text, sizeof key.text, "%s%s%s", a->kind, *a->subject ? ":" : "", a->subject);
    return key;
}

ft_alert_text ft_job_subject(const ft_track *t) {
    ft_alert_text subject;
    snprintf(subject.text, sizeof subject.text, "job@%s", t->hosts[0]);
    return subject;
}

ft_alert *ft_find_alert(ft_watch_state *s, const char *kind, const char *subject) {
    const uint64_t key = ft_hash_name(ft_hash_name(0, kind), subject);
    for (size_t i = 0; i < s->alert_count; i++)
        if (s->alerts[i].key == key) return &s->alerts[i];
    if (s->alert_count == FT_MAX_ALERTS) {
        s->alerts_left_out++;
        return NULL;
    }
    char *copy = FT_RESERVE(s->alerts, s->alert_capacity, s->alert_count + 1) ? strdup(subject) : NULL;
    if (!copy) {
        s->out.failure = ENOMEM;
        return NULL;
    }
    ft_alert *a = &s->alerts[s->alert_count++];
    *a = (ft_alert){.key = key, .kind = kind, .subject = copy};
    a->silenced = ft_is_silenced(&s->silences, ft_alert_key(a).text);
    return a;
}

static bool is_due(const ft_watch_state *s, ft_alert *a, const ft_alert_condition *condition) {
    if (a->silenced) return false;
    if (condition->latched) return true;
    if (a->id && condition->evidence_ns <= a->evidence_ns + a->hold_ns / 2) return false;
    if (!a->suspected_ns) a->suspected_ns = s->now_ns;
    return s->finishing || s->now_ns - a->suspected_ns >= condition->delay_ns;
}

void ft_alert_on(ft_watch_state *s, const ft_alert_condition *condition) {
    ft_alert *a = ft_find_alert(s, condition->kind, condition->subject ? condition->subject : "");
    if (!a) return;
    a->seen_ns = s->now_ns;
    if (!a->active && !is_due(s, a, condition)) return;
    char *message = strdup(condition->message);
    if (!message) {
        s->out.failure = ENOMEM;
        return;
    }
    free(a->message);
    a->message = message;
    a->latched = condition->latched;
    a->evidence_ns = ft_later(a->evidence_ns, condition->evidence_ns);
    a->hold_ns = ft_later(MIN_HOLD_NS, condition->track ? ft_periods_ns(condition->track, HOLD_PERIODS) : 0);
    if (condition->track || !a->active) a->job = condition->track ? condition->track->id : 0;
    if (a->active && condition->severity <= a->severity) return;
    const bool worse = a->active;
    a->severity = condition->severity;
    if (!worse) {
        a->id = ++s->alert_ids;
        a->active = true;
        a->raised_ns = s->now_ns;
        a->suspected_ns = 0;
    }
    ft_emit_alert(s, worse ? "alert-worsened" : "alert", a, condition);
}

static void clear(ft_watch_state *s, ft_alert *a) {
    if (!a->active) return;
    a->active = false;
    ft_emit_alert(s, "alert-cleared", a, NULL);
}

void ft_alert_off(ft_watch_state *s, const char *kind, const ft_track *of) {
    for (size_t i = 0; i < s->alert_count; i++)
        if (s->alerts[i].job == (of ? of->id : 0) && strcmp(s->alerts[i].kind, kind) == 0) clear(s, &s->alerts[i]);
}

void ft_clear_silenced_alerts(ft_watch_state *s) {
    for (size_t i = 0; i < s->alert_count; i++)
        if (s->alerts[i].silenced) clear(s, &s->alerts[i]);
}

static void forget(ft_alert *a) {
    free(a->subject);
    free(a->message);
}

void ft_expire_alerts(ft_watch_state *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->alert_count; i++) {
        ft_alert *a = &s->alerts[i];
        const int64_t unseen_ns = s->now_ns - a->seen_ns;
        if (!a->latched && s->now_ns - ft_later(a->evidence_ns, s->blind_until_ns) > a->hold_ns) clear(s, a);
        if (unseen_ns > 0) a->suspected_ns = 0;
        if (a->active || unseen_ns <= (a->id && !a->silenced ? s->window_ns : 0))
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
