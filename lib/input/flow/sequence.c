/* A gap is credited at once, since its bytes crossed the fabric whether or not the capture shows them. It stays on
 * record as a hole, so that a packet that comes late is not counted twice and corrects the estimate. */
#include "input/flow/sequence.h"

#include "base/clock.h"

enum { SMALLEST_RDMA_MTU = 256, PSN_BITS = 24 };

/* How far a sender can be from the highest number seen and still be in the same run of numbers. */
static const int64_t TCP_REACH = 1 << 30; /* the largest window (RFC 7323) */
static const int64_t PACKET_REACH = 1 << 16;
static const int64_t REUSE_IDLE_NS = FT_NS_PER_S;

static bool is_tcp(const ft_packet *p) { return p->key.protocol == FT_PROTOCOL_TCP; }
static unsigned bits_of(const ft_packet *p) { return ft_is_rdma(p->key.protocol) ? PSN_BITS : 32; }

/* A SYN uses up the number before the first byte. */
static uint32_t number_of(const ft_packet *p) { return p->sequence + (p->tcp_flags & FT_TCP_SYN ? 1 : 0); }

/* Serial number arithmetic (RFC 1982). */
int64_t ft_sequence_lead(const ft_sequence *s, const ft_packet *p) {
    const unsigned spare = 32 - bits_of(p);
    return (int32_t)((number_of(p) - (uint32_t)s->next) << spare) >> spare;
}

bool ft_sequence_is_ahead(const ft_sequence *s, const ft_packet *p) {
    return s->next == 0 || ft_sequence_lead(s, p) >= 0;
}

bool ft_sequence_has_seen(const ft_sequence *s, const ft_packet *p) {
    const uint64_t first = s->next + (uint64_t)ft_sequence_lead(s, p), end = first + (is_tcp(p) ? p->payload_bytes : 1);
    return s->next && first >= s->origin && end <= s->next && !(s->holes && ft_holes_touch(s->holes, first, end));
}

/* Ports and queue pairs are reused, and keys are replaced. Each starts its numbers afresh. */
static bool starts_afresh(const ft_sequence *s, const ft_packet *p, int64_t ahead, int64_t idle_ns) {
    if (is_tcp(p)) {
        if (p->tcp_flags & FT_TCP_SYN) return number_of(p) != (uint32_t)s->origin;
        return ahead > TCP_REACH || ahead < -TCP_REACH;
    }
    if (ft_is_encrypted(p->key.protocol) && p->session != s->session) return true;
    if (p->sequence == 0 && ahead < -1 && idle_ns > REUSE_IDLE_NS) return true; /* NCCL starts every pair at 0 */
    if (ahead < 0) return ahead < -PACKET_REACH;
    /* A mirror can miss a long stretch, but one much longer than all it has shown is more likely a new connection. */
    const bool same_session = p->session == s->session && idle_ns <= REUSE_IDLE_NS;
    return ahead > s->read_slack + PACKET_REACH + (same_session ? (int64_t)s->seen.packets : 0);
}

/* A new run starts two wraps on, so that positions before it stay clear of every earlier run. */
static void start(ft_sequence *s, const ft_packet *p, ft_tally *tally) {
    if (s->next) tally->sequence_restarts++;
    ft_holes_close(&s->holes, &tally->losses.missed);
    const uint64_t origin = (((s->next >> 32) + 2) << 32) + number_of(p);
    *s = (ft_sequence){.next = origin, .origin = origin, .owed_bytes = s->owed_bytes};
}

/* Estimates the packets and bytes in `count` positions that were skipped before this packet. */
static ft_count estimate_gap(ft_sequence *s, const ft_packet *p, uint64_t count) {
    const uint64_t largest = s->largest > p->payload_bytes ? s->largest : p->payload_bytes;
    if (is_tcp(p)) return (ft_count){largest ? (count + largest - 1) / largest : 1, count};
    /* Requests and READ responses share one series of numbers, so each skips those of the other. */
    if (count <= s->read_slack || (p->key.read_responses && !s->mid_message && p->is & FT_IS_FIRST))
        return (ft_count){0};

    ft_count credit = {count, 0};
    if (s->message_left && largest) { /* the rest of a WRITE, whose length its first packet gave */
        credit.bytes = s->message_left < count * largest ? s->message_left : count * largest;
        s->message_left -= (uint32_t)credit.bytes;
        count -= (credit.bytes + largest - 1) / largest;
    }
    if (count && ft_is_rdma(p->key.protocol) && !(p->is & FT_IS_FIRST)) { /* all but a message's last are full */
        credit.bytes += largest;
        count--;
    }
    const bool single = credit.packets == 1 && !s->mid_message && s->singles.packets > 0;
    const ft_count like = single ? s->singles : (ft_count){s->seen.packets + 1, s->seen.bytes + p->payload_bytes};
    credit.bytes += (uint64_t)((double)count * (double)like.bytes / (double)like.packets);
    return credit;
}

