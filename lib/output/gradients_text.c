/* For each job: what was read, what is wrong, the workers, and the rules. Tables give medians over the steps. */
#include "output/gradients.h"

#include "base/stats.h"
#include "base/units.h"
#include "output/capture.h"
#include "output/paragraph.h"

#include <errno.h>
#include <stdlib.h>

enum { INDENT = 13 };

typedef struct {
    ft_writer *w;
    const ft_gradients *gradients;
    size_t index;
    const ft_gradient_job *job;
    double *room; /* for one number in each step */
} job_text;

static const ft_gradient_worker *worker_at(const job_text *t, size_t i) {
    return ft_gradients_worker(t->gradients, t->index, i);
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

static void put_outline(const job_text *t) {
    static const char *const LAYOUTS[] = {"a ring over Gloo", "a ring over RDMA", "the parameter server "};
    const ft_gradient_job *job = t->job;
    ft_put(t->w, "Job %zu: %zu workers on %s", t->index + 1, job->worker_count, LAYOUTS[job->layout]);
    if (job->server) ft_put_text(t->w, job->server);
    ft_put(t->w, "\n");
    ft_put_paragraph(t->w, "  Gradient", INDENT, "%s %s parameters in %zu bucket%s",
                     ft_show_count(job->parameters).text, ft_dtype_name(job->dtype), job->buckets,
                     plural(job->buckets));
    ft_put_paragraph(t->w, "  Steps", INDENT, "%zu of %zu read; %s", job->steps_read, job->step_count,
                     job->boundary_evidence);
}

/* One paragraph for each reason. */
static void put_unread_steps(const job_text *t) {
    const char *said[16];
    size_t said_count = 0;
    for (size_t first = 0; first < t->job->step_count && said_count < FT_COUNT(said); first++) {
        const char *reason = ft_gradients_step(t->gradients, t->index, first)->reason;
        for (size_t i = 0; reason && i < said_count; i++)
            if (strcmp(said[i], reason) == 0) reason = NULL;
        if (!reason) continue;
        size_t more = 0;
        for (size_t i = first + 1; i < t->job->step_count; i++) {
            const char *other = ft_gradients_step(t->gradients, t->index, i)->reason;
            more += other && strcmp(other, reason) == 0;
        }
        if (more)
            ft_put_paragraph(t->w, "  Not read", INDENT, "step %zu and %zu more: %s", first, more, reason);
        else
            ft_put_paragraph(t->w, "  Not read", INDENT, "step %zu: %s", first, reason);
        said[said_count++] = reason;
    }
}

static void put_precision(const job_text *t) {
    const ft_gradient_job *job = t->job;
    double worst = 0;
    for (size_t i = 0; i < job->worker_count; i++)
        for (size_t step = 0; step < job->step_count; step++)
            if (worker_at(t, i)->norms[step] > worker_at(t, i)->norm_errors[step])
                worst = fmax(worst, worker_at(t, i)->norm_errors[step] / worker_at(t, i)->norms[step]);
    const char *source = job->is_sketched ? "a sketch" : "every coordinate";
    const double percent = fmax(1, ceil(1e4 * worst)) / 100;
    if (job->sampled < job->parameters)
        ft_put_paragraph(t->w, "  Precision", INDENT,
                         "norms within %.2f%%, from %s; cosines within %.3f, from %s coordinates", percent, source,
                         job->cosine_error, ft_show_count(job->sampled).text);
    else
        ft_put_paragraph(t->w, "  Precision", INDENT, "norms within %.2f%%, from %s", percent, source);
}

static void put_verdicts(const job_text *t) {
    size_t suspects = 0, unjudged = 0;
    for (size_t i = 0; i < t->job->worker_count; i++) {
        const ft_gradient_worker *worker = worker_at(t, i);
        unjudged += worker->verdict == FT_WORKER_UNJUDGED;
        if (worker->verdict != FT_WORKER_SUSPECT) continue;
        ft_put_paragraph(t->w, "  Suspect", INDENT, "%s: %s", worker->host, worker->evidence);
        suspects++;
    }
    const bool some_are_cleared = suspects + unjudged < t->job->worker_count;
    for (size_t i = 0; i < t->job->worker_count && some_are_cleared; i++)
        if (worker_at(t, i)->verdict == FT_WORKER_UNJUDGED)
            ft_put_paragraph(t->w, "  Unjudged", INDENT, "%s: %s", worker_at(t, i)->host, worker_at(t, i)->evidence);
    const ft_gradient_worker *first = worker_at(t, 0);
    if (suspects == 0 && !(unjudged && some_are_cleared))
        ft_put_paragraph(t->w, "  Suspect", INDENT, "%s: %s", first->verdict == FT_WORKER_UNJUDGED ? "unknown" : "none",
                         first->evidence);
}

static void put_tampering(const job_text *t) {
    const ft_tampered_hop *hop;
    for (size_t i = 0; (hop = ft_gradients_tampering(t->gradients, t->index, i)); i++) {
        char since[40] = "";
        if (hop->first_step != SIZE_MAX) snprintf(since, sizeof since, ", first in step %zu", hop->first_step);
        ft_put_paragraph(t->w, "  Tampering", INDENT,
                         "at %s or on its links: %s of %s gathered messages changed between %s and %s%s", hop->at,
                         ft_show_count(hop->altered).text, ft_show_count(hop->passed_on).text, hop->from, hop->to,
                         since);
    }
    if (t->job->messages_checked == 0)
        ft_put_paragraph(t->w, "  Tampering", INDENT, "unknown: no worker was seen to pass on gathered data");
    else if (!ft_gradients_tampering(t->gradients, t->index, 0))
        ft_put_paragraph(t->w, "  Tampering", INDENT, "none in %s gathered messages",
                         ft_show_count(t->job->messages_checked).text);
}

static void put_number(ft_writer *w, int width, double value, bool is_cosine) {
    if (isnan(value))
        ft_put(w, "%*s", width, "-");
    else
        ft_put(w, is_cosine ? "%*.2f" : "%*.3g", width, value);
}

/* Over a suspect's flagged steps, or else over all. */
static double median_of(const job_text *t, const ft_gradient_worker *worker, const double *values) {
    size_t count = 0;
    for (size_t step = 0; step < t->job->step_count; step++)
        if (!isnan(values[step]) && (worker->flagged[step] || !worker->flagged_steps)) t->room[count++] = values[step];
    return ft_median(t->room, count);
}

static void put_workers(const job_text *t) {
    size_t width = strlen("Worker");
    for (size_t i = 0; i < t->job->worker_count; i++) width = ft_max(width, strlen(worker_at(t, i)->host));
    ft_put(t->w, "\n  %-*s       Norm  Cosine  Krum score  NaN or inf  Verdict\n", (int)width, "Worker");
    for (size_t i = 0; i < t->job->worker_count; i++) {
        const ft_gradient_worker *worker = worker_at(t, i);
        ft_put(t->w, "  ");
        ft_put(t->w, "%*s", (int)(width - ft_min(width, ft_put_text(t->w, worker->host))), "");
        put_number(t->w, 11, median_of(t, worker, worker->norms), false);
        put_number(t->w, 8, median_of(t, worker, worker->cosines), true);
        put_number(t->w, 12, median_of(t, worker, worker->krum_scores), false);
        size_t nonfinite = 0;
        for (size_t step = 0; step < t->job->step_count; step++)
            nonfinite += worker->nans[step] + worker->infinities[step] > 0;
        ft_put(t->w, "%6zu step%-1s  %s", nonfinite, plural(nonfinite), ft_worker_verdict_name(worker->verdict));
        if (worker->symptom) ft_put(t->w, ": %s", worker->symptom);
        ft_put(t->w, "\n");
    }
    ft_put_paragraph(
        t->w, "", 2,
        "Medians over all steps, or over a suspect's flagged steps. Cosines are to the coordinate-wise median.");
}

static void put_rules(const job_text *t) {
    const ft_gradient_rule *rule = ft_gradients_rule(t->gradients, t->index, 0);
    ft_put(t->w, "\n  Rule              Tolerates  Distance  Cosine\n");
    const char *reason = rule->distance.reason;
    for (size_t i = 0; (rule = ft_gradients_rule(t->gradients, t->index, i)); i++) {
        ft_put(t->w, "  %-18s%9zu", rule->name, rule->tolerates);
        put_number(t->w, 10, rule->distance.value, rule->distance.value < 1e4);
        put_number(t->w, 8, rule->cosine.value, true);
        ft_put(t->w, "\n");
    }
    if (reason)
        ft_put_paragraph(t->w, "", 2, "The rules could not be compared: %s.", reason);
    else
        ft_put_paragraph(
            t->w, "", 2,
            "Each rule's result against the mean of the unsuspected workers, whose norm is the unit of distance.");
}

static void put_job(const job_text *t) {
    put_outline(t);
    put_unread_steps(t);
    put_precision(t);
    put_verdicts(t);
    put_tampering(t);
    for (size_t i = 0; i < t->job->note_count; i++) ft_put_paragraph(t->w, "  Note", INDENT, "%s", t->job->notes[i]);
    put_workers(t);
    put_rules(t);
}

void ft_put_gradients_text(ft_writer *w, const ft_gradients *gradients) {
    job_text t = {w, .gradients = gradients};
    ft_put_origin(w, ft_trace_totals(ft_input_trace(ft_gradients_input(gradients)))->origin);
    for (; (t.job = ft_gradients_job(gradients, t.index)); t.index++) {
        if (t.index) ft_put(w, "\n");
        if ((t.room = calloc(t.job->step_count, sizeof *t.room)))
            put_job(&t);
        else
            w->failure = ENOMEM;
        free(t.room);
    }
    for (size_t i = 0; ft_gradients_unread(gradients, i); i++) {
        if (i || t.index) ft_put(w, "\n");
        ft_put_paragraph(w, "", 0, "%s", ft_gradients_unread(gradients, i));
    }
}
