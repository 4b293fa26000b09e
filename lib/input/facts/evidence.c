#include "input/facts/evidence.h"

#include "input/decode/signatures.h"
#include "input/flow/label.h"
#include "trace/gloo.h"

enum { SEARCHED_BYTES = 96, MIN_BYTES = 12, ENOUGH_READABLE = 3, ENOUGH_RECORDS = 2, ENOUGH_BARE = 8 };
enum { TLS_DATA = 23, TLS_SHORTEST = 5 + 1 + 16 };

static void count(uint8_t *counter) {
    if (*counter < UINT8_MAX) ++*counter;
}

/* Ciphertext has six zero bytes in a row once in 2^48 places, and 24 printable ones once in 2^34. A payload of only
 * zeros proves nothing, since a scrubbed capture holds those. */
static bool is_readable(ft_cursor payload) {
    enum { ZEROS = 6, PRINTABLE = 24 };
    size_t zeros = 0, printable = 0;
    bool found = false;
    for (size_t i = 0; i < payload.left; i++) {
        zeros = payload.at[i] ? 0 : zeros + 1;
        printable = payload.at[i] >= ' ' && payload.at[i] <= '~' ? printable + 1 : 0;
        found |= zeros == ZEROS || printable == PRINTABLE;
    }
    return found && zeros < payload.left;
}

/* One hello proves TLS. Without one it takes a few records of application data. TLS 1.3 writes 1.2's version. */
static void read_record(ft_payload_evidence *evidence, ft_cursor payload) {
    enum { MINOR_OF_TLS_1_2 = 3 };
    if (!ft_is_tls_record(payload) || payload.at[2] > MINOR_OF_TLS_1_2) return;
    if (payload.at[0] == TLS_DATA && payload.at[2] == MINOR_OF_TLS_1_2) count(&evidence->records);
    if (!evidence->looked && ft_is_tls_hello(payload)) evidence->protection = FT_PROTECTION_TLS;
}

/* Kerberos may encrypt the body of a call, so only the two plain flavours of credentials count. */
static bool is_plain_nfs(ft_cursor payload) {
    enum { AUTH_SYS = 1, NULL_PROCEDURE = 0 };
    return ft_is_nfs_call(payload) && ft_be32(payload.at + 24) != NULL_PROCEDURE &&
           ft_be32(payload.at + 28) <= AUTH_SYS;
}

static void read_signature(ft_payload_evidence *evidence, ft_cursor payload) {
    const ft_prefix prefix = ft_known_prefix(payload);
    if (prefix.protocol == FT_PREFIX_SSH) evidence->protection = FT_PROTECTION_SSH;
    if (is_plain_nfs(payload)) evidence->content = FT_CONTENT_NFS;
    if (prefix.protocol == FT_PREFIX_HTTP) evidence->content = FT_CONTENT_HTTP;
}

/* Counts the writes whose size rules out TLS: Gloo's bare headers, and NCCL's size fields, which are shorter than any
 * TLS record. */
static void read_size(ft_payload_evidence *evidence, const ft_packet *p) {
    const bool whole = !evidence->mid_write && p->tcp_flags & FT_TCP_PSH;
    if (whole && (p->payload_bytes < TLS_SHORTEST || p->payload_bytes == FT_GLOO_HEADER_BYTES)) count(&evidence->bare);
    evidence->mid_write = !(p->tcp_flags & FT_TCP_PSH);
}

void ft_evidence_add(ft_payload_evidence *evidence, const ft_observation *seen) {
    static const uint8_t CONTENT_OF[] = {[FT_LABEL_NCCL] = FT_CONTENT_NCCL,
                                         [FT_LABEL_NCCL_SETUP] = FT_CONTENT_BOOTSTRAP,
                                         [FT_LABEL_GLOO] = FT_CONTENT_GLOO,
                                         [FT_LABEL_RENDEZVOUS] = FT_CONTENT_RENDEZVOUS};
    const ft_packet *p = seen->packet;
    evidence->is_signed = p->is & FT_IS_SIGNED;
    if (!p->payload || !p->payload_bytes || seen->repeated || ft_is_rdma(p->key.protocol)) return;
    ft_cursor payload = ft_payload_of(p);
    if (payload.left > SEARCHED_BYTES) payload.left = SEARCHED_BYTES;
    if (p->header_bytes) {
        read_size(evidence, p);
        read_record(evidence, payload);
        if (!evidence->content && evidence->looked < UINT8_MAX) read_signature(evidence, payload);
        if (CONTENT_OF[seen->flow->label]) evidence->content = CONTENT_OF[seen->flow->label];
    }
    if (evidence->looked == UINT8_MAX || payload.left < MIN_BYTES) return;
    count(&evidence->looked);
    if (is_readable(payload)) count(&evidence->readable);
}

