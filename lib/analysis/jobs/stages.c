/* Inference sends nothing back along its pipeline. Where the stages are tensor-parallel groups, each is a component of
 * its own, and the light one-way links between them are all that shows them to be one job. */
#include "analysis/jobs/discover.h"

#include "analysis/jobs/mutual.h"
#include "base/sets.h"

/* The ranks of a stage pass on equal activations. */
static const double SAME_BYTES = 0.1;

/* A link from `host` to a host of `to` that is busy while both stages are. */
static const ft_link *feed_of(const ft_candidate *from, uint32_t host, const ft_candidate *to) {
    FT_EACH (exit, from->exits)
        if ((*exit)->src == host && ft_host_index(to->hosts, (*exit)->dst) != FT_NONE &&
            ft_links_are_concurrent(*exit, ft_heaviest_link(from->links)) &&
            ft_links_are_concurrent(*exit, ft_heaviest_link(to->links)))
            return *exit;
    return NULL;
}

/* Whether each host of `from` sends as much to a host of its own in `to`. */
static bool feeds(const ft_candidate *from, const ft_candidate *to, ft_arena *scratch) {
    if (from->hosts.count != to->hosts.count) return false;
    ft_view found = {0};
    FT_EACH (host, from->hosts) {
        const ft_link *feed = feed_of(from, *host, to);
        if (!feed || (found.count && !ft_near(feed->bytes, found.at[0]->bytes, SAME_BYTES))) return false;
        FT_PUSH(scratch, found, feed);
    }
    return ft_hosts_of(found, scratch).count == 2 * found.count;
}

static void absorb(ft_candidate *job, const ft_candidate *stage, ft_arena *arena) {
    FT_EACH (link, stage->links) FT_PUSH(arena, job->links, *link);
    FT_EACH (link, stage->exits) FT_PUSH(arena, job->exits, *link);
}

/* Exits that lead from one stage to another become links of the job. */
static void take_in_feeds(ft_candidate *job, ft_arena *arena) {
    const ft_view exits = job->exits;
    job->hosts = ft_hosts_of(job->links, arena);
    job->exits = (ft_view){0};
    FT_EACH (link, exits) {
        ft_view *side = ft_host_index(job->hosts, (*link)->dst) == FT_NONE ? &job->exits : &job->links;
        FT_PUSH(arena, *side, *link);
    }
}

ft_candidates ft_join_stages(ft_candidates jobs, uint32_t host_count, ft_arena *arena, ft_arena *scratch) {
    const void *mark = scratch->last;
    const ft_candidate **owner = FT_NEW(scratch, const ft_candidate *, host_count);
    FT_EACH (job, jobs)
        for (size_t i = 0; i < job->hosts.count && !job->cadence.steps.count; i++) owner[job->hosts.at[i]] = job;
    const ft_sets pipelines = ft_sets_new(jobs.count, scratch);
    FT_EACH (job, jobs) {
        if (job->cadence.steps.count) continue;
        FT_EACH (exit, job->exits) {
            const ft_candidate *next = (*exit)->src == job->hosts.at[0] ? owner[(*exit)->dst] : NULL;
            if (next && feeds(job, next, scratch))
                ft_sets_join(pipelines, (uint32_t)(job - jobs.at), (uint32_t)(next - jobs.at));
        }
    }
    bool *grew = FT_NEW(scratch, bool, jobs.count);
    for (uint32_t i = 0; i < jobs.count; i++) {
        const uint32_t root = ft_sets_find(pipelines, i);
        if (root != i) absorb(&jobs.at[root], &jobs.at[i], arena), grew[root] = true;
    }
    ft_candidates joined = {0};
    for (uint32_t i = 0; i < jobs.count; i++) {
        if (grew[i]) take_in_feeds(&jobs.at[i], arena);
        if (ft_sets_find(pipelines, i) == i) FT_PUSH(arena, joined, jobs.at[i]);
    }
    ft_arena_release(scratch, mark);
    return joined;
}
