/* The summary of each job for a terminal: a statement on each line, and its evidence under it. */
#include "analysis/study.h"
#include "base/units.h"
#include "output/analysis.h"
#include "output/capture.h"
#include "output/job_summary.h"
#include "output/paragraph.h"
#include "output/ports.h"

#include <errno.h>

enum { LINE_INDENT = 15, NOTE_INDENT = 17 };

typedef struct {
    ft_writer *w;
    const ft_analysis_report *report;
    size_t index;
} job_report;

static void put_sparkline(ft_writer *w, const double *values, bool ascii) {
    static const char *const BLOCKS[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char PLAIN[] = "_.:-=+*%#";
    double top = 0;
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) top = fmax(top, values[i]);
    ft_put(w, "%*s", LINE_INDENT, "");
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) {
        size_t level = values[i] > 0.002 * top ? (size_t)ceil(8 * values[i] / top) : 0;
        ascii ? ft_put(w, "%c", PLAIN[level]) : ft_put(w, "%s", BLOCKS[level]);
    }
    ft_put(w, "  a typical step\n");
}

static void put_topic(ft_writer *w, const ft_summary_topic *topic, bool ascii, ft_arena *arena) {
    FT_EACH (s, topic->statements) {
        const char *label = ft_arena_print(arena, "  %s", s == topic->statements.at ? topic->label : ""),
                   *line = ft_arena_print(arena, "%s%s%s", s->line.before, s->line.value, s->line.after);
        if (topic->layout == FT_LAYOUT_ROWS) {
            ft_put(w, "%-*s", LINE_INDENT, label);
            ft_put_text(w, line);
            ft_put(w, "\n");
        } else {
            ft_put_paragraph(w, label, LINE_INDENT, "%s", line);
        }
        if (s->sparkline) put_sparkline(w, s->sparkline, ascii);
        if (s->support.evidence)
            ft_put_paragraph(w, "", NOTE_INDENT, "%s: %s", ft_confidence_word(s->support.confidence),
                             s->support.evidence);
        FT_EACH (note, s->notes) ft_put_paragraph(w, "", NOTE_INDENT, "%s", *note);
    }
}

static ft_status put_job(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    const job_report *j = context;
    const ft_analysis_report_options *options = &j->report->options;
    const ft_job_summary summary =
        ft_summarize_job(ft_analysis_job(j->report->analysis, j->index), options->explain, arena);
    ft_put(j->w, "\nJob %zu: ", j->index + 1);
    ft_put_text(j->w, summary.title);
    ft_put(j->w, "\n");
    for (ft_topic topic = 0; topic < FT_TOPIC_COUNT; topic++)
        put_topic(j->w, &summary.topics[topic], options->ascii, arena);
    return FT_OK;
}

void ft_put_analysis_text(ft_writer *w, const ft_analysis_report *report) {
    const ft_totals *totals = ft_trace_totals(report->trace);
    size_t jobs = ft_analysis_job_count(report->analysis);
    ft_put_origin(w, totals->origin);
    ft_port_sentence buffer;
    const char *unresolved = ft_unresolved_sentence(report->analysis, &buffer);
    if (!jobs) {
        ft_put_paragraph(w, "", 0, "%s: %s.", unresolved ? "No job could be resolved" : "No job found",
                         unresolved ? unresolved : ft_why_no_job(report->trace));
        ft_put_loss(w, report->trace);
        return;
    }
    ft_put(w, "%zu job%s in %s of traffic", jobs, jobs == 1 ? "" : "s",
           ft_show_seconds((double)((uint64_t)totals->end_ns - (uint64_t)totals->start_ns) / 1e9).text);
    if (totals->has_packets)
        ft_put(w, " (%s packets, %s)", ft_show_count(totals->packets).text,
               ft_show_bytes((double)totals->wire_bytes).text);
    ft_put(w, "\n");
    if (unresolved) ft_put_paragraph(w, "", 0, "%s.", unresolved);
    ft_put_coarseness(w, report->trace);
    ft_put_loss(w, report->trace);
    for (size_t i = report->first; i < report->end; i++)
        if (ft_with_scratch(put_job, &(job_report){w, report, i}, NULL) != FT_OK) w->failure = ENOMEM;
}