static void conclude(ft_usage *usage, unsigned content, unsigned protection, ft_proof proof) {
    usage->content = (uint8_t)content;
    usage->protection = (uint8_t)protection;
    usage->proof = (uint8_t)proof;
}

static bool uses_port(const ft_flow_key *key, uint32_t port) {
    return key->channel >> 16 == port || (key->channel & 0xFFFF) == port;
}

/* An unknown cipher's handshake is readable too, so a good share of the packets must be. */
static bool is_mostly_readable(const ft_payload_evidence *own, const ft_payload_evidence *other) {
    const int readable = own->readable + other->readable;
    return readable >= ENOUGH_READABLE && 4 * readable >= own->looked + other->looked;
}

static void weigh_tcp(const ft_flow_key *key, const ft_payload_evidence *own, const ft_payload_evidence *other,
                      ft_usage *usage) {
    enum { STORE_PORT = 29500, ELASTIC_PORT = 29400, SSH_PORT = 22 };
    const unsigned named = own->content > other->content ? own->content : other->content;
    const unsigned protection = own->protection ? own->protection : other->protection;
    const bool at_store = uses_port(key, STORE_PORT) || uses_port(key, ELASTIC_PORT);
    const unsigned content = named ? named : at_store ? FT_CONTENT_RENDEZVOUS : FT_CONTENT_TCP;
    const bool bare = own->bare + other->bare >= ENOUGH_BARE && !uses_port(key, SSH_PORT);
    if (protection || own->records + other->records >= ENOUGH_RECORDS)
        conclude(usage, content, protection ? protection : FT_PROTECTION_TLS, FT_PROOF_PAYLOAD);
    else if (named || is_mostly_readable(own, other))
        conclude(usage, content, FT_PROTECTION_NONE, FT_PROOF_PAYLOAD);
    else if (bare && (own->readable + other->readable || own->looked + other->looked == 0))
        conclude(usage, content, FT_PROTECTION_NONE, FT_PROOF_SIZES);
    else
        conclude(usage, content, FT_PROTECTION_UNKNOWN,
                 own->looked + other->looked ? FT_PROOF_UNRECOGNISED : FT_PROOF_NO_PAYLOAD);
}

void ft_evidence_conclude(const ft_flow_key *key, const ft_payload_evidence *own, const ft_payload_evidence *other,
                          ft_usage *usage) {
    switch (key->protocol) {
    case FT_PROTOCOL_TCP: weigh_tcp(key, own, other, usage); break;
    case FT_PROTOCOL_ROCE1:
    case FT_PROTOCOL_ROCE2: conclude(usage, FT_CONTENT_ROCE, FT_PROTECTION_NONE, FT_PROOF_HEADERS); break;
    case FT_PROTOCOL_INFINIBAND: conclude(usage, FT_CONTENT_INFINIBAND, FT_PROTECTION_NONE, FT_PROOF_HEADERS); break;
    case FT_PROTOCOL_WIREGUARD: conclude(usage, FT_CONTENT_TUNNEL, FT_PROTECTION_WIREGUARD, FT_PROOF_HEADERS); break;
    case FT_PROTOCOL_PSP: conclude(usage, FT_CONTENT_TUNNEL, FT_PROTECTION_PSP, FT_PROOF_HEADERS); break;
    case FT_PROTOCOL_MACSEC: conclude(usage, FT_CONTENT_TUNNEL, FT_PROTECTION_MACSEC, FT_PROOF_HEADERS); break;
    case FT_PROTOCOL_ESP: /* its NULL cipher (RFC 2410) shows only in the payload */
        if (is_mostly_readable(own, other))
            conclude(usage, FT_CONTENT_TUNNEL, FT_PROTECTION_SIGNED, FT_PROOF_PAYLOAD);
        else
            conclude(usage, FT_CONTENT_TUNNEL, FT_PROTECTION_ESP, FT_PROOF_HEADERS);
        break;
    default:
        if (is_mostly_readable(own, other))
            conclude(usage, FT_CONTENT_OTHER, FT_PROTECTION_NONE, FT_PROOF_PAYLOAD);
        else
            conclude(usage, FT_CONTENT_OTHER, FT_PROTECTION_UNKNOWN,
                     own->looked ? FT_PROOF_UNRECOGNISED : FT_PROOF_NO_PAYLOAD);
    }
    if (own->is_signed && usage->protection == FT_PROTECTION_NONE) usage->protection = FT_PROTECTION_SIGNED;
}
