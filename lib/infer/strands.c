#include "infer/strands.h"

/* Less than this in a step is a loss value or a flag. */
static const double FEWEST_BYTES = 2048;

enum { SAMPLE_STEPS = 9, MOST_STEPS_WEIGHED = 64 };

/* The steps nearest to the median in length, in time order. */
static ft_beats ordinary_steps(const ft_cadence *cadence, ft_arena *arena) {
    ft_beats steps = cadence->steps, sample = {0};
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, steps.count);
    for (uint32_t i = 0; i < steps.count; i++) /* the first step is often special, and its start is a guess */
        ranked[i] = (ft_ranked){i ? ft_likeness(steps.at[i].end_s - steps.at[i].start_s, cadence->period_s) : 0, i};
    ft_rank(ranked, steps.count);
    for (size_t i = 0; i < ft_min(SAMPLE_STEPS, ft_max(1, steps.count - 1)); i++)
        FT_PUSH(arena, sample, steps.at[ranked[i].index]);
    return sample;
}

static void weigh(ft_strand *strand, ft_beats steps) {
    double bytes[MOST_STEPS_WEIGHED], sum = 0, squares = 0, all = 0;
    size_t count = 0, used = 0, near = 0;
    for (size_t i = 0; i < steps.count; i += steps.count / MOST_STEPS_WEIGHED + 1) {
        sum += bytes[count] = ft_next_beat_bytes(&steps.at[i], strand->link, &near);
        squares += bytes[count] * bytes[count];
        used += bytes[count++] > 0;
    }
    double n = (double)count, median = ft_median(bytes, count);
    strand->steady = 4 * used >= 3 * count;
    if (strand->steady && ft_near(ft_quantile(bytes, count, 0.3), ft_quantile(bytes, count, 0.7), 0.005)) {
        strand->bytes = median;
    } else if (strand->link->flags & FT_TRANSFER_ENCRYPTED) { /* hidden retransmissions only ever add */
        strand->bytes = ft_quantile(bytes, count, 0.1);
    } else if (used > 1) { /* what a rough cut takes from one step it gives to the next, so the mean holds */
        FT_EACH (step, steps) all += ft_next_beat_bytes(step, strand->link, &near);
        strand->bytes = all / (double)steps.count;
        strand->error = 2.5 * sqrt(fmax(0, squares / n - sum * sum / (n * n)) / (double)steps.count) / strand->bytes;
    }
}

/* Off the simple fractions, where one burst ends and the next begins. */
static double share_of_mark(size_t mark) { return ((double)mark + (mark ? 0.47 : 0.1)) / FT_MARKS; }

/* When a link had passed each mark of what it carries in a step. False if it carries nothing. */
static bool time_step(const ft_link *link, const ft_beat *step, double at_s[FT_MARKS]) {
    const ft_pulses part = ft_pulses_between(link->data, ft_beat_from(step), step->until_s);
    const double *before = link->before + (part.at - link->data.at), bytes = before[part.count] - before[0];
    if (bytes == 0) return false;
    for (size_t mark = 0; mark < FT_MARKS; mark++) {
        const double passed = share_of_mark(mark) * bytes;
        const size_t i = ft_first_at_least(before + 1, part.count - 1, sizeof(double), 0, before[0] + passed);
        const ft_pulse *pulse = &part.at[i];
        size_t first = i; /* of those that start together */
        while (first && part.at[first - 1].start_s == pulse->start_s) first--;
        const double within = (passed - (before[first] - before[0])) / pulse->bytes;
        at_s[mark] = pulse->start_s + ft_lower(within, 1) * (pulse->end_s - pulse->start_s);
    }
    return true;
}

static void time_marks(ft_strand *strand, ft_beats sample) {
    double at_s[FT_MARKS], count = 0;
    FT_EACH (step, sample) {
        if (!time_step(strand->link, step, at_s)) continue;
        for (size_t mark = 0; mark < FT_MARKS; mark++) strand->mark_s[mark] += at_s[mark] - step->active_s;
        count++;
    }
    for (size_t mark = 0; mark < FT_MARKS; mark++) strand->mark_s[mark] /= ft_higher(count, 1);
}

