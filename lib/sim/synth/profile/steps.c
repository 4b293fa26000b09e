/* Turns a trace's events into steps of collectives. The CPU's events say what was called and in which step. The GPU
 * runs behind the CPU, often by more than a step, so its events give the times. */
#include "sim/synth/profile/profile.h"

#include "base/units.h"
#include "sim/synth/profile/events.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_GROUPS = 256 };
static const double MAX_BYTES = 1e13, MAX_STEP_US = 1e12;

/* Traffic that cannot be replayed is left out, and reported, up to this share. Beyond it the profile is refused. */
static const double MAX_LEFT_OUT = 0.02;

/* A launched kernel starts within this time unless its stream is waiting for something. */
static const double LAUNCH_LATENCY_US = 50;

#define HOW_TO_RECORD                                                                                                  \
    "record one with torch.profiler.profile(activities=[CPU, CUDA], record_shapes=True, "                              \
    "schedule=schedule(wait=5, warmup=1, active=3)), call its step() after each training step, and save it with "      \
    "export_chrome_trace()"

typedef struct {
    double called_us;
    const ft_profiled_call *call; /* NULL for a kernel that nothing describes */
    const ft_gpu_event *kernel;   /* NULL if the trace has none for it */
} timed_call;

typedef struct {
    ft_torch_profile *profile;
    ft_profile_events events;
    ft_arena *scratch;
    FT_LIST(timed_call) calls;
    FT_LIST(ft_profile_span)
    by_launch;             /* for each compute event in order of launch: that time, and the latest end so far */
    double *busy_until_us; /* for each compute event, the latest end so far */

    double replayed_bytes, left_out_bytes, kernel_us, undescribed_us;
    const char *left_out_name;
    bool guessed_group, has_all_to_all;
} reading;

