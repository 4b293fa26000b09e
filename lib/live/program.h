/* The BPF program that a device runs. */
#ifndef FT_LIVE_PROGRAM_H
#define FT_LIVE_PROGRAM_H

#include "base/error.h"

#include <pcap/pcap.h>

/* Keeps the packets that match `filter`, which may be NULL. With `header_bytes`, the kernel copies no more than that of
 * each, but for sFlow datagrams, whose samples lie further in. */
ft_status ft_program_install(pcap_t *pcap, const char *filter, uint32_t header_bytes, ft_error *err);

#endif
