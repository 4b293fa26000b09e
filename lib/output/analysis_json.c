/* An analysis as JSON; schemas/ lists the fields. A failed allocation anywhere makes the whole document NULL. */
#include "analysis/study.h"
#include "base/json.h"
#include "output/analysis.h"
#include "output/capture.h"
#include "output/comparison.h"
#include "output/ports.h"

#include <math.h>

static json_t *count_or_null(uint32_t count) { return count ? json_integer(count) : json_null(); }

static json_t *with_support(json_t *object, ft_support support) {
    object = ft_json_with(object, "confidence", ft_json_real(round(support.confidence * 100) / 100));
    return ft_json_with(object, "evidence", ft_json_text(support.evidence));
}

json_t *ft_with_estimate(json_t *object, const char *name, const char *unit, ft_estimate estimate) {
    const char *const parts[] = {"", "_low", "_high"};
    const double values[] = {estimate.value, estimate.low, estimate.high};
    char key[64];
    for (size_t i = 0; i < FT_COUNT(parts); i++) {
        (void)snprintf(key, sizeof key, "%s%s%s", name, parts[i], unit);
        object = ft_json_with(object, key, *unit ? ft_json_rounded(values[i]) : ft_json_whole(values[i]));
    }
    (void)snprintf(key, sizeof key, "%s_reason", name);
    return estimate.reason ? ft_json_with(object, key, ft_json_text(estimate.reason)) : object;
}

json_t *ft_names_json(const char *const *names, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) list = ft_json_append(list, ft_json_text(names[i]));
    return list;
}

static json_t *cadence_json(const ft_job *job) {
    json_t *cadence = ft_with_estimate(ft_with_estimate(json_object(), "period", "_s", job->period_s), "step_bytes", "",
                                       job->step_bytes),
           *changes = json_array();
    const ft_pace_change *c;
    for (size_t i = 0; (c = ft_job_pace_change(job, i)); i++)
        changes = ft_json_append(changes, json_pack("{so so so}", "step", ft_json_count(c->step), "period_before_s",
                                                    ft_json_rounded(c->period_before_s), "period_after_s",
                                                    ft_json_rounded(c->period_after_s)));
    cadence = ft_json_with(cadence, "jitter", ft_json_real(round(job->jitter * 1e4) / 1e4));
    cadence = ft_json_with(cadence, "typical_step", job->step_count ? ft_json_count(job->typical_step) : json_null());
    return with_support(ft_json_with(cadence, "changes", changes), job->cadence_support);
}

static json_t *parallelism_json(const ft_parallelism *p) {
    return with_support(json_pack("{ss so so so ss ss? ss? so so so so so so ss?}", "strategy",
                                  ft_strategy_name(p->strategy), "dp", count_or_null(p->dp), "tp", count_or_null(p->tp),
                                  "pp", count_or_null(p->pp), "topology", ft_topology_name(p->topology), "variant",
                                  p->variant, "schedule", p->schedule, "zero_stage", count_or_null(p->zero_stage),
                                  "shard_size", count_or_null(p->shard_size), "micro_batches",
                                  count_or_null(p->micro_batches), "buckets", count_or_null(p->buckets), "layers",
                                  count_or_null(p->layers), "rails", count_or_null(p->rails), "reason", p->reason),
                        p->support);
}

static json_t *model_json(const ft_model *m) {
    json_t *model = ft_with_estimate(ft_with_estimate(json_object(), "parameters", "", m->parameters), "gradient_bytes",
                                     "", m->gradient_bytes);
    double bytes = m->gradient_bytes.value;
    model = ft_with_estimate(model, "reduced_parameters", "", m->reduced_parameters);
    model = ft_with_estimate(model, "activation_bytes", "", m->activation_bytes);
    model = ft_json_with(model, "dtype", ft_json_text(m->dtype ? ft_dtype_name(m->dtype) : NULL));
    model = ft_json_with(model, "readings",
                         isnan(bytes) ? json_null()
                                      : json_pack("{so so so so}", "fp32", ft_json_whole(bytes / 4), "bf16",
                                                  ft_json_whole(bytes / 2), "fp16", ft_json_whole(bytes / 2), "fp8",
                                                  ft_json_whole(bytes)));
    model = ft_json_with(ft_json_with(model, "family", ft_json_text(m->family)), "nearest", ft_json_text(m->nearest));
    return with_support(ft_json_with(model, "assumptions", ft_json_text(m->assumptions)), m->support);
}

static json_t *steps_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_step *s;
    for (size_t i = 0; (s = ft_job_step(job, i)); i++)
        list = ft_json_append(list, json_pack("{so so so}", "start_s", ft_json_rounded(s->start_s), "end_s",
                                              ft_json_rounded(s->end_s), "bytes", ft_json_whole(s->bytes)));
    return list;
}

static json_t *groups_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_group *g;
    for (size_t i = 0; (g = ft_job_group(job, i)); i++)
        list = ft_json_append(list,
                              json_pack("{ss ss so so sb}", "role", g->role, "topology", ft_topology_name(g->topology),
                                        "hosts", ft_names_json(g->hosts, g->host_count), "step_bytes",
                                        ft_json_whole(g->step_bytes), "partial", g->partial));
    return list;
}

/* All groups of a role run the same collectives, so a large job lists only the first. The CSV table has all. */
static void add_collective(void *list, const ft_collective *c) {
    enum { MAX_LISTED = 2000 };
    if (json_array_size(*(json_t **)list) >= MAX_LISTED) return;
    json_t *item = json_pack("{ss so so so}", "kind", ft_operation_name(c->operation), "group", ft_json_count(c->group),
                             "start_s", ft_json_rounded(c->start_s), "end_s", ft_json_rounded(c->end_s));
    item = ft_json_with(ft_with_estimate(item, "bytes", "", c->bytes), "bus_bytes_per_s",
                        ft_json_whole(c->bus_bytes_each_s));
    *(json_t **)list = ft_json_append(*(json_t **)list, item);
}

