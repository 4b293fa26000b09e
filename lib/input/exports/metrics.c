/* The names under which exporters and people publish the bytes of a port. */
#include "input/exports/series.h"

#include "input/table/values.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* A pattern matches the name's letters and digits, in lower case. */
static const struct {
    const char *source, *patterns[FT_PORT_DIRECTIONS];
    ft_port_kind kind;
    ft_reading_unit unit;
    double scale;
} KNOWN[] = {
    /* clang-format off */
    {"node_infiniband", {"nodeinfinibandportdatatransmittedbytes*", "nodeinfinibandportdatareceivedbytes*"},
     FT_PORT_NIC, FT_READS_TOTALS, 1},
    {"ethtool's bytes_phy", {"nodeethtooltransmittedbytesphy", "nodeethtoolreceivedbytesphy"},
     FT_PORT_NIC, FT_READS_TOTALS, 1},
    {"ethtool's bytes_phy", {"*txbytesphy", "*rxbytesphy"}, FT_PORT_NIC, FT_READS_TOTALS, 1},
    {"ethtool's RDMA bytes", {"*ttedvportrdmaunicastbytes", "*receivedvportrdmaunicastbytes"},
     FT_PORT_NIC, FT_READS_TOTALS, 1},
    {"ethtool's bytes", {"nodeethtooltransmittedbytestotal", "nodeethtoolreceivedbytestotal"},
     FT_PORT_NIC, FT_READS_TOTALS, 1},
    {"node_network", {"nodenetworktransmitbytestotal", "nodenetworkreceivebytestotal"}, FT_PORT_NIC, FT_READS_TOTALS, 1},
    /* InfiniBand counts words of four bytes. node_exporter has multiplied its own metrics already. */
    {"port_xmit_data", {"portxmitdata", "portrcvdata"}, FT_PORT_NIC, FT_READS_TOTALS, 4},
    {"port_xmit_data", {"infinibandportxmitdata", "infinibandportrcvdata"}, FT_PORT_NIC, FT_READS_TOTALS, 4},
    {"ifHCOutOctets", {"*ifhcoutoctets", "*ifhcinoctets"}, FT_PORT_SWITCH, FT_READS_TOTALS, 1},
    {"ifOutOctets", {"*ifoutoctets", "*ifinoctets"}, FT_PORT_SWITCH, FT_READS_TOTALS, 1},
    {"subinterfaces", {"*subinterface*outoctets", "*subinterface*inoctets"}, FT_PORT_SWITCH, FT_READS_TOTALS, 1},
    {"out_octets", {"*interface*outoctets", "*interface*inoctets"}, FT_PORT_SWITCH, FT_READS_TOTALS, 1},
    /* DCGM's profiling fields are bytes a second, even where its exporter declares them counters. */
    {"NVLink", {"dcgmfiprofnvlinktxbytes", "dcgmfiprofnvlinkrxbytes"}, FT_PORT_NVLINK, FT_READS_RATES, 1},
    {"NVLink", {"nvltx", "nvlrx"}, FT_PORT_NVLINK, FT_READS_RATES, 1},
    {"PCIe", {"dcgmfiprofpcietxbytes", "dcgmfiprofpcierxbytes"}, FT_PORT_PCIE, FT_READS_RATES, 1},
    {"PCIe", {"pcitx", "pcirx"}, FT_PORT_PCIE, FT_READS_RATES, 1},
    /* clang-format on */
};

static bool is_among(const char *words, const char *name) {
    const ft_word word = ft_word_of(name);
    return ft_place_among(words, word.text, strlen(word.text));
}

ft_port_direction ft_direction_named(const char *word) {
    if (is_among("tx out sent send transmit transmitted xmit outbound egress", word)) return FT_PORT_TX;
    return is_among("rx in recv rcv receive received inbound ingress", word) ? FT_PORT_RX : FT_PORT_DIRECTIONS;
}

