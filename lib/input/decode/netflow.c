#include "input/decode/netflow.h"

/* Whether the sets that were captured have valid identifiers, and lengths that fit the `left` bytes of the datagram. */
static bool has_sets(ft_cursor c, uint32_t left, unsigned template_id) {
    enum { SET_HEADER_BYTES = 4, FIRST_DATA_ID = 256 };
    const uint8_t *set = ft_peek(&c, SET_HEADER_BYTES);
    if (!set) return false;
    do {
        const unsigned id = ft_be16(set), length = ft_be16(set + 2);
        const bool is_template = id == template_id || id == template_id + 1; /* the second is for options */
        if ((!is_template && id < FIRST_DATA_ID) || length < SET_HEADER_BYTES || length > left) return false;
        left -= length;
        set = ft_take(&c, length) ? ft_peek(&c, SET_HEADER_BYTES) : NULL;
    } while (set && ft_be32(set) != 0); /* some exporters pad the datagram with zeros */
    return true;
}

bool ft_is_flow_export(const ft_packet *p) {
    enum { V5_HEADER_BYTES = 24, V5_RECORD_BYTES = 48, V9_HEADER_BYTES = 20, IPFIX_HEADER_BYTES = 16 };
    enum { V9_TEMPLATE = 0, IPFIX_TEMPLATE = 2 };
    if (!p->payload) return false;
    ft_cursor c = ft_payload_of(p);
    const uint8_t *header = ft_peek(&c, 4);
    if (!header) return false;
    const uint32_t count = ft_be16(header + 2), bytes = p->payload_bytes; /* IPFIX counts bytes, and NetFlow records */
    switch (ft_be16(header)) {
    case 5: return count && bytes == V5_HEADER_BYTES + count * V5_RECORD_BYTES;
    case 9: return count < bytes && ft_take(&c, V9_HEADER_BYTES) && has_sets(c, bytes - V9_HEADER_BYTES, V9_TEMPLATE);
    case 10:
        return count == bytes && ft_take(&c, IPFIX_HEADER_BYTES) &&
               has_sets(c, bytes - IPFIX_HEADER_BYTES, IPFIX_TEMPLATE);
    default: return false;
    }
}
