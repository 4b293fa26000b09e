/* The bytes of pcap and pcapng (the IETF's draft-ietf-opsawg-pcap and -pcapng), in the host's byte order. */
#ifndef FT_SERVICES_CAPTURE_FORMAT_H
#define FT_SERVICES_CAPTURE_FORMAT_H

#include "input/decode/ports.h"
#include "input/pcap/record.h"

#include <stdbool.h>
#include <stddef.h>

/* The largest size of a file's header or trailer, and of a packet's framing. */
enum { FT_FRAMING_BYTES = 256 };

typedef struct {
    bool pcapng;
    uint16_t link_type;
    uint32_t snap_bytes;
    const char *device;
    const ft_udp_ports *ports;
} ft_file_format;

typedef struct {
    uint64_t by_kernel, by_interface;
    bool known;
} ft_drops;

/* Each of these writes at `out`, and gives the number of bytes. */
size_t ft_format_head(const ft_file_format *f, uint8_t *out);
size_t ft_format_packet(const ft_file_format *f, const ft_record *record, bool keep_payload, uint8_t *out);
/* Only pcapng has a place for the count of drops. */
size_t ft_format_tail(const ft_file_format *f, int64_t time_ns, ft_drops drops, uint8_t *out);

/* The length of what ft_format_packet() wrote at `packet`. */
size_t ft_format_length(const ft_file_format *f, const uint8_t *packet);

#endif
