/* Sorts packets into streams, and hands each stream's bytes to the reader of its protocol. */
#include "audit/gradients/reader.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/secret.h"

#include <stdlib.h>

enum { MAX_STREAMS = 1 << 18 };

ft_status ft_tensor_reader_open(ft_tensor_reader *r, ft_recording *recording, const ft_gradient_options *options,
                                uint64_t limit_bytes, ft_arena *arena, ft_error *err) {
    *r = (ft_tensor_reader){
        .recording = recording, .arena = arena, .given_type = options->dtype, .limit_bytes = limit_bytes};
    return ft_block_store_open(&r->blocks, options->sketch_bytes, options->seed, arena, err);
}

bool ft_tensor_reader_is_over_limit(const ft_tensor_reader *r) {
    return FT_FIXED_MEMORY_BYTES + r->kept_bytes + r->waiting_bytes + r->blocks.held_bytes > r->limit_bytes;
}

static uint64_t hash_of(const ft_flow_key *key) {
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = ft_process_secret();
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < FT_COUNT(words); i++) hash = ft_mix(hash + words[i]);
    return hash;
}

static uint32_t intern(ft_tensor_reader *r, ft_map *map, uint64_t key, size_t fresh) {
    const uint32_t index = ft_map_intern(map, key, (uint32_t)fresh);
    ft_arena_require(r->arena, index == FT_NONE ? NULL : map);
    return index;
}

static uint32_t node_of(ft_tensor_reader *r, uint32_t host, const ft_flow *flow, bool is_source) {
    const uint32_t node = intern(r, &r->nodes_by_host, host, r->nodes.count);
    if (node < r->nodes.count) return node;
    ft_recorded_host recorded = {.family = flow->key.family, .tenant = is_source ? flow->src_tenant : flow->dst_tenant};
    memcpy(recorded.address, is_source ? flow->key.src : flow->key.dst, sizeof recorded.address);
    FT_PUSH(r->arena, r->recording->hosts, recorded);
    FT_PUSH(r->arena, r->nodes, (ft_node){0});
    return node;
}

static ft_tensor_stream *find_stream(const ft_tensor_reader *r, uint64_t hash) {
    const uint32_t index = ft_map_get(&r->streams_by_key, hash);
    if (index == FT_NONE) return NULL;
    ft_tensor_stream *s = r->streams.at[index];
    return s->replacement ? s->replacement : s;
}

static ft_tensor_stream *new_stream(ft_tensor_reader *r, const ft_flow *flow) {
    ft_tensor_stream *s = FT_NEW(r->arena, ft_tensor_stream, 1);
    s->reader = r;
    s->id = (uint32_t)r->streams.count;
    s->src = node_of(r, flow->src, flow, true);
    s->dst = node_of(r, flow->dst, flow, false);
    s->is_rdma = ft_is_rdma(flow->key.protocol);
    FT_PUSH(r->arena, r->streams, s);
    FT_PUSH(r->arena, r->recording->streams, (ft_recorded_stream){s->src, s->dst, .is_rdma = s->is_rdma});
    r->kept_bytes += sizeof *s + sizeof(ft_recorded_stream);
    return s;
}

static ft_piece_sink sink_of(ft_tensor_stream *s) {
    return (ft_piece_sink){s->is_rdma ? ft_rdma_take : ft_gloo_take, s, &s->reader->waiting_bytes};
}

/* Whether the packet belongs to a later connection with the same ports or queue pair. */
static bool starts_afresh(const ft_tensor_stream *s, const ft_packet *p) {
    const int64_t longest_retry_ns = 30 * FT_NS_PER_S;
    if (!s->is_rdma) return p->tcp_flags & FT_TCP_SYN && p->sequence + 1 != s->first_sequence;
    return (int32_t)(p->sequence * FT_PSN_SPAN - s->reassembly.next) < 0 && p->time_ns - s->last_ns > longest_retry_ns;
}

/* A mirror's copy has no flow, and so starts no stream. It still counts, since it may hold bytes that the first lacked.
 */
static ft_tensor_stream *stream_of(ft_tensor_reader *r, const ft_observation *seen) {
    const uint64_t hash = hash_of(&seen->packet->key);
    ft_tensor_stream *s = find_stream(r, hash);
    if (s && !starts_afresh(s, seen->packet)) return s;
    if (!seen->flow || r->streams.count == MAX_STREAMS) return NULL;
    s = new_stream(r, seen->flow);
    ft_tensor_stream *first = r->streams.at[intern(r, &r->streams_by_key, hash, s->id)];
    if (first != s) first->replacement = s;
    return s;
}

static void pass_acknowledgement(const ft_tensor_reader *r, const ft_packet *p) {
    if (!r->waiting_bytes || !(p->tcp_flags & FT_TCP_ACK)) return;
    const ft_flow_key reverse = ft_reverse_key(&p->key, p->key.network);
    ft_tensor_stream *s = find_stream(r, hash_of(&reverse));
    if (!s) return;
    const ft_piece_sink sink = sink_of(s);
    ft_reassembly_acknowledge(&s->reassembly, p->ack, p->time_ns, &sink);
}

