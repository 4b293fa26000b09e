/* Writes whole packets of TCP or RoCEv2 to a pcap. */
#ifndef FRAMES_H
#define FRAMES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Hosts are 10.0.0.1 and up. */
typedef struct {
    uint8_t src, dst;
    bool is_rdma;
    uint8_t opcode;         /* RDMA: a SEND's, or a WRITE's without immediate data */
    uint32_t message_bytes; /* RDMA: for the first packet of a WRITE */
    uint32_t sequence, ack;
    uint64_t time_us;
} test_frame;

void write_pcap_header(FILE *out);
void write_frame(FILE *out, test_frame frame, const void *payload, size_t size);

#endif
