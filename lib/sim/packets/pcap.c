#include "sim/packets/pcap.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/writer.h"
#include "sim/packets/frame.h"
#include "sim/schedule/event_queue.h"
#include "trace/origin.h"

#include <fabtap/pcap.h>

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { LINKTYPE_ETHERNET = 1, LINKTYPE_ERF = 197, ERF_INFINIBAND = 21, ERF_BYTES = 16 };
enum { ROW_FRAME_BYTES = 1514, ROW_IPV4_HEADER_BYTES = 66, ROW_IPV6_HEADER_BYTES = 86 };
static const uint32_t NANOSECOND_MAGIC = 0xA1B23C4D, VERSION_2_4 = 4 << 16 | 2;

typedef struct {
    ft_wire_train train;
    uint32_t written; /* packets; or, while the slot is free, the next free slot */
    uint32_t connection;
} open_train;

struct ft_pcap_writer {
    const ft_trace *names;
    ft_endpoint *hosts;
    ft_connection *connections;
    open_train *open;
    size_t host_count, host_capacity, connection_capacity, open_count, open_capacity;
    ft_map connections_by_flow;
    uint32_t free_slot, serial;
    ft_event_queue next_packets; /* an item is a train's serial number, which breaks ties, and then its slot */
    ft_writer out;
};

static void put_words(ft_writer *out, uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) words[i] = htole32(words[i]);
    ft_put_bytes(out, words, count * sizeof *words);
}

ft_status ft_pcap_begin(const ft_trace *hosts, bool infiniband, const ft_sink *sink, ft_pcap_writer **writer,
                        ft_error *err) {
    ft_pcap_writer *w = *writer = calloc(1, sizeof *w);
    if (!w) return ft_out_of_memory(err);
    w->names = hosts;
    w->free_slot = FT_NONE;
    w->out.sink = sink;
    const uint32_t snap_bytes = ft_origin_snap_bytes(ft_trace_totals(hosts)->origin, FT_FRAME_CAPACITY);
    uint32_t header[] = {
        NANOSECOND_MAGIC, VERSION_2_4, 0, 0, snap_bytes, infiniband ? LINKTYPE_ERF : LINKTYPE_ETHERNET};
    put_words(&w->out, header, FT_COUNT(header));
    return FT_OK;
}

void ft_pcap_writer_free(ft_pcap_writer *w) {
    if (!w) return;
    free(w->hosts);
    free(w->connections);
    free(w->open);
    ft_map_clear(&w->connections_by_flow);
    ft_event_queue_clear(&w->next_packets);
    free(w);
}

static int64_t packet_time_ns(const ft_transfer *t, uint32_t index) {
    if (index == 0) return t->start_ns;
    uint64_t span = (uint64_t)(t->end_ns - t->start_ns), gaps = t->packets - 1;
    return t->start_ns + (int64_t)(span / gaps * index + span % gaps * index / gaps);
}

static uint32_t wrapper_bytes(ft_carrier carrier) { return carrier == FT_CARRIER_INFINIBAND ? ERF_BYTES : 0; }

/* InfiniBand packets come in ERF records, as ibdump writes them. */
static void put_record(ft_writer *out, const ft_frame *frame, int64_t time_ns, ft_carrier carrier) {
    enum { VARYING_LENGTH = 0x04 };
    uint32_t seconds = (uint32_t)(time_ns / FT_NS_PER_S), nanoseconds = (uint32_t)(time_ns % FT_NS_PER_S),
             extra = wrapper_bytes(carrier);
    uint32_t record[] = {seconds, nanoseconds, frame->captured_bytes + extra, frame->wire_bytes + extra};
    put_words(out, record, FT_COUNT(record));
    if (extra) {
        uint32_t erf[] = {(uint32_t)ft_divide_up((uint64_t)nanoseconds << 32, FT_NS_PER_S), seconds,
                          ERF_INFINIBAND | VARYING_LENGTH << 8 | __builtin_bswap32(frame->captured_bytes + extra),
                          __builtin_bswap32(frame->wire_bytes)};
        put_words(out, erf, FT_COUNT(erf));
    }
    ft_put_bytes(out, frame->bytes, frame->captured_bytes);
}

static ft_status write_until(ft_pcap_writer *w, int64_t until_ns, ft_error *err) {
    while (w->next_packets.count && w->next_packets.heap->time_ns <= until_ns && !w->out.failure) {
        ft_queued_event due = ft_event_queue_pop(&w->next_packets);
        open_train *o = &w->open[(uint32_t)due.item];
        ft_frame frame;
        ft_frame_build(&frame, &o->train, o->written++, due.time_ns, w->hosts, &w->connections[o->connection]);
        put_record(&w->out, &frame, due.time_ns, o->train.message.carrier);
        if (o->written == o->train.transfer.packets) {
            o->written = w->free_slot;
            w->free_slot = (uint32_t)due.item;
        } else if (!ft_event_queue_push(&w->next_packets, packet_time_ns(&o->train.transfer, o->written), due.item)) {
            return ft_out_of_memory(err);
        }
    }
    return w->out.failure ? ft_writer_finish(&w->out, err) : FT_OK;
}

