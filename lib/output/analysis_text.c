/* A few lines for each job: a claim, and under it the evidence. */
#include "analysis/study.h"
#include "base/units.h"
#include "output/analysis.h"
#include "output/capture.h"

#include <string.h>

enum { LABEL_WIDTH = 15, LINE_WIDTH = 100, MAX_HOSTS = 6, MAX_PHASES = 12, MAX_STRAGGLERS = 3 };

static void put_label(ft_writer *w, const char *label) { ft_put(w, "  %-*s", LABEL_WIDTH - 2, label); }

/* For the library's own sentences, which are ASCII. */
static void put_wrapped(ft_writer *w, const char *label, const char *lead, const char *text) {
    put_label(w, label);
    ft_put(w, "%s", lead);
    for (size_t column = LABEL_WIDTH + strlen(lead), word; *text; text += word, column += word) {
        word = 1 + strcspn(text + 1, " ");
        if (column + word > LINE_WIDTH && *text == ' ') ft_put(w, "\n%*s", (int)(column = LABEL_WIDTH + 1), "");
        ft_put_bytes(w, text, word);
    }
    ft_put(w, "\n");
}

static void put_support(ft_writer *w, ft_support support) {
    const char *lead = support.confidence >= 0.8 ? "  sure: " : support.confidence >= 0.5 ? "  likely: " : "  unsure: ";
    if (support.evidence) put_wrapped(w, "", lead, support.evidence);
}

static void put_hosts(ft_writer *w, const char *const *hosts, size_t count, const char *between) {
    for (size_t i = 0; i < ft_min(count, MAX_HOSTS); i++) {
        ft_put(w, "%s", i ? between : "");
        ft_put_text(w, hosts[i]);
    }
    if (count > MAX_HOSTS) ft_put(w, " and %s more", ft_show_count(count - MAX_HOSTS).text);
}

static void put_sparkline(ft_writer *w, const double *values, bool ascii) {
    static const char *const BLOCKS[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char PLAIN[] = "_.:-=+*%#";
    double top = 0;
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) top = fmax(top, values[i]);
    for (size_t i = 0; i < FT_PROFILE_BINS; i++) {
        size_t level = values[i] > 0.002 * top ? (size_t)ceil(8 * values[i] / top) : 0;
        ascii ? ft_put(w, "%c", PLAIN[level]) : ft_put(w, "%s", BLOCKS[level]);
    }
}

static void put_steps(ft_writer *w, const ft_study *study, bool ascii) {
    const ft_job *job = &study->job;
    if (!job->step_count) {
        put_wrapped(w, "Steps", "none: ", job->period_s.reason);
        return;
    }
    put_label(w, "Steps");
    ft_put(w, "%s of %s (%s to %s), jitter %.0f%%\n", ft_show_count(job->step_count).text,
           ft_show_seconds(job->period_s.value).text, ft_show_seconds(job->period_s.low).text,
           ft_show_seconds(job->period_s.high).text, 100 * job->jitter);
    put_label(w, "");
    put_sparkline(w, study->profile, ascii);
    ft_put(w, "  a typical step\n");
    put_support(w, job->cadence_support);
    FT_EACH (change, study->pace_changes) {
        put_label(w, change == study->pace_changes.at ? "Pace" : "");
        ft_put(w, "from %s to %s at step %zu\n", ft_show_seconds(change->period_before_s).text,
               ft_show_seconds(change->period_after_s).text, change->step);
    }
}

static void put_count(ft_writer *w, uint32_t count, uint32_t fewest, const char *before, const char *after) {
    if (count >= fewest) ft_put(w, ", %s%u%s", before, count, after);
}

static void put_parallelism(ft_writer *w, const ft_parallelism *p) {
    if (!p->strategy) return;
    put_label(w, "Parallelism");
    ft_put(w, "%s", ft_strategy_name(p->strategy));
    if (p->variant) ft_put(w, " (%s)", p->variant);
    put_count(w, p->dp, 2, "dp ", "");
    put_count(w, p->tp, 2, "tp ", "");
    put_count(w, p->pp, 2, "pp ", "");
    put_count(w, p->shard_size, 2, "sharded over ", "");
    put_count(w, p->rails, 2, "", " rails");
    if (p->schedule) ft_put(w, ", %s", p->schedule);
    put_count(w, p->micro_batches, 2, "", " micro-batches");
    put_count(w, p->layers, 2, "at least ", " layers");
    ft_put(w, "\n");
    put_support(w, p->support);
    if (p->reason) put_wrapped(w, "", "  degrees unknown: ", p->reason);
}

