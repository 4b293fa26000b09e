/* What an input holds, in a few lines. */
#include "output/flows.h"

#include "base/units.h"
#include "output/capture.h"
#include "output/paragraph.h"

#include <time.h>

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

static void put_start(ft_writer *w, int64_t start_ns) {
    enum { YEAR_S = 366 * 86400 }; /* tables often count from 0 */
    const time_t start_s = (time_t)(start_ns / FT_NS_PER_S);
    struct tm date;
    char text[32];
    if (start_s > YEAR_S && gmtime_r(&start_s, &date) && strftime(text, sizeof text, "%F %T", &date))
        ft_put(w, ", from %s UTC", text);
}

void ft_put_headline(ft_writer *w, const ft_input *input) {
    const ft_totals *t = ft_trace_totals(input->trace);
    const uint64_t transfers = input->trace->count + input->trace->omitted;
    uint64_t bytes = t->wire_bytes + (t->has_packets ? 0 : input->reduced.wire_bytes);
    for (size_t i = 0; i < ft_trace_count(input->trace) && !t->has_packets; i++)
        bytes += ft_trace_transfers(input->trace)[i].wire_bytes;
    const ft_port_list *ports = &input->trace->ports;
    const bool only_ports = ports->count && !transfers && !t->has_packets;
    for (size_t i = 0; only_ports && i < ports->count; i++)
        bytes += ports->at[i].total[ports->at[i].bytes[FT_PORT_TX].count ? FT_PORT_TX : FT_PORT_RX];
    const uint64_t count = t->has_packets ? t->packets : only_ports ? ports->count : transfers;
    const uint64_t hosts = ft_trace_host_count(input->trace);
    ft_put(w, "%s %s%s", ft_show_count(count).text,
           t->has_packets ? "packet"
           : only_ports   ? "port"
                          : "transfer",
           plural(count));
    if (t->packets || transfers || ft_trace_has_polls(input->trace)) {
        ft_put(w, ", %s in %s, %s host%s", ft_show_bytes((double)bytes).text,
               ft_show_seconds(ft_seconds_of(t->end_ns - t->start_ns)).text, ft_show_count(hosts).text, plural(hosts));
        put_start(w, t->start_ns);
    }
    ft_put(w, "\n");
    ft_put_coarseness(w, input->trace);
}

void ft_put_advice(ft_writer *w, const ft_input *input) {
    ft_advice advice;
    for (size_t i = 0, count = ft_advise(input, &advice); i < count; i++) {
        ft_put(w, "\n");
        ft_put_paragraph(w, "", 0, "%s", advice.sentences[i]);
    }
}

void ft_put_unknown_kinds(ft_writer *w, const ft_tally *tally, ft_fate fate) {
    const char *separator = " ";
    for (const ft_unknown_kind *kind = tally->unknown; kind < tally->unknown + FT_MAX_UNKNOWN_KINDS; kind++) {
        if (kind->packets == 0 || kind->fate != fate) continue;
        ft_put(w, fate == FT_FATE_UNKNOWN_LINK ? "%s%u" : "%s0x%04X", separator, kind->code);
        separator = ", ";
    }
}

static void put_share(ft_writer *w, ft_count count, const char *words) {
    ft_put(w, "  %9s in %s packet%s: %s", ft_show_bytes((double)count.bytes).text, ft_show_count(count.packets).text,
           plural(count.packets), words);
}

ft_status ft_input_write_summary(const ft_input *input, const ft_sink *sink, ft_error *err) {
    const ft_tally *t = &input->meter->tally;
    const uint64_t notable = ft_trace_totals(input->trace)->packets / 100;
    ft_writer w = {.sink = sink};
    ft_put_headline(&w, input);
    for (int protocol = 0; protocol < FT_PROTOCOL_COUNT; protocol++) {
        if (t->protocols[protocol].packets <= notable) continue;
        put_share(&w, t->protocols[protocol], FT_PROTOCOL_TERMS[protocol].words);
        ft_put(&w, "\n");
    }
    for (ft_fate fate = FT_FATE_FLOW + 1; fate < FT_FATE_COUNT; fate++) {
        if (t->fates[fate].packets <= notable || fate == FT_FATE_SAME_HOST) continue;
        put_share(&w, t->fates[fate], FT_FATE_TERMS[fate].words);
        ft_put_unknown_kinds(&w, t, fate);
        ft_put(&w, "\n");
    }
    ft_put_advice(&w, input);
    return ft_writer_finish(&w, err);
}
