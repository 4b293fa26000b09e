/* A job computes at the same points of its traffic in every step. So a silence that comes after the same share of a
 * step's bytes in most steps is computing, and one that comes at a random point is a stall inside a collective. */
#include "analysis/timeline/step_split.h"

#include "base/clock.h"
#include "trace/join.h"

enum { MAX_SAMPLED_STEPS = 48, BYTE_BINS = 64, MIN_POLLS_EACH_STEP = 8 };

/* Shares of a step. */
static const double MAX_PACKET_GAP = 0.05, MAX_ROUND_TRIPS = 0.02, MIN_STALL = 0.02;

/* A slow link can still pass this much at one instant: a few offloaded frames of 64 KiB, or a shaper's bucket. */
static const double MAX_BURST_BYTES = 1 << 18;

/* Of a counter's fullest poll. Less is background traffic. */
static const double MIN_POLL_SHARE = 0.02;

typedef struct {
    const ft_study *study;
    ft_view links; /* the job's, in the same order */
    const ft_link *heaviest;
    FT_LIST(ft_range) steps; /* a step's transfers start in [low, high) */
    double step_s;           /* their mean */
} sample;

static void take_sample(sample *s, size_t first, size_t end, ft_trimmed_mean level) {
    FT_LIST(ft_range) kept = {0};
    for (const ft_step *step = s->study->steps.at + first; step < s->study->steps.at + end; step++)
        if (step->end_s - step->start_s >= level.low && step->end_s - step->start_s <= level.high)
            FT_PUSH(s->study->scratch, kept,
                    (ft_range){nextafter(step->start_s, INFINITY), nextafter(step->end_s, INFINITY)});
    const size_t count = ft_min(kept.count, MAX_SAMPLED_STEPS);
    for (size_t i = 0; i < count; i++) {
        const ft_range step = kept.at[count == kept.count ? i : ft_spread_evenly((uint32_t)i, kept.count)];
        FT_PUSH(s->study->scratch, s->steps, step);
        s->step_s += (step.high - step.low) / (double)count;
    }
}

static bool has_whole_collectives(const ft_link *link) {
    double total_s = 0;
    FT_EACH (transfer, link->data) total_s += transfer->end_s - transfer->start_s;
    return link->resolution_s == 0 && ft_ns_of(total_s / (double)link->data.count) > FT_TRANSFER_LONGEST_NS;
}

/* Moves the start of each link's n-th transfer in a step to that of the last link to join. */
static void align_starts(ft_link *const *links, size_t count, ft_range step, ft_arena *scratch) {
    ft_link_transfers *parts = FT_ROOM(scratch, ft_link_transfers, count);
    for (size_t i = 0; i < count; i++) {
        parts[i] = ft_transfers_between(links[i]->data, step.low, step.high);
        if (parts[i].count != parts[0].count) return;
    }
    for (size_t n = 0; count && n < parts[0].count; n++) {
        double last_s = -INFINITY;
        for (size_t i = 0; i < count; i++) last_s = fmax(last_s, parts[i].at[n].start_s);
        for (size_t i = 0; i < count; i++) {
            ft_link_transfer *t = &parts[i].at[n];
            if (last_s < t->end_s) t->start_s = n + 1 < parts[i].count ? fmin(last_s, t[1].start_s) : last_s;
        }
    }
}

/* A row of a table or a profile can span a whole collective, with the wait for a late host in it. So the sample gets a
 * copy of the links in which a collective starts when its last host joins. */
static void remove_waits_for_hosts(sample *s) {
    ft_arena *scratch = s->study->scratch;
    const ft_view links = s->links;
    ft_link *copies = FT_ROOM(scratch, ft_link, links.count);
    ft_ranked *by_hosts = FT_ROOM(scratch, ft_ranked, links.count);
    s->links.at = FT_ROOM(scratch, const ft_link *, links.count);
    const double host_limit = 1 << 26;
    for (uint32_t i = 0; i < links.count; i++) {
        copies[i] = *links.at[i];
        copies[i].data.at = FT_COPY(scratch, copies[i].data.at, copies[i].data.count);
        s->links.at[i] = &copies[i];
        by_hosts[i] = (ft_ranked){copies[i].src * host_limit + copies[i].dst, i};
    }
    ft_rank(by_hosts, links.count);
    for (size_t i = 0; i < links.count; i++) by_hosts[i].key = -by_hosts[i].key; /* now ascending */
    s->heaviest = ft_heaviest_link(s->links);
    FT_EACH (group, s->study->groups) {
        FT_LIST(ft_link *) members = {0};
        FT_EACH (edge, group->graph->edges) {
            const double key = -(edge->link->src * host_limit + edge->link->dst);
            const size_t at = FT_FIRST_AT_LEAST(by_hosts, links.count, key, key);
            if (at < links.count && by_hosts[at].key == key) FT_PUSH(scratch, members, &copies[by_hosts[at].index]);
        }
        FT_EACH (step, s->steps) align_starts(members.at, members.count, *step, scratch);
    }
}

