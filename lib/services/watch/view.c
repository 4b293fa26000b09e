/* The screen. Each drawing writes over the last, line by line, so it does not flicker, and the last one stays. */
#include "services/watch/state.h"

#include "base/stats.h"
#include "base/units.h"
#include "trace/origin.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SPARK_STEPS = 32, ROWS_OF_A_JOB = 4, MAX_ALERT_ROWS = 12 };

typedef struct {
    ft_watch_state *s;
    size_t rows_left, columns;
} screen;

/* A row that is too wide ends in a mark. */
static void shorten(char *row, size_t columns) {
    char *last = NULL;
    size_t seen = 0;
    for (char *at = row; *at && seen <= columns; at++)
        if ((*at & 0xC0) != 0x80 && ++seen == columns) last = at;
    if (last && seen > columns) last[0] = '>', last[1] = '\0';
}

FT_PRINTF(3) static void put_row(screen *v, bool bold, const char *format, ...) {
    if (v->rows_left == 0) return;
    v->rows_left--;
    char row[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(row, sizeof row, format, values);
    va_end(values);
    shorten(row, v->columns);
    ft_put(&v->s->out, "\033[K%s", bold ? "\033[1m" : "");
    ft_put_text(&v->s->out, row);
    ft_put(&v->s->out, "%s\n", bold ? "\033[m" : "");
}

static void put_head(screen *v) {
    const ft_watch_state *s = v->s;
    char drops[64] = "drops unknown";
    if (s->status.drops_known)
        snprintf(drops, sizeof drops, "%s dropped",
                 ft_show_count(s->status.dropped + s->status.interface_dropped).text);
    put_row(v, true, "fabtap watch on %.200s   %s   for %s", s->source.device ? s->source.device : s->source.path,
            ft_show_time(s->now_ns).text, ft_show_span(s->now_ns - s->started_ns).text);
    if (s->origin) put_row(v, false, "%s", ft_origin_sentence(s->origin));
    put_row(v, false, "%s packets, %s   now %s, %s packets/s", ft_show_count(s->status.packets).text, drops,
            ft_show_bitrate(8 * s->bytes_each_s).text, ft_show_count((uint64_t)s->packets_each_s).text);
}

static double duration_s(const ft_time_span *step) { return ft_seconds_of(step->end_ns - step->start_ns); }

/* The usual step is half the height. */
static void draw_steps(const ft_track *t, size_t room, bool ascii, char *out) {
    static const char *const BLOCKS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const PLAIN[] = {".", ":", "-", "=", "+", "*", "%", "#"};
    for (size_t back = ft_min(t->step_count, ft_min(room, SPARK_STEPS)); back--;) {
        const double level =
            fmin(fmax(round(4 * duration_s(ft_recent_step(t, back)) / t->outline.period_s.value), 1), 8);
        const size_t bar = (size_t)(level - 1);
        out = stpcpy(out, ascii ? PLAIN[bar] : BLOCKS[bar]);
    }
}

static void put_job(screen *v, const ft_track *t) {
    put_row(v, false, "%s", "");
    if (!t->id) {
        put_row(v, false, "Perhaps %s; %s; waiting for that to hold", t->outline.title, t->outline.cadence);
        return;
    }
    put_row(v, true, "Job %" PRIu64 ": %s", t->id, t->outline.title);
    put_row(v, false, "  %s", t->outline.model);
    if (!t->step_count || isnan(t->outline.period_s.value)) {
        put_row(v, false, "  no steps; last active %s ago", ft_show_span(v->s->now_ns - t->active_ns).text);
        return;
    }
    char words[256], spark[4 * SPARK_STEPS] = "";
    snprintf(words, sizeof words, "  %s for %s   step %s took %s, usually %s   ", ft_phase_name(t->phase),
             ft_show_span(v->s->now_ns - t->phase_since_ns).text, ft_show_count(t->step_count - 1).text,
             ft_show_seconds(duration_s(ft_recent_step(t, 0))).text, ft_show_seconds(t->outline.period_s.value).text);
    draw_steps(t, v->columns - ft_min(v->columns, strlen(words)), v->s->options.ascii, spark);
    put_row(v, false, "%s%s", words, spark);
}

static void put_jobs(screen *v, size_t rows) {
    const ft_watch_state *s = v->s;
    const size_t shown =
        s->track_count * ROWS_OF_A_JOB <= rows ? s->track_count : (rows ? rows - 1 : 0) / ROWS_OF_A_JOB;
    for (size_t i = 0; i < shown; i++) put_job(v, s->tracks[i]);
    if (shown < s->track_count) put_row(v, false, "and %zu more jobs", s->track_count - shown);
    if (s->track_count) return;
    put_row(v, false, "%s", "");
    put_row(v, false, "No job: one shows after five steps or so.");
}

/* The most severe come first. */
static void put_alerts(screen *v, size_t active, size_t rows) {
    put_row(v, false, "%s", "");
    put_row(v, true, "Alerts: %zu%s", active, rows < active ? ", of which the gravest are" : "");
    for (unsigned severity = FT_SEVERITY_HIGH + 1; severity--;) {
        for (size_t i = 0; i < v->s->alert_count && rows; i++) {
            const ft_alert *a = &v->s->alerts[i];
            if (!a->active || a->severity != severity) continue;
            put_row(v, false, "  %-7s %11s  %s", ft_severity_name(a->severity),
                    ft_show_span(v->s->now_ns - a->raised_ns).text, a->message);
            rows--;
        }
    }
}

static void put_latest(screen *v) {
    const ft_watch_state *s = v->s;
    if (v->rows_left < 3 || s->line_count == 0) return;
    put_row(v, false, "%s", "");
    put_row(v, true, "Latest");
    for (uint64_t i = s->line_count - ft_min(ft_min(s->line_count, FT_RECENT_LINES), v->rows_left); i < s->line_count;
         i++)
        if (s->lines[i % FT_RECENT_LINES])
            put_row(v, false, "  %s", s->lines[i % FT_RECENT_LINES] + strlen("2025-03-01T"));
}

void ft_draw_view(ft_watch_state *s) {
    uint32_t height = 0, width = 0;
    if (s->options.measure) s->options.measure(s->options.measure_context, &height, &width);
    screen v = {s, height ? height - 1 : UINT32_MAX, width ? width : UINT32_MAX};
    size_t active = 0;
    for (size_t i = 0; i < s->alert_count; i++) active += s->alerts[i].active;
    const size_t alert_rows = ft_min(active, ft_min(MAX_ALERT_ROWS, v.rows_left / 3));

    ft_put(&s->out, "%s\033[H\033[?7l", s->drawn ? "" : "\033[2J"); /* wide characters must not wrap a row */
    s->drawn = true;
    put_head(&v);
    put_jobs(&v, v.rows_left - ft_min(v.rows_left, alert_rows + 2));
    put_alerts(&v, active, alert_rows);
    put_latest(&v);
    ft_put(&s->out, "\033[J\033[?7h");
}
