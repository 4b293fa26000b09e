/* Codes a transfer as a row of numbers. Most fields can be predicted from the packet count and from the flow's last
 * transfer. The row holds the differences from those predictions, which are mostly 0. */
#include "trace/ftap/format.h"

#include "base/array.h"

#include <string.h>

enum { NO_RANGE, RANGE_OF_PACKETS, RANGE_OF_PAYLOAD, OTHER_RANGE };

/* Flows are numbered by first appearance, so a file cannot make the table outgrow its rows. */
static ft_status find_flow(ftap_history *history, uint64_t flow, struct ftap_flow **last) {
    if (flow > history->flow_count || flow >= UINT32_MAX) return FT_ERR_FORMAT;
    if (flow == history->flow_count) {
        if (!FT_RESERVE(history->flows, history->flow_capacity, history->flow_count + 1)) return FT_ERR_MEMORY;
        history->flows[history->flow_count++] = (struct ftap_flow){0};
    }
    *last = &history->flows[flow];
    return FT_OK;
}

static void remember(ftap_history *history, struct ftap_flow *last, const ft_transfer *t) {
    const uint64_t headers = t->wire_bytes - t->payload_bytes;
    if (t->packets && headers != (uint64_t)last->header_bytes * t->packets && headers / t->packets <= UINT8_MAX)
        last->header_bytes = (uint16_t)(headers / t->packets);
    if (t->sequence_first || t->sequence_end) last->sequence_end = t->sequence_end;
    last->src = t->src;
    last->dst = t->dst;
    last->flags = t->flags;
    last->tap = t->tap;
    last->largest_packet = t->largest_packet;
    history->start_ns = (uint64_t)t->start_ns;
    history->flow = t->flow;
}

static uint64_t expected_wire_bytes(const ft_transfer *t) {
    return (uint64_t)t->full_packets * t->largest_packet +
           (uint64_t)(t->packets - t->full_packets) * t->smallest_packet;
}

static uint64_t expected_payload_bytes(const ft_transfer *t, const struct ftap_flow *last) {
    return t->wire_bytes - (uint64_t)t->packets * last->header_bytes;
}

static void encode_range(const ft_transfer *t, const struct ftap_flow *last, uint64_t row[FTAP_COLUMNS]) {
    const uint64_t span = t->sequence_end - t->sequence_first;
    const unsigned form = !t->sequence_first && !t->sequence_end ? NO_RANGE
                          : span == t->packets                   ? RANGE_OF_PACKETS
                          : span == t->payload_bytes             ? RANGE_OF_PAYLOAD
                                                                 : OTHER_RANGE;
    row[FTAP_SEQUENCE_FORM] = form;
    row[FTAP_SEQUENCE_GAP] = form == NO_RANGE ? 0 : ftap_change(last->sequence_end, t->sequence_first);
    row[FTAP_SEQUENCE_SPAN] = form == OTHER_RANGE ? span : 0;
}

static void decode_range(const uint64_t row[FTAP_COLUMNS], const struct ftap_flow *last, ft_transfer *t) {
    const uint64_t form = row[FTAP_SEQUENCE_FORM];
    if (form == NO_RANGE) return;
    t->sequence_first = ftap_apply(last->sequence_end, row[FTAP_SEQUENCE_GAP]);
    t->sequence_end = t->sequence_first + (form == RANGE_OF_PACKETS   ? t->packets
                                           : form == RANGE_OF_PAYLOAD ? t->payload_bytes
                                                                      : row[FTAP_SEQUENCE_SPAN]);
}

ft_status ft_ftap_encode_row(ftap_history *history, const ft_transfer *t, uint64_t row[FTAP_COLUMNS]) {
    struct ftap_flow *last;
    const ft_status status = find_flow(history, t->flow, &last);
    if (status != FT_OK) return status;
    row[FTAP_FLOW] = ftap_change(history->flow, t->flow);
    row[FTAP_START] = ftap_change(history->start_ns, (uint64_t)t->start_ns);
    row[FTAP_DURATION] = (uint64_t)(t->end_ns - t->start_ns);
    row[FTAP_SRC] = t->src ^ last->src;
    row[FTAP_DST] = t->dst ^ last->dst;
    row[FTAP_FLAGS] = t->flags ^ last->flags;
    row[FTAP_TAP] = t->tap ^ last->tap;
    row[FTAP_PACKETS] = t->packets;
    row[FTAP_SHORT_PACKETS] = t->packets - t->full_packets;
    row[FTAP_LARGEST] = t->largest_packet ^ last->largest_packet;
    row[FTAP_SMALLEST] = t->smallest_packet ^ t->largest_packet;
    row[FTAP_WIRE] = ftap_change(expected_wire_bytes(t), t->wire_bytes);
    row[FTAP_PAYLOAD] = ftap_change(expected_payload_bytes(t, last), t->payload_bytes);
    row[FTAP_SAMPLES] = t->samples;
    encode_range(t, last, row);
    remember(history, last, t);
    return FT_OK;
}

