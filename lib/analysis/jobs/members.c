#include "analysis/jobs/members.h"

enum { PHASE_BINS = 32, MAX_STEPS_FOLDED = 256 };

/* Whether the link carries the same bytes in each step, more exactly than a steady rate would. The steps are shifted
 * later by `shift` of their length. */
static bool is_metered(const ft_link *link, ft_step_spans steps, double shift) {
    double bytes[MAX_STEPS_FOLDED], times_s[MAX_STEPS_FOLDED];
    size_t count = 0, near = 0;
    for (size_t i = 0; i < steps.count; i += steps.count / MAX_STEPS_FOLDED + 1, count++) {
        const ft_step_span *step = &steps.at[i];
        times_s[count] = ft_step_time(step);
        const double late_s = shift * times_s[count];
        bytes[count] = ft_link_next_bytes(link, ft_step_from(step) + late_s, step->until_s + late_s, &near);
    }
    double alike = ft_likeness(ft_quantile(bytes, count, 0.25), ft_quantile(bytes, count, 0.75));

    return bytes[count / 2] > 0 &&
           alike > fmax(0.9, ft_likeness(ft_quantile(times_s, count, 0.25), ft_quantile(times_s, count, 0.75)));
}

/* A link follows the steps if it carries the same bytes in each, or if it is always quiet in the same part of the step.
 * That part is chosen on even steps and tested on odd ones, so that chance does not pass. */
bool ft_keeps_step(const ft_link *link, ft_step_spans steps) {
    /* Traffic right at a boundary, such as a broadcast of buffers, falls on either side of it. So shifted steps are
     * tried too. */
    if (is_metered(link, steps, 0) || is_metered(link, steps, 0.25)) return true;
    double folded[2][PHASE_BINS] = {0}, total[2] = {0}, in_pause = 0, paused_s = 0, all_s = 0;
    size_t apart = (steps.count / MAX_STEPS_FOLDED) | 1, used = 0, seen = 0, near = 0;
    for (size_t i = 0; i < steps.count; i += apart, seen++) {
        const ft_step_span *step = &steps.at[i];
        double width_s = (step->until_s - step->start_s) / PHASE_BINS, before = total[i % 2];
        const bool silent = ft_link_next_bytes(link, step->start_s, step->start_s + PHASE_BINS * width_s, &near) == 0;
        for (int bin = 0; bin < PHASE_BINS && !silent; bin++) {
            double bytes =
                ft_link_next_bytes(link, step->start_s + bin * width_s, step->start_s + (bin + 1) * width_s, &near);
            folded[i % 2][bin] += bytes;
            total[i % 2] += bytes;
        }
        used += total[i % 2] > before;
        in_pause += ft_link_next_bytes(link, ft_step_from(step), step->active_s, &near);
        paused_s += step->active_s - step->start_s;
        all_s += ft_step_time(step);
    }
    if (used < 2) return false;
    if (in_pause / (total[0] + total[1]) < 0.1 * paused_s / all_s) return true;
    if (4 * used < 3 * seen) return false;
    double least = INFINITY, tested = 0;
    for (size_t first = 0; first < PHASE_BINS; first++) {
        double sums[2] = {0};
        for (size_t bin = first; bin < first + PHASE_BINS / 4; bin++)
            for (size_t half = 0; half < 2; half++) sums[half] += folded[half][bin % PHASE_BINS] / total[half];
        if (sums[0] < least) least = sums[0], tested = sums[1];
    }
    return least + tested < 0.1;
}

typedef struct {
    ft_view component;
    const ft_cadence *cadence;
    bool exact;  /* the steps are exact in the sum of all these links */
    bool *keeps; /* by link */
} membership;

/* If the sum of all links repeats exactly, any link that adds more than the tolerance to some step is a part of that
 * sum, however seldom it sends. */
static bool is_counted_in(const ft_link *link, const ft_cadence *cadence) {
    double within = 0, most = 0;
    size_t near = 0;
    FT_EACH (step, cadence->steps) {
        const double bytes = ft_next_step_bytes(step, link, &near);
        within += bytes, most = fmax(most, bytes);
    }
    return within > link->bytes / 2 && most > 0.03 * cadence->step_bytes;
}

static void test_link(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const membership *r = context;
    const ft_link *link = r->component.at[index];
    r->keeps[index] =
        r->cadence->by_time || ft_keeps_step(link, r->cadence->steps) || (r->exact && is_counted_in(link, r->cadence));
}

ft_view ft_links_in_step(ft_view component, const ft_link *seed, const ft_cadence *cadence, bool by_all,
                         const ft_worker *worker) {
    membership r = {component, cadence, by_all && cadence->tolerance < FT_EXACT,
                    FT_NEW(worker->scratch, bool, component.count)};
    ft_share_out(worker, test_link, &r, component.count,
                 component.count * ft_min(cadence->steps.count, MAX_STEPS_FOLDED));
    ft_view kept = {0};
    for (size_t i = 0; i < component.count; i++)
        if (r.keeps[i] || component.at[i] == seed) FT_PUSH(worker->arena, kept, component.at[i]);
    ft_views parts = ft_components(kept, worker->arena);
    FT_EACH (part, parts)
        if (ft_view_has(*part, seed)) kept = *part;
    return kept;
}

/* In enough random traffic, the bytes of some host or pair repeat roughly by chance. The other links then neither
 * follow the steps nor carry equal bytes in them. The lighter half of the steps may be evaluation, and is not compared.
 */
bool ft_holds_on_other_links(const ft_cadence *cadence, ft_view shown_by, ft_view in_step, ft_view component,
                             ft_arena *scratch) {
    if (!cadence->steps.count || cadence->tolerance <= 0.001 || cadence->by_time) return true;
    const ft_host_list hosts = ft_hosts_of(in_step, scratch);
    ft_view others = {0};
    double keeping = 0;
    FT_EACH (link, component) {
        if (ft_view_has(shown_by, *link) || ft_host_index(hosts, (*link)->src) == FT_NONE ||
            ft_host_index(hosts, (*link)->dst) == FT_NONE)
            continue;
        FT_PUSH(scratch, others, *link);
        if (ft_view_has(in_step, *link)) keeping += (*link)->bytes;
    }
    if (!others.count) return true;
    const size_t count = cadence->steps.count;
    double *bytes = ft_steps_bytes(cadence->steps, others, scratch);
    return keeping > ft_view_bytes(others) / 2 &&
           ft_likeness(ft_median(bytes, count), ft_quantile(bytes, count, 0.85)) > 0.9;
}

bool ft_is_stray(const ft_link *link, ft_step_spans steps) {
    double within = 0;
    size_t near = 0, used = 0;
    FT_EACH (step, steps) {
        const double bytes = ft_next_step_bytes(step, link, &near);
        within += bytes;
        used += bytes > 0;
    }
    const double during = ft_link_bytes(link, steps.at[0].start_s, steps.at[steps.count - 1].until_s);
    return used > 1 && within > 0.5 * during && within > FT_MIN_STEP_BYTES * (double)steps.count &&
           !ft_keeps_step(link, steps);
}
