/* Findings, worst first; then channels; then what became of the other checks. Long lists are cut, and JSON has them. */
#include "output/audit.h"

#include "audit/channels.h"
#include "output/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { INDENT = 12, LINE_WIDTH = 100, MAX_NAMES = 3, MAX_ALIKE = 3, MAX_RANGES = 6, MAX_CHANNELS = 20 };

/* A labelled paragraph that wraps. */
typedef struct {
    ft_writer *w;
    size_t column;
} paragraph;

static paragraph begin(ft_writer *w, const char *label) {
    ft_put(w, "  %-*s", INDENT - 2, label);
    return (paragraph){w, INDENT};
}

static void put_words(paragraph *p, const char *text) {
    char word[320];
    for (size_t length; *text; text += length) {
        length = ft_min(1 + strcspn(text + 1, " "), sizeof word - 1);
        memcpy(word, text, length);
        word[length] = '\0';
        const bool wraps = *word == ' ' && p->column + length > LINE_WIDTH;
        if (wraps) ft_put(p->w, "\n%*s", (int)(p->column = INDENT), "");
        p->column += ft_put_text(p->w, word + wraps);
    }
}

FT_PRINTF(2) static void say(paragraph *p, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    put_words(p, text);
}

static void put_paragraph(ft_writer *w, const char *label, const char *text) {
    paragraph p = begin(w, label);
    put_words(&p, text);
    ft_put(w, "\n");
}

static void put_links(ft_writer *w, const ft_finding *f) {
    for (size_t i = 0; i < ft_min(f->link_count, MAX_NAMES); i++) {
        paragraph p = begin(w, i ? "" : "Links");
        say(&p, "%s > %s", f->links[i].src, f->links[i].dst);
        if (i + 1 == MAX_NAMES && f->link_count > MAX_NAMES)
            say(&p, " and %s more", ft_show_count(f->link_count - MAX_NAMES).text);
        ft_put(w, "\n");
    }
}

static void put_hosts(ft_writer *w, const ft_finding *f) {
    if (f->host_count == 0 || (f->host_count == 1 && strstr(f->title, f->hosts[0]))) return;
    paragraph p = begin(w, "Hosts");
    for (size_t i = 0; i < ft_min(f->host_count, MAX_NAMES); i++) say(&p, "%s%s", i ? ", " : "", f->hosts[i]);
    if (f->host_count > MAX_NAMES) say(&p, " and %s more", ft_show_count(f->host_count - MAX_NAMES).text);
    ft_put(w, "\n");
}

static void put_steps(paragraph *p, const size_t *steps, size_t count) {
    say(p, count == 0 ? "; no step stands out as slow" : count == 1 ? "; it slowed step " : "; it slowed steps ");
    size_t first = 0;
    for (size_t ranges = 0, end = 1; first < count && ranges < MAX_RANGES; end++) {
        if (end < count && steps[end] == steps[end - 1] + 1) continue;
        say(p, "%s%zu", ranges++ ? ", " : "", steps[first]);
        if (end - first > 1) say(p, "-%zu", steps[end - 1]);
        first = end;
    }
    if (first < count) say(p, " and %zu more", count - first);
}

static void put_cost(ft_writer *w, const ft_finding *f) {
    if (isnan(f->lost_s.value) && !f->lost_s.reason) return;
    paragraph p = begin(w, "Cost");
    if (f->lost_s.reason) {
        say(&p, "unknown: %s", f->lost_s.reason);
    } else {
        const ft_estimate share = f->throughput_lost;
        const int digits = (int)fmax(1, fmin(6, ceil(-log10(100 * share.value))));
        say(&p, "%s, or %.*f%% of the job's throughput (%.*f%% to %.*f%%)", ft_show_seconds(f->lost_s.value).text,
            digits, 100 * share.value, digits, 100 * share.low, digits, 100 * share.high);
        put_steps(&p, f->slowed_steps, f->slowed_step_count);
    }
    ft_put(w, "\n");
}

static void put_finding(ft_writer *w, const ft_finding *f, bool with_remedy) {
    const ft_estimate capacity = f->capacity_bits_each_s;
    ft_put(w, "\n%-*s", INDENT, ft_severity_name(f->severity));
    ft_put_text(w, f->title);
    ft_put(w, " [%s]\n", f->id);
    put_paragraph(w, "Evidence", f->evidence);
    put_hosts(w, f);
    put_links(w, f);
    if (!isnan(f->start_s)) ft_put(w, "  %-*s%.2f s to %.2f s\n", INDENT - 2, "When", f->start_s, f->end_s);
    put_cost(w, f);
    if (!isnan(capacity.value))
        ft_put(w, "  %-*s%.3g bit/s (%.3g to %.3g)\n", INDENT - 2, "Capacity", capacity.value, capacity.low,
               capacity.high);
    if (with_remedy) put_paragraph(w, "Remedy", f->remedy);
    put_paragraph(w, "Key", f->key);
}

static bool are_alike(const ft_finding *a, const ft_finding *b) {
    return a && b && a->id == b->id && a->severity == b->severity;
}

