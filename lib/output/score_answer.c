/* What a score says first: the defense to pick, or what a deployed one hides. */
#include "output/deploy/means.h"
#include "output/paragraph.h"
#include "output/score.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { INDENT = 15 };

ft_shown ft_show_percent(double share) {
    ft_shown shown = {"?"};
    if (isfinite(share)) snprintf(shown.text, sizeof shown.text, "%.0f%%", round(100 * share) + 0.0);
    return shown;
}

const char *ft_polling_answer(const ft_score *score, char text[FT_POLLING_ANSWER_BYTES]) {
    const double from_s = ft_hidden_from_s(score);
    const ft_poll_verdict *last = score->polls.count ? &score->polls.at[score->polls.count - 1] : NULL;
    if (!last)
        snprintf(text, FT_POLLING_ANSWER_BYTES, "no usual interval of polling suits a step of this length");
    else if (isnan(from_s))
        snprintf(text, FT_POLLING_ANSWER_BYTES,
                 "without a defense, port counters %s the steps even if polled every %s, the slowest tried (%s)",
                 last->steps == FT_VERDICT_RECOVERED ? "show" : "partly show", ft_show_seconds(last->interval_s).text,
                 last->attacker);
    else
        snprintf(text, FT_POLLING_ANSWER_BYTES,
                 "without a defense, port counters hide the steps if polled every %s or slower; they always show the "
                 "job's hosts, mean rate, start and stop",
                 ft_show_seconds(from_s).text);
    return text;
}

bool ft_row_has_note(const ft_score_row *row, const char *text) {
    const char *note;
    for (size_t i = 0; (note = ft_score_note(row, i)); i++)
        if (strcmp(note, text) == 0) return true;
    return false;
}

static void put_verdict(ft_writer *w, const char *label, ft_verdict verdict, const char *attacker) {
    if (verdict == FT_VERDICT_UNKNOWN)
        ft_put_paragraph(w, label, INDENT, "not shown by the undefended traffic either");
    else
        ft_put_paragraph(w, label, INDENT, attacker ? "%s (%s)" : "%s", ft_verdict_name(verdict), attacker);
}

static void put_verdicts(ft_writer *w, const ft_score_row *row) {
    if (row->period_read_s > 0)
        ft_put_paragraph(w, "  Period", INDENT, "%s (%s reads %s)", ft_verdict_name(row->period), row->period_attacker,
                         ft_show_seconds(row->period_read_s).text);
    else
        put_verdict(w, "  Period", row->period, row->period_attacker);
    put_verdict(w, "  Size", row->size, row->size_attacker);
    put_verdict(w, "  Parallelism", row->parallelism, row->parallelism_attacker);
    put_verdict(w, "  Phases", row->phases, NULL);
}

static void put_exposed(ft_writer *w, uint32_t exposed) {
    static const char *const WORDS[FT_EXPOSURE_COUNT] = {"peers", "start and stop", "checkpoints",
                                                         "undefended control traffic with other hosts"};
    const char *between = "";
    ft_put(w, "%-*s", INDENT, "  Leaves open");
    for (size_t i = 0; i < FT_EXPOSURE_COUNT; i++) {
        if (!(exposed >> i & 1)) continue;
        ft_put(w, "%s%s", between, WORDS[i]);
        between = ", ";
    }
    ft_put(w, "%s\n", exposed ? "" : "nothing that was checked");
}

static void put_costs(ft_writer *w, const ft_score_row *row) {
    if (row->slowdown.reason)
        ft_put_paragraph(w, "  Costs", INDENT, "unknown: %s", row->slowdown.reason);
    else
        ft_put_paragraph(w, "  Costs", INDENT, "%s slowdown (%s to %s), %s overhead",
                         ft_show_percent(row->slowdown.value).text, ft_show_percent(row->slowdown.low).text,
                         ft_show_percent(row->slowdown.high).text, ft_show_percent(row->overhead).text);
}

/* The top of the interval bounds only these attackers, and would read as a cap on all. */
static ft_shown show_found(ft_estimate bits) {
    ft_shown shown;
    snprintf(shown.text, sizeof shown.text, bits.low >= 0.005 ? "%.2f (at least %.2f)" : "%.2f", bits.value, bits.low);
    return shown;
}

static void put_bits(ft_writer *w, const char *label, const char *over, ft_score_bits bits) {
    if (bits.size.reason)
        ft_put_paragraph(w, label, INDENT, "unknown: %s", bits.size.reason);
    else
        ft_put_paragraph(w, label, INDENT, "of %s, attackers found %s bits of size and %s of step time", over,
                         show_found(bits.size).text, show_found(bits.step_time).text);
}

