/* Writes trains as a pcap of headers, their packets interleaved by time. */
#ifndef FT_SIM_PACKETS_PCAP_H
#define FT_SIM_PACKETS_PCAP_H

#include "sim/packets/train.h"

enum { FT_PCAP_HEADER_BYTES = 24, FT_PCAP_RECORD_BYTES = 16, FT_PCAP_LEAST_RECORD_BYTES = FT_PCAP_RECORD_BYTES + 20 };

typedef struct ft_pcap_writer ft_pcap_writer;

/* `hosts` gives the origin and the names, and may gain more names while the file is written. A pcap holds either native
 * InfiniBand or Ethernet. Free the writer whether or not this succeeds. */
ft_status ft_pcap_begin(const ft_trace *hosts, bool infiniband, const ft_sink *sink, ft_pcap_writer **writer,
                        ft_error *err);
/* Trains come in order of start. */
ft_status ft_pcap_put(ft_pcap_writer *writer, const ft_wire_train *train, ft_error *err);
ft_status ft_pcap_end(ft_pcap_writer *writer, ft_error *err);
void ft_pcap_writer_free(ft_pcap_writer *writer);

/* What a train other than a replay adds to the file. */
uint64_t ft_pcap_train_bytes(const ft_wire_train *train);

#endif