static void put_findings(ft_writer *w, const ft_audit *audit) {
    const ft_finding *f, *last = NULL;
    for (size_t i = 0, alike = 0; (f = ft_audit_finding(audit, i)); last = f, i++) {
        alike = are_alike(f, last) ? alike + 1 : 1;
        if (alike <= MAX_ALIKE) put_finding(w, f, alike == 1 || f->remedy != last->remedy);
        if (alike > MAX_ALIKE && !are_alike(f, ft_audit_finding(audit, i + 1)))
            ft_put(w, "\n%-*s%s more of this kind, which --json lists [%s]\n", INDENT, ft_severity_name(f->severity),
                   ft_show_count(alike - MAX_ALIKE).text, f->id);
    }
}

static void put_heading(ft_writer *w, const ft_audit *audit, const ft_trace *trace) {
    const ft_totals *totals = ft_trace_totals(trace);
    const size_t count = audit->findings.count;
    size_t by_severity[FT_SEVERITY_HIGH + 1] = {0}, unknown = 0;
    FT_EACH (f, audit->findings) by_severity[f->severity]++;
    FT_EACH (check, audit->checks) unknown += check->status == FT_CHECK_UNKNOWN;
    ft_put(w, "%s finding%s on %zu job%s in %s of traffic", ft_show_count(count).text, count == 1 ? "" : "s",
           audit->job_count, audit->job_count == 1 ? "" : "s",
           ft_show_seconds(ft_seconds_of(totals->end_ns - totals->start_ns)).text);
    const char *between = ": ";
    for (ft_severity severity = FT_SEVERITY_HIGH + 1; severity--;) {
        if (!by_severity[severity]) continue;
        ft_put(w, "%s%s %s", between, ft_show_count(by_severity[severity]).text, ft_severity_name(severity));
        between = ", ";
    }
    if (audit->silenced.count) ft_put(w, "; %s silenced", ft_show_count(audit->silenced.count).text);
    if (unknown) ft_put(w, "; %zu of %zu checks unknown", unknown, audit->checks.count);
    ft_put(w, "\n");
}

static void put_channels(ft_writer *w, const ft_audit *audit) {
    static const char *const ANSWERS[] = {"?", "no", "yes"};
#define ROW "  %3s  %-11s  %6s  %8s  %-18s  %-11s  %-9s  %-13s  %s\n"
    if (!audit->channels.count) return;
    ft_put(w, "\nChannels\n" ROW, "job", "traffic", "links", "payload", "carrier", "protection", "encrypted",
           "authenticated", "integrity");
    for (size_t i = 0; i < ft_min(audit->channels.count, MAX_CHANNELS); i++) {
        const ft_channel *c = &audit->channels.at[i];
        ft_put(w, ROW, c->job ? ft_show_count(c->job).text : "-", c->traffic, ft_show_count(c->link_count).text,
               ft_show_bytes(c->bytes).text, ft_channel_words(c->carrier), ft_channel_words(c->protection),
               ANSWERS[c->encryption], ANSWERS[c->authentication], ANSWERS[c->integrity]);
    }
    if (audit->channels.count > MAX_CHANNELS) ft_put(w, "  and %zu more\n", audit->channels.count - MAX_CHANNELS);
}

static bool is_blind(const ft_check *check) { return check->reason && check->status != FT_CHECK_INAPPLICABLE; }

/* Checks with the same reason share a line. */
static void put_unknown(ft_writer *w, const ft_audit *audit) {
    const char *label = "Unknown";
    FT_EACH (check, audit->checks) {
        bool is_first = is_blind(check);
        for (const ft_check *c = audit->checks.at; is_first && c < check; c++)
            is_first = !is_blind(c) || strcmp(c->reason, check->reason) != 0;
        if (!is_first) continue;
        paragraph p = begin(w, label);
        label = "";
        FT_EACH (c, audit->checks)
            if (is_blind(c) && strcmp(c->reason, check->reason) == 0)
                say(&p, "%s%s%s", c == check ? "" : ", ", c->id, c->status == FT_CHECK_FOUND ? " (in part)" : "");
        say(&p, ": %s", check->reason);
        ft_put(w, "\n");
    }
}

static void put_checks(ft_writer *w, const ft_audit *audit, ft_check_status status, const char *label) {
    paragraph p = {0};
    FT_EACH (check, audit->checks) {
        if (check->status != status) continue;
        const char *between = p.w ? ", " : "";
        if (!p.w) p = begin(w, label);
        say(&p, "%s%s", between, check->id);
    }
    if (p.w) ft_put(w, "\n");
}

void ft_put_audit_text(ft_writer *w, const ft_audit *audit, const ft_trace *trace) {
    ft_put_origin(w, ft_trace_totals(trace)->origin);
    put_heading(w, audit, trace);
    put_findings(w, audit);
    put_channels(w, audit);
    ft_put(w, "\nOther checks\n");
    FT_EACH (f, audit->silenced) put_paragraph(w, f == audit->silenced.at ? "Silenced" : "", f->key);
    put_checks(w, audit, FT_CHECK_CLEAN, "Clean");
    put_checks(w, audit, FT_CHECK_INAPPLICABLE, "N/A");
    put_unknown(w, audit);
}
