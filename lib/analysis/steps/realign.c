/* The longest pause is not always where a step begins. Once the structure of a job says where, the cuts are moved. */
#include "analysis/steps/cadence.h"

/* The start of the transfer that follows `position` of the link's bytes. INFINITY at the link's end, and NAN if no
 * transfer starts there. */
static double start_at(const ft_link *link, double position, double slack) {
    const size_t i = ft_index_at_bytes(link, 0, link->data.count, position - slack);
    const double found = ft_bytes_before(link, i);
    if (found < position - slack || found > position + slack) return NAN;
    return i < link->data.count ? link->data.at[i].start_s : INFINITY;
}

static double bytes_before(const ft_link *link, double at_s) {
    return ft_bytes_before(link, 0) + ft_link_bytes(link, -INFINITY, at_s);
}

/* Links do not begin a step at the same moment. Returns when the view resumed, if it did so after a pause just before
 * `at_s`, and otherwise `at_s`. */
static double onset(ft_view view, double at_s, double period_s, ft_arena *scratch) {
    const double pause_s = 0.03 * period_s;
    const void *mark = scratch->last;
    const ft_intervals busy = ft_busy_intervals(view, at_s - 2 * pause_s, at_s, pause_s, scratch);
    const double first_s = busy.count ? busy.at[busy.count - 1].low : at_s;
    ft_arena_release(scratch, mark);
    return first_s > at_s - pause_s && ft_view_last_byte(view, first_s) < first_s - pause_s ? first_s : at_s;
}

ft_step_spans ft_realign(const ft_cadence *cadence, ft_view view, const ft_link *link, double offset, double link_bytes,
                         ft_arena *arena, ft_arena *scratch) {
    ft_step_spans steps = {0};
    double slack = 0.002 * link_bytes, done = -INFINITY, *bytes = FT_NEW(scratch, double, cadence->steps.count);
    for (size_t i = 0; i < cadence->steps.count; i++) bytes[i] = cadence->steps.at[i].bytes;
    double usual = ft_median(bytes, cadence->steps.count);

    /* Each old step overlaps two new ones. A new one is kept if it holds the bytes of a whole step. */
    FT_EACH (old, cadence->steps) {
        for (int later = 0; later < 2; later++) {
            double from = bytes_before(link, ft_step_from(old)) + offset + (later - 1) * link_bytes;
            ft_step_span step = {.active_s = start_at(link, from, slack)};
            double next_s = start_at(link, from + link_bytes, slack);
            if (from < done - slack || !isfinite(step.active_s) || isnan(next_s)) continue;
            next_s = fmin(next_s, fmax(old->until_s, step.active_s) + 2 * cadence->period_s);
            step.active_s = onset(view, step.active_s, cadence->period_s, scratch);
            next_s = onset(view, next_s, cadence->period_s, scratch);
            step.start_s = ft_view_last_byte(view, step.active_s);
            step.end_s = ft_view_last_byte(view, next_s);
            step.until_s = nextafter(step.end_s, INFINITY);
            FT_EACH (other, view) step.bytes += ft_link_bytes(*other, step.active_s, step.until_s);
            if (!ft_near(step.bytes, usual, 0.5)) continue;
            FT_PUSH(arena, steps, step);
            done = from + link_bytes;
        }
    }
    if (steps.count + 1 < cadence->steps.count || steps.count < FT_MIN_STEPS) return cadence->steps;
    ft_trim_breaks(steps, scratch);
    /* If the old boundaries lay at varying places in the link's bytes, the new ones do too, and no pause anchors them.
     * Their times then scatter more, and the old ones are kept. */
    const double allowed_s = 2 * ft_step_scatter(cadence->steps, scratch) + 0.05 * cadence->period_s;
    return ft_step_scatter(steps, scratch) > allowed_s ? cadence->steps : steps;
}
