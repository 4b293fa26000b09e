/* The scoreboard: the answer, what it rests on, and one line for each defense. */
#include "output/score.h"

#include "output/capture.h"
#include "output/deploy/means.h"
#include "output/paragraph.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDEST_SPEC = 21, INDENT = 10 };

static ft_shown show_pair(ft_score_bits bits) {
    ft_shown shown = {"   ?    ?"};
    if (!bits.size.reason)
        snprintf(shown.text, sizeof shown.text, "%4.1f %4.1f", bits.size.value, bits.step_time.value);
    return shown;
}

/* In five columns. */
static ft_shown show_cost(double share) {
    ft_shown shown = ft_show_percent(share);
    if (share >= 99.99) snprintf(shown.text, sizeof shown.text, share < 9999 ? "%.0fx" : "huge", share);
    return shown;
}

static const char *show_verdict(ft_verdict verdict) {
    return verdict == FT_VERDICT_UNKNOWN ? "-" : ft_verdict_name(verdict);
}

static void put_job(ft_writer *w, const ft_score *score) {
    const ft_subject *s = &score->subject;
    char links[80] = "";
    if (!score->deployed)
        snprintf(links, sizeof links, ", on links of %s%s", ft_show_bitrate(s->link_bits_each_s).text,
                 score->options.link_bits_each_s > 0 ? "" : " (estimated)");
    ft_put_paragraph(w, "Job", INDENT, "%zu hosts, %s parallelism, %s every %s%s", score->host_count,
                     ft_strategy_name(score->strategy), ft_show_bytes(s->step_bytes).text,
                     ft_show_seconds(s->period_s).text, links);
    if (score->sampled_hosts)
        ft_put_paragraph(
            w, "Sample", INDENT,
            "%zu hosts were replayed%s, since the others' links are like theirs. Attackers get the noise that "
            "is left when all hosts are averaged.",
            score->sampled_hosts, score->prices_whole ? " for the attackers" : "");
}

static void put_prior(ft_writer *w, const ft_score *score) {
    const ft_score_options *o = &score->options;
    const bool counts = o->counter_interval_s > 0;
    ft_put_paragraph(w, "Prior", INDENT,
                     "size and step time are each one of %d multiples of this job's, %g to %g: %.2f bits each",
                     FT_LEVELS, ft_level_factor(0), ft_level_factor(FT_LEVELS - 1), log2(FT_LEVELS));
    ft_put_paragraph(w, "Observer", INDENT, "%s%s, for %s or a run of %s steps (--steps), in %u runs",
                     counts ? o->port_counters ? "reads each port's byte counters every " : "reads byte counters every "
                            : "sees packet sizes and times",
                     counts ? ft_show_seconds(o->counter_interval_s).text : "", ft_show_seconds(o->window_s).text,
                     ft_show_count(o->steps).text, o->runs);
}

static void put_budget(ft_writer *w, const ft_score_options *o) {
    ft_put(w, "%-*s", INDENT, "Budget");
    if (o->limit_slowdown) ft_put(w, "%g%% slowdown%s", 100 * o->max_slowdown, o->limit_overhead ? ", " : "");
    if (o->limit_overhead) ft_put(w, "%g%% overhead", 100 * o->max_overhead);
    ft_put(w, "\n");
}

static void put_row(ft_writer *w, const ft_score_row *row) {
    ft_put(w, "%c%c%c ", row->pareto ? '*' : ' ', row->carried || row->failure ? ' ' : '^',
           row->within_budget || row->failure ? ' ' : '!');
    size_t width = ft_put_text(w, row->defense);
    if (width > WIDEST_SPEC) {
        ft_put(w, "\n    ");
        width = 0;
    }
    ft_put(w, "%*s ", (int)(WIDEST_SPEC - width), "");
    if (row->failure) {
        ft_put(w, "not scored\n");
        return;
    }
    ft_put(w, "%-10s%-10s%-10s%-9s%s %s %5s %5s ", show_verdict(row->period), show_verdict(row->size),
           show_verdict(row->parallelism), show_verdict(row->phases), show_pair(row->window).text,
           show_pair(row->run).text, show_cost(row->overhead).text, show_cost(row->slowdown.value).text);
    static const char MARKS[] = "PSC"; /* undefended traffic is the same in every row, so the legend has it */
    for (size_t i = 0; MARKS[i]; i++) ft_put(w, "%c", row->exposed >> i & 1 ? MARKS[i] : '.');
    ft_put(w, "\n");
}

static void put_table(ft_writer *w, const ft_score *score) {
    ft_put(w, "\n%*s%-39s%s\n", WIDEST_SPEC + 5, "", "", "   window       run       added");
    ft_put(w, "    %-*s %-10s%-10s%-10s%-9s%s\n", WIDEST_SPEC, "Defense", "period", "size", "parallel", "phases",
           "size time size time bytes  time PSC");
    FT_EACH (entry, score->entries) put_row(w, &entry->row);
}

