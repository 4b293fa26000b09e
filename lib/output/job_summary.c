/* Every sentence about a job: one function for each topic. */
#include "output/job_summary.h"

#include "analysis/answer/confidence.h"
#include "analysis/study.h"
#include "base/units.h"
#include "output/comparison.h"
#include "trace/trace.h"

#include <string.h>

enum { MAX_HOSTS = 6, MAX_PHASES = 12, MAX_STRAGGLERS = 3, MAX_CHANGES = 4 };
static const double LIKELY = 0.5;

typedef struct {
    const ft_job *job;
    const ft_study *study;
    bool explain;
    ft_arena *arena;
    ft_summary_topic *topic; /* the one being written */
} builder;

#define PRINT(...) ft_arena_print(b->arena, __VA_ARGS__)

/* The result is valid until the next statement is added. */
static ft_statement *say(const builder *b, const char *before, const char *value, const char *after) {
    FT_PUSH(b->arena, b->topic->statements, (ft_statement){.line = {before, value, after}});
    return &b->topic->statements.at[b->topic->statements.count - 1];
}

static void say_unknown(const builder *b, const char *word, const char *reason, const char *brief) {
    ft_statement *s = say(b, "", word, PRINT(": %s", reason));
    s->unknown = true;
    s->brief = (ft_phrase){brief, "", ""};
}

/* " (470 ms to 530 ms)" */
static const char *interval(const builder *b, ft_estimate e, ft_shown (*show)(double)) {
    return PRINT(" (%s to %s)", show(e.low).text, show(e.high).text);
}

static const char *bytes_text(const builder *b, double bytes) { return PRINT("%s", ft_show_bytes(bytes).text); }
static const char *time_text(const builder *b, double time_s) { return PRINT("%s", ft_show_seconds(time_s).text); }

static const char *parameters_text(const builder *b, double count) {
    return PRINT("%s parameters", ft_show_number(count).text);
}

static const char *implied_gradients(const builder *b, double bytes) {
    return isfinite(bytes) ? PRINT(", with %s of gradients", ft_show_bytes(bytes).text) : "";
}

static const char *title_of(const builder *b) {
    const ft_job *job = b->job;
    const char *what = job->workload          ? ft_workload_name(job->workload)
                       : b->study->port_count ? "unresolved traffic"
                                              : "collectives";
    if (job->name) what = PRINT("%s%sjob %s", job->workload ? what : "", job->workload ? " " : "", job->name);
    const char *where = PRINT("%s host%s", ft_show_count(job->host_count).text, job->host_count == 1 ? "" : "s");
    if (job->node_count == job->host_count && (job->name || job->nic_count > job->node_count))
        where = PRINT("%s node%s", ft_show_count(job->node_count).text, job->node_count == 1 ? "" : "s");
    if (job->nic_count > job->node_count) where = PRINT("%s (%s NICs)", where, ft_show_count(job->nic_count).text);
    return PRINT("%s on %s%s%s", what, where, job->tenant ? ", of tenant " : "", job->tenant ? job->tenant : "");
}

/* The title names the workload. Its evidence is worth a line unless the job is surely training. */
static void say_workload(const builder *b) {
    const ft_support support = b->job->workload_support;
    if (support.evidence && (b->job->workload != FT_WORKLOAD_TRAINING || support.confidence < FT_SURE))
        say(b, "", ft_workload_name(b->job->workload), "")->support = support;
}

static void say_steps(const builder *b) {
    const ft_job *job = b->job;
    if (!job->step_count) {
        say_unknown(b, "none", job->period_s.reason, "no steps");
        return;
    }
    ft_statement *s = say(b, PRINT("%s of ", ft_show_count(job->step_count).text), time_text(b, job->period_s.value),
                          PRINT("%s, jitter %.0f%%", interval(b, job->period_s, ft_show_seconds), 100 * job->jitter));
    s->brief = (ft_phrase){"a step every ", s->line.value, ""};
    s->sparkline = b->study->profile;
    s->support = job->cadence_support;
}

/* The largest changes, and the one at a named time, in order of time. */
static void say_pace(const builder *b) {
    size_t left_out = 0;
    FT_EACH (c, b->study->comparisons) {
        size_t larger = 0;
        FT_EACH (other, b->study->comparisons) larger += fabs(other->change_s.value) > fabs(c->change_s.value);
        if (c->named || larger < MAX_CHANGES)
            FT_PUSH(b->arena, b->topic->statements, ft_say_comparison(c, b->arena));
        else
            left_out++;
    }
    if (left_out) say(b, PRINT("and %zu smaller: see --json", left_out), "", "");
}

