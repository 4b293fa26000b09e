/* Jobs like the one in the capture, but larger or smaller, and faster or slower. */
#include "leakage/score/prior.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/stats.h"
#include "trace/join.h"
#include "trace/trace.h"

enum { STEP_TRANSFERS = 400, FINEST_GRAIN = 4096, COARSEST_GRAIN = 32, MAX_DRAWN_STEPS = 100000 };
const double FT_WOBBLE = 0.03;

/* From a half to twice. */
double ft_level_factor(size_t level) { return exp2(2 * (double)level / (FT_LEVELS - 1) - 1); }

/* The job's transfers in one step, with those of a flow that start within `grain_s` joined. `latest` has two places for
 * each flow: data and control. */
static ft_transfers join(const ft_subject *s, ft_transfers step, double grain_s, size_t *latest, ft_transfer *joined) {
    size_t count = 0;
    FT_EACH (t, step) latest[2 * (size_t)t->flow] = latest[2 * (size_t)t->flow + 1] = SIZE_MAX;
    FT_EACH (t, step) {
        if (!ft_is_inside(s, t)) continue;
        size_t *open = &latest[2 * (size_t)t->flow + (t->flags & FT_TRANSFER_CONTROL)];
        ft_transfer *run = *open == SIZE_MAX ? NULL : &joined[*open];
        if (run && run->flags == t->flags && (double)(t->start_ns - run->start_ns) < 1e9 * grain_s)
            ft_transfer_join(run, t);
        else
            joined[ *open = count++] = *t;
    }
    return (ft_transfers){joined, count};
}

void ft_coarsen_steps(ft_subject *s, ft_arena *arena) {
    size_t *latest = FT_NEW(arena, size_t, 2 * ft_trace_count(s->trace)); /* there are no more flows than transfers */
    const ft_transfers typical = ft_step_transfers(s, ft_job_step(s->job, s->job->typical_step));
    ft_transfer *trial = FT_NEW(arena, ft_transfer, typical.count);
    while (s->grain_s < s->period_s / COARSEST_GRAIN &&
           join(s, typical, s->grain_s, latest, trial).count > STEP_TRANSFERS)
        s->grain_s = fmax(2 * s->grain_s, s->period_s / FINEST_GRAIN);
    s->coarse_steps = FT_NEW(arena, ft_transfers, s->job->step_count);
    for (size_t i = 0; i < s->job->step_count; i++) {
        const ft_transfers step = ft_step_transfers(s, ft_job_step(s->job, i));
        s->coarse_steps[i] = join(s, step, s->grain_s, latest, FT_NEW(arena, ft_transfer, step.count));
    }
}

static ft_transfer resized(const ft_subject *s, ft_transfer t, double factor) {
    t.sequence_first = t.sequence_end = 0;
    if (t.flags & FT_TRANSFER_CONTROL) return t;
    t.wire_bytes = (uint64_t)ceil((double)t.wire_bytes * factor);
    t.payload_bytes = (uint64_t)ceil((double)t.payload_bytes * factor);
    if (t.packets && s->frame_bytes) (void)ft_fill(&t, (double)t.wire_bytes, s->frame_bytes);
    return t;
}

double ft_wobbled(double factor, ft_random *random) {
    return factor * (1 + FT_WOBBLE * (2 * ft_random_uniform(random) - 1));
}

double ft_neighbour_transfers(const ft_subject *s, size_t steps) {
    return (double)steps * (double)s->coarse_steps[s->job->typical_step].count;
}

size_t ft_affordable_steps(const ft_subject *s, size_t transfers, size_t max_steps) {
    const size_t steps = transfers / ft_max(1, s->coarse_steps[s->job->typical_step].count);
    return ft_min(max_steps, ft_max(steps, 1));
}

