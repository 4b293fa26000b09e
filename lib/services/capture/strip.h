/* Takes the payload out of a frame.
 *
 * A frame is kept up to the end of:
 * - for TCP, its header and options, and any opening that preamble.h recognises;
 * - for UDP and ICMP, the 8-byte header;
 * - for RDMA, the base transport header and its extensions, but not the operands of atomics;
 * - for ESP, PSP, WireGuard and encrypted MACsec, the header before the ciphertext;
 * - for other IP and later fragments, the IP header;
 * - for ARP and pause frames, their fields;
 * - for sFlow, the datagram, with the payload of each sampled frame set to zeros;
 * - for anything else, the link header. */
#ifndef FT_SERVICES_CAPTURE_STRIP_H
#define FT_SERVICES_CAPTURE_STRIP_H

#include "input/decode/ports.h"
#include "input/pcap/record.h"

/* Copies what may be kept of the record to `out`, which has room for all of it, and gives the number of bytes. */
uint32_t ft_strip(const ft_udp_ports *ports, const ft_record *record, uint8_t *out);

#endif
