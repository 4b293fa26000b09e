/* What packet headers say beyond timing and volume: how links are protected, and their signs of congestion.
 *
 * Facts are sums, keyed by address and time. So they can be handed to another thread, merged and forgotten. */
#ifndef FT_INPUT_FACTS_FACTS_H
#define FT_INPUT_FACTS_FACTS_H

#include "input/flow/hosts.h"

#include <fabtap/load.h>

enum { FT_MAX_FACT_ROWS = 1 << 20, FT_NO_DSCP = 64 };

/* Retries of one packet that count as unanswered. Even with one packet in 20 lost, only one in 160,000 is lost on its
 * first sending and on three more. */
enum { FT_MIN_TRIES = 3 };

/* X(constant, key in JSON, words for people) */
#define FT_PROTECTIONS(X)                                                                                              \
    X(FT_PROTECTION_UNKNOWN, "unknown", "unknown")                                                                     \
    X(FT_PROTECTION_NONE, "none", "none")                                                                              \
    X(FT_PROTECTION_SIGNED, "signed", "signed only")                                                                   \
    X(FT_PROTECTION_TLS, "tls", "TLS")                                                                                 \
    X(FT_PROTECTION_SSH, "ssh", "SSH")                                                                                 \
    X(FT_PROTECTION_ESP, "esp", "ESP")                                                                                 \
    X(FT_PROTECTION_WIREGUARD, "wireguard", "WireGuard")                                                               \
    X(FT_PROTECTION_PSP, "psp", "PSP")                                                                                 \
    X(FT_PROTECTION_MACSEC, "macsec", "MACsec")

#define FT_CONTENTS(X)                                                                                                 \
    X(FT_CONTENT_OTHER, "other", "other")                                                                              \
    X(FT_CONTENT_TCP, "tcp", "TCP")                                                                                    \
    X(FT_CONTENT_TUNNEL, "tunnel", "tunnel")                                                                           \
    X(FT_CONTENT_ROCE, "roce", "RoCE")                                                                                 \
    X(FT_CONTENT_INFINIBAND, "infiniband", "InfiniBand")                                                               \
    X(FT_CONTENT_HTTP, "http", "HTTP")                                                                                 \
    X(FT_CONTENT_NFS, "nfs", "NFS")                                                                                    \
    X(FT_CONTENT_GLOO, "gloo", "Gloo")                                                                                 \
    X(FT_CONTENT_NCCL, "nccl-sockets", "NCCL sockets")                                                                 \
    X(FT_CONTENT_BOOTSTRAP, "nccl-bootstrap", "NCCL bootstrap")                                                        \
    X(FT_CONTENT_RENDEZVOUS, "torch-rendezvous", "PyTorch rendezvous")                                                 \
    X(FT_CONTENT_SFLOW, "sflow", "sFlow")

/* The evidence for a link's protection. */
#define FT_PROOFS(X)                                                                                                   \
    X(FT_PROOF_NO_PAYLOAD, "no_payload", "the capture holds too little of each packet to tell")                        \
    X(FT_PROOF_UNRECOGNISED, "unrecognised", "the payload seen is neither readable nor a known cipher's")              \
    X(FT_PROOF_SIZES, "sizes",                                                                                         \
      "no payload was captured, but many messages are 48 bytes (a bare Gloo header) or under 22, and TLS adds 22 or "  \
      "more to each")                                                                                                  \
    X(FT_PROOF_PAYLOAD, "payload", "the captured payload shows the protocol, or is readable")                          \
    X(FT_PROOF_HEADERS, "headers", "the packets' headers name the protocol")

typedef enum { FT_PROTECTIONS(FT_AS_CONSTANT) FT_PROTECTION_COUNT } ft_protection;
typedef enum { FT_CONTENTS(FT_AS_CONSTANT) FT_CONTENT_COUNT } ft_content;
typedef enum { FT_PROOFS(FT_AS_CONSTANT) FT_PROOF_COUNT } ft_proof;

