#include "input/clock/jump.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/random.h"
#include "base/stats.h"
#include "input/decode/packet.h"

#include <stdlib.h>

static void set_number(ft_flow_point *point, uint32_t number, unsigned bits, bool counts_bytes) {
    point->number = number << (32 - bits);
    point->max_advance = ft_max_advance_of(counts_bytes, bits);
}

/* An sFlow datagram's sequence number follows the version, the agent's address with its type, and the sub-agent. */
static void number_datagram(ft_flow_point *point, const ft_packet *p) {
    enum { AGENT_IPV6 = 2 };
    ft_cursor c = {p->payload, (size_t)(p->captured_end - p->payload)};
    const uint8_t *start = ft_take(&c, 8);
    const uint8_t *number = start && ft_take(&c, ft_be32(start + 4) == AGENT_IPV6 ? 20 : 8) ? ft_take(&c, 4) : NULL;
    if (number) set_number(point, ft_be32(number), 32, false);
}

/* The value of the timestamp option, or 0. It is expected as the last option, as in appendix A of RFC 7323. */
static uint32_t tcp_timestamp(const ft_packet *p) {
    enum { OPTION_BYTES = 12, SHORTEST_HEADERS = 40 };
    if (!p->ip || p->header_bytes < SHORTEST_HEADERS + OPTION_BYTES || p->header_bytes > p->captured_end - p->ip)
        return 0;
    const uint8_t *option = p->ip + p->header_bytes - OPTION_BYTES;
    return ft_be32(option) == 0x0101080A ? ft_be32(option + 4) : 0;
}

/* Interfaces may have clocks of their own, so a flow is followed on each apart. */
ft_flow_point ft_flow_point_of(const ft_record *record, uint64_t index) {
    enum { PSN_BITS = 24, IP_ID_ADVANCE = 4 };
    ft_packet p;
    ft_decode(record, &p);
    ft_flow_point point = {.time_ns = record->time_ns, .index = index, .wire_bytes = record->wire_bytes};
    if (p.fate != FT_FATE_FLOW && p.fate != FT_FATE_SFLOW) return point;
    const bool answers = p.rdma_op == FT_RDMA_ACK;
    point.flow = ft_mix((uint64_t)ft_flow_hash(&p.key) << 32 | record->interface << 1 | answers);
    if (p.fate == FT_FATE_SFLOW) {
        if (p.payload) number_datagram(&point, &p);
    } else if (p.key.protocol == FT_PROTOCOL_TCP &&
               p.is & FT_IS_SEQUENCED) { /* data and acknowledgements both move it */
        if (!(p.tcp_flags & (FT_TCP_SYN | FT_TCP_RST)))
            set_number(&point, p.sequence + p.payload_bytes + p.ack, 32, true);
        point.sender_ms = tcp_timestamp(&p);
    } else if (p.is & FT_IS_SEQUENCED || answers) {
        set_number(&point, p.sequence, ft_is_rdma(p.key.protocol) ? PSN_BITS : 32, false);
    } else if (p.ip_id) {
        point.flow = ~point.flow;
        point.number = (uint32_t)p.ip_id << 16;
        point.max_advance = IP_ID_ADVANCE << 16;
        point.weak = true;
    }
    return point;
}

ft_transition *ft_history_add(ft_history *h, int64_t before_ns, int64_t after_ns, uint64_t after_index) {
    const bool pause = after_ns - before_ns >= FT_PAUSE_NS;
    uint8_t *slot =
        pause ? &h->pause_slots[h->pauses % FT_PAUSES_KEPT] : &h->sample_slots[h->samples % FT_SAMPLES_KEPT];
    if (pause ? h->pauses < FT_PAUSES_KEPT : h->samples < FT_SAMPLES_KEPT) {
        if (!FT_RESERVE(h->at, h->capacity, h->count + 1)) return NULL;
        h->at[h->count] = (ft_transition){0};
        *slot = (uint8_t)h->count++;
    }
    ft_transition *t = &h->at[*slot];
    t->before.time_ns = before_ns;
    t->before.index = after_index - 1;
    t->after.time_ns = after_ns;
    t->after.index = after_index;
    t->burst = after_index - h->burst_start;
    ++*(pause ? &h->pauses : &h->samples);
    if (pause) h->burst_start = after_index;
    return t;
}

int64_t ft_longest_pause_ns(const ft_history *h) {
    int64_t longest_ns = 0;
    for (size_t i = 0; i < h->count; i++)
        if (ft_gap_ns(&h->at[i]) > longest_ns) longest_ns = ft_gap_ns(&h->at[i]);
    return longest_ns;
}

