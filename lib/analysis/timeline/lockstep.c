/* Hosts that share a collective in every layer run at the speed of the slowest. That speed shows in the gaps between
 * their collectives, whatever other traffic shares their NICs. It is measured for pairs, which may show no arrivals. */
#include "analysis/timeline/lateness.h"

/* A share of a link's 90th-percentile gap. A shorter gap holds no computation. */
static const double SHORTEST_WORK = 0.1;

/* Groups whose bytes differ by no more than this share do the same work. */
static const double SAME_WORK = 0.002;

enum { MIN_GAPS = 8 };

typedef struct {
    const ft_process_group *group;
    double *work_s; /* by step */
    double usual_s; /* in its quicker steps */
    size_t alike;   /* the groups that do the same work, from this one on; 0 but for the first of them */
} group_time;

struct ft_compute_times {
    group_time *at;
    size_t count;
};

/* The gaps between transfers, the shortest first. There must be a transfer. */
static double *sorted_gaps(ft_link_transfers data, ft_arena *arena) {
    double *gaps_s = FT_ROOM(arena, double, data.count);
    for (size_t i = 1; i < data.count; i++) gaps_s[i - 1] = ft_higher(0, ft_gap_before(&data.at[i]));
    ft_sort(gaps_s, data.count - 1);
    return gaps_s;
}

static size_t count_work_gaps(ft_link_transfers data, ft_arena *scratch) {
    if (data.count <= MIN_GAPS) return 0;
    const size_t all = data.count - 1;
    const double *gaps_s = sorted_gaps(data, scratch);
    size_t count = 0;
    for (size_t i = 0; i < all; i++) count += gaps_s[i] > SHORTEST_WORK * gaps_s[all * 9 / 10];
    return count;
}

static size_t usual_work_gaps(const ft_study *study, const ft_link *link) {
    const void *mark = study->scratch->last;
    double counts[FT_SAMPLE_STEPS];
    for (uint32_t i = 0; i < FT_SAMPLE_STEPS; i++) {
        const ft_step_span *step = &study->spans.at[ft_spread_evenly(i, study->spans.count)];
        counts[i] = (double)count_work_gaps(ft_step_transfers(step, link), study->scratch);
    }
    ft_arena_release(study->scratch, mark);
    return (size_t)ft_median(counts, FT_SAMPLE_STEPS);
}

/* The compute time of a step, from the middle half of its longest `gaps` gaps. The very longest are waits for other
 * groups. */
static double time_at_work(ft_link_transfers data, size_t gaps, ft_arena *scratch) {
    if (gaps < MIN_GAPS || data.count <= gaps * 3 / 4) return 0;
    const void *mark = scratch->last;
    const double *gaps_s = sorted_gaps(data, scratch);
    double sum_s = 0;
    for (size_t i = gaps / 4; i < gaps * 3 / 4; i++) sum_s += gaps_s[data.count - 2 - i];
    ft_arena_release(scratch, mark);
    return 2 * sum_s;
}

static group_time compute_time_of(const ft_study *study, const ft_process_group *group, size_t gaps) {
    const size_t count = study->spans.count;
    const ft_link *link = ft_lead_link(group);
    double *work_s = FT_ROOM(study->scratch, double, count);
    for (size_t i = 0; i < count; i++)
        work_s[i] = time_at_work(ft_step_transfers(&study->spans.at[i], link), gaps, study->scratch);
    return (group_time){group, work_s, ft_quantile(FT_COPY(study->scratch, work_s, count), count, 0.2), 0};
}

const ft_compute_times *ft_time_tensor_groups(const ft_study *study, size_t rail) {
    ft_compute_times *times = FT_NEW(study->scratch, ft_compute_times, 1);
    ft_ranked *order = FT_ROOM(study->scratch, ft_ranked, study->groups.count);
    for (uint32_t i = 0; i < study->groups.count; i++)
        if (study->groups.at[i].rail == rail && study->groups.at[i].role == FT_ROLE_TENSOR &&
            study->groups.at[i].graph->hosts.count == 2)
            order[times->count++] = (ft_ranked){study->groups.at[i].graph->bytes, i};
    if (times->count < 2) times->count = 0;
    ft_rank(order, times->count);
    times->at = FT_ROOM(study->scratch, group_time, times->count);
    for (size_t i = 0, first = 0, gaps = 0; i < times->count; i++) {
        const ft_process_group *group = &study->groups.at[order[i].index];
        if (!ft_near(order[i].key, order[first].key, SAME_WORK)) first = i;
        if (first == i) gaps = usual_work_gaps(study, ft_lead_link(group));
        times->at[i] = compute_time_of(study, group, gaps);
        times->at[first].alike++;
    }
    return times;
}

/* Each group is compared with the groups that do the same work or, if there are none, with its own quicker steps. */
void ft_compare_compute_times(const ft_compute_times *times, size_t step, ft_waits waits, double *room) {
    for (const group_time *first = times->at; first < times->at + times->count; first += first->alike) {
        for (size_t i = 0; i < first->alike; i++) room[i] = first[i].work_s[step];
        ft_sort(room, first->alike);
        const double usual_s = first->alike > 1 ? room[(first->alike - 1) / 2] : first->usual_s;
        for (const group_time *p = first; usual_s > 0 && p < first + first->alike; p++)
            FT_EACH (host, p->group->graph->hosts)
                ft_add_wait(waits, *host, fmax(0, p->work_s[step] - usual_s), INFINITY);
    }
}

/* NAN unless the host is silent at `from_s`, and has joined by `to_s`. */
static double joins_at(ft_host_links host, double from_s, double to_s) {
    const ft_link *links[] = {host.in, host.out};
    double at_s = INFINITY;
    for (size_t i = 0; i < FT_COUNT(links); i++) {
        const ft_link_transfers data = links[i]->data;
        const size_t next = ft_transfers_find(data, from_s);
        if (next && data.at[next - 1].end_s > from_s) return NAN;
        if (next < data.count) at_s = ft_lower(at_s, data.at[next].start_s);
    }
    return at_s < to_s ? at_s : NAN;
}

/* The two hosts are in different collectives, whose pauses need not begin together. */
static double lag_after_pauses(ft_host_links host, ft_host_links other, const ft_step_span *step) {
    static const double INTO_PAUSE[] = {0.1, 0.5};
    double lag_s = 0;
    const ft_link_transfers data = ft_step_transfers(step, host.out);
    FT_EACH (transfer, data) {
        const double gap_s = transfer > host.out->data.at ? ft_gap_before(transfer) : 0,
                     to_s = transfer->start_s + gap_s / 2;
        double later_s = NAN;
        for (size_t i = 0; gap_s > 0 && isnan(later_s) && i < FT_COUNT(INTO_PAUSE); i++) {
            const double from_s = transfer[-1].end_s + INTO_PAUSE[i] * gap_s;
            later_s = joins_at(host, from_s, to_s) - joins_at(other, from_s, to_s);
        }
        if (!isnan(later_s)) lag_s += later_s;
    }
    return lag_s;
}

/* Timed by each host's pauses in turn, so that neither is favoured. */
double ft_lag_behind(ft_host_links host, ft_host_links other, const ft_step_span *step) {
    return (lag_after_pauses(host, other, step) - lag_after_pauses(other, host, step)) / 2;
}
