/* Batches of records from a device. libpcap lends a packet only for its callback, so each is copied. */
#include "input/live/source.h"

#include "input/decode/packet.h"
#include "input/live/clock.h"
#include "input/live/handle.h"
#include "input/live/program.h"

#include <net/if.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_DATAGRAM_BYTES = 9216 };

/* After a stop, the ring is read until it has been empty for SETTLE_NS, but for no longer than MAX_DRAIN_NS. */
static const int64_t SETTLE_NS = FT_NS_PER_MS * 5 * FT_BLOCK_WAIT_MS, MAX_DRAIN_NS = 5 * FT_NS_PER_S;

typedef struct ft_device {
    pcap_t *pcap;
    bool blocks; /* an RDMA device has no non-blocking mode, so it is read only when it is ready */
    bool has_more;
    struct pcap_stat counted;
    int64_t counted_steady_ns, end_steady_ns;
    int64_t stopped_steady_ns, last_packet_steady_ns; /* both 0 until it is stopped */
    int64_t cut_off_ns;
    ft_device_clock clock;

    ft_live *live;
    ft_record *batch;
    size_t count, used;
    uint8_t *bytes;
} ft_device;

ft_status ft_device_open(ft_live *live, ft_error *err) {
    const ft_live_options *o = &live->options;
    ft_device *d = live->device = calloc(1, sizeof *d);
    live->snap_bytes = o->snap_bytes ? o->snap_bytes : LARGEST_DATAGRAM_BYTES;
    if (!d || !(d->bytes = calloc(FT_BATCH, live->snap_bytes))) return ft_out_of_memory(err);
    d->live = d->clock.live = live;
    FT_TRY(ft_handle_open(o, live->snap_bytes, &d->pcap, &live->status, err));
    if (strcmp(o->device, "any") == 0) pcap_set_datalink(d->pcap, DLT_LINUX_SLL2); /* it names the interface */
    const int link = pcap_datalink(d->pcap);
    live->link_type = link == DLT_RAW ? FT_LINK_RAW : (uint16_t)link;
    FT_TRY(ft_program_install(d->pcap, o->filter, &live->ports, o->snap_bytes == 0, err));

    char cause[PCAP_ERRBUF_SIZE];
    const bool is_interface = if_nametoindex(o->device) != 0 || strcmp(o->device, "any") == 0;
    d->blocks = !is_interface || pcap_setnonblock(d->pcap, 1, cause) != 0;
    if (pcap_get_selectable_fd(d->pcap) < 0)
        return ft_fail(err, FT_ERR_IO, "cannot capture on %.64s: there is no way to wait for its packets", o->device);
    live->status.drops_known = is_interface; /* libpcap's RDMA sniffer always says 0 */
    d->counted_steady_ns = ft_steady_ns();
    d->end_steady_ns = o->duration_s > 0 ? d->counted_steady_ns + ft_ns_of(o->duration_s) : INT64_MAX;
    d->cut_off_ns = INT64_MAX;
    ft_device_clock_check(&d->clock);
    live->now_ns = ft_device_clock_at(&d->clock, d->counted_steady_ns);
    return FT_OK;
}

void ft_device_free(ft_device *d) {
    if (!d) return;
    if (d->pcap) pcap_close(d->pcap);
    free(d->bytes);
    free(d);
}

/* libpcap's counts have 32 bits, so they are read often enough not to wrap. The interface's count restarts when the
 * interface does. */
void ft_device_count_drops(ft_live *live) {
    ft_device *d = live->device;
    struct pcap_stat now;
    d->counted_steady_ns = ft_steady_ns();
    if (!live->status.drops_known || pcap_stats(d->pcap, &now) != 0) return;
    const unsigned by_interface = now.ps_ifdrop - d->counted.ps_ifdrop;
    live->status.dropped += now.ps_drop - d->counted.ps_drop;
    if (by_interface <= INT32_MAX) live->status.interface_dropped += by_interface;
    d->counted = now;
}

