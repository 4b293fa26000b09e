/* Finds the mark that fabtap puts on the frames that it generates or simulates. trace/origin.h defines the mark. */
#ifndef FT_INPUT_PCAP_ORIGIN_H
#define FT_INPUT_PCAP_ORIGIN_H

#include "input/pcap/record.h"
#include "trace/origin.h"

/* 0 for a frame without the mark. Only Ethernet frames can have it. */
uint32_t ft_origin_of_frame(const ft_record *record);

/* The origins of a sample of the records. `before` is the number of earlier records in the file, so that the sample
 * does not depend on the batches. A record that is not Ethernet has the origin of the file's header. */
uint32_t ft_origin_of_records(const ft_record *records, size_t count, uint64_t before, uint32_t of_header);

#endif
