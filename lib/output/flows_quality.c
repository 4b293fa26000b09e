/* How far a capture can be trusted, and what to do about it. */
#include "output/flows.h"

#include <stdio.h>
#include <stdlib.h>

static ft_measure counted(const char *key, const char *words, uint64_t count) {
    return (ft_measure){.term = {key, words}, .count = count, .known = true};
}

static ft_measure counted_with_bytes(const char *key, const char *words, ft_count count) {
    return (ft_measure){{key, words}, count.packets, count.bytes, .has_bytes = true, .known = true};
}

static ft_measure known_if(bool known, ft_measure measure) {
    measure.known = known;
    return measure;
}

uint64_t ft_packets_that_show_retries(const ft_tally *t) {
    uint64_t packets = 0;
    for (unsigned protocol = 0; protocol < FT_PROTOCOL_COUNT; protocol++)
        if (protocol == FT_PROTOCOL_TCP || protocol == FT_PROTOCOL_UET || ft_is_rdma(protocol))
            packets += t->protocols[protocol].packets;
    return packets > t->shallow ? packets - t->shallow : 0;
}

void ft_measure_quality(const ft_input *input, ft_measure measures[FT_MEASURE_COUNT]) {
    const ft_tally *t = &input->meter->tally;
    const bool numbered = t->tunnels[FT_TUNNEL_ERSPAN2] || t->tunnels[FT_TUNNEL_ERSPAN3];
    const bool shows_retries = ft_packets_that_show_retries(t) || t->losses.repeated.packets;
    const bool shows_gaps =
        shows_retries ||
        t->protocols[FT_PROTOCOL_ESP].packets + t->protocols[FT_PROTOCOL_WIREGUARD].packets > t->shallow;
    const ft_measure all[] = {
        counted_with_bytes("duplicates", "mirror duplicates, counted once", t->fates[FT_FATE_DUPLICATE]),
        known_if(
            shows_gaps || t->losses.missed.packets,
            counted_with_bytes("capture_missed", "missed by the capture; their payload is credited", t->losses.missed)),
        known_if(shows_retries,
                 counted_with_bytes("retransmitted", "seen, then sent again: the fabric lost or delayed them",
                                    t->losses.repeated)),
        known_if(shows_gaps || t->losses.late.packets,
                 counted_with_bytes("late", "out of order, or lost before the tap and sent again", t->losses.late)),
        known_if(input->dropped_known, counted("host_dropped", "dropped by the capturing host", input->dropped)),
        known_if(numbered, counted("mirror_lost", "lost between the mirroring switch and here", t->mirror_lost)),
        counted("one_sided_flows", "flows seen in one direction only", t->one_sided_flows),
        counted("ecn_marked", "marked as congested (ECN)", t->congested),
        counted("truncated", "shortened by the switch; sizes come from inner headers", t->truncated),
        counted("headers_cut", "captured too short to show a sequence number", t->shallow),
        counted("offloaded", "offloaded frames, counted as the packets they become", t->offloaded),
        counted("fragments", "IP fragments", t->fragments),
        counted("switch_timed", "timed by the switch's clock", t->switch_timed),
        counted("stray_times", "had a time a month or more from their neighbours', and were given theirs",
                input->stray_times),
        counted("sequence_restarts", "flows that began their sequence numbers afresh", t->sequence_restarts),
        counted("evicted_flows", "flows no longer listed, past the limit; totals include them", t->evicted_flows),
        counted("samples", "sFlow samples scaled up", t->samples),
        counted("samples_unused", "sFlow samples left out: unreadable, or of traffic already counted",
                t->samples_unused),
        counted("samples_lost", "sFlow samples dropped by the agent or on the way; the others stand for them",
                t->samples_lost),
        counted("translated_flows", "flows seen both before and after NAT, counted once", t->translated_flows),
        counted("unselected", "outside the filter or the span, and in no other count", input->unselected),
    };
    _Static_assert(FT_COUNT(all) == FT_MEASURE_COUNT, "the header gives the count");
    memcpy(measures, all, sizeof all);
}

/* A job's rendezvous connections use unprivileged ports at both ends. */
static bool has_user_ports(uint64_t ports) {
    enum { FIRST_USER_PORT = 1024 };
    return ports >> 16 >= FIRST_USER_PORT && (ports & 0xFFFF) >= FIRST_USER_PORT;
}

enum { BULK_BYTES = 1 << 20 };

static bool only_sets_up(const ft_flow_table *table) {
    bool sets_up = false;
    for (const ft_flow *flow = table->flows; flow && flow < table->flows + table->count; flow++) {
        if (flow->payload_bytes >= BULK_BYTES) return false;
        sets_up |= flow->saw & FT_SAW_SYN && flow->payload_bytes > 0 && flow->src != flow->dst &&
                   has_user_ports(flow->key.channel);
    }
    return sets_up;
}

