/* A straggler is the host that all others wait for, step after step.
 *
 * Blaming the last sender names a neighbour, because nobody can send to a late host either. So each host is timed by
 * the first sign that it has reached a collective, and only the lead of the last over the last but one counts. */
#include "base/units.h"
#include "infer/study.h"

/* Shares of the period. A host is late if it keeps all others waiting for LATE. Without normal steps to compare with,
 * it takes ALWAYS_LATE, since ranks that share a machine never arrive together. */
static const double LATE = 0.12, ALWAYS_LATE = 0.3, LONG_PAUSE = 0.08;

/* Its steps are longer than the others by this share at least. */
static const double SLOWER = 0.25;

enum { MANY_HOSTS = 8 };

/* Among many hosts, chance seldom makes the same one last again and again, so less lateness is proof enough. */
static double leniency(const ft_study *study) { return study->rail_hosts < MANY_HOSTS ? 1 : 0.25; }

enum { FEWEST_STEPS = 4, MOST_PAUSES = 8 };

typedef struct {
    uint32_t host; /* FT_NONE if nobody was late */
    double margin_s;
    double at_s; /* when it arrived */
} blame;

static double next_start(ft_pulses pulses, double from_s) {
    ft_pulses later = ft_pulses_between(pulses, from_s, INFINITY);
    return later.count ? later.at[0].start_s : INFINITY;
}

static blame latest_of(const double *times_s, ft_hosts hosts, size_t first) {
    size_t latest = first;
    double second_s = -INFINITY;
    for (size_t i = first + 1; i < hosts.count; i++) {
        second_s = fmax(second_s, fmin(times_s[i], times_s[latest]));
        if (times_s[i] > times_s[latest]) latest = i;
    }
    return isfinite(times_s[latest] - second_s) ? (blame){hosts.at[latest], times_s[latest] - second_s, times_s[latest]}
                                                : (blame){.host = FT_NONE};
}

/* Pulses that are asked about at one moment after another. */
typedef struct {
    ft_pulses pulses;
    size_t near;
} reel;

static double wind_to(reel *r, double from_s) {
    r->near = ft_pulses_seek(r->pulses, r->near, from_s);
    return r->near < r->pulses.count ? r->pulses.at[r->near].start_s : INFINITY;
}

typedef struct {
    reel data, ticks, answers;
    uint32_t src, dst; /* places in the team */
} feed;

typedef struct {
    const ft_team *team;
    FT_LIST(feed) feeds;       /* by strand */
    double *sent_s, *active_s; /* by place in the team */
} watch;

/* Where a receiver must ask for data, getting some shows that it is there. Over plain sockets only sending does. */
static blame last_to_arrive(const watch *w, double from_s) {
    ft_hosts hosts = w->team->hosts;
    for (size_t i = 0; i < hosts.count; i++) w->sent_s[i] = w->active_s[i] = INFINITY;
    FT_EACH (f, w->feeds) {
        double data_s = wind_to(&f->data, from_s);
        w->sent_s[f->src] = ft_lower(w->sent_s[f->src], ft_lower(data_s, wind_to(&f->ticks, from_s)));
        w->sent_s[f->dst] = ft_lower(w->sent_s[f->dst], wind_to(&f->answers, from_s));
        w->active_s[f->dst] = ft_lower(w->active_s[f->dst], data_s);
    }
    for (size_t i = 0; i < hosts.count; i++) w->active_s[i] = fmin(w->active_s[i], w->sent_s[i]);
    blame by_any = latest_of(w->active_s, hosts, w->team->servers),
          by_sending = latest_of(w->sent_s, hosts, w->team->servers);
    return by_any.margin_s > by_sending.margin_s ? by_any : by_sending;
}

static void add_blame(blame *sum, blame more) {
    if (more.host == sum->host)
        sum->margin_s += more.margin_s;
    else if (more.margin_s > sum->margin_s)
        *sum = more;
}