/* A count of 0 is unknown, and a count of 1 goes without saying. */
static const char *if_several(const builder *b, const char *before, uint32_t count, const char *after) {
    return count > 1 ? PRINT(", %s%u%s", before, count, after) : "";
}

static void say_parallelism(const builder *b) {
    const ft_parallelism *p = b->job->parallelism;
    if (b->study->port_count) say_unknown(b, "unknown", p->reason, "unknown parallelism");
    if (!p->strategy) return;
    const char *name = ft_strategy_name(p->strategy), *variant = p->variant ? PRINT(" (%s)", p->variant) : "";
    ft_statement *s = say(b, "", PRINT("%s%s", name, variant),
                          PRINT("%s%s%s%s%s%s%s%s", if_several(b, "dp ", p->dp, ""), if_several(b, "tp ", p->tp, ""),
                                if_several(b, "pp ", p->pp, ""), if_several(b, "sharded over ", p->shard_size, ""),
                                if_several(b, "", p->rails, " rails"), p->schedule ? PRINT(", %s", p->schedule) : "",
                                if_several(b, "", p->micro_batches, " micro-batches"),
                                if_several(b, "at least ", p->layers, " layers")));
    s->brief = (ft_phrase){"", PRINT("%s parallelism", name), variant};
    s->support = p->support;
    if (p->reason) FT_PUSH(b->arena, s->notes, PRINT("degrees unknown: %s", p->reason));
}

static const char *hosts_of(const builder *b, const ft_group *g) {
    const char *between = g->topology == FT_TOPOLOGY_RING || g->topology == FT_TOPOLOGY_CHAIN ? " > " : " ", *text = "";
    for (size_t i = 0; i < ft_min(g->host_count, MAX_HOSTS); i++)
        text = PRINT("%s%s%s", text, i ? between : "", g->hosts[i]);
    if (g->host_count <= MAX_HOSTS) return text;
    return PRINT("%s and %s more", text, ft_show_count(g->host_count - MAX_HOSTS).text);
}

