/* Makes a large capture from copies of a small real one of Ethernet and IPv4, so that it keeps real gaps and bursts.
 *
 *   tile CAPTURE PACKETS together|in-turn COPIES pcap|pcapng-vlan-ipv6 > OUT
 *
 * It copies the first PACKETS. Together, each copy has hosts, a start and a pace of its own. In turn, each takes up the
 * times and sequence numbers where the last left off. Checksums are not mended. */
#include "base/cursor.h"
#include "base/map.h"
#include "base/random.h"
#include "input/decode/packet.h"
#include "input/pcap/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_FRAME = 256, ETHERNET_BYTES = 14, IPV4_BYTES = 20, TRANSPORT_AT = ETHERNET_BYTES + IPV4_BYTES };

/* The numbers that one field of one flow runs through. */
typedef struct {
    uint32_t first, span;
} series;

typedef struct {
    int64_t time_ns;
    uint32_t captured_bytes, wire_bytes;
    struct {
        const series *series; /* or NULL */
        size_t at, bytes;
    } numbers[2];
    uint8_t bytes[LONGEST_FRAME];
} frame;

typedef struct {
    frame *frames;
    size_t count;
    series *series;
    ft_map series_by_field;
} original;

typedef struct {
    int64_t time_ns;
    uint32_t copy, frame;
} appearance;

static _Noreturn void give_up(const char *why) {
    fprintf(stderr, "tile: %s\n", why);
    exit(1);
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) give_up("out of memory");
    return memory;
}

static uint32_t get_number(const uint8_t *at, size_t bytes) {
    return ft_be32(at + bytes - 4) & ~0U >> (32 - 8 * bytes);
}

static void set_number(uint8_t *at, size_t bytes, uint32_t number) {
    for (; bytes > 0; number >>= 8) at[--bytes] = (uint8_t)number;
}

/* The packet uses up `length` numbers from the one at `at`. Acknowledgements are a series of their own. */
static void follow(original *o, const ft_packet *p, bool acknowledges, size_t at, size_t bytes, uint32_t length) {
    frame *f = &o->frames[o->count];
    const uint64_t hosts = ft_pair_key(ft_be32(p->key.src), ft_be32(p->key.dst));
    const uint32_t fresh = (uint32_t)o->series_by_field.count, number = get_number(f->bytes + at, bytes);
    const uint32_t index =
        ft_map_intern(&o->series_by_field, ft_mix(hosts) + ft_pair_key(acknowledges, p->key.channel), fresh);
    if (index == FT_NONE) give_up("out of memory");
    series *s = &o->series[index];
    if (index == fresh) s->first = number;
    const int32_t reach = (int32_t)((number + length - s->first) << (32 - 8 * bytes)) >> (32 - 8 * bytes);
    if (reach > (int32_t)s->span) s->span = (uint32_t)reach;
    f->numbers[acknowledges].series = s;
    f->numbers[acknowledges].at = at;
    f->numbers[acknowledges].bytes = bytes;
}

static void keep(original *o, const ft_record *record) {
    ft_packet p;
    ft_decode(record, &p);
    if (p.fate != FT_FATE_FLOW || p.ip != record->bytes + ETHERNET_BYTES || p.ip[0] != 0x45) return;
    frame *f = &o->frames[o->count];
    *f =
        (frame){.time_ns = record->time_ns, .captured_bytes = record->captured_bytes, .wire_bytes = record->wire_bytes};
    if (f->captured_bytes > LONGEST_FRAME) f->captured_bytes = LONGEST_FRAME;
    memcpy(f->bytes, record->bytes, f->captured_bytes);
    if (p.key.protocol == FT_PROTOCOL_ROCE2) follow(o, &p, p.rdma_op >= FT_RDMA_ACK, TRANSPORT_AT + 17, 3, 1);
    if (p.key.protocol == FT_PROTOCOL_TCP) follow(o, &p, false, TRANSPORT_AT + 4, 4, p.payload_bytes);
    if (p.tcp_flags & FT_TCP_ACK) follow(o, &p, true, TRANSPORT_AT + 8, 4, 0);
    o->count++;
}

static original read_original(const char *path, size_t most) {
    original o = {.frames = allocate(most, sizeof(frame)), .series = allocate(2 * most, sizeof(series))};
    ft_stream stream;
    ft_reader reader;
    ft_error err;
    if (ft_stream_open(&stream, path, &err) != FT_OK) give_up(err.message);
    if (!ft_reader_open(&reader, &stream)) give_up("the input is not a capture");
    ft_record batch[FT_BATCH];
    for (size_t count; (count = ft_reader_next(&reader, batch));)
        for (size_t i = 0; i < count && o.count < most; i++) keep(&o, &batch[i]);
    ft_reader_close(&reader);
    ft_stream_close(&stream);
    if (o.count == 0) give_up("the input holds no IPv4 over Ethernet");
    return o;
}

static int by_time(const void *left, const void *right) {
    const appearance *a = left, *b = right;
    if (a->time_ns != b->time_ns) return a->time_ns < b->time_ns ? -1 : 1;
    return a->copy != b->copy ? (a->copy < b->copy ? -1 : 1) : (a->frame > b->frame) - (a->frame < b->frame);
}

