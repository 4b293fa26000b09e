/* The flows being followed, and the pairs of addresses that they run between. */
#ifndef FT_INPUT_FLOW_TABLE_H
#define FT_INPUT_FLOW_TABLE_H

#include "base/map.h"
#include "input/flow/dpi.h"
#include "input/flow/fingerprint.h"
#include "input/flow/sequence.h"
#include "trace/fold.h"
#include "trace/gloo.h"

#include <string.h>

enum { FT_MAX_FLOWS = 1 << 18 };

/* Bits of ft_flow.saw. */
enum {
    FT_SAW_ANSWER = 1 << 0,        /* the opposite direction of its TCP connection */
    FT_SAW_RELIABLE = 1 << 1,      /* a packet that calls for an answer */
    FT_SAW_CLEAR_TO_SEND = 1 << 2, /* NCCL's request for the next message */
    FT_SAW_MESSAGE = 1 << 3,       /* any other RDMA request */
    FT_SAW_IMMEDIATE = 1 << 4,     /* a WRITE with immediate data */
    FT_SAW_SYN = 1 << 5,
    FT_SAW_PAYLOAD = 1 << 6, /* enough of it to know a protocol by */
    FT_SAW_ACK = 1 << 7
};

/* Bits of ft_flow.fast_path: the kinds of packet that the fast path may take, because they would change none of the
 * flow's flags. */
enum {
    FT_FAST_ACKS = 1 << 0,
    FT_FAST_DATA = 1 << 1,
    FT_FAST_CLEAR_TO_SEND = 1 << 2,
    FT_FAST_IMMEDIATE = FT_IS_IMMEDIATE
};

enum { FT_FLOW_HOT_LINES = 3 }; /* the fields that most packets touch fill this many cache lines, and come first */

typedef struct {
    _Alignas(FT_CACHE_LINE) uint64_t fingerprint;
    int64_t last_ns;
    uint64_t packets, wire_bytes, payload_bytes;
    uint32_t id;            /* the trace's number for it */
    uint32_t latest_packet; /* the head of its chain in the meter's `recent` */
    uint32_t pair;
    uint32_t acknowledged; /* the highest number that it has acknowledged */
    uint16_t tap;          /* the tap that first showed its latest new packet */
    uint8_t fast_path;
    bool mid_message; /* the last TCP segment was data without PSH */
    uint8_t saw;
    ft_open_transfer open[2]; /* data, and control */
    uint32_t src, dst;
    ft_gloo_votes gloo_votes;
    ft_sequence sequence;

    ft_flow_key key;
    int64_t first_ns;
    uint8_t label, label_packets;
    bool one_sided;              /* settled when it is retired */
    bool ambiguous;              /* its packets may prove to be another flow's, or another tenant's */
    uint8_t hop_limit;           /* of its first packet, or of the samples that count */
    uint8_t sampling_round;      /* for samplers.c */
    uint32_t sampler, samples;   /* sFlow: the view of its latest sample that counted, and their number */
    uint32_t translated_packets; /* for nat.c */
    ft_network src_tenant, dst_tenant, reverse_network;
    ft_application application;
    ft_inspection *inspection;
} ft_flow;

enum { FT_FROM_HANDSHAKE = UINT16_MAX }; /* in ft_pair.mtu_votes */

/* What the flows between two hosts share. Arrays are indexed by ft_flow_side(). */
typedef struct {
    int64_t nak_ns[2]; /* when that side last sent an RDMA NAK or repeated a TCP acknowledgement */
    bool sent_rdma[2], sent_clear_to_send[2], sent_immediate[2];
    bool has_copies;
    uint16_t mtu, mtu_votes;
} ft_pair;

static inline int ft_flow_side(const ft_flow *flow) { return flow->src > flow->dst; }

/* NCCL's receiver asks for each message with one plain WRITE of 32 or 64 bytes, times up to 8 for grouped receives, on
 * a queue pair that carries nothing else in that direction. */
static inline bool ft_is_clear_to_send(const ft_flow *flow, unsigned rdma_op, unsigned is, uint32_t payload_bytes) {
    return rdma_op == FT_RDMA_WRITE && !(flow->saw & FT_SAW_MESSAGE) &&
           (is & (FT_IS_FIRST | FT_IS_LAST | FT_IS_IMMEDIATE)) == (FT_IS_FIRST | FT_IS_LAST) &&
           payload_bytes % 32 == 0 && payload_bytes >= 32 && payload_bytes <= 8 * 64;
}

