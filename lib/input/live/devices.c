/* The list of devices. */
#include <fabtap/live.h>

#include "base/json.h"
#include "base/writer.h"

#include <pcap/pcap.h>
#include <string.h>

/* libpcap gives an RDMA device no flags. */
static bool is_rdma(const pcap_if_t *d) { return d->description && strcmp(d->description, "RDMA sniffer") == 0; }

static const char *state_of(const pcap_if_t *d) {
    if (is_rdma(d)) return "unknown";
    if (!(d->flags & PCAP_IF_UP)) return "down";
    return d->flags & PCAP_IF_RUNNING ? "up" : "no-carrier";
}

/* libpcap also lists buses and kernel queues, which carry no network traffic. */
static bool is_network(const pcap_if_t *d) {
    static const char *const OTHERS[] = {"bluetooth", "dbus-", "nflog", "nfqueue", "usbmon"};
    for (size_t i = 0; i < FT_COUNT(OTHERS); i++)
        if (strncmp(d->name, OTHERS[i], strlen(OTHERS[i])) == 0) return false;
    return true;
}

static void put_text(ft_writer *w, const pcap_if_t *all) {
    enum { NAME_WIDTH = 18 };
    for (const pcap_if_t *d = all; d; d = d->next) {
        if (!is_network(d)) continue;
        const size_t shown = ft_put_text(w, d->name);
        ft_put(w, "%*s%-*s", shown < NAME_WIDTH ? NAME_WIDTH - (int)shown : 1, "", d->description ? 12 : 0,
               state_of(d));
        if (d->description) ft_put_text(w, d->description);
        ft_put(w, "\n");
    }
}

static void put_json(ft_writer *w, const pcap_if_t *all) {
    json_t *list = json_array();
    for (const pcap_if_t *d = all; d; d = d->next)
        if (is_network(d))
            list = ft_json_append(list, json_pack("{so ss sb so}", "name", ft_json_text(d->name), "state", state_of(d),
                                                  "rdma", is_rdma(d), "description", ft_json_text(d->description)));
    ft_put_json(w, json_pack("{si so}", "schema", 1, "interfaces", list));
}

ft_status ft_live_devices(bool json, const ft_sink *sink, ft_error *err) {
    char cause[PCAP_ERRBUF_SIZE] = "";
    pcap_if_t *all;
    if (pcap_findalldevs(&all, cause) != 0) return ft_fail(err, FT_ERR_IO, "cannot list the interfaces: %s", cause);
    ft_writer w = {.sink = sink};
    (json ? put_json : put_text)(&w, all);
    pcap_freealldevs(all);
    return ft_writer_finish(&w, err);
}