static bool fits(const uint64_t row[FTAP_COLUMNS]) {
    const uint64_t words =
        row[FTAP_SRC] | row[FTAP_DST] | row[FTAP_PACKETS] | row[FTAP_SHORT_PACKETS] | row[FTAP_SAMPLES];
    const uint64_t halves = row[FTAP_FLAGS] | row[FTAP_TAP] | row[FTAP_LARGEST] | row[FTAP_SMALLEST];
    return words <= UINT32_MAX && halves <= UINT16_MAX && row[FTAP_SEQUENCE_FORM] <= OTHER_RANGE;
}

ft_status ft_ftap_decode_row(ftap_history *history, const uint64_t row[FTAP_COLUMNS], uint64_t tick_ns,
                             ft_transfer *t) {
    const uint64_t flow = ftap_apply(history->flow, row[FTAP_FLOW]);
    const uint64_t start_ns = history->start_ns + ftap_apply(0, row[FTAP_START]) * tick_ns;
    const uint64_t end_ns = start_ns + row[FTAP_DURATION] * tick_ns;
    if (!fits(row) || start_ns > end_ns || end_ns > INT64_MAX) return FT_ERR_FORMAT;
    struct ftap_flow *last;
    const ft_status status = find_flow(history, flow, &last);
    if (status != FT_OK) return status;
    const uint16_t largest = (uint16_t)(row[FTAP_LARGEST] ^ last->largest_packet);
    *t = (ft_transfer){
        .start_ns = (int64_t)start_ns,
        .end_ns = (int64_t)end_ns,
        .src = (uint32_t)row[FTAP_SRC] ^ last->src,
        .dst = (uint32_t)row[FTAP_DST] ^ last->dst,
        .flow = (uint32_t)flow,
        .packets = (uint32_t)row[FTAP_PACKETS],
        .samples = (uint32_t)row[FTAP_SAMPLES],
        .full_packets = (uint32_t)(row[FTAP_PACKETS] - row[FTAP_SHORT_PACKETS]),
        .largest_packet = largest,
        .smallest_packet = (uint16_t)(row[FTAP_SMALLEST] ^ largest),
        .tap = (uint16_t)(row[FTAP_TAP] ^ last->tap),
        .flags = (uint16_t)(row[FTAP_FLAGS] ^ last->flags),
    };
    t->wire_bytes = ftap_apply(expected_wire_bytes(t), row[FTAP_WIRE]);
    t->payload_bytes = ftap_apply(expected_payload_bytes(t, last), row[FTAP_PAYLOAD]);
    decode_range(row, last, t);
    remember(history, last, t);
    return FT_OK;
}

void ft_ftap_encode_flow(const struct ftap_flow *f, uint64_t row[FTAP_COLUMNS]) {
    const uint64_t cells[FTAP_SEEK_COLUMNS] = {f->src,          f->dst,         f->flags, f->tap, f->largest_packet,
                                               f->header_bytes, f->sequence_end};
    memcpy(row, cells, sizeof cells);
}

ft_status ft_ftap_decode_flow(ftap_history *history, const uint64_t row[FTAP_COLUMNS], ft_transfer *t) {
    if ((row[0] | row[1]) > UINT32_MAX || (row[2] | row[3] | row[4] | row[5]) > UINT16_MAX) return FT_ERR_FORMAT;
    const uint32_t flow = (uint32_t)history->flow_count;
    struct ftap_flow *f;
    const ft_status status = find_flow(history, flow, &f);
    if (status != FT_OK) return status;
    *f = (struct ftap_flow){.src = (uint32_t)row[0],
                            .dst = (uint32_t)row[1],
                            .flags = (uint16_t)row[2],
                            .tap = (uint16_t)row[3],
                            .largest_packet = (uint16_t)row[4],
                            .header_bytes = (uint16_t)row[5],
                            .sequence_end = row[6]};
    *t = (ft_transfer){.src = f->src, .dst = f->dst, .flow = flow, .tap = f->tap, .flags = f->flags};
    return FT_OK;
}
