/* The rails of one job share their delays: a step that runs late does so on every rail. Independent jobs drift apart by
 * their own jitter. */
#include "analysis/jobs/lock.h"

/* Rails differ by at most this share of the steps' own scatter. Independent jobs differ by more than the whole scatter.
 */
static const double LOCKED = 0.3;

/* Steps that end within this share of the period end at the same moment. */
static const double SAME_MOMENT = 0.002;

/* Both are shares of the period. Steps that scatter by less than SHAPED are timed by a shaper, not by computation. Each
 * rail then has its own shaper, and may lag the others by SHAPER_LAG. */
static const double SHAPED = 0.0002, SHAPER_LAG = 0.02;

/* Each channel goes to one rail, so one rail may carry twice what another does. */
static const double SAME_LOAD = 0.55;

/* When there are more similar candidates than a node has NICs, they cannot all be rails, and some pairs look
 * synchronised by chance. The probability that any pair does is held to this. */
static const double FALSE_ALARM = 0.001;

ft_rail ft_rail_of(ft_candidate *job) {
    ft_rail rail = {job, ft_heaviest_link(job->links), ft_view_bytes(job->links), .span_s = {INFINITY, -INFINITY}};
    const ft_step_spans steps = job->cadence.steps;
    if (steps.count) rail.heaviest_step_bytes = ft_step_bytes(&steps.at[steps.count / 2], rail.heaviest);
    FT_EACH (link, job->links) {
        const ft_link_transfers data = (*link)->data;
        if (!data.count) continue;
        rail.span_s.low = fmin(rail.span_s.low, data.at[0].start_s);
        rail.span_s.high = fmax(rail.span_s.high, data.at[data.count - 1].end_s);
    }
    return rail;
}

/* The share of the usual scatter by which rails may differ, such that false alarms stay rare among so many jobs. Two
 * independent steps differ by less than a share s with probability 0.4 s. Half of n steps do so with a probability
 * below 2^n (0.4 s)^(n/2). */
static double allowed_slip(double jobs, double steps) {
    return fmin(LOCKED, pow(FALSE_ALARM / (jobs * jobs / 2), 2 / steps) / 4 / 0.4);
}

/* The first half of the longest pause that begins in [from_s, to_s), or `otherwise`. */
static ft_range longest_quiet(ft_intervals busy, double from_s, double to_s, ft_range otherwise) {
    double longest_s = 0;
    for (size_t i = FT_FIRST_AT_LEAST(busy.at, busy.count, high, from_s); i + 1 < busy.count && busy.at[i].high < to_s;
         i++) {
        const double pause_s = busy.at[i + 1].low - busy.at[i].high;
        if (pause_s > longest_s)
            longest_s = pause_s, otherwise = (ft_range){busy.at[i].high, busy.at[i].high + pause_s / 2};
    }
    return otherwise;
}

/* For each step, a time when all the job's links are quiet. If the steps were cut on a subset of the links, the others
 * may be busy at the boundary, and the step's longest pause is used instead. */
static ft_range *quiet_times(const ft_candidate *job, const double *cuts_s, ft_arena *scratch) {
    const ft_step_spans steps = job->cadence.steps;
    ft_range *quiet_s = FT_ROOM(scratch, ft_range, steps.count);
    for (size_t i = 0; i < steps.count; i++) quiet_s[i] = (ft_range){steps.at[i].end_s, cuts_s[i + 1]};
    const ft_range *middle = &quiet_s[steps.count / 2];
    if (job->cadence.by_time || ft_view_last_byte(job->links, middle->high) <= (middle->low + middle->high) / 2)
        return quiet_s;
    const void *mark = scratch->last;
    const ft_intervals busy = ft_busy_intervals(job->links, cuts_s[0], INFINITY, 0, scratch);
    for (size_t i = 0; i < steps.count; i++) quiet_s[i] = longest_quiet(busy, cuts_s[i], cuts_s[i + 1], quiet_s[i]);
    ft_arena_release(scratch, mark);
    return quiet_s;
}

ft_lock ft_lock_of(const ft_rail *leader, ft_arena *scratch) {
    const ft_step_spans steps = leader->job->cadence.steps;
    const double period_s = leader->job->cadence.period_s, similar = (double)leader->similar;
    double *cuts_s = FT_ROOM(scratch, double, steps.count + 1), *scatter_s = FT_ROOM(scratch, double, steps.count);
    for (size_t i = 0; i < steps.count; i++) {
        const ft_step_span *step = &steps.at[i];
        cuts_s[i] = (step->start_s + step->active_s) / 2;
        cuts_s[i + 1] = step->until_s + (step->active_s - step->start_s) / 2;
        scatter_s[i] = fabs(ft_step_time(step) - period_s);
    }
    const double usual_s = ft_median(scatter_s, steps.count);
    ft_lock lock = {leader,
                    cuts_s,
                    quiet_times(leader->job, cuts_s, scratch),
                    .slip_s = LOCKED * usual_s,
                    .offset_s = INFINITY,
                    .moment_s = SAME_MOMENT * period_s};
    if (leader->similar > FT_USUAL_RAILS) {
        lock.slip_s = allowed_slip(similar, (double)steps.count) * usual_s;
        lock.offset_s = fmax(SAME_MOMENT, 1 / similar) * period_s;
        lock.moment_s = fmin(lock.moment_s, lock.slip_s + 1e-9);
    } else if (usual_s < SHAPED * period_s) {
        lock.shaper_lag_s = SHAPER_LAG * period_s;
    }
    return lock;
}