/* Starts the list of holes with one for the numbers before the capture began. It has no credit, since nothing is known
 * of them until a packet shows up. */
static bool open_holes(ft_sequence *s, ft_count *missed) {
    return s->holes || ft_holes_add(&s->holes, (ft_hole){s->origin - (uint64_t)TCP_REACH, s->origin, {0}}, missed);
}

static bool skip_to(ft_sequence *s, const ft_packet *p, uint64_t position, ft_losses *losses, ft_advance *advance) {
    const ft_hole hole = {s->next, position, estimate_gap(s, p, position - s->next)};
    advance->new_bytes += hole.credit.bytes;
    return open_holes(s, &losses->missed) && ft_holes_add(&s->holes, hole, &losses->missed);
}

/* Accounts for the part [first, end) of a packet that lies behind the highest position seen. */
static bool go_back(ft_sequence *s, const ft_packet *p, uint64_t first, uint64_t end, ft_losses *losses,
                    ft_advance *advance) {
    ft_count filled;
    if (!open_holes(s, &losses->missed) || !ft_holes_fill(&s->holes, first, end, &losses->missed, &filled))
        return false;
    const uint64_t unit_bytes = is_tcp(p) ? 1 : p->payload_bytes, unseen_bytes = filled.packets * unit_bytes;
    if (filled.packets)
        ft_count_add(&losses->late, 1, unseen_bytes);
    else if (!is_tcp(p) || end - first > 1) /* one old byte is a keep-alive */
        ft_count_add(&losses->repeated, 1, (end - first) * unit_bytes);
    if (filled.packets) advance->late_at = first;
    advance->new_bytes += unseen_bytes;
    s->owed_bytes += filled.bytes;
    return true;
}

static void note_in_order(ft_sequence *s, const ft_packet *p) {
    const uint32_t bytes = p->payload_bytes;
    ft_count_add(&s->seen, 1, bytes);
    if (p->is & FT_IS_FIRST && p->is & FT_IS_LAST) ft_count_add(&s->singles, 1, bytes);
    s->session = p->session;
    if (bytes > s->largest) s->largest = bytes;
    if (p->is & FT_IS_FIRST) s->message_left = p->message_bytes;
    s->mid_message = !(p->is & FT_IS_LAST);
    s->message_left = s->mid_message && s->message_left > bytes ? s->message_left - bytes : 0;
    s->read_slack = 0;
    if (p->rdma_op == FT_RDMA_READ_REQUEST)
        s->read_slack = p->message_bytes ? p->message_bytes / SMALLEST_RDMA_MTU : 1 << (PSN_BITS - 1);
}

bool ft_sequence_add(ft_sequence *s, const ft_packet *p, int64_t idle_ns, ft_tally *tally, ft_advance *advance) {
    int64_t ahead = ft_sequence_lead(s, p);
    if (s->next == 0 || ((ahead || p->session != s->session) && starts_afresh(s, p, ahead, idle_ns))) {
        start(s, p, tally);
        ahead = 0;
    }
    const uint64_t first = s->next + (uint64_t)ahead, end = first + (is_tcp(p) ? p->payload_bytes : 1);
    *advance = (ft_advance){0};
    if (ahead > 0 && !skip_to(s, p, first, &tally->losses, advance)) return false;
    if (ahead < 0 && end > first && !go_back(s, p, first, end < s->next ? end : s->next, &tally->losses, advance))
        return false;
    if (end > s->next) {
        advance->new_bytes += ahead < 0 ? end - s->next : p->payload_bytes;
        advance->first = s->next;
        advance->end = s->next = end;
        note_in_order(s, p);
    }
    const uint64_t repaid = s->owed_bytes < advance->new_bytes ? s->owed_bytes : advance->new_bytes;
    s->owed_bytes -= repaid;
    advance->new_bytes -= repaid;
    return true;
}

void ft_sequence_close(ft_sequence *s, ft_losses *losses) { ft_holes_close(&s->holes, &losses->missed); }
