/* Puts together Gloo's all-reduce (gloo/allreduce.cc), which PyTorch also uses for a reduce-scatter.
 *
 * The tensor is cut into segments, the same number for each rank. Each rank sends to the rank below it. It starts with
 * the first segment of the rank above it and goes on in order, round the end of the tensor, until it has been through
 * 2 x (ranks - 1) ranks' segments. Empty segments are not sent. Headers give no offsets, so a segment is known only by
 * its place in this order, and a layout is accepted only if it predicts the length of every message. */
#include "audit/gradients/reader.h"

#include "base/clock.h"
#include "base/stats.h"

enum { LARGEST_SEGMENT_BYTES = 1 << 20, LARGEST_ELEMENT_BYTES = 8, TAG_SHIFT = 24 };

/* A leg is over once its stream has begun this many others. It is given up later, as its peers may wait for a hole. */
enum { LEGS_UNTIL_OVER = 4, LEGS_UNTIL_GIVEN_UP = 16, MAX_IDLE_LEGS = 512 };

typedef struct {
    size_t ranks;
    ft_tensor_stream *streams[FT_MAX_WORKERS]; /* each ends where the next begins */
    ft_leg *legs[FT_MAX_WORKERS];
    uint64_t tensor_bytes, segment_bytes, segments_per_rank;
} ring;

static uint64_t tag_of(const ft_leg *leg) { return leg->slot >> TAG_SHIFT & UINT32_MAX; }

static ft_leg *find_leg(const ft_tensor_stream *s, uint64_t slot) {
    for (size_t i = s->leg_count; i-- > 0;)
        if (s->legs[i].slot == slot && s->legs[i].messages.count) return &s->legs[i];
    return NULL;
}

static uint64_t first_length(const ft_leg *leg) { return leg->messages.at[0].bytes; }

/* The leg that goes on from where this one ends. Two process groups may be at the same slot on one host: then the
 * stream that went on last time is taken, or else the only one whose messages are as long. */
static ft_tensor_stream *next_stream(const ft_tensor_stream *s, const ft_leg *leg) {
    if (s->successor && find_leg(s->successor, leg->slot)) return s->successor;
    ft_tensor_stream *any = NULL, *alike = NULL;
    size_t count = 0, alike_count = 0;
    FT_EACH (out, s->reader->nodes.at[s->dst].out) {
        const ft_leg *next = find_leg(*out, leg->slot);
        if (!next || ((*out)->predecessor && (*out)->predecessor != s)) continue;
        any = *out;
        count++;
        if (!ft_near((double)first_length(next), (double)first_length(leg), 0.01)) continue;
        alike = *out;
        alike_count++;
    }
    return count == 1 ? any : alike_count == 1 ? alike : NULL;
}

static bool close_ring(ft_tensor_stream *start, uint64_t slot, ring *g) {
    g->ranks = 0;
    for (ft_tensor_stream *s = start; s && g->ranks < FT_MAX_WORKERS;) {
        g->streams[g->ranks] = s;
        g->legs[g->ranks] = find_leg(s, slot);
        s = next_stream(s, g->legs[g->ranks++]);
        if (s == start) return g->ranks >= 2;
        if (s && s->src == start->src) return false;
    }
    return false;
}

/* The tensor's size follows from the bytes on all legs, and the segments from the size. */
static bool find_sizes(ring *g) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < g->ranks; i++) bytes += g->legs[i]->messages.bytes;
    if (bytes % (2 * (g->ranks - 1))) return false;
    g->tensor_bytes = bytes / (2 * (g->ranks - 1));
    const uint64_t needed = (g->tensor_bytes + LARGEST_SEGMENT_BYTES - 1) / LARGEST_SEGMENT_BYTES;
    g->segments_per_rank = ft_max(2, (needed + g->ranks - 1) / g->ranks);
    const uint64_t segments = g->segments_per_rank * g->ranks, least = (g->tensor_bytes + segments - 1) / segments;
    g->segment_bytes = 0;
    for (size_t i = 0; i < g->ranks; i++) g->segment_bytes = ft_max(g->segment_bytes, first_length(g->legs[i]));
    return g->segment_bytes >= least && g->segment_bytes < least + LARGEST_ELEMENT_BYTES;
}

static uint64_t length_of(const ring *g, uint64_t segment) {
    const uint64_t offset = segment * g->segment_bytes;
    return offset < g->tensor_bytes ? ft_min(g->segment_bytes, g->tensor_bytes - offset) : 0;
}

/* Walks the messages that each leg should have if the first is sent by `first_rank`, and fills in `paths` if given. */
static bool follow(const ring *g, size_t first_rank, ft_segment_path *paths) {
    const uint64_t per_rank = g->segments_per_rank, segments = per_rank * g->ranks;
    for (size_t i = 0; i < g->ranks; i++) {
        const ft_queue *sent = &g->legs[i]->messages;
        const size_t rank = (first_rank + g->ranks - i) % g->ranks;
        size_t at = 0;
        for (uint64_t turn = 0; turn < 2 * (g->ranks - 1) * per_rank; turn++) {
            const uint64_t segment = ((rank + 1) * per_rank + turn) % segments, length = length_of(g, segment);
            if (length == 0) continue;
            if (at == sent->count || sent->at[at].bytes != length) return false;
            if (paths && turn < per_rank) paths[segment].first = i;
            if (paths) paths[segment].hops[turn / per_rank] = &sent->at[at];
            at++;
        }
        if (at != sent->count) return false;
    }
    return true;
}

/* The start of a longer all-reduce, of a larger tensor or among more ranks, can have the same lengths as a whole one.
 * Not so on a known ring with short segments, or where the last hop repeats the one before. */