static bool learn_hosts(ft_pcap_writer *w) {
    uint32_t count = ft_trace_host_count(w->names);
    if (!FT_RESERVE(w->hosts, w->host_capacity, count)) return false;
    for (uint32_t host = (uint32_t)w->host_count; host < count; host++)
        w->hosts[w->host_count++] =
            ft_endpoint_of(ft_trace_host_name(w->names, host), host, ft_trace_totals(w->names)->origin);
    return true;
}

static uint32_t find_connection(ft_pcap_writer *w, uint32_t flow) {
    uint32_t fresh = (uint32_t)w->connections_by_flow.count;
    if (!FT_RESERVE(w->connections, w->connection_capacity, fresh + 1)) return FT_NONE;
    w->connections[fresh] = (ft_connection){0};
    return ft_map_intern(&w->connections_by_flow, flow / 2, fresh);
}

ft_status ft_pcap_put(ft_pcap_writer *w, const ft_wire_train *train, ft_error *err) {
    if (train->transfer.end_ns / FT_NS_PER_S > UINT32_MAX)
        return ft_fail(err, FT_ERR_LIMIT, "a pcap holds no time after the year 2106");
    FT_TRY(write_until(w, train->transfer.start_ns, err));
    uint32_t connection = find_connection(w, train->transfer.flow), slot = w->free_slot;
    if (connection == FT_NONE || !learn_hosts(w) || !FT_RESERVE(w->open, w->open_capacity, w->open_count + 1))
        return ft_out_of_memory(err);
    if (slot == FT_NONE)
        slot = (uint32_t)w->open_count++;
    else
        w->free_slot = w->open[slot].written;
    w->open[slot] = (open_train){*train, 0, connection};
    return ft_event_queue_push(&w->next_packets, train->transfer.start_ns, ft_pair_key(w->serial++, slot))
               ? FT_OK
               : ft_out_of_memory(err);
}

ft_status ft_pcap_end(ft_pcap_writer *w, ft_error *err) {
    FT_TRY(write_until(w, INT64_MAX, err));
    return ft_writer_finish(&w->out, err);
}

static uint64_t record_bytes(ft_wire_train train, uint32_t index) {
    ft_frame frame;
    train.transfer.src = train.transfer.dst = 0;
    ft_frame_build(&frame, &train, index, 0, &(ft_endpoint){0}, &(ft_connection){0});
    return FT_PCAP_RECORD_BYTES + wrapper_bytes(train.message.carrier) + frame.captured_bytes;
}

/* Only the first and the last packet can have other headers than the rest. */
uint64_t ft_pcap_train_bytes(const ft_wire_train *train) {
    uint32_t packets = train->transfer.packets;
    return record_bytes(*train, 0) + (packets > 1 ? record_bytes(*train, packets - 1) : 0) +
           (packets > 2 ? record_bytes(*train, 1) * (packets - 2) : 0);
}

/* A trace does not say which flows belong together, so each is a connection of its own. */
static ft_status put_transfer(ft_pcap_writer *w, ft_transfer t, ft_error *err) {
    if (t.packets == 0) {
        if (!learn_hosts(w)) return ft_out_of_memory(err);
        bool ipv6 = w->hosts[t.src].has_ipv6 || w->hosts[t.dst].has_ipv6;
        uint64_t header_bytes = ipv6 ? ROW_IPV6_HEADER_BYTES : ROW_IPV4_HEADER_BYTES,
                 each = ROW_FRAME_BYTES - header_bytes;
        uint64_t packets = ft_divide_up(t.payload_bytes, each);
        if (packets > UINT32_MAX)
            return ft_fail(err, FT_ERR_LIMIT, "a row of the table is too large to write as packets");
        t.packets = (uint32_t)packets;
        t.full_packets = (uint32_t)(t.payload_bytes / each);
        t.largest_packet = ROW_FRAME_BYTES;
        t.wire_bytes = t.payload_bytes + packets * header_bytes;
    }
    t.flow *= 2;
    return t.packets ? ft_pcap_put(
                           w, &(ft_wire_train){t, .message = {.carrier = FT_CARRIER_TCP, .kind = FT_TRAIN_REPLAY}}, err)
                     : FT_OK;
}

uint64_t ft_pcap_least_bytes(const ft_trace *trace) {
    enum { ESP_OVER_IPV4_BYTES = 14 + 20 + 8 };
    const ft_transfer *all = ft_trace_transfers(trace);
    double packets = 0;
    for (size_t i = 0; i < ft_trace_count(trace); i++)
        packets += all[i].packets ? all[i].packets : (double)all[i].payload_bytes / ROW_FRAME_BYTES;
    double bytes = FT_PCAP_HEADER_BYTES + packets * (FT_PCAP_RECORD_BYTES + ESP_OVER_IPV4_BYTES);
    return bytes < 0x1p63 ? (uint64_t)bytes : UINT64_MAX;
}

ft_status ft_pcap_write(const ft_trace *trace, const ft_sink *sink, ft_error *err) {
    if (!ft_trace_is_finished(trace))
        return ft_fail(err, FT_ERR_ARGUMENT, "call ft_trace_finish() before writing a trace");
    ft_pcap_writer *writer;
    ft_status status = ft_pcap_begin(trace, false, sink, &writer, err);
    for (size_t i = 0; i < ft_trace_count(trace) && status == FT_OK; i++)
        status = put_transfer(writer, ft_trace_transfers(trace)[i], err);
    if (status == FT_OK) status = ft_pcap_end(writer, err);
    ft_pcap_writer_free(writer);
    return status;
}
