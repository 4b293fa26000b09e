/* The state of reading tensors from a capture, and the stages that share it:
 *
 *     packets -> pieces in order -> messages -> collectives -> moments
 *     reader.c   reassembly.c       gloo.c      gloo_ring.c    recover.c
 *                                   rdma.c      rdma_ring.c    transit.c
 *                                               star.c
 *
 * Only the moments outlast a collective. When memory runs out, every stage takes the escape of the reader's arena. */
#ifndef FT_AUDIT_GRADIENTS_READER_H
#define FT_AUDIT_GRADIENTS_READER_H

#include "audit/gradients/blocks.h"
#include "audit/gradients/reassembly.h"
#include "audit/gradients/recording.h"
#include "base/array.h"
#include "base/map.h"
#include "input/flow/observer.h"
#include "trace/gloo.h"

/* A smaller tensor is a loss, a count or a flag, and no part of a gradient. */
enum { FT_MIN_TENSOR_BYTES = 20, FT_MIN_TENSOR_ELEMENTS = 8, FT_MAX_WORKERS = 256 };

typedef struct ft_tensor_stream ft_tensor_stream;

typedef struct {
    uint64_t tag; /* Gloo's slot; over RDMA, the position */
    uint64_t bytes;
    uint64_t position, gaps; /* of its stream, when it began */
    int64_t start_ns, end_ns;
    ft_flaw flaw; /* with a flaw it has no blocks */
    ft_tensor_block **blocks;
    size_t block_count, block_capacity;
    ft_digest digest;
    bool is_zero;

    /* rdma_ring.c: the message that it repeats, which its sender had received. */
    ft_tensor_stream *copied_stream;
    uint64_t copied_index;
} ft_tensor_message;

/* Messages that wait for the rest of their collective. */
typedef struct {
    ft_tensor_message *at;
    size_t count, capacity;
    uint64_t bytes;
    uint64_t dropped; /* the number of earlier messages */
} ft_queue;

/* What one stream carries of one all-reduce over Gloo. */
typedef struct {
    uint64_t slot;
    ft_queue messages;
    uint64_t legs_begun; /* on its stream, when its last message came */
} ft_leg;

typedef struct {
    uint8_t header[FT_GLOO_HEADER_BYTES];
    size_t header_bytes;
    uint64_t payload_left, searched_bytes;
    bool is_wanted, keeps_payload; /* of the message that is arriving */
    bool was_seen;
} ft_gloo_state;

typedef struct {
    uint32_t announced_bytes, mtu;
    bool in_message;
} ft_rdma_state;

/* One direction of a TCP connection, or of a queue pair. */
struct ft_tensor_stream {
    struct ft_tensor_reader *reader;
    uint32_t id, src, dst; /* the last two are indexes of nodes */
    uint32_t first_sequence;
    int64_t last_ns;
    uint64_t position;       /* bytes of TCP or packets of RDMA so far, with those that the capture lacks */
    uint64_t round_position; /* star.c: of its push in the last whole round */
    uint64_t gaps;           /* holes that may have held whole messages */
    bool is_rdma, is_tls, saw_start;
    bool is_listed;                /* in its nodes */
    ft_tensor_stream *replacement; /* the latest connection with the same key */
    ft_reassembly reassembly;
    ft_gloo_state gloo;
    ft_rdma_state rdma;
    ft_dtype_votes votes;

    ft_tensor_message open; /* the message that is arriving */
    uint8_t *buffer;        /* its next block */
    size_t buffered, buffer_capacity;

    ft_leg *legs; /* gloo_ring.c */
    size_t leg_count, leg_capacity;
    uint64_t legs_begun;
    ft_queue queue;                            /* rdma_ring.c and star.c */
    ft_tensor_stream *successor, *predecessor; /* on its ring, once that is known */
};

/* star.c: something that a host sent, which may be a server's answer to pushes. */
typedef struct {
    int64_t start_ns;
    ft_digest digest;
    uint32_t dst;
} ft_answer_sent;

/* The streams of one host that have carried a message, or may have one waiting behind a hole. */
typedef struct {
    FT_LIST(ft_tensor_stream *) in, out;
    ft_answer_sent *answers;
    size_t answer_count, answer_capacity;
    uint64_t next_tag;
    size_t most_workers; /* in one round */
} ft_node;

