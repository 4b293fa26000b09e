#include "input/flow/merge_log.h"

#include "base/array.h"
#include "base/error.h"
#include "base/stats.h"

#include <stdlib.h>

enum { FILLED = FT_RANGE_KINDS }; /* a late packet, whose numbers are in no gap after all */
enum { MIN_DIGESTS = 128, PACKETS_PER_DIGEST = 128 };

struct ft_candidate {
    uint64_t score;
    int64_t time_ns;
    uint32_t flow;
};

void ft_merge_log_clear(ft_merge_log *log) {
    free(log->ranges);
    free(log->candidates);
    *log = (ft_merge_log){0};
}

static int best_first(const void *left, const void *right) {
    const struct ft_candidate *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->flow != b->flow) return a->flow < b->flow ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Keeps the `most` best candidates. A packet that repeats exactly, like a heartbeat, would fill the sample, so only its
 * first and last copies are kept. Two are enough to show that its digest is not unique. */
static void keep_best(ft_merge_log *log, size_t most) {
    struct ft_candidate *all = log->candidates;
    if (log->candidate_count) qsort(all, log->candidate_count, sizeof *all, best_first);
    size_t kept = 0;
    for (size_t i = 0; i < log->candidate_count && kept < most; i++) {
        kept -= kept >= 2 && all[kept - 2].score == all[i].score && all[kept - 2].flow == all[i].flow;
        all[kept++] = all[i];
    }
    log->candidate_count = kept;
    if (kept == most) log->lowest_score = all[kept - 1].score;
}

bool ft_merge_log_digest(ft_merge_log *log, const ft_flow *flow, const ft_packet *p, uint64_t score) {
    if (log->candidate_count == (size_t)2 * FT_MAX_DIGESTS) keep_best(log, FT_MAX_DIGESTS);
    if (!FT_RESERVE(log->candidates, log->candidate_capacity, log->candidate_count + 1)) return false;
    log->candidates[log->candidate_count++] = (struct ft_candidate){score, p->time_ns, flow->id};
    return true;
}

bool ft_merge_log_range(ft_merge_log *log, const ft_flow *flow, const ft_packet *p, const ft_advance *advance,
                        bool control) {
    if (log->range_count == FT_MAX_RANGES) return true;
    if (!FT_RESERVE(log->ranges, log->range_capacity, log->range_count + 1)) return false;
    ft_part_range *s = &log->ranges[log->range_count++];
    const uint64_t own = ft_numbers_in(p), first = advance->late_at, bytes = advance->new_bytes;
    if (!first)
        *s =
            (ft_part_range){advance->first, advance->end - own, bytes > p->payload_bytes ? bytes - p->payload_bytes : 0,
                            .kind = control ? FT_CONTROL_GAP : FT_DATA_GAP};
    else if (first < flow->sequence.origin)
        *s = (ft_part_range){first, first + own, bytes, p->time_ns, .kind = control ? FT_EARLY_CONTROL : FT_EARLY_DATA};
    else
        *s = (ft_part_range){first, first + own, .kind = FILLED};
    s->flow = flow->id;
    return true;
}

static bool add_range(ft_part *part, ft_part_range range) {
    if (range.first >= range.end) return true;
    if (!FT_RESERVE(part->ranges, part->range_capacity, part->range_count + 1)) return false;
    part->ranges[part->range_count++] = range;
    return true;
}

/* Adds the parts of a gap that no late packet filled. `*late` advances through the sorted late packets. */
static bool add_gap(ft_part *part, ft_part_range gap, uint32_t flow, const ft_part_range **late,
                    const ft_part_range *end) {
    while (*late < end && ((*late)->flow < gap.flow || ((*late)->flow == gap.flow && (*late)->end <= gap.first)))
        ++*late;
    const double bytes_each = (double)gap.bytes / (double)(gap.end - gap.first);
    ft_part_range rest = gap;
    rest.flow = flow;
    for (const ft_part_range *s = *late; s < end && s->flow == gap.flow && s->first < gap.end; s++) {
        if (s->end <= rest.first) continue;
        if (s->first > rest.first) {
            const uint64_t bytes = (uint64_t)(bytes_each * (double)(s->first - rest.first) + 0.5);
            if (!add_range(part, (ft_part_range){rest.first, s->first, bytes, 0, flow, gap.kind})) return false;
        }
        rest.first = s->end < gap.end ? s->end : gap.end;
        rest.bytes = (uint64_t)(bytes_each * (double)(rest.end - rest.first) + 0.5);
    }
    return add_range(part, rest);
}

static int late_ones_last(const void *left, const void *right) {
    const ft_part_range *a = left, *b = right;
    if ((a->kind == FILLED) != (b->kind == FILLED)) return a->kind == FILLED ? 1 : -1;
    if (a->flow != b->flow) return a->flow < b->flow ? -1 : 1;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool add_ranges(ft_merge_log *log, const ft_map *numbers, ft_part *part) {
    if (log->range_count == 0) return true;
    qsort(log->ranges, log->range_count, sizeof *log->ranges, late_ones_last);
    const ft_part_range *end = log->ranges + log->range_count, *late = log->ranges;
    while (late < end && late->kind != FILLED) late++;
    for (const ft_part_range *s = log->ranges; s < end && s->kind != FILLED; s++) {
        ft_part_range renumbered = *s;
        renumbered.flow = ft_map_get(numbers, s->flow);
        if (renumbered.flow == FT_NONE) continue;
        if (!(ft_is_gap(s->kind) ? add_gap(part, *s, renumbered.flow, &late, end) : add_range(part, renumbered)))
            return false;
    }
    return true;
}

static bool add_digests(ft_merge_log *log, const ft_map *numbers, ft_part *part) {
    keep_best(log, ft_min(ft_max(log->packets / PACKETS_PER_DIGEST, MIN_DIGESTS), FT_MAX_DIGESTS));
    if (!FT_RESERVE(part->digests, part->digest_capacity, part->digest_count + log->candidate_count)) return false;
    for (size_t i = 0; i < log->candidate_count; i++) {
        const struct ft_candidate *c = &log->candidates[i];
        const uint32_t flow = ft_map_get(numbers, c->flow);
        if (flow != FT_NONE)
            part->digests[part->digest_count++] = (ft_part_digest){c->time_ns, flow, (uint32_t)c->score};
    }
    return true;
}

ft_status ft_merge_log_close(ft_merge_log *log, const ft_map *numbers, ft_part *part, ft_error *err) {
    const bool added = add_ranges(log, numbers, part) && add_digests(log, numbers, part);
    ft_merge_log_clear(log);
    return added ? FT_OK : ft_out_of_memory(err);
}
