/* Explains a change of a job's step time from where the time went before and after it.
 *
 * A job waits on the network only while its links are busy, but it may compute during that time too. So the split of
 * one step is often uncertain. The split of a change is much less so: slower links stay busy for longer, and slower
 * hosts leave longer silences. */
#include "analysis/timeline/causes.h"

#include "base/units.h"

/* The backward pass takes twice as long as the forward pass, or three times with recomputation. */
static const double MAX_BACKWARD_PASS = 3;

/* A split is unknown if its interval is wider than this share of a step. */
static const double MAX_WIDTH = 1.0 / 3;

/* Shares of a change. */
static const double MAIN_SHARE = 0.7, MAX_STALL_SHARE = 1.0 / 3, MIN_LINK_SHARE = 0.02;

/* A link has changed by this many standard errors, and stands out by this many times the change of the median link. */
static const double LINK_ERRORS = 4, STANDS_OUT = 2;

enum { MAX_LINKS = 16 };

static double clamp(double value, double low, double high) { return fmin(high, fmax(low, value)); }

/* The part of the busy time that computing could have overlapped. Tensor parallelism waits for each collective. Plain
 * data parallelism overlaps only the backward pass, whose length is bounded by the silence of the forward pass. */
static double max_overlap(const ft_study *study, const ft_step_split *split) {
    if (study->parallelism.strategy == FT_STRATEGY_TENSOR) return 0;
    if (study->parallelism.strategy != FT_STRATEGY_DATA) return split->busy.mean;
    return fmin(split->busy.mean, MAX_BACKWARD_PASS * split->longest_silence.mean);
}

void ft_split_run(const ft_study *study, const ft_step_split *split, ft_step_run *run) {
    run->busy_s = run->network_s = run->compute_s = ft_unknown(split->reason);
    if (split->reason) return;
    const ft_estimate step = run->step_s;
    const double busy_s = split->busy.mean, error_s = FT_INTERVAL_ERRORS * split->busy.error;
    run->busy_s = (ft_estimate){busy_s, fmax(0, busy_s - error_s - split->resolution_s), busy_s + error_s, NULL};
    const double overlap_s = max_overlap(study, split);
    const double low_s = fmax(0, run->busy_s.low - overlap_s), high_s = run->busy_s.high + split->stalled.mean;
    if (high_s - low_s > MAX_WIDTH * step.value) {
        const char *reason = "the busy time is too uneven, or polled too slowly";
        if (2 * split->stalled.mean > high_s - low_s)
            reason = "the steps stall at random points, where the network or a host may be at fault";
        else if (2 * overlap_s > high_s - low_s)
            reason = "the job may compute while its links are busy, and the traffic does not show for how long";
        run->network_s = run->compute_s = ft_unknown(reason);
        return;
    }
    /* Nothing is left to compute during the last collective of a step. */
    const double wait_s = clamp(split->last_burst.mean, busy_s - overlap_s, busy_s);
    run->network_s = (ft_estimate){wait_s, low_s, high_s, NULL};
    run->compute_s = (ft_estimate){step.value - wait_s, fmax(0, step.low - high_s), step.high - low_s, NULL};
}

/* The two sides of a change, whichever came first. */
typedef struct {
    ft_study *study;
    ft_comparison *c;
    const ft_step_split *slow, *fast;
    double sign; /* 1 if the job got slower, and -1 if it got faster */
} sides;

static ft_step_mean difference(ft_step_mean a, ft_step_mean b) {
    return (ft_step_mean){a.mean - b.mean, hypot(a.error, b.error)};
}

/* By how much each link was busy for longer on the slow side. The key is 0 where that could be chance. */
static ft_ranked *rank_links(const sides *s) {
    const size_t count = s->study->found.links.count;
    ft_ranked *order = FT_NEW(s->study->scratch, ft_ranked, count);
    for (uint32_t i = 0; i < count; i++) {
        const ft_step_mean more = difference(s->slow->link_busy[i], s->fast->link_busy[i]);
        const bool real = more.mean > fmax(LINK_ERRORS * more.error, MIN_LINK_SHARE * fabs(s->c->change_s.value));
        order[i] = (ft_ranked){real ? more.mean : 0, i};
    }
    ft_rank(order, count);
    return order;
}

