#include "sim/schedule/schedule.h"

#include "base/array.h"

#include <stdlib.h>

struct ft_task {
    int64_t time_ns; /* when it is ready, as far as is known; once performed, when it ended */
    uint32_t tag, unmet;
    uint32_t first_waiter; /* a list in `waits` */
};

/* The tag of a task that ends on the next tick. Like one tagged FT_NONE, it is not performed by the caller. */
static const uint32_t TICK = FT_NONE - 1;

struct ft_wait {
    int64_t lag_ns;
    uint32_t task, next;
};

ft_moment ft_schedule_add(ft_schedule *s, uint32_t tag, const ft_moment *after, size_t count) {
    if (s->task_count >= FT_NONE || s->wait_count + count >= FT_NONE ||
        !FT_RESERVE(s->tasks, s->task_capacity, s->task_count + 1) ||
        !FT_RESERVE(s->waits, s->wait_capacity, s->wait_count + count)) {
        s->out_of_memory = true;
        return ft_moment_at(0);
    }
    uint32_t id = (uint32_t)s->task_count++;
    struct ft_task task = {.tag = tag, .first_waiter = FT_NONE};
    for (const ft_moment *moment = after; moment < after + count; moment++) {
        if (moment->task == FT_NONE) {
            task.time_ns = ft_later(task.time_ns, moment->lag_ns);
            continue;
        }
        uint32_t *first = &s->tasks[moment->task].first_waiter;
        if (*first != FT_NONE && s->waits[*first].task == id) { /* the ranks of a collective mostly wait for one task */
            s->waits[*first].lag_ns = ft_later(s->waits[*first].lag_ns, moment->lag_ns);
            continue;
        }
        s->waits[s->wait_count] = (struct ft_wait){moment->lag_ns, id, *first};
        *first = (uint32_t)s->wait_count++;
        task.unmet++;
    }
    s->tasks[id] = task;
    return (ft_moment){0, id};
}

ft_moment ft_schedule_latest(ft_schedule *s, ft_moment a, ft_moment b) {
    if (a.task == b.task) return a.lag_ns > b.lag_ns ? a : b;
    if (b.task == FT_NONE && b.lag_ns == 0) return a;
    return ft_schedule_add(s, FT_NONE, (ft_moment[]){a, b}, 2);
}

static int64_t tick_at_or_after(ft_ticks ticks, int64_t time_ns) {
    const int64_t periods = (ft_later(0, time_ns - ticks.first_ns) + ticks.period_ns - 1) / ticks.period_ns;
    return ft_after(ticks.first_ns, periods * ticks.period_ns);
}

ft_moment ft_schedule_next_tick(ft_schedule *s, ft_moment moment) {
    if (moment.task == FT_NONE) return ft_moment_at(tick_at_or_after(s->ticks, moment.lag_ns));
    return ft_schedule_add(s, TICK, &moment, 1);
}

static void make_ready(ft_schedule *s, uint32_t id) {
    if (!ft_event_queue_push(&s->ready, s->tasks[id].time_ns, id)) s->out_of_memory = true;
}

void ft_schedule_begin(ft_schedule *s) {
    for (uint32_t id = 0; id < s->task_count; id++)
        if (s->tasks[id].unmet == 0) make_ready(s, id);
}

/* A task that takes no time ends at once, without passing through the event queue. Tasks that are still to be ended
 * form a list through `unmet`. */
void ft_schedule_end(ft_schedule *s, uint32_t task, int64_t end_ns) {
    s->tasks[task].time_ns = ft_later(s->tasks[task].time_ns, end_ns);
    s->tasks[task].unmet = FT_NONE;
    while (task != FT_NONE) {
        const struct ft_task *ended = &s->tasks[task];
        task = ended->unmet;
        for (uint32_t i = ended->first_waiter; i != FT_NONE; i = s->waits[i].next) {
            const uint32_t id = s->waits[i].task;
            struct ft_task *waiter = &s->tasks[id];
            waiter->time_ns = ft_later(waiter->time_ns, ft_after(ended->time_ns, s->waits[i].lag_ns));
            if (--waiter->unmet > 0) continue;
            if (waiter->tag == TICK) waiter->time_ns = tick_at_or_after(s->ticks, waiter->time_ns);
            if (waiter->tag == FT_NONE || waiter->tag == TICK) {
                waiter->unmet = task;
                task = id;
            } else {
                make_ready(s, id);
            }
        }
    }
}

bool ft_schedule_take(ft_schedule *s, int64_t until_ns, ft_turn *turn) {
    while (!s->out_of_memory && s->ready.count && s->ready.heap->time_ns <= until_ns) {
        uint32_t id = (uint32_t)ft_event_queue_pop(&s->ready).item;
        *turn = (ft_turn){s->tasks[id].time_ns, id, s->tasks[id].tag};
        if (turn->tag != FT_NONE) return true;
        ft_schedule_end(s, id, turn->ready_ns);
    }
    return false;
}

bool ft_schedule_run(ft_schedule *s, ft_perform *perform, void *context) {
    ft_schedule_begin(s);
    for (ft_turn turn; ft_schedule_take(s, INT64_MAX, &turn);)
        ft_schedule_end(s, turn.task, perform(context, turn.tag, turn.ready_ns));
    return !s->out_of_memory;
}

int64_t ft_schedule_time(const ft_schedule *s, ft_moment moment) {
    return moment.task == FT_NONE ? moment.lag_ns : ft_after(s->tasks[moment.task].time_ns, moment.lag_ns);
}

void ft_schedule_reset(ft_schedule *s) { s->task_count = s->wait_count = s->ready.count = 0; }

void ft_schedule_clear(ft_schedule *s) {
    free(s->tasks);
    free(s->waits);
    ft_event_queue_clear(&s->ready);
    *s = (ft_schedule){0};
}
