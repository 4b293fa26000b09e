#include "input/flow/hosts.h"

#include "base/array.h"
#include "base/error.h"
#include "input/flow/tenants.h"
#include "trace/trace.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ft_address_text ft_show_address(ft_family family, const uint8_t address[16]) {
    ft_address_text shown = {{0}};
    const uint8_t *a = address;
    if (family == FT_FAMILY_LID)
        snprintf(shown.text, sizeof shown.text, "lid-%u", ft_be16(a));
    else if (family == FT_FAMILY_MAC)
        snprintf(shown.text, sizeof shown.text, "%02x:%02x:%02x:%02x:%02x:%02x", a[0], a[1], a[2], a[3], a[4], a[5]);
    else
        inet_ntop(family == FT_FAMILY_IPV4 ? AF_INET : AF_INET6, a, shown.text, sizeof shown.text);
    return shown;
}

ft_address_text ft_show_host(ft_family family, const uint8_t address[16], ft_network tenant) {
    ft_address_text shown = ft_show_address(family, address);
    char *at = shown.text + strlen(shown.text), *end = shown.text + sizeof shown.text;
    const unsigned vni = (unsigned)(tenant >> FT_VNI_SHIFT), outer = tenant >> FT_VLAN_BITS & FT_VLAN_MASK,
                   inner = tenant & FT_VLAN_MASK;
    if (tenant == FT_UNTAGGED_TENANT) snprintf(at, (size_t)(end - at), "%%untagged");
    if (vni) at += snprintf(at, (size_t)(end - at), "%%vni%u", vni - 1);
    if (inner) at += snprintf(at, (size_t)(end - at), "%cvlan%u", vni ? '.' : '%', outer ? outer : inner);
    if (outer) snprintf(at, (size_t)(end - at), ".%u", inner);
    return shown;
}

/* Copies what comes before the tenant, and gives the rest. */
static const char *split_tenant(const char *text, ft_address_text *address) {
    const size_t length = strcspn(text, "%");
    snprintf(address->text, sizeof address->text, "%.*s", (int)(length < sizeof address->text ? length : 0), text);
    return text + length;
}

static bool parse_mac(const char *text, uint8_t address[16]) {
    for (size_t i = 0; i < 6; i++, text += 3) {
        if (!isxdigit((uint8_t)text[0]) || !isxdigit((uint8_t)text[1])) return false;
        if (i == 5 ? text[2] != '\0' : text[2] != ':' && text[2] != '-') return false;
        address[i] = (uint8_t)strtoul(text, NULL, 16);
    }
    return true;
}

bool ft_is_address(const char *text) {
    uint8_t address[16];
    ft_address_text bare;
    split_tenant(text, &bare);
    return inet_pton(AF_INET, bare.text, address) == 1 || inet_pton(AF_INET6, bare.text, address) == 1 ||
           parse_mac(bare.text, address) || strncmp(text, "lid-", 4) == 0;
}

/* An IPv6 or MAC address can be written in several ways. */
static const char *canonical_text(const char *text, ft_address_text *buffer) {
    if (!strpbrk(text, ":-")) return text;
    uint8_t address[16] = {0};
    const char *tenant = split_tenant(text, buffer);
    if (strchr(buffer->text, ':') && inet_pton(AF_INET6, buffer->text, address) == 1)
        *buffer = ft_show_address(FT_FAMILY_IPV6, address);
    else if (parse_mac(buffer->text, address))
        *buffer = ft_show_address(FT_FAMILY_MAC, address);
    else
        return text;
    const size_t length = strlen(buffer->text), room = sizeof buffer->text - length;
    return (size_t)snprintf(buffer->text + length, room, "%s", tenant) < room ? buffer->text : text;
}

void ft_hosts_clear(ft_hosts *hosts) {
    for (size_t i = 0; i < hosts->given_count; i++) free(hosts->given[i]);
    free(hosts->given);
    free(hosts->met);
    ft_trace_free(hosts->known);
    ft_map_clear(&hosts->by_address);
    ft_map_clear(&hosts->first_tenants);
    free(hosts->tenants);
    ft_key_clear(&hosts->key);
    ft_inventory_clear(&hosts->inventory);
    *hosts = (ft_hosts){0};
}

ft_status ft_hosts_name(ft_hosts *hosts, const char *address, const char *name, const char **kept, ft_error *err) {
    if (!hosts->known) hosts->known = ft_trace_new();
    if (!hosts->known || !FT_RESERVE(hosts->given, hosts->given_capacity, hosts->given_count + 1) ||
        !FT_RESERVE(hosts->met, hosts->met_capacity, hosts->given_count + 1))
        return ft_out_of_memory(err);
    ft_address_text buffer;
    uint32_t number;
    FT_TRY(ft_trace_host(hosts->known, canonical_text(address, &buffer), &number, err));
    if (number == hosts->given_count) hosts->met[number] = false, hosts->given[hosts->given_count++] = strdup(name);
    *kept = hosts->given[number];
    return *kept ? FT_OK : ft_out_of_memory(err);
}

bool ft_hosts_named_in(const ft_hosts *hosts, const ft_trace *trace) {
    for (size_t i = 0; i < hosts->given_count; i++)
        if (ft_trace_find_host(trace, hosts->given[i]) != FT_NONE) return true;
    return false;
}

