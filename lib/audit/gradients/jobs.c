/* Decides which groups are jobs whose gradients can be reported, and cuts them into steps. */
#include "audit/gradients/result.h"

#include "base/sort.h"
#include "base/stats.h"

/* The statistics of fewer coordinates would come close to giving their values. */
enum { MIN_COORDINATES = 64 };

static bool bucket_precedes(const ft_reduced_bucket *a, const ft_reduced_bucket *b) {
    return a->tag != b->tag ? a->tag < b->tag : a->start_ns < b->start_ns;
}
static bool loss_precedes(ft_loss a, ft_loss b) { return a.tag != b.tag ? a.tag < b.tag : a.stream < b.stream; }
static bool report_precedes(ft_gradient_report a, ft_gradient_report b) {
    return a.start_ns != b.start_ns ? a.start_ns < b.start_ns : strverscmp(a.workers[0].host, b.workers[0].host) < 0;
}

typedef const ft_reduced_bucket *bucket_pointer;
FT_DEFINE_SORT(sort_buckets, bucket_pointer, bucket_precedes) // NOLINT(bugprone-sizeof-expression): of pointers
FT_DEFINE_SORT(sort_losses, ft_loss, loss_precedes)
FT_DEFINE_SORT(sort_reports, ft_gradient_report, report_precedes)

static bool is_star(const ft_worker_group *group) { return group->layout == FT_LAYOUT_PARAMETER_SERVER; }

/* A round that some workers missed makes a group of its own, within the job's. */
static bool is_within(const ft_worker_group *part, const ft_worker_group *whole) {
    if (!is_star(part) || !is_star(whole) || part->workers >= whole->workers) return false;
    for (size_t w = 0; w < part->workers; w++)
        if (!ft_has_stream(whole, part->streams[w])) return false;
    return part->buckets.count <= 4 * whole->buckets.count;
}

static bool is_within_another(const ft_recording *r, const ft_worker_group *group) {
    FT_EACH (other, r->groups)
        if (is_within(group, other)) return true;
    return false;
}

/* Each queue pair has its own PSNs, so over RDMA only the stream that gives buckets their tags can place a loss. */
static void gather_losses(ft_gradients *g, ft_bucket_series *s, bool *claimed) {
    const ft_recording *r = &g->recording;
    FT_LIST(ft_loss) losses = {0};
    uint32_t lowest = UINT32_MAX;
    for (size_t w = 0; w < s->group->workers; w++) lowest = (uint32_t)ft_min(lowest, s->group->streams[w]);
    for (size_t i = 0; i < r->losses.count; i++) {
        if (!ft_has_stream(s->group, r->losses.at[i].stream)) continue;
        claimed[i] = true;
        if (s->group->layout != FT_LAYOUT_RDMA_RING || r->losses.at[i].stream == lowest)
            FT_PUSH(&g->arena, losses, r->losses.at[i]);
    }
    FT_EACH (part, r->groups)
        for (size_t i = 0; i < part->buckets.count && is_within(part, s->group); i++)
            FT_PUSH(&g->arena, losses,
                    (ft_loss){0, part->buckets.at[i]->tag, part->buckets.at[i]->bytes, .flaw = FT_FLAW_INCOMPLETE});
    sort_losses(losses.at, losses.count);
    FT_EACH (loss, losses) {
        ft_loss *last = s->loss_count ? &losses.at[s->loss_count - 1] : NULL;
        if (last && last->tag == loss->tag)
            last->flaw = ft_worse_flaw(last->flaw, loss->flaw);
        else
            losses.at[s->loss_count++] = *loss;
    }
    s->losses = losses.at;
}

/* Tensors of integers, such as DDP's map of unused parameters, are set aside. */
static ft_bucket_series series_of(ft_gradients *g, const ft_worker_group *group, bool *claimed,
                                  uint64_t *set_aside_bytes) {
    ft_bucket_series s = {group, .buckets = FT_NEW(&g->arena, const ft_reduced_bucket *, group->buckets.count),
                          .follows_break = FT_NEW(&g->arena, bool, group->buckets.count)};
    FT_EACH (b, group->buckets) {
        if ((*b)->flaw == FT_FLAW_NOT_FLOATS)
            *set_aside_bytes += (*b)->bytes;
        else
            s.buckets[s.count++] = *b;
    }
    sort_buckets(s.buckets, s.count);
    gather_losses(g, &s, claimed);
    for (size_t i = 0, loss = 0; i < s.count; i++) {
        s.follows_break[i] = s.buckets[i]->gaps != (i ? s.buckets[i - 1]->gaps : 0);
        for (; loss < s.loss_count && s.losses[loss].tag < s.buckets[i]->tag; loss++) s.follows_break[i] = true;
    }
    return s;
}

/* Explains the flaw that spoils most of the group's bytes, unless enough is left to read. */
static const char *commonest_flaw(ft_gradients *g, const ft_worker_group *group) {
    uint64_t bytes[FT_FLAW_COUNT] = {0};
    const ft_reduced_bucket *worst = group->buckets.at[0];
    FT_EACH (b, group->buckets) {
        bytes[(*b)->flaw] += (*b)->bytes;
        if ((*b)->flaw && (!worst->flaw || bytes[(*b)->flaw] > bytes[worst->flaw])) worst = *b;
    }
    const bool is_mostly_unread = bytes[FT_FLAW_NONE] == 0 || bytes[FT_FLAW_NOT_FLOATS] > bytes[FT_FLAW_NONE];
    return is_mostly_unread ? ft_explain_flaw(g, worst->flaw, worst->type) : NULL;
}

