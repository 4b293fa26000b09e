/* The pcapng file format (draft-ietf-opsawg-pcapng). */
#include "input/pcap/reader.h"

#include "base/array.h"

enum { SECTION = 0x0A0D0D0A, INTERFACE = 1, OLD_PACKET = 2, SIMPLE_PACKET = 3, STATISTICS = 5, ENHANCED_PACKET = 6 };
enum { IF_TSRESOL = 9, IF_TSOFFSET = 14, ISB_IFDROP = 5, ISB_OSDROP = 7 };
enum { BYTE_ORDER_MAGIC = 0x1A2B3C4D, FRAMING_BYTES = 12 /* type, and the length at each end */ };

typedef struct {
    const uint8_t *at;
    size_t size;
} span;

/* Block parsers give NULL, or what is wrong with the block. */
static const char TOO_SHORT[] = "a block is shorter than its contents";
static const char NO_INTERFACE[] = "a block names an interface that was not described";

static uint64_t file_u64(const ft_reader *r, const uint8_t *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return r->swapped ? __builtin_bswap64(value) : value;
}

/* The value of an option of this code and size among those that start at `offset`, or NULL. */
static const uint8_t *find_option(const ft_reader *r, span body, size_t offset, uint16_t code, size_t size) {
    while (offset + 4 <= body.size) {
        size_t found = ft_file_u16(r, body.at + offset), length = ft_file_u16(r, body.at + offset + 2);
        offset += 4;
        if (found == 0 || offset + length > body.size) break;
        if (found == code && length == size) return body.at + offset;
        offset += (length + 3) / 4 * 4;
    }
    return NULL;
}

/* 0 if it does not fit 64 bits. */
static uint64_t ticks_per_second(uint8_t resolution) {
    uint64_t ticks = 1, base = resolution & 0x80 ? 2 : 10;
    for (int i = 0; i < (resolution & 0x7F); i++)
        if (__builtin_mul_overflow(ticks, base, &ticks)) return 0;
    return ticks;
}

static const char *add_interface(ft_reader *r, span body) {
    if (body.size < 8) return TOO_SHORT;
    if (r->interface_count == FT_MAX_INTERFACES) return "a section has more than 65,536 interfaces";
    const uint8_t *resolution = find_option(r, body, 8, IF_TSRESOL, 1),
                  *offset = find_option(r, body, 8, IF_TSOFFSET, 8);
    ft_interface interface = {.link_type = ft_file_u16(r, body.at),
                              .snap_bytes = ft_file_u32(r, body.at + 4),
                              .ticks_per_s = ticks_per_second(resolution ? *resolution : 6),
                              .offset_s = offset ? (int64_t)file_u64(r, offset) : 0};
    if (interface.ticks_per_s == 0) return "an interface has an impossible time resolution";
    if (FT_NS_PER_S % interface.ticks_per_s == 0 && interface.offset_s == 0) {
        interface.tick_ns = FT_NS_PER_S / (int64_t)interface.ticks_per_s;
        interface.plain_ticks = FT_LATEST_S * interface.ticks_per_s;
    }
    if (!FT_RESERVE(r->interfaces, r->interface_capacity, r->interface_count + 1)) {
        ft_describe(&r->stream->failure, FT_ERR_MEMORY, "out of memory");
        return "out of memory";
    }
    r->interfaces[r->interface_count++] = interface;
    return NULL;
}

/* The counts are running totals, so a later block replaces an earlier one. */
static const char *note_drops(ft_reader *r, span body) {
    if (body.size < 12) return TOO_SHORT;
    if (ft_file_u32(r, body.at) >= r->interface_count) return NO_INTERFACE;
    ft_interface *interface = &r->interfaces[ft_file_u32(r, body.at)];
    const uint8_t *by_nic = find_option(r, body, 12, ISB_IFDROP, 8), *by_os = find_option(r, body, 12, ISB_OSDROP, 8);
    if (!by_nic && !by_os) return NULL;
    uint64_t dropped = (by_nic ? file_u64(r, by_nic) : 0) + (by_os ? file_u64(r, by_os) : 0);
    r->dropped += dropped - interface->dropped;
    r->dropped_known = true;
    interface->dropped = dropped;
    return NULL;
}

/* Clamped to the years that pcap can hold. */
static int64_t scale_ticks(const ft_interface *interface, uint64_t ticks) {
    const uint64_t rate = interface->ticks_per_s, billion = FT_NS_PER_S;
    int64_t seconds;
    if (__builtin_add_overflow(ticks / rate, interface->offset_s, &seconds) || seconds > FT_LATEST_S)
        return FT_LATEST_S * FT_NS_PER_S;
    if (seconds < 0) return 0;
    uint64_t rest = ticks % rate;
    bool fits = rate <= UINT64_MAX / billion;
    uint64_t ns = fits ? rest * billion / rate : (uint64_t)((long double)rest * billion / rate);
    return seconds * FT_NS_PER_S + (int64_t)ns;
}

static inline int64_t to_ns(const ft_interface *interface, uint64_t ticks) {
    return ticks < interface->plain_ticks ? (int64_t)ticks * interface->tick_ns : scale_ticks(interface, ticks);
}