/* A link counts as busy for the whole of each poll in which it moved data. */
static ft_intervals busy_polls(const sample *s, const ft_link *link, ft_range step) {
    const double slack_s = link->resolution_s / 2;
    const ft_link_transfers polls = ft_transfers_between(link->data, step.low - slack_s, step.high - slack_s);
    double most = 0;
    FT_EACH (poll, polls) most = fmax(most, poll->bytes);
    ft_intervals busy = {0};
    FT_EACH (poll, polls) {
        if (poll->bytes < MIN_POLL_SHARE * most) continue;
        const double end_s = fmax(poll->end_s, poll->start_s + link->resolution_s);
        if (busy.count && poll->start_s - busy.at[busy.count - 1].high < link->resolution_s)
            busy.at[busy.count - 1].high = end_s;
        else
            FT_PUSH(s->study->scratch, busy, (ft_range){poll->start_s, end_s});
    }
    return busy;
}

/* Counters are polled at different moments, so their busy times cannot be united. The heaviest stands for the job. */
static ft_intervals busy_intervals(const sample *s, ft_view links, ft_range step, double gap_s) {
    if (s->heaviest->resolution_s > 0) return busy_polls(s, ft_heaviest_link(links), step);
    return ft_busy_intervals(links, step.low, step.high, gap_s, s->study->scratch);
}

static void add_value(ft_step_mean *sum, double value) { sum->mean += value, sum->error += value * value; }

/* Turns the sums that add_value() made into a mean and its error. */
static ft_step_mean mean_of(ft_step_mean sum, size_t count, double scale) {
    const double n = (double)count, mean = sum.mean / n;
    return (ft_step_mean){scale * mean, scale * sqrt(fmax(0, sum.error / n - mean * mean) / fmax(1, n - 1))};
}

static ft_step_mean busy_time(const sample *s, ft_view links, double gap_s, double scale) {
    ft_step_mean sum = {0};
    FT_EACH (step, s->steps) {
        const void *mark = s->study->scratch->last;
        const ft_intervals busy = busy_intervals(s, links, *step, gap_s);
        double busy_s = 0;
        FT_EACH (span, busy) busy_s += ft_overlap(span->low, span->high, step->low, step->high);
        add_value(&sum, busy_s);
        ft_arena_release(s->study->scratch, mark);
    }
    return mean_of(sum, s->steps.count, scale);
}

static void count_collective(void *count, const ft_collective *c) {
    *(double *)count += c->group == 0 && c->operation != FT_OP_BARRIER;
}

/* The longest gap that is still part of a transfer: the time that such a burst takes at the link's rate, or a round
 * trip inside a collective. The rate depends on which gaps count, so the two are found in turns, from long gaps down.
 */
static double packet_gap(const sample *s) {
    enum { ROUNDS = 4 };
    const ft_link *link = s->heaviest;
    double bytes = 0, collectives = 0, gap_s = MAX_PACKET_GAP * s->step_s;
    FT_EACH (step, s->steps) bytes += ft_link_bytes(link, step->low, step->high) / (double)s->steps.count;
    for (int round = 0; round < ROUNDS; round++)
        gap_s = fmin(gap_s, MAX_BURST_BYTES * busy_time(s, (ft_view){&link, 1}, gap_s, 1).mean / bytes);
    if (s->study->groups.count)
        ft_job_collectives(&s->study->job, s->study->job.typical_step, count_collective, &collectives);
    return fmax(gap_s, MAX_ROUND_TRIPS * s->step_s / fmax(2, collectives));
}

typedef struct {
    double length_s;
    size_t bin; /* by the share of the step's bytes that the heaviest link had carried */
} silence;

typedef FT_LIST(silence) silences;

static silences silences_of(const sample *s, ft_intervals busy, ft_range step) {
    const double bytes = ft_link_bytes(s->heaviest, step.low, step.high);
    silences list = {0};
    double from_s = step.low;
    FT_EACH (span, busy) {
        const double share = bytes > 0 ? ft_link_bytes(s->heaviest, step.low, fmax(step.low, span->low)) / bytes : 0;
        FT_PUSH(s->study->scratch, list, (silence){fmax(0, span->low - from_s), (size_t)(share * BYTE_BINS)});
        from_s = span->high;
    }
    return list;
}

/* Adds 1 to each bin that has a long silence in it or next to it. */
static void count_long_silences(silences list, double min_s, size_t steps_by_bin[BYTE_BINS + 1]) {
    size_t next = 0;
    FT_EACH (gap, list)
        for (size_t bin = ft_max(next, gap->bin - (gap->bin > 0));
             gap->length_s >= min_s && bin <= ft_min(gap->bin + 1, BYTE_BINS); next = ++bin)
            steps_by_bin[bin]++;
}