/* Two copies with nearly the same start and pace would be in lock, as the rails of one job are. Multiples of the golden
 * ratio give copies of similar pace starts that lie far apart. */
static const double GOLDEN_RATIO = 1.618033988749895;

static appearance *arrange(const original *o, uint32_t copies, bool together) {
    appearance *all = allocate(copies * o->count, sizeof *all), *next = all;
    const int64_t origin_ns = o->frames[0].time_ns;
    const double length_ns = (double)(o->frames[o->count - 1].time_ns - origin_ns);
    for (uint32_t copy = 0; copy < copies; copy++) {
        const double start_ns = length_ns * (together ? 0.1 * fmod(copy * GOLDEN_RATIO, 1) : 1.001 * copy);
        const double pace = together ? 0.9 + 0.2 * copy / copies : 1;
        for (uint32_t i = 0; i < o->count; i++) {
            const double time_ns = start_ns + pace * (double)(o->frames[i].time_ns - origin_ns);
            *next++ = (appearance){origin_ns + (int64_t)time_ns, copy, i};
        }
    }
    if (together) qsort(all, copies * o->count, sizeof *all, by_time);
    return all;
}

static void move_hosts(frame *f, uint32_t copy) {
    for (uint8_t *address = f->bytes + ETHERNET_BYTES + 12; address < f->bytes + TRANSPORT_AT; address += 4)
        set_number(address + 1, 2, get_number(address + 1, 2) + copy);
}

static void move_numbers(frame *f, uint32_t copy) {
    for (size_t i = 0; i < FT_COUNT(f->numbers); i++) {
        if (!f->numbers[i].series) continue;
        uint8_t *at = f->bytes + f->numbers[i].at;
        set_number(at, f->numbers[i].bytes, get_number(at, f->numbers[i].bytes) + copy * f->numbers[i].series->span);
    }
}

static void put(const void *bytes, size_t count) {
    if (fwrite(bytes, 1, count, stdout) != count) give_up("cannot write");
}

#define PUT_WORDS(...) put((uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static void put_record(const frame *f) {
    PUT_WORDS((uint32_t)(f->time_ns / FT_NS_PER_S), (uint32_t)(f->time_ns % FT_NS_PER_S), f->captured_bytes,
              f->wire_bytes);
    put(f->bytes, f->captured_bytes);
}

/* In microseconds, pcapng's default. */
static void put_tagged_ipv6_block(const frame *f) {
    enum { IPV6_AT = ETHERNET_BYTES + 4, GROWTH = 4 + 40 - IPV4_BYTES };
    const uint8_t *ipv4 = f->bytes + ETHERNET_BYTES;
    uint8_t bytes[LONGEST_FRAME + GROWTH] = {[12] = 0x81, 0, 0x60, 100, 0x86, 0xDD, 0x60}, *ipv6 = bytes + IPV6_AT;
    memcpy(bytes, f->bytes, 12);
    set_number(ipv6 + 4, 2, ft_be16(ipv4 + 2) ? ft_be16(ipv4 + 2) - IPV4_BYTES : 0);
    ipv6[6] = ipv4[9];
    ipv6[7] = ipv4[8];
    ipv6[8] = ipv6[24] = 0xFD;
    memcpy(ipv6 + 20, ipv4 + 12, 4);
    memcpy(ipv6 + 36, ipv4 + 16, 4);
    memcpy(ipv6 + 40, f->bytes + TRANSPORT_AT, f->captured_bytes - TRANSPORT_AT);
    const uint32_t captured = f->captured_bytes + GROWTH, padded = (captured + 3) / 4 * 4;
    const uint64_t time_us = (uint64_t)f->time_ns / 1000;
    PUT_WORDS(6, 32 + padded, 0, (uint32_t)(time_us >> 32), (uint32_t)time_us, captured, f->wire_bytes + GROWTH);
    put(bytes, padded);
    PUT_WORDS(32 + padded);
}

int main(int argc, char **argv) {
    if (argc != 6) give_up("usage: tile CAPTURE PACKETS together|in-turn COPIES pcap|pcapng-vlan-ipv6");
    original o = read_original(argv[1], strtoul(argv[2], NULL, 10));
    const bool together = strcmp(argv[3], "together") == 0, plain = strcmp(argv[5], "pcap") == 0;
    const uint32_t copies = (uint32_t)strtoul(argv[4], NULL, 10);
    appearance *all = arrange(&o, copies, together);
    if (plain)
        PUT_WORDS(0xA1B23C4D, 0x00040002, 0, 0, 262144, FT_LINK_ETHERNET);
    else
        PUT_WORDS(0x0A0D0D0A, 28, 0x1A2B3C4D, 1, ~0U, ~0U, 28, /* an interface: */ 1, 20, FT_LINK_ETHERNET, 262144, 20);
    for (const appearance *a = all; a < all + copies * o.count; a++) {
        frame f = o.frames[a->frame];
        f.time_ns = a->time_ns;
        (together ? move_hosts : move_numbers)(&f, a->copy);
        (plain ? put_record : put_tagged_ipv6_block)(&f);
    }
    free(all);
    free(o.frames);
    free(o.series);
    ft_map_clear(&o.series_by_field);
    return fflush(stdout) != 0;
}
