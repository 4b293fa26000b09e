/* The protocols that UDP can carry, and the ports that the user has named for them. */
#ifndef FT_INPUT_DECODE_PORTS_H
#define FT_INPUT_DECODE_PORTS_H

#include <fabtap/base.h>

/* X(constant, name in --udp-port, words for people) */
#define FT_UDP_PROTOCOLS(X)                                                                                            \
    X(FT_UDP_PLAIN, "udp", "plain UDP")                                                                                \
    X(FT_UDP_VXLAN, "vxlan", "VXLAN")                                                                                  \
    X(FT_UDP_GENEVE, "geneve", "Geneve")                                                                               \
    X(FT_UDP_TZSP, "tzsp", "TZSP")                                                                                     \
    X(FT_UDP_ERM, "hp-erm", "HP's remote mirroring")                                                                   \
    X(FT_UDP_MPLS, "mpls", "MPLS")                                                                                     \
    X(FT_UDP_SFLOW, "sflow", "sFlow")                                                                                  \
    X(FT_UDP_ROCE, "roce", "RoCEv2")                                                                                   \
    X(FT_UDP_UET, "uet", "Ultra Ethernet")                                                                             \
    X(FT_UDP_ESP, "esp", "ESP")                                                                                        \
    X(FT_UDP_PSP, "psp", "PSP")

#define FT_AS_CONSTANT(constant, key, words) constant,
typedef enum { FT_UDP_PROTOCOLS(FT_AS_CONSTANT) FT_UDP_PROTOCOL_COUNT } ft_udp_protocol;

enum { FT_MAX_NAMED_PORTS = 32 };

typedef struct {
    uint16_t number;
    uint8_t protocol;
} ft_udp_port;

/* A zeroed struct names none. */
typedef struct {
    ft_udp_port at[FT_MAX_NAMED_PORTS];
    size_t count;
} ft_udp_ports;

/* Reads a list such as "14790=vxlan,7932=hp-erm", which may be NULL. */
ft_status ft_parse_udp_ports(const char *text, ft_udp_ports *ports, ft_error *err);

/* NULL if the port is not named. */
static inline const ft_udp_port *ft_named_port(const ft_udp_ports *ports, uint16_t number) {
    for (size_t i = 0; ports && i < ports->count; i++)
        if (ports->at[i].number == number) return &ports->at[i];
    return NULL;
}

extern const char *const FT_UDP_PROTOCOL_NAMES[FT_UDP_PROTOCOL_COUNT];

#endif