static void put_legend(ft_writer *w, const ft_score *score) {
    ft_put(w, "\n* on the Pareto front%s   - not shown by the undefended traffic either\n",
           ft_has_budget(&score->options) ? "   ! over the budget" : "");
    bool all_carried = true;
    FT_EACH (entry, score->entries) all_carried &= entry->row.carried || entry->row.failure;
    if (!all_carried)
        ft_put(w, "^ never recommended: it needs faster links than %s\n",
               score->subject.link_rate_estimated ? "the trace shows (give --link-rate if you have them)" : "you gave");
    ft_put(w, "Hidden means that every attacker failed. Bits are what they found, and a better one may find more.\n"
              "Bits of a run assume that the observer knows its number of steps. Verdicts do not.\n"
              "Open to plain sight: P who talks to whom, S start and stop, C checkpoints.\n");
    const double undefended_bytes = score->entries.at[0].row.undefended_bytes;
    if (undefended_bytes > 0)
        ft_put_paragraph(
            w, "", 0,
            "Every defense leaves open %s of control traffic with hosts outside the job, and the bits leave it out.",
            ft_show_bytes(undefended_bytes).text);
    FT_EACH (entry, score->entries) {
        const ft_score_row *row = &entry->row;
        if (row->failure)
            ft_put_paragraph(w, "Note", INDENT, "%s was not scored: %s", row->defense, row->failure);
        else if (row->window.size.reason)
            ft_put_paragraph(w, "Note", INDENT, "%s has no bits: %s", row->defense, row->window.size.reason);
    }
}

static bool deploys_alike(const ft_score_row *a, const ft_score_row *b) {
    return a->tcp_means == b->tcp_means && a->rdma_means == b->rdma_means && a->undeployable == b->undeployable;
}

/* One paragraph for all the rows that are deployed as `first` is, unless an earlier row has had it. */
static void put_deployed_alike(ft_writer *w, const ft_score *score, const ft_entry *first) {
    char specs[2048] = "", words[FT_MEANS_WORDS_BYTES];
    FT_EACH (entry, score->entries) {
        if (!deploys_alike(&entry->row, &first->row)) continue;
        if (entry < first) return;
        const size_t used = strlen(specs);
        snprintf(specs + used, sizeof specs - used, "%s%s", used ? ", " : "", entry->row.defense);
    }
    const char *obstacle = first->row.undeployable;
    ft_put_paragraph(w, "Deploy", INDENT, "%s: %s%s%s",
                     ft_means_words(first->row.tcp_means, first->row.rdma_means, words), specs,
                     obstacle ? "; but " : "", obstacle ? obstacle : "");
}

static void put_deployment(ft_writer *w, const ft_score *score) {
    bool simulated = false, gateway = false;
    FT_EACH (entry, score->entries) {
        if (entry->row.tcp_means) put_deployed_alike(w, score, entry);
        simulated |= !entry->row.tcp_means && entry->row.undeployable;
        gateway |= entry->row.rdma_means & FT_DEPLOY_GATEWAY;
    }
    if (gateway) ft_put(w, "RDMA bypasses a host's shaper, and a gateway hides only the traffic between sites.\n");
    if (simulated)
        ft_put(w, "A defense without a Deploy line is only simulated, and recommended only with --any-defense.\n");
}

/* Those of the rows that the reader chose or may choose. What holds without a defense is said once. */
static void put_notes(ft_writer *w, const ft_score *score) {
    const ft_score_row *open = &score->entries.at[0].row;
    const char *note;
    FT_EACH (entry, score->entries) {
        const ft_score_row *row = &entry->row;
        if (row != open && !row->pareto && !score->options.defense_count) continue;
        for (size_t i = 0; (note = ft_score_note(row, i)); i++) {
            if (row == open)
                ft_put_paragraph(w, "Note", INDENT, "%s", note);
            else if (!ft_row_has_note(open, note))
                ft_put_paragraph(w, "Note", INDENT, "on %s: %s", row->defense, note);
        }
    }
}

void ft_put_score_text(ft_writer *w, const ft_score *score) {
    ft_put_origin(w, score->origin);
    ft_put_score_answer(w, score);
    ft_put(w, "\n");
    put_job(w, score);
    if (score->deployed) {
        ft_put(w,
               "Hidden means that every attacker failed. For bits, record labelled runs and use `fabtap leakage`.\n");
        return;
    }
    char polling[FT_POLLING_ANSWER_BYTES];
    ft_put_paragraph(w, "Polling", INDENT, "%s", ft_polling_answer(score, polling));
    put_prior(w, score);
    if (ft_has_budget(&score->options)) put_budget(w, &score->options);
    put_table(w, score);
    put_legend(w, score);
    put_deployment(w, score);
    put_notes(w, score);
}