static const char *parse_packet(const ft_reader *r, uint32_t type, span body, ft_record *out) {
    if (body.size < 20) return TOO_SHORT;
    uint32_t id = type == OLD_PACKET ? ft_file_u16(r, body.at) : ft_file_u32(r, body.at);
    uint32_t captured = ft_file_u32(r, body.at + 12);
    if (id >= r->interface_count) return NO_INTERFACE;
    if (captured > body.size - 20) return TOO_SHORT;
    const ft_interface *interface = &r->interfaces[id];
    int64_t time_ns = to_ns(interface, (uint64_t)ft_file_u32(r, body.at + 4) << 32 | ft_file_u32(r, body.at + 8));
    *out = (ft_record){body.at + 20, time_ns, captured, ft_file_u32(r, body.at + 16), interface->link_type, 0, id};
    return NULL;
}

/* A simple packet block has no time of its own. */
static const char *parse_simple_packet(const ft_reader *r, span body, int64_t time_ns, ft_record *out) {
    if (body.size < 4) return TOO_SHORT;
    if (r->interface_count == 0) return NO_INTERFACE;
    uint32_t wire = ft_file_u32(r, body.at), snap = r->interfaces[0].snap_bytes;
    uint32_t captured = snap && snap < wire ? snap : wire;
    if (captured > body.size - 4) return TOO_SHORT;
    *out = (ft_record){body.at + 4, time_ns, captured, wire, r->interfaces[0].link_type, 0, 0};
    return NULL;
}

static const char *parse_block(ft_reader *r, uint32_t type, span body, ft_record *batch, size_t *count) {
    const char *fault;
    switch (type) {
    case SECTION:
        r->interface_count = 0;
        return body.size >= 16 && ft_file_u16(r, body.at + 4) == 1 ? NULL : "a section is not of pcapng version 1";
    case INTERFACE: return add_interface(r, body);
    case STATISTICS: return note_drops(r, body);
    case SIMPLE_PACKET:
        fault = parse_simple_packet(r, body, *count ? batch[*count - 1].time_ns : r->last_ns, &batch[*count]);
        break;
    case OLD_PACKET:
    case ENHANCED_PACKET: fault = parse_packet(r, type, body, &batch[*count]); break;
    default: return NULL;
    }
    if (!fault) ++*count;
    return fault;
}

static const char *check_length(ft_reader *r, uint32_t type, uint32_t *length) {
    const uint8_t *at = r->stream->at;
    if (type == SECTION && ft_file_u32(r, at + 8) != BYTE_ORDER_MAGIC) r->swapped = !r->swapped;
    if (type == SECTION && ft_file_u32(r, at + 8) != BYTE_ORDER_MAGIC) return "a section has no byte-order mark";
    *length = ft_file_u32(r, at + 4);
    if (*length > FT_MAX_RECORD_BYTES) return "a block claims more than 16 MiB";
    return *length < FRAMING_BYTES || *length % 4 ? "a block has an impossible length" : NULL;
}

/* Takes a run of the usual blocks from the window: valid enhanced packet blocks in this machine's byte order. */
static size_t take_usual_packets(ft_reader *r, ft_record *batch) {
    struct {
        uint32_t type, length, interface, ticks_high, ticks_low, captured, wire;
    } head;
    const uint8_t *at = r->stream->at, *end = at + r->stream->left;
    ft_record *out = batch;
    for (uint32_t tail; out < batch + FT_BATCH && (size_t)(end - at) >= sizeof head; at += head.length) {
        memcpy(&head, at, sizeof head);
        if (head.type != ENHANCED_PACKET || head.length > (size_t)(end - at) || head.length % 4 ||
            head.length < sizeof head + head.captured + sizeof tail || head.interface >= r->interface_count)
            break;
        memcpy(&tail, at + head.length - sizeof tail, sizeof tail);
        if (tail != head.length) break;
        const ft_interface *interface = &r->interfaces[head.interface];
        const int64_t time_ns = to_ns(interface, (uint64_t)head.ticks_high << 32 | head.ticks_low);
        *out++ =
            (ft_record){at + sizeof head, time_ns, head.captured, head.wire, interface->link_type, 0, head.interface};
    }
    ft_stream_consume(r->stream, (size_t)(at - r->stream->at));
    return (size_t)(out - batch);
}

/* A faulty block ends the batch and stays in the window, to be reported once the records before it are counted. */
static size_t read_blocks(ft_reader *r, ft_record *batch) {
    ft_stream *s = r->stream;
    const char *fault = NULL;
    size_t count = r->swapped ? 0 : take_usual_packets(r, batch);
    while (!fault && count < FT_BATCH && ft_reader_has(r, FRAMING_BYTES, count)) {
        uint32_t type = ft_file_u32(r, s->at), length;
        fault = check_length(r, type, &length);
        if (fault || !ft_reader_has(r, length, count)) break;
        if (ft_file_u32(r, s->at + length - 4) != length)
            fault = "the lengths at the two ends of a block differ";
        else
            fault = parse_block(r, type, (span){s->at + 8, length - FRAMING_BYTES}, batch, &count);
        if (!fault) ft_stream_consume(s, length);
    }
    if (fault && count == 0) ft_reader_damaged(r, fault);
    return count;
}

bool ft_pcapng_open(ft_reader *r) {
    r->read = read_blocks;
    return ft_file_u32(r, r->stream->at) == SECTION;
}