static json_t *phases_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_phase *p;
    for (size_t i = 0; (p = ft_job_phase(job, i)); i++)
        list = ft_json_append(
            list, with_support(json_pack("{ss so so so so}", "phase", ft_phase_name(p->phase), "start_s",
                                         ft_json_rounded(p->start_s), "end_s", ft_json_rounded(p->end_s), "bytes",
                                         ft_json_whole(p->bytes), "destination", ft_json_text(p->destination)),
                               p->support));
    return list;
}

static json_t *stragglers_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_straggler *s;
    for (size_t i = 0; (s = ft_job_straggler(job, i)); i++) {
        json_t *steps = json_array();
        for (size_t k = 0; k < s->step_count; k++) steps = ft_json_append(steps, ft_json_count(s->steps[k]));
        json_t *item = json_pack("{so so}", "host", ft_json_text(s->host), "steps", steps);
        list = ft_json_append(list, with_support(ft_with_estimate(item, "lost", "_s", s->lost_s), s->support));
    }
    return list;
}

static json_t *comparisons_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_comparison *c;
    for (size_t i = 0; (c = ft_job_comparison(job, i)); i++) list = ft_json_append(list, ft_comparison_json(c));
    return list;
}

static json_t *hypotheses_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_hypothesis *h;
    for (size_t i = 0; (h = ft_job_hypothesis(job, i)); i++)
        list = ft_json_append(
            list, with_support(json_pack("{ss ss sb so}", "question", h->question, "answer", h->answer, "accepted",
                                         h->accepted, "gradient_bytes", ft_json_whole(h->gradient_bytes)),
                               h->support));
    return list;
}

static json_t *rivals_json(const ft_job *job) {
    json_t *list = json_array();
    const ft_rival *r;
    for (size_t i = 0; (r = ft_job_rival(job, i)); i++)
        list = ft_json_append(list, json_pack("{ss ss ss so so}", "scheme", r->scheme, "workload",
                                              ft_workload_name(r->workload), "strategy", ft_strategy_name(r->strategy),
                                              "weight", ft_json_real(round(r->weight * 100) / 100), "gradient_bytes",
                                              ft_json_whole(r->gradient_bytes)));
    return list;
}

static json_t *margins_json(const ft_job *job) {
    json_t *margins = json_object();
    for (ft_claim claim = 0; claim < FT_CLAIM_COUNT; claim++)
        margins = ft_json_with(margins, ft_claim_name(claim),
                               ft_json_real(floor(((const ft_study *)job)->margins_bits[claim] * 100) / 100));
    return margins;
}

json_t *ft_job_json(const ft_job *job, size_t id, bool explain) {
    json_t *collectives = json_array();
    ft_job_collectives(job, job->typical_step, add_collective, &collectives);
    json_t *checkpoints = ft_with_estimate(ft_with_estimate(json_object(), "bytes", "", job->checkpoint_bytes),
                                           "interval", "_s", job->checkpoint_interval_s);
    json_t *item =
        with_support(json_pack("{so so ss}", "id", ft_json_count(id), "hosts",
                               ft_names_json(job->hosts, job->host_count), "workload", ft_workload_name(job->workload)),
                     job->workload_support);
    item = ft_json_with(item, "name", ft_json_text(job->name));
    item = ft_json_with(item, "tenant", ft_json_text(job->tenant));
    item = ft_json_with(item, "nodes", ft_json_count_if(job->node_count, job->node_count));
    item = ft_json_with(item, "nics", ft_json_count_if(job->nic_count, job->nic_count));
    item = ft_json_with(item, "cadence", cadence_json(job));
    item = ft_json_with(item, "parallelism", parallelism_json(job->parallelism));
    item = ft_json_with(item, "model", model_json(job->model));
    item = ft_json_with(item, "rivals", rivals_json(job));
    item = ft_json_with(item, "unexplained_bytes", ft_json_whole(job->unexplained_bytes));
    item = ft_json_with(item, "groups", groups_json(job));
    item = ft_json_with(item, "phases", phases_json(job));
    item = ft_json_with(item, "checkpoints", checkpoints);
    item = ft_json_with(item, "stragglers", stragglers_json(job));
    item = ft_json_with(item, "comparisons", comparisons_json(job));
    item = ft_json_with(item, "collectives", collectives);
    item = ft_json_with(item, "steps", steps_json(job));
    if (!explain) return item;
    return ft_json_with(ft_json_with(item, "hypotheses", hypotheses_json(job)), "margins_bits", margins_json(job));
}

json_t *ft_job_outline_json(const ft_job *job) {
    json_t *cadence = cadence_json(job);
    json_object_del(cadence, "typical_step");
    json_object_del(cadence, "changes");
    return json_pack("{so ss so so so}", "hosts", ft_names_json(job->hosts, job->host_count), "workload",
                     ft_workload_name(job->workload), "cadence", cadence, "parallelism",
                     parallelism_json(job->parallelism), "model", model_json(job->model));
}

void ft_put_analysis_json(ft_writer *w, const ft_analysis_report *report) {
    json_t *jobs = json_array();
    for (size_t i = report->first; i < report->end; i++)
        jobs = ft_json_append(jobs, ft_job_json(ft_analysis_job(report->analysis, i), i + 1, report->options.explain));
    json_t *all = json_pack("{si so}", "schema", 1, "capture", ft_capture_json(report->trace));
    if (report->analysis->ports.count) all = ft_json_with(all, "ports", ft_port_coverage_json(report->analysis));
    ft_put_json(w, ft_json_with(all, "jobs", jobs));
}
