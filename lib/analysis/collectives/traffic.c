#include "analysis/collectives/traffic.h"

#include "trace/gloo.h"

/* A capture that missed more than this has its pauses in the wrong places. */
static const double BLURRING_LOSS = 0.02;

/* The odds that a small burst whose size is a power of two is a whole collective, and not a chunk of one. */
static const double POWER_OF_TWO = 0.02;

/* A share of a step. A shorter time between two steps is a stray collective, not a break. */
static const double BRIEFEST_BREAK = 0.1;

enum { MIN_REQUESTS = 8, MAX_LINK_STEPS = 1024 };

/* A training job takes its breaks after a fixed number of steps. An inference job's answers have any number of tokens.
 */
static bool breaks_at_random(ft_step_spans steps, ft_arena *scratch) {
    enum { MIN_RUNS = 4 };
    FT_LIST(double) runs = {0};
    for (size_t i = 1, first = 0; i < steps.count; i++) {
        const ft_step_span *step = &steps.at[i];
        if (step->start_s - step[-1].end_s <= BRIEFEST_BREAK * ft_step_time(step)) continue;
        FT_PUSH(scratch, runs, (double)(i - first));
        first = i;
    }
    const double usual = ft_mode(runs.at, runs.count);
    size_t alike = 0;
    FT_EACH (run, runs) alike += fabs(remainder(*run, usual)) <= 0.1 * usual && (usual > 1 || *run == 1);
    return runs.count >= MIN_RUNS && 5 * alike < 3 * runs.count;
}

/* The waits for random arrivals scatter as widely as they are long, and successive ones are independent. */
ft_arrivals ft_arrivals_of(ft_step_spans steps, double lost_share, ft_arena *scratch) {
    if (steps.count < MIN_REQUESTS) return FT_ARRIVALS_STEADY;
    if (lost_share < BLURRING_LOSS && breaks_at_random(steps, scratch)) return FT_ARRIVALS_RANDOM;
    const size_t count = steps.count - 1;
    double *waits_s = FT_NEW(scratch, double, count), *changes_s = FT_NEW(scratch, double, count),
           *works_s = FT_NEW(scratch, double, count), *wholes_s = FT_NEW(scratch, double, count);
    for (size_t i = 0; i < count; i++) {
        waits_s[i] = steps.at[i + 1].active_s - steps.at[i].end_s;
        works_s[i] = steps.at[i].end_s - steps.at[i].active_s;
        wholes_s[i] = waits_s[i] + works_s[i];
        changes_s[i] = i ? fabs(waits_s[i] - waits_s[i - 1]) : 0;
    }
    const double short_s = ft_quantile(waits_s, count, 0.2), long_s = ft_quantile(waits_s, count, 0.8);
    const double work_scatter_s = ft_quantile(works_s, count, 0.8) - ft_quantile(works_s, count, 0.2);
    /* An inexact cut only moves time between a step's work and its wait. */
    const double scatter_s = ft_quantile(wholes_s, count, 0.8) - ft_quantile(wholes_s, count, 0.2);
    if (lost_share >= BLURRING_LOSS && scatter_s < 0.5 * ft_median(wholes_s, count)) return FT_ARRIVALS_STEADY;
    const bool random = short_s < 0.35 * long_s && scatter_s > 0.7 * (long_s - short_s) &&
                        long_s - short_s > 2 * work_scatter_s &&
                        ft_quantile(changes_s, count, 0.7) > 0.4 * (long_s - short_s);
    return random ? FT_ARRIVALS_RANDOM : FT_ARRIVALS_STEADY;
}

ft_view ft_lead_links(const ft_graph *group, const ft_mixture *mixture, ft_arena *arena) {
    ft_view links = {0};
    FT_EACH (edge, group->edges)
        if (!mixture->lead || edge == mixture->lead) FT_PUSH(arena, links, edge->link);
    return links;
}

static ft_presence handshakes_of(const ft_link *link, ft_step_spans sample) {
    if (link->flags & FT_TRANSFER_DECLARED || ft_link_is_approximate(link)) return FT_UNSEEN;
    ft_gloo_votes votes = {0};
    FT_EACH (step, sample) {
        if (!link->reverse) break;
        const ft_link_transfers control = ft_transfers_between(link->reverse->control, step->start_s, step->until_s);
        FT_EACH (message, control) ft_gloo_vote(&votes, (uint64_t)message->bytes);
    }
    return 2 * (size_t)votes.headers >= sample.count && ft_is_gloo(votes) ? FT_PRESENT : FT_ABSENT;
}

/* Whether the bytes really vary from step to step. An inexact boundary only moves bytes to the next step, so that the
 * sum over a few steps is exact again. */