static void take(u_char *device, const struct pcap_pkthdr *header, const u_char *bytes) {
    ft_device *d = (ft_device *)(void *)device;
    ft_live *live = d->live;
    const int64_t time_ns = ft_device_clock_time(
        &d->clock, header->ts.tv_sec * FT_NS_PER_S + header->ts.tv_usec * (live->status.nanoseconds ? 1 : 1000));
    if (time_ns > d->cut_off_ns) live->ended = true;
    if (time_ns > d->cut_off_ns || d->count == FT_BATCH) return;
    const uint32_t captured = header->caplen < live->snap_bytes ? header->caplen : live->snap_bytes;
    memcpy(d->bytes + d->used, bytes, captured);
    d->batch[d->count++] = (ft_record){d->bytes + d->used, time_ns, captured, header->len, live->link_type, 0, 0};
    d->used += captured;
}

static void begin_to_stop(ft_device *d, int64_t steady_ns, int64_t late_ns) {
    if (d->stopped_steady_ns) return;
    d->stopped_steady_ns = d->last_packet_steady_ns = steady_ns;
    const int64_t doubt_ns =
        d->live->status.hardware_timestamps ? FT_NS_PER_S : 0; /* its present time is a lower bound */
    d->cut_off_ns = ft_device_clock_at(&d->clock, steady_ns) + doubt_ns - late_ns;
}

/* An interface that merely goes down is waited for; libpcap fails only once it is gone. The ring may still hold packets
 * then. */
static void note_failure(ft_live *live) {
    ft_device *d = live->device;
    if (live->damage.code != FT_OK) return;
    const char *name = live->options.device;
    if (live->status.drops_known && strcmp(name, "any") != 0 && if_nametoindex(name) == 0)
        ft_describe(&live->damage, FT_ERR_IO, "the interface %.64s has disappeared", name);
    else
        ft_describe(&live->damage, FT_ERR_IO, "cannot read %.64s any further: %s", name, pcap_geterr(d->pcap));
    begin_to_stop(d, ft_steady_ns(), 0);
    live->ended = d->blocks;
}

static void read_ring(ft_live *live, size_t most) {
    ft_device *d = live->device;
    struct pollfd ready = {.fd = pcap_get_selectable_fd(d->pcap), .events = POLLIN};
    if (!d->has_more && poll(&ready, 1, FT_LIVE_WAIT_MS) <= 0 && d->blocks) return;
    ft_device_clock_check(&d->clock);
    const int result = pcap_dispatch(d->pcap, (int)most, take, (u_char *)d);
    d->has_more = d->blocks ? result == (int)most : result > 0;
    if (result < 0) note_failure(live);
}

size_t ft_device_next(ft_live *live, ft_record *batch, size_t most) {
    ft_device *d = live->device;
    const int64_t steady_ns = ft_steady_ns();
    if (steady_ns - d->counted_steady_ns > FT_NS_PER_S) ft_device_count_drops(live);
    if (live->stop) begin_to_stop(d, steady_ns, 0);
    if (steady_ns >= d->end_steady_ns) begin_to_stop(d, steady_ns, steady_ns - d->end_steady_ns);
    d->batch = batch;
    d->count = d->used = 0;
    read_ring(live, most);

    const int64_t quiet_until_ns = ft_device_clock_at(&d->clock, steady_ns) - SETTLE_NS;
    if (d->count) live->now_ns = batch[d->count - 1].time_ns;
    if (d->count) ft_device_clock_follow(&d->clock);
    if (!d->count && quiet_until_ns > live->now_ns) live->now_ns = quiet_until_ns;
    if (!d->stopped_steady_ns) return d->count;
    if (d->count) d->last_packet_steady_ns = steady_ns;
    live->ended |= steady_ns - d->last_packet_steady_ns > SETTLE_NS || steady_ns - d->stopped_steady_ns > MAX_DRAIN_NS;
    return d->count;
}
