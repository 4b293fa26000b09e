/* An analysis as Chrome trace JSON: a process for each job, with tracks of phases, steps, stragglers and collectives.
 *
 * Times are stamped as Kineto, PyTorch's profiler, stamps them: `ts` is microseconds after `baseTimeNanoseconds`, which
 * is the Unix time rounded down to a quarter of a mean Gregorian year. A double then holds every nanosecond. */
#include <fabtap/page.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/writer.h"
#include "output/capture.h"
#include "output/job_summary.h"
#include "output/selection.h"
#include "trace/origin.h"

#include <errno.h>
#include <inttypes.h>

static const int64_t QUARTER_NS = 7889238 * FT_NS_PER_S;

enum { FIRST_PID = 10000000 }; /* above any process number of Linux, so that merged traces keep their own tracks */
enum { ROOM_FOR_COLLECTIVES = 250000, RATE_BINS_PER_STEP = 256, MIN_RATE_BINS = 1 << 12, MAX_RATE_BINS = 1 << 18 };

typedef struct {
    ft_writer w;
    const ft_analysis *analysis;
    const ft_trace *trace;
    size_t first, end;        /* of the jobs */
    int64_t origin_ns;        /* the start of the capture, after the base time */
    ft_arena *arena, scratch; /* `scratch` is released after each step */
    bool started;
    size_t pid, next_track;
} exporter;

static int put_part(const char *bytes, size_t count, void *writer) {
    ft_put_bytes(writer, bytes, count);
    return 0;
}

static void put_value(exporter *t, json_t *value) {
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    if (!value || json_dump_callback(value, put_part, &t->w, flags) != 0) t->w.failure = ENOMEM;
    json_decref(value);
}

