#include "input/pcap/origin.h"

#include "base/cursor.h"

#include <string.h>

/* Both Ethernet addresses start with the mark, except a pause frame's destination. Over IPv4 the rest of each Ethernet
 * address is the IP address. */
uint32_t ft_origin_of_frame(const ft_record *record) {
    enum { SOURCE = 6, TYPE = 12, IPV4_SOURCE = 26 };
    const uint8_t *frame = record->bytes;
    if (record->link_type != FT_LINK_ETHERNET || record->captured_bytes < TYPE + 2) return 0;
    const uint32_t origin = ft_origin_of_mac_prefix(ft_be16(frame + SOURCE));
    const bool is_pause = memcmp(frame + TYPE, "\x88\x08", 2) == 0;
    if (!origin || (!is_pause && memcmp(frame, frame + SOURCE, 2) != 0)) return 0;
    const bool has_ipv4 = memcmp(frame + TYPE, "\x08\x00", 2) == 0 && record->captured_bytes >= IPV4_SOURCE + 4;
    return has_ipv4 && memcmp(frame + SOURCE + 2, frame + IPV4_SOURCE, 4) != 0 ? 0 : origin;
}

static uint32_t origin_of_record(const ft_record *record, uint32_t of_header) {
    return ft_origin_or_recorded(record->link_type == FT_LINK_ETHERNET ? ft_origin_of_frame(record) : of_header);
}

uint32_t ft_origin_of_records(const ft_record *records, size_t count, uint64_t before, uint32_t of_header) {
    enum { FIRST = 4096, STRIDE = 127 }; /* all of the first, and then one in each stride */
    uint32_t origin = 0;
    size_t i = 0;
    for (; i < count && before + i < FIRST; i++) origin |= origin_of_record(&records[i], of_header);
    for (i += (STRIDE - (before + i) % STRIDE) % STRIDE; i < count; i += STRIDE)
        origin |= origin_of_record(&records[i], of_header);
    return origin;
}
