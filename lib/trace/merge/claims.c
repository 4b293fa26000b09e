/* Removes duplicates by sequence number. Each transfer claims the positions that it saw, and the gaps that it was
 * credited for. Where claims overlap, one wins and keeps the payload. The loser's packets were mirror copies if its tap
 * ran at the same time as the winner's, and otherwise they were retransmissions. */
#include "trace/merge/tap_flow.h"

#include "trace/fold.h"

#include <math.h>

enum { TINY_FRAME_BYTES = FT_TINY_BYTES + 128 }; /* with its headers */

typedef enum { SEEN, EARLY, GAP } claim_kind; /* strongest first */

typedef struct {
    uint64_t first, end, bytes;
    uint64_t won, copied;         /* positions that it won, and positions that were copies */
    uint64_t won_first, won_end;  /* the first and the end of the positions that it won */
    uint64_t unclaimed;           /* the positions just before it that nobody claims */
    double wire_each;             /* the wire bytes of each position */
    double lost_bytes, lost_wire; /* the winners' bytes in the positions that it lost */
    ft_transfer *row;
    const ft_sequence_run *run;
    claim_kind kind;
} claim;

typedef struct {
    FT_LIST(claim) claims; /* the claims of one transfer are adjacent */
    ft_arena *arena;
    bool counts_bytes;
    bool skips_numbers; /* as RDMA READs do, so that a gap need not have held anything */
    double bytes, positions;
} claim_list;

static uint64_t share_of(uint64_t whole, uint64_t part, uint64_t of) {
    if (part >= of) return whole;
    const double share = (double)whole * (double)part / (double)of + 0.5;
    return share < (double)whole ? (uint64_t)share : whole;
}

/* Moves the claimed bytes out of the transfer. The bytes that the claim wins are put back later. */
static void add_claim(claim_list *list, const ft_sequence_run *run, ft_transfer *row, claim_kind kind,
                      ft_part_range s) {
    if (s.first + run->shift >= s.end + run->shift) return;
    if (s.bytes > row->payload_bytes) s.bytes = row->payload_bytes;
    row->payload_bytes -= s.bytes;
    FT_PUSH(list->arena, list->claims,
            (claim){s.first + run->shift, s.end + run->shift, s.bytes, .row = row, .run = run, .kind = kind});
}

static const ft_part_range *first_ending_after(const ft_tap_flow *tf, uint64_t number) {
    size_t low = 0, high = tf->ranges.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (tf->ranges.at[middle].end > number)
            high = middle;
        else
            low = middle + 1;
    }
    return tf->ranges.at + low;
}

static bool is_of(const ft_part_range *s, const ft_transfer *t) {
    return (s->kind == FT_CONTROL_GAP || s->kind == FT_EARLY_CONTROL) == ((t->flags & FT_TRANSFER_CONTROL) != 0);
}

/* Claims the packets that came with numbers from before the run's first. A flow has a data and a control transfer open
 * at once, so the packet's transfer need not be the last one to have started. */
static void claim_early_packets(claim_list *list, const ft_sequence_run *run) {
    enum { LOOK_BACK = 16, REACH = 1 << 30 };
    const ft_tap_flow *tf = run->tap_flow;
    const ft_part_range *end = tf->ranges.at + tf->ranges.count;
    for (const ft_part_range *s = first_ending_after(tf, run->first - REACH); s < end && s->first < run->first; s++) {
        if (s->kind != FT_EARLY_DATA && s->kind != FT_EARLY_CONTROL) continue;
        const size_t started = ft_started_by(tf->rows.at, tf->rows.count, s->time_ns);
        for (size_t back = 1; back <= started && back <= LOOK_BACK; back++) {
            ft_transfer *row = tf->rows.at[started - back];
            if (!is_of(s, row) || row->end_ns < s->time_ns) continue;
            if (!ft_is_dropped(row)) add_claim(list, run, row, EARLY, *s);
            break;
        }
    }
}

/* Claims a transfer's range, split at its gaps. Payload that was not credited to a gap is spread evenly over the
 * positions that were seen. `*next` is the first gap that no earlier transfer of this kind has passed. */
static void claim_range(claim_list *list, const ft_sequence_run *run, ft_transfer *row, const ft_part_range **next) {
    const ft_tap_flow *tf = run->tap_flow;
    const size_t first_claim = list->claims.count;
    uint64_t at = row->sequence_first;
    list->bytes += (double)row->payload_bytes;
    list->positions += (double)(row->sequence_end - at);
    const ft_part_range *s = tf->ranges.count ? first_ending_after(tf, at) : NULL;
    for (s = s && s < *next ? *next : s; s && s < tf->ranges.at + tf->ranges.count; *next = ++s) {
        if (s->end > row->sequence_end) break;
        if (!ft_is_gap(s->kind) || s->first < at || s->first >= s->end) continue;
        add_claim(list, run, row, SEEN, (ft_part_range){.first = at, .end = s->first});
        if (is_of(s, row)) add_claim(list, run, row, GAP, *s);
        list->skips_numbers |= s->bytes == 0;
        at = s->end;
    }
    add_claim(list, run, row, SEEN, (ft_part_range){.first = at, .end = row->sequence_end});

    uint64_t seen = 0;
    for (size_t i = first_claim; i < list->claims.count; i++)
        if (list->claims.at[i].kind == SEEN) seen += list->claims.at[i].end - list->claims.at[i].first;
    const double wire_each = seen ? (double)row->wire_bytes / (double)seen : 0;
    for (size_t i = first_claim; i < list->claims.count; i++) {
        claim *c = &list->claims.at[i];
        if (c->kind != SEEN) continue;
        row->payload_bytes -= c->bytes = share_of(row->payload_bytes, c->end - c->first, seen);
        c->wire_each = wire_each;
        seen -= c->end - c->first;
    }
}

