/* Maps addresses to the trace's hosts, under the names that the user gave them. */
#ifndef FT_INPUT_FLOW_HOSTS_H
#define FT_INPUT_FLOW_HOSTS_H

#include "base/cursor.h"
#include "base/map.h"
#include "base/random.h"
#include "base/remarks.h"
#include "input/decode/packet.h"
#include "trace/anonymize/key.h"
#include "trace/inventory.h"

#include <fabtap/trace.h>

enum { FT_MAX_HOSTS = 1 << 18 };

typedef struct {
    char text[80];
} ft_address_text;

ft_address_text ft_show_address(ft_family family, const uint8_t address[16]);

/* The same with a tenant other than 0, as in 10.0.0.1%vlan7 or 10.0.0.1%vni5000. */
ft_address_text ft_show_host(ft_family family, const uint8_t address[16], ft_network tenant);

static inline uint64_t ft_address_hash(ft_family family, const uint8_t address[16]) {
    return ft_mix(ft_be64(address) + family) + ft_be64(address + 8);
}

/* Whether the text is an IP address, a MAC address or a LID, with or without a tenant. */
bool ft_is_address(const char *text);

/* Set `trace` and zero the rest. */
typedef struct {
    ft_trace *trace;
    ft_trace *known; /* only its names are used: the addresses that were given a name */
    char **given;    /* by the address's number in `known` */
    size_t given_count, given_capacity;
    bool *met; /* likewise */
    size_t met_capacity;
    bool renamed;         /* the input has an address that was given a name */
    ft_map by_address;    /* keyed by a 64-bit hash, which FT_MAX_HOSTS addresses share with odds of 1 in 500 million */
    ft_key key;           /* if it is set, hosts get pseudonyms as they are met */
    ft_map first_tenants; /* of reused addresses, once they are named: places in `tenants` */
    ft_network *tenants;
    size_t tenant_capacity;
    ft_inventory inventory;
} ft_hosts;

void ft_hosts_clear(ft_hosts *hosts);

/* Names an address, or renames a table's host. An earlier name stays; `*kept` is the one in force. */
ft_status ft_hosts_name(ft_hosts *hosts, const char *address, const char *name, const char **kept, ft_error *err);

/* Both find or add the host. `*host` is FT_NONE past the limit on hosts. */
ft_status ft_hosts_by_text(ft_hosts *hosts, const char *text, uint32_t *host, ft_error *err);
ft_status ft_hosts_by_address(ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network tenant,
                              uint32_t *host, ft_error *err);

/* Whether the user has named the address of this tenant. */
bool ft_hosts_is_named(const ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network tenant);

/* Adds the tenant's suffix to the name of the host that used an address first, unless the user has named it. The
 * trace's hosts must be indexed again afterwards. */
ft_status ft_hosts_name_first_tenant(ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network network,
                                     ft_error *err);

/* As ft_show_host(), but tenant 0 gets its suffix if ft_hosts_name_first_tenant() gave it one. */
ft_address_text ft_hosts_address(const ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network tenant);

/* Whether any host of the trace bears a name that was given. */
bool ft_hosts_named_in(const ft_hosts *hosts, const ft_trace *trace);

/* Adds the note for a hosts file that was of no use. `input` names the input, or is NULL. */
void ft_note_unused_hosts_file(ft_remarks *notes, const char *hosts_path, const char *input);

/* The hosts that go by neither an address nor a pseudonym. */
size_t ft_count_named_hosts(const ft_trace *trace);

/* Notes in a trace how many NICs its hosts stand for. If `key` has an id, the trace is under it, and `hidden_names` of
 * its hosts had names before. */
ft_status ft_hosts_count_nics(const ft_hosts *hosts, const ft_key *key, size_t hidden_names, ft_trace *trace,
                              ft_error *err);

/* The name that an address goes by, which may be `text` itself. */
const char *ft_hosts_name_of(const ft_hosts *hosts, const char *text);

/* The same, and notes that the input has this address, so that it counts as a NIC of its host. */
const char *ft_hosts_meet(ft_hosts *hosts, const char *text);

/* The name that the address's host has in the trace: its given name, or its pseudonym in `buffer`. */
const char *ft_hosts_shown_name(const ft_hosts *hosts, const char *text, ft_pseudonym *buffer);

#endif
