/* Cuts the sample's trace out of the whole, and weighs its paths. */
#include "sim/defense/sample/sample.h"

#include "sim/defense/privacy.h"
#include "sim/defense/sample/survey.h"
#include "sim/defense/timetable.h"
#include "trace/trace.h"

#include <stdlib.h>

enum { MIN_HOSTS = 4, AMPLE_HOSTS = 128, AMPLE_TRANSFERS = 150000, ETHERNET_FRAME_BYTES = 1514 };

typedef struct {
    const ft_trace *trace;
    const ft_job *job;
    ft_sample_size size;
    ft_host_sample *sample;
} request;

/* Traffic that no defense covers stays as it is, if a host of the sample takes part. */
static ft_status copy_transfers(const ft_plan *plan, ft_host_choice choice, ft_host_sample *sample, ft_error *err) {
    const ft_trace *whole = plan->trace;
    uint32_t *renumbered = FT_NEW(plan->arena, uint32_t, plan->host_count); /* counted from 1 */
    for (const ft_transfer *t = whole->transfers; t < whole->transfers + whole->count; t++) {
        const uint32_t path = ft_plan_path_of(plan, t);
        if (path == FT_NONE && plan->in_job[t->src] != plan->in_job[t->dst])
            sample->undefended_bytes += (double)t->wire_bytes;
        if (path == FT_NONE ? !choice.is_kept[t->src] && !choice.is_kept[t->dst] : choice.receivers[path] == FT_NONE)
            continue;
        ft_transfer copy = *t;
        if (path != FT_NONE) copy.dst = choice.receivers[path];
        uint32_t *const ends[] = {&copy.src, &copy.dst};
        for (size_t i = 0; i < FT_COUNT(ends); i++) {
            uint32_t *number = &renumbered[*ends[i]];
            if (!*number) {
                FT_TRY(ft_trace_host(sample->trace, ft_trace_host_name(whole, *ends[i]), number, err));
                ++*number;
            }
            *ends[i] = *number - 1;
        }
        FT_TRY(ft_trace_add(sample->trace, &copy, err));
    }
    sample->trace->totals = whole->totals;
    sample->trace->max_memory_bytes = whole->max_memory_bytes;
    return ft_trace_finish(sample->trace, err);
}

/* Shares each path that is left out evenly among the sample's paths that are like it. */
static const double *count_copies(const ft_survey *survey, ft_host_choice choice) {
    const ft_plan *plan = survey->plan;
    double *copies = FT_NEW(plan->arena, double, plan->paths.count);
    FT_LIST(uint32_t) kept = {0};
    for (uint32_t path = 0; path < plan->paths.count; path++) {
        if (choice.receivers[path] == FT_NONE) continue;
        copies[path] = 1;
        if (plan->paths.at[path].traffic_kind != FT_TRAFFIC_OUTSIDE) FT_PUSH(plan->arena, kept, path);
    }
    for (uint32_t path = 0; path < plan->paths.count; path++) {
        if (choice.receivers[path] != FT_NONE) continue;
        double alike = 0;
        FT_EACH (other, kept) alike += ft_paths_alike(survey, path, *other);
        FT_EACH (other, kept)
            if (ft_paths_alike(survey, path, *other)) copies[*other] += 1 / alike;
    }
    return copies;
}

static int by_hosts(const void *left, const void *right) {
    const ft_sampled_path *a = left, *b = right;
    const uint64_t x = ft_pair_key(a->src, a->dst), y = ft_pair_key(b->src, b->dst);
    return (x > y) - (x < y);
}

static uint32_t in_sample(const ft_host_sample *sample, const ft_plan *plan, uint32_t host) {
    return ft_trace_find_host(sample->trace, ft_trace_host_name(plan->trace, host));
}

static void weigh_paths(const ft_survey *survey, ft_host_choice choice, ft_host_sample *sample) {
    const ft_plan *plan = survey->plan;
    const double *copies = count_copies(survey, choice);
    sample->job_path_count = plan->paths.count;
    sample->paths.at = FT_NEW(&sample->arena, ft_sampled_path, plan->paths.count);
    for (uint32_t path = 0; path < plan->paths.count; path++) {
        sample->job_bytes += survey->loads[path].bytes;
        if (choice.receivers[path] == FT_NONE) continue;
        sample->paths.at[sample->paths.count++] =
            (ft_sampled_path){in_sample(sample, plan, plan->paths.at[path].src),
                              in_sample(sample, plan, choice.receivers[path]), copies[path]};
    }
    qsort(sample->paths.at, sample->paths.count, sizeof *sample->paths.at, by_hosts);
}

static size_t ample_hosts(const ft_trace *trace, const ft_job *job) {
    const double transfers = fmin(AMPLE_TRANSFERS, ft_spare_memory(trace) / FT_REPLAYED_TRANSFER_BYTES);
    const double share = fmin(1.0 / 3, fmax(0, transfers) / (double)trace->count);
    return (size_t)fmin(AMPLE_HOSTS, share * (double)job->host_count);
}

