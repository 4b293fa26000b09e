/* One captured frame, wherever it came from. */
#ifndef FT_INPUT_PCAP_RECORD_H
#define FT_INPUT_PCAP_RECORD_H

#include <stdint.h>

/* Records move through the stages this many at a time, so that each stage can prefetch for the next. */
enum { FT_BATCH = 240 };

enum { FT_LINK_ETHERNET = 1, FT_LINK_RAW = 101 };

typedef struct {
    const uint8_t *bytes;
    int64_t time_ns;
    uint32_t captured_bytes, wire_bytes;
    uint16_t link_type; /* a LINKTYPE_ value of tcpdump.org's list */
    uint16_t tap;
    uint32_t interface; /* of a pcapng file */
} ft_record;

#endif