/* Every item that is sorted or searched here begins with its key, a double. */
static int by_key(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static size_t count_below(const void *items, size_t count, size_t size, double key) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (by_key((const char *)items + middle * size, &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define SORT(list) ((list).count ? qsort((list).at, (list).count, sizeof *(list).at, by_key) : (void)0)
#define COUNT_BELOW(list, key) count_below((list).at, (list).count, sizeof *(list).at, key)

/* A kernel without a launch in the trace takes that of the kernel before it. The first few have none, because they
 * were launched before profiling began. */
static void find_launches(const ft_profile_events *e, ft_gpu_events kernels) {
    double launch_us = -INFINITY;
    FT_EACH (k, kernels) {
        const size_t i = COUNT_BELOW(e->launches, k->correlation);
        if (!e->launches.count)
            launch_us = k->start_us;
        else if (i < e->launches.count && e->launches.at[i].correlation == k->correlation)
            launch_us = e->launches.at[i].start_us;
        k->launch_us = launch_us;
    }
}

static void index_events(reading *r) {
    ft_profile_events *e = &r->events;
    SORT(e->steps), SORT(e->optimizer_steps), SORT(e->calls), SORT(e->launches);
    SORT(e->compute), SORT(e->communication);
    find_launches(e, e->compute);
    find_launches(e, e->communication);
    r->busy_until_us = FT_NEW(r->scratch, double, e->compute.count + 1);
    double until_us = -INFINITY;
    FT_EACH (k, e->compute) {
        r->busy_until_us[k - e->compute.at] = until_us = fmax(until_us, k->end_us);
        FT_PUSH(r->scratch, r->by_launch, (ft_profile_span){k->launch_us, k->end_us});
    }
    SORT(r->by_launch);
    until_us = -INFINITY;
    FT_EACH (k, r->by_launch) k->end_us = until_us = fmax(until_us, k->end_us);
}

/* When the GPU had finished all computing that was launched before this time on the CPU. */
static double gpu_time(const reading *r, double cpu_us) {
    const size_t launched = COUNT_BELOW(r->by_launch, cpu_us);
    return launched ? fmax(cpu_us, r->by_launch.at[launched - 1].end_us) : cpu_us;
}

/* If the job waited for this NCCL kernel, when its computing resumed; else NAN. The job waited if the GPU was not
 * computing when the kernel ended, although its next work had been launched well before. */
static double resumed_after(const reading *r, const ft_gpu_event *kernel) {
    const size_t next = COUNT_BELOW(r->events.compute, kernel->end_us);
    if (next == r->events.compute.count || (next && r->busy_until_us[next - 1] >= kernel->end_us)) return NAN;
    const ft_gpu_event *resumed = &r->events.compute.at[next];
    const bool was_queued = r->events.launches.count ? resumed->launch_us + LAUNCH_LATENCY_US < kernel->end_us
                                                     : resumed->start_us - LAUNCH_LATENCY_US < kernel->end_us;
    return was_queued ? resumed->start_us : NAN;
}

/* A call's kernel is the first NCCL kernel that was launched after the call began. Coalesced calls share one. */
static void pair_calls_with_kernels(reading *r) {
    const ft_profile_events *e = &r->events;
    FT_LIST(timed_call) kernels = {0};
    bool kernels_describe_calls = false;
    FT_EACH (k, e->communication) {
        FT_PUSH(r->scratch, kernels, (timed_call){k->launch_us, k->call, k});
        kernels_describe_calls |= k->call != NULL;
    }
    SORT(kernels);
    bool *claimed = FT_NEW(r->scratch, bool, kernels.count + 1);
    double described_until_us = -INFINITY;
    FT_EACH (c, e->calls) {
        if (kernels_describe_calls && !e->launches.count) break;
        if (c->is_annotation && c->start_us <= described_until_us) continue; /* the same call, with less detail */
        if (!c->is_annotation) described_until_us = c->end_us;
        const size_t i = c->call.by_gloo ? kernels.count : COUNT_BELOW(kernels, c->start_us);
        claimed[i] = true;
        FT_PUSH(r->scratch, r->calls,
                (timed_call){c->start_us, &c->call, i < kernels.count ? kernels.at[i].kernel : NULL});
    }
    FT_EACH (k, kernels)
        if (!claimed[k - kernels.at]) FT_PUSH(r->scratch, r->calls, *k);
    SORT(r->calls);
}

static ft_status find_world(reading *r, uint32_t given, ft_error *err) {
    ft_torch_profile *p = r->profile;
    p->rank = r->events.rank;
    p->world_size = r->events.world_size;
    p->by_gloo = true;
    FT_EACH (c, r->calls) {
        if (!c->call) continue;
        p->by_gloo &= c->call->by_gloo;
        const uint64_t spanned = (uint64_t)c->call->group_size * (c->call->group_stride ? c->call->group_stride : 1);
        if (!r->events.world_size && spanned > p->world_size && spanned <= INT32_MAX) p->world_size = (uint32_t)spanned;
    }
    if (!p->world_size) p->world_size = given;
    if (p->world_size) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT, "it does not say how many ranks the job had; give --nodes and gpus_per_node");
}

/* FT_NONE for a group whose shape cannot be repeated over all ranks. */
static uint32_t group_of(reading *r, const ft_profiled_call *call) {
    ft_torch_profile *p = r->profile;
    const uint32_t size = call->group_size ? call->group_size : p->world_size,
                   stride = call->group_stride && size > 1 ? call->group_stride : 1;
    r->guessed_group |=
        call->group_size ? !call->group_stride && size > 1 && size < p->world_size : r->events.group_count != 1;
    if (call->group_is_uneven || p->world_size % ((uint64_t)stride * size)) return FT_NONE;
    FT_EACH (g, p->groups)
        if (g->stride == stride && g->size == size && strcmp(g->name, call->group_name) == 0)
            return (uint32_t)(g - p->groups.at);
    if (p->groups.count == MAX_GROUPS) return FT_NONE;
    FT_PUSH(&p->arena, p->groups, (ft_profile_group){ft_arena_print(&p->arena, "%s", call->group_name), stride, size});
    return (uint32_t)p->groups.count - 1;
}

static void add_action(reading *r, ft_profile_step *step, ft_profile_span span, double at_us,
                       ft_profile_action_kind kind) {
    const double at_s = (fmin(fmax(at_us, span.start_us), span.end_us) - span.start_us) / 1e6;
    FT_PUSH(&r->profile->arena, step->actions, (ft_profile_action){at_s, kind, (uint32_t)step->collectives.count});
}

/* `span` is the step on the GPU. */
static ft_status add_call(reading *r, ft_profile_step *step, ft_profile_span span, const timed_call *c, ft_error *err) {
    ft_torch_profile *p = r->profile;
    const ft_profiled_call *call = c->call;
    const double kernel_us = c->kernel ? c->kernel->end_us - c->kernel->start_us : 0;
    r->kernel_us += kernel_us;
    if (!call) r->undescribed_us += kernel_us;
    if (!call || (call->group_size == 1 && p->world_size > 1) || call->elements == 0) return FT_OK;
    if (isnan(call->elements))
        return ft_fail(err, FT_ERR_FORMAT, "it has no size for its calls of %s; " HOW_TO_RECORD, call->name);
    if (!call->element_bytes)
        return ft_fail(err, FT_ERR_FORMAT, "a call of %s has the unknown type '%s'", call->name, call->dtype);
    const double bytes = ceil(call->elements) * call->element_bytes * (call->is_one_shard ? p->world_size : 1);
    if (!(bytes > 0 && bytes <= MAX_BYTES))
        return ft_fail(err, FT_ERR_FORMAT, "a call of %s has %g bytes, and the limit is %g", call->name, bytes,
                       MAX_BYTES);

    const uint32_t group = call->kind == OP_COUNT || call->by_gloo != p->by_gloo ? FT_NONE : group_of(r, call);
    if (group == FT_NONE) {
        r->left_out_bytes += bytes;
        r->left_out_name = call->kind == OP_COUNT        ? call->name
                           : call->by_gloo != p->by_gloo ? "Gloo beside NCCL"
                                                         : "groups that do not divide the ranks evenly";
        return FT_OK;
    }
    r->replayed_bytes += bytes;
    r->has_all_to_all |= call->kind == OP_DISPATCH;
    add_action(r, step, span, c->kernel ? c->kernel->start_us : gpu_time(r, c->called_us), FT_START_COLLECTIVE);
    const double resumed_us = c->kernel ? resumed_after(r, c->kernel) : NAN;
    if (!isnan(resumed_us)) add_action(r, step, span, resumed_us, FT_AWAIT_COLLECTIVE);
    FT_PUSH(&p->arena, step->collectives,
            (ft_profile_collective){call->kind, group, call->element_bytes, (uint64_t)bytes});
    return FT_OK;
}

static int by_time(const void *left, const void *right) {
    const ft_profile_action *a = left, *b = right;
    if (a->at_s != b->at_s) return a->at_s < b->at_s ? -1 : 1;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    return (a->collective > b->collective) - (a->collective < b->collective);
}

/* When the GPU had finished all that was launched between two times on the CPU, collectives included. */
static double finish_time(const reading *r, double from_us, double to_us) {
    double time_us = gpu_time(r, to_us);
    for (size_t i = COUNT_BELOW(r->calls, from_us); i < r->calls.count && r->calls.at[i].called_us < to_us; i++)
        if (r->calls.at[i].kernel) time_us = fmax(time_us, r->calls.at[i].kernel->end_us);
    return time_us;
}

/* Even where the trace shows no wait, the job needs its collectives before the optimizer runs, or by the step's end. */
static void finish_step(reading *r, ft_profile_step *step, ft_profile_span cpu, ft_profile_span span) {
    const size_t optimizers = COUNT_BELOW(r->events.optimizer_steps, cpu.end_us);
    const double optimizer_us = optimizers ? r->events.optimizer_steps.at[optimizers - 1].start_us : -INFINITY;
    if (optimizer_us >= cpu.start_us)
        add_action(r, step, span, finish_time(r, cpu.start_us, optimizer_us), FT_AWAIT_ALL);
    add_action(r, step, span, span.end_us, FT_AWAIT_ALL);
    qsort(step->actions.at, step->actions.count, sizeof *step->actions.at, by_time);
    step->duration_s = (span.end_us - span.start_us) / 1e6;
    FT_PUSH(&r->profile->arena, r->profile->steps, *step);
}

/* A profiler step without collectives, as under gradient accumulation, becomes part of the next. Reading stops at a
 * step whose kernels the trace lacks, because profiling ended before the GPU had run them. */
static ft_status cut_steps(reading *r, ft_error *err) {
    const ft_profile_events *e = &r->events;
    double start_us = finish_time(r, -INFINITY, e->steps.at[0].start_us);
    for (size_t i = 0; i < e->steps.count; i++) {
        const ft_profile_span cpu = {e->steps.at[i].start_us,
                                     i + 1 < e->steps.count ? e->steps.at[i + 1].start_us : e->steps.at[i].end_us};
        const size_t first = COUNT_BELOW(r->calls, cpu.start_us), end = COUNT_BELOW(r->calls, cpu.end_us);
        const ft_profile_span span = {start_us, fmax(start_us, finish_time(r, cpu.start_us, cpu.end_us))};
        bool lacks_kernel = false;
        for (const timed_call *c = r->calls.at + first; c < r->calls.at + end; c++)
            lacks_kernel |= !c->kernel && e->communication.count && !c->call->by_gloo && c->call->group_size != 1;
        if (lacks_kernel && r->profile->steps.count) break;
        if (span.end_us - span.start_us > MAX_STEP_US)
            return ft_fail(err, FT_ERR_FORMAT, "a step lasts for days, so its times cannot be in microseconds");

        ft_profile_step step = {0};
        for (size_t k = first; k < end; k++) FT_TRY(add_call(r, &step, span, &r->calls.at[k], err));
        if (!step.collectives.count) continue;
        finish_step(r, &step, cpu, span);
        start_us = span.end_us;
    }
    return FT_OK;
}

static ft_status check_coverage(const reading *r, ft_error *err) {
    const double left_out = r->left_out_bytes / fmax(r->left_out_bytes + r->replayed_bytes, 1),
                 undescribed = r->undescribed_us / fmax(r->kernel_us, 1);
    if (left_out > MAX_LEFT_OUT)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.0f%% of its bytes are in calls (%s) in which ranks differ, so one rank's profile does not "
                       "give the job's traffic; describe the job with keys such as model, pp and cp instead",
                       100 * left_out, r->left_out_name);
    if (undescribed > MAX_LEFT_OUT)
        return ft_fail(err, FT_ERR_FORMAT,
                       "%.0f%% of its NCCL kernels' time belongs to no call of torch.distributed, so their sizes are "
                       "unknown; turn off CUDA graphs, and " HOW_TO_RECORD,
                       100 * undescribed);
    if (r->profile->steps.count) return FT_OK;
    return ft_fail(err, FT_ERR_FORMAT,
                   "its steps have no collectives; in a job that uses torch.distributed, " HOW_TO_RECORD);
}

static void list_assumptions(const reading *r) {
    ft_torch_profile *p = r->profile;
    ft_arena *arena = &p->arena;
    FT_PUSH(arena, p->assumptions, "every rank does what the profiled one did, and the profiled steps repeat");
    FT_PUSH(arena, p->assumptions,
            "a step is never shorter than measured, and is longer if the job waits for the described fabric");
    if (!r->events.communication.count)
        FT_PUSH(arena, p->assumptions,
                "with no NCCL kernels in the profile, each collective overlaps computing until the optimizer");
    if (r->guessed_group)
        FT_PUSH(arena, p->assumptions,
                "a group whose ranks the profile does not name has consecutive ranks, by default all of them");
    if (r->has_all_to_all)
        FT_PUSH(arena, p->assumptions, "an all-to-all divides its bytes evenly, unless routing_skew is set");
    if (r->left_out_bytes > 0)
        FT_PUSH(arena, p->assumptions,
                ft_arena_print(arena, "%s a step that cannot be replayed (%s) can be left out",
                               ft_show_bytes(r->left_out_bytes / (double)p->steps.count).text, r->left_out_name));
    if (r->undescribed_us > 0) FT_PUSH(arena, p->assumptions, "a few NCCL kernels of unknown size can be left out");
}

typedef struct {
    ft_torch_profile *profile;
    const char *path;
    uint32_t world_size;
} request;

static ft_status read_steps(reading *r, uint32_t world_size, ft_error *err) {
    if (!r->events.steps.count) return ft_fail(err, FT_ERR_FORMAT, "it marks no steps; " HOW_TO_RECORD);
    index_events(r);
    pair_calls_with_kernels(r);
    if (r->calls.count) {
        FT_TRY(find_world(r, world_size, err));
        FT_TRY(cut_steps(r, err));
    }
    FT_TRY(check_coverage(r, err));
    list_assumptions(r);
    return FT_OK;
}

static ft_status read_profile(void *context, ft_arena *scratch, ft_error *err) {
    const request *q = context;
    reading r = {q->profile, .scratch = scratch};
    FT_TRY(ft_read_profile_events(q->path, &r.events, scratch, err));
    q->profile->arena.escape = scratch->escape;
    ft_error why;
    const ft_status status = read_steps(&r, q->world_size, &why);
    return status == FT_OK ? FT_OK : ft_fail(err, status, "%.100s: %.400s", q->path, why.message);
}

ft_status ft_read_profile(ft_torch_profile *profile, const char *path, uint32_t world_size, ft_error *err) {
    return ft_with_scratch(read_profile, &(request){profile, path, world_size}, err);
}
