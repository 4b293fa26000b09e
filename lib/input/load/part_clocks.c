/* Aligns the clocks of parts with the code that aligns captures. Digests serve as landmarks, and transfers as
 * records. */
#include "input/load/sketch.h"

#include "base/array.h"
#include "base/random.h"
#include "input/flow/describe.h"

#include <stdlib.h>

/* Whether the protocol numbers its packets. Other packets, such as heartbeats, can repeat exactly, and are no
 * landmarks. */
static bool is_numbered(ft_protocol protocol) {
    return protocol == FT_PROTOCOL_TCP || ft_is_rdma(protocol) || protocol == FT_PROTOCOL_WIREGUARD ||
           protocol == FT_PROTOCOL_ESP || protocol == FT_PROTOCOL_UET;
}

static bool add_landmarks(const ft_part *part, uint32_t number, size_t most, ft_landmarks *landmarks) {
    const ft_trace *trace = part->trace;
    bool *ascending = calloc((size_t)part->flow_count + 1, sizeof *ascending);
    const bool room = ascending && FT_RESERVE(landmarks->at, landmarks->capacity, landmarks->count + most);
    for (size_t i = 0; room && i < trace->count; i++) /* a finished part's hosts are in order of name */
        ascending[trace->transfers[i].flow] = trace->transfers[i].src < trace->transfers[i].dst;
    for (size_t i = 0; room && i < part->digest_count && i < most; i++) {
        const ft_part_digest *digest = &part->digests[i];
        const ft_part_flow *flow = &part->flows[digest->flow];
        const ft_protocol protocol = ft_protocol_named(ft_part_word(part, flow->protocol));
        if (is_numbered(protocol) && digest->time_ns <= trace->totals.end_ns)
            landmarks->at[landmarks->count++] =
                (ft_landmark){ft_mix(ft_part_flow_identity(part, flow) + digest->hash), digest->time_ns, number,
                              ascending[digest->flow], ft_is_rdma(protocol)};
    }
    free(ascending);
    return room;
}

static ft_flow_point point_of(const ft_part *part, const uint64_t *identities, const ft_transfer *t, bool at_end) {
    ft_flow_point point = {.flow = identities[t->flow],
                           .time_ns = at_end ? t->end_ns : t->start_ns,
                           .index = (uint64_t)(t - part->trace->transfers),
                           .wire_bytes = t->flags & FT_TRANSFER_CONTROL};
    const ft_part_flow *flow = ft_part_describe(part, t->flow);
    if (!flow || !t->sequence_end || flow->number_bits < 16 || flow->number_bits > 32) return point;
    point.number = (uint32_t)(at_end ? t->sequence_end : t->sequence_first + 1) << (32 - flow->number_bits);
    point.max_advance = ft_max_advance_of(flow->flags & FT_FLOW_COUNTS_BYTES, flow->number_bits);
    return point;
}

static bool add_transition(ft_history *h, ft_flow_point before, ft_flow_point after) {
    ft_transition *t = ft_history_add(h, before.time_ns, after.time_ns, after.index);
    if (t) *t = (ft_transition){before, after, t->burst};
    return t;
}

/* Builds a part's `ends`. Each flow's last transfer serves as a sample in the history. `lasts` must hold a 0 for each
 * flow. */
static bool list_ends(const ft_part *part, const uint64_t *identities, size_t *lasts, ft_file_ends *e) {
    enum { MAX_OPENING_FLOWS = 256 };
    const ft_transfer *all = part->trace->transfers, *latest = all;
    for (size_t i = 0; i < part->trace->count; i++) {
        const ft_flow_point start = point_of(part, identities, &all[i], false);
        if (!start.max_advance) continue;
        if (!lasts[all[i].flow] && e->opening_count < MAX_OPENING_FLOWS) {
            if (!FT_RESERVE(e->opening, e->opening_capacity, e->opening_count + 1)) return false;
            e->opening[e->opening_count++] = start;
        }
        lasts[all[i].flow] = i + 1;
    }
    for (size_t i = 0; i < part->trace->count; i++) {
        const ft_transfer *t = &all[i];
        const int64_t gap_ns = t->start_ns - latest->end_ns;
        if (i < FT_OUTLIER_RUN && gap_ns > e->opening_pause_ns) e->opening_pause_ns = gap_ns;
        if (gap_ns >= FT_PAUSE_NS && !add_transition(&e->history, point_of(part, identities, latest, true),
                                                     point_of(part, identities, t, false)))
            return false;
        if (lasts[t->flow] == i + 1) {
            const ft_flow_point end = point_of(part, identities, t, true);
            if (!add_transition(&e->history, end, end)) return false;
        }
        if (t->end_ns >= latest->end_ns) latest = t;
    }
    e->first = point_of(part, identities, all, false);
    e->history.last = point_of(part, identities, latest, true);
    e->history.last.index = part->trace->count - 1;
    return true;
}

