/* A BPF program returns the number of bytes to keep. So the user's filter is chained to further filters, which choose
 * that number for each kind of packet. */
#include "input/live/program.h"

#include "input/pcap/bpf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ERSPAN III around Geneve with all its options, each over IPv6 with tags and a segment route, takes under 900 bytes.
 * TCP and RoCE with no tunnel around them need far less, and leave the kernel's ring room for more packets. */
enum { HEADER_BYTES = 1024, TCP_BYTES = 256, ROCE_BYTES = 128, GO_ON = -1 };

typedef struct {
    const char *text;
    int if_matched, otherwise; /* bytes, or GO_ON */
    struct bpf_program code;
} stage;

static struct bpf_insn *append(struct bpf_insn *out, const stage *s) {
    for (unsigned i = 0; i < s->code.bf_len; i++, out++) {
        *out = s->code.bf_insns[i];
        if (out->code != (BPF_RET | BPF_K)) continue;
        const int result = out->k ? s->if_matched : s->otherwise;
        if (result == GO_ON)
            *out = (struct bpf_insn){.code = BPF_JMP | BPF_JA, .k = s->code.bf_len - i - 1};
        else
            out->k = (bpf_u_int32)result;
    }
    return out;
}

static ft_status install(pcap_t *pcap, const stage *stages, size_t count, ft_error *err) {
    struct bpf_program all = {.bf_len = 1};
    for (size_t i = 0; i < count; i++) all.bf_len += stages[i].code.bf_len;
    struct bpf_insn *at = all.bf_insns = calloc(all.bf_len, sizeof *all.bf_insns);
    if (!at) return ft_out_of_memory(err);
    for (size_t i = 0; i < count; i++) at = append(at, &stages[i]);
    *at = (struct bpf_insn){.code = BPF_RET | BPF_K, .k = HEADER_BYTES};
    const int result = pcap_setfilter(pcap, &all);
    free(all.bf_insns);
    return result == 0 ? FT_OK : ft_fail(err, FT_ERR_IO, "cannot set the filter: %s", pcap_geterr(pcap));
}

/* Linux takes the outermost tag off before a program runs. It also limits a program's size, so few more are allowed. */
static ft_status compile(pcap_t *pcap, stage *s) {
    enum { MAX_TAGS = 2 };
    return ft_bpf_compile(pcap, s->text, MAX_TAGS, &s->code);
}

typedef struct {
    char text[FT_MAX_NAMED_PORTS * sizeof " or udp dst port 65535" + sizeof "udp dst port 6343"];
} port_filter;

static port_filter match_sflow(const ft_udp_ports *ports) {
    port_filter filter = {"udp dst port 6343"};
    for (size_t i = 0, used = strlen(filter.text); i < ports->count; i++)
        if (ports->at[i].protocol == FT_UDP_SFLOW)
            used += (size_t)snprintf(filter.text + used, sizeof filter.text - used, " or udp dst port %u",
                                     ports->at[i].number);
    return filter;
}

ft_status ft_program_install(pcap_t *pcap, const char *text, const ft_udp_ports *ports, bool headers_only,
                             ft_error *err) {
    /* A read past a frame's end would reject it, so short ones are settled first. */
    const int whole = pcap_snapshot(pcap);
    const port_filter sflow = match_sflow(ports);
    stage stages[] = {{text ? text : "", headers_only ? GO_ON : whole, 0, {0}},
                      {"less 128", 128, GO_ON, {0}},
                      {"udp dst port 4791", ft_named_port(ports, 4791) ? GO_ON : ROCE_BYTES, GO_ON, {0}},
                      {"tcp", TCP_BYTES, GO_ON, {0}},
                      {sflow.text, whole, GO_ON, {0}}};
    ft_status status = compile(pcap, &stages[0]);
    if (status == FT_ERR_ARGUMENT)
        return ft_fail(err, status, "the filter '%.200s' does not compile: %s", stages[0].text, pcap_geterr(pcap));
    size_t count = 1; /* the last ones do not compile for a link without UDP */
    while (status == FT_OK && headers_only && count < FT_COUNT(stages))
        count += (status = compile(pcap, &stages[count])) == FT_OK;
    status = status == FT_ERR_MEMORY ? ft_out_of_memory(err) : install(pcap, stages, count, err);
    while (count) pcap_freecode(&stages[--count].code);
    return status;
}