static bool merged_only_sets_up(const ft_input *input) {
    const ft_merged *merged = &input->reduced.merged;
    const unsigned opens_tcp = FT_FLOW_OPENS | FT_FLOW_COUNTS_BYTES;
    uint64_t *bytes = calloc((size_t)merged->flow_count + 1, sizeof *bytes);
    bool sets_up = false, bulk = !bytes;
    for (size_t i = 0; i < ft_trace_count(input->trace) && !bulk; i++) {
        const ft_transfer *t = &input->trace->transfers[i];
        const ft_merged_flow *flow = &merged->flows[t->flow];
        bulk = (bytes[t->flow] += t->payload_bytes) >= BULK_BYTES;
        sets_up |= t->payload_bytes > 0 && flow->description && (flow->description->flags & opens_tcp) == opens_tcp &&
                   !flow->part->key_id && has_user_ports(flow->description->channel);
    }
    free(bytes);
    return sets_up && !bulk;
}

/* Whether there is TCP that could set up a job, but neither RDMA nor bulk traffic that could be the job itself. */
static bool lacks_its_rdma(const ft_input *input) {
    if (ft_trace_totals(input->trace)->rdma_packets || input->unselected) return false;
    if (input->meter->tally.rdma_setups) return true;
    return input->reduced.merged.flows ? merged_only_sets_up(input) : only_sets_up(&input->meter->table);
}

/* For UDP ports that seem to carry an undecoded protocol: names the busiest, and gives --udp-ports for all. */
static void describe_hints(const ft_tally *t, ft_advice *advice) {
#define AS_WORDS(constant, name, words) words,
    static const char *const WORDS[] = {FT_UDP_PROTOCOLS(AS_WORDS)};
    char list[FT_MAX_HINTS * sizeof ",65535=geneve"] = "";
    const ft_hint *most = t->hints;
    size_t used = 0;
    for (const ft_hint *hint = t->hints; hint < t->hints + FT_MAX_HINTS && hint->flows; hint++) {
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%u=%s", used ? "," : "", hint->port.number,
                                 FT_UDP_PROTOCOL_NAMES[hint->port.protocol]);
        if (hint->flows > most->flows) most = hint;
    }
    snprintf(advice->hints, sizeof advice->hints,
             "Datagrams to UDP port %u look like %s, and were counted as plain UDP. To decode them, read the capture "
             "with --udp-ports %s",
             most->port.number, WORDS[most->port.protocol], list);
}

size_t ft_advise(const ft_input *input, ft_advice *all) {
    const char **advice = all->sentences;
    const ft_tally *t = &input->meter->tally;
    const uint64_t packets = ft_trace_totals(input->trace)->packets, much = packets / 20;
    size_t count = 0;
    if (packets == 0 && ft_trace_count(input->trace) == 0 && !ft_trace_has_polls(input->trace))
        advice[count++] =
            input->unselected ? "The filter or the span left nothing." : "The input is valid but holds no traffic.";
    if (t->hints[0].flows) {
        describe_hints(t, all);
        advice[count++] = all->hints;
    }
    if (lacks_its_rdma(input))
        advice[count++] = "There is TCP that could be setting up a job, but no RDMA. RDMA bypasses the kernel, so a "
                          "capture on the ordinary interface does not show it. If these hosts use RDMA, capture on "
                          "the RDMA device (tcpdump -i mlx5_0, or ibdump) or on a switch's mirror port.";
    if (t->fates[FT_FATE_UNKNOWN_LINK].packets > much)
        advice[count++] = "Packets of an unknown link type are counted but not decoded. Capture on an Ethernet, "
                          "InfiniBand or 'any' interface.";
    if (t->fates[FT_FATE_CUT].packets + t->shallow > much)
        advice[count++] = "The snapshot length cuts off headers that are needed. Capture 128 bytes of each packet, "
                          "or 256 through a tunnel.";
    if (t->losses.missed.packets > much)
        advice[count++] = "The capture missed many packets. Payload totals allow for them, but wire bytes and timing "
                          "do not. Mirror fewer ports, truncate at the switch, or enlarge the capture buffer.";
    if (t->one_sided_flows > t->flows / 2 && t->flows > 1 && input->unselected == 0)
        advice[count++] = "Most flows show one direction only. Mirror both directions of each port, or add the "
                          "capture of the return path.";
    if (t->fates[FT_FATE_SAME_HOST].packets > packets / 2)
        advice[count++] = "Most packets stay inside one host, and only traffic between hosts is analysed.";
    if (t->fates[FT_FATE_SFLOW].packets > packets / 2 && t->samples == 0 && input->trace->ports.count == 0)
        advice[count++] =
            "The sFlow datagrams hold no usable samples. Turn on packet sampling or counter polling at the switch, "
            "and capture the datagrams whole.";
    return count;
}
