/* Recognises protocols by the first bytes of a TCP payload. Flow labels, the audit's facts and `capture` share these.
 */
#ifndef FT_INPUT_DECODE_SIGNATURES_H
#define FT_INPUT_DECODE_SIGNATURES_H

#include "base/cursor.h"

#include <stdbool.h>

/* How many bytes each function below compares. */
enum {
    FT_GLOO_SIGNATURE_BYTES = 16,
    FT_NCCL_MAGIC_BYTES = 8,
    FT_NCCL_TYPE_BYTES = 4,
    FT_NFS_CALL_BYTES = 32,
    FT_TLS_RECORD_BYTES = 5,
    FT_TLS_HELLO_BYTES = 7
};

/* A notification is a bare header by which one end says that it is ready to send or to receive. */
typedef enum { FT_NOT_GLOO, FT_GLOO_DATA, FT_GLOO_NOTIFICATION } ft_gloo_message;
ft_gloo_message ft_gloo_message_of(ft_cursor payload);

/* NCCL opens a socket with a magic number and then the socket's type (src/misc/socket.cc). The type is 0 if the bytes
 * are none of NCCL's types. */
enum { FT_NCCL_DATA_SOCKET = 3, FT_NCCL_INFINIBAND_SOCKET = 4 };
bool ft_has_nccl_magic(ft_cursor payload);
uint32_t ft_nccl_socket_type(ft_cursor payload);

/* A record mark and an RPC call to NFS, up to the flavour of its credentials (RFC 5531). */
bool ft_is_nfs_call(ft_cursor payload);

/* A record's header (RFC 8446, section 5.1); and, for a record, whether it starts a client's or a server's hello. */
bool ft_is_tls_record(ft_cursor payload);
bool ft_is_tls_hello(ft_cursor record);

/* The protocols that start with fixed bytes. `bytes` is 0 if none matches. */
typedef struct {
    enum { FT_PREFIX_NONE, FT_PREFIX_TORCH_STORE, FT_PREFIX_SSH, FT_PREFIX_HTTP } protocol;
    size_t bytes;
} ft_prefix;

ft_prefix ft_known_prefix(ft_cursor payload);

#endif
