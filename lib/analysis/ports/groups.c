/* Ports with nearly the same rhythm form a cluster, such as the ranks of one ring. Clusters are then joined into jobs:
 * the stages of a pipeline, a server and its workers, or ranks that were polled half a poll apart. */
#include "analysis/ports/groups.h"

#include "analysis/ports/rhythm.h"
#include "base/sets.h"

/* Correlations: of one rhythm, and the least that means anything. */
static const double SAME = 0.85, RELATED = 0.35;

/* A correlation is beyond chance if it is this many times the highest at any shift in time. */
static const double BEYOND_CHANCE = 1.25;

/* The ranks of a job carry the same bytes, to within this share. */
static const double SAME_VOLUME = 0.03;

typedef struct {
    ft_signal_set signals;
    ft_rhythm traffic, surplus;
} cluster;

typedef FT_LIST(cluster) clusters;

typedef struct {
    ft_signal_set signals;
    ft_rhythm *rhythms;
} each_signal;

static void measure_signal(void *context, size_t index, const ft_worker *worker) {
    const each_signal *e = context;
    e->rhythms[index] = ft_traffic_rhythm((ft_signal_set){&e->signals.at[index], 1}, worker);
}

static void measure_cluster(void *all, size_t index, const ft_worker *worker) {
    cluster *c = (cluster *)all + index;
    if (c->signals.count > 1) c->traffic = ft_traffic_rhythm(c->signals, worker);
    c->surplus = ft_surplus_rhythm(c->signals, worker);
}

/* Each signal joins the first cluster whose leader has its rhythm, or leads a new one. */
static clusters find_clusters(ft_signal_set signals, const ft_worker *worker) {
    const size_t effort = signals.count * ft_bin_count(signals.at[0]->bins);
    each_signal each = {signals, FT_ROOM(worker->arena, ft_rhythm, signals.count)};
    ft_share_out(worker, measure_signal, &each, signals.count, effort);
    clusters found = {FT_ROOM(worker->arena, cluster, signals.count), 0};
    for (size_t i = 0; i < signals.count; i++) {
        cluster *c = found.at;
        while (c < found.at + found.count && ft_correlation(&c->traffic, &each.rhythms[i], SAME) < SAME) c++;
        if (c == found.at + found.count) found.at[found.count++] = (cluster){.traffic = each.rhythms[i]};
        FT_PUSH(worker->arena, c->signals, signals.at[i]);
    }
    ft_share_out(worker, measure_cluster, found.at, found.count, effort);
    return found;
}

static const ft_signal *middle_of(ft_signal_set set) { return set.at[set.count / 2]; }

static bool have_same_volume(ft_signal_set a, ft_signal_set b) {
    const ft_signal *x = middle_of(a), *y = middle_of(b);
    return ft_near(ft_signal_bytes(x), ft_signal_bytes(y), SAME_VOLUME) &&
           2 * ft_bin_count(ft_shared_bins(x->bins, y->bins)) > ft_bin_count(x->bins);
}

/* Short series correlate by chance. */
static double least_correlation(const cluster *a, const cluster *b) {
    return fmax(RELATED, 4 / sqrt(1 + (double)ft_bin_count(ft_shared_bins(a->traffic.bins, b->traffic.bins))));
}

/* One receives more than it sends just when the other sends more than it receives. */
static bool feed_each_other(const cluster *a, const cluster *b) {
    const double least = least_correlation(a, b);
    return ft_correlation(&a->surplus, &b->surplus, -least) < -least;
}

static bool keep_time(const cluster *a, const cluster *b) {
    const double least = fmin(least_correlation(a, b), SAME), r = ft_correlation(&a->traffic, &b->traffic, least);
    if (r < least) return false;
    return r >= SAME || have_same_volume(a->signals, b->signals) ||
           r > BEYOND_CHANCE * ft_chance_correlation(&a->traffic, &b->traffic);
}

typedef FT_LIST(uint32_t) indexes;

static bool may_be_uplinks(const cluster *c) {
    FT_EACH (s, c->signals)
        if (!(*s)->port->unnamed_on) return false;
    return true;
}

/* An uplink carries the sum of several jobs, so clusters that have nothing in common explain it between them. */
static bool carries_several_jobs(clusters all, size_t index, ft_sets jobs) {
    enum { MAX_PARTS = 8 };
    static const double EXPLAINED = 0.7;
    const cluster *whole = &all.at[index];
    size_t parts[MAX_PARTS], count = 0;
    double explained = 0;
    for (size_t i = 0; i < all.count && count < MAX_PARTS; i++) {
        const double r = i == index ? 0 : ft_correlation(&whole->traffic, &all.at[i].traffic, RELATED);
        bool is_new = r >= least_correlation(whole, &all.at[i]);
        for (size_t k = 0; is_new && k < count; k++)
            is_new = ft_sets_find(jobs, i) != ft_sets_find(jobs, parts[k]) &&
                     ft_correlation(&all.at[i].traffic, &all.at[parts[k]].traffic, RELATED) < RELATED / 2;
        if (is_new) parts[count++] = i, explained += r * r;
    }
    return count > 1 && explained > EXPLAINED;
}

static ft_signal_sets unite(const ft_signal_set *parts, size_t count, ft_sets sets, ft_arena *arena) {
    ft_signal_set *by_root = FT_NEW(arena, ft_signal_set, count);
    for (size_t i = 0; i < count; i++)
        FT_EACH (s, parts[i]) FT_PUSH(arena, by_root[ft_sets_find(sets, i)], *s);
    ft_signal_sets united = {0};
    for (size_t i = 0; i < count; i++)
        if (by_root[i].count) FT_PUSH(arena, united, by_root[i]);
    return united;
}

ft_signal_sets ft_group_by_rhythm(ft_signal_set signals, const ft_worker *worker) {
    ft_arena *arena = worker->arena;
    if (!signals.count) return (ft_signal_sets){0};
    const clusters all = find_clusters(signals, worker);
    const ft_sets jobs = ft_sets_new(all.count, arena);
    for (uint32_t a = 0; a < all.count; a++)
        for (uint32_t b = 0; b < a; b++)
            if (feed_each_other(&all.at[a], &all.at[b])) ft_sets_join(jobs, a, b);
    ft_signal_set *kept = FT_NEW(arena, ft_signal_set, all.count);
    for (size_t i = 0; i < all.count; i++)
        if (!may_be_uplinks(&all.at[i]) || !carries_several_jobs(all, i, jobs)) kept[i] = all.at[i].signals;
    for (size_t i = 0; i < all.count; i++)
        for (size_t k = 0; kept[i].count && k < i; k++)
            if (kept[k].count && ft_sets_find(jobs, i) != ft_sets_find(jobs, k) && keep_time(&all.at[i], &all.at[k]))
                ft_sets_join(jobs, i, k);
    return unite(kept, all.count, jobs, arena);
}

ft_signal_sets ft_group_by_volume(ft_signal_sets sets, ft_arena *arena) {
    const ft_sets same = ft_sets_new(sets.count, arena);
    indexes leaders = {0};
    for (uint32_t i = 0; i < sets.count; i++) {
        size_t k = 0;
        while (k < leaders.count && !have_same_volume(sets.at[leaders.at[k]], sets.at[i])) k++;
        if (k < leaders.count)
            ft_sets_join(same, leaders.at[k], i);
        else
            FT_PUSH(arena, leaders, i);
    }
    return unite(sets.at, sets.count, same, arena);
}
