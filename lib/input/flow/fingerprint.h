/* A 64-bit hash of a flow's key. It depends on a secret, so no input can be built to collide. Among FT_MAX_FLOWS keys,
 * the odds of a chance collision are 1 in 500 million. */
#ifndef FT_INPUT_FLOW_FINGERPRINT_H
#define FT_INPUT_FLOW_FINGERPRINT_H

#include "base/cursor.h"
#include "base/secret.h"
#include "input/decode/packet.h"

typedef struct {
    uint64_t words[7];
} ft_salt;

static inline ft_salt ft_process_salt(void) {
    ft_random random = {ft_process_secret()};
    ft_salt salt;
    for (size_t i = 0; i < 7; i++) salt.words[i] = ft_random_bits(&random);
    return salt;
}

static inline uint64_t ft_blend(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    return a * b ^ (uint64_t)((__uint128_t)a * b >> 64); /* GCC would keep one product of 128 bits in memory */
#else
    return ft_mix(ft_mix(a) + b);
#endif
}

/* The hash has two stages, addresses and then the rest, so that it can be computed straight from a frame. Two IPv4
 * addresses fit 64 bits, and skip the first stage. */
static inline uint64_t ft_fingerprint_addresses(const ft_salt *salt, const uint8_t src[16], const uint8_t dst[16]) {
    return ft_blend(ft_le64(src) ^ salt->words[0], ft_le64(dst) ^ salt->words[1]) +
           ft_blend(ft_le64(src + 8) ^ salt->words[2], ft_le64(dst + 8) ^ salt->words[3]);
}

/* The network is added to the result of the first stage. */
static inline uint64_t ft_fingerprint_network(const ft_salt *salt, ft_network network) {
    return network * (salt->words[6] | 1);
}

/* The rest of a key is its kind, and then its channel in the order of the wire. */
#define FT_KEY_KIND(family, protocol, ip_protocol, read_responses)                                                     \
    ((uint64_t)((int)(family) | (protocol) << 8 | (ip_protocol) << 16 | (read_responses) << 24) << 32)

static inline uint64_t ft_fingerprint_rest(const ft_salt *salt, uint64_t addresses, uint64_t kind_and_channel) {
    return ft_blend(addresses ^ salt->words[4], kind_and_channel ^ salt->words[5]);
}

static inline uint64_t ft_fingerprint(const ft_salt *salt, const ft_flow_key *key) {
    const uint64_t addresses = key->family == FT_FAMILY_IPV4 ? (uint64_t)ft_le32(key->dst) << 32 | ft_le32(key->src)
                                                             : ft_fingerprint_addresses(salt, key->src, key->dst);
    const uint64_t kind = FT_KEY_KIND(key->family, key->protocol, key->ip_protocol, key->read_responses);
    return ft_fingerprint_rest(salt, addresses + ft_fingerprint_network(salt, key->network),
                               kind | __builtin_bswap32(key->channel));
}

#endif