/* Where a transfer can hold a wait for a host, a link can also be busy for longer because of a straggler. But some of
 * its transfers then have no wait, and keep their rate. */
static bool kept_peak_rate(const sides *s, size_t link) {
    static const double MIN_DROP = 0.25; /* of the drop that would explain the link's busy time */
    if (!s->slow->link_peak || !s->fast->link_peak) return false;
    const double longer = s->slow->link_busy[link].mean / s->fast->link_busy[link].mean - 1;
    return s->fast->link_peak[link] < (1 + MIN_DROP * longer) * s->slow->link_peak[link];
}

/* A slow link holds up the others of its collective. It can be named only if it changed far more than the links that
 * carry about as much. */
static void name_links(const sides *s, const ft_ranked *order) {
    const ft_view links = s->study->found.links;
    if (links.count == 1 || links.at[0]->src == links.at[0]->dst) { /* a port's counter stands in for a link */
        s->c->links_reason = "the input does not show the job's links one by one";
        return;
    }
    FT_LIST(double) peers = {0};
    for (size_t i = 1; i < links.count; i++)
        if (ft_near(links.at[order[i].index]->bytes, links.at[order[0].index]->bytes, 0.75))
            FT_PUSH(s->study->scratch, peers, order[i].key);
    const double usual_s = peers.count ? ft_quantile(peers.at, peers.count, 0.5) : 0;
    FT_LIST(ft_link_change) named = {0};
    for (size_t i = 0; i < ft_min(links.count, MAX_LINKS); i++) {
        if (order[i].key <= STANDS_OUT * usual_s || STANDS_OUT * order[i].key < order[0].key) break;
        const ft_link *link = links.at[order[i].index];
        const double slow_s = s->slow->link_busy[order[i].index].mean, fast_s = s->fast->link_busy[order[i].index].mean;
        FT_PUSH(s->study->arena, named,
                (ft_link_change){s->study->names[link->src], s->study->names[link->dst], s->sign > 0 ? fast_s : slow_s,
                                 s->sign > 0 ? slow_s : fast_s});
    }
    s->c->links = named.at;
    s->c->link_count = named.count;
    if (!named.count)
        s->c->links_reason = "the links changed alike, as they do when a collective waits for its slowest, so timing "
                             "does not single one out";
}

static double late_share(const ft_straggler *late, const ft_step_run *run) {
    double steps = 0;
    for (size_t i = 0; i < late->step_count; i++)
        steps += late->steps[i] >= run->first_step && late->steps[i] < run->first_step + run->step_count;
    return steps / (double)run->step_count;
}

/* The stragglers that were late in far more of the slow steps than of the fast ones. */
static void name_hosts(const sides *s) {
    static const double MIN_SHARE = 0.3;
    FT_LIST(const char *) hosts = {0};
    FT_EACH (late, s->study->stragglers)
        if (s->sign * (late_share(late, &s->c->after) - late_share(late, &s->c->before)) >= MIN_SHARE)
            FT_PUSH(s->study->arena, hosts, late->host);
    s->c->hosts = hosts.at;
    s->c->host_count = hosts.count;
}

static ft_estimate with_sign(double sign, double value, double low, double high) {
    return sign > 0 ? (ft_estimate){value, low, high, NULL} : (ft_estimate){0 - value, 0 - high, 0 - low, NULL};
}

void ft_set_cause_unknown(ft_comparison *c, const char *reason) {
    c->cause = FT_CAUSE_UNKNOWN;
    c->evidence = reason;
    c->network_change_s = c->compute_change_s = ft_unknown(reason);
}

/* If no single link stayed busy for longer, the links were only busy at different times, because hosts fell out of
 * step. The longest silence is computing for certain, so its growth is not the network's. The exception is a link that
 * slowed by the whole change: it delays a host, which then computes after the other links have finished. */