static int by_position(const void *left, const void *right) {
    const claim *a = *(claim *const *)left, *b = *(claim *const *)right;
    if (a->run->space != b->run->space) return a->run->space < b->run->space ? -1 : 1;
    if (a->first != b->first) return a->first < b->first ? -1 : 1;
    return (a > b) - (a < b);
}

/* A first transmission beats a later one. */
static bool beats(const claim *a, const claim *b) {
    const ft_tap_flow *x = a->run->tap_flow, *y = b->run->tap_flow;
    if (a->kind != b->kind) return a->kind < b->kind;
    return ft_ran_together(x, y) ? ft_outranks(x, y) : x < y;
}

/* Awards [first, end) to the strongest of the claims that cover it. A data transfer's range can enclose a control
 * transfer's, so the claims of one tap flow do not compete with each other. */
static void award_positions(claim *const *overlapping, size_t count, uint64_t first, uint64_t end) {
    const claim *winner = overlapping[0];
    for (size_t i = 1; i < count; i++)
        if (beats(overlapping[i], winner)) winner = overlapping[i];
    for (size_t i = 0; i < count; i++) {
        claim *c = overlapping[i];
        if (c->run->tap_flow == winner->run->tap_flow) {
            if (c->won == 0) c->won_first = first;
            c->won_end = end;
            c->won += end - first;
            continue;
        }
        c->lost_bytes += (double)winner->bytes * (double)(end - first) / (double)(winner->end - winner->first);
        if (!ft_ran_together(c->run->tap_flow, winner->run->tap_flow)) continue;
        c->copied += end - first;
        c->lost_wire += winner->wire_each * (double)(end - first);
    }
}

/* Sweeps over the sorted claims of one sequence space, from one claim's edge to the next. */
static void sweep(claim **waiting, claim *const *end, claim **overlapping) {
    size_t count = 0;
    for (uint64_t at = (*waiting)->first; waiting < end || count;) {
        if (count == 0) {
            (*waiting)->unclaimed = (*waiting)->first - at;
            at = (*waiting)->first;
        }
        for (; waiting < end && (*waiting)->first == at; waiting++) {
            if (count < (size_t)2 * FT_MAX_OVERLAPPING_PARTS) overlapping[count++] = *waiting;
        }
        uint64_t edge = waiting < end ? (*waiting)->first : UINT64_MAX;
        for (size_t i = 0; i < count; i++)
            if (overlapping[i]->end < edge) edge = overlapping[i]->end;
        award_positions(overlapping, count, at, edge);
        at = edge;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (overlapping[i]->end > at) overlapping[kept++] = overlapping[i];
        count = kept;
    }
}

static void resolve_overlaps(claim_list *list) {
    const size_t count = list->claims.count;
    claim **order = FT_NEW(list->arena, claim *, count), **overlapping = FT_NEW(list->arena, claim *, count);
    for (size_t i = 0; i < count; i++) order[i] = &list->claims.at[i];
    qsort(order, count, sizeof(claim *), by_position);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order[end]->run->space == order[first]->run->space) end++;
        sweep(order + first, order + end, overlapping);
    }
}

static ft_count count_of(const claim_list *list, const claim *c, uint64_t positions, uint64_t bytes) {
    const uint64_t largest = c->row->largest_packet;
    return (ft_count){list->counts_bytes && largest ? (bytes + largest - 1) / largest : bytes ? positions : 0, bytes};
}

/* Returns to a transfer the bytes that it won for a gap or an early packet. */
static void apply_gap_claim(const claim_list *list, const claim *c, ft_merged *merged) {
    const uint64_t length = c->end - c->first, bytes = share_of(c->bytes, c->won, length);
    c->row->payload_bytes += bytes;
    if (c->kind != GAP) return;
    const ft_count found = count_of(list, c, length - c->won, c->bytes - bytes);
    ft_count_add(&merged->found, found.packets, found.bytes);
}

