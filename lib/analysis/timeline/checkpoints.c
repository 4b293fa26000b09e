/* Bulk data that a job sends to hosts outside it. */
#include "analysis/study.h"

/* A share of a host's bytes in a step. The smallest checkpoint has half the gradients' bytes, and a host sends at most
 * four times those in a step. */
static const double SMALLEST_CHECKPOINT = 0.1;

/* Joins transfers that are less than `gap_s` apart, and keeps the intervals of `fewest_bytes` or more. */
static ft_link_transfers intervals_of(ft_link_transfers transfers, double gap_s, double fewest_bytes, ft_arena *arena) {
    ft_link_transfers intervals = {0};
    ft_link_transfer interval = {0};
    FT_EACH (transfer, transfers) {
        if (interval.bytes == 0) interval = (ft_link_transfer){transfer->start_s, transfer->end_s, 0};
        interval.end_s = fmax(interval.end_s, transfer->end_s);
        interval.bytes += transfer->bytes;
        if (transfer + 1 < transfers.at + transfers.count && transfer[1].start_s - interval.end_s < gap_s) continue;
        if (interval.bytes >= fewest_bytes) FT_PUSH(arena, intervals, interval);
        interval.bytes = 0;
    }
    return intervals;
}

/* Transfers are joined in two rounds, so that a trickle of requests does not join separate writes. */
ft_link_transfers ft_find_writes(const ft_study *study, double step_bytes) {
    double period_s = study->explanation.cadence.period_s;
    double fewest_bytes = SMALLEST_CHECKPOINT * step_bytes / (double)study->found.hosts.count;
    ft_events events = ft_view_events(study->found.exits, -INFINITY, INFINITY, study->scratch);
    ft_link_transfers all = {FT_NEW(study->scratch, ft_link_transfer, events.count), events.count};
    for (size_t i = 0; i < events.count; i++) all.at[i] = events.at[i].transfer;
    return intervals_of(intervals_of(all, period_s / 20, fewest_bytes / 16, study->scratch), period_s / 2, fewest_bytes,
                        study->scratch);
}

ft_phase ft_checkpoint_of(const ft_study *study, const ft_link_transfer *write, double from_s, double to_s) {
    ft_phase phase = {FT_PHASE_CHECKPOINT, from_s, to_s, write->bytes,
                      .support = {0.9, "bulk data went to an outside host while training stood still"}};
    double most = 0;
    FT_EACH (link, study->found.exits) {
        double bytes = ft_link_bytes(*link, write->start_s, nextafter(write->end_s, INFINITY));
        if (bytes > most) most = bytes, phase.destination = study->names[(*link)->dst];
    }
    return phase;
}

static ft_estimate spread_of(double *values, size_t count) {
    double median = ft_median(values, count);
    return (ft_estimate){median, values[0], values[count - 1], NULL};
}

void ft_sum_up_checkpoints(ft_study *study) {
    double *bytes = FT_NEW(study->scratch, double, study->phases.count),
           *apart_s = FT_NEW(study->scratch, double, study->phases.count), last_s = 0;
    size_t count = 0;
    FT_EACH (phase, study->phases) {
        if (phase->phase != FT_PHASE_CHECKPOINT) continue;
        if (count) apart_s[count - 1] = phase->start_s - last_s;
        bytes[count++] = phase->bytes;
        last_s = phase->start_s;
    }
    study->job.checkpoint_bytes = count ? spread_of(bytes, count) : ft_unknown("no checkpoint crossed the fabric");
    study->job.checkpoint_interval_s =
        count > 1 ? spread_of(apart_s, count - 1) : ft_unknown("fewer than two checkpoints were seen");
}
