/* Cuts a TCP stream into Gloo's messages (gloo/transport/tcp/pair.h). Each starts with six 64-bit words: its length
 * with this header, an opcode, a slot, an offset, the payload's length, and a remote offset. */
#include "audit/gradients/reader.h"

#include "base/stats.h"
#include "input/decode/signatures.h"

enum { DATA = 1, SEND_READY, RECEIVE_READY };                                    /* opcodes */
enum { POINT_TO_POINT, GATHER, ALL_REDUCE = 4, BROADCAST = 6, KIND_SHIFT = 56 }; /* a slot's top byte (gloo/types.h) */

/* A stream that has shown no header in this many bytes is searched only where its packets start. */
enum { LONGEST_SEARCH_BYTES = 4 << 20 };

bool ft_gloo_parse(const uint8_t bytes[FT_GLOO_HEADER_BYTES], ft_gloo_header *header) {
    const uint64_t opcode = ft_le64(bytes + 8), largest_payload = UINT64_C(1) << 40;
    if (opcode < DATA || opcode > RECEIVE_READY) return false;
    const uint64_t length = ft_le64(bytes + 32);
    *header = (ft_gloo_header){.slot = ft_le64(bytes + 16), .payload_bytes = opcode == DATA ? length : 0};
    return length <= largest_payload && ft_le64(bytes) == FT_GLOO_HEADER_BYTES + header->payload_bytes &&
           ft_le64(bytes + 24) <= largest_payload && ft_le64(bytes + 40) <= largest_payload;
}

static void begin_message(ft_tensor_stream *s, const ft_gloo_header *header, int64_t time_ns) {
    ft_gloo_state *g = &s->gloo;
    const uint64_t kind = header->slot >> KIND_SHIFT;
    g->was_seen = true;
    g->header_bytes = 0;
    g->payload_left = header->payload_bytes;
    const bool may_be_star = kind == POINT_TO_POINT || kind == GATHER || kind == BROADCAST;
    g->is_wanted = g->payload_left && (kind == ALL_REDUCE || (may_be_star && g->payload_left >= FT_MIN_TENSOR_BYTES));
    g->keeps_payload = g->is_wanted && kind != BROADCAST;
    if (!g->is_wanted) return;
    ft_message_begin(s, header->slot, time_ns);
    ft_count_message(s, header->payload_bytes);
}

/* Moves past payload that was, or was not, added to the open message. */
static void advance(ft_tensor_stream *s, uint64_t bytes) {
    ft_gloo_state *g = &s->gloo;
    g->payload_left -= bytes;
    if (g->payload_left || !g->is_wanted) return;
    ft_message_finish(s);
    const uint64_t kind = s->open.tag >> KIND_SHIFT;
    if (kind == ALL_REDUCE)
        ft_gloo_ring_add(s);
    else
        ft_star_add(s, kind == BROADCAST);
}

static void skip(ft_tensor_stream *s, uint64_t bytes, ft_flaw why) {
    ft_gloo_state *g = &s->gloo;
    if (bytes == 0) return;
    const uint64_t of_payload = ft_min(bytes, g->payload_left);
    if (of_payload && g->keeps_payload) ft_message_skip(s, of_payload, why);
    if (of_payload) advance(s, of_payload);
    if (of_payload == bytes) return;
    s->gaps++;
    g->header_bytes = 0;
    if (why == FT_FLAW_CUT && !s->is_tls) s->reader->recording->unread_bytes[why] += bytes - of_payload;
}

/* Finds the next header, which may span packets. It comes at once, unless bytes were lost or the capture began late. */
static void read_header(ft_tensor_stream *s, ft_cursor *c, int64_t time_ns) {
    ft_gloo_state *g = &s->gloo;
    ft_gloo_header header;
    const size_t held = g->header_bytes, added = ft_min(c->left, FT_GLOO_HEADER_BYTES);
    uint8_t joined[2 * FT_GLOO_HEADER_BYTES];
    memcpy(joined, g->header, held);
    memcpy(joined + held, c->at, added);
    for (size_t at = 0; at < held && at + FT_GLOO_HEADER_BYTES <= held + added; at++) {
        if (!ft_gloo_parse(joined + at, &header)) continue;
        ft_take(c, at + FT_GLOO_HEADER_BYTES - held);
        begin_message(s, &header, time_ns);
        return;
    }
    for (size_t at = 0; at + FT_GLOO_HEADER_BYTES <= c->left; at++) {
        if (!ft_gloo_parse(c->at + at, &header)) continue;
        ft_take(c, at + FT_GLOO_HEADER_BYTES);
        begin_message(s, &header, time_ns);
        return;
    }
    const uint8_t *end = c->left > added ? c->at + c->left : joined + held + added;
    g->header_bytes = ft_min(held + c->left, FT_GLOO_HEADER_BYTES - 1);
    memcpy(g->header, end - g->header_bytes, g->header_bytes);
    ft_take(c, c->left);
}

static bool is_worth_searching(const ft_tensor_stream *s, ft_cursor c) {
    const uint8_t *start = ft_peek(&c, FT_GLOO_HEADER_BYTES);
    return s->gloo.was_seen || s->gloo.searched_bytes < LONGEST_SEARCH_BYTES ||
           (start && ft_gloo_parse(start, &(ft_gloo_header){0}));
}

void ft_gloo_take(void *stream, const ft_payload_piece *piece, uint32_t skipped) {
    ft_tensor_stream *s = stream;
    ft_gloo_state *g = &s->gloo;
    skip(s, skipped, FT_FLAW_MISSING_BYTES);
    s->position += (uint64_t)skipped + piece->bytes;
    ft_cursor c = piece->captured;
    if (!g->was_seen && ft_is_tls_record(c)) s->is_tls = true;
    if (!is_worth_searching(s, c)) c.left = 0;
    while (c.left) {
        const size_t count = ft_min(c.left, g->payload_left);
        if (count == 0) {
            read_header(s, &c, piece->time_ns);
            continue;
        }
        const ft_cursor payload = {ft_take(&c, count), count};
        if (g->keeps_payload) ft_message_add(s, payload, piece->time_ns);
        advance(s, count);
    }
    if (g->was_seen) s->is_tls = false;
    if (!g->was_seen) g->searched_bytes += piece->captured.left;
    if (s->is_tls) s->reader->recording->unread_bytes[FT_FLAW_ENCRYPTED] += piece->bytes;
    skip(s, piece->bytes - piece->captured.left, FT_FLAW_CUT);
}
