/* schemas/gradients.schema.json lists the fields. A failed allocation anywhere makes the whole document NULL. */
#include "output/gradients.h"

#include "output/capture.h"

/* To six digits, which is all that a sum in fp32 holds. */
static json_t *statistic_json(double value) {
    if (!isnormal(value)) return ft_json_real(value);
    const double scale = pow(10, 5 - floor(log10(fabs(value))));
    return ft_json_real(round(value * scale) / scale);
}

static json_t *series_json(const double *values, size_t count, json_t *(*convert)(double)) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) list = ft_json_append(list, convert(values[i]));
    return list;
}

static json_t *step_number_json(size_t step) { return ft_json_count_if(step != SIZE_MAX, step); }

static json_t *worker_json(const ft_gradient_worker *w, size_t job, size_t steps) {
    json_t *flagged = json_array();
    for (size_t i = 0; i < steps; i++)
        if (w->flagged[i]) flagged = ft_json_append(flagged, ft_json_count(i));
    return json_pack(
        "{so so sb ss ss? ss so so so so so so so so}", "host", ft_json_text(w->host), "job", ft_json_count(job + 1),
        "suspect", w->verdict == FT_WORKER_SUSPECT, "verdict", ft_worker_verdict_name(w->verdict), "symptom",
        w->symptom, "evidence", w->evidence, "first_step", step_number_json(w->first_step), "flagged_steps", flagged,
        "norms", series_json(w->norms, steps, statistic_json), "norm_errors",
        series_json(w->norm_errors, steps, statistic_json), "cosines", series_json(w->cosines, steps, statistic_json),
        "krum_scores", series_json(w->krum_scores, steps, statistic_json), "nans",
        series_json(w->nans, steps, ft_json_whole), "infinities", series_json(w->infinities, steps, ft_json_whole));
}

static json_t *rule_json(const ft_gradient_rule *r, size_t steps) {
    return json_pack("{ss so so so so so so so ss? so so}", "rule", r->name, "tolerates", ft_json_count(r->tolerates),
                     "distance", statistic_json(r->distance.value), "distance_low", statistic_json(r->distance.low),
                     "distance_high", statistic_json(r->distance.high), "cosine", statistic_json(r->cosine.value),
                     "cosine_low", statistic_json(r->cosine.low), "cosine_high", statistic_json(r->cosine.high),
                     "reason", r->distance.reason, "distances", series_json(r->distances, steps, statistic_json),
                     "cosines", series_json(r->cosines, steps, statistic_json));
}

static json_t *hop_json(const ft_tampered_hop *hop) {
    return json_pack("{so so so so so so}", "from", ft_json_text(hop->from), "at", ft_json_text(hop->at), "to",
                     ft_json_text(hop->to), "first_step", step_number_json(hop->first_step), "altered",
                     ft_json_count(hop->altered), "passed_on", ft_json_count(hop->passed_on));
}

static json_t *step_json(const ft_gradient_step *step) {
    return json_pack("{so so ss?}", "start_s", ft_json_rounded(step->start_s), "end_s", ft_json_rounded(step->end_s),
                     "reason", step->reason);
}

static json_t *job_json(const ft_gradients *g, size_t index) {
    const ft_gradient_job *job = ft_gradients_job(g, index);
    json_t *hosts = json_array(), *steps = json_array(), *rules = json_array(), *hops = json_array(),
           *notes = json_array();
    for (size_t i = 0; i < job->worker_count; i++)
        hosts = ft_json_append(hosts, ft_json_text(ft_gradients_worker(g, index, i)->host));
    for (size_t i = 0; i < job->step_count; i++)
        steps = ft_json_append(steps, step_json(ft_gradients_step(g, index, i)));
    for (size_t i = 0; ft_gradients_rule(g, index, i); i++)
        rules = ft_json_append(rules, rule_json(ft_gradients_rule(g, index, i), job->step_count));
    for (size_t i = 0; ft_gradients_tampering(g, index, i); i++)
        hops = ft_json_append(hops, hop_json(ft_gradients_tampering(g, index, i)));
    for (size_t i = 0; i < job->note_count; i++) notes = ft_json_append(notes, ft_json_text(job->notes[i]));
    return json_pack("{ss so so ss so so ss so sb so so so so so so}", "layout", ft_gradient_layout_name(job->layout),
                     "hosts", hosts, "server", ft_json_text(job->server), "dtype", ft_dtype_name(job->dtype),
                     "parameters", ft_json_count(job->parameters), "buckets", ft_json_count(job->buckets),
                     "boundary_evidence", job->boundary_evidence, "steps", steps, "sketched", job->is_sketched,
                     "sampled", ft_json_count(job->sampled), "cosine_error", statistic_json(job->cosine_error), "rules",
                     rules, "messages_checked", ft_json_count(job->messages_checked), "tampering", hops, "notes",
                     notes);
}

json_t *ft_gradients_json(const ft_gradients *g) {
    json_t *jobs = json_array(), *workers = json_array(), *unread = json_array();
    const ft_gradient_job *job;
    for (size_t j = 0; (job = ft_gradients_job(g, j)); j++) {
        jobs = ft_json_append(jobs, job_json(g, j));
        for (size_t i = 0; i < job->worker_count; i++)
            workers = ft_json_append(workers, worker_json(ft_gradients_worker(g, j, i), j, job->step_count));
    }
    for (size_t i = 0; ft_gradients_unread(g, i); i++)
        unread = ft_json_append(unread, ft_json_text(ft_gradients_unread(g, i)));
    return json_pack("{si so so so so}", "schema", 1, "capture", ft_capture_json(ft_input_trace(ft_gradients_input(g))),
                     "jobs", jobs, "workers", workers, "unread", unread);
}
