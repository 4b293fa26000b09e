/* Finds where steps begin. They were cut at their longest pause, which need not be the one before the forward pass. */
#include "analysis/study.h"

/* A pause of this many periods holds something other than the step. */
static const double BREAK_PERIODS = 1.2;

/* A job takes its breaks between steps. So if more breaks lie inside the steps than between them, the steps really
 * begin at those breaks. Returns the link's bytes from a cut to that place, or 0. */
static double offset_of_breaks(const ft_study *study, const ft_link *link, double link_bytes) {
    const ft_cadence *cadence = &study->explanation.cadence;
    FT_LIST(double) offsets = {0};
    size_t between = 0;
    FT_EACH (step, cadence->steps) {
        between += step > cadence->steps.at && step->start_s > step[-1].end_s;
        if (ft_step_time(step) < (0.8 + BREAK_PERIODS) * cadence->period_s) continue;
        const ft_link_transfers part = ft_step_transfers(step, link);
        for (size_t i = 1; i < part.count; i++)
            if (part.at[i].start_s - part.at[i - 1].end_s > BREAK_PERIODS * cadence->period_s)
                FT_PUSH(study->scratch, offsets, ft_link_bytes(link, ft_step_from(step), part.at[i].start_s));
    }
    /* A capture that holds a whole number of steps, and ends at one of their pauses, is probably a whole run. It then
     * ends at a step boundary. */
    const ft_step_span *last = &cadence->steps.at[cadence->steps.count - 1];
    const double head = ft_link_bytes(link, -INFINITY, ft_step_from(cadence->steps.at)),
                 tail = ft_link_bytes(link, last->until_s, INFINITY);
    if (!offsets.count && !between && tail > 0 && tail < link_bytes && ft_near(head + tail, link_bytes, 0.0005))
        return tail;
    const double usual = ft_mode(offsets.at, offsets.count);
    size_t alike = 0;
    FT_EACH (offset, offsets) alike += fabs(*offset - usual) < 0.002 * link_bytes;
    return alike > between && 2 * alike > offsets.count ? usual : 0;
}

/* A step begins when `edge` has carried `offset` bytes since a cut. Without an edge, the cuts are right. */
typedef struct {
    const ft_edge *edge;
    double offset;
} beginning;

static beginning unless_at_the_cut(const ft_edge *edge, double offset, double slack) {
    return (beginning){offset > slack && offset < edge->bytes - slack ? edge : NULL, offset};
}

static beginning beginning_of(const ft_study *study, uint32_t axis) {
    const ft_explanation *e = &study->explanation;
    const ft_fit *fit = study->best->fits[axis];
    const ft_mixture *m = &fit->traffic->mixture;
    const double slack = fit->traffic->profile.slack;
    if (m->lead && fit->layout.starts_step && !m->sample)
        return unless_at_the_cut(m->lead, fmod(fit->layout.begins_at + m->lead->bytes, m->lead->bytes), slack);
    /* On two rings, the forward pass is the gathers that are sent while the reductions pause. */
    if (m->share[FT_PATTERN_REVERSE_RING] > 0 && m->lead && m->back && fit->layout.gathers_in_backward &&
        fit->traffic->repeats == 1)
        return (beginning){m->back, ft_bytes_before_silence(m->back->link, m->lead->link, e->traffic.sample)};
    /* The lead link may miss a broadcast of buffers, which is all that comes before the forward pass. */
    const ft_edge *edge = ft_heaviest_edge(m->lead ? ft_main_group(e->grid.axes[axis])->edges : e->rails.at[0].edges);
    return unless_at_the_cut(edge, offset_of_breaks(study, edge->link, edge->bytes), slack);
}

void ft_study_steps(ft_study *study) {
    const ft_explanation *e = &study->explanation;
    const void *mark = study->scratch->last;
    ft_step_spans steps = e->cadence.steps;
    uint32_t axis = ft_axis_in(study->best, FT_ROLE_PIPELINE);
    if (axis == FT_NONE) axis = ft_axis_in(study->best, FT_ROLE_SHARD);
    if (axis == FT_NONE) axis = (uint32_t)study->best->main_axis;
    if (study->job.workload == FT_WORKLOAD_TRAINING && e->cadence.tolerance <= 0.01) {
        const beginning at = beginning_of(study, axis);
        if (at.edge)
            steps = ft_realign(&e->cadence, study->found.links, at.edge->link, at.offset, at.edge->bytes, study->arena,
                               study->scratch);
    }
    study->spans = (ft_step_spans){FT_COPY(study->arena, steps.at, steps.count), steps.count};
    ft_arena_release(study->scratch, mark);
}
