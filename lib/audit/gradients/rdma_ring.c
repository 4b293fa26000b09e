/* Finds a ring all-reduce among RDMA messages, which have no header to say what they are.
 *
 * The gather gives it away. With n workers and m messages to a chunk, each stream carries 2m(n - 1) messages, and the
 * last m(n - 2) of them are copies of what its sender has just received. A run of copies thus shows the ring, the value
 * of m, and where the all-reduce ends. Each queue pair is a ring of its own, as NCCL's channels are. */
#include "audit/gradients/reader.h"

#include "base/stats.h"

enum { MAX_QUEUED = 4096, COPIES_SOUGHT = 256 };

typedef struct {
    size_t workers, per_chunk;
    ft_tensor_stream *streams[FT_MAX_WORKERS]; /* each ends where the next begins */
    uint64_t ends[FT_MAX_WORKERS];             /* past the all-reduce's last message on each */
} ring;

/* Messages are numbered from the start of their stream. NULL for one that is not in the queue. */
static ft_tensor_message *message_at(const ft_tensor_stream *s, uint64_t index) {
    return index - s->queue.dropped < s->queue.count ? &s->queue.at[index - s->queue.dropped] : NULL;
}

static uint64_t end_of(const ft_tensor_stream *s) { return s->queue.dropped + s->queue.count; }
static size_t messages_of(const ring *g) { return 2 * g->per_chunk * (g->workers - 1); }
static size_t copies_of(const ring *g) { return g->per_chunk * (g->workers - 2); }

/* The index of a recent message with the same bytes, or UINT64_MAX. */
static uint64_t find_twin(const ft_tensor_stream *s, const ft_tensor_message *m) {
    for (size_t back = 1; back <= ft_min(s->queue.count, COPIES_SOUGHT); back++)
        if (ft_is_copy(&s->queue.at[s->queue.count - back], m)) return end_of(s) - back;
    return UINT64_MAX;
}

static void link_copy(ft_tensor_stream *in, uint64_t original, ft_tensor_stream *out, uint64_t copy) {
    message_at(out, copy)->copied_stream = in;
    message_at(out, copy)->copied_index = original;
    in->successor = out;
    out->predecessor = in;
}

/* A copy can be read before its original, if that was waiting for a hole. */
static void link_copies(ft_tensor_stream *s, const ft_tensor_message *m) {
    const ft_node *nodes = s->reader->nodes.at;
    if (m->is_zero) return;
    uint64_t twin;
    FT_EACH (in, nodes[s->src].in)
        if ((*in)->is_rdma && (twin = find_twin(*in, m)) != UINT64_MAX) link_copy(*in, twin, s, end_of(s) - 1);
    FT_EACH (out, nodes[s->dst].out)
        if ((*out)->is_rdma && (twin = find_twin(*out, m)) != UINT64_MAX) link_copy(s, end_of(s) - 1, *out, twin);
}

/* A worker that alters all that it passes on shows no copies. Its stream is then the one that no other leads to. */
static ft_tensor_stream *next_stream(const ft_tensor_stream *s) {
    if (s->successor) return s->successor;
    ft_tensor_stream *next = NULL;
    FT_EACH (out, s->reader->nodes.at[s->dst].out) {
        if (!(*out)->is_rdma || (*out)->predecessor || !(*out)->successor) continue;
        if (next) return NULL;
        next = *out;
    }
    return next;
}

/* Starts at the lowest stream, so that segments are numbered alike in every collective. */
static bool close_ring(ft_tensor_stream *start, ring *g) {
    ft_tensor_stream *s = start, *lowest = start;
    g->workers = 0;
    do {
        if (s->id < lowest->id) lowest = s;
        s = next_stream(s);
        g->workers++;
    } while (s && s->src != start->src && g->workers < FT_MAX_WORKERS);
    if (s != start || g->workers < 3) return false;
    for (size_t i = 0; i < g->workers; i++, lowest = next_stream(lowest)) g->streams[i] = lowest;
    return true;
}

/* Sets the end on the next stream from the end on stream `i`, if the next has a copy of one of its gathered messages.
 */
static bool carry_forward(ring *g, size_t i) {
    const size_t next = (i + 1) % g->workers;
    const ft_tensor_stream *out = g->streams[next];
    const uint64_t copied_end = g->ends[i] - g->per_chunk;
    for (uint64_t at = out->queue.dropped; at < end_of(out); at++) {
        const ft_tensor_message *m = message_at(out, at);
        if (m->copied_stream != g->streams[i] || copied_end - 1 - m->copied_index >= copies_of(g)) continue;
        g->ends[next] = at + copied_end - m->copied_index;
        return true;
    }
    return false;
}

static bool carry_back(ring *g, size_t i) {
    const size_t previous = (i + g->workers - 1) % g->workers;
    for (size_t back = 1; back <= copies_of(g); back++) {
        const ft_tensor_message *m = message_at(g->streams[i], g->ends[i] - back);
        if (!m || m->copied_stream != g->streams[previous]) continue;
        g->ends[previous] = m->copied_index + back + g->per_chunk;
        return true;
    }
    return false;
}