static bool is_surely_whole(const ring *g, const ft_collective_paths *c) {
    if (c->segment_count < g->segments_per_rank * g->ranks) return false;
    if (g->streams[0]->successor && g->segment_bytes <= 2 * LARGEST_SEGMENT_BYTES / 3) return true;
    const size_t last = 2 * g->ranks - 3;
    size_t repeated = 0;
    for (size_t i = 0; i < c->segment_count && g->ranks > 2; i++) {
        const ft_tensor_message *const *hops = c->segments[i].hops;
        repeated += ft_is_copy(hops[last], hops[last - 1]) && !hops[last]->is_zero;
    }
    return 2 * repeated > c->segment_count;
}

/* Two hosts with several ranks each can also give the lengths of two ranks. But then gathered data comes back. */
static bool hides_more_ranks(const ft_collective_paths *c) {
    if (c->workers > 2) return false;
    const ft_tensor_message *last = c->segments[c->segment_count - 1].hops[1];
    for (size_t i = 0; i + 1 < c->segment_count && last->bytes >= FT_MIN_TENSOR_BYTES && !last->is_zero; i++)
        if (ft_is_copy(last, c->segments[i].hops[0]) || ft_is_copy(last, c->segments[i].hops[1])) return true;
    return false;
}

static ft_collective_paths paths_of(const ring *g, size_t first_rank, ft_arena *scratch) {
    const size_t count = (g->tensor_bytes + g->segment_bytes - 1) / g->segment_bytes;
    ft_segment_path *paths = FT_NEW(scratch, ft_segment_path, count);
    for (size_t i = 0; i < count; i++) paths[i].hops = FT_NEW(scratch, const ft_tensor_message *, 2 * (g->ranks - 1));
    follow(g, first_rank, paths);
    return (ft_collective_paths){FT_LAYOUT_GLOO_RING, tag_of(g->legs[0]), g->ranks, count, g->streams, paths};
}

/* Starts the ring at its lowest stream, so that segments are numbered alike in every collective. */
static bool find_ring(ft_tensor_stream *s, uint64_t slot, ring *g) {
    if (!close_ring(s, slot, g) || !find_sizes(g)) return false;
    for (size_t i = 0; i < g->ranks; i++)
        if (g->streams[i]->id < s->id) s = g->streams[i];
    return close_ring(s, slot, g) && find_sizes(g);
}

/* Recovers the all-reduce if it is whole, and then empties its legs. */
static void try_to_settle(ft_tensor_stream *s, uint64_t slot, bool is_over) {
    ft_tensor_reader *r = s->reader;
    ring g;
    if (!find_ring(s, slot, &g)) return;
    size_t first_rank = 0;
    while (first_rank < g.ranks && !follow(&g, first_rank, NULL)) first_rank++;
    if (first_rank == g.ranks) return;
    const ft_collective_paths paths = paths_of(&g, first_rank, &r->scratch);
    if ((is_over || is_surely_whole(&g, &paths)) && (g.streams[0]->successor || !hides_more_ranks(&paths))) {
        ft_recover(r, &paths);
        for (size_t i = 0; i < g.ranks; i++) {
            ft_queue_clear(r, &g.legs[i]->messages);
            if (g.tensor_bytes < g.segments_per_rank * g.ranks * g.segment_bytes / 2) continue; /* too small to tell */
            g.streams[i]->successor = g.streams[(i + 1) % g.ranks];
            g.streams[i]->successor->predecessor = g.streams[i];
        }
    }
    ft_arena_release(&r->scratch, NULL);
}

static void give_up(ft_tensor_stream *s, ft_leg *leg) {
    ft_note_loss(s, tag_of(leg), leg->messages.at, leg->messages.count, FT_FLAW_INCOMPLETE);
    ft_queue_clear(s->reader, &leg->messages);
}

static void review_legs(ft_tensor_stream *s, int64_t time_ns) {
    for (size_t i = 0; i < s->leg_count; i++) {
        ft_leg *leg = &s->legs[i];
        const uint64_t idle = s->legs_begun - leg->legs_begun;
        if (!leg->messages.count || idle < LEGS_UNTIL_OVER) continue;
        const bool is_old = time_ns - leg->messages.at[leg->messages.count - 1].end_ns > 2 * FT_NS_PER_S;
        const bool is_lost = idle >= MAX_IDLE_LEGS || (idle >= LEGS_UNTIL_GIVEN_UP && is_old);
        if (idle == LEGS_UNTIL_OVER || is_lost) try_to_settle(s, leg->slot, true);
        if (is_lost) give_up(s, leg);
    }
    size_t kept = 0;
    for (size_t i = 0; i < s->leg_count; i++)
        if (s->legs[i].messages.at) s->legs[kept++] = s->legs[i];
    s->leg_count = kept;
}

void ft_gloo_ring_add(ft_tensor_stream *s) {
    const uint64_t slot = s->open.tag;
    ft_leg *leg = find_leg(s, slot);
    if (!leg) {
        s->legs_begun++;
        review_legs(s, s->open.end_ns);
        FT_MAKE_ROOM(s->reader, s->legs, s->leg_capacity, s->leg_count + 1);
        leg = &s->legs[s->leg_count++];
        *leg = (ft_leg){.slot = slot};
    }
    leg->legs_begun = s->legs_begun;
    ft_message_enqueue(s, &leg->messages);
    try_to_settle(s, slot, false);
}

void ft_gloo_ring_finish(ft_tensor_stream *s) {
    for (size_t i = 0; i < s->leg_count; i++) {
        if (s->legs[i].messages.count) try_to_settle(s, s->legs[i].slot, true);
        give_up(s, &s->legs[i]);
    }
}
