/* Captures that hold telemetry about traffic, in place of the traffic itself. */
#include "input/load/loader.h"

#include "base/units.h"

/* Counters would show a job a second time, under the names of switches' ports. So they are used only where they
 * outnumber the packets and flow samples, which name peers and have exact times. A .ftap cannot hold them. `reduce`
 * gets them only where it would otherwise write nothing, and then refuses the input. */
ft_status ft_use_sflow_counters(ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    const ft_tally *tally = &input->meter->tally;
    const uint64_t samples = l->sflow_counters.samples;
    if (samples == 0) return FT_OK;
    const bool outnumber = samples > tally->samples + tally->fates[FT_FATE_FLOW].packets;
    if (outnumber && (!l->reducing || (input->trace->count == 0 && !l->lenient)))
        return ft_sflow_counters_hand_over(&l->sflow_counters, &input->counters, err);
    const ft_shown count = ft_show_count(samples);
    if (outnumber)
        ft_remark(&input->notes, "%s sFlow counter samples were left out, since a .ftap cannot hold them", count.text);
    else if (tally->samples == 0)
        ft_remark(
            &input->notes,
            "%s sFlow counter samples were left out in favour of the captured traffic; to read them alone, give a "
            "filter such as -f 'udp port 6343'",
            count.text);
    return FT_OK;
}

/* Debian's nfcapd cannot read a capture, so the datagrams are replayed to it. */
ft_status ft_check_flow_exports(const ft_loader *l, ft_error *err) {
    static const char ADVICE[] =
        "holds IPFIX or NetFlow exports, which nfdump must convert. In bash, run: mkdir flows; nfcapd -b 127.0.0.1 "
        "-p 29995 -w flows & sleep 1; tshark -r CAPTURE -T fields -e udp.payload | while read -r p; do xxd -r -p <<<$p "
        ">/dev/udp/127.0.0.1/29995; done; sleep 1; kill $!; wait $!; " FT_NFDUMP_COMMAND("-R flows");
    const ft_input *input = l->input;
    const ft_tally *tally = &input->meter->tally;
    const uint64_t packets =
        tally->fates[FT_FATE_FLOW].packets + tally->fates[FT_FATE_SAME_HOST].packets + tally->samples;
    if (tally->flow_exports <= packets / 20) return FT_OK;
    const char *name = l->source_count == 1 && strcmp(l->sources[0].path, "-") != 0 ? l->sources[0].path : "the input";
    /* Listing or storing the exporters' own flows is still of use. Analysing them would only find no job. */
    const bool only_exports =
        tally->flow_exports >= packets - packets / 10 && input->tables == 0 && input->counters.port_count == 0;
    if (only_exports && !l->options.label_flows && !l->reducing)
        return ft_fail(err, FT_ERR_FORMAT, "%.90s %s", name, ADVICE);
    ft_remark(&l->input->notes, "%.90s %s", name, ADVICE);
    return FT_OK;
}
