#include "audit/gradients/reassembly.h"

#include "base/clock.h"
#include "base/stats.h"

#include <stdlib.h>

enum { MAX_WAITING_BYTES = 64 << 20, MAX_WAITING_PIECES = 1 << 14, FURTHEST_RETRY_BYTES = 256 << 20 };

/* An acknowledgement can overtake its data by the skew between two taps. A sender that has lost a packet sends it again
 * before it sends new data for long. */
static const int64_t TAP_SKEW_NS = 50 * FT_NS_PER_MS, LONGEST_REPAIR_NS = FT_NS_PER_S;

typedef struct ft_waiting_piece {
    struct ft_waiting_piece *next, *previous;
    ft_payload_piece piece;
    uint8_t bytes[];
} waiting_piece;

static bool precedes(uint32_t a, uint32_t b) { return (int32_t)(a - b) < 0; }

/* No sender goes back this far. So the capture lacks over half of the sequence space, as it can between two files. */
static bool follows_long_gap(const ft_reassembly *r, uint32_t sequence) {
    return precedes(sequence, r->next - FURTHEST_RETRY_BYTES) && precedes(sequence, r->next);
}

static void pass_on(ft_reassembly *r, const ft_payload_piece *piece, const ft_piece_sink *sink) {
    const uint32_t skipped = piece->sequence - r->next;
    r->next = piece->sequence + piece->span;
    sink->take(sink->context, piece, skipped);
}

/* Passes on the part of a piece that is new. */
static void deliver(ft_reassembly *r, ft_payload_piece piece, const ft_piece_sink *sink) {
    if (!precedes(r->next, piece.sequence + piece.span)) return;
    if (precedes(piece.sequence, r->next)) { /* only TCP's pieces overlap in part */
        const uint32_t old = r->next - piece.sequence;
        ft_take(&piece.captured, ft_min(old, piece.captured.left));
        piece.sequence += old;
        piece.bytes = piece.span -= old;
    }
    pass_on(r, &piece, sink);
}

static void deliver_first(ft_reassembly *r, const ft_piece_sink *sink) {
    waiting_piece *first = r->first;
    deliver(r, first->piece, sink);
    r->first = first->next;
    *(r->first ? &r->first->previous : &r->last) = NULL;
    r->waiting_count--;
    *sink->waiting_bytes -= sizeof *first + first->piece.captured.left;
    free(first);
    if (r->first) r->hole_ns = r->first->piece.time_ns;
}

static void deliver_ready(ft_reassembly *r, const ft_piece_sink *sink) {
    while (r->first && !precedes(r->next, r->first->piece.sequence)) deliver_first(r, sink);
}

static void skip_hole(ft_reassembly *r, const ft_piece_sink *sink) {
    deliver_first(r, sink);
    deliver_ready(r, sink);
}

static bool keep(ft_reassembly *r, const ft_payload_piece *piece, const ft_piece_sink *sink) {
    waiting_piece *before = r->last;
    while (before && precedes(piece->sequence, before->piece.sequence)) before = before->previous;
    if (before && before->piece.sequence == piece->sequence && before->piece.span >= piece->span) return true;
    waiting_piece *kept = malloc(sizeof *kept + piece->captured.left);
    if (!kept) return false;
    *kept = (waiting_piece){before ? before->next : r->first, before, *piece};
    if (piece->captured.left) memcpy(kept->bytes, piece->captured.at, piece->captured.left);
    kept->piece.captured.at = kept->bytes;
    if (!r->first) r->hole_ns = piece->time_ns;
    *(before ? &before->next : &r->first) = kept;
    *(kept->next ? &kept->next->previous : &r->last) = kept;
    r->waiting_count++;
    *sink->waiting_bytes += sizeof *kept + piece->captured.left;
    return true;
}

bool ft_reassembly_add(ft_reassembly *r, ft_payload_piece piece, const ft_piece_sink *sink) {
    if (!r->started) r->next = piece.sequence;
    r->started = true;
    if (follows_long_gap(r, piece.sequence)) {
        ft_reassembly_flush(r, sink);
        pass_on(r, &piece, sink);
        return true;
    }
    if (!precedes(r->next, piece.sequence)) {
        deliver(r, piece, sink);
        deliver_ready(r, sink);
        return true;
    }
    const bool is_furthest = r->last && precedes(r->last->piece.sequence, piece.sequence);
    if (!keep(r, &piece, sink)) return false;
    while (r->first && (*sink->waiting_bytes > MAX_WAITING_BYTES || r->waiting_count > MAX_WAITING_PIECES ||
                        (is_furthest && piece.time_ns - r->hole_ns > LONGEST_REPAIR_NS)))
        skip_hole(r, sink);
    return true;
}

void ft_reassembly_acknowledge(ft_reassembly *r, uint32_t ack, int64_t time_ns, const ft_piece_sink *sink) {
    while (r->first && !precedes(ack, r->first->piece.sequence) && time_ns - r->hole_ns > TAP_SKEW_NS)
        skip_hole(r, sink);
}

void ft_reassembly_flush(ft_reassembly *r, const ft_piece_sink *sink) {
    while (r->first) deliver_first(r, sink);
}

void ft_reassembly_clear(ft_reassembly *r) {
    for (waiting_piece *next; r->first; r->first = next) {
        next = r->first->next;
        free(r->first);
    }
    *r = (ft_reassembly){0};
}