/* Bits of ft_usage.traits. */
enum {
    FT_TRAIT_NUMBERED = 1 << 0, /* its data has sequence numbers, and is sent again if it is lost */
    FT_TRAIT_ANSWERS = 1 << 1,  /* it acknowledges, refuses or asks for what goes the other way */
    FT_TRAIT_SHORTENED =
        1 << 2, /* a switch cut packets short: a mirror's copies, or the trimmed ones of a full queue */
};

typedef struct {
    uint8_t address[16];
    uint8_t tenant[sizeof(ft_network)];
} ft_end;

static inline ft_network ft_tenant_at(const ft_end *end) {
    ft_network tenant;
    memcpy(&tenant, end->tenant, sizeof tenant);
    return tenant;
}

/* A sender and a receiver. It has no padding. */
typedef struct {
    ft_end src, dst;
    uint8_t family;
} ft_ends;

/* The traffic of one kind in one direction, without CNPs. The fields before `first_ns` are its key, and have no
 * padding. */
typedef struct {
    ft_ends ends;
    uint8_t protection, content, proof, dscp;
    bool ecn_capable, sampled;
    uint8_t telemetry; /* ft_telemetry */
    uint8_t mac[8];    /* the frames' Ethernet source, or zeros */
    uint64_t traits;
    int64_t first_ns, last_ns;
    uint64_t packets, payload_bytes;
} ft_usage;

typedef enum {
    FT_SIGN_MARKS, /* of congestion, by ECN or FECN */
    FT_SIGN_CNPS,
    FT_SIGN_NAKS,
    FT_SIGN_NOT_READY,
    FT_SIGN_RETRIES,    /* packets sent again */
    FT_SIGN_LOSSES,     /* those that the receiver was seen to wait for, or that came after a timeout */
    FT_SIGN_UNANSWERED, /* times that a flow went back to one packet yet again, with no answer in between */
    FT_SIGN_RECOVERED,  /* such flows that then got their answer */
    FT_SIGN_PAUSES,
    FT_SIGN_RESUMES,
    FT_SIGN_MAYBE_LOSSES,     /* packets that were either overtaken or lost before the tap */
    FT_SIGN_MAYBE_UNANSWERED, /* packets seen several times, which are either a mirror's copies or quick retries */
    FT_SIGN_UNDECODED,        /* records, with no ends */
    FT_SIGN_COUNT
} ft_sign;

/* The signs of congestion in one bin of time. A CNP or NAK is counted under the direction of the data that caused it.
 * Pause frames have their Ethernet source as `ends.src`, and no `dst`. */
typedef struct {
    ft_ends ends;
    uint8_t priorities; /* that were paused, as bits */
    uint32_t count[FT_SIGN_COUNT];
    int64_t first_ns, last_ns;
} ft_signs;

struct ft_facts {
    const ft_hosts *names; /* or NULL. Only the names that the user gave are read. */
    ft_usage *usage;       /* both lists are in no order */
    ft_signs *signs;
    size_t usage_count, usage_capacity, signs_count, signs_capacity;
    ft_map usage_by_key, signs_by_key;
    int64_t bin_ns;      /* of signs. It doubles when they outgrow the limit. */
    int64_t overflow_ns; /* the latest time of a row that found no room, or 0 */

    uint64_t whole_collective_bytes; /* Gloo's and RDMA's payload that was captured in full; no .ftap keeps this */
};

/* When memory runs out, ft_facts_new() gives NULL and the other functions give false. */
ft_facts *ft_facts_new(const ft_hosts *names);
void ft_facts_free(ft_facts *facts);

bool ft_facts_add_usage(ft_facts *facts, const ft_usage *usage);
bool ft_facts_add_signs(ft_facts *facts, const ft_signs *signs);
bool ft_facts_merge(ft_facts *into, const ft_facts *from);

/* Drops the rows that ended before this time. */
bool ft_facts_forget(ft_facts *facts, int64_t before_ns);

/* stored.c. Saving adds the facts to a part. Restoring replaces `*facts` with those of the parts. Their ends get
 * made-up addresses, whose names go into `names`, which starts zeroed. The caller frees `names` and `names->trace`. */
ft_status ft_save_facts(const ft_facts *facts, ft_part *part, ft_error *err);
ft_status ft_restore_facts(const ft_parts *parts, ft_hosts *names, ft_facts **facts, ft_error *err);

#endif
