#include "input/decode/sflow.h"

#include "base/random.h"

enum { FLOW_SAMPLE = 1, COUNTER_SAMPLE, EXPANDED_FLOW_SAMPLE, EXPANDED_COUNTER_SAMPLE };
enum { PACKET_HEADER = 1, SMALLEST_SAMPLE_BYTES = 8 };

ft_sflow ft_sflow_open(const ft_packet *datagram) {
    enum { AGENT_IPV4 = 1, AGENT_IPV6 = 2 };
    ft_sflow s = {.datagram = datagram, .c = ft_payload_of(datagram)};
    const uint8_t *version = ft_take(&s.c, 8);
    const uint32_t kind = version ? ft_be32(version + 4) : 0;
    const size_t address_bytes = kind == AGENT_IPV4 ? 4 : kind == AGENT_IPV6 ? 16 : 0;
    const uint8_t *agent = version ? ft_take(&s.c, address_bytes + 16) : NULL;
    if (!agent) {
        s.unreadable = 1;
        return s;
    }
    s.agent_address = (ft_cursor){agent, address_bytes};
    for (size_t at = 0; at < address_bytes; at += 4) s.address = ft_mix(s.address + ft_be32(agent + at));
    s.agent = ft_mix(s.address + ft_be32(agent + address_bytes));
    s.identity = ft_mix(s.agent + ft_be64(agent + address_bytes + 4));
    const uint32_t claimed = ft_be32(agent + address_bytes + 12), most = UINT16_MAX / SMALLEST_SAMPLE_BYTES;
    s.samples_left = claimed < most ? claimed : most;
    return s;
}

/* Samples and their records are each a type, a length and a body. The body may be cut short. */
static bool take_element(ft_cursor *c, uint32_t *type, ft_cursor *body) {
    const uint8_t *header = ft_take(c, 8);
    if (!header) return false;
    *type = ft_be32(header);
    const size_t length = ft_be32(header + 4) < c->left ? ft_be32(header + 4) : c->left;
    *body = (ft_cursor){ft_take(c, length), length};
    return true;
}

static bool read_packet_header(ft_cursor body, ft_record *frame) {
    enum { ETHERNET = 1, IPV4 = 11, IPV6 = 12 };
    const uint8_t *header = ft_take(&body, 16);
    if (!header) return false;
    const uint32_t protocol = ft_be32(header), length = ft_be32(header + 4), stripped = ft_be32(header + 8),
                   kept = ft_be32(header + 12);
    frame->bytes = body.at;
    frame->captured_bytes = kept < body.left ? kept : (uint32_t)body.left;
    frame->wire_bytes = length - stripped; /* the checksum, which captures leave out too */
    frame->link_type = protocol == ETHERNET ? FT_LINK_ETHERNET : FT_LINK_RAW;
    return stripped < length && (protocol == ETHERNET || protocol == IPV4 || protocol == IPV6);
}

static bool read_flow_sample(const ft_sflow *s, ft_cursor body, bool expanded, ft_sample *sample) {
    const uint8_t *header = ft_take(&body, expanded ? 44 : 32);
    if (!header) return false;
    const uint8_t *counts = header + (expanded ? 12 : 8);
    const uint32_t source = expanded ? ft_be32(header + 8) : ft_be32(header + 4) & 0xFFFFFF;
    const uint32_t input = ft_be32(header + (expanded ? 28 : 20)), output = ft_be32(header + (expanded ? 36 : 24));
    const bool going_out = source && source == output && source != input;
    *sample = (ft_sample){.frame = {.time_ns = s->datagram->time_ns, .tap = s->datagram->tap},
                          .port = ft_mix(s->agent + (expanded ? ft_be64(header + 4) : ft_be32(header + 4))),
                          .view = (uint32_t)(ft_mix(s->address + going_out) >> 33) | 1,
                          .rate = ft_be32(counts),
                          .sequence = ft_be32(header),
                          .pool = ft_be32(counts + 4),
                          .drops = ft_be32(counts + 8)};
    if (sample->rate == 0 || sample->rate > FT_MAX_SAMPLING_RATE) return false;
    uint32_t type;
    for (ft_cursor record; take_element(&body, &type, &record);)
        if (type == PACKET_HEADER) return read_packet_header(record, &sample->frame);
    return false;
}

