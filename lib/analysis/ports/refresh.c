/* Many NICs and switches copy their counters from hardware on a timer. Polled faster than that, a counter stands still
 * and then jumps, and the timer would pass for a step. Its jumps come at a fixed spacing, and never straddle two polls
 * as a real burst does now and then. */
#include "analysis/ports/polls.h"

enum { MIN_JUMPS = 8, MAX_POLLS_A_REFRESH = 128, NEIGHBOURS = 4 };

/* A shorter refresh moves bytes by about a poll, which the search for steps allows for anyway. */
static const double MIN_POLLS_A_REFRESH = 1.6;

/* The share of the short spacings that must fit the timer, and the share of all that may be shorter than it. */
static const double ON_TIME = 0.8, EARLY = 0.02;

static double spacing_s(const ft_link_transfer *jump) { return jump->end_s - jump[-1].end_s; }

/* The timer's period, or 0. Its jumps are m or m + 1 polls apart, or a multiple where the port was idle. */
static double refresh_interval_s(const ft_polls *polls) {
    double count[2 * MAX_POLLS_A_REFRESH + 2] = {0}, sum_s[FT_COUNT(count)] = {0};
    for (size_t i = 1; i < polls->busy.count; i++) {
        const double apart_s = spacing_s(&polls->busy.at[i]), apart = apart_s / polls->resolution_s + 0.5;
        if (apart < 2 * MAX_POLLS_A_REFRESH + 2) count[(size_t)apart]++, sum_s[(size_t)apart] += apart_s;
    }
    double early = count[0];
    for (size_t m = 1; m <= MAX_POLLS_A_REFRESH && early <= EARLY * (double)polls->busy.count; early += count[m++]) {
        const double on_time = count[m] + count[m + 1], interval_s = (sum_s[m] + sum_s[m + 1]) / on_time;
        const double polls_apart = interval_s / polls->resolution_s;
        if (on_time < MIN_JUMPS || polls_apart < MIN_POLLS_A_REFRESH || count[m] <= EARLY * on_time) continue;
        double late = m == 1 ? count[3] : 0;
        for (size_t k = m + 2; m > 1 && (double)k + 1 <= 2 * polls_apart; k++) late += count[k];
        return on_time >= ON_TIME * (on_time + late) ? interval_s : 0;
    }
    return 0;
}

/* Steps that send in one brief burst also come singly. They have equal bytes, and wander from any fixed timetable. */
static bool are_brief_steps(const ft_polls *polls, double interval_s, ft_arena *arena) {
    const ft_link_transfers jumps = polls->busy;
    double *bytes = FT_ROOM(arena, double, jumps.count);
    for (size_t i = 0; i < jumps.count; i++) bytes[i] = jumps.at[i].bytes;
    if (!ft_near(ft_quantile(bytes, jumps.count, 0.2), ft_quantile(bytes, jumps.count, 0.8), 0.01)) return false;
    double off_s = 0;
    ft_range wander = {0, 0};
    for (size_t i = 1; i < jumps.count; i++) {
        if (spacing_s(&jumps.at[i]) > 1.5 * interval_s) continue;
        off_s += spacing_s(&jumps.at[i]) - interval_s;
        wander = (ft_range){fmin(wander.low, off_s), fmax(wander.high, off_s)};
    }
    return wander.high - wander.low > 2 * polls->resolution_s;
}

/* A jump is seen up to a poll late, so the refresh is timed from its neighbours on the same timetable too. */
static double refresh_time_s(const ft_polls *polls, size_t jump, double interval_s) {
    const ft_link_transfers jumps = polls->busy;
    double sum_s = 0, count = 0;
    for (size_t i = jump - ft_min(jump, NEIGHBOURS); i < ft_min(jumps.count, jump + NEIGHBOURS + 1); i++) {
        const double apart_s = jumps.at[i].end_s - jumps.at[jump].end_s;
        if (fabs(apart_s) > (NEIGHBOURS + 0.5) * interval_s) continue;
        sum_s += remainder(apart_s, interval_s);
        count++;
    }
    return jumps.at[jump].end_s + sum_s / count - polls->resolution_s / 2;
}

void ft_allow_for_refresh(ft_polls *polls, ft_arena *arena) {
    const double interval_s = polls->busy.count > MIN_JUMPS ? refresh_interval_s(polls) : 0;
    if (interval_s == 0 || are_brief_steps(polls, interval_s, arena)) return;
    ft_link_transfer *moved = FT_ROOM(arena, ft_link_transfer, polls->busy.count);
    for (size_t i = 0; i < polls->busy.count; i++) {
        const ft_link_transfer *jump = &polls->busy.at[i];
        const double end_s = refresh_time_s(polls, i, interval_s);
        const double length_s = fmax(interval_s, jump->end_s - jump->start_s);
        const bool follows = i && end_s - moved[i - 1].end_s < length_s + interval_s / 2 && end_s > moved[i - 1].end_s;
        moved[i] = (ft_link_transfer){follows ? moved[i - 1].end_s : end_s - length_s, end_s, jump->bytes};
    }
    polls->busy.at = moved;
    polls->resolution_s = interval_s;
    polls->is_stale = true;
}