typedef struct ft_tensor_reader {
    ft_recording *recording; /* what is kept; its hosts are numbered as the nodes */
    ft_arena *arena, scratch;
    ft_dtype given_type;
    ft_block_store blocks;
    size_t waiting_bytes;
    size_t kept_bytes;    /* for streams, queues and buckets; with the blocks and the waiting pieces, all that grows */
    uint64_t limit_bytes; /* of the process */
    FT_LIST(ft_tensor_stream *) streams;
    FT_LIST(ft_node) nodes;
    ft_map streams_by_key, nodes_by_host, groups_by_streams;
} ft_tensor_reader;

/* As FT_RESERVE, but it takes the escape. */
#define FT_MAKE_ROOM(reader, items, capacity, needed)                                                                  \
    ((void)ft_arena_require((reader)->arena, FT_RESERVE(items, capacity, needed) ? (reader) : NULL))

/* reader.c. The recording grows in `arena`. Clear the reader even if opening fails. */
ft_status ft_tensor_reader_open(ft_tensor_reader *r, ft_recording *recording, const ft_gradient_options *options,
                                uint64_t limit_bytes, ft_arena *arena, ft_error *err);
/* The hook fails once the reader is over its limit. */
bool ft_tensor_reader_is_over_limit(const ft_tensor_reader *r);
ft_packet_hook ft_tensor_reader_hook(ft_tensor_reader *r);
void ft_tensor_reader_finish(ft_tensor_reader *r); /* under the arena's guard */
void ft_tensor_reader_clear(ft_tensor_reader *r);

/* messages.c: builds a stream's open message. */
void ft_list_stream(ft_tensor_stream *s);
void ft_message_begin(ft_tensor_stream *s, uint64_t tag, int64_t time_ns);
void ft_count_message(ft_tensor_stream *s, uint64_t bytes);
void ft_message_add(ft_tensor_stream *s, ft_cursor bytes, int64_t time_ns);
void ft_message_skip(ft_tensor_stream *s, uint64_t bytes, ft_flaw why);
void ft_message_finish(ft_tensor_stream *s);
ft_tensor_message *ft_message_enqueue(ft_tensor_stream *s, ft_queue *queue);
void ft_message_clear(ft_tensor_reader *r, ft_tensor_message *message);
void ft_queue_drop(ft_tensor_reader *r, ft_queue *queue, size_t count);
void ft_queue_clear(ft_tensor_reader *r, ft_queue *queue);
/* Whether both are whole and have the same bytes. */
bool ft_is_copy(const ft_tensor_message *a, const ft_tensor_message *b);
/* Records that a stream carried a part of a collective that could not be put together. */
void ft_note_loss(ft_tensor_stream *s, uint64_t tag, const ft_tensor_message *messages, size_t count, ft_flaw why);

/* gloo.c and rdma.c: each is the `take` of a stream's ft_piece_sink. */
void ft_gloo_take(void *stream, const ft_payload_piece *piece, uint32_t skipped);
void ft_rdma_take(void *stream, const ft_payload_piece *piece, uint32_t skipped);
/* False for bytes that are no header of Gloo's. */
typedef struct {
    uint64_t slot, payload_bytes;
} ft_gloo_header;
bool ft_gloo_parse(const uint8_t bytes[FT_GLOO_HEADER_BYTES], ft_gloo_header *header);

/* The layouts. Each `_add` takes the stream's finished open message, and each `_finish` ends the capture. */
void ft_gloo_ring_add(ft_tensor_stream *s);
void ft_gloo_ring_finish(ft_tensor_stream *s);
void ft_rdma_ring_add(ft_tensor_stream *s);
void ft_rdma_ring_finish(ft_tensor_reader *r);
void ft_star_add(ft_tensor_stream *s, bool is_broadcast);
void ft_star_finish(ft_tensor_reader *r, uint32_t server);

/* One part of a tensor, on its way from worker to worker. */
typedef struct {
    size_t first; /* hop `h` is sent on stream (first + h) % workers */
    const ft_tensor_message **hops;
} ft_segment_path;

/* A collective whose messages are all there. On a ring each stream ends where the next begins, and a segment makes
 * 2 x (workers - 1) hops: the first `workers` carry ever larger sums, and the rest repeat the last of these. On a star
 * a segment has one hop for each worker. */
typedef struct {
    ft_gradient_layout layout;
    uint64_t tag;
    size_t workers, segment_count;
    ft_tensor_stream *const *streams;
    const ft_segment_path *segments;
} ft_collective_paths;

/* recover.c: adds the collective to the recording. */
void ft_recover(ft_tensor_reader *r, const ft_collective_paths *paths);

/* transit.c: counts, for each worker, the gathered messages that it passed on and those that changed on the way. */
void ft_check_transit(const ft_collective_paths *paths, const size_t *places, ft_transit_count *counts);

#endif