/* How much later than the leader the links fall silent in a step. A rail's own steps may have been cut at another place
 * in the cycle, so they are not used. */
static double offset_at(const ft_lock *l, ft_view links, size_t step) {
    const ft_range quiet_s = l->quiet_s[step];
    return fmax(ft_view_last_byte(links, quiet_s.high) - quiet_s.low, -l->leader->job->cadence.period_s);
}

/* The heaviest link is tried first, because it often settles the question alone. */
static bool ends_apart(const ft_lock *l, const ft_rail *other, size_t step) {
    return offset_at(l, (ft_view){(const ft_link *[]){other->heaviest}, 1}, step) > l->offset_s ||
           fabs(offset_at(l, other->job->links, step)) > l->offset_s;
}

/* Links that are still busy in the middle of the leader's pause always seem to be late by half that pause. Such a
 * constant offset is no sign of lockstep. Steps that were cut by time have no pauses, and are exempt. */
static bool sends_through_pause(const ft_lock *l, double offset_s, size_t step) {
    return !l->leader->job->cadence.by_time && offset_s >= 0.9 * (l->quiet_s[step].high - l->quiet_s[step].low);
}

static bool steps_in_lock(const ft_lock *l, const ft_rail *other, ft_arena *scratch) {
    const size_t count = l->leader->job->cadence.steps.count;
    if (ends_apart(l, other, count / 3) && ends_apart(l, other, 2 * count / 3)) return false;
    const double needed = 0.6 * (double)ft_max(count, other->job->cadence.steps.count);
    double *slips_s = FT_ROOM(scratch, double, count), last_s = 0;
    size_t whole = count, far = 0, together = 0, lagging = 0;
    for (size_t i = 0; i < count; i++) {
        whole -= !ft_near(ft_link_bytes(other->heaviest, l->cuts_s[i], l->cuts_s[i + 1]), other->heaviest_step_bytes,
                          4 * other->job->cadence.tolerance);
        const double offset_s = offset_at(l, other->job->links, i);
        const bool paused = !sends_through_pause(l, offset_s, i);
        slips_s[i] = paused ? fabs(offset_s - last_s) : l->leader->job->cadence.period_s;
        last_s = offset_s;
        together += paused && fabs(offset_s) < l->moment_s;
        lagging += fabs(offset_s) >= l->shaper_lag_s;
        far += fabs(offset_s) > l->offset_s;
        if ((double)whole < needed || 4 * far > count) return false;
    }
    /* Steps too regular to have delays must coincide. Under a shaper they must begin together, coincide once, and stay
     * close. */
    if (ft_median(slips_s, count) < l->slip_s || 4 * together >= 3 * count) return true;
    return fabs(other->span_s.low - l->leader->span_s.low) < l->moment_s && together && 4 * lagging <= count;
}

/* A shaper leaves pauses so faint that a rail's own steps can be wrong or missing, but the rail still falls silent when
 * the leader does. It must do so well inside the pause, so that traffic that never stops does not pass. */
static bool pauses_with_leader(const ft_lock *l, const ft_rail *other) {
    const size_t count = l->leader->job->cadence.steps.count;
    double last_s = 0;
    for (size_t i = 0, missed = 0; i < count; i++) {
        const double offset_s = offset_at(l, other->job->links, i), half_s = l->quiet_s[i].high - l->quiet_s[i].low;
        missed += fabs(offset_s) > l->moment_s || offset_s >= half_s / 2 || fabs(offset_s - last_s) > half_s / 2;
        if (4 * missed > count) return false;
        last_s = offset_s;
    }
    return true;
}

/* A large start-up broadcast uses every rail, even where the steps are small enough for one. */
static bool shares_start_up(const ft_rail *leader, const ft_rail *other) {
    const double skew_s = (other->span_s.high - other->span_s.low) / 10;
    if (other->span_s.high > leader->job->cadence.steps.at[0].end_s ||
        fabs(other->span_s.low - leader->span_s.low) > skew_s)
        return false;
    double meanwhile = 0;
    FT_EACH (link, leader->job->links) meanwhile += ft_link_bytes(*link, -INFINITY, other->span_s.high + skew_s);
    return ft_near(meanwhile, other->bytes, SAME_LOAD);
}

static double bytes_in_steps(const ft_rail *rail, ft_step_spans steps) {
    double bytes = 0;
    FT_EACH (link, rail->job->links)
        bytes += ft_link_bytes(*link, steps.at[0].start_s, steps.at[steps.count - 1].until_s);
    return bytes;
}

static bool has_like_load(const ft_rail *leader, const ft_rail *other) {
    const ft_step_spans steps = leader->job->cadence.steps;
    return ft_near(bytes_in_steps(leader, steps), bytes_in_steps(other, steps), SAME_LOAD);
}

bool ft_is_in_lock(const ft_lock *lock, const ft_rail *other, ft_arena *scratch) {
    const ft_rail *leader = lock->leader;
    const ft_cadence *ours = &leader->job->cadence, *theirs = &other->job->cadence;
    if (!theirs->steps.count && shares_start_up(leader, other)) return true;
    if (!theirs->steps.count || !ft_near(ours->period_s, theirs->period_s, FT_SAME_PERIOD))
        return ft_max(leader->similar, other->similar) <= FT_USUAL_RAILS && pauses_with_leader(lock, other) &&
               has_like_load(leader, other);
    const void *mark = scratch->last;
    const bool synchronised = steps_in_lock(lock, other, scratch);
    ft_arena_release(scratch, mark);
    return synchronised && has_like_load(leader, other);
}
