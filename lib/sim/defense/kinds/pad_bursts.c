/* Padding of whole bursts. A sender knows where its collective ends, so bursts are those of the capture, however far an
 * earlier defense has stretched them. */
#include "sim/defense/kinds/pad.h"
#include "sim/defense/rounding.h"

enum { TO, GAP };
enum { MAX_DUMMIES = 1024 };

typedef struct {
    double bytes, trains;
    int64_t start_ns;
} burst;

typedef struct {
    bool *is_last; /* by piece */
    burst *open;   /* by path */
} padder;

static bool is_sent_data(const ft_piece *p) { return ft_is_data(&p->transfer) && p->scale > 0; }

static void start(ft_stage *stage) {
    const ft_plan *plan = stage->plan;
    padder *s = stage->state = FT_NEW(plan->arena, padder, 1);
    *s = (padder){FT_NEW(plan->arena, bool, plan->pieces.count), FT_NEW(plan->arena, burst, plan->paths.count)};
    struct tail {
        const ft_piece *piece;
        int64_t end_ns;
    } *tails = FT_NEW(plan->arena, struct tail, plan->paths.count);
    const int64_t gap_ns = ft_ns_of(stage->arguments[GAP].number);
    FT_EACH (p, plan->pieces) {
        if (!is_sent_data(p)) continue;
        struct tail *tail = &tails[p->path];
        bool fused = tail->piece && tail->piece->due_ns >= p->transfer.start_ns;
        if (tail->piece && (fused || p->transfer.start_ns - tail->end_ns < gap_ns))
            s->is_last[tail->piece - plan->pieces.at] = false;
        s->is_last[p - plan->pieces.at] = true;
        *tail = (struct tail){p, ft_later(tail->end_ns, p->transfer.end_ns)};
    }
}

/* Sends the padding as the burst was sent: in trains of the same size, at the same rate. */
static void pad(ft_stage *stage, uint32_t path, burst b, int64_t end_ns, double extra) {
    if (extra <= 0) return;
    double each = ft_in_full_packets(stage, fmax(b.bytes / b.trains, extra / MAX_DUMMIES));
    double s_each_byte = fmax(ft_seconds_of(end_ns - b.start_ns) / b.bytes, 8 / stage->cost->link_peak_bits_each_s);
    for (int i = 0; i * each < extra; i++) {
        double from = i * each, to = fmin(extra, from + each);
        ft_pass_dummy(stage, path, ft_after(end_ns, ft_ns_of(from * s_each_byte)),
                      ft_after(end_ns, ft_ns_of(to * s_each_byte)), to - from);
    }
}

/* Only the last packet of a padded burst may be short. Any other would show where the data ends. */
static void pass(ft_stage *stage, ft_packet_train train) {
    padder *s = stage->state;
    if (train.piece == FT_NONE || !is_sent_data(&stage->plan->pieces.at[train.piece])) {
        ft_pass_on(stage, train);
        return;
    }
    ft_transfer *t = &train.transfer;
    burst *b = &s->open[train.path];
    if (b->trains++ == 0) b->start_ns = t->start_ns;
    const bool is_last = s->is_last[train.piece];
    const double bytes = (double)t->wire_bytes;
    const double whole = is_last ? ft_as_padded(stage, ft_round_up(b->bytes + bytes, stage->arguments[TO])) : INFINITY;
    ft_refill(stage, t, fmin(ft_in_full_packets(stage, bytes), whole - b->bytes), stage->mtu_bytes);
    b->bytes += (double)t->wire_bytes;
    ft_pass_on(stage, train);
    if (!is_last) return;
    pad(stage, train.path, *b, t->end_ns, whole - b->bytes);
    *b = (burst){0};
}

const ft_defense_kind ft_defense_pad_bursts = {
    .name = "pad-bursts",
    .family = "padding",
    .summary = "pads each burst of a pair of hosts to a round size",
    .parameters = {[TO] = {"to", "pow2", "a power of two, Padme, or a multiple of a fixed budget", FT_A_ROUNDING},
                   [GAP] = {"gap", "2ms", "the silence that ends a burst", FT_A_TIME}},
    .place = FT_PLACE_PATH,
    .pads = true,
    .start = start,
    .pass = pass,
};
