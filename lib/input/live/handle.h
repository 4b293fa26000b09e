/* Opening a device with libpcap, and saying why it would not open. */
#ifndef FT_INPUT_LIVE_HANDLE_H
#define FT_INPUT_LIVE_HANDLE_H

#include "base/error.h"

#include <fabtap/live.h>

#include <pcap/pcap.h>

/* The kernel hands a block of packets over when it is full, or after this long. */
enum { FT_BLOCK_WAIT_MS = 20 };

/* Sets what `status` says of timestamps. */
ft_status ft_handle_open(const ft_live_options *options, uint32_t snap_bytes, pcap_t **pcap, ft_live_status *status,
                         ft_error *err);

#endif
