#include "input/flow/offload.h"

#include "base/error.h"

enum { SMALLEST_MTU = 576 };

/* Ethernet, jumbo frames, AWS, Google Cloud, RoCE's usual choice, IPoIB, and VXLAN inside the first two. */
static const uint16_t USUAL_MTUS[] = {1500, 9000, 9001, 8896, 1460, 4200, 2044, 4092, 1450, 8950};

/* Each side announces the largest segment that it accepts, and the smaller holds (RFC 9293, section 3.7.1). */
void ft_learn_from_handshake(ft_pair *pair, uint16_t mss, ft_family family) {
    const uint32_t mtu = mss + (family == FT_FAMILY_IPV4 ? 40U : 60U);
    if (mtu < SMALLEST_MTU || (pair->mtu_votes == FT_FROM_HANDSHAKE && pair->mtu <= mtu)) return;
    pair->mtu = mtu < UINT16_MAX ? (uint16_t)mtu : UINT16_MAX;
    pair->mtu_votes = FT_FROM_HANDSHAKE;
}

static bool divides(uint32_t mtu, uint32_t header_bytes, uint32_t payload_bytes) {
    return mtu > header_bytes && payload_bytes % (mtu - header_bytes) == 0;
}

/* In a long transfer an offloaded frame holds a whole number of segments. A majority vote forgives a coincidence. */
void ft_learn_from_size(ft_pair *pair, uint32_t header_bytes, uint32_t payload_bytes) {
    if (divides(pair->mtu, header_bytes, payload_bytes)) {
        pair->mtu_votes++;
        return;
    }
    for (size_t i = 0; i < FT_COUNT(USUAL_MTUS); i++) {
        if (!divides(USUAL_MTUS[i], header_bytes, payload_bytes)) continue;
        if (pair->mtu_votes > 0)
            pair->mtu_votes--;
        else
            pair->mtu = USUAL_MTUS[i];
        return;
    }
}
