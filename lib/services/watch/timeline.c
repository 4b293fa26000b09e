/* Each analysis lists the same steps and phases again, with slightly different boundaries. A track remembers up to
 * what time it has been reported, and only a step or phase that lies mostly after that time is new. */
#include "services/watch/state.h"

#include "base/stats.h"

/* A step's own pause and then the shortest silence that analysis calls idle. */
static const double IDLE_PERIODS = 2.5;

static int64_t idle_after_ns(const ft_track *t) { return ft_later(ft_periods_ns(t, IDLE_PERIODS), FT_NS_PER_S); }

static void enter_phase(ft_watch_state *s, ft_track *t, const ft_phase *phase, int64_t start_ns) {
    const ft_phase_kind previous = t->phase;
    if (phase->phase == previous) return;
    t->phase = phase->phase;
    t->phase_since_ns = ft_later(start_ns, t->phase_since_ns);
    ft_emit_phase(s, t, previous, phase);
}

/* The last step may still grow. It is complete once it has the usual bytes and a pause follows, or once the job is
 * idle. */
static bool is_complete(const ft_watch_state *s, const ft_track *t, const ft_job *job, size_t index) {
    const ft_step *step = ft_job_step(job, index);
    const int64_t since_ns = s->now_ns - ft_time_of(s, step->end_s);
    if (s->finishing || since_ns > idle_after_ns(t)) return true;
    if (index + 1 < job->step_count) return since_ns > 0;
    return ft_near(step->bytes, job->step_bytes.value, 0.001) &&
           since_ns > ft_later(ft_periods_ns(t, 0.05), FT_NS_PER_S / 4);
}

static void report_step(ft_watch_state *s, ft_track *t, const ft_step *step) {
    const int64_t start_ns = ft_later(ft_time_of(s, step->start_s), t->steps_reported_ns),
                  end_ns = ft_time_of(s, step->end_s);
    enter_phase(s, t, &(ft_phase){.phase = FT_PHASE_TRAIN, .support.evidence = "steps"},
                ft_earlier(ft_later(start_ns, t->reported_ns), end_ns));
    t->steps[t->step_count++ % FT_RECENT_STEPS] = (ft_time_span){start_ns, end_ns};
    if (t->alike_steps++) ft_note_step_time(t, *ft_recent_step(t, 0)); /* the start of the first is a guess */
    t->steps_reported_ns = end_ns;
    t->reported_ns = ft_later(t->reported_ns, end_ns);
    ft_emit_step(s, t, step->bytes);
}

/* Reports a phase other than training, which is reported with its steps. A phase before the window's first step is a
 * start-up only if no step has been reported. */
static void report_break(ft_watch_state *s, ft_track *t, const ft_job *job, const ft_phase *phase) {
    const int64_t start_ns = ft_time_of(s, phase->start_s), end_ns = ft_time_of(s, phase->end_s);
    if (phase->phase == FT_PHASE_TRAIN || phase->phase == FT_PHASE_UNKNOWN) return;
    if (t->step_count && phase->start_s < ft_job_step(job, 0)->start_s) return;
    const bool goes_on = phase->phase == t->phase;
    if (!goes_on && end_ns - t->reported_ns < ft_earlier((end_ns - start_ns) / 2, idle_after_ns(t))) return;
    enter_phase(s, t, phase, ft_later(start_ns, t->reported_ns));
    t->reported_ns = ft_later(t->reported_ns, end_ns);
}

static void report_new(ft_watch_state *s, ft_track *t, const ft_job *job) {
    size_t next_phase = 0;
    const ft_phase *phase;
    for (size_t i = 0; i < job->step_count; i++) {
        const ft_step *step = ft_job_step(job, i);
        if (ft_time_of(s, (step->start_s + step->end_s) / 2) <= t->steps_reported_ns) continue;
        if (!is_complete(s, t, job, i)) return;
        while ((phase = ft_job_phase(job, next_phase)) && phase->start_s < step->end_s) {
            report_break(s, t, job, phase);
            next_phase++;
        }
        report_step(s, t, step);
    }
    /* What follows the last step could still turn out to be the next one. */
    for (; (phase = ft_job_phase(job, next_phase)); next_phase++)
        if (s->finishing || s->now_ns - ft_time_of(s, phase->start_s) > idle_after_ns(t))
            report_break(s, t, job, phase);
}

void ft_report_timeline(ft_watch_state *s, ft_track *t, const ft_job *job) {
    if (job) report_new(s, t, job);
    if (!t->step_count || s->finishing || s->now_ns - t->active_ns <= idle_after_ns(t)) return;
    enter_phase(s, t, &(ft_phase){.phase = FT_PHASE_IDLE, .support.evidence = "the hosts have fallen silent"},
                ft_later(t->active_ns, t->reported_ns));
}
