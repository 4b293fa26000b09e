#include "input/decode/signatures.h"

#include "base/error.h"
#include "trace/gloo.h"

#include <string.h>

/* The header is six little-endian words. The first is its length, and the second is the opcode. */
ft_gloo_message ft_gloo_message_of(ft_cursor payload) {
    enum { SEND_READY = 2, RECEIVE_READY = 3 };
    const uint8_t *words = ft_peek(&payload, FT_GLOO_SIGNATURE_BYTES);
    if (!words || ft_le64(words) != FT_GLOO_HEADER_BYTES || ft_le64(words + 8) > RECEIVE_READY) return FT_NOT_GLOO;
    return ft_le64(words + 8) >= SEND_READY ? FT_GLOO_NOTIFICATION : FT_GLOO_DATA;
}

bool ft_has_nccl_magic(ft_cursor payload) {
    return ft_peek(&payload, FT_NCCL_MAGIC_BYTES) && ft_le64(payload.at) == 0x564AB9F2FC4B9D6CU;
}

uint32_t ft_nccl_socket_type(ft_cursor payload) {
    enum { LAST_TYPE = 5 };
    return ft_peek(&payload, FT_NCCL_TYPE_BYTES) && ft_le32(payload.at) <= LAST_TYPE ? ft_le32(payload.at) : 0;
}

bool ft_is_nfs_call(ft_cursor payload) {
    enum { RPC_VERSION = 2, NFS_PROGRAM = 100003 };
    const uint8_t *call = ft_peek(&payload, FT_NFS_CALL_BYTES);
    return call && ft_be64(call + 8) == RPC_VERSION && ft_be32(call + 16) == NFS_PROGRAM;
}

bool ft_is_tls_record(ft_cursor payload) {
    enum { FIRST_TYPE = 20, LAST_TYPE = 23, LONGEST_RECORD = (1 << 14) + 2048 };
    const uint8_t *header = ft_peek(&payload, FT_TLS_RECORD_BYTES);
    return header && header[0] >= FIRST_TYPE && header[0] <= LAST_TYPE && header[1] == 3 && header[2] <= 4 &&
           ft_be16(header + 3) <= LONGEST_RECORD;
}

bool ft_is_tls_hello(ft_cursor record) {
    enum { HANDSHAKE = 22, CLIENT_HELLO = 1, SERVER_HELLO = 2 };
    const uint8_t *at = ft_peek(&record, FT_TLS_HELLO_BYTES);
    return at && at[0] == HANDSHAKE && (at[5] == CLIENT_HELLO || at[5] == SERVER_HELLO) && at[6] == 0;
}

#define PREFIX(protocol, text)                                                                                         \
    {                                                                                                                  \
        text, { protocol, sizeof(text) - 1 }                                                                           \
    }

ft_prefix ft_known_prefix(ft_cursor payload) {
    static const struct {
        char text[13];
        ft_prefix prefix;
    } KNOWN[] = {PREFIX(FT_PREFIX_TORCH_STORE, "\x00\xCE\xF7\x85\x3C"), /* the query that validates a client */
                 PREFIX(FT_PREFIX_SSH, "SSH-2.0-"),
                 PREFIX(FT_PREFIX_SSH, "SSH-1.99-"),
                 PREFIX(FT_PREFIX_HTTP, "HTTP/1."),
                 PREFIX(FT_PREFIX_HTTP, "PRI * HTTP/2"),
                 PREFIX(FT_PREFIX_HTTP, "GET /"),
                 PREFIX(FT_PREFIX_HTTP, "PUT /"),
                 PREFIX(FT_PREFIX_HTTP, "POST /"),
                 PREFIX(FT_PREFIX_HTTP, "HEAD /")};
    for (size_t i = 0; i < FT_COUNT(KNOWN); i++)
        if (payload.left >= KNOWN[i].prefix.bytes && payload.at[0] == (uint8_t)KNOWN[i].text[0] &&
            memcmp(payload.at, KNOWN[i].text, KNOWN[i].prefix.bytes) == 0)
            return KNOWN[i].prefix;
    return (ft_prefix){FT_PREFIX_NONE, 0};
}