ft_transition *ft_find_outlier_rise(const ft_history *h, int64_t jump_ns) {
    for (size_t i = 0; i < h->count; i++)
        if (h->last.index - h->at[i].before.index < FT_OUTLIER_RUN && ft_undoes(ft_gap_ns(&h->at[i]), jump_ns))
            return &h->at[i];
    return NULL;
}

static int by_flow(const void *left, const void *right) {
    const ft_flow_point *a = left, *b = right;
    return (a->flow > b->flow) - (a->flow < b->flow);
}

static int by_flow_and_latest_first(const void *left, const void *right) {
    const ft_flow_point *a = left, *b = right;
    return a->flow != b->flow ? by_flow(a, b) : (a->index < b->index) - (a->index > b->index);
}

static int64_t sender_elapsed_ns(const ft_flow_point *from, const ft_flow_point *to) {
    return (int32_t)(to->sender_ms - from->sender_ms) * FT_NS_PER_MS;
}

/* A sender may count in any unit, so its timestamps are believed only if they have kept time with the capture. */
static bool counts_milliseconds(const ft_flow_point *from, const ft_flow_point *to) {
    const int64_t elapsed_ns = to->time_ns - from->time_ns;
    return from->sender_ms && elapsed_ns >= 4 * FT_PAUSE_NS &&
           llabs(sender_elapsed_ns(from, to) - elapsed_ns) <= elapsed_ns / 8;
}

void ft_jump_check_open(ft_jump_check *check, const ft_history *before, int64_t jump_ns) {
    ft_flow_point *all = check->flows;
    size_t count = 0;
    for (size_t i = 0; i < before->count; i++) {
        if (before->at[i].before.max_advance) all[count++] = before->at[i].before;
        if (before->at[i].after.max_advance) all[count++] = before->at[i].after;
    }
    if (before->last.max_advance) all[count++] = before->last;
    qsort(all, count, sizeof *all, by_flow_and_latest_first);
    check->count = check->step_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        ft_flow_point latest = all[first];
        bool timed = false;
        for (; end < count && all[end].flow == latest.flow; end++) timed |= counts_milliseconds(&all[end], &latest);
        if (!timed) latest.sender_ms = 0;
        all[check->count++] = latest;
    }
    check->last_index = before->last.index;
    check->jump_ns = jump_ns;
    memset(check->votes, 0, sizeof check->votes);
}

ft_flow_point *ft_jump_check_find(ft_jump_check *check, const ft_flow_point *point) {
    return bsearch(point, check->flows, check->count, sizeof *point, by_flow);
}

static uint64_t reach_of(const ft_flow_point *point, uint64_t records) {
    enum { SLACK_RECORDS = 64 };
    return (ft_min(records, UINT32_MAX) + SLACK_RECORDS) * point->max_advance;
}

/* Numbers wrap, so one that is far ahead may as well be behind. */
bool ft_runs_on(const ft_flow_point *before, const ft_flow_point *after, uint64_t records) {
    const uint32_t ahead = after->number - before->number;
    return ahead > 0 && ahead <= reach_of(before, records) && ahead <= UINT32_MAX / (before->weak ? 64 : 16);
}

void ft_jump_check_add(ft_jump_check *check, const ft_flow_point *after) {
    enum { COPY_RECORDS = 4, DOUBT = 16 };
    ft_flow_point *before = after->max_advance ? ft_jump_check_find(check, after) : NULL;
    if (!before || !before->max_advance) return;
    const uint64_t records = check->last_index - before->index + after->index;
    const int32_t ahead = (int32_t)(after->number - before->number);
    if (ahead == 0 && records < COPY_RECORDS) return;
    if (ft_runs_on(before, after, records)) {
        check->votes[before->weak].runs_on++;
        check->votes[before->weak].set_back +=
            check->jump_ns > 0 && before->time_ns - after->time_ns > check->jump_ns / 4;
        if (before->sender_ms && after->sender_ms && check->step_count < FT_STEPS_KEPT)
            check->steps_ns[check->step_count++] =
                (double)(before->time_ns - after->time_ns + sender_elapsed_ns(before, after));
    } else {
        check->votes[before->weak].broken += ahead < 0 || (uint64_t)ahead > DOUBT * reach_of(before, records);
    }
    before->max_advance = 0;
}

/* A retransmission breaks a flow's order too, so a few such votes are outweighed. */
ft_jump_verdict ft_jump_check_judge(const ft_jump_check *check) {
    const size_t kind = check->votes[0].runs_on + check->votes[0].broken == 0;
    const unsigned runs_on = check->votes[kind].runs_on, broken = check->votes[kind].broken;
    if (runs_on <= 2 * broken) return broken ? FT_JUMP_BREAKS_FLOWS : FT_JUMP_UNKNOWN;
    return check->votes[kind].set_back ? FT_JUMP_SET_BACK : FT_JUMP_IN_ORDER;
}
