/* Only the bytes that were compared are kept, with any length field among them. So payload that matches by chance
 * reveals almost nothing. */
#include "services/capture/preamble.h"

#include "base/error.h"

#include <string.h>

#define PREFIX(text)                                                                                                   \
    { text, sizeof(text) - 1 }

static const struct {
    char bytes[12];
    uint32_t count;
} PREFIXES[] = {PREFIX("\x00\xCE\xF7\x85\x3C"), /* PyTorch's TCPStore */
                PREFIX("SSH-2.0-"),
                PREFIX("SSH-1.99-"),
                PREFIX("HTTP/1."),
                PREFIX("PRI * HTTP/2"),
                PREFIX("GET /"),
                PREFIX("PUT /"),
                PREFIX("POST /"),
                PREFIX("HEAD /")};

/* A content type, a version and a length (RFC 8446, section 5.1). */
static bool is_tls_record(const uint8_t *at) {
    enum { MAX_RECORD = (1 << 14) + 2048 };
    return at[0] >= 20 && at[0] <= 23 && at[1] == 3 && at[2] <= 4 && ft_be16(at + 3) <= MAX_RECORD;
}

static bool is_tls_hello(const uint8_t *at) { return at[0] == 22 && (at[5] == 1 || at[5] == 2) && at[6] == 0; }

/* A record mark, and a call up to the flavour of its credentials (RFC 5531). */
static bool is_nfs_call(const uint8_t *at) { return ft_be64(at + 8) == 2 && ft_be32(at + 16) == 100003; }

static bool is_nccl_type(const uint8_t *at) { return ft_le32(at) >= 1 && ft_le32(at) <= 5; }

size_t ft_preamble_bytes(ft_cursor payload, uint32_t length) {
    enum { GLOO_HEADER_BYTES = 48, GLOO_LAST_OPCODE = 3 };
    const uint8_t *at = payload.at;
    if (payload.left < 4) return 0;
    if (length == 4) return is_nccl_type(at) ? 4 : 0;
    if (payload.left >= 5 && is_tls_record(at)) return payload.left >= 7 && is_tls_hello(at) ? 7 : 5;
    if (payload.left >= 32 && is_nfs_call(at)) return 32;
    if (payload.left >= 8 && ft_le64(at) == 0x564AB9F2FC4B9D6CU)
        return payload.left >= 12 && is_nccl_type(at + 8) ? 12 : 8;
    if (payload.left >= 16 && ft_le64(at) == GLOO_HEADER_BYTES && ft_le64(at + 8) <= GLOO_LAST_OPCODE) return 16;
    for (size_t i = 0; i < FT_COUNT(PREFIXES); i++)
        if (at[0] == (uint8_t)PREFIXES[i].bytes[0] && payload.left >= PREFIXES[i].count &&
            memcmp(at, PREFIXES[i].bytes, PREFIXES[i].count) == 0)
            return PREFIXES[i].count;
    return 0;
}
