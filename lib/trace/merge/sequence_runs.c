/* Puts the sequence numbers of several parts on one scale. Each part unwrapped them from its own first packet, and on a
 * fast link they wrap within a second. So a run is placed by the number that another run had reached at the same time,
 * with the tolerances of input/flow/sequence.c. */
#include "trace/merge/tap_flow.h"

#include "base/clock.h"

static const int64_t REUSE_IDLE_NS = FT_NS_PER_S;

static void add_runs(ft_sequence_runs *runs, ft_tap_flow *tf, ft_arena *arena) {
    ft_transfer **room = FT_NEW(arena, ft_transfer *, tf->rows.count);
    ft_sequence_run *run = NULL;
    FT_EACH (row, tf->rows) {
        ft_transfer *t = *row;
        if (!ft_has_range(t)) continue;
        if (!run ||
            (t->sequence_first > run->end ? t->sequence_first - run->end : run->end - t->sequence_first) >> 32) {
            FT_PUSH(
                arena, *runs,
                (ft_sequence_run){tf, {room, 0}, t->sequence_first, .start_ns = t->start_ns, .restarts = run != NULL});
            run = &runs->at[runs->count - 1];
        }
        *room++ = t;
        run->rows.count++;
        if (t->sequence_first < run->first) run->first = t->sequence_first;
        if (t->sequence_end > run->end) run->end = t->sequence_end;
        if (t->end_ns > run->end_ns) run->end_ns = t->end_ns;
    }
}

static int by_start(const void *left, const void *right) {
    const ft_sequence_run *a = left, *b = right;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    if (a->tap_flow != b->tap_flow) return a->tap_flow < b->tap_flow ? -1 : 1;
    return (a->rows.at > b->rows.at) - (a->rows.at < b->rows.at);
}

/* The number that a run had reached at a time. */
static uint64_t number_at(const ft_sequence_run *run, int64_t time_ns) {
    if (time_ns >= run->end_ns) return run->end;
    const size_t started = ft_started_by(run->rows.at, run->rows.count, time_ns);
    if (started == 0) return run->first;
    const ft_transfer *t = run->rows.at[started - 1];
    if (time_ns >= t->end_ns) return t->sequence_end;
    const double share = (double)(time_ns - t->start_ns) / (double)(t->end_ns - t->start_ns);
    return t->sequence_first + (uint64_t)(share * (double)(t->sequence_end - t->sequence_first));
}

/* Serial number arithmetic (RFC 1982). */
static int64_t distance(const ft_sequence_run *run, uint64_t from) {
    const unsigned bits = run->tap_flow->description->number_bits, spare = bits && bits < 48 ? 64 - bits : 16;
    return (int64_t)((run->first - from) << spare) >> spare;
}

/* How a run would fit on to one that is already placed. */
typedef struct {
    const ft_sequence_run *other;
    uint64_t reached; /* the other's number at the run's start */
    int64_t ahead, idle_ns;
} fit;

/* Whether the other tap saw the run's first number at about the same time. */
static bool was_seen_by_both(const ft_sequence_run *run, fit f) {
    const uint64_t slack = run->tap_flow->description->flags & FT_FLOW_COUNTS_BYTES ? 1 << 20 : 1 << 6;
    const uint64_t number = f.reached + (uint64_t)f.ahead;
    const int64_t later_ns = run->start_ns + (run->start_ns < INT64_MAX - FT_COPY_WINDOW_NS ? FT_COPY_WINDOW_NS : 0);
    return ft_ran_together(run->tap_flow, f.other->tap_flow) && f.idle_ns <= FT_COPY_WINDOW_NS &&
           number + slack >= number_at(f.other, run->start_ns - FT_COPY_WINDOW_NS) &&
           number <= number_at(f.other, later_ns) + slack;
}

static bool continues(const ft_sequence_run *run, fit f) {
    enum { TCP_REACH = 1 << 30, PACKET_REACH = 1 << 16, REACH_BETWEEN_TAPS = 1 << 22 };
    const uint32_t flags = run->tap_flow->description->flags;
    if (was_seen_by_both(run, f)) return true;
    if (flags & FT_FLOW_COUNTS_BYTES)
        return run->restarts || flags & FT_FLOW_OPENS ? distance(run, f.other->first) == 0
                                                      : llabs(f.ahead) <= TCP_REACH;
    /* Queue pairs are reused after a pause, and keys are replaced without one. */
    const bool idle = f.idle_ns > REUSE_IDLE_NS, never_repeats = run->rows.at[0]->flags & FT_TRANSFER_ENCRYPTED;
    if (run->restarts || (flags & FT_FLOW_OPENS && f.ahead < -1 && (idle || never_repeats))) return false;
    const int64_t reach =
        ft_ran_together(run->tap_flow, f.other->tap_flow) && !idle ? REACH_BETWEEN_TAPS : PACKET_REACH;
    return f.ahead <= reach ? f.ahead >= -reach : !idle && (uint64_t)(f.ahead - reach) <= f.other->end - f.other->first;
}

static bool is_closer(fit a, fit b) {
    return !b.other || (a.idle_ns != b.idle_ns ? a.idle_ns < b.idle_ns : llabs(a.ahead) < llabs(b.ahead));
}

static void place(ft_sequence_run *run, const ft_sequence_run *const *placed, size_t count, uint32_t *spaces) {
    fit best = {0};
    for (size_t i = 0; i < count; i++) {
        const ft_sequence_run *other = placed[i];
        if (other->tap_flow == run->tap_flow) continue;
        fit f = {.other = other, .reached = number_at(other, run->start_ns)};
        f.ahead = distance(run, f.reached);
        f.idle_ns = ft_time_from(ft_nearest(other->rows.at, other->rows.count, run->start_ns), run->start_ns);
        if (is_closer(f, best) && continues(run, f)) best = f;
    }
    run->space = best.other ? best.other->space : (*spaces)++;
    run->shift =
        (best.other ? best.reached + best.other->shift + (uint64_t)best.ahead : UINT64_C(1) << 62) - run->first;
}

/* Drops the runs that have ended, except the latest, since only that one can be continued. */
static size_t forget_old_runs(const ft_sequence_run **placed, size_t count, int64_t now_ns) {
    int64_t latest_ns = 0;
    for (size_t i = 0; i < count; i++)
        if (placed[i]->end_ns > latest_ns) latest_ns = placed[i]->end_ns;
    size_t kept = 0;
    for (size_t i = count > FT_MAX_OVERLAPPING_PARTS ? 1 : 0; i < count; i++)
        if (placed[i]->end_ns == latest_ns || now_ns - placed[i]->end_ns <= FT_COPY_WINDOW_NS)
            placed[kept++] = placed[i];
    return kept;
}

ft_sequence_runs ft_place_runs(ft_tap_flows all, ft_arena *arena) {
    ft_sequence_runs runs = {0};
    FT_EACH (tf, all) add_runs(&runs, tf, arena);
    if (runs.count) qsort(runs.at, runs.count, sizeof *runs.at, by_start);
    const ft_sequence_run **placed = FT_NEW(arena, const ft_sequence_run *, runs.count);
    size_t count = 0;
    uint32_t spaces = 0;
    FT_EACH (run, runs) {
        count = forget_old_runs(placed, count, run->start_ns);
        place(run, placed, count, &spaces);
        placed[count++] = run;
    }
    return runs;
}
