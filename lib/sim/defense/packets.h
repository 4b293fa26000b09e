/* Reshaping the packets of a transfer. */
#ifndef FT_SIM_DEFENSE_PACKETS_H
#define FT_SIM_DEFENSE_PACKETS_H

#include <fabtap/trace.h>

enum {
    FT_MIN_FRAME_BYTES = 128,
    FT_ETHERNET_BYTES = 14,
    FT_TUNNEL_BYTES = 20 + 8 + 8 + 2 + 16 /* IPv4, then ESP with AES-GCM: header, IV, trailer, tag (RFC 4106) */
};

/* Part `index` of `count` about equal parts, which add up to the whole. */
ft_transfer ft_slice(const ft_transfer *t, uint32_t index, uint32_t count);

/* Makes it `wire_bytes` long, in packets of `frame_bytes` and one for the rest. False if they are too many to count. */
bool ft_fill(ft_transfer *t, double wire_bytes, uint16_t frame_bytes);

#endif
