/* Finds the files that one tap wrote in turn. They share a clock, and if that was set back their times no longer tell
 * their order, so it is taken from their sequence numbers. */
#include "input/load/loader.h"

#include "base/array.h"

#include <stdlib.h>

enum { NEIGHBOURS = 4 }; /* several taps may have cut one flow at nearly the same place */

/* A flow's first or last point in a file. */
typedef struct {
    ft_flow_point point;
    uint64_t records; /* from there to the file's edge */
    uint32_t source;
    bool opens;
} flow_end;

/* A proposal that the file `later` comes straight after the file `earlier`. */
typedef struct {
    uint32_t earlier, later;
    ft_set_back set_back;
    unsigned votes;
    int64_t gap_ns; /* by the uncorrected clock */
    bool named_next;
    struct {
        unsigned rivals, place;
    } among[2]; /* [0]: among proposals with the same later file; [1]: with the same earlier file */
} succession;

typedef struct {
    ft_source *sources;
    size_t source_count;
    flow_end *flow_ends;
    size_t flow_end_count, flow_end_capacity;
    succession *successions;
    size_t count, capacity;
    ft_jump_check check;
} linker;

/* Gives each flow of a file both a first and a last point. With one missing, the files before and after this file would
 * look like neighbours. */
static bool add_flow_ends(linker *k, uint32_t source) {
    const ft_file_ends *e = &k->sources[source].ends;
    ft_jump_check_open(&k->check, &e->history, 0);
    if (!FT_RESERVE(k->flow_ends, k->flow_end_capacity, k->flow_end_count + 2 * (e->opening_count + k->check.count)))
        return false;
    bool opened[FT_COUNT(k->check.flows)] = {0};
    for (const ft_flow_point *p = e->opening; p && p < e->opening + e->opening_count; p++) {
        const ft_flow_point *end = ft_jump_check_find(&k->check, p);
        k->flow_ends[k->flow_end_count++] = (flow_end){*p, p->index, source, .opens = true};
        if (end)
            opened[end - k->check.flows] = true;
        else
            k->flow_ends[k->flow_end_count++] =
                (flow_end){*p, e->history.last.index - p->index, source, .opens = false};
    }
    for (size_t i = 0; i < k->check.count; i++) {
        const ft_flow_point *p = &k->check.flows[i];
        k->flow_ends[k->flow_end_count++] = (flow_end){*p, e->history.last.index - p->index, source, .opens = false};
        if (!opened[i]) k->flow_ends[k->flow_end_count++] = (flow_end){*p, p->index, source, .opens = true};
    }
    return true;
}

static int by_flow_and_number(const void *left, const void *right) {
    const flow_end *a = left, *b = right;
    if (a->point.flow != b->point.flow) return a->point.flow < b->point.flow ? -1 : 1;
    if (a->point.number != b->point.number) return a->point.number < b->point.number ? -1 : 1;
    if (a->opens != b->opens) return a->opens ? -1 : 1;
    return (a->source > b->source) - (a->source < b->source);
}

static bool propose(linker *k, uint32_t earlier, uint32_t later) {
    if (!FT_RESERVE(k->successions, k->capacity, k->count + 1)) return false;
    k->successions[k->count++] = (succession){.earlier = earlier, .later = later};
    return true;
}

/* Walks one flow's points in the circular order of their numbers, and proposes a succession wherever a file's last
 * point is followed by another file's first. */
static bool propose_by_flow(linker *k, const flow_end *all, size_t count) {
    for (size_t at = 0; at < count; at++) {
        if (all[at].opens || !all[(at + 1) % count].opens) continue;
        for (size_t back = 0; back < NEIGHBOURS && !all[(at + count - back) % count].opens; back++) {
            for (size_t on = 1; on <= NEIGHBOURS && all[(at + on) % count].opens; on++) {
                const flow_end *end = &all[(at + count - back) % count], *start = &all[(at + on) % count];
                if (end->source != start->source &&
                    ft_runs_on(&end->point, &start->point, end->records + start->records) &&
                    !propose(k, end->source, start->source))
                    return false;
            }
        }
    }
    return true;
}