/* At the start of the step, and after each long pause of the lead link within it. */
static blame blame_in_collectives(const watch *w, const ft_beat *step, double period_s) {
    blame sum = last_to_arrive(w, step->start_s + 0.1 * (step->active_s - step->start_s) + 1e-9);
    double arrived_s = sum.at_s;
    ft_pulses data = ft_pulses_between(w->team->lead->link->data, ft_beat_from(step), step->until_s);
    for (size_t i = 1, pauses = 0; i < data.count && pauses < MOST_PAUSES; i++) {
        double gap_s = data.at[i].start_s - data.at[i - 1].end_s;
        if (gap_s < LONG_PAUSE * period_s || data.at[i - 1].end_s < arrived_s) continue;
        blame more = last_to_arrive(w, data.at[i - 1].end_s + 0.1 * gap_s);
        more.margin_s = fmin(more.margin_s, gap_s);
        arrived_s = more.at_s;
        add_blame(&sum, more);
        pauses++;
    }
    return sum;
}

static void watch_collectives(const ft_study *study, const ft_team *team, uint32_t *place, blame *blames) {
    const ft_cadence *cadence = &study->found.cadence;
    watch w = {team,
               {0},
               FT_NEW(study->scratch, double, team->hosts.count),
               FT_NEW(study->scratch, double, team->hosts.count)};
    for (uint32_t i = 0; i < team->hosts.count; i++) place[ft_host_index(study->found.hosts, team->hosts.at[i])] = i;
    FT_EACH (strand, team->strands) {
        const ft_link *link = (*strand)->link;
        FT_PUSH(study->scratch, w.feeds,
                (feed){.data.pulses = link->data,
                       .ticks.pulses = link->ticks,
                       .answers.pulses = link->reverse ? link->reverse->ticks : (ft_pulses){0},
                       .src = place[ft_host_index(study->found.hosts, link->src)],
                       .dst = place[ft_host_index(study->found.hosts, link->dst)]});
    }
    for (size_t i = 0; i < cadence->steps.count; i++)
        add_blame(&blames[i], blame_in_collectives(&w, &cadence->steps.at[i], cadence->period_s));
}

static const ft_link *link_between(const ft_team *team, uint32_t src, uint32_t dst) {
    FT_EACH (strand, team->strands)
        if ((*strand)->link->src == src && (*strand)->link->dst == dst) return (*strand)->link;
    return NULL;
}

/* The first micro-batch meets no queue, so the time that it spends in a stage is that stage's own. A straggler is
 * slower with it than usual when the other stages are not, and is as slow with each of the rest. */
static void watch_stages(const ft_study *study, const ft_crew *crew, blame *blames) {
    ft_beats steps = study->found.cadence.steps;
    ft_hosts stages = crew->team.hosts;
    double *left_s = FT_NEW(study->scratch, double, steps.count),
           *usual_s = FT_NEW(study->scratch, double, stages.count);
    double *slowness = FT_NEW(study->scratch, double, steps.count *stages.count),
           *stays_s = FT_NEW(study->scratch, double, steps.count);
    for (size_t k = 0; k < stages.count; k++) {
        const ft_link *out = link_between(&crew->team, stages.at[k], stages.at[k + 1 < stages.count ? k + 1 : k - 1]);
        if (!out) return;
        for (size_t i = 0; i < steps.count; i++) {
            double entered_s = k ? left_s[i] : ft_beat_from(&steps.at[i]);
            left_s[i] = fmin(next_start(out->data, entered_s), steps.at[i].end_s);
            slowness[i * stages.count + k] = stays_s[i] = fmax(1e-9, left_s[i] - entered_s);
        }
        usual_s[k] = ft_quantile(stays_s, steps.count, 0.25);
        for (size_t i = 0; i < steps.count; i++) slowness[i * stages.count + k] /= usual_s[k];
    }
    for (size_t i = 0; i < steps.count; i++) {
        blame slowest = latest_of(&slowness[i * stages.count], stages, 0); /* by slowness, in place of time */
        size_t k = 0;
        while (k + 1 < stages.count && stages.at[k] != slowest.host) k++;
        if (slowest.margin_s > 0.25 * slowest.at_s)
            add_blame(&blames[i],
                      (blame){slowest.host, fmax(1, (double)crew->messages.units) * slowest.margin_s * usual_s[k], 0});
    }
}

/* Lateness comes in runs, and chance does not. */
static bool is_in_a_run(const blame *blames, size_t count, size_t step) {
    size_t near = 0;
    for (size_t k = step > 2 ? step - 2 : 0; k < ft_min(count, step + 3); k++)
        near += blames[k].host == blames[step].host;
    return near >= 3;
}

