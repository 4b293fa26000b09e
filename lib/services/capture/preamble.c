/* Only the bytes that were compared are kept, with any length field among them. So payload that matches by chance
 * reveals almost nothing. */
#include "services/capture/preamble.h"

#include "input/decode/signatures.h"

size_t ft_preamble_bytes(ft_cursor payload, uint32_t length) {
    if (length == FT_NCCL_TYPE_BYTES) return ft_nccl_socket_type(payload) ? FT_NCCL_TYPE_BYTES : 0;
    if (ft_is_tls_record(payload)) return ft_is_tls_hello(payload) ? FT_TLS_HELLO_BYTES : FT_TLS_RECORD_BYTES;
    if (ft_is_nfs_call(payload)) return FT_NFS_CALL_BYTES;
    if (ft_has_nccl_magic(payload)) {
        ft_take(&payload, FT_NCCL_MAGIC_BYTES);
        return FT_NCCL_MAGIC_BYTES + (ft_nccl_socket_type(payload) ? FT_NCCL_TYPE_BYTES : 0);
    }
    return ft_gloo_message_of(payload) != FT_NOT_GLOO ? FT_GLOO_SIGNATURE_BYTES : ft_known_prefix(payload).bytes;
}
