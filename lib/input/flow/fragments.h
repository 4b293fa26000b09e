/* Only a datagram's first fragment shows its ports. This remembers them for the fragments that follow. */
#ifndef FT_INPUT_FLOW_FRAGMENTS_H
#define FT_INPUT_FLOW_FRAGMENTS_H

#include "input/decode/packet.h"

enum { FT_OPEN_DATAGRAMS = 1024 };

typedef struct {
    ft_flow_key key;
    uint32_t datagram;
    uint32_t sequence; /* TCP: the number that the datagram's first byte would have */
    uint8_t fate;      /* for later fragments */
    bool used, counted_whole;
} ft_datagram;

/* A zeroed struct remembers none. */
typedef struct {
    ft_datagram at[FT_OPEN_DATAGRAMS];
} ft_fragments;

/* Remembers a first fragment, or completes a later one. One that comes before its first stays plain IP. */
void ft_fragments_follow(ft_fragments *fragments, ft_packet *p);

#endif
