/* Reads pcap and pcapng. libpcap copies each packet and refuses a pcapng whose interfaces differ; this does neither. */
#ifndef FT_INPUT_PCAP_READER_H
#define FT_INPUT_PCAP_READER_H

#include "base/clock.h"
#include "input/pcap/record.h"
#include "input/pcap/stream.h"

#include <string.h>

enum { FT_MAX_RECORD_BYTES = 16 << 20, FT_MAX_INTERFACES = 1 << 16 };
#define FT_LATEST_S INT64_C(4294967295) /* the year 2106, where pcap's clock ends */

/* A step of about 8 ms or more between two records is a pause if it goes forward, and a jump if it goes back. */
#define FT_PAUSE_NS (INT64_C(1) << 23)

typedef struct {
    uint64_t ticks_per_s;
    int64_t offset_s;
    uint64_t plain_ticks; /* below this, a time is just its ticks times `tick_ns` */
    int64_t tick_ns;
    uint64_t dropped;
    uint32_t snap_bytes;
    uint16_t link_type;
} ft_interface;

typedef struct ft_reader {
    ft_stream *stream;
    uint64_t records;
    uint64_t stray_times; /* records whose time was a month or more from their neighbours', and was replaced */
    uint64_t dropped;     /* by the capturing host, if `dropped_known` */
    uint32_t origin, header_origin; /* of the records so far, and by the latest header */
    bool dropped_known;

    /* The indexes of the last batch's records that follow a pause or a jump back. The batch's count ends the list. */
    uint8_t breaks[FT_BATCH + 1];

    size_t (*read)(struct ft_reader *, ft_record *batch);
    bool swapped;
    int64_t last_ns, stray_ns;
    int64_t pcap_tick_ns;
    size_t pcap_header_bytes; /* of each record */
    uint16_t pcap_link_type;
    bool pcap_at_start;
    ft_interface *interfaces; /* of a pcapng file's current section */
    size_t interface_count, interface_capacity;
} ft_reader;

/* False, with nothing consumed, if the stream is not a capture. Close the reader either way. */
bool ft_reader_open(ft_reader *r, ft_stream *stream);
void ft_reader_close(ft_reader *r);

/* Gives up to FT_BATCH records, whose bytes last until the next call. After 0, `stream->failure` tells if all was read.
 */
size_t ft_reader_next(ft_reader *r, ft_record *batch);

/* For the formats: */

bool ft_pcap_open(ft_reader *r);
bool ft_pcapng_open(ft_reader *r);

/* Makes the window hold `count` bytes. It moves the window only while the batch is empty, since records point into it.
 */
bool ft_reader_refill(ft_reader *r, size_t count);
static inline bool ft_reader_has(ft_reader *r, size_t count, size_t batched) {
    return r->stream->left >= count || (batched == 0 && ft_reader_refill(r, count));
}

void ft_reader_damaged(ft_reader *r, const char *why);

static inline uint16_t ft_file_u16(const ft_reader *r, const uint8_t *at) {
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return r->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t ft_file_u32(const ft_reader *r, const uint8_t *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return r->swapped ? __builtin_bswap32(value) : value;
}

#endif