static bool is_read(const ft_source *s) { return s->ends.history.last.time_ns != 0; }

static bool propose_all(linker *k) {
    for (uint32_t i = 0; i < k->source_count; i++) {
        if (!is_read(&k->sources[i])) continue;
        if (!add_flow_ends(k, i) || (i && is_read(&k->sources[i - 1]) && !propose(k, i - 1, i))) return false;
    }
    if (k->flow_end_count) qsort(k->flow_ends, k->flow_end_count, sizeof *k->flow_ends, by_flow_and_number);
    for (size_t first = 0, end = 0; first < k->flow_end_count; first = end) {
        while (end < k->flow_end_count && k->flow_ends[end].point.flow == k->flow_ends[first].point.flow) end++;
        if (!propose_by_flow(k, k->flow_ends + first, end - first)) return false;
    }
    return true;
}

/* Fills in a proposal, and tells whether the traffic allows it. */
static bool check_proposal(linker *k, succession *s) {
    const ft_file_ends *a = &k->sources[s->earlier].ends, *b = &k->sources[s->later].ends;
    s->gap_ns = b->first.time_ns - (a->history.last.time_ns - a->shift_ns);
    s->named_next = s->later == s->earlier + 1;
    const int64_t jump_ns = -s->gap_ns;
    ft_jump_check_open(&k->check, &a->history, jump_ns);
    for (size_t i = 0; i < b->opening_count; i++) {
        ft_flow_point point = b->opening[i];
        point.time_ns = ft_time_plus(point.time_ns, a->shift_ns);
        ft_jump_check_add(&k->check, &point);
    }
    const ft_jump_verdict verdict = ft_jump_check_judge(&k->check);
    if (verdict == FT_JUMP_BREAKS_FLOWS) return false;
    if (verdict == FT_JUMP_UNKNOWN)
        return s->named_next && jump_ns <= 0 && s->gap_ns <= ft_longest_pause_ns(&a->history);
    if (jump_ns <= FT_PAUSE_NS || ft_undoes(b->opening_pause_ns, jump_ns) || ft_find_outlier_rise(&a->history, jump_ns))
        return true;
    if (verdict == FT_JUMP_SET_BACK) s->set_back = ft_estimate_set_back(&k->check, &a->history, &b->first);
    return verdict == FT_JUMP_SET_BACK || jump_ns <= FT_AGREEMENT_NS;
}

static int by_sources(const void *left, const void *right) {
    const succession *a = left, *b = right;
    if (a->later != b->later) return a->later < b->later ? -1 : 1;
    return (a->earlier > b->earlier) - (a->earlier < b->earlier);
}

/* Merges equal proposals and drops impossible ones. Then `votes` becomes 1 for those that have over half the votes of
 * the best proposal for the same later file, and 0 for the others. */
static void filter_proposals(linker *k) {
    if (k->count) qsort(k->successions, k->count, sizeof *k->successions, by_sources);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < k->count; first = end) {
        succession s = k->successions[first];
        while (end < k->count && by_sources(&s, &k->successions[end]) == 0) end++;
        s.votes = (unsigned)(end - first) - (s.later == s.earlier + 1);
        if (check_proposal(k, &s)) k->successions[kept++] = s;
    }
    k->count = kept;
    for (size_t first = 0, end = 0; first < k->count; first = end) {
        unsigned most = 0;
        for (; end < k->count && k->successions[end].later == k->successions[first].later; end++)
            if (k->successions[end].votes > most) most = k->successions[end].votes;
        for (size_t i = first; i < end; i++) k->successions[i].votes = 2 * k->successions[i].votes > most;
    }
}