static void judge(ft_study *study, uint32_t host, const blame *blames) {
    size_t count = study->steps.count, others = 0;
    FT_LIST(size_t) late = {0};
    double *other_s = FT_NEW(study->scratch, double, count), *late_s = FT_NEW(study->scratch, double, count),
           margin_s = 0, total_s = 0;
    for (size_t i = 0; i < count; i++) {
        double time_s = study->steps.at[i].end_s - study->steps.at[i].start_s;
        if (blames[i].host != host || !is_in_a_run(blames, count, i)) {
            other_s[others++] = time_s;
            continue;
        }
        margin_s += blames[i].margin_s;
        total_s += late_s[late.count] = time_s;
        FT_PUSH(study->arena, late, i);
    }
    size_t longest_run = 0; /* with a hole of one step now and then */
    for (size_t i = 0, run = 0; i < late.count; i++)
        longest_run = ft_max(longest_run, run = i && late.at[i] - late.at[i - 1] <= 2 ? run + 1 : 1);
    if (longest_run < (study->rail_hosts >= MANY_HOSTS ? FEWEST_STEPS : study->rail_hosts > 2 ? 6 : 8)) return;
    double steps = (double)late.count, usual_s = ft_median(other_s, others), longer_s = total_s - steps * usual_s;
    bool always = others < FEWEST_STEPS || 5 * others < count;
    if (always ? margin_s < leniency(study) * ALWAYS_LATE * total_s
               : ft_median(late_s, late.count) <
                     fmax((1 + leniency(study) * SLOWER) * usual_s, ft_quantile(other_s, others, 0.75)))
        return;
    if (always) longer_s = margin_s;
    if (margin_s < 0.3 * leniency(study) * longer_s) return; /* something else slowed those steps */
    const char *evidence = ft_arena_print(study->arena, "the others waited %s for it in each of those steps",
                                          ft_show_seconds(margin_s / steps).text);
    ft_straggler straggler = {study->names[host],
                              late.count,
                              late.at,
                              {longer_s, fmin(longer_s, margin_s), fmin(fmax(longer_s, margin_s), total_s), NULL},
                              {fmin(0.95, 0.5 + 0.05 * steps), evidence}};
    FT_PUSH(study->arena, study->stragglers, straggler);
    for (ft_straggler *s = &study->stragglers.at[study->stragglers.count - 1];
         s > study->stragglers.at && s->lost_s.value > s[-1].lost_s.value; s--)
        *s = s[-1], s[-1] = straggler;
}

void ft_study_stragglers(ft_study *study) {
    size_t count = study->steps.count;
    if (count < FEWEST_STEPS || study->found.cadence.by_time) return;
    const void *mark = study->scratch->last;
    blame *blames = FT_NEW(study->scratch, blame, count);
    uint32_t *place = FT_NEW(study->scratch, uint32_t, study->found.hosts.count);
    for (size_t i = 0; i < count; i++) blames[i].host = FT_NONE;
    FT_EACH (crew, study->crews) {
        if (crew->graph != study->crews.at[0].graph) break; /* one rail shows the node */
        /* A late stage makes its whole pipeline late for the gradients, so there the stages are timed. */
        bool meets = crew->role == FT_ROLE_TENSOR || (study->parallelism.pp == 1 && crew->role != FT_ROLE_OTHER &&
                                                      crew->team.topology != FT_TOPOLOGY_GOSSIP);
        if (crew->role == FT_ROLE_PIPELINE)
            watch_stages(study, crew, blames);
        else if (meets && !crew->team.partial)
            watch_collectives(study, &crew->team, place, blames);
    }
    bool *judged = FT_NEW(study->scratch, bool, study->found.hosts.count);
    for (size_t i = 0; i < count; i++)
        if (blames[i].margin_s < leniency(study) * LATE * study->job.period_s.value) blames[i].host = FT_NONE;
    for (size_t i = 0; i < count; i++) {
        if (blames[i].host == FT_NONE || !is_in_a_run(blames, count, i) ||
            judged[ft_host_index(study->found.hosts, blames[i].host)])
            continue;
        judged[ft_host_index(study->found.hosts, blames[i].host)] = true;
        const void *inner = study->scratch->last;
        judge(study, blames[i].host, blames);
        ft_arena_release(study->scratch, inner);
    }
    ft_arena_release(study->scratch, mark);
}
