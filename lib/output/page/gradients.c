/* The page of `gradients`: its JSON, with each long series thinned to a number of steps that a chart can show. */
#include "output/page/page.h"

#include "base/stats.h"
#include "output/gradients.h"

enum { MAX_JOBS = 8, MAX_POINTS = 400 };

/* Of each stretch of steps it keeps one: the first in which a suspect is flagged, or else the first that was read. */
static json_t *shown_steps(const ft_gradients *g, size_t job) {
    const ft_gradient_job *j = ft_gradients_job(g, job);
    const size_t stretch = (j->step_count + MAX_POINTS - 1) / MAX_POINTS;
    json_t *steps = json_array();
    for (size_t first = 0; first < j->step_count; first += stretch) {
        size_t best = first;
        int best_merit = 0;
        for (size_t step = first; step < ft_min(first + stretch, j->step_count); step++) {
            int merit = !ft_gradients_step(g, job, step)->reason;
            for (size_t w = 0; w < j->worker_count; w++) merit += ft_gradients_worker(g, job, w)->flagged[step];
            if (merit > best_merit) best = step, best_merit = merit;
        }
        steps = ft_json_append(steps, ft_json_count(best));
    }
    return steps;
}

static void thin(const ft_page *page, json_t *object, const char *key, const json_t *steps) {
    const json_t *all = json_object_get(object, key);
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(steps); i++)
        kept = ft_json_append(kept,
                              json_incref(json_array_get(all, (size_t)json_integer_value(json_array_get(steps, i)))));
    ft_page_set(page, object, key, kept);
}

static void add_worker(const ft_page *page, json_t *job, json_t *worker, const ft_gradient_worker *of) {
    const json_t *steps = json_object_get(job, "shown_steps");
    ft_page_append(page, json_object_get(job, "workers"), json_incref(worker));
    thin(page, worker, "norms", steps);
    thin(page, worker, "cosines", steps);
    thin(page, worker, "krum_scores", steps);
    json_t *flagged = ft_page_set(page, worker, "flagged", json_array());
    for (size_t i = 0; i < json_array_size(steps); i++)
        ft_page_append(page, flagged, json_boolean(of->flagged[json_integer_value(json_array_get(steps, i))]));
    static const char *const UNUSED[] = {"flagged_steps", "norm_errors", "nans", "infinities"};
    for (size_t i = 0; i < FT_COUNT(UNUSED); i++) json_object_del(worker, UNUSED[i]);
}

/* Replaces the steps with how many were left unread for each reason. */
static void count_reasons(const ft_page *page, json_t *job, const ft_gradients *g, size_t index) {
    json_t *counts = ft_page_set(page, job, "unread_steps", json_object());
    const ft_gradient_step *step;
    for (size_t i = 0; (step = ft_gradients_step(g, index, i)); i++)
        if (step->reason)
            ft_page_set(page, counts, step->reason,
                        json_integer(json_integer_value(json_object_get(counts, step->reason)) + 1));
    ft_page_trim(page, job, "steps", 0, "step_count");
}

enum { HAS_FINDING, IS_UNJUDGED, IS_CLEAR, URGENCY_COUNT };

static int urgency_of(const ft_gradients *g, size_t job) {
    int urgency = ft_gradients_tampering(g, job, 0) ? HAS_FINDING : IS_CLEAR;
    const ft_gradient_worker *worker;
    for (size_t w = 0; (worker = ft_gradients_worker(g, job, w)) && urgency != HAS_FINDING; w++)
        if (worker->verdict != FT_WORKER_CONSISTENT)
            urgency = worker->verdict == FT_WORKER_SUSPECT ? HAS_FINDING : IS_UNJUDGED;
    return urgency;
}

static void add_job(const ft_page *page, json_t *job, const json_t *workers, const ft_gradients *g, size_t index) {
    size_t first_worker = 0, i;
    for (i = 0; i < index; i++) first_worker += ft_gradients_job(g, i)->worker_count;
    ft_page_set(page, job, "number", ft_json_count(index + 1));
    ft_page_set(page, job, "shown_steps", shown_steps(g, index));
    ft_page_set(page, job, "workers", json_array());
    for (size_t w = 0; ft_gradients_worker(g, index, w); w++)
        add_worker(page, job, json_array_get(workers, first_worker + w), ft_gradients_worker(g, index, w));
    json_t *rule;
    json_array_foreach(json_object_get(job, "rules"), i, rule) {
        json_object_del(rule, "distances");
        json_object_del(rule, "cosines");
    }
    count_reasons(page, job, g, index);
}

/* The headline speaks for the jobs that are shown, so those with a finding come first. */
static ft_status fill(ft_page *page, const void *subject, ft_error *err) {
    (void)err;
    const ft_gradients *g = subject;
    json_t *report = ft_page_set(page, page->data, "gradients", ft_gradients_json(g)), *job;
    ft_page_add_origin(page, json_object_get(report, "capture"));
    ft_page_set(page, page->data, "capture", json_incref(json_object_get(report, "capture")));
    const json_t *all = json_object_get(report, "jobs");
    json_t *shown = ft_page_set(page, report, "shown_jobs", json_array());
    size_t index;
    for (int urgency = 0; urgency < URGENCY_COUNT; urgency++) {
        json_array_foreach(all, index, job) {
            if (json_array_size(shown) == MAX_JOBS || urgency_of(g, index) != urgency) continue;
            ft_page_append(page, shown, json_incref(job));
            add_job(page, job, json_object_get(report, "workers"), g, index);
        }
    }
    ft_page_trim(page, report, "jobs", 0, "job_count");
    json_object_del(report, "workers");
    return FT_OK;
}

ft_status ft_gradients_write_page(const ft_gradients *gradients, const ft_page_options *options, const ft_sink *sink,
                                  ft_error *err) {
    return ft_page_write("gradients", fill, gradients, options, sink, err);
}