static void put_time(exporter *t, const char *key, int64_t ns) {
    ft_put(&t->w, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

/* Takes ownership of `args`. */
static void put_event(exporter *t, char type, size_t track, const char *name, double start_s, double end_s,
                      json_t *args) {
    ft_put(&t->w, "%s\n{\"ph\":\"%c\",\"cat\":\"fabtap\",\"pid\":%zu,\"tid\":%zu,\"name\":", t->started ? "," : "",
           type, t->pid, track);
    t->started = true;
    put_value(t, ft_json_text(name));
    start_s = fmax(start_s, 0);
    put_time(t, "ts", t->origin_ns + ft_ns_of(start_s));
    if (type == 'X') put_time(t, "dur", ft_ns_of(fmax(start_s, end_s)) - ft_ns_of(start_s));
    ft_put(&t->w, ",\"args\":");
    put_value(t, args);
    ft_put(&t->w, "}");
}

static size_t name_track(exporter *t, const char *name) {
    const size_t track = t->next_track++;
    put_event(t, 'M', track, "thread_name", 0, 0, json_pack("{so}", "name", ft_json_text(name)));
    put_event(t, 'M', track, "thread_sort_index", 0, 0, json_pack("{so}", "sort_index", ft_json_count(track)));
    return track;
}

static void put_phases(exporter *t, const ft_job *job) {
    const size_t track = name_track(t, "phases");
    const ft_phase *p;
    for (size_t i = 0; (p = ft_job_phase(job, i)); i++)
        put_event(t, 'X', track, ft_phase_name(p->phase), p->start_s, p->end_s,
                  json_pack("{so so so}", "bytes", ft_json_whole(p->bytes), "destination", ft_json_text(p->destination),
                            "evidence", ft_json_text(p->support.evidence)));
}

static void put_step(exporter *t, size_t track, const ft_job *job, size_t index, const char *name) {
    const ft_step *step = ft_job_step(job, index);
    put_event(t, 'X', track, name, step->start_s, step->end_s,
              json_pack("{so so}", "step", ft_json_count(index), "bytes", ft_json_whole(step->bytes)));
}

static void put_steps(exporter *t, const ft_job *job) {
    size_t track = job->step_count ? name_track(t, "steps") : 0;
    for (size_t i = 0; i < job->step_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "step %zu", i);
        put_step(t, track, job, i, name);
    }
    const ft_straggler *s;
    for (size_t i = 0; (s = ft_job_straggler(job, i)); i++) {
        track = name_track(t, ft_arena_print(t->arena, "straggler %s", s->host));
        for (size_t k = 0; k < s->step_count; k++) put_step(t, track, job, s->steps[k], "late");
    }
}

static void put_rate(exporter *t, const ft_job *job) {
    const ft_selection selection = ft_selection_of_run(t->trace, job, t->arena);
    const size_t bins = ft_min(MAX_RATE_BINS, ft_max(MIN_RATE_BINS, RATE_BINS_PER_STEP * job->step_count));
    const ft_series bytes = ft_selection_bytes(&selection, FT_WITHIN, selection.from_s, selection.to_s, bins, t->arena);
    double before = -1;
    for (size_t i = 0; i <= bins; i++) {
        const double rate = i < bins ? round(8 * bytes.value[i] / bytes.width / 1e3) / 1e3 : 0;
        if (rate != before)
            put_event(t, 'C', t->pid, "traffic", bytes.origin + (double)i * bytes.width, 0,
                      json_pack("{sf}", "Mbit/s", before = rate));
    }
}

/* Slices of one track must not overlap, so a group gets as many tracks as it has collectives at once. */
typedef struct {
    size_t track;
    double busy_until_s;
} open_track;

typedef struct {
    const char *name; /* NULL for a group that is left out */
    FT_LIST(open_track) tracks;
} group_tracks;

typedef struct {
    ft_arena *arena;
    FT_LIST(ft_collective) list;
} step_collectives;

static void gather(void *context, const ft_collective *c) {
    step_collectives *step = context;
    FT_PUSH(step->arena, step->list, *c);
}

static size_t track_for(exporter *t, group_tracks *group, const ft_collective *c) {
    FT_EACH (open, group->tracks) {
        if (open->busy_until_s > c->start_s) continue;
        open->busy_until_s = c->end_s;
        return open->track;
    }
    const size_t track = name_track(t, group->name);
    FT_PUSH(t->arena, group->tracks, (open_track){track, c->end_s});
    return track;
}

/* Viewers fail on very large files. All groups of a role run the same collectives, so a large job keeps only the
 * heaviest groups of each role. */
static group_tracks *choose_groups(exporter *t, const ft_job *job) {
    step_collectives typical = {.arena = t->arena};
    ft_job_collectives(job, job->typical_step, gather, &typical);
    const double all = (double)typical.list.count * (double)ft_max(1, job->step_count),
                 share = ROOM_FOR_COLLECTIVES / fmax(all * (double)(t->end - t->first), ROOM_FOR_COLLECTIVES);
    const ft_roles roles = ft_roles_of(job, t->arena);
    size_t count = 0;
    FT_EACH (role, roles) count += role->groups.count;
    group_tracks *groups = FT_NEW(t->arena, group_tracks, count + 1);
    FT_EACH (role, roles) {
        const size_t alike = role->groups.count, kept = ft_max(1, (size_t)(share * (double)alike));
        const char *caveat = kept < alike ? ft_arena_print(t->arena, " (%zu of %zu are shown)", kept, alike) : "";
        for (const uint32_t *index = role->groups.at; index < role->groups.at + kept; index++) {
            const ft_group *g = ft_job_group(job, *index);
            groups[*index].name = ft_arena_print(t->arena, "group %u: %s %s with %s%s", *index, g->role,
                                                 ft_topology_name(g->topology), g->hosts[0], caveat);
        }
    }
    return groups;
}

static void put_collective(exporter *t, group_tracks *group, size_t step, const ft_collective *c) {
    put_event(t, 'X', track_for(t, group, c), ft_operation_name(c->operation), c->start_s, c->end_s,
              json_pack("{so so so so so}", "step", ft_json_count(step), "bytes", ft_json_whole(c->bytes.value),
                        "bytes_low", ft_json_whole(c->bytes.low), "bytes_high", ft_json_whole(c->bytes.high),
                        "bus_bytes_per_s", ft_json_whole(c->bus_bytes_each_s)));
}

static void put_collectives(exporter *t, const ft_job *job) {
    ft_arena *scratch = &t->scratch;
    group_tracks *groups = choose_groups(t, job);
    for (size_t index = 0; index < ft_max(1, job->step_count) && !t->w.failure; index++) {
        step_collectives step = {.arena = scratch};
        ft_job_collectives(job, index, gather, &step);
        ft_ranked *order = FT_NEW(scratch, ft_ranked, step.list.count);
        size_t count = 0;
        for (uint32_t i = 0; i < step.list.count; i++)
            if (groups[step.list.at[i].group].name) order[count++] = (ft_ranked){-step.list.at[i].start_s, i};
        ft_rank(order, count);
        for (size_t i = 0; i < count; i++) {
            const ft_collective *c = &step.list.at[order[i].index];
            put_collective(t, &groups[c->group], index, c);
        }
        ft_arena_release(scratch, NULL);
    }
}

static ft_status put_jobs(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    exporter *t = context;
    t->arena = arena;
    t->scratch.escape = arena->escape;
    for (size_t i = t->first; i < t->end; i++) {
        const ft_job *job = ft_analysis_job(t->analysis, i);
        const char *name =
            ft_arena_print(arena, "fabtap job %zu: %s", i + 1, ft_summarize_job(job, false, arena).title);
        const uint32_t origin = ft_trace_totals(t->trace)->origin;
        if (origin) name = ft_arena_print(arena, "%s (%s)", name, ft_origin_name(origin));
        t->pid = FIRST_PID + i + 1;
        put_event(t, 'M', t->pid, "process_name", 0, 0, json_pack("{so}", "name", ft_json_text(name)));
        put_phases(t, job);
        put_steps(t, job);
        put_rate(t, job);
        put_collectives(t, job);
    }
    return FT_OK;
}

ft_status ft_analysis_write_perfetto(const ft_analysis *analysis, const ft_trace *trace, const ft_page_options *options,
                                     const ft_sink *sink, ft_error *err) {
    ft_page_options how;
    FT_TRY(ft_load_options(options, &how, sizeof how, err));
    if (!ft_trace_is_finished(trace)) return ft_fail(err, FT_ERR_ARGUMENT, "a timeline needs a finished trace");
    const size_t jobs = ft_analysis_job_count(analysis);
    if (how.job > jobs) return ft_fail(err, FT_ERR_ARGUMENT, "there is no job %u: the input holds %zu", how.job, jobs);
    const int64_t start_ns = ft_trace_totals(trace)->start_ns,
                  origin_ns = (start_ns % QUARTER_NS + QUARTER_NS) % QUARTER_NS;
    exporter t = {{.sink = sink},
                  analysis,
                  trace,
                  how.job ? how.job - 1 : 0,
                  how.job ? how.job : jobs,
                  origin_ns,
                  .next_track = 2 * (size_t)FIRST_PID};
    ft_put(&t.w, "{\"generator\":\"fabtap %s\",\"displayTimeUnit\":\"ms\",\"baseTimeNanoseconds\":%" PRId64,
           ft_version(), (int64_t)((uint64_t)start_ns - (uint64_t)origin_ns));
    ft_put(&t.w, ",\"origin\":\"%s\",\"traceEvents\":[", ft_origin_name(ft_trace_totals(trace)->origin));
    const ft_status status = ft_with_scratch(put_jobs, &t, err);
    ft_arena_release(&t.scratch, NULL);
    ft_put(&t.w, "\n]}\n");
    return status == FT_OK ? ft_writer_finish(&t.w, err) : status;
}