static bool find_ends(ring *g, size_t anchor, uint64_t end) {
    const size_t n = g->workers;
    size_t known = 1;
    g->ends[anchor] = end;
    for (size_t i = anchor; known < n && carry_forward(g, i); i = (i + 1) % n) known++;
    for (size_t i = anchor; known < n && carry_back(g, i); i = (i + n - 1) % n) known++;
    return known == n;
}

static const ft_tensor_message *sent(const ring *g, size_t worker, size_t turn) {
    return message_at(g->streams[worker % g->workers], g->ends[worker % g->workers] - messages_of(g) + turn);
}

/* Whether every message is there and as long as the one that it follows, and most workers copy just what they should.
 */
static bool is_all_reduce(const ring *g) {
    const size_t count = messages_of(g), first_copy = count - copies_of(g);
    for (size_t w = 0; w < g->workers; w++)
        if (!sent(g, w, 0) || !sent(g, w, count - 1)) return false;
    size_t faithful = 0;
    for (size_t w = 0; w < g->workers; w++) {
        bool copies_all = true, copies_early = true;
        for (size_t turn = g->per_chunk; turn < count; turn++) {
            const ft_tensor_message *out = sent(g, w + 1, turn), *in = sent(g, w, turn - g->per_chunk);
            if (out->bytes != in->bytes || out->bytes == 0) return false;
            if (turn >= first_copy) copies_all &= out->flaw || in->flaw || ft_is_copy(out, in);
            if (turn == first_copy - 1) copies_early = ft_is_copy(out, in) && !out->is_zero;
        }
        faithful += copies_all && !copies_early;
    }
    return 2 * faithful > g->workers;
}

static void drop_as_lost(ft_tensor_stream *s, size_t count, ft_flaw why) {
    if (count) ft_note_loss(s, s->queue.at[0].tag, s->queue.at, count, why);
    ft_queue_drop(s->reader, &s->queue, count);
}

static void settle(ft_tensor_reader *r, const ring *g) {
    const size_t count = g->workers * g->per_chunk, hops = 2 * (g->workers - 1);
    ft_segment_path *paths = FT_NEW(&r->scratch, ft_segment_path, count);
    for (size_t i = 0; i < count; i++) {
        paths[i] = (ft_segment_path){i / g->per_chunk, FT_NEW(&r->scratch, const ft_tensor_message *, hops)};
        for (size_t h = 0; h < hops; h++)
            paths[i].hops[h] = sent(g, paths[i].first + h, h * g->per_chunk + i % g->per_chunk);
    }
    ft_recover(r,
               &(ft_collective_paths){FT_LAYOUT_RDMA_RING, sent(g, 0, 0)->tag, g->workers, count, g->streams, paths});
    ft_arena_release(&r->scratch, NULL);
    for (size_t w = 0; w < g->workers; w++) {
        ft_tensor_stream *s = g->streams[w];
        drop_as_lost(s, g->ends[w] - messages_of(g) - s->queue.dropped, FT_FLAW_INCOMPLETE);
        ft_queue_drop(r, &s->queue, messages_of(g));
    }
}

static bool continues_run(const ft_tensor_message *m, const ft_tensor_message *first, size_t distance) {
    return m->copied_stream == first->copied_stream && m->copied_index == first->copied_index + distance;
}

/* Tries each run of copies on one stream as the end of an all-reduce. Of the ends that hold, `best` keeps the first. */
static void try_runs(ring *g, size_t anchor, ring *best) {
    const ft_queue *q = &g->streams[anchor]->queue;
    for (size_t first = 0, end; first < q->count; first = end) {
        end = first + 1;
        if (!q->at[first].copied_stream) continue;
        while (end < q->count && continues_run(&q->at[end], &q->at[first], end - first)) end++;
        if (best->workers && q->dropped + end >= best->ends[anchor]) return;
        g->per_chunk = (end - first) / (g->workers - 2);
        if (g->per_chunk == 0 || copies_of(g) != end - first || end < messages_of(g)) continue;
        if (find_ends(g, anchor, q->dropped + end) && is_all_reduce(g)) *best = *g;
    }
}

static void settle_all(ft_tensor_stream *s) {
    ring g, best;
    if (!close_ring(s, &g)) return;
    do {
        best.workers = 0;
        for (size_t anchor = 0; anchor < g.workers; anchor++) try_runs(&g, anchor, &best);
        if (best.workers) settle(s->reader, &best);
    } while (best.workers);
}

/* An all-reduce is looked for when a run of copies ends, so once a message follows it that is no copy. */
void ft_rdma_ring_add(ft_tensor_stream *s) {
    if (s->queue.count == MAX_QUEUED) drop_as_lost(s, MAX_QUEUED / 4, FT_FLAW_UNKNOWN_LAYOUT);
    const ft_tensor_message *m = ft_message_enqueue(s, &s->queue);
    link_copies(s, m);
    if (!m->copied_stream && s->queue.count > 1 && m[-1].copied_stream) settle_all(s);
}

void ft_rdma_ring_finish(ft_tensor_reader *r) {
    FT_EACH (s, r->streams)
        if ((*s)->is_rdma) settle_all(*s);
    FT_EACH (s, r->streams)
        if ((*s)->is_rdma) drop_as_lost(*s, (*s)->queue.count, FT_FLAW_UNKNOWN_LAYOUT);
}