/* The heaviest group of each role stands for the others. */
static void say_groups(const builder *b) {
    if (b->study->port_count)
        say(b, "", "unknown",
            PRINT(" among %s", hosts_of(b, &(ft_group){.host_count = b->job->host_count, b->job->hosts})));
    for (ft_role role = FT_ROLE_COUNT; role--;) {
        const ft_process_group *heaviest = ft_main_group_in(b->study, role);
        if (!heaviest) continue;
        size_t alike = 0;
        FT_EACH (group, b->study->groups) alike += group->role == role;
        const ft_group *g = &heaviest->group;
        say(b,
            PRINT("%s%s", alike > 1 ? PRINT("%s x ", ft_show_count(alike).text) : "", g->partial ? "part of a " : ""),
            PRINT("%s%s", strcmp(g->role, "other") ? PRINT("%s ", g->role) : "", ft_topology_name(g->topology)),
            PRINT("%s%s", alike > 1 ? ", such as " : ": ", hosts_of(b, g)));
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

static void say_collectives(const builder *b) {
    tally tallies[FT_OP_BARRIER + 1] = {0};
    ft_job_collectives(b->job, b->job->typical_step, count_collective, tallies);
    const char *text = "";
    for (ft_operation op = 0; op <= FT_OP_BARRIER; op++)
        if (tallies[op].count)
            text = PRINT("%s%s%s %s%s", text, *text ? ", " : "", ft_show_count(tallies[op].count).text,
                         ft_operation_name(op),
                         op == FT_OP_BARRIER ? "" : PRINT(" (%s)", ft_show_bytes(tallies[op].bytes).text));
    if (*text) say(b, "", text, b->job->step_count ? " in a step" : "");
}

/* Whether the gradients that cross the fabric belong to only a part of the model. */
static bool is_partly_reduced(const ft_model *m) {
    return !isnan(m->reduced_parameters.value) && !(m->parameters.value < 1.1 * m->reduced_parameters.value);
}

static void say_model_size(const builder *b) {
    const ft_model *m = b->job->model;
    if (isnan(m->parameters.value)) {
        say_unknown(b, "unknown", m->parameters.reason, "a model of unknown size");
        return;
    }
    ft_statement *s = say(b, "", parameters_text(b, m->parameters.value),
                          PRINT("%s%s", interval(b, m->parameters, ft_show_number),
                                m->dtype ? PRINT(" in %s", ft_dtype_name(m->dtype)) : ""));
    s->brief = s->line;
    if (!m->dtype) s->brief.after = PRINT("%s over all types of gradient", s->line.after);
    s->support = m->support;
    const double bytes = m->gradient_bytes.value;
    if (!m->dtype && !is_partly_reduced(m))
        FT_PUSH(b->arena, s->notes,
                PRINT("by type: %s in fp32, %s in bf16 or fp16, %s in fp8", ft_show_number(bytes / 4).text,
                      ft_show_number(bytes / 2).text, ft_show_number(bytes).text));
    FT_PUSH(b->arena, s->notes, PRINT("assuming: %s", m->assumptions));
}

static void say_reduced(const builder *b) {
    const ft_estimate reduced = b->job->model->reduced_parameters;
    if (!is_partly_reduced(b->job->model)) return;
    ft_statement *s = say(b, "the gradients of ", parameters_text(b, reduced.value),
                          PRINT("%s cross the fabric", interval(b, reduced, ft_show_number)));
    s->brief = (ft_phrase){s->line.before, s->line.value, " on the fabric"};
}

static void say_family(const builder *b) {
    if (b->job->model->family) say(b, "", b->job->model->family, "");
}

static void say_nearest_models(const builder *b) {
    if (b->job->model->nearest) say(b, "", b->job->model->nearest, "");
}

static void say_activations(const builder *b) {
    const ft_estimate bytes = b->job->model->activation_bytes;
    if (!isnan(bytes.value))
        say(b, "", bytes_text(b, bytes.value), PRINT(" a message%s", interval(b, bytes, ft_show_bytes)));
}

static void say_rivals(const builder *b) {
    FT_EACH (rival, b->study->rivals)
        say(b, "", rival->scheme,
            PRINT(" (%.0f%%)%s", 100 * rival->weight, implied_gradients(b, rival->gradient_bytes)));
}

/* Most captures begin and end within a step, so up to two steps' worth of bytes is not mentioned. */
static void say_unexplained(const builder *b) {
    if (b->study->port_count) return;
    if (b->job->unexplained_bytes > (b->job->step_count ? 2 * b->job->step_bytes.value : 0))
        say(b, "", bytes_text(b, b->job->unexplained_bytes), " between these hosts fit no scheme");
}

static void say_phases(const builder *b) {
    const size_t count = b->study->phases.count;
    for (size_t i = 0; i < ft_min(count, MAX_PHASES); i++) {
        const ft_phase *p = &b->study->phases.at[i];
        const char *remark = p->destination ? PRINT("  %s to %s", ft_show_bytes(p->bytes).text, p->destination)
                             : p->phase != FT_PHASE_TRAIN ? PRINT("  %s", p->support.evidence)
                                                          : "";
        say(b, PRINT("%9.2f s  ", p->start_s), PRINT("%-10s", ft_phase_name(p->phase)),
            PRINT(" %9s%s", ft_show_seconds(p->end_s - p->start_s).text, remark));
    }
    if (count > MAX_PHASES) say(b, PRINT("and %zu more: see --table phases", count - MAX_PHASES), "", "");
}

static void say_checkpoints(const builder *b) {
    const ft_estimate bytes = b->job->checkpoint_bytes, every_s = b->job->checkpoint_interval_s;
    if (isnan(bytes.value)) return;
    say(b, "", bytes_text(b, bytes.value),
        PRINT("%s%s", bytes.low < bytes.high ? interval(b, bytes, ft_show_bytes) : "",
              isnan(every_s.value) ? PRINT("; how often is unknown: %s", every_s.reason)
                                   : PRINT(" every %s%s", ft_show_seconds(every_s.value).text,
                                           every_s.low < every_s.high ? interval(b, every_s, ft_show_seconds) : "")));
}

static void say_stragglers(const builder *b) {
    const size_t count = b->study->stragglers.count;
    for (size_t i = 0; i < ft_min(count, MAX_STRAGGLERS); i++) {
        const ft_straggler *late = &b->study->stragglers.at[i];
        const char *lost = time_text(b, late->lost_s.value);
        ft_statement *s =
            say(b, "", late->host,
                PRINT(" in %zu steps from %zu to %zu; the job lost %s%s", late->step_count, late->steps[0],
                      late->steps[late->step_count - 1], lost, interval(b, late->lost_s, ft_show_seconds)));
        s->support = late->support;
        if (i == 0) s->brief = (ft_phrase){"a straggler: ", late->host, PRINT(" held it up for %s", lost)};
    }
    if (count > MAX_STRAGGLERS) say(b, PRINT("and %zu more: see --json", count - MAX_STRAGGLERS), "", "");
}

static void say_hypotheses(const builder *b) {
    if (!b->explain) return;
    FT_EACH (h, b->study->hypotheses) {
        ft_statement *s = say(b, PRINT("%s %.2f  ", h->accepted ? "accepted" : "rejected", h->support.confidence),
                              h->answer, implied_gradients(b, h->gradient_bytes));
        FT_PUSH(b->arena, s->notes, h->support.evidence);
    }
}

static const struct {
    const char *label;
    ft_topic_layout layout;
    void (*say)(const builder *b);
} TOPICS[FT_TOPIC_COUNT] = {
    [FT_TOPIC_WORKLOAD] = {"Workload", FT_LAYOUT_CARD, say_workload},
    [FT_TOPIC_STEPS] = {"Steps", FT_LAYOUT_CARD, say_steps},
    [FT_TOPIC_PACE] = {"Pace", FT_LAYOUT_CARD, say_pace},
    [FT_TOPIC_PARALLELISM] = {"Parallelism", FT_LAYOUT_CARD, say_parallelism},
    [FT_TOPIC_GROUPS] = {"Groups", FT_LAYOUT_ROWS, say_groups},
    [FT_TOPIC_COLLECTIVES] = {"Collectives", FT_LAYOUT_ROWS, say_collectives},
    [FT_TOPIC_MODEL_SIZE] = {"Model size", FT_LAYOUT_CARD, say_model_size},
    [FT_TOPIC_REDUCED] = {"Reduced", FT_LAYOUT_CARD, say_reduced},
    [FT_TOPIC_FAMILY] = {"Family", FT_LAYOUT_REMARK, say_family},
    [FT_TOPIC_NEAREST_MODELS] = {"As large as", FT_LAYOUT_REMARK, say_nearest_models},
    [FT_TOPIC_ACTIVATIONS] = {"Activations", FT_LAYOUT_REMARK, say_activations},
    [FT_TOPIC_RIVALS] = {"Also fits", FT_LAYOUT_CARD, say_rivals},
    [FT_TOPIC_UNEXPLAINED] = {"Unexplained", FT_LAYOUT_CARD, say_unexplained},
    [FT_TOPIC_PHASES] = {"Phases", FT_LAYOUT_ROWS, say_phases},
    [FT_TOPIC_CHECKPOINTS] = {"Checkpoints", FT_LAYOUT_CARD, say_checkpoints},
    [FT_TOPIC_STRAGGLERS] = {"Straggler", FT_LAYOUT_CARD, say_stragglers},
    [FT_TOPIC_HYPOTHESES] = {"Weighed", FT_LAYOUT_ROWS, say_hypotheses},
};

ft_job_summary ft_summarize_job(const ft_job *job, bool explain, ft_arena *arena) {
    builder b = {job, (const ft_study *)job, explain, arena, NULL};
    ft_job_summary summary = {.title = title_of(&b)};
    for (ft_topic topic = 0; topic < FT_TOPIC_COUNT; topic++) {
        b.topic = &summary.topics[topic];
        *b.topic = (ft_summary_topic){.label = TOPICS[topic].label, .layout = TOPICS[topic].layout};
        TOPICS[topic].say(&b);
    }
    return summary;
}

const char *ft_confidence_word(double confidence) {
    return confidence >= FT_SURE ? "sure" : confidence >= LIKELY ? "likely" : "unsure";
}

const char *ft_why_no_job(const ft_trace *trace) {
    if (trace->ports.count && !trace->count && !trace->omitted)
        return ft_trace_has_polls(trace) ? "the ports are idle, or nearly so" : "no port was read twice in this span";
    return ft_trace_host_count(trace) ? "no hosts exchange traffic as collectives do"
                                      : "the input holds no traffic between hosts";
}
