#include "input/live/clock.h"

#include <stdlib.h>

static const int64_t READING_NS = FT_NS_PER_MS / 10, MIN_HOST_STEP_NS = FT_NS_PER_MS,
                     MIN_ADAPTER_STEP_NS = 100 * FT_NS_PER_MS;

/* The largest shift that is kept. After a larger step the old time was wrong, and a long capture should follow the new
 * time. */
static const int64_t MAX_SHIFT_NS = 10 * FT_NS_PER_S;

static void set_back(ft_device_clock *c, int64_t step_ns) {
    ft_live_status *status = &c->live->status;
    status->set_backs++;
    status->set_back_ns += step_ns;
    c->step_ns = c->live->stays_steady || status->shift_ns + step_ns <= MAX_SHIFT_NS ? step_ns : 0;
    c->shift_ns += c->step_ns;
    status->shift_ns += c->step_ns;
}

/* A step forward cancels the shift so far, but never makes it negative. */
static void set_forward(ft_device_clock *c, int64_t step_ns) {
    ft_live_status *status = &c->live->status;
    c->step_ns = step_ns < status->shift_ns ? -step_ns : -status->shift_ns;
    c->shift_ns += c->step_ns;
    status->shift_ns += c->step_ns;
}

void ft_device_clock_check(ft_device_clock *c) {
    const bool by_adapter = c->live->status.hardware_timestamps;
    if (by_adapter && c->last_ns) return;
    int64_t steady_ns, boot_ns;
    do { /* until no interruption came between the readings */
        steady_ns = ft_steady_ns();
        boot_ns = ft_unix_ns() - steady_ns;
    } while (ft_steady_ns() - steady_ns > READING_NS);
    if (!by_adapter && c->boot_ns && llabs(boot_ns - c->boot_ns) >= MIN_HOST_STEP_NS) {
        c->stepped_ns = ft_device_clock_at(c, steady_ns);
        if (boot_ns < c->boot_ns)
            set_back(c, c->boot_ns - boot_ns);
        else
            set_forward(c, boot_ns - c->boot_ns);
    }
    c->boot_ns = boot_ns;
    c->origin_ns = boot_ns + c->shift_ns;
}

/* The ring may still hold stamps from before a step. Such a stamp is recognised because, with the old shift, it lies
 * between the last record and the step. */
static int64_t host_time_ns(ft_device_clock *c, int64_t stamp_ns) {
    if (stamp_ns + c->shift_ns < c->last_ns - MIN_HOST_STEP_NS && !c->stepped_ns) ft_device_clock_check(c);
    const int64_t old_ns = stamp_ns + c->shift_ns - c->step_ns, doubt_ns = llabs(c->step_ns) / 2;
    const int64_t reached_ns = c->last_ns > c->live->now_ns ? c->last_ns : c->live->now_ns;
    if (reached_ns <= c->stepped_ns && old_ns >= reached_ns - doubt_ns && old_ns <= c->stepped_ns + doubt_ns)
        return old_ns;
    c->stepped_ns = 0;
    return stamp_ns + c->shift_ns;
}

/* An adapter's clock that nothing disciplines may count from 1970. One shift then gives it the host's date.
 *
 * A packet that the adapter did not stamp has the host's time, so a jump that is soon undone was no step. */
static int64_t adapter_time_ns(ft_device_clock *c, int64_t stamp_ns) {
    const int64_t time_ns = stamp_ns + c->shift_ns;
    if (c->last_ns && llabs(time_ns - c->last_ns) < MIN_ADAPTER_STEP_NS) return time_ns;
    const int64_t now_ns = ft_device_clock_at(c, ft_steady_ns());
    const int64_t behind_ns = (now_ns > c->last_ns ? now_ns : c->last_ns) - time_ns;
    if (c->last_ns == 0) {
        c->shift_ns = llabs(behind_ns) > FT_NS_PER_S ? behind_ns : 0;
    } else if (time_ns < c->last_ns) {
        set_back(c, behind_ns);
    } else if (c->step_ns > 0 && llabs(behind_ns + c->step_ns) < MIN_ADAPTER_STEP_NS / 2) {
        c->live->status.set_backs--;
        c->live->status.set_back_ns -= c->step_ns;
        set_forward(c, c->step_ns);
    }
    return stamp_ns + c->shift_ns;
}

int64_t ft_device_clock_time(ft_device_clock *c, int64_t stamp_ns) {
    const int64_t time_ns =
        c->live->status.hardware_timestamps ? adapter_time_ns(c, stamp_ns) : host_time_ns(c, stamp_ns);
    return c->last_ns = time_ns > 0 ? time_ns : 0;
}

void ft_device_clock_follow(ft_device_clock *c) {
    if (c->live->status.hardware_timestamps) c->origin_ns = c->last_ns - ft_steady_ns();
}