static void split_change(const sides *s, double slowest_link_s) {
    ft_comparison *c = s->c;
    const double total_s = fabs(c->change_s.value), error_s = (c->change_s.high - c->change_s.low) / 2;
    const ft_step_mean busy = difference(s->slow->busy, s->fast->busy);
    const double stalled_s = clamp(s->slow->stalled.mean - s->fast->stalled.mean, 0, total_s),
                 silence_s = clamp(s->slow->longest_silence.mean - s->fast->longest_silence.mean, 0, total_s),
                 doubt_s = FT_INTERVAL_ERRORS * busy.error + fabs(s->slow->resolution_s - s->fast->resolution_s);
    const double visible_s = slowest_link_s > 0 ? clamp(busy.mean, 0, total_s - silence_s) : 0;
    const bool explains_all = visible_s > (1 - MAIN_SHARE) * total_s && visible_s < MAIN_SHARE * total_s &&
                              fabs(slowest_link_s - total_s) <= error_s;
    const double network_s = explains_all ? total_s : visible_s;
    const double low_s = c->host_count && network_s < total_s / 2 ? 0 : fmax(0, visible_s - fmax(doubt_s, error_s)),
                 high_s = fmin(total_s + error_s, fmax(network_s, busy.mean) + doubt_s + stalled_s);
    if (stalled_s > MAX_STALL_SHARE * total_s && network_s < MAIN_SHARE * total_s) {
        ft_set_cause_unknown(c, "the slow steps stall at random points of their collectives, as after a lost packet "
                                "or when a host is held up");
        return;
    }
    if (s->slow->bursts > 2 * s->fast->bursts + 1 && network_s < MAIN_SHARE * total_s && !c->host_count) {
        ft_set_cause_unknown(c, "the slow steps' collectives break into more pieces, as behind a rate limit or when "
                                "hosts fall out of step");
        return;
    }
    if (high_s - low_s > MAIN_SHARE * total_s && low_s < total_s / 2 && !c->host_count) {
        ft_set_cause_unknown(
            c, "the links may have been busy for longer because they were slow, or because they waited for a host");
        return;
    }
    c->network_change_s = with_sign(s->sign, network_s, low_s, high_s);
    c->compute_change_s =
        with_sign(s->sign, total_s - network_s, fmax(0, total_s - error_s - high_s), total_s + error_s - low_s);
    c->cause = network_s >= MAIN_SHARE * total_s                                          ? FT_CAUSE_NETWORK
               : network_s <= (1 - MAIN_SHARE) * total_s || (low_s == 0 && c->host_count) ? FT_CAUSE_COMPUTE
                                                                                          : FT_CAUSE_BOTH;
    c->evidence = ft_arena_print(
        s->study->arena, "the links' busy time went from %s to %s a step, and their silence from %s to %s",
        ft_show_seconds(c->before.busy_s.value).text, ft_show_seconds(c->after.busy_s.value).text,
        ft_show_seconds(fmax(0, c->before.step_s.value - c->before.busy_s.value)).text,
        ft_show_seconds(fmax(0, c->after.step_s.value - c->after.busy_s.value)).text);
}

void ft_find_cause(ft_study *study, const ft_step_split *before, const ft_step_split *after, ft_comparison *c) {
    const bool slower = c->change_s.value > 0;
    const sides s = {study, c, slower ? after : before, slower ? before : after, slower ? 1 : -1};
    name_hosts(&s);
    if (before->reason || after->reason) {
        ft_set_cause_unknown(c, c->links_reason = before->reason ? before->reason : after->reason);
        return;
    }
    const ft_ranked *order = rank_links(&s);
    bool slowed = false;
    for (size_t i = 0; i < study->found.links.count && order[i].key > order[0].key / STANDS_OUT; i++)
        slowed |= !kept_peak_rate(&s, order[i].index);
    split_change(&s, slowed ? order[0].key : 0);
    if (slowed && c->cause != FT_CAUSE_COMPUTE) name_links(&s, order);
    if (c->cause == FT_CAUSE_NETWORK)
        c->host_count = 0; /* a host behind a slow link is late through no fault of its own */
}