static ft_presence variation_of(const ft_graph *group, const ft_job_traffic *job, ft_arena *scratch) {
    enum { MAX_STEPS = 64, APART = 4 };
    const ft_edge *edge = ft_heaviest_edge(group->edges);
    if (ft_link_is_approximate(edge->link) || job->lost_share > BLURRING_LOSS || job->steps.count < 2 * (size_t)APART ||
        !edge->steady)
        return FT_UNSEEN;
    const size_t count = ft_min(job->steps.count, MAX_STEPS);
    double *bytes = FT_NEW(scratch, double, count);
    for (size_t i = 0; i < count; i++) bytes[i] = ft_step_bytes(&job->steps.at[i], edge->link);
    const double usual = ft_mode(FT_COPY(scratch, bytes, count), count), slack = 512 + 5e-5 * usual;
    size_t exact = 0;
    for (size_t i = 0; i < count; i++) {
        double off = 0;
        bool returns = false;
        for (size_t k = i; k < ft_min(count, i + APART); k++) returns |= fabs(off += bytes[k] - usual) <= slack;
        exact += returns;
    }
    return 5 * exact >= 2 * count ? FT_ABSENT : FT_PRESENT;
}

/* The bytes of the start-up broadcast, or 0. Its root receives none of it, while other start-up collectives give every
 * host the same. The first step boundaries are the least sure, so the bytes are counted up to a later boundary and the
 * steps before it are subtracted. */
static double broadcast_of(const ft_graph *group, const ft_job_traffic *job, ft_arena *scratch) {
    const size_t n = group->hosts.count, steps = ft_min(3, job->steps.count - 1);
    double *received = FT_NEW(scratch, double, n);
    FT_EACH (link, job->links) {
        const uint32_t dst = ft_host_index(group->hosts, (*link)->dst);
        if (dst != FT_NONE && ft_host_index(group->hosts, (*link)->src) != FT_NONE)
            received[dst] += ft_link_bytes(*link, -INFINITY, ft_step_from(&job->steps.at[steps]));
    }
    FT_EACH (edge, group->edges) received[edge->dst] -= (double)steps * edge->bytes;
    ft_sort(received, n);
    const double bytes = received[(n + 1) / 2] - received[0];
    const double least = fmax(FT_SMALLEST_STEP, 0.1 * group->bytes / (double)n);
    return bytes > least && received[n - 1] - received[1] <= 0.08 * bytes ? bytes : 0;
}

/* Equal, or made of a few pieces of one size that ran together. */
static bool is_alike(double a, double b) {
    const double pieces = fmin(a, b) / fabs(a - b);
    return ft_near(a, b, 0.01) || (pieces > 0.5 && pieces < 8 && fabs(pieces - round(pieces)) < 0.01);
}

static bool is_mostly_one_size(ft_bursts bursts, ft_arena *scratch) {
    double *sizes = FT_NEW(scratch, double, bursts.count), balance = 0;
    for (size_t i = 0; i < bursts.count; i++) sizes[i] = bursts.at[i].bytes;
    const double usual = ft_quantile(sizes, bursts.count, 0.75);
    FT_EACH (burst, bursts) balance += ft_near(burst->bytes, usual, 0.1) ? burst->bytes : -burst->bytes;
    return balance > 0;
}

/* The chunks of a few large collectives are alike too, but have mostly one size, and few long pauses. */
static bool is_layered(const ft_profile *profile, ft_arena *scratch) {
    const ft_bursts bursts = profile->bursts;
    size_t alike = 0;
    for (size_t i = 2; i < bursts.count; i++)
        alike += is_alike(bursts.at[i].bytes, bursts.at[i - 1].bytes) ||
                 is_alike(bursts.at[i].bytes, bursts.at[i - 2].bytes);
    if (bursts.count < 4 * (size_t)MIN_REQUESTS || 3 * alike <= 2 * bursts.count || profile->quiet > 0.5) return false;
    const ft_bursts collectives = ft_profile_coarsen(profile, ft_chunk_floor(profile, scratch), scratch);
    return collectives.count >= MIN_REQUESTS && !is_mostly_one_size(bursts, scratch) &&
           !is_mostly_one_size(collectives, scratch);
}

/* The relative error of the bytes: from the scatter of the steps, which averages out only in part over a ring's links,
 * or from the number of samples. */
static double error_of(const ft_graph *group, const ft_job_traffic *job) {
    double error = 0, samples = 0;
    FT_EACH (edge, group->edges)
        error += edge->steady ? edge->error * edge->bytes / group->bytes : 0, samples += edge->link->samples;
    error /= group->hosts.count > 2 ? sqrt(2) : 1;
    return fmax(error, samples > 0 ? 3 / sqrt(samples) : 0) + (job->by_time ? 0.03 : 0);
}

static ft_presence speed_of(const ft_link *link, const ft_step_span *step) {
    double bytes = 0, busy_s = 0;
    const ft_link_transfers part = ft_step_transfers(step, link);
    FT_EACH (t, part)
        if (t->bytes > FT_LARGEST_CHUNK) bytes += t->bytes, busy_s += t->end_s - t->start_s;
    return busy_s > 0 && 8 * bytes / busy_s >= 25e9 ? FT_PRESENT : FT_UNSEEN;
}