typedef struct {
    uint32_t check; /* the upper half of the fingerprint, made odd; 0 if the slot is free */
    uint32_t at;    /* the flow's place in the array, in bytes */
} ft_flow_slot;

_Static_assert(FT_MAX_FLOWS <= UINT32_MAX / sizeof(ft_flow), "a slot holds any place");

static inline uint32_t ft_flow_check(uint64_t fingerprint) { return (uint32_t)(fingerprint >> 32) | 1; }

/* A zeroed struct is an empty table. Pointers into it last until a flow is added. */
typedef struct {
    ft_flow *flows;
    size_t count, capacity;
    uint64_t layout; /* counts the times that flows have moved */
    ft_flow_slot *slots;
    size_t slot_count;  /* and one more, which stays free */
    size_t stale_slots; /* that changed keys have left behind */
    ft_salt salt;
    ft_pair *pairs;
    size_t pair_capacity;
    ft_map pairs_by_hosts;
} ft_flow_table;

static inline ft_flow *ft_flow_at(const ft_flow_table *t, const ft_flow_slot *slot) {
    return (ft_flow *)((char *)t->flows + slot->at);
}

/* Where the search for a fingerprint begins. */
static inline const ft_flow_slot *ft_first_slot(const ft_flow_table *t, uint64_t fingerprint) {
    return &t->slots[fingerprint & (t->slot_count - 1)];
}

static inline ft_flow *ft_flow_by_fingerprint(const ft_flow_table *t, uint64_t fingerprint) {
    if (t->slot_count == 0) return NULL;
    for (size_t mask = t->slot_count - 1, at = fingerprint & mask; t->slots[at].check; at = (at + 1) & mask) {
        ft_flow *flow = ft_flow_at(t, &t->slots[at]);
        if (t->slots[at].check == ft_flow_check(fingerprint) && flow->fingerprint == fingerprint) return flow;
    }
    return NULL;
}

static inline ft_flow *ft_flow_find(const ft_flow_table *t, const ft_flow_key *key) {
    return ft_flow_by_fingerprint(t, ft_fingerprint(&t->salt, key));
}

/* The flow that most likely has the fingerprint, found without a branch and without loading the flow. The table must
 * not be empty. */
static inline ft_flow *ft_flow_guess(const ft_flow_table *t, uint64_t fingerprint) {
    const ft_flow_slot *slot = ft_first_slot(t, fingerprint);
    return ft_flow_at(t, slot + (slot->check != ft_flow_check(fingerprint)));
}

/* It must be inlined. Otherwise GCC finds that it has no effect, and drops the call. */
static inline __attribute__((always_inline)) void ft_flow_prefetch(const ft_flow *flow) {
#pragma GCC unroll 4
    for (size_t line = 0; line < FT_FLOW_HOT_LINES; line++)
        __builtin_prefetch((const char *)flow + line * FT_CACHE_LINE);
}

/* The opposite direction of a flow that has ports, or NULL. */
ft_flow *ft_flow_find_reverse(const ft_flow_table *t, const ft_flow *flow);

/* Adds a copy, and sets its `fingerprint` and `pair`. NULL when memory runs out. */
ft_flow *ft_flow_add(ft_flow_table *t, const ft_flow *flow);

/* NULL if it has left the table. */
ft_flow *ft_flow_by_id(const ft_flow_table *t, uint32_t id);

/* Gives a flow a key that no flow has. The old key finds nothing afterwards. */
bool ft_flow_change_key(ft_flow_table *t, ft_flow *flow, const ft_flow_key *key);

/* Call it after a flow's hosts have changed. Both give false when memory runs out. */
bool ft_flow_change_pair(ft_flow_table *t, ft_flow *flow);

/* Keeps the heaviest quarter and the latest quarter, and passes each other flow to `retire` before it goes. */
bool ft_flow_evict(ft_flow_table *t, void (*retire)(void *context, ft_flow *flow), void *context);

void ft_flow_table_clear(ft_flow_table *t);

#endif
