/* Matches the jobs of an analysis to the tracks. A job matches if it has mostly the same hosts, and either overlaps
 * the reported steps or moves the same bytes in a step. */
#include "services/watch/state.h"

#include "base/stats.h"

#include <stdlib.h>
#include <string.h>

/* Both lists are in the order of a finished trace's hosts. */
size_t ft_shared_hosts(const ft_track *t, const char *const *hosts, size_t count) {
    if (!count || !t->host_count || strverscmp(t->hosts[0], hosts[count - 1]) > 0 ||
        strverscmp(hosts[0], t->hosts[t->host_count - 1]) > 0)
        return 0;
    size_t shared = 0;
    for (size_t i = 0, k = 0; i < t->host_count && k < count;) {
        const int order = strverscmp(t->hosts[i], hosts[k]);
        shared += order == 0;
        i += order <= 0;
        k += order >= 0;
    }
    return shared;
}

/* How well a job matches a track, or 0 if it cannot be the same job. */
static double likeness(const ft_watch_state *s, const ft_track *t, const ft_job *job) {
    const size_t shared = ft_shared_hosts(t, job->hosts, job->host_count);
    if (2 * shared <= ft_min(t->host_count, job->host_count)) return 0;
    const double by_hosts = (double)shared / (double)(t->host_count + job->host_count - shared);
    if (!job->step_count) return by_hosts;
    const ft_step *first = ft_job_step(job, 0), *last = ft_job_step(job, job->step_count - 1);
    const int64_t known_until_ns = t->step_count ? ft_recent_step(t, 0)->end_ns : t->active_ns;
    const bool overlaps =
        ft_time_of(s, (first->start_s + first->end_s) / 2) < known_until_ns && ft_time_of(s, last->end_s) > t->first_ns;
    const bool same_work = by_hosts == 1 && ft_near(job->step_bytes.value, t->signature.step_bytes, FT_SAME_STEP);
    return overlaps || same_work || !t->step_count ? by_hosts + overlaps + same_work : 0;
}

ft_status ft_match_jobs(ft_watch_state *s, const ft_analysis *analysis, ft_error *err) {
    const size_t known = s->track_count, job_count = ft_analysis_job_count(analysis);
    bool *placed = calloc(job_count + 1, sizeof *placed);
    if (!placed) return ft_out_of_memory(err);
    /* The best matches go first, so that a heavier job does not take the track of one that fits it better. */
    for (int least = 2; least >= 0; least--) {
        for (size_t j = 0; j < job_count; j++) {
            const ft_job *job = ft_analysis_job(analysis, j);
            ft_track *best = NULL;
            double best_likeness = least;
            for (size_t i = 0; i < known && !placed[j]; i++) {
                const double found = s->tracks[i]->current ? 0 : likeness(s, s->tracks[i], job);
                if (found > best_likeness) best = s->tracks[i], best_likeness = found;
            }
            if (best) best->current = job, placed[j] = true;
        }
    }
    bool room = true;
    for (size_t j = 0; j < job_count && s->track_count < FT_MAX_TRACKS && room; j++) {
        if (placed[j]) continue;
        ft_track *t = calloc(1, sizeof *t);
        room = t != NULL;
        if (t) (s->tracks[s->track_count++] = t)->current = ft_analysis_job(analysis, j);
    }
    free(placed);
    return room ? FT_OK : ft_out_of_memory(err);
}