/* What the same host sends to other groups. */
static ft_view other_links(const ft_graph *group, uint32_t host, const ft_job_traffic *job, ft_arena *scratch) {
    ft_view others = {0};
    FT_EACH (link, job->links)
        if ((*link)->src == host && ft_host_index(group->hosts, (*link)->dst) == FT_NONE)
            FT_PUSH(scratch, others, *link);
    return others;
}

/* Steps that were joined from like cycles repeat, whether or not their pauses show it. */
static size_t repeats_of(const ft_profile *profile, const ft_job_traffic *job) {
    const size_t found = ft_find_repeats(profile);
    return job->joined && found % job->joined ? job->joined : found;
}

static void measure_sequence(ft_traffic *t, const ft_graph *group, const ft_job_traffic *job, const ft_worker *worker) {
    const ft_mixture *m = &t->mixture;
    const ft_view links = ft_lead_links(group, m, worker->arena);
    const uint32_t sender = links.at[0]->src; /* NOLINT(clang-analyzer-core.NullDereference): a group has an edge */
    const ft_profile_source source = {links, m->sample && m->sample != m->lead ? m->sample->link : NULL,
                                      m->lead      ? 1
                                      : m->partial ? 2
                                                   : t->ranks,
                                      other_links(group, sender, job, worker->scratch)};
    /* If sizes change from step to step, the pauses have no common position, and a single step is used. */
    ft_step_spans used = {0};
    FT_EACH (step, job->sample)
        if ((ft_step_bytes(step, links.at[0]) > 0 && used.count * links.count < MAX_LINK_STEPS) ||
            (!used.count && step + 1 == job->sample.at + job->sample.count))
            FT_PUSH(worker->scratch, used, *step);
    const ft_step_spans steps = {used.at, t->varies == FT_PRESENT ? 1 : used.count};
    t->profile = ft_profile_of(&source, m->sample ? used : steps, worker);
    if (m->sample) {
        ft_profile_source exchanges = {.links = {(const ft_link *[]){m->sample->link}, 1}};
        FT_EACH (link, job->links)
            if ((*link)->src == m->sample->link->src && *link != m->sample->link)
                FT_PUSH(worker->scratch, exchanges.others, *link);
        t->exchanges = ft_profile_of(&exchanges, (ft_step_spans){used.at, 1}, worker);
    }
    if (m->closing) t->closing = ft_link_profile(m->closing->link, job->sample, worker);
    t->fast = speed_of(ft_heaviest_link(links), job->sample.at);
    t->blurred = links.at[0]->flags & (FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED | FT_TRANSFER_PADDED) ||
                 job->lost_share > BLURRING_LOSS;
    t->layered = job->arrivals == FT_ARRIVALS_NONE && is_layered(&t->profile, worker->scratch);
    t->repeats = repeats_of(&t->profile, job);
    if (m->share[FT_PATTERN_REVERSE_RING] == 0) t->sequences = ft_count_sequences(&t->profile, worker->scratch);
    t->handshakes = handshakes_of(ft_heaviest_link(links), job->sample);
    if (m->share[FT_PATTERN_REVERSE_RING] == 0 || !m->back) return;
    t->interleaved = ft_share_within(m->lead->link, m->back->link, job->sample);
    t->reverse_silence =
        ft_longest_silence(m->back->link, job->sample) / fmax(ft_longest_silence(m->lead->link, job->sample), 1e-9);
    const ft_row row = ft_link_profile(m->back->link, job->sample, worker).row;
    t->reverse_repeats = row.share > 0.99 && row.complete > 0.99 ? row.units : 0;
    t->handover = ft_handover(m->back->link, m->lead->link, job->sample);
}

ft_traffics ft_measure_group(const ft_graph *group, const ft_job_traffic *job, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    const ft_traffic common = {.ranks = (double)group->hosts.count,
                               .arrivals = job->arrivals,
                               .error = error_of(group, job),
                               .flags = ft_heaviest_edge(group->edges)->link->flags,
                               .varies = variation_of(group, job, worker->scratch),
                               .broadcast_bytes =
                                   job->arrivals == FT_ARRIVALS_NONE ? 0 : broadcast_of(group, job, worker->scratch)};
    const ft_mixtures mixtures = ft_find_mixtures(group, job->sample, worker);
    ft_traffics all = {0};
    FT_EACH (mixture, mixtures) {
        ft_traffic t = common;
        t.mixture = *mixture;
        measure_sequence(&t, group, job, worker);
        const bool may_be_chunked = t.handshakes == FT_ABSENT && t.arrivals != FT_ARRIVALS_NONE;
        const ft_profile messages = may_be_chunked ? ft_join_chunks(&t.profile, worker) : (ft_profile){0};
        if (messages.bursts.count) t.mixture.plausibility *= POWER_OF_TWO;
        FT_PUSH(worker->arena, all, t);
        if (!messages.bursts.count) continue;
        t.mixture = *mixture, t.profile = messages, t.repeats = repeats_of(&messages, job);
        FT_PUSH(worker->arena, all, t);
    }
    ft_arena_release(worker->scratch, mark);
    return all;
}
