#include "input/flow/ledger.h"

#include "base/array.h"
#include "base/error.h"
#include "base/stats.h"

#include <stdlib.h>

enum { FILLED = FT_STRETCH_KINDS }; /* a late packet, whose numbers are in no gap after all */
enum { MIN_MARKS = 128, PACKETS_EACH_MARK = 128 };

struct ft_candidate {
    uint64_t score;
    int64_t time_ns;
    uint32_t flow;
};

void ft_ledger_clear(ft_ledger *ledger) {
    free(ledger->stretches);
    free(ledger->candidates);
    *ledger = (ft_ledger){0};
}

static int best_first(const void *left, const void *right) {
    const struct ft_candidate *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->flow != b->flow) return a->flow < b->flow ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* A packet that comes again and again, like a heartbeat, would fill the sample. Its first and last time are enough to
 * show that it is no landmark. */
static void keep_best(ft_ledger *ledger, size_t most) {
    struct ft_candidate *all = ledger->candidates;
    if (ledger->candidate_count) qsort(all, ledger->candidate_count, sizeof *all, best_first);
    size_t kept = 0;
    for (size_t i = 0; i < ledger->candidate_count && kept < most; i++) {
        kept -= kept >= 2 && all[kept - 2].score == all[i].score && all[kept - 2].flow == all[i].flow;
        all[kept++] = all[i];
    }
    ledger->candidate_count = kept;
    if (kept == most) ledger->lowest_score = all[kept - 1].score;
}

bool ft_ledger_sample(ft_ledger *ledger, const ft_flow *flow, const ft_packet *p, uint64_t score) {
    if (ledger->candidate_count == (size_t)2 * FT_MAX_MARKS) keep_best(ledger, FT_MAX_MARKS);
    if (!FT_RESERVE(ledger->candidates, ledger->candidate_capacity, ledger->candidate_count + 1)) return false;
    ledger->candidates[ledger->candidate_count++] = (struct ft_candidate){score, p->time_ns, flow->id};
    return true;
}

bool ft_ledger_stretch(ft_ledger *ledger, const ft_flow *flow, const ft_packet *p, const ft_advance *advance,
                       bool control) {
    if (ledger->stretch_count == FT_MAX_STRETCHES) return true;
    if (!FT_RESERVE(ledger->stretches, ledger->stretch_capacity, ledger->stretch_count + 1)) return false;
    ft_part_stretch *s = &ledger->stretches[ledger->stretch_count++];
    const uint64_t own = ft_numbers_in(p), first = advance->late_at, bytes = advance->new_bytes;
    if (!first)
        *s = (ft_part_stretch){advance->first, advance->end - own,
                               bytes > p->payload_bytes ? bytes - p->payload_bytes : 0,
                               .kind = control ? FT_CONTROL_GAP : FT_DATA_GAP};
    else if (first < flow->sequence.origin)
        *s = (ft_part_stretch){first, first + own, bytes, p->time_ns,
                               .kind = control ? FT_EARLY_CONTROL : FT_EARLY_DATA};
    else
        *s = (ft_part_stretch){first, first + own, .kind = FILLED};
    s->flow = flow->id;
    return true;
}

static bool add_stretch(ft_part *part, ft_part_stretch stretch) {
    if (stretch.first >= stretch.end) return true;
    if (!FT_RESERVE(part->stretches, part->stretch_capacity, part->stretch_count + 1)) return false;
    part->stretches[part->stretch_count++] = stretch;
    return true;
}

/* Adds what the late packets left of a gap. `*late` moves on through them. */
static bool add_gap(ft_part *part, ft_part_stretch gap, uint32_t flow, const ft_part_stretch **late,
                    const ft_part_stretch *end) {
    while (*late < end && ((*late)->flow < gap.flow || ((*late)->flow == gap.flow && (*late)->end <= gap.first)))
        ++*late;
    const double bytes_each = (double)gap.bytes / (double)(gap.end - gap.first);
    ft_part_stretch rest = gap;
    rest.flow = flow;
    for (const ft_part_stretch *s = *late; s < end && s->flow == gap.flow && s->first < gap.end; s++) {
        if (s->end <= rest.first) continue;
        if (s->first > rest.first) {
            const uint64_t bytes = (uint64_t)(bytes_each * (double)(s->first - rest.first) + 0.5);
            if (!add_stretch(part, (ft_part_stretch){rest.first, s->first, bytes, 0, flow, gap.kind})) return false;
        }
        rest.first = s->end < gap.end ? s->end : gap.end;
        rest.bytes = (uint64_t)(bytes_each * (double)(rest.end - rest.first) + 0.5);
    }
    return add_stretch(part, rest);
}

static int late_ones_last(const void *left, const void *right) {
    const ft_part_stretch *a = left, *b = right;
    if ((a->kind == FILLED) != (b->kind == FILLED)) return a->kind == FILLED ? 1 : -1;
    if (a->flow != b->flow) return a->flow < b->flow ? -1 : 1;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool add_stretches(ft_ledger *ledger, const ft_map *numbers, ft_part *part) {
    if (ledger->stretch_count == 0) return true;
    qsort(ledger->stretches, ledger->stretch_count, sizeof *ledger->stretches, late_ones_last);
    const ft_part_stretch *end = ledger->stretches + ledger->stretch_count, *late = ledger->stretches;
    while (late < end && late->kind != FILLED) late++;
    for (const ft_part_stretch *s = ledger->stretches; s < end && s->kind != FILLED; s++) {
        ft_part_stretch renumbered = *s;
        renumbered.flow = ft_map_get(numbers, s->flow);
        if (renumbered.flow == FT_NONE) continue;
        if (!(ft_is_gap(s->kind) ? add_gap(part, *s, renumbered.flow, &late, end) : add_stretch(part, renumbered)))
            return false;
    }
    return true;
}

static bool add_marks(ft_ledger *ledger, const ft_map *numbers, ft_part *part) {
    keep_best(ledger, ft_min(ft_max(ledger->packets / PACKETS_EACH_MARK, MIN_MARKS), FT_MAX_MARKS));
    if (!FT_RESERVE(part->marks, part->mark_capacity, part->mark_count + ledger->candidate_count)) return false;
    for (size_t i = 0; i < ledger->candidate_count; i++) {
        const struct ft_candidate *c = &ledger->candidates[i];
        const uint32_t flow = ft_map_get(numbers, c->flow);
        if (flow != FT_NONE) part->marks[part->mark_count++] = (ft_mark){c->time_ns, flow, (uint32_t)c->score};
    }
    return true;
}

ft_status ft_ledger_close(ft_ledger *ledger, const ft_map *numbers, ft_part *part, ft_error *err) {
    const bool added = add_stretches(ledger, numbers, part) && add_marks(ledger, numbers, part);
    ft_ledger_clear(ledger);
    return added ? FT_OK : ft_out_of_memory(err);
}