bool ft_sflow_next(ft_sflow *s, ft_sample *sample) {
    uint32_t type;
    for (ft_cursor body; s->samples_left > 0 && take_element(&s->c, &type, &body);) {
        s->samples_left--;
        if (type != FLOW_SAMPLE && type != EXPANDED_FLOW_SAMPLE) continue;
        if (read_flow_sample(s, body, type == EXPANDED_FLOW_SAMPLE, sample)) return true;
        s->unreadable++;
    }
    s->unreadable += s->samples_left;
    s->samples_left = 0;
    return false;
}

/* These IANA interface types carry no traffic of their own, or count their member ports' bytes a second time. */
static bool is_logical_interface(uint32_t type) {
    enum { LOOPBACK = 24, VIRTUAL = 53, TUNNEL = 131, L2_VLAN = 135, L3_VLAN = 136, AGGREGATE = 161, BRIDGE = 209 };
    return type == LOOPBACK || type == VIRTUAL || type == TUNNEL || type == L2_VLAN || type == L3_VLAN ||
           type == AGGREGATE || type == BRIDGE;
}

static bool read_interface_counters(ft_cursor record, ft_counter_sample *sample) {
    enum { TYPE_AT = 4, IN_OCTETS_AT = 24, OUT_OCTETS_AT = 56 };
    const uint8_t *counters = ft_peek(&record, OUT_OCTETS_AT + sizeof(uint64_t));
    if (!counters || is_logical_interface(ft_be32(counters + TYPE_AT))) return false;
    sample->if_index = ft_be32(counters);
    sample->received_bytes = ft_be64(counters + IN_OCTETS_AT);
    sample->sent_bytes = ft_be64(counters + OUT_OCTETS_AT);
    return true;
}

static bool read_counter_sample(const ft_sflow *s, ft_cursor body, bool expanded, ft_counter_sample *sample) {
    enum { INTERFACE_COUNTERS = 1, PORT_NAME = 1005 };
    if (!ft_take(&body, expanded ? 16 : 12)) return false;
    *sample = (ft_counter_sample){.time_ns = s->datagram->time_ns};
    bool has_counters = false;
    uint32_t type;
    for (ft_cursor record; take_element(&body, &type, &record);) {
        if (type == INTERFACE_COUNTERS) has_counters = read_interface_counters(record, sample);
        const uint8_t *length = type == PORT_NAME ? ft_take(&record, 4) : NULL;
        if (length && ft_be32(length) <= record.left) sample->name = (ft_cursor){record.at, ft_be32(length)};
    }
    /* An agent that gives no address of its own goes by the datagram's source. */
    const ft_flow_key *key = &s->datagram->key;
    const ft_cursor agent = s->agent_address;
    memcpy(sample->agent, agent.at, agent.left);
    sample->agent_family = agent.left == 4 ? FT_FAMILY_IPV4 : FT_FAMILY_IPV6;
    if ((ft_be64(sample->agent) | ft_be64(sample->agent + 8)) == 0) {
        memcpy(sample->agent, key->src, sizeof sample->agent);
        sample->agent_family = key->family;
    }
    sample->port = ft_mix(ft_mix(ft_be64(sample->agent)) + ft_be64(sample->agent + 8)) + sample->if_index;
    return has_counters;
}

bool ft_sflow_next_counters(ft_sflow *s, ft_counter_sample *sample) {
    uint32_t type;
    for (ft_cursor body; s->samples_left > 0 && take_element(&s->c, &type, &body);) {
        s->samples_left--;
        if (type != COUNTER_SAMPLE && type != EXPANDED_COUNTER_SAMPLE) continue;
        if (read_counter_sample(s, body, type == EXPANDED_COUNTER_SAMPLE, sample)) return true;
    }
    return false;
}
