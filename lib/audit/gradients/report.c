/* Makes the report on one job from its steps. */
#include "audit/gradients/result.h"

#include "base/clock.h"
#include "base/stats.h"
#include "base/units.h"

#include <fabtap/trace.h>

#include <stdlib.h>

typedef struct {
    ft_gradients *g;
    const ft_stepped_job *job;
    ft_gradient_report report;
    FT_LIST(const char *) notes;
} reporter;

static void time_step(reporter *r, const ft_bucket_step *step, ft_gradient_step *out) {
    const int64_t origin_ns = ft_trace_totals(ft_input_trace(r->g->input))->start_ns;
    out->start_s = out->end_s = NAN;
    for (size_t i = 0; i < step->bucket_count; i++) {
        out->start_s = fmin(out->start_s, ft_seconds_of(step->buckets[i]->start_ns - origin_ns));
        out->end_s = fmax(out->end_s, ft_seconds_of(step->buckets[i]->end_ns - origin_ns));
    }
}

/* The job's type is that of its largest bucket. The error of a cosine follows from the effective size of the sample. */
static void describe_step(const ft_bucket_step *step, const ft_moments *m, ft_gradient_job *job) {
    const ft_reduced_bucket *largest = step->buckets[0];
    for (size_t i = 1; i < step->bucket_count; i++)
        if (step->buckets[i]->bytes > largest->bytes) largest = step->buckets[i];
    job->dtype = largest->type;
    job->parameters = (uint64_t)m->coordinates;
    job->sampled = (uint64_t)m->sampled;
    job->is_sketched |= m->is_sketched;
    job->steps_read++;
    const double energy = ft_sample_product(m, m->workers + FT_MEDIAN_VECTOR, m->workers + FT_MEDIAN_VECTOR);
    if (energy > 0) job->cosine_error = fmax(job->cosine_error, fmin(2, 1.96 * sqrt(m->median_variance) / energy));
}

static ft_step_moments add_steps(reporter *r) {
    ft_arena *arena = &r->g->arena;
    const ft_step_cut *cut = &r->job->cut;
    const ft_step_moments steps = {r->job->group->workers, cut->steps.count,
                                   FT_NEW(arena, const ft_moments *, cut->steps.count)};
    r->report.steps = FT_NEW(arena, ft_gradient_step, steps.count);
    for (size_t i = 0; i < steps.count; i++) {
        const ft_bucket_step *step = &cut->steps.at[i];
        time_step(r, step, &r->report.steps[i]);
        if (step->flaw) {
            r->report.steps[i].reason = ft_explain_step(r->g, step);
            continue;
        }
        if (!r->report.start_ns) r->report.start_ns = step->buckets[0]->start_ns;
        ft_moments *sum = FT_NEW(arena, ft_moments, 1);
        *sum = ft_moments_new(steps.workers, arena);
        for (size_t b = 0; b < step->bucket_count; b++) ft_moments_add(sum, &step->buckets[b]->moments);
        describe_step(step, steps.at[i] = sum, &r->report.job);
    }
    return steps;
}

static size_t first_step_altered(const reporter *r, const ft_worker_group *ring, size_t w) {
    FT_EACH (step, r->job->cut.steps)
        for (size_t i = 0; i < step->bucket_count; i++)
            if (step->buckets[i]->streams == ring->streams && step->buckets[i]->transit[w].altered)
                return (size_t)(step - r->job->cut.steps.at);
    return SIZE_MAX;
}

static void add_tampering(reporter *r, const ft_worker_group *ring) {
    const char *const *names = r->g->names;
    for (size_t w = 0; w < ring->workers; w++) {
        ft_tampered_hop hop = {.at = names[ring->hosts[w]], .to = names[ring->receivers[w]]};
        FT_EACH (b, ring->buckets) {
            hop.altered += (*b)->transit[w].altered;
            hop.passed_on += (*b)->transit[w].passed_on;
        }
        r->report.job.messages_checked += hop.passed_on;
        if (hop.altered == 0) continue;
        for (size_t before = 0; before < ring->workers; before++)
            if (ring->receivers[before] == ring->hosts[w]) hop.from = names[ring->hosts[before]];
        hop.first_step = first_step_altered(r, ring, w);
        FT_PUSH(&r->g->arena, r->report.tampering, hop);
    }
}

static void add_notes(reporter *r, const ft_step_moments *steps) {
    ft_arena *arena = &r->g->arena;
    size_t nonfinite = 0, rounded = 0;
    for (size_t i = 0; i < steps->count; i++) {
        bool is_finite = true;
        for (size_t w = 0; steps->at[i] && w < steps->workers; w++) is_finite &= ft_is_all_finite(steps->at[i], w);
        nonfinite += !is_finite;
        rounded += steps->at[i] && is_finite && !ft_is_comparable(steps->at[i], arena);
    }
    if (nonfinite)
        FT_PUSH(arena, r->notes,
                ft_arena_print(arena,
                               "%zu of the steps had NaN or infinity. A gradient that holds one, or that was "
                               "added to a sum that held one, has no norm.",
                               nonfinite));
    if (rounded)
        FT_PUSH(arena, r->notes,
                ft_arena_print(arena,
                               "In %zu of the steps a gradient was so small beside the sum that it was added "
                               "to that rounding lost it. It has no norm there.",
                               rounded));
    if (r->job->cut.left_out_bytes)
        FT_PUSH(arena, r->notes,
                ft_arena_print(arena,
                               "%s of other tensors, or of collectives that the capture cuts short, belong to "
                               "no step and were left out.",
                               ft_show_bytes((double)r->job->cut.left_out_bytes).text));
    r->report.job.notes = r->notes.at;
    r->report.job.note_count = r->notes.count;
}

static int by_name(const void *a, const void *b) {
    return strverscmp(((const ft_gradient_worker *)a)->host, ((const ft_gradient_worker *)b)->host);
}

ft_gradient_report ft_report_on(ft_gradients *g, const ft_stepped_job *job) {
    const ft_worker_group *group = job->group;
    const bool is_ring = group->layout != FT_LAYOUT_PARAMETER_SERVER;
    reporter r = {.g = g, .job = job};
    r.report.job = (ft_gradient_job){.layout = group->layout,
                                     .server = is_ring ? NULL : g->names[group->receivers[0]],
                                     .buckets = job->cut.buckets_per_step,
                                     .worker_count = group->workers,
                                     .step_count = job->cut.steps.count,
                                     .boundary_evidence = job->cut.evidence};
    const ft_step_moments steps = add_steps(&r);
    ft_gradient_worker *workers = r.report.workers = FT_NEW(&g->arena, ft_gradient_worker, group->workers);
    for (size_t w = 0; w < group->workers; w++) workers[w].host = g->names[group->hosts[w]];
    ft_measure_workers(&steps, workers, &g->arena);
    ft_judge_workers(&steps, workers, &g->arena);
    ft_compare_rules(&steps, workers, r.report.rules, &g->arena);
    qsort(workers, group->workers, sizeof *workers, by_name);
    for (size_t i = 0; is_ring && i < job->rings.count; i++) add_tampering(&r, job->rings.at[i]);
    add_notes(&r, &steps);
    return r.report;
}
