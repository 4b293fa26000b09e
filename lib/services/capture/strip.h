/* Takes the payload out of a frame. docs/capturing.md lists what stays. */
#ifndef FT_SERVICES_CAPTURE_STRIP_H
#define FT_SERVICES_CAPTURE_STRIP_H

#include "input/decode/ports.h"
#include "input/pcap/record.h"

/* Copies what may be kept of the record to `out`, which has room for all of it, and gives the number of bytes. */
uint32_t ft_strip(const ft_ports *ports, const ft_record *record, uint8_t *out);

#endif