/* Takes one word of a name such as "tx_bytes_total" or "Received (Gbit/s)". False if it has no place in one. */
static bool take_word(const char *word, ft_metric *m) {
    const ft_port_direction direction = ft_direction_named(word);
    const ft_byte_unit unit = ft_parse_byte_unit(word);
    if (direction != FT_PORT_DIRECTIONS) {
        if (m->direction != FT_PORT_DIRECTIONS) return false;
        m->direction = direction;
    } else if (unit.bytes > 0) {
        m->scale = unit.bytes;
        m->unit = unit.per_second ? FT_READS_RATES : m->unit == FT_READS_TOTALS_OR_RATES ? FT_READS_UNSTATED : m->unit;
    } else if (is_among("total rate s sec second", word)) {
        m->unit = is_among("total", word) ? FT_READS_TOTALS : FT_READS_RATES;
    } else if (is_among("nvlink pcie", word)) {
        m->kind = is_among("pcie", word) ? FT_PORT_PCIE : FT_PORT_NVLINK;
    } else {
        return is_among("per net network", word);
    }
    return true;
}

/* Reads a name that is made of a direction and a unit. */
static bool read_words(const char *name, ft_metric *m) {
    static const char BREAKS[] = " _-.:()[]";
    for (const char *at = name; *(at += strspn(at, BREAKS));) {
        char word[32];
        const size_t length = strcspn(at, BREAKS);
        if (length >= sizeof word) return false;
        snprintf(word, sizeof word, "%.*s", (int)length, at);
        if (!take_word(word, m)) return false;
        at += length;
    }
    return m->direction != FT_PORT_DIRECTIONS;
}

static bool is_exporters(const char *name, ft_metric *metric) {
    const ft_word word = ft_word_of(name);
    for (size_t i = 0; i < FT_COUNT(KNOWN); i++)
        for (ft_port_direction way = 0; way < FT_PORT_DIRECTIONS; way++) {
            if (fnmatch(KNOWN[i].patterns[way], word.text, 0) != 0) continue;
            *metric = (ft_metric){KNOWN[i].kind, way, KNOWN[i].unit, KNOWN[i].scale, KNOWN[i].source};
            return true;
        }
    return false;
}

/* A recording rule is named level:metric:rate1m, and its metric may have lost the ending _total. */
static bool is_recorded_rate(const char *name, ft_metric *metric) {
    const char *last = strrchr(name, ':'), *first = strchr(name, ':');
    if (!last || fnmatch(":*rate*", last, 0) != 0) return false;
    first = first == last ? name : first + 1;
    char bare[128], total[sizeof bare + sizeof "_total"];
    snprintf(bare, sizeof bare, "%.*s", (int)(last - first), first);
    snprintf(total, sizeof total, "%s_total", bare);
    if (!is_exporters(bare, metric) && !is_exporters(total, metric)) return false;
    metric->unit = FT_READS_RATES;
    metric->source = "recording rules";
    return true;
}

bool ft_metric_named(const char *name, const ft_renames *renames, ft_metric *metric) {
    const char *renamed = ft_renamed(renames, name);
    if (is_recorded_rate(renamed, metric) || is_exporters(renamed, metric)) return true;
    const ft_word word = ft_word_of(renamed);
    *metric = (ft_metric){FT_PORT_KINDS, FT_PORT_DIRECTIONS, FT_READS_TOTALS_OR_RATES, 1, "other counters"};
    if (strcmp(word.text, FT_UNNAMED_METRIC) == 0) return true;
    const bool sent = is_among("txbytes bytestx bytessent sentbytes bytesout outbytes outoctets", renamed);
    const bool received =
        is_among("rxbytes bytesrx bytesrecv bytesreceived receivedbytes bytesin inbytes inoctets", renamed);
    if (!read_words(sent ? "tx_bytes" : received ? "rx_bytes" : renamed, metric)) return false;
    if (metric->unit == FT_READS_RATES) metric->source = "other rates";
    if (renamed != name) metric->source = "--columns";
    return true;
}