static void put_groups(ft_writer *w, const ft_study *study) {
    const char *label = "Groups";
    for (ft_role role = FT_ROLE_COUNT; role--;) {
        const ft_process_group *chief = ft_main_group_in(study, role);
        if (!chief) continue;
        size_t alike = 0;
        FT_EACH (group, study->groups) alike += group->role == role;
        const ft_group *g = &chief->group;
        put_label(w, label);
        label = "";
        if (alike > 1) ft_put(w, "%s x ", ft_show_count(alike).text);
        ft_put(w, "%s%s%s%s%s", g->partial ? "part of a " : "", strcmp(g->role, "other") ? g->role : "",
               strcmp(g->role, "other") ? " " : "", ft_topology_name(g->topology), alike > 1 ? ", such as " : ": ");
        put_hosts(w, g->hosts, g->host_count,
                  g->topology == FT_TOPOLOGY_RING || g->topology == FT_TOPOLOGY_CHAIN ? " > " : " ");
        ft_put(w, "\n");
    }
}

typedef struct {
    size_t count;
    double bytes;
} tally;

static void count_collective(void *tallies, const ft_collective *c) {
    ((tally *)tallies)[c->operation].count++;
    ((tally *)tallies)[c->operation].bytes += c->bytes.value;
}

static void put_collectives(ft_writer *w, const ft_job *job) {
    tally tallies[FT_OP_BARRIER + 1] = {0};
    ft_job_collectives(job, job->typical_step, count_collective, tallies);
    put_label(w, "Collectives");
    const char *between = "";
    for (ft_operation op = 0; op <= FT_OP_BARRIER; op++) {
        if (!tallies[op].count) continue;
        ft_put(w, "%s%s %s", between, ft_show_count(tallies[op].count).text, ft_operation_name(op));
        if (op != FT_OP_BARRIER) ft_put(w, " (%s)", ft_show_bytes(tallies[op].bytes).text);
        between = ", ";
    }
    ft_put(w, "%s\n", job->step_count ? " in a step" : "");
}

static bool has_other_part(const ft_model *m) {
    return !isnan(m->reduced_parameters.value) && !(m->parameters.value < 1.1 * m->reduced_parameters.value);
}

static void put_model(ft_writer *w, const ft_model *m) {
    if (isnan(m->parameters.value)) {
        put_wrapped(w, "Model size", "unknown: ", m->parameters.reason);
    } else {
        put_label(w, "Model size");
        ft_put(w, "%s parameters (%s to %s)%s%s\n", ft_show_number(m->parameters.value).text,
               ft_show_number(m->parameters.low).text, ft_show_number(m->parameters.high).text, m->dtype ? " in " : "",
               m->dtype ? ft_dtype_name(m->dtype) : "");
        const double bytes = m->gradient_bytes.value;
        if (!m->dtype && !has_other_part(m))
            ft_put(w, "%*s  by type: %s in fp32, %s in bf16 or fp16, %s in fp8\n", LABEL_WIDTH, "",
                   ft_show_number(bytes / 4).text, ft_show_number(bytes / 2).text, ft_show_number(bytes).text);
        put_support(w, m->support);
        put_wrapped(w, "", "  assuming: ", m->assumptions);
    }
    if (has_other_part(m)) {
        put_label(w, "Reduced");
        ft_put(w, "the gradients of %s parameters (%s to %s) cross the fabric\n",
               ft_show_number(m->reduced_parameters.value).text, ft_show_number(m->reduced_parameters.low).text,
               ft_show_number(m->reduced_parameters.high).text);
    }
    if (m->family) put_wrapped(w, "Family", "", m->family);
    if (m->nearest) put_wrapped(w, "As large as", "", m->nearest);
    if (isnan(m->activation_bytes.value)) return;
    put_label(w, "Activations");
    ft_put(w, "%s a message (%s to %s)\n", ft_show_bytes(m->activation_bytes.value).text,
           ft_show_bytes(m->activation_bytes.low).text, ft_show_bytes(m->activation_bytes.high).text);
}

static void put_phases(ft_writer *w, const ft_study *study) {
    for (size_t i = 0; i < ft_min(study->phases.count, MAX_PHASES); i++) {
        const ft_phase *phase = &study->phases.at[i];
        put_label(w, i ? "" : "Phases");
        ft_put(w, "%9.2f s  %-10s %9s", phase->start_s, ft_phase_name(phase->phase),
               ft_show_seconds(phase->end_s - phase->start_s).text);
        if (phase->destination) {
            ft_put(w, "  %s to ", ft_show_bytes(phase->bytes).text);
            ft_put_text(w, phase->destination);
        } else if (phase->phase != FT_PHASE_TRAIN) {
            ft_put(w, "  %s", phase->support.evidence);
        }
        ft_put(w, "\n");
    }
    if (study->phases.count > MAX_PHASES)
        ft_put(w, "%*sand %zu more: see --table phases\n", LABEL_WIDTH, "", study->phases.count - MAX_PHASES);
}