static int by_earlier(const void *left, const void *right) {
    const succession *a = left, *b = right;
    return a->earlier != b->earlier ? (a->earlier < b->earlier ? -1 : 1) : by_sources(a, b);
}

static void place_among_rivals(linker *k, bool same_earlier) {
    if (k->count) qsort(k->successions, k->count, sizeof *k->successions, same_earlier ? by_earlier : by_sources);
    succession *all = k->successions;
    for (size_t first = 0, end = 0; first < k->count; first = end) {
        while (end < k->count &&
               (same_earlier ? all[end].earlier == all[first].earlier : all[end].later == all[first].later))
            end++;
        for (succession *s = all + first; s < all + end; s++) {
            for (const succession *rival = all + first; rival < all + end; rival++) {
                s->among[same_earlier].rivals += rival->votes;
                s->among[same_earlier].place +=
                    rival->votes && (same_earlier ? rival->gap_ns < s->gap_ns : rival->gap_ns > s->gap_ns);
            }
        }
    }
}

/* Whether a proposal would link the files of two different taps. Where taps rotate at the same point in the traffic,
 * the file that ends first is continued by the file that starts first. */
static bool crosses_taps(const succession *s) {
    return s->among[0].rivals == s->among[1].rivals && s->among[0].place != s->among[1].place;
}

static int likeliest_first(const void *left, const void *right) {
    const succession *a = left, *b = right;
    if (a->votes != b->votes) return a->votes > b->votes ? -1 : 1;
    if (crosses_taps(a) != crosses_taps(b)) return crosses_taps(a) ? 1 : -1;
    if (a->named_next != b->named_next) return a->named_next ? -1 : 1;
    if (llabs(a->gap_ns) != llabs(b->gap_ns)) return llabs(a->gap_ns) < llabs(b->gap_ns) ? -1 : 1;
    return by_sources(a, b);
}

/* Links the files, most likely proposals first. Meanwhile `series` is valid only in the first and last file of a chain,
 * where it points to the other end. */
static void link_likeliest(linker *k) {
    if (k->count) qsort(k->successions, k->count, sizeof *k->successions, likeliest_first);
    for (size_t i = 0; i < k->count; i++) {
        const succession *s = &k->successions[i];
        ft_source *a = &k->sources[s->earlier], *b = &k->sources[s->later];
        if (a->next || b->follows || a->series == b) continue;
        b->set_back = s->set_back;
        a->next = b;
        b->follows = true;
        ft_source *first = a->series, *last = b->series;
        first->series = last;
        last->series = first;
    }
}

static void carry_shifts(ft_source *first) {
    first->series = first;
    for (ft_source *a = first, *b; (b = a->next); a = b) {
        b->series = first;
        b->set_back.time_ns = ft_time_plus(b->set_back.time_ns, a->shift_ns);
        b->shift_ns = ft_time_plus(ft_time_plus(a->shift_ns, a->ends.shift_ns), b->set_back.step_ns);
        if (b->shift_ns > FT_LATEST_S * FT_NS_PER_S - b->ends.history.last.time_ns)
            b->shift_ns = b->set_back.step_ns = 0;
    }
}

ft_status ft_link_rotations(ft_loader *l, ft_error *err) {
    linker *k = calloc(1, sizeof *k);
    if (!k) return ft_out_of_memory(err);
    k->sources = l->sources;
    k->source_count = l->source_count;
    for (size_t i = 0; i < l->source_count; i++) l->sources[i].series = &l->sources[i];
    const bool proposed = propose_all(k);
    if (proposed) {
        filter_proposals(k);
        place_among_rivals(k, false);
        place_among_rivals(k, true);
        link_likeliest(k);
        for (size_t i = 0; i < l->source_count; i++)
            if (!l->sources[i].follows) carry_shifts(&l->sources[i]);
    }
    free(k->flow_ends);
    free(k->successions);
    free(k);
    return proposed ? FT_OK : ft_out_of_memory(err);
}
