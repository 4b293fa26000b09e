/* Compiles a BPF expression so that it matches whatever a frame's VLAN tags. */
#ifndef FT_INPUT_PCAP_BPF_H
#define FT_INPUT_PCAP_BPF_H

#include "base/error.h"

#include <pcap/pcap.h>

/* The program looks behind up to `most_tags` tags. An expression that asks about tags itself, as with `vlan`, keeps the
 * meaning that libpcap gives it, and `ether[N]` counts from the start of the frame.
 *
 * Free the program with pcap_freecode(). After FT_ERR_ARGUMENT, pcap_geterr() says what is wrong with the text. */
ft_status ft_bpf_compile(pcap_t *pcap, const char *text, unsigned most_tags, struct bpf_program *program);

#endif