typedef struct {
    ft_strand *strands;
    ft_beats steps, sample;
} survey;

static void measure(void *context, size_t index, const ft_worker *worker) {
    (void)worker;
    const survey *s = context;
    weigh(&s->strands[index], s->steps);
    if (s->strands[index].bytes >= FEWEST_BYTES) time_marks(&s->strands[index], s->sample);
}

ft_graph ft_graph_of(ft_view links, const ft_cadence *cadence, const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    ft_graph graph = {.sample = ordinary_steps(cadence, arena),
                      .period_s = cadence->period_s,
                      .arena = arena,
                      .scratch = worker->scratch};
    ft_strand *strands = FT_NEW(arena, ft_strand, links.count), *next = strands;
    for (size_t i = 0; i < links.count; i++) strands[i].link = links.at[i];
    ft_share_out(worker, measure, &(survey){strands, cadence->steps, graph.sample}, links.count,
                 links.count * ft_min(cadence->steps.count, MOST_STEPS_WEIGHED));
    ft_view used = {0};
    for (size_t i = 0; i < links.count; i++) {
        if (strands[i].bytes < FEWEST_BYTES) continue;
        *next = strands[i];
        FT_PUSH(arena, used, next->link);
        FT_PUSH(arena, graph.all, next++);
    }
    graph.hosts = ft_hosts_of(used, arena);
    graph.out = FT_NEW(arena, ft_strands, graph.hosts.count);
    for (ft_strand *strand = strands; strand < next; strand++) {
        strand->src = ft_host_index(graph.hosts, strand->link->src);
        strand->dst = ft_host_index(graph.hosts, strand->link->dst);
        FT_PUSH(arena, graph.out[strand->src], strand);
    }
    /* Each host's strands are in order of receiver, so one sweep pairs them all. */
    size_t *passed = FT_NEW(arena, size_t, graph.hosts.count);
    for (uint32_t host = 0; host < graph.hosts.count; host++) {
        FT_EACH (strand, graph.out[host]) {
            ft_strands back = graph.out[(*strand)->dst];
            size_t *i = &passed[(*strand)->dst];
            while (*i < back.count && back.at[*i]->dst < host) ++*i;
            if (*i < back.count && back.at[*i]->dst == host) (*strand)->reverse = back.at[*i];
        }
    }
    return graph;
}

double ft_strands_bytes(ft_strands strands) {
    double bytes = 0;
    FT_EACH (strand, strands) bytes += (*strand)->bytes;
    return bytes;
}

static double span_of(const ft_strand *a, const ft_strand *b) {
    return fmax(a->mark_s[FT_MARKS - 1], b->mark_s[FT_MARKS - 1]) - fmin(a->mark_s[0], b->mark_s[0]);
}

double ft_strands_distance(const ft_strand *a, const ft_strand *b) {
    double apart_s = 0;
    for (size_t i = 0; i < FT_MARKS; i++) apart_s += fabs(a->mark_s[i] - b->mark_s[i]) / FT_MARKS;
    return apart_s > 0 ? apart_s / span_of(a, b) : 0;
}

/* The length of the pause in which a moment of waiting typically lies, and how often the direction changes. */
static double usual_gap(const ft_graph *graph, const ft_strand *a, const ft_strand *b, double *changes) {
    const void *mark = graph->scratch->last;
    const ft_link *both[] = {a->link, b->link};
    const ft_beat *step = &graph->sample.at[0];
    ft_events events = ft_view_events((ft_view){both, 2}, ft_beat_from(step), step->until_s, graph->scratch);
    double sum_s = 0, squares = 0, busy_until_s = events.count ? events.at[0].pulse.end_s : 0;
    *changes = 0;
    for (size_t i = 1; i < events.count; i++) {
        double gap_s = fmax(0, events.at[i].pulse.start_s - busy_until_s);
        sum_s += gap_s;
        squares += gap_s * gap_s;
        busy_until_s = fmax(busy_until_s, events.at[i].pulse.end_s);
        *changes += events.at[i].link != events.at[i - 1].link;
    }
    ft_arena_release(graph->scratch, mark);
    return sum_s > 0 ? squares / sum_s : 0;
}