static ft_payload_piece piece_of(const ft_packet *p, bool is_rdma) {
    return (ft_payload_piece){.sequence =
                                  is_rdma ? p->sequence * FT_PSN_SPAN : p->sequence + !!(p->tcp_flags & FT_TCP_SYN),
                              .span = is_rdma ? FT_PSN_SPAN : p->payload_bytes,
                              .bytes = p->payload_bytes,
                              .captured = p->payload ? ft_payload_of(p) : (ft_cursor){0},
                              .time_ns = p->time_ns,
                              .message_bytes = p->message_bytes,
                              .is = p->is,
                              .rdma_op = p->rdma_op};
}

static void add_to_stream(ft_tensor_stream *s, const ft_packet *p) {
    const ft_payload_piece piece = piece_of(p, s->is_rdma);
    if (!s->reassembly.started) {
        s->first_sequence = piece.sequence;
        s->saw_start = p->tcp_flags & FT_TCP_SYN;
    }
    s->last_ns = p->time_ns;
    const ft_piece_sink sink = sink_of(s);
    ft_arena_require(s->reader->arena, ft_reassembly_add(&s->reassembly, piece, &sink) ? s : NULL);
    if (s->reassembly.first && (s->gloo.was_seen || s->position < FT_GLOO_HEADER_BYTES)) ft_list_stream(s);
}

/* Why a packet that belongs to no stream is of no use. */
static ft_flaw flaw_of(const ft_observation *seen) {
    const ft_packet *p = seen->packet;
    if (ft_is_encrypted(p->key.protocol)) return FT_FLAW_ENCRYPTED;
    if (seen->sampling_rate || p->is & FT_IS_SHALLOW) return FT_FLAW_CUT;
    if (p->fate == FT_FATE_SAME_HOST) return FT_FLAW_SHARED_HOST;
    const bool follows = p->is & FT_IS_SEQUENCED && !p->key.read_responses;
    return follows && !(p->is & (FT_IS_FIRST_FRAGMENT | FT_IS_LATER_FRAGMENT)) ? FT_FLAW_NONE : FT_FLAW_UNKNOWN_LAYOUT;
}

typedef struct {
    ft_tensor_reader *reader;
    const ft_observation *seen;
} arrival;

static ft_status read_packet(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    ft_tensor_reader *r = ((arrival *)context)->reader;
    const ft_observation *seen = ((arrival *)context)->seen;
    const ft_packet *p = seen->packet;
    r->scratch.escape = arena->escape;
    const ft_flaw flaw = flaw_of(seen);
    const uint64_t bytes = p->fate == FT_FATE_DUPLICATE ? 0 : p->payload_bytes;
    r->recording->payload_bytes += bytes;
    if (flaw) {
        r->recording->unread_bytes[flaw] += bytes;
        return FT_OK;
    }
    const bool is_tcp = p->key.protocol == FT_PROTOCOL_TCP;
    if (is_tcp) pass_acknowledgement(r, p);
    if (is_tcp && (p->tcp_flags & FT_TCP_RST || !(p->payload_bytes || p->tcp_flags & FT_TCP_SYN))) return FT_OK;
    ft_tensor_stream *s = is_tcp || ft_is_rdma(p->key.protocol) ? stream_of(r, seen) : NULL;
    if (s)
        add_to_stream(s, p);
    else
        r->recording->unread_bytes[FT_FLAW_UNKNOWN_LAYOUT] += bytes;
    return FT_OK;
}

static bool see(void *reader, const ft_observation *seen) {
    ft_tensor_reader *r = reader;
    const ft_fate fate = seen->packet->fate;
    if (fate != FT_FATE_FLOW && fate != FT_FATE_DUPLICATE && fate != FT_FATE_SAME_HOST) return true;
    return ft_arena_guard(r->arena, read_packet, &(arrival){r, seen}, NULL) == FT_OK &&
           !ft_tensor_reader_is_over_limit(r);
}

ft_packet_hook ft_tensor_reader_hook(ft_tensor_reader *r) { return (ft_packet_hook){see, r}; }

void ft_tensor_reader_finish(ft_tensor_reader *r) {
    r->scratch.escape = r->arena->escape;
    FT_EACH (s, r->streams) {
        const ft_piece_sink sink = sink_of(*s);
        ft_reassembly_flush(&(*s)->reassembly, &sink);
    }
    FT_EACH (s, r->streams) ft_gloo_ring_finish(*s);
    ft_rdma_ring_finish(r);
    for (uint32_t node = 0; node < r->nodes.count; node++) ft_star_finish(r, node);
}

static void clear_stream(ft_tensor_reader *r, ft_tensor_stream *s) {
    ft_reassembly_clear(&s->reassembly);
    ft_message_clear(r, &s->open);
    for (size_t i = 0; i < s->leg_count; i++) ft_queue_clear(r, &s->legs[i].messages);
    ft_queue_clear(r, &s->queue);
    free(s->legs);
    free(s->buffer);
}

void ft_tensor_reader_clear(ft_tensor_reader *r) {
    FT_EACH (s, r->streams) clear_stream(r, *s);
    FT_EACH (node, r->nodes) free(node->answers);
    ft_block_store_clear(&r->blocks);
    ft_arena_release(&r->scratch, NULL);
    ft_map_clear(&r->streams_by_key);
    ft_map_clear(&r->nodes_by_host);
    ft_map_clear(&r->groups_by_streams);
}
