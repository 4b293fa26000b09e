#include "input/decode/ports.h"

#include "base/error.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define AS_NAME(constant, name, words) name,
#define AS_LISTED(constant, name, words) ", " name
const char *const FT_UDP_PROTOCOL_NAMES[FT_UDP_PROTOCOL_COUNT] = {FT_UDP_PROTOCOLS(AS_NAME)};

static ft_status parse_port(const char *text, int length, ft_udp_port *port, ft_error *err) {
    static const char LISTED[] = FT_UDP_PROTOCOLS(AS_LISTED);
    char *end;
    const unsigned long number = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || number == 0 || number > UINT16_MAX || *end != '=')
        return ft_fail(err, FT_ERR_ARGUMENT, "'%.*s' is not a UDP port and its protocol, such as 14790=vxlan", length,
                       text);
    const char *name = end + 1;
    const size_t name_length = (size_t)(text + length - name);
    for (size_t i = 0; i < FT_UDP_PROTOCOL_COUNT; i++) {
        if (strlen(FT_UDP_PROTOCOL_NAMES[i]) != name_length ||
            strncasecmp(FT_UDP_PROTOCOL_NAMES[i], name, name_length) != 0)
            continue;
        *port = (ft_udp_port){(uint16_t)number, (uint8_t)i};
        return FT_OK;
    }
    return ft_fail(err, FT_ERR_ARGUMENT, "the protocol in '%.*s' is none of %s", length, text, LISTED + 2);
}

ft_status ft_parse_udp_ports(const char *text, ft_udp_ports *ports, ft_error *err) {
    *ports = (ft_udp_ports){0};
    while (text && *(text += strspn(text, ", "))) {
        const size_t length = strcspn(text, ", ");
        ft_udp_port port = {0};
        FT_TRY(parse_port(text, (int)length, &port, err));
        if (ft_named_port(ports, port.number))
            return ft_fail(err, FT_ERR_ARGUMENT, "UDP port %u is named twice", port.number);
        if (ports->count == FT_MAX_NAMED_PORTS)
            return ft_fail(err, FT_ERR_ARGUMENT, "at most %d UDP ports can be named", FT_MAX_NAMED_PORTS);
        ports->at[ports->count++] = port;
        text += length;
    }
    return FT_OK;
}