ft_turns ft_strands_turns(const ft_graph *graph, const ft_strand *a, const ft_strand *b) {
    double lags_s[SAMPLE_STEPS * FT_MARKS], sizes_s[SAMPLE_STEPS * FT_MARKS], changes;
    size_t count = 0;
    FT_EACH (step, graph->sample) {
        double a_s[FT_MARKS], b_s[FT_MARKS];
        if (!time_step(a->link, step, a_s) || !time_step(b->link, step, b_s)) continue;
        for (size_t mark = 0; mark < FT_MARKS; mark++, count++)
            sizes_s[count] = fabs(lags_s[count] = b_s[mark] - a_s[mark]);
    }
    if (!count) return (ft_turns){0};
    ft_turns turns = {.lag_s = ft_median(lags_s, count)};
    turns.always = lags_s[0] > 0;
    double gap_s = usual_gap(graph, a, b, &changes), size_s = ft_median(sizes_s, count);
    double blur_s = fmax(a->link->resolution_s, b->link->resolution_s);
    /* A lag must be comparable to the pauses, and long enough for the turns to fill a fair part of the step. */
    double least_s = fmax(0.1 * graph->period_s / (changes + 4), blur_s / 2);
    turns.apart = fabs(turns.lag_s) > fmax(0.15 * gap_s, least_s) || size_s > fmax(0.5 * gap_s, 4 * least_s) ||
                  fabs(turns.lag_s) > fmax(0.4 * span_of(a, b), blur_s);
    return turns;
}

/* The pause before event `i`. The one before the first is all the rest of the step. */
static double gap_before(ft_events events, size_t i, const ft_beat *step) {
    if (i) return fmax(0, events.at[i].pulse.start_s - events.at[i - 1].pulse.end_s);
    return fmax(0,
                step->end_s - step->start_s - (events.at[events.count - 1].pulse.end_s - events.at[0].pulse.start_s));
}

static ft_lead lead_in(ft_events events, const ft_beat *step) {
    static const double LEVEL = 0.001; /* less is headers */
    double totals[2] = {0}, sum_s = 0, squares = 0, lead = 0, passed = 0;
    for (size_t i = 0; i < events.count; i++) {
        double gap_s = gap_before(events, i, step);
        totals[events.at[i].link] += events.at[i].pulse.bytes;
        sum_s += gap_s;
        squares += gap_s * gap_s;
    }
    ft_lead result = {0};
    for (size_t i = 0; i < events.count && sum_s > 0; i++) {
        double gap_s = gap_before(events, i, step);
        bool long_enough = gap_s > 0.2 * squares / sum_s;
        if (long_enough && lead < result.least - LEVEL) result.least = lead, result.least_at = passed;
        if (long_enough) result.most = fmax(result.most, lead);
        passed += events.at[i].link ? 0 : events.at[i].pulse.bytes / totals[0];
        result.mean += lead * gap_s / sum_s;
        lead += (events.at[i].link ? -1 : 1) * events.at[i].pulse.bytes / totals[events.at[i].link];
    }
    return result;
}

ft_lead ft_strands_lead(const ft_graph *graph, const ft_strand *a, const ft_strand *b) {
    const void *mark = graph->scratch->last;
    const ft_link *both[] = {a->link, b->link};
    double least[SAMPLE_STEPS], most[SAMPLE_STEPS], mean[SAMPLE_STEPS], least_at[SAMPLE_STEPS];
    size_t count = graph->sample.count;
    for (size_t i = 0; i < count; i++) {
        const ft_beat *step = &graph->sample.at[i];
        ft_lead lead =
            lead_in(ft_view_events((ft_view){both, 2}, ft_beat_from(step), step->until_s, graph->scratch), step);
        least[i] = lead.least, most[i] = lead.most, mean[i] = lead.mean, least_at[i] = lead.least_at;
    }
    ft_arena_release(graph->scratch, mark);
    return (ft_lead){ft_median(least, count), ft_median(most, count), ft_median(mean, count), ft_mode(least_at, count)};
}
