#include "services/capture/format.h"

#include "base/clock.h"
#include "services/capture/strip.h"

#include <string.h>

enum { PCAP_PACKET_BYTES = 16, PCAPNG_PACKET_BYTES = 28 };
enum { INTERFACE_BLOCK = 1, STATISTICS_BLOCK = 5, PACKET_BLOCK = 6, SECTION_BLOCK = 0x0A0D0D0A };

static uint8_t *put_words(uint8_t *at, const uint32_t *words, size_t bytes) { return mempcpy(at, words, bytes); }
#define PUT(at, ...) put_words(at, (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}))

static uint8_t *put_halves(uint8_t *at, uint16_t first, uint16_t second) {
    const uint16_t both[] = {first, second};
    return mempcpy(at, both, sizeof both);
}

static uint8_t *pad(uint8_t *end, size_t count) {
    memset(end, 0, 4);
    return end + (-count & 3);
}

static uint8_t *put_option(uint8_t *at, uint16_t code, const void *value, size_t count) {
    return pad(mempcpy(put_halves(at, code, (uint16_t)count), value, count), count);
}

/* A block has its length after its type, and again at its end. */
static uint8_t *close_block(uint8_t *block, uint32_t type, uint8_t *end) {
    const uint32_t length = (uint32_t)(end - block) + 4;
    PUT(block, type, length);
    return PUT(end, length);
}

size_t ft_format_head(const ft_file_format *f, uint8_t *out) {
    enum { NAME = 2, APPLICATION = 4, RESOLUTION = 9, MAX_NAME = 64 };
    if (!f->pcapng)
        return (size_t)(PUT(put_halves(PUT(out, 0xA1B23C4D), 2, 4), 0, 0, f->snap_bytes, f->link_type) - out);
    uint8_t *at = PUT(put_halves(PUT(out + 8, 0x1A2B3C4D), 1, 0), UINT32_MAX, UINT32_MAX);
    at = put_option(at, APPLICATION, "fabtap " FT_VERSION, strlen("fabtap " FT_VERSION));
    uint8_t *interface = close_block(out, SECTION_BLOCK, PUT(at, 0));
    at = PUT(put_halves(interface + 8, f->link_type, 0), f->snap_bytes);
    at = put_option(at, NAME, f->device, strnlen(f->device, MAX_NAME));
    at = put_option(at, RESOLUTION, &(uint8_t){9}, 1);
    return (size_t)(close_block(interface, INTERFACE_BLOCK, PUT(at, 0)) - out);
}

size_t ft_format_packet(const ft_file_format *f, const ft_record *record, bool keep_payload, uint8_t *out) {
    uint8_t *frame = out + (f->pcapng ? PCAPNG_PACKET_BYTES : PCAP_PACKET_BYTES);
    uint32_t kept = record->captured_bytes;
    if (keep_payload)
        memcpy(frame, record->bytes, kept);
    else
        kept = ft_strip(f->ports, record, frame);
    const uint64_t ns = (uint64_t)record->time_ns;
    if (!f->pcapng) {
        PUT(out, (uint32_t)(ns / FT_NS_PER_S), (uint32_t)(ns % FT_NS_PER_S), kept, record->wire_bytes);
        return PCAP_PACKET_BYTES + kept;
    }
    PUT(out + 8, 0, (uint32_t)(ns >> 32), (uint32_t)ns, kept, record->wire_bytes);
    return (size_t)(close_block(out, PACKET_BLOCK, pad(frame + kept, kept)) - out);
}

size_t ft_format_tail(const ft_file_format *f, int64_t time_ns, ft_drops drops, uint8_t *out) {
    enum { BY_INTERFACE = 5, BY_KERNEL = 7 };
    if (!f->pcapng || !drops.known) return 0;
    uint8_t *at = PUT(out + 8, 0, (uint32_t)(time_ns >> 32), (uint32_t)time_ns);
    at = put_option(at, BY_INTERFACE, &drops.by_interface, sizeof drops.by_interface);
    at = put_option(at, BY_KERNEL, &drops.by_kernel, sizeof drops.by_kernel);
    return (size_t)(close_block(out, STATISTICS_BLOCK, PUT(at, 0)) - out);
}

size_t ft_format_length(const ft_file_format *f, const uint8_t *packet) {
    uint32_t length;
    memcpy(&length, packet + (f->pcapng ? 4 : 8), sizeof length);
    return f->pcapng ? length : PCAP_PACKET_BYTES + length;
}