/* It draws the same steps as fill(), so a longer run with the same seed begins with the shorter one. */
double ft_neighbour_length_s(const ft_subject *s, ft_variation v) {
    ft_random random = {v.seed};
    const size_t drawn = v.steps < MAX_DRAWN_STEPS ? v.steps : MAX_DRAWN_STEPS;
    double length_s = 0;
    for (size_t i = 0; i < drawn; i++) {
        const ft_step *step = ft_job_step(s->job, ft_random_below(&random, s->job->step_count));
        length_s += step->end_s - step->start_s;
    }
    return v.time * length_s * (double)v.steps / (double)drawn;
}

static ft_status fill(const ft_subject *s, ft_variation v, ft_trace *trace, ft_error *err) {
    for (uint32_t i = 0, host; i < ft_trace_host_count(s->trace); i++)
        FT_TRY(ft_trace_host(trace, ft_trace_host_name(s->trace, i), &host, err));
    ft_random random = {v.seed};
    double elapsed_ns = 0;
    for (size_t i = 0; i < v.steps; i++) {
        const size_t drawn = ft_random_below(&random, s->job->step_count);
        const ft_step *step = ft_job_step(s->job, drawn);
        const int64_t origin_ns = ft_trace_totals(s->trace)->start_ns + ft_ns_of(step->start_s);
        FT_EACH (original, s->coarse_steps[drawn]) {
            ft_transfer t = resized(s, *original, v.size);
            t.start_ns = llround(v.time * (elapsed_ns + (double)(t.start_ns - origin_ns)));
            t.end_ns = llround(v.time * (elapsed_ns + (double)(t.end_ns - origin_ns)));
            FT_TRY(ft_trace_add(trace, &t, err));
        }
        elapsed_ns += 1e9 * (step->end_s - step->start_s);
    }
    return ft_trace_finish(trace, err);
}

ft_status ft_make_neighbour(const ft_subject *s, ft_variation variation, ft_neighbour_job *job, ft_error *err) {
    *job = (ft_neighbour_job){.trace = ft_trace_new(), .variation = variation};
    if (!job->trace) return ft_out_of_memory(err);
    job->trace->max_memory_bytes = s->trace->max_memory_bytes;
    FT_TRY(fill(s, variation, job->trace, err));
    FT_TRY(ft_analyze(job->trace, NULL, &job->analysis, err));
    /* A sample has too many links for its joined transfers to be sliced again in each replay. */
    if (ft_is_sample(s) && s->grain_s > 0) job->trace->totals.grain_ns = ft_ns_of(variation.time * s->grain_s);
    return FT_OK;
}

void ft_neighbour_clear(ft_neighbour_job *job) {
    ft_analysis_free(job->analysis);
    ft_trace_free(job->trace);
}

/* A neighbour is a few steps that stand for any part of a long run, so a defense of the start alone is left out. */
ft_status ft_defend_neighbour(const ft_subject *s, const ft_neighbour_job *job, const ft_defense *defense,
                              uint64_t seed, ft_defended **defended, ft_error *err) {
    ft_defense lasting = *defense;
    bool acts = false;
    for (ft_defense_use *use = lasting.uses; use < lasting.uses + lasting.count; use++) {
        if (use->kind == &ft_defense_front) use->kind = &ft_defense_none;
        acts |= use->kind != &ft_defense_none;
    }
    ft_average_noise(s, &lasting);
    ft_share_padding(s, &lasting);
    /* The links must carry the largest neighbour at the fastest pace. */
    const double headroom = ft_level_factor(FT_LEVELS - 1) * (1 + FT_WOBBLE) / (ft_level_factor(0) * (1 - FT_WOBBLE));
    const ft_defend_options how = {.size = sizeof how,
                                   .analysis = job->analysis,
                                   .seed = seed,
                                   .link_bits_each_s = headroom * s->peak_bits_each_s};
    *defended = NULL;
    return acts ? ft_defend(job->trace, &lasting, &how, defended, err) : FT_OK;
}

const char *ft_neighbour_refusal(const ft_error *refusal, ft_arena *arena) {
    return ft_arena_print(arena, "for a neighbouring job: %s", refusal->message);
}