/* Credits the positions that fell between two parts to the next transfer, as the meter does with a gap. */
static void credit_unclaimed(const claim_list *list, const claim *c, ft_merged *merged) {
    if (!c->unclaimed || c->kind != SEEN || (list->skips_numbers && !list->counts_bytes)) return;
    const double credit = (double)c->unclaimed * (list->counts_bytes ? 1 : list->bytes / list->positions);
    const ft_count missed = count_of(list, c, c->unclaimed, credit < 0x1p62 ? (uint64_t)credit : 0);
    ft_count_add(&merged->missed, missed.packets, missed.bytes);
    c->row->payload_bytes += missed.bytes;
    if (missed.bytes > FT_TINY_BYTES) c->row->flags &= (uint16_t)~FT_TRANSFER_CONTROL;
}

static int64_t time_of(const ft_transfer *t, uint64_t number) {
    const uint64_t duration_ns = (uint64_t)(t->end_ns - t->start_ns), span = t->sequence_end - t->sequence_first;
    return t->start_ns + (int64_t)share_of(duration_ns, number - t->sequence_first, span);
}

/* Subtracts the winners' bytes from a transfer, and keeps the result between `least` and `most`. Packet sizes vary, so
 * this is more exact than subtracting an even share. */
static uint64_t take_off(uint64_t whole, double lost, double least, double most) {
    const double left = fmax(fmin((double)whole - lost, most), least) + 0.5;
    return left < (double)whole ? (uint64_t)left : whole;
}

/* Cuts a transfer down to the positions that it won. `all` is the sum of its SEEN claims, which cover `seen`
 * positions. */
static void trim(const claim_list *list, const claim *all, uint64_t seen) {
    ft_transfer *t = all->row;
    const ft_transfer whole = *t;
    const double lost_bytes = list->counts_bytes ? (double)(seen - all->won) : all->lost_bytes;
    const double most_bytes = (double)all->won * (list->counts_bytes ? 1 : whole.largest_packet);
    t->payload_bytes += all->won == seen ? all->bytes : take_off(all->bytes, lost_bytes, 0, most_bytes);
    if (all->copied == 0) return;
    t->packets = (uint32_t)share_of(whole.packets, seen - all->copied, seen);
    if (t->packets == 0 && t->payload_bytes) t->packets = 1;
    t->full_packets = (uint32_t)share_of(whole.full_packets, t->packets, whole.packets);
    t->wire_bytes = take_off(whole.wire_bytes, all->lost_wire, (double)t->packets * whole.smallest_packet,
                             (double)t->packets * whole.largest_packet);
    ft_count_add(&all->run->tap_flow->copies, whole.packets - t->packets, whole.wire_bytes - t->wire_bytes);
    if (t->packets == 0) t->flow = FT_NONE;
    if (all->won == 0) return;
    t->start_ns = time_of(&whole, all->won_first - all->run->shift);
    t->end_ns = time_of(&whole, all->won_end - all->run->shift);
}

/* Applies all the claims of one transfer. A tiny message was classed as data if a gap was credited to it, so it becomes
 * control again if it loses that credit. */
static void apply_claims(const claim_list *list, const claim *first, const claim *end) {
    claim all = {.row = first->row, .run = first->run};
    uint64_t seen = 0;
    bool lost_credit = false;
    for (const claim *c = first; c < end; c++) {
        lost_credit |= c->kind == GAP && c->won == 0;
        if (c->kind != SEEN) continue;
        seen += c->end - c->first;
        if (all.won == 0) all.won_first = c->won_first;
        if (c->won) all.won_end = c->won_end;
        all.run = c->run;
        all.bytes += c->bytes;
        all.won += c->won;
        all.copied += c->copied;
        all.lost_bytes += c->lost_bytes;
        all.lost_wire += c->lost_wire;
    }
    trim(list, &all, seen);
    ft_transfer *t = all.row;
    if (lost_credit && t->payload_bytes <= (uint64_t)t->packets * FT_TINY_BYTES &&
        t->largest_packet <= TINY_FRAME_BYTES)
        t->flags |= FT_TRANSFER_CONTROL;
}

void ft_resolve_claims(ft_sequence_runs runs, ft_merged *merged, ft_arena *arena) {
    if (runs.count == 0) return;
    const uint32_t flags = runs.at->tap_flow->description->flags;
    claim_list list = {
        .arena = arena, .counts_bytes = flags & FT_FLOW_COUNTS_BYTES, .skips_numbers = flags & FT_FLOW_READ_RESPONSES};
    FT_EACH (run, runs)
        if (run->tap_flow->ranges.count) claim_early_packets(&list, run);
    FT_EACH (run, runs) {
        const ft_part_range *next[2] = {run->tap_flow->ranges.at, run->tap_flow->ranges.at};
        FT_EACH (row, run->rows) claim_range(&list, run, *row, &next[(*row)->flags & FT_TRANSFER_CONTROL]);
    }
    resolve_overlaps(&list);
    FT_EACH (c, list.claims) {
        if (c->kind != SEEN) apply_gap_claim(&list, c, merged);
        credit_unclaimed(&list, c, merged);
    }
    for (size_t first = 0, end = 0; first < list.claims.count; first = end) {
        while (end < list.claims.count && list.claims.at[end].row == list.claims.at[first].row) end++;
        apply_claims(&list, list.claims.at + first, list.claims.at + end);
    }
}
