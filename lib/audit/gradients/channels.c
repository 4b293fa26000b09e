/* Over RDMA a job can split each tensor among several rings, which NCCL calls channels. They run at the same time on
 * the same hosts, and a worker's gradient is known only in a step that all of them show. */
#include "audit/gradients/result.h"

#include "base/stats.h"

static bool overlap(const ft_bucket_step *a, const ft_bucket_step *b) {
    return a->buckets[0]->start_ns <= b->buckets[b->bucket_count - 1]->end_ns &&
           b->buckets[0]->start_ns <= a->buckets[a->bucket_count - 1]->end_ns;
}

/* The edges of a capture can leave one channel a step more than another. Step `i` of `a` is step `i + shift` of `b`. */
static bool find_shift(const ft_step_cut *a, const ft_step_cut *b, ptrdiff_t *shift) {
    for (size_t i = 0, j = 0; i < a->steps.count && j < b->steps.count;) {
        const ft_bucket_step *x = &a->steps.at[i], *y = &b->steps.at[j];
        *shift = (ptrdiff_t)j - (ptrdiff_t)i;
        if (x->bucket_count && y->bucket_count && overlap(x, y)) return true;
        if (!x->bucket_count || (y->bucket_count && x->buckets[0]->start_ns < y->buckets[0]->start_ns))
            i++;
        else
            j++;
    }
    return false;
}

/* NULL beyond either end. */
static const ft_bucket_step *step_at(const ft_step_cut *cut, ptrdiff_t i) {
    return (size_t)i < cut->steps.count ? &cut->steps.at[i] : NULL;
}

static bool run_together(const ft_step_cut *a, const ft_step_cut *b, ptrdiff_t shift) {
    size_t shared = 0;
    for (size_t i = 0; i < a->steps.count; i++) {
        const ft_bucket_step *x = &a->steps.at[i], *y = step_at(b, (ptrdiff_t)i + shift);
        if (y && x->bucket_count && y->bucket_count && !overlap(x, y)) return false;
        shared += y != NULL;
    }
    return 2 * shared >= ft_min(a->steps.count, b->steps.count);
}

static ft_bucket_step joined(const ft_bucket_step *a, const ft_bucket_step *b, ft_arena *arena) {
    const ft_reduced_bucket **both = FT_NEW(arena, const ft_reduced_bucket *, a->bucket_count + b->bucket_count);
    for (size_t i = 0; i < a->bucket_count; i++) both[i] = a->buckets[i];
    for (size_t i = 0; i < b->bucket_count; i++) both[a->bucket_count + i] = b->buckets[i];
    return (ft_bucket_step){both, a->bucket_count + b->bucket_count, ft_worse_flaw(a->flaw, b->flaw)};
}

bool ft_join_channel(ft_stepped_job *job, const ft_stepped_job *ring, ft_arena *arena) {
    static const ft_bucket_step UNSEEN = {.flaw = FT_FLAW_INCOMPLETE};
    const ft_worker_group *x = job->group, *y = ring->group;
    ptrdiff_t shift;
    if (x->layout != FT_LAYOUT_RDMA_RING || y->layout != x->layout || x->workers != y->workers ||
        memcmp(x->hosts, y->hosts, x->workers * sizeof *x->hosts) != 0 || !find_shift(&job->cut, &ring->cut, &shift) ||
        !run_together(&job->cut, &ring->cut, shift))
        return false;
    const ft_step_cut own = job->cut;
    job->cut.steps.at = NULL;
    job->cut.steps.count = 0;
    for (ptrdiff_t i = shift > 0 ? -shift : 0;; i++) {
        const ft_bucket_step *a = step_at(&own, i), *b = step_at(&ring->cut, i + shift);
        if (!a && !b) break;
        const ft_bucket_step step = joined(a ? a : &UNSEEN, b ? b : &UNSEEN, arena);
        FT_PUSH(arena, job->cut.steps, step);
    }
    job->cut.buckets_per_step += ring->cut.buckets_per_step;
    job->cut.left_out_bytes += ring->cut.left_out_bytes;
    FT_PUSH(arena, job->rings, ring->group);
    return true;
}

static bool was_read(uint32_t stream, const ft_stepped_job *jobs, size_t job_count) {
    for (size_t i = 0; i < job_count; i++)
        FT_EACH (ring, jobs[i].rings)
            if (ft_has_stream(*ring, stream)) return true;
    return false;
}

/* Channels take about equal shares of a tensor, in messages of about one length. */
bool ft_lacks_channel(const ft_recording *r, const ft_stepped_job *job, const ft_stepped_job *jobs, size_t job_count) {
    const ft_recorded_stream *own = &r->streams.at[job->group->streams[0]];
    for (uint32_t i = 0; i < r->streams.count && own->is_rdma; i++) {
        const ft_recorded_stream *s = &r->streams.at[i];
        const bool is_alike = s->is_rdma && 2 * s->bytes >= own->bytes &&
                              ft_near((double)s->longest_message, (double)own->longest_message, 0.25);
        if (is_alike && ft_has_worker(job->group, s->src) && ft_has_worker(job->group, s->dst) &&
            !was_read(i, jobs, job_count))
            return true;
    }
    return false;
}
