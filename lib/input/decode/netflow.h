/* Recognises the datagrams of IPFIX (RFC 7011) and of NetFlow versions 5 and 9 (RFC 3954). Their records are not read.
 */
#ifndef FT_INPUT_DECODE_NETFLOW_H
#define FT_INPUT_DECODE_NETFLOW_H

#include "input/decode/packet.h"

/* For a packet of FT_PROTOCOL_UDP. Collectors use many ports, so only the payload counts. */
bool ft_is_flow_export(const ft_packet *p);

#endif
