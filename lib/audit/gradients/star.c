/* Groups the pushes to a parameter server into rounds. Workers push with Gloo's send or gather. The server answers with
 * the new weights once it has every push, so a round is the pushes that began before the first answer. */
#include "audit/gradients/reader.h"

#include "base/stats.h"

enum { MAX_QUEUED = 4096, MAX_ANSWERS = 4096 };

static bool is_pushing(const ft_tensor_stream *s) { return !s->is_rdma && s->queue.count; }

static void drop_answers(ft_node *server, size_t count) {
    server->answer_count -= count;
    if (count) memmove(server->answers, server->answers + count, server->answer_count * sizeof *server->answers);
}

/* Counts how many of a host's messages went to several hosts. A pipeline's stage also exchanges tensors with two peers,
 * but sends each something else. */
static void note_answer(ft_tensor_stream *s, bool is_broadcast) {
    ft_node *node = &s->reader->nodes.at[s->src];
    ft_recorded_host *host = &s->reader->recording->hosts.at[s->src];
    const bool is_known = !is_broadcast && !s->open.flaw;
    bool is_shared = is_broadcast;
    for (size_t i = 0; i < node->answer_count && is_known && !is_shared; i++)
        is_shared = node->answers[i].dst != s->dst && ft_same_digest(node->answers[i].digest, s->open.digest);
    host->answers += is_known || is_broadcast;
    host->shared_answers += is_shared;
    if (node->answer_count == MAX_ANSWERS) drop_answers(node, MAX_ANSWERS / 2);
    FT_MAKE_ROOM(s->reader, node->answers, node->answer_capacity, node->answer_count + 1);
    node->answers[node->answer_count++] = (ft_answer_sent){s->open.start_ns, s->open.digest, s->dst};
}

/* When the server first answered after the oldest push that waits. INT64_MAX if it has not. */
static int64_t round_end_ns(ft_node *server) {
    int64_t start_ns = INT64_MAX, end_ns = INT64_MAX;
    FT_EACH (s, server->in)
        if (is_pushing(*s) && (*s)->queue.at[0].start_ns < start_ns) start_ns = (*s)->queue.at[0].start_ns;
    for (size_t i = 0; i < server->answer_count; i++) {
        const int64_t time_ns = server->answers[i].start_ns;
        if (time_ns > start_ns && time_ns < end_ns) end_ns = time_ns;
    }
    return end_ns;
}

static size_t pushes_before(const ft_tensor_stream *s, int64_t end_ns) {
    size_t count = 0;
    while (count < s->queue.count && s->queue.at[count].start_ns < end_ns) count++;
    return count;
}

typedef struct {
    size_t workers;
    ft_tensor_stream *streams[FT_MAX_WORKERS];
    size_t pushes[FT_MAX_WORKERS];
} push_round;

static double advance_of(const ft_tensor_stream *s) { return (double)(s->queue.at[0].position - s->round_position); }

/* Where the capture has a hole, pushes of different rounds can lie side by side. Their streams have then moved on by
 * different amounts since the last whole round. */
static bool keeps_pace(const push_round *round, size_t w) {
    const ft_tensor_stream *s = round->streams[w], *first = round->streams[0];
    return !(s->gaps || first->gaps) || !s->round_position || !first->round_position ||
           fabs(advance_of(s) - advance_of(first)) < (double)s->queue.at[0].bytes * 0.9;
}

static bool is_uniform(const push_round *round) {
    for (size_t w = 1; w < round->workers; w++) {
        if (round->pushes[w] != round->pushes[0] || !keeps_pace(round, w)) return false;
        for (size_t i = 0; i < round->pushes[0]; i++)
            if (round->streams[w]->queue.at[i].bytes != round->streams[0]->queue.at[i].bytes) return false;
        for (size_t other = 0; other < w; other++)
            if (round->streams[w]->src == round->streams[other]->src) return false;
    }
    return round->workers >= 2;
}

/* Each push of a round is a segment, so that the round is one bucket however many tensors it has. */
static void recover(ft_tensor_reader *r, const push_round *round, uint64_t tag) {
    ft_segment_path *paths = FT_NEW(&r->scratch, ft_segment_path, round->pushes[0]);
    for (size_t i = 0; i < round->pushes[0]; i++) {
        paths[i].hops = FT_NEW(&r->scratch, const ft_tensor_message *, round->workers);
        for (size_t w = 0; w < round->workers; w++) paths[i].hops[w] = &round->streams[w]->queue.at[i];
    }
    ft_recover(r, &(ft_collective_paths){FT_LAYOUT_PARAMETER_SERVER, tag, round->workers, round->pushes[0],
                                         round->streams, paths});
    ft_arena_release(&r->scratch, NULL);
}

/* False if no push waits. */
static bool close_round(ft_tensor_reader *r, ft_node *server, int64_t end_ns) {
    push_round round;
    round.workers = 0;
    FT_EACH (s, server->in) {
        const size_t pushes = is_pushing(*s) ? pushes_before(*s, end_ns) : 0;
        if (pushes == 0 || round.workers == FT_MAX_WORKERS) continue;
        round.streams[round.workers] = *s;
        round.pushes[round.workers++] = pushes;
    }
    const uint64_t tag = server->next_tag++;
    const bool is_whole = is_uniform(&round);
    if (is_whole) recover(r, &round, tag);
    server->most_workers = ft_max(server->most_workers, round.workers);
    for (size_t w = 0; w < round.workers; w++) {
        ft_tensor_stream *s = round.streams[w];
        if (is_whole && round.workers >= server->most_workers) s->round_position = s->queue.at[0].position;
        if (!is_whole) ft_note_loss(s, tag, s->queue.at, round.pushes[w], FT_FLAW_UNKNOWN_LAYOUT);
        ft_queue_drop(r, &s->queue, round.pushes[w]);
    }
    return round.workers > 0;
}

/* Whether a stream of the server's waits at a hole, behind which there may be a push or an answer. */
static bool is_delayed(const ft_node *server) {
    FT_EACH (s, server->in)
        if ((*s)->reassembly.first) return true;
    FT_EACH (s, server->out)
        if ((*s)->reassembly.first) return true;
    return false;
}

void ft_star_add(ft_tensor_stream *s, bool is_broadcast) {
    note_answer(s, is_broadcast);
    if (is_broadcast) return;
    ft_node *server = &s->reader->nodes.at[s->dst];
    const int64_t start_ns = ft_message_enqueue(s, &s->queue)->start_ns;
    if (s->queue.count == MAX_QUEUED) close_round(s->reader, server, INT64_MAX);
    if (is_delayed(server)) return;
    for (int64_t end_ns; (end_ns = round_end_ns(server)) < start_ns;) close_round(s->reader, server, end_ns);
}

void ft_star_finish(ft_tensor_reader *r, uint32_t server) {
    ft_node *node = &r->nodes.at[server];
    while (close_round(r, node, round_end_ns(node))) continue;
}