static bool find_ends(const ft_part *part, ft_file_ends *ends) {
    if (part->described == 0 || part->trace->count == 0) return true;
    uint64_t *identities = calloc((size_t)part->flow_count + 1, sizeof *identities);
    size_t *lasts = calloc((size_t)part->flow_count + 1, sizeof *lasts);
    for (uint32_t i = 0; identities && i < part->flow_count; i++)
        if (ft_part_describe(part, i)) identities[i] = ft_part_flow_identity(part, &part->flows[i]);
    const bool found = identities && lasts && list_ends(part, identities, lasts, ends);
    const uint64_t shift_ns = ft_part_count_of(part, FT_SHIFT_COUNT);
    if (shift_ns <= (uint64_t)part->trace->totals.end_ns) ends->shift_ns = (int64_t)shift_ns;
    free(identities);
    free(lasts);
    return found;
}

static bool stand_in_for(const ft_part *part, uint32_t number, size_t share, ft_source *source,
                         ft_landmarks *landmarks) {
    const ft_totals *span = &part->trace->totals;
    *source = (ft_source){.path = part->name, .first_ns = span->start_ns, .last_ns = span->end_ns};
    if (span->end_ns / FT_NS_PER_S > FT_LATEST_S) return true;
    const size_t before = landmarks->count;
    if (!add_landmarks(part, number, part->digest_count < share ? part->digest_count : share, landmarks)) return false;
    source->landmark_count = landmarks->count - before;
    return find_ends(part, &source->ends);
}

static void note_correction(ft_loader *l, const ft_source *s) {
    const int64_t ends_ns[] = {s->first_ns, s->last_ns};
    for (size_t i = 0; i < FT_COUNT(ends_ns); i++) {
        const int64_t moved_ns =
            llabs(ft_map_time(&s->series->fit.map, s->shift_ns, ends_ns[i], &(size_t){0}) - ends_ns[i]);
        if (moved_ns > l->intake.correction_ns) l->intake.correction_ns = moved_ns;
    }
}

ft_status ft_align_parts(ft_loader *l, ft_error *err) {
    enum { LANDMARK_BUDGET = 1 << 21, MIN_LANDMARKS = 128 };
    const ft_parts *parts = &l->input->reduced.parts;
    ft_loader stand_in = {.input = l->input, .source_count = parts->count};
    ft_source *sources = stand_in.sources = calloc(parts->count, sizeof *stand_in.sources);
    if (!sources) return ft_out_of_memory(err);
    const size_t share = LANDMARK_BUDGET / parts->count + MIN_LANDMARKS;
    ft_landmarks landmarks = {0};
    bool added = true;
    for (uint32_t i = 0; i < parts->count && added; i++)
        added = stand_in_for(parts->at[i], i, share, &sources[i], &landmarks);
    const ft_status status = added ? ft_align_by_landmarks(&stand_in, landmarks, err) : ft_out_of_memory(err);
    for (size_t i = 0; i < parts->count && status == FT_OK; i++) {
        const ft_clock_map *map = &sources[i].series->fit.map;
        note_correction(l, &sources[i]);
        if (l->reducing)
            parts->at[i]->offset_ns = sources[i].offset_ns;
        else if (map->count || sources[i].shift_ns)
            ft_map_part_times(parts->at[i], map, sources[i].shift_ns);
    }
    for (size_t i = 0; i < parts->count; i++) {
        sources[i].path = NULL;
        ft_source_free(&sources[i]);
    }
    free(sources);
    free(landmarks.at);
    return status;
}