static ft_status take_sample(void *context, ft_arena *scratch, ft_error *err) {
    const request *asked = context;
    ft_host_sample *sample = asked->sample;
    sample->arena.escape = scratch->escape;
    const ft_plan plan = ft_plan_of(asked->trace, asked->job, scratch);
    ft_survey survey = ft_survey_of(&plan);
    if (asked->size == FT_SAMPLE_AMPLE) ft_find_clashes(&survey);
    const size_t ample = asked->size == FT_SAMPLE_AMPLE ? ample_hosts(asked->trace, asked->job) : 0;
    ft_host_choice choice = {0};
    if (ample > MIN_HOSTS) choice = ft_choose_hosts(&survey, ample);
    if (choice.host_count == 0) choice = ft_choose_hosts(&survey, MIN_HOSTS);
    if (choice.host_count == 0) return FT_OK;
    sample->whole_bytes = (double)(asked->trace->count * sizeof(ft_transfer));
    sample->rounds_each_s = ft_count_rounds(&survey) / asked->job->period_s.value;
    sample->frame_bytes = ETHERNET_FRAME_BYTES;
    for (size_t i = 0; i < plan.paths.count; i++)
        if (survey.loads[i].frame_bytes > sample->frame_bytes) sample->frame_bytes = survey.loads[i].frame_bytes;
    sample->host_count = choice.host_count;
    sample->trace = ft_arena_require(scratch, ft_trace_new());
    FT_TRY(copy_transfers(&plan, choice, sample, err));
    weigh_paths(&survey, choice, sample);
    return FT_OK;
}

ft_status ft_sample_job(const ft_trace *trace, const ft_job *job, ft_sample_size size, ft_host_sample **result,
                        ft_error *err) {
    *result = NULL;
    if (!job || job->step_count == 0) return FT_OK;
    ft_host_sample *sample = calloc(1, sizeof *sample);
    const ft_status status =
        sample ? ft_with_scratch(take_sample, &(request){trace, job, size, sample}, err) : ft_out_of_memory(err);
    if (status == FT_OK && sample->trace)
        *result = sample;
    else
        ft_sample_free(sample);
    return status;
}

void ft_sample_free(ft_host_sample *sample) {
    if (!sample) return;
    ft_arena_release(&sample->arena, NULL);
    ft_trace_free(sample->trace);
    free(sample);
}

const char *ft_sample_obstacle(const ft_defense *defense) {
    for (const ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++)
        if (use->kind == &ft_defense_cover)
            return "cover sends to any of the job's hosts, so no sample stands for them; name it with -d to replay all";
    return NULL;
}

/* A timetable delays a message by up to a slot. The delay of jitter and netshaper is always taken to count. */
static bool delays_rounds(const ft_host_sample *sample, const ft_defense_use *use) {
    static const double SLIGHT_DELAY = 0.01; /* of the job's time */
    if (!use->kind->timetable) return use->kind == &ft_defense_jitter || use->kind == &ft_defense_netshaper;
    const ft_argument *size = ft_argument_named(use, "size");
    const uint16_t frame_bytes = size && size->word < 0 ? (uint16_t)size->number : sample->frame_bytes;
    return sample->rounds_each_s * use->kind->timetable(use->arguments, frame_bytes, 0).slot_ns / 1e9 > SLIGHT_DELAY;
}

/* Each round of a collective waits for the one before, so a delay of each message adds up round the ring. Spliced
 * hosts were never in step with each other, so a splice breaks that chain. */
const char *ft_sample_underprices(const ft_host_sample *sample, const ft_defense *defense) {
    for (const ft_defense_use *use = defense->uses; use < defense->uses + defense->count; use++)
        if (sample->rounds_each_s > 0 && delays_rounds(sample, use))
            return "its delays add up over all hosts, so a sample would underprice it; give --sample-hosts never";
    return NULL;
}

/* Times are the sample's. Bytes grow as those of its paths do, each counted as often as the job has it. */
void ft_extend_cost(const ft_host_sample *sample, const ft_replay *r) {
    double before = 0, after = 0;
    for (size_t i = 0; i < r->plan.paths.count; i++) {
        const ft_path *path = &r->plan.paths.at[i];
        const ft_sampled_path *sampled = bsearch(&(ft_sampled_path){.src = path->src, .dst = path->dst},
                                                 sample->paths.at, sample->paths.count, sizeof *sampled, by_hosts);
        const double copies = sampled ? sampled->copies : 1;
        before += copies * path->wire_bytes;
        after += copies * r->wire.path_bytes[i];
    }
    ft_defense_cost *cost = r->cost;
    cost->sampled_hosts = sample->host_count;
    cost->bandwidth_overhead = after / before - 1;
    cost->bytes_before = sample->job_bytes;
    cost->bytes_after = round(sample->job_bytes * (after / before));
    cost->undefended_bytes = sample->undefended_bytes;
    if (cost->privacy_reason) return;
    const double more_queries = (double)sample->job_path_count / (double)r->plan.paths.count;
    cost->epsilon = ft_gaussian_epsilon(ft_gaussian_mu(cost->epsilon, cost->delta) * sqrt(more_queries), cost->delta);
}