void ft_note_unused_hosts_file(ft_remarks *notes, const char *hosts_path, const char *input) {
    ft_remark(notes, "%.200s names no host of %.200s", hosts_path, input ? input : "the input");
}

size_t ft_count_named_hosts(const ft_trace *trace) {
    size_t named = 0;
    for (size_t i = 0; i < trace->host_count; i++)
        named += !ft_is_address(trace->names[i]) && !ft_is_pseudonym(trace->names[i]);
    return named;
}

ft_status ft_hosts_count_nics(const ft_hosts *hosts, const ft_key *key, size_t hidden_names, ft_trace *trace,
                              ft_error *err) {
    uint32_t *nics = calloc(trace->host_count + 1, sizeof *nics);
    if (!nics) return ft_out_of_memory(err);
    for (uint32_t i = 0; i < hosts->given_count; i++) {
        const char *name = hosts->given[i];
        const uint32_t host =
            key->id ? ft_trace_find_host(trace, ft_pseudonym_of(key, name).text) : ft_trace_find_host(trace, name);
        if (hosts->met[i] && host != FT_NONE && nics[host]++ > trace->extra_nics) trace->extra_nics++;
    }
    free(nics);
    const size_t named = hidden_names + ft_count_named_hosts(trace);
    trace->named_as_nodes = !trace->extra_nics && 2 * named > trace->host_count;
    return FT_OK;
}

const char *ft_hosts_meet(ft_hosts *hosts, const char *text) {
    const uint32_t number = hosts->known ? ft_trace_find_host(hosts->known, text) : FT_NONE;
    if (number != FT_NONE) hosts->met[number] = true;
    return ft_hosts_name_of(hosts, text);
}

const char *ft_hosts_name_of(const ft_hosts *hosts, const char *text) {
    uint32_t number = hosts->known ? ft_trace_find_host(hosts->known, text) : FT_NONE;
    return number == FT_NONE ? text : hosts->given[number];
}

const char *ft_hosts_shown_name(const ft_hosts *hosts, const char *text, ft_pseudonym *buffer) {
    const char *name = ft_hosts_name_of(hosts, text);
    if (!hosts->key.id) return name;
    *buffer = ft_pseudonym_of(&hosts->key, name);
    return buffer->text;
}

ft_status ft_hosts_by_text(ft_hosts *hosts, const char *text, uint32_t *host, ft_error *err) {
    ft_address_text buffer;
    ft_pseudonym pseudonym;
    const char *canonical = canonical_text(text, &buffer), *name = ft_hosts_shown_name(hosts, canonical, &pseudonym);
    const uint32_t given = hosts->known ? ft_trace_find_host(hosts->known, canonical) : FT_NONE;
    if (given != FT_NONE) hosts->renamed = hosts->met[given] = true;
    if (hosts->trace->host_count < FT_MAX_HOSTS) return ft_trace_host(hosts->trace, name, host, err);
    *host = ft_trace_find_host(hosts->trace, name);
    return FT_OK;
}

ft_status ft_hosts_by_address(ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network tenant,
                              uint32_t *host, ft_error *err) {
    const uint64_t key = ft_mix(ft_address_hash(family, address)) + tenant;
    *host = ft_map_get(&hosts->by_address, key);
    if (*host != FT_NONE || hosts->trace->host_count >= FT_MAX_HOSTS) return FT_OK;
    FT_TRY(ft_hosts_by_text(hosts, ft_show_host(family, address, tenant).text, host, err));
    return ft_map_intern(&hosts->by_address, key, *host) == FT_NONE ? ft_out_of_memory(err) : FT_OK;
}

bool ft_hosts_is_named(const ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network tenant) {
    return hosts->known && ft_trace_find_host(hosts->known, ft_show_host(family, address, tenant).text) != FT_NONE;
}

ft_status ft_hosts_name_first_tenant(ft_hosts *hosts, ft_family family, const uint8_t address[16], ft_network network,
                                     ft_error *err) {
    if (!network || ft_hosts_is_named(hosts, family, address, 0)) return FT_OK;
    const ft_address_text plain = ft_show_address(family, address), full = ft_show_host(family, address, network);
    ft_pseudonym buffer;
    const uint32_t host = ft_trace_find_host(hosts->trace, ft_hosts_shown_name(hosts, plain.text, &buffer));
    const char *name = ft_hosts_shown_name(hosts, full.text, &buffer);
    if (host == FT_NONE || ft_trace_find_host(hosts->trace, name) != FT_NONE) return FT_OK;
    const size_t place = hosts->first_tenants.count;
    char *copy = strdup(name);
    if (!copy || !FT_RESERVE(hosts->tenants, hosts->tenant_capacity, place + 1) ||
        ft_map_intern(&hosts->first_tenants, ft_address_hash(family, address), (uint32_t)place) == FT_NONE) {
        free(copy);
        return ft_out_of_memory(err);
    }
    hosts->tenants[place] = network;
    free(hosts->trace->names[host]);
    hosts->trace->names[host] = copy;
    return FT_OK;
}

ft_address_text ft_hosts_address(const ft_hosts *hosts, ft_family family, const uint8_t address[16],
                                 ft_network tenant) {
    const uint32_t place = tenant ? FT_NONE : ft_map_get(&hosts->first_tenants, ft_address_hash(family, address));
    return ft_show_host(family, address, place == FT_NONE ? tenant : hosts->tenants[place]);
}
