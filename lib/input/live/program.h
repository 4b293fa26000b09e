/* The BPF program that a device runs. */
#ifndef FT_INPUT_LIVE_PROGRAM_H
#define FT_INPUT_LIVE_PROGRAM_H

#include "base/error.h"
#include "input/decode/ports.h"

#include <pcap/pcap.h>

/* Keeps the packets that match `text`, which may be NULL. With `headers_only`, the kernel copies little more than the
 * headers of each, but all of an sFlow datagram, whose samples lie further in. */
ft_status ft_program_install(pcap_t *pcap, const char *text, const ft_udp_ports *ports, bool headers_only,
                             ft_error *err);

#endif
