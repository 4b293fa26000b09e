/* An alert is raised once its condition has held for its delay, and cleared when there has been no evidence for a
 * while. */
#include "services/watch/state.h"

#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const int64_t MIN_HOLD_NS = 60 * FT_NS_PER_S;
enum { HOLD_PERIODS = 10 };

static ft_alert *find_or_add(ft_watch_state *s, const char *kind, const char *subject) {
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
    s->alerts[s->alert_count] = (ft_alert){.key = key, .kind = kind, .subject = copy};
    return &s->alerts[s->alert_count++];
}

static bool is_due(const ft_watch_state *s, ft_alert *a, const ft_alert_condition *condition) {
    if (a->id && condition->evidence_ns <= a->evidence_ns + a->hold_ns / 2) return false;
    if (!a->suspected_ns) a->suspected_ns = s->now_ns;
    return s->finishing || s->now_ns - a->suspected_ns >= condition->delay_ns;
}

void ft_alert_on(ft_watch_state *s, const ft_alert_condition *condition) {
    ft_alert *a = find_or_add(s, condition->kind, condition->subject ? condition->subject : "");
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

static void forget(ft_alert *a) {
    free(a->subject);
    free(a->message);
}

void ft_expire_alerts(ft_watch_state *s) {
    size_t kept = 0;
    for (size_t i = 0; i < s->alert_count; i++) {
        ft_alert *a = &s->alerts[i];
        const int64_t unseen_ns = s->now_ns - a->seen_ns;
        if (s->now_ns - a->evidence_ns > a->hold_ns) clear(s, a);
        if (unseen_ns > 0) a->suspected_ns = 0;
        if (a->active || unseen_ns <= (a->id ? s->window_ns : 0))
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
