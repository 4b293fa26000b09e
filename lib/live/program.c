/* What a program returns is the number of bytes to keep. So the user's filter is made to run on into a second one,
 * which chooses that number. */
#include "live/program.h"

#include <stdlib.h>

static bool returns(const struct bpf_insn *step) { return step->code == (BPF_RET | BPF_K); }

static ft_status install(pcap_t *pcap, const struct bpf_program *filter, const struct bpf_program *whole,
                         uint32_t header_bytes, ft_error *err) {
    struct bpf_program both = {.bf_len = filter->bf_len + whole->bf_len};
    struct bpf_insn *step = both.bf_insns = calloc(both.bf_len, sizeof *both.bf_insns);
    if (!step) return ft_out_of_memory(err);
    for (unsigned i = 0; i < filter->bf_len; i++, step++) {
        *step = filter->bf_insns[i];
        if (!header_bytes || !returns(step) || step->k == 0) continue;
        if (whole->bf_len)
            *step = (struct bpf_insn){.code = BPF_JMP | BPF_JA, .k = filter->bf_len - i - 1};
        else
            step->k = header_bytes;
    }
    for (unsigned i = 0; i < whole->bf_len; i++, step++) {
        *step = whole->bf_insns[i];
        if (returns(step) && step->k == 0) step->k = header_bytes;
    }
    const int result = pcap_setfilter(pcap, &both);
    free(both.bf_insns);
    return result == 0 ? FT_OK : ft_fail(err, FT_ERR_IO, "cannot set the filter: %s", pcap_geterr(pcap));
}

ft_status ft_program_install(pcap_t *pcap, const char *text, uint32_t header_bytes, ft_error *err) {
    /* A read past a frame's end would reject it, so short ones are passed first. */
    static const char *const WHOLE = "greater 128 and udp dst port 6343";
    struct bpf_program filter = {0}, whole = {0};
    if (pcap_compile(pcap, &filter, text ? text : "", 1, PCAP_NETMASK_UNKNOWN) != 0)
        return ft_fail(err, FT_ERR_ARGUMENT, "the filter '%.200s' does not compile: %s", text ? text : "",
                       pcap_geterr(pcap));
    if (header_bytes && pcap_compile(pcap, &whole, WHOLE, 1, PCAP_NETMASK_UNKNOWN) != 0)
        whole = (struct bpf_program){0}; /* the link has no UDP */
    const ft_status status = install(pcap, &filter, &whole, header_bytes, err);
    pcap_freecode(&filter);
    pcap_freecode(&whole);
    return status;
}
