/* A part that lacks a connection's handshake may have cut its offloaded frames at the wrong MTU. If another part has
 * the handshake, they are cut again. The frames' own sizes are gone, so those of one transfer are taken to be equal. */
#include "trace/merge/tap_flow.h"

enum { ETHERNET_BYTES = 14, MAX_HEADER_BYTES = 160, ETHERNET_MTU = 1500, LARGEST_MTU = 9216 };

/* The header bytes of each packet, from a transfer with no gap and no retransmission. 0 if there is none. */
static uint64_t header_bytes_of(const ft_tap_flow *tf) {
    FT_EACH (row, tf->rows) {
        const ft_transfer *t = *row;
        const uint64_t headers = t->wire_bytes - t->payload_bytes;
        if (t->packets && headers % t->packets == 0 && headers / t->packets <= MAX_HEADER_BYTES)
            return headers / t->packets;
    }
    return 0;
}

/* Cuts a transfer's frames at `mtu`. Without a known MTU, the meter left frames of up to LARGEST_MTU whole, and cut
 * longer ones at ETHERNET_MTU. */
static void cut_again(ft_transfer *t, uint64_t header_bytes, uint64_t mtu) {
    const uint64_t full_bytes = ETHERNET_BYTES + mtu, guessed_bytes = ETHERNET_BYTES + ETHERNET_MTU;
    if (t->packets == 0 || t->wire_bytes <= t->packets * header_bytes || t->wire_bytes > UINT32_MAX) return;
    const uint64_t bytes = t->wire_bytes - t->packets * header_bytes, mean_bytes = t->wire_bytes / t->packets;
    const bool left_whole = t->largest_packet > full_bytes + 2 * sizeof(uint32_t); /* beyond two VLAN tags */
    const bool cut_small = mtu > ETHERNET_MTU && bytes > LARGEST_MTU && t->largest_packet >= guessed_bytes &&
                           t->largest_packet != full_bytes && mean_bytes < guessed_bytes * 9 / 8 &&
                           mean_bytes > guessed_bytes * 6 / 8;
    if (!left_whole && !cut_small) return;
    const uint64_t tails = t->largest_packet == guessed_bytes ? t->packets - t->full_packets : 0;
    const uint64_t frames = left_whole && mean_bytes > guessed_bytes * 2 ? t->packets : tails ? tails : 1;
    const uint64_t segment = full_bytes - header_bytes, each = (bytes + frames - 1) / frames;
    const uint64_t full = (each - 1) / segment;
    t->packets = (uint32_t)(frames * (full + 1));
    t->wire_bytes = bytes + t->packets * header_bytes;
    t->smallest_packet = (uint16_t)(each - full * segment + header_bytes);
    t->largest_packet = full ? (uint16_t)full_bytes : t->smallest_packet;
    t->full_packets = t->smallest_packet == t->largest_packet ? t->packets : (uint32_t)(frames * full);
}

void ft_agree_on_mtu(ft_tap_flows all) {
    uint32_t mtu = 0;
    FT_EACH (tf, all) {
        if (tf->description->mtu) mtu = tf->description->mtu;
        if (tf->description->mtu || tf->sampled || mtu <= MAX_HEADER_BYTES || mtu > UINT16_MAX - ETHERNET_BYTES)
            continue;
        const uint64_t header_bytes = header_bytes_of(tf);
        FT_EACH (row, tf->rows)
            if (header_bytes) cut_again(*row, header_bytes, mtu);
    }
}