/* A short exchange after it, such as that of the loss, does not count as the last burst. */
static double last_burst_s(ft_intervals busy, ft_range step) {
    static const double SHORT = 0.1;
    double longest_s = 0, last_s = 0;
    FT_EACH (span, busy) {
        const double length_s = ft_overlap(span->low, span->high, step.low, step.high);
        longest_s = fmax(longest_s, length_s);
        last_s = length_s < SHORT * longest_s ? last_s + length_s : length_s;
    }
    return last_s;
}

static void measure_silences(const sample *s, double gap_s, double scale, ft_step_split *split) {
    const size_t count = s->steps.count;
    silences *by_step = FT_NEW(s->study->scratch, silences, count);
    size_t steps_by_bin[BYTE_BINS + 1] = {0};
    ft_step_mean last = {0}, stalled = {0}, longest = {0};
    for (size_t i = 0; i < count; i++) {
        const ft_range step = s->steps.at[i];
        const ft_intervals busy = busy_intervals(s, s->links, step, gap_s);
        by_step[i] = silences_of(s, busy, step);
        count_long_silences(by_step[i], MIN_STALL / 4 * s->step_s, steps_by_bin);
        add_value(&last, last_burst_s(busy, step));
        split->bursts += (double)busy.count / (double)count;
    }
    for (size_t i = 0; i < count; i++) {
        double stalled_s = 0, longest_s = 0;
        FT_EACH (gap, by_step[i]) {
            if (gap->length_s >= MIN_STALL * s->step_s && 2 * steps_by_bin[gap->bin] <= count)
                stalled_s += gap->length_s;
            else
                longest_s = fmax(longest_s, gap->length_s);
        }
        add_value(&stalled, stalled_s);
        add_value(&longest, longest_s);
    }
    split->resolution_s = 2 * s->heaviest->resolution_s * split->bursts;
    split->last_burst = mean_of(last, count, scale);
    split->stalled = mean_of(stalled, count, scale);
    split->longest_silence = mean_of(longest, count, scale);
}

/* The rate of the fastest among a step's large transfers, averaged over the steps. */
static double peak_rate(const sample *s, const ft_link *link) {
    static const double LARGE = 0.25;
    double sum = 0;
    FT_EACH (step, s->steps) {
        const ft_link_transfers part = ft_transfers_between(link->data, step->low, step->high);
        double largest = 0, peak = 0;
        FT_EACH (t, part) largest = fmax(largest, t->bytes);
        FT_EACH (t, part)
            if (t->bytes >= LARGE * largest && t->end_s > t->start_s)
                peak = fmax(peak, t->bytes / (t->end_s - t->start_s));
        sum += peak;
    }
    return sum / (double)s->steps.count;
}

static const char *why_hidden(const ft_link *link, double step_s) {
    if (link->flags & FT_TRANSFER_SAMPLED) return "samples do not show when the links were busy";
    if (link->flags & FT_TRANSFER_PADDED) return "padding hides when the links carried data";
    if (MIN_POLLS_EACH_STEP * link->resolution_s > step_s)
        return "the counters were polled too slowly to show when in a step the links were busy";
    return NULL;
}

ft_step_split ft_split_steps(const ft_study *study, size_t first, size_t end, ft_trimmed_mean level) {
    const ft_view links = study->found.links;
    if (!links.count) return (ft_step_split){.reason = "the input does not show the job's links"};
    sample s = {study, links, .heaviest = ft_heaviest_link(links)};
    ft_step_split split = {.reason = why_hidden(s.heaviest, level.mean)};
    if (split.reason) return split;
    take_sample(&s, first, end, level);
    if (has_whole_collectives(s.heaviest)) {
        remove_waits_for_hosts(&s);
        split.link_peak = FT_ROOM(study->scratch, double, links.count);
        for (size_t i = 0; i < links.count; i++) split.link_peak[i] = peak_rate(&s, s.links.at[i]);
    }
    const double gap_s = packet_gap(&s), scale = level.mean / s.step_s;
    split.busy = busy_time(&s, s.links, gap_s, scale);
    if (!(split.busy.mean > 0)) return (ft_step_split){.reason = "the input does not show how long transfers took"};
    split.link_busy = FT_NEW(study->scratch, ft_step_mean, links.count);
    for (size_t i = 0; i < links.count; i++)
        split.link_busy[i] = busy_time(&s, (ft_view){s.links.at + i, 1}, gap_s, scale);
    const void *mark = study->scratch->last;
    measure_silences(&s, gap_s, scale, &split);
    ft_arena_release(study->scratch, mark);
    return split;
}
