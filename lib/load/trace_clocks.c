/* Aligns the clocks of parts as those of captures are, with their marks for landmarks. */
#include "load/sketch.h"

#include "base/array.h"
#include "base/random.h"
#include "flow/describe.h"

#include <stdlib.h>

/* Packets of other kinds, such as heartbeats, can come again just as they were. */
static bool is_numbered(ft_protocol protocol) {
    return protocol == FT_PROTOCOL_TCP || ft_is_rdma(protocol) || protocol == FT_PROTOCOL_WIREGUARD ||
           protocol == FT_PROTOCOL_ESP;
}

static bool add_landmarks(const ft_part *part, uint32_t number, size_t most, ft_landmarks *landmarks) {
    const ft_trace *trace = part->trace;
    bool *ascending = calloc((size_t)part->flow_count + 1, sizeof *ascending);
    const bool room = ascending && FT_RESERVE(landmarks->at, landmarks->capacity, landmarks->count + most);
    for (size_t i = 0; room && i < trace->count; i++) /* a tidy part's hosts are in order of name */
        ascending[trace->transfers[i].flow] = trace->transfers[i].src < trace->transfers[i].dst;
    for (size_t i = 0; room && i < part->mark_count && i < most; i++) {
        const ft_mark *mark = &part->marks[i];
        const ft_part_flow *flow = &part->flows[mark->flow];
        const ft_protocol protocol = ft_protocol_named(ft_part_word(part, flow->protocol));
        if (is_numbered(protocol) && mark->time_ns <= trace->totals.end_ns)
            landmarks->at[landmarks->count++] =
                (ft_landmark){ft_mix(ft_part_flow_identity(part, flow) + mark->hash), mark->time_ns, number,
                              ascending[mark->flow], ft_is_rdma(protocol)};
    }
    free(ascending);
    return room;
}

ft_status ft_align_parts(ft_loader *l, ft_error *err) {
    enum { LANDMARK_BUDGET = 1 << 21, FEWEST_LANDMARKS = 128 };
    const ft_parts *parts = &l->input->reduced.parts;
    ft_loader stand_in = {.input = l->input, .source_count = parts->count};
    stand_in.sources = calloc(parts->count, sizeof *stand_in.sources);
    const size_t share = LANDMARK_BUDGET / parts->count + FEWEST_LANDMARKS;
    ft_landmarks landmarks = {0};
    bool added = stand_in.sources;
    for (uint32_t i = 0; i < parts->count && added; i++) {
        const ft_part *part = parts->at[i];
        const ft_totals *span = &part->trace->totals;
        const size_t before = landmarks.count;
        if (span->end_ns / FT_NS_PER_S <= FT_LATEST_S)
            added = add_landmarks(part, i, part->mark_count < share ? part->mark_count : share, &landmarks);
        stand_in.sources[i] = (ft_source){.path = part->origin,
                                          .first_ns = span->start_ns,
                                          .last_ns = span->end_ns,
                                          .landmark_count = landmarks.count - before};
    }
    const ft_status status = added ? ft_align_by_landmarks(&stand_in, landmarks, err) : ft_out_of_memory(err);
    for (size_t i = 0; i < parts->count && status == FT_OK; i++)
        parts->at[i]->offset_ns = stand_in.sources[i].offset_ns;
    free(stand_in.sources);
    free(landmarks.at);
    return status;
}
