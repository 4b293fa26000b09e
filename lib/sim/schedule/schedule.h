/* The closed loop: a task starts when all its dependencies have ended, so a delay pushes back the tasks that depend on
 * it and no others.
 *
 * The schedule knows only the dependencies. The caller's `perform` decides how long a task takes. It sees the tasks in
 * order of time, so it can queue them on ports (port.h) or pass them through a shaper. Computing is not a task: it is
 * the `lag_ns` of an ft_moment. */
#ifndef FT_SIM_SCHEDULE_SCHEDULE_H
#define FT_SIM_SCHEDULE_SCHEDULE_H

#include "base/clock.h"
#include "base/map.h"
#include "sim/schedule/event_queue.h"

/* A time that may not be known yet: `lag_ns` after a task ends or, for the task FT_NONE, after time 0. */
typedef struct {
    int64_t lag_ns;
    uint32_t task;
} ft_moment;

/* A clock that ticks at `first_ns` and then once in each period. */
typedef struct {
    int64_t first_ns, period_ns;
} ft_ticks;

/* A zeroed struct is an empty schedule. */
typedef struct {
    struct ft_task *tasks;
    struct ft_wait *waits;
    size_t task_count, task_capacity, wait_count, wait_capacity;
    ft_event_queue ready;
    ft_ticks ticks;     /* for ft_schedule_next_tick() */
    bool out_of_memory; /* stays set, so that a caller adds many tasks and checks once, at ft_schedule_run() */
} ft_schedule;

static inline int64_t ft_later(int64_t a_ns, int64_t b_ns) { return a_ns > b_ns ? a_ns : b_ns; }

static inline int64_t ft_after(int64_t time_ns, int64_t lag_ns) {
    return time_ns + lag_ns < FT_END_OF_TIME_NS ? time_ns + lag_ns : FT_END_OF_TIME_NS;
}

static inline ft_moment ft_moment_at(int64_t time_ns) { return (ft_moment){time_ns, FT_NONE}; }
static inline ft_moment ft_moment_plus(ft_moment m, int64_t ns) { return (ft_moment){ft_after(m.lag_ns, ns), m.task}; }

/* Adds a task that waits for `count` moments, and gives the moment at which it ends. A task can name only earlier ones,
 * so there is never a deadlock. `tag` comes back to `perform`; a task tagged FT_NONE takes no time. */
ft_moment ft_schedule_add(ft_schedule *schedule, uint32_t tag, const ft_moment *after, size_t count);

/* Whichever of the two turns out to be later. */
ft_moment ft_schedule_latest(ft_schedule *schedule, ft_moment a, ft_moment b);

/* The first of the schedule's ticks that is not before the moment. */
ft_moment ft_schedule_next_tick(ft_schedule *schedule, ft_moment moment);

/* Does the task, which is ready at `ready_ns`, and returns when it ends. It must not add tasks. */
typedef int64_t ft_perform(void *context, uint32_t tag, int64_t ready_ns);

/* Performs every task, by the time at which it is ready and then in the order of adding. False when memory ran out. */
bool ft_schedule_run(ft_schedule *schedule, ft_perform *perform, void *context);

/* The same in steps, for a caller that learns only later when a task ends: begin, then take the tasks one by one, and
 * end each at any time after taking it. Check `out_of_memory` afterwards. */
typedef struct {
    int64_t ready_ns;
    uint32_t task, tag;
} ft_turn;

void ft_schedule_begin(ft_schedule *schedule);
/* False if no task is ready by `until_ns`. */
bool ft_schedule_take(ft_schedule *schedule, int64_t until_ns, ft_turn *turn);
void ft_schedule_end(ft_schedule *schedule, uint32_t task, int64_t end_ns);

/* The time of a moment whose task has been performed. */
int64_t ft_schedule_time(const ft_schedule *schedule, ft_moment moment);

/* Forgets the tasks and keeps the memory. To run a long job piece by piece, first turn the moments that carry over into
 * times. */
void ft_schedule_reset(ft_schedule *schedule);
void ft_schedule_clear(ft_schedule *schedule);

#endif