/* Rounded up, so that what is printed is still a cap. */
static void put_cap(ft_writer *w, const ft_score_row *row) {
    char proviso[96] = "";
    if (row->undefended_bytes > 0)
        snprintf(proviso, sizeof proviso, " of the shaped traffic; %s stays undefended, and can tell more",
                 ft_show_bytes(row->undefended_bytes).text);
    if (row->cap_reason)
        ft_put_paragraph(w, "  Proven cap", INDENT, "none: %s", row->cap_reason);
    else
        ft_put_paragraph(w, "  Proven cap", INDENT,
                         "%.2f bits in a window, and %.2f in a run of up to %s, for any attacker%s",
                         ceil(100 * row->window_cap_bits) / 100, ceil(100 * row->run_cap_bits) / 100,
                         ft_show_seconds(row->longest_run_s).text, proviso);
}

static void put_cautions(ft_writer *w, const ft_score *score, const ft_score_row *row) {
    const char *note;
    if (!ft_fits_budget(&score->options, row->slowdown.high, row->overhead))
        ft_put_paragraph(w, "  Beware", INDENT, "the top of that range of slowdown is over the budget");
    if (ft_may_leak(row->window.size) || ft_may_leak(row->window.step_time))
        ft_put_paragraph(w, "  Beware", INDENT, "some bits get through in a window, and a longer one can add to them");
    if (ft_may_leak(row->run.size) || ft_may_leak(row->run.step_time))
        ft_put_paragraph(w, "  Beware", INDENT, "the run's length tells an observer that knows the number of steps");
    for (size_t i = 0; (note = ft_score_note(row, i)); i++)
        if (!ft_row_has_note(&score->entries.at[0].row, note)) ft_put_paragraph(w, "  Beware", INDENT, "%s", note);
}

static void put_how_to_deploy(ft_writer *w, const ft_score_row *row) {
    char words[FT_MEANS_WORDS_BYTES];
    if (row->undeployable)
        ft_put_paragraph(w, "  Deploy", INDENT, "not with fabtap (%s)", row->undeployable);
    else
        ft_put_paragraph(w, "  Deploy", INDENT, "%s; `fabtap deploy` prints how",
                         ft_means_words(row->tcp_means, row->rdma_means, words));
}

static void put_recommendation(ft_writer *w, const ft_score *score, const ft_score_row *row) {
    char steps[48];
    snprintf(steps, sizeof steps, "%s steps", ft_show_count(score->options.steps).text);
    ft_put_paragraph(w, "Recommended", INDENT, "%s", row->defense);
    put_costs(w, row);
    put_verdicts(w, row);
    put_bits(w, "  In a window", ft_show_seconds(score->recommended_window_s).text, row->window);
    put_bits(w, "  Over a run", steps, row->run);
    put_cap(w, row);
    put_exposed(w, row->exposed);
    put_how_to_deploy(w, row);
    put_cautions(w, score, row);
}

static void put_count_of_hiders(ft_writer *w, const ft_score *score) {
    size_t hiders = 0, carried = 0;
    FT_EACH (entry, score->entries) {
        const bool hides = entry->row.period == FT_VERDICT_HIDDEN && entry->row.size == FT_VERDICT_HIDDEN;
        hiders += hides;
        carried += hides && entry->row.carried;
    }
    char links[64] = "";
    if (carried < hiders) snprintf(links, sizeof links, ", and the links carry %zu of those", carried);
    ft_put_paragraph(w, "", 0,
                     "Defenses that hide both the period and the size: %zu of %zu%s. For a recommendation, give "
                     "--max-slowdown or --max-overhead.",
                     hiders, score->entries.count - 1, links);
}

static void put_deployed(ft_writer *w, const ft_score *score) {
    FT_EACH (entry, score->entries) {
        if (entry > score->entries.at) ft_put(w, "\n");
        ft_put(w, "The deployed defense%s", entry->row.capture ? " in " : "");
        if (entry->row.capture) ft_put_text(w, entry->row.capture);
        ft_put(w, "\n");
        put_verdicts(w, &entry->row);
        put_costs(w, &entry->row);
        put_exposed(w, entry->row.exposed);
    }
}

void ft_put_score_answer(ft_writer *w, const ft_score *score) {
    const ft_score_row *recommended = ft_score_recommended(score);
    if (score->deployed)
        put_deployed(w, score);
    else if (recommended)
        put_recommendation(w, score, recommended);
    else if (ft_has_budget(&score->options))
        ft_put_paragraph(w, "", 0, "None helps: %s.", score->no_recommendation);
    else
        put_count_of_hiders(w, score);
    FT_EACH (alternative, score->alternatives) ft_put_paragraph(w, "Alternative", INDENT, "%s", alternative->advice);
}
