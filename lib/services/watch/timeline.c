/* Each analysis lists again the steps and phases that the last one had, cut a little differently. A track remembers how
 * far it has been told, and only what lies mostly past that point is new. */
#include "services/watch/state.h"

#include "base/stats.h"

/* A step's own pause and then the shortest silence that analysis calls idle. */
static const double IDLE_PERIODS = 2.5;

static int64_t patience_ns(const ft_track *t) { return ft_later(ft_periods_ns(t, IDLE_PERIODS), FT_NS_PER_S); }

static void enter_phase(ft_watch_state *s, ft_track *t, const ft_phase *phase, int64_t start_ns) {
    const ft_phase_kind previous = t->phase;
    if (phase->phase == previous) return;
    t->phase = phase->phase;
    t->phase_since_ns = ft_later(start_ns, t->phase_since_ns);
    ft_tell_phase(s, t, previous, phase);
}

/* The last step may yet grow. It is whole once it has its bytes and a quiet follows, and else time must tell. */
static bool is_settled(const ft_watch_state *s, const ft_track *t, const ft_job *job, size_t index) {
    const ft_step *step = ft_job_step(job, index);
    const int64_t since_ns = s->now_ns - ft_time_of(s, step->end_s);
    if (s->finishing || since_ns > patience_ns(t)) return true;
    if (index + 1 < job->step_count) return since_ns > 0;
    return ft_near(step->bytes, job->step_bytes.value, 0.001) &&
           since_ns > ft_later(ft_periods_ns(t, 0.05), FT_NS_PER_S / 4);
}

static void tell_step(ft_watch_state *s, ft_track *t, const ft_step *step) {
    const int64_t start_ns = ft_later(ft_time_of(s, step->start_s), t->steps_told_ns),
                  end_ns = ft_time_of(s, step->end_s);
    enter_phase(s, t, &(ft_phase){.phase = FT_PHASE_TRAIN, .support.evidence = "steps"},
                ft_earlier(ft_later(start_ns, t->told_ns), end_ns));
    t->steps[t->step_count++ % FT_RECENT_STEPS] = (ft_time_span){start_ns, end_ns};
    t->alike_steps++;
    t->steps_told_ns = end_ns;
    t->told_ns = ft_later(t->told_ns, end_ns);
    ft_tell_step(s, t, step->bytes);
}

/* Training is told by its steps. What leads up to the window's first step is a start-up only the first time. */
static void tell_break(ft_watch_state *s, ft_track *t, const ft_job *job, const ft_phase *phase) {
    const int64_t start_ns = ft_time_of(s, phase->start_s), end_ns = ft_time_of(s, phase->end_s);
    if (phase->phase == FT_PHASE_TRAIN || phase->phase == FT_PHASE_UNKNOWN) return;
    if (t->step_count && phase->start_s < ft_job_step(job, 0)->start_s) return;
    const bool goes_on = phase->phase == t->phase;
    if (!goes_on && end_ns - t->told_ns < ft_earlier((end_ns - start_ns) / 2, patience_ns(t))) return;
    enter_phase(s, t, phase, ft_later(start_ns, t->told_ns));
    t->told_ns = ft_later(t->told_ns, end_ns);
}

static void tell_news(ft_watch_state *s, ft_track *t, const ft_job *job) {
    size_t next_phase = 0;
    const ft_phase *phase;
    for (size_t i = 0; i < job->step_count; i++) {
        const ft_step *step = ft_job_step(job, i);
        if (ft_time_of(s, (step->start_s + step->end_s) / 2) <= t->steps_told_ns) continue;
        if (!is_settled(s, t, job, i)) return;
        while ((phase = ft_job_phase(job, next_phase)) && phase->start_s < step->end_s) {
            tell_break(s, t, job, phase);
            next_phase++;
        }
        tell_step(s, t, step);
    }
    /* What follows the last step could still turn out to be the next one. */
    for (; (phase = ft_job_phase(job, next_phase)); next_phase++)
        if (s->finishing || s->now_ns - ft_time_of(s, phase->start_s) > patience_ns(t)) tell_break(s, t, job, phase);
}

void ft_tell_timeline(ft_watch_state *s, ft_track *t, const ft_job *job) {
    if (job) tell_news(s, t, job);
    if (!t->step_count || s->finishing || s->now_ns - t->active_ns <= patience_ns(t)) return;
    enter_phase(s, t, &(ft_phase){.phase = FT_PHASE_IDLE, .support.evidence = "the hosts have fallen silent"},
                ft_later(t->active_ns, t->told_ns));
}