static void put_stragglers(ft_writer *w, const ft_study *study) {
    for (size_t i = 0; i < ft_min(study->stragglers.count, MAX_STRAGGLERS); i++) {
        const ft_straggler *s = &study->stragglers.at[i];
        put_label(w, i ? "" : "Straggler");
        ft_put_text(w, s->host);
        ft_put(w, " in %zu steps from %zu to %zu; the job lost %s (%s to %s)\n", s->step_count, s->steps[0],
               s->steps[s->step_count - 1], ft_show_seconds(s->lost_s.value).text, ft_show_seconds(s->lost_s.low).text,
               ft_show_seconds(s->lost_s.high).text);
        put_support(w, s->support);
    }
}

static void put_rivals(ft_writer *w, const ft_study *study) {
    FT_EACH (rival, study->rivals) {
        put_label(w, rival == study->rivals.at ? "Also fits" : "");
        ft_put(w, "%s (%.0f%%)", rival->scheme, 100 * rival->weight);
        if (isfinite(rival->gradient_bytes))
            ft_put(w, ", with %s of gradients", ft_show_bytes(rival->gradient_bytes).text);
        ft_put(w, "\n");
    }
}

/* A capture mostly begins and ends within a step, and that much is not worth a line. */
static void put_unexplained(ft_writer *w, const ft_job *job) {
    if (job->unexplained_bytes <= (job->step_count ? 2 * job->step_bytes.value : 0)) return;
    put_label(w, "Unexplained");
    ft_put(w, "%s between these hosts fit no scheme\n", ft_show_bytes(job->unexplained_bytes).text);
}

static void put_hypotheses(ft_writer *w, const ft_study *study) {
    FT_EACH (h, study->hypotheses) {
        put_label(w, h == study->hypotheses.at ? "Weighed" : "");
        ft_put(w, "%s %.2f  %s", h->accepted ? "accepted" : "rejected", h->support.confidence, h->answer);
        if (isfinite(h->gradient_bytes)) ft_put(w, ", with %s of gradients", ft_show_bytes(h->gradient_bytes).text);
        ft_put(w, "\n");
        put_wrapped(w, "", "  ", h->support.evidence);
    }
}

static void put_job(ft_writer *w, const ft_study *study, size_t number, const ft_analysis_report_options *options) {
    const ft_job *job = &study->job;
    ft_put(w, "\nJob %zu: %s on %s hosts\n", number, job->workload ? ft_workload_name(job->workload) : "collectives",
           ft_show_count(job->host_count).text);
    if (job->workload != FT_WORKLOAD_TRAINING || job->workload_support.confidence < 0.8)
        put_support(w, job->workload_support);
    put_steps(w, study, options->ascii);
    put_parallelism(w, job->parallelism);
    put_groups(w, study);
    put_collectives(w, job);
    put_model(w, job->model);
    put_rivals(w, study);
    put_unexplained(w, job);
    put_phases(w, study);
    put_stragglers(w, study);
    if (options->explain) put_hypotheses(w, study);
}

void ft_put_analysis_text(ft_writer *w, const ft_analysis_report *report) {
    const ft_totals *totals = ft_trace_totals(report->trace);
    size_t jobs = ft_analysis_job_count(report->analysis);
    ft_put_origin(w, totals->origin);
    if (!jobs) {
        ft_put(w, "No job found: no hosts exchange traffic as collectives do.\n");
        ft_put_loss(w, report->trace);
        return;
    }
    ft_put(w, "%zu job%s in %s of traffic", jobs, jobs == 1 ? "" : "s",
           ft_show_seconds((double)((uint64_t)totals->end_ns - (uint64_t)totals->start_ns) / 1e9).text);
    if (totals->has_packets)
        ft_put(w, " (%s packets, %s)", ft_show_count(totals->packets).text,
               ft_show_bytes((double)totals->wire_bytes).text);
    ft_put(w, "\n");
    ft_put_coarseness(w, report->trace);
    ft_put_loss(w, report->trace);
    for (size_t i = report->first; i < report->end; i++)
        put_job(w, report->analysis->jobs.at[i], i + 1, &report->options);
}