/* Whether most workers seem to alter most of what they pass on, as they do if the ring has ranks that were not seen. */
static bool gather_is_misread(const ft_worker_group *group) {
    size_t altering = 0;
    for (size_t w = 0; w < group->workers && !is_star(group); w++) {
        uint64_t altered = 0, passed_on = 0;
        FT_EACH (b, group->buckets) altered += (*b)->transit[w].altered, passed_on += (*b)->transit[w].passed_on;
        altering += 2 * altered > passed_on;
    }
    return 2 * altering > group->workers;
}

static const char *doubt_on_layout(const ft_recording *r, const ft_worker_group *group) {
    if (gather_is_misread(group))
        return "most of them do not pass on what they gather, so the ring is not as it seems; record the job with one "
               "rank to an address";
    size_t odd = 0, read = 0;
    FT_EACH (b, group->buckets) {
        odd += (*b)->ends_in_other_data;
        read += !(*b)->flaw;
    }
    if (2 * odd > read)
        return "what the ring gathers is not the sum that it scattered, as in a reduce-scatter followed by a gather of "
               "weights, so each worker's last part is not on the wire; record the job with an all-reduce";
    const ft_recorded_host *server = &r->hosts.at[group->receivers[0]];
    if (is_star(group) && (server->shared_answers == 0 || 3 * server->shared_answers < server->answers))
        return "the host that they send to does not answer all with the same weights, as a synchronous parameter "
               "server does; record such a job, in both directions";
    return NULL;
}

static const ft_bucket_step *first_whole_step(const ft_step_cut *cut) {
    FT_EACH (step, cut->steps)
        if (!step->flaw) return step;
    return NULL;
}

/* The edges of any capture cut collectives short, so only the losses between two buckets count. */
static size_t count_inner_losses(const ft_bucket_series *s) {
    size_t count = 0;
    for (size_t i = 0; i < s->loss_count && s->count; i++)
        count += s->losses[i].tag > s->buckets[0]->tag && s->losses[i].tag < s->buckets[s->count - 1]->tag;
    return count;
}

static const char *doubt_on_steps(ft_gradients *g, const ft_bucket_series *series, const ft_step_cut *cut) {
    if (cut->steps.count == 0 && count_inner_losses(series) > series->count / 4)
        return ft_explain_flaw(g, FT_FLAW_MISSING_BYTES, FT_DTYPE_UNKNOWN);
    if (cut->steps.count == 0)
        return "the collectives do not show where a step ends; record more steps, from the start of the job if you "
               "can, "
               "or give their number in a step with --buckets";
    const ft_bucket_step *whole = first_whole_step(cut);
    if (!whole) return ft_explain_step(g, &cut->steps.at[cut->steps.count / 2]);
    double coordinates = 0;
    for (size_t i = 0; i < whole->bucket_count; i++) coordinates += whole->buckets[i]->moments.coordinates;
    return coordinates < MIN_COORDINATES ? "a step has under 64 numbers, and statistics of so few would give them away"
                                         : NULL;
}

/* NULL if the group is a job. */
static const char *cut_group(ft_gradients *g, const ft_worker_group *group, bool *claimed, ft_stepped_job *job) {
    uint64_t set_aside_bytes = 0;
    const ft_bucket_series series = series_of(g, group, claimed, &set_aside_bytes);
    const char *doubt = commonest_flaw(g, group);
    if (!doubt) doubt = doubt_on_layout(&g->recording, group);
    if (doubt) return doubt;
    *job = (ft_stepped_job){group, .cut = ft_cut_into_steps(&series, g->options.buckets, &g->arena)};
    job->cut.left_out_bytes += set_aside_bytes;
    FT_PUSH(&g->arena, job->rings, group);
    return doubt_on_steps(g, &series, &job->cut);
}

void ft_find_gradient_jobs(ft_gradients *g) {
    bool *claimed = FT_NEW(&g->arena, bool, g->recording.losses.count);
    FT_LIST(ft_stepped_job) jobs = {0};
    FT_EACH (group, g->recording.groups) {
        if (is_within_another(&g->recording, group)) continue;
        ft_stepped_job job;
        const char *doubt = cut_group(g, group, claimed, &job);
        size_t same = 0;
        while (!doubt && same < jobs.count && !ft_join_channel(&jobs.at[same], &job, &g->arena)) same++;
        if (doubt)
            ft_leave_group_unread(g, group, doubt);
        else if (same == jobs.count)
            FT_PUSH(&g->arena, jobs, job);
    }
    FT_EACH (job, jobs) {
        if (is_star(job->group)) ft_explain_silent_workers(g, job->group);
        if (ft_lacks_channel(&g->recording, job, jobs.at, jobs.count))
            ft_leave_group_unread(
                g, job->group,
                "more queue pairs between them carry messages like the ring's and could "
                "not be read, so a part of each gradient may be missing; mirror all of every worker's ports");
        else if (first_whole_step(&job->cut))
            FT_PUSH(&g->arena, g->reports, ft_report_on(g, job));
        else
            ft_leave_group_unread(g, job->group, ft_explain_step(g, job->cut.steps.at));
    }
    sort_reports(g->reports.at, g->reports.count);
    ft_explain_the_rest(g, claimed);
}
