/* Walks a frame's headers from the outside in. */
#include "input/decode/decoder.h"

static ft_layer decode_layer(ft_decoder *d, ft_layer layer) {
    switch (layer) {
    case FT_AT_ETHERNET: return ft_decode_ethernet(d);
    case FT_AT_ETHERTYPE: return ft_decode_ethertype(d);
    case FT_AT_IP: return ft_decode_ip(d);
    case FT_AT_IP_PAYLOAD: return ft_decode_ip_payload(d);
    case FT_AT_LRH: return ft_decode_lrh(d);
    case FT_AT_BTH: return ft_decode_bth(d);
    default: return FT_DONE;
    }
}

static bool is_multicast(const ft_flow_key *key) {
    switch (key->family) {
    case FT_FAMILY_IPV4: return key->dst[0] >= 224;
    case FT_FAMILY_IPV6: return key->dst[0] == 0xFF;
    case FT_FAMILY_MAC: return key->dst[0] & 1;
    default: return key->dst[0] >= 0xC0;
    }
}

static inline void decode(const ft_udp_ports *ports, const ft_record *record, ft_packet *packet, ft_decoder *d) {
    static const ft_packet blank; /* copying it is faster than the string instruction that zeroing compiles to */
    *packet = blank;
    packet->time_ns = record->time_ns;
    packet->tap = record->tap;
    packet->tapped_bytes = record->wire_bytes;
    packet->captured_end = record->bytes + record->captured_bytes;
    *d = (ft_decoder){.c = {record->bytes, record->captured_bytes},
                      .p = packet,
                      .ports = ports,
                      .record = record->bytes,
                      .frame_end = record->wire_bytes,
                      .end = record->wire_bytes};

    ft_layer layer =
        record->link_type == FT_LINK_ETHERNET ? ft_decode_ethernet(d) : ft_decode_link(d, record->link_type);
    for (int headers = 0; layer != FT_DONE; headers++)
        layer = headers < FT_MAX_HEADERS ? decode_layer(d, layer) : ft_stop(d, FT_FATE_TOO_DEEP);

    int64_t wire_bytes = d->frame_end - d->frame_start;
    packet->wire_bytes = wire_bytes < 0 ? 0 : wire_bytes > UINT32_MAX ? UINT32_MAX : (uint32_t)wire_bytes;
    if (packet->fate == FT_FATE_FLOW && is_multicast(&packet->key)) packet->fate = FT_FATE_MULTICAST;
}

void ft_decode_with(const ft_udp_ports *ports, const ft_record *record, ft_packet *packet) {
    ft_decoder d;
    decode(ports, record, packet, &d);
}

void ft_decode_keeping(const ft_udp_ports *ports, const ft_record *record, ft_packet *packet, ft_decoder *d) {
    decode(ports, record, packet, d);
}
