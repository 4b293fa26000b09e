/* The pcap file format (draft-ietf-opsawg-pcap). */
#include "input/pcap/reader.h"

#include "trace/origin.h"

enum { FILE_HEADER_BYTES = 24, AHEAD_BYTES = 1024 };

static const struct {
    uint32_t magic, ticks_per_s, header_bytes;
} DIALECTS[] = {
    {0xA1B2C3D4, 1000000, 16},
    {0xA1B23C4D, 1000000000, 16},
    {0xA1B2CD34, 1000000, 24}, /* Kuznetzov's, which some routers still write */
};

static bool recognise(ft_reader *r) {
    uint32_t magic;
    memcpy(&magic, r->stream->at, sizeof magic);
    for (size_t i = 0; i < FT_COUNT(DIALECTS); i++) {
        if (magic != DIALECTS[i].magic && __builtin_bswap32(magic) != DIALECTS[i].magic) continue;
        r->swapped = magic != DIALECTS[i].magic;
        r->pcap_tick_ns = FT_NS_PER_S / DIALECTS[i].ticks_per_s;
        r->pcap_header_bytes = DIALECTS[i].header_bytes;
        r->pcap_at_start = true;
        return true;
    }
    return false;
}

static bool read_file_header(ft_reader *r) {
    if (!ft_reader_has(r, FILE_HEADER_BYTES, 0)) return false;
    r->pcap_link_type = (uint16_t)ft_file_u32(r, r->stream->at + 20); /* the upper half describes the FCS */
    r->header_origin = ft_origin_of_snap_bytes(ft_file_u32(r, r->stream->at + 16));
    r->origin |= r->header_origin;
    r->pcap_at_start = false;
    ft_stream_consume(r->stream, FILE_HEADER_BYTES);
    return true;
}

static inline uint32_t word_at(const uint8_t *at, bool swapped) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return swapped ? __builtin_bswap32(value) : value;
}

/* The header of a second file, as `cat` leaves it, reads as a blank record. */
static inline bool is_sound(uint32_t captured, uint32_t wire) {
    return captured <= FT_MAX_RECORD_BYTES && captured | wire;
}

/* Takes the records that lie whole in the window, which holds at least one. */
static inline __attribute__((always_inline)) size_t take_records(ft_reader *r, ft_record *batch, bool swapped,
                                                                 size_t header_bytes) {
    const uint8_t *at = r->stream->at, *end = at + r->stream->left;
    const int64_t tick_ns = r->pcap_tick_ns;
    const uint16_t link_type = r->pcap_link_type;
    ft_record *out = batch;
    for (const uint8_t *last = end - header_bytes; out < batch + FT_BATCH && at <= last; out++) {
        const uint32_t captured = word_at(at + 8, swapped), wire = word_at(at + 12, swapped);
        if (captured > (size_t)(last - at) || !(captured | wire))
            break; /* a record that is too long never fits the window */
        __builtin_prefetch(at + AHEAD_BYTES);
        const int64_t time_ns = word_at(at, swapped) * FT_NS_PER_S + word_at(at + 4, swapped) * tick_ns;
        *out = (ft_record){at + header_bytes, time_ns, captured, wire, link_type, 0, 0};
        at = out->bytes + captured;
    }
    ft_stream_consume(r->stream, (size_t)(at - r->stream->at));
    return (size_t)(out - batch);
}

static size_t read_records(ft_reader *r, ft_record *batch) {
    if (!ft_reader_has(r, r->pcap_header_bytes, 0)) return 0;
    const uint32_t captured = ft_file_u32(r, r->stream->at + 8), wire = ft_file_u32(r, r->stream->at + 12);
    if (!is_sound(captured, wire)) {
        if (!recognise(r)) ft_reader_damaged(r, captured ? "a record claims more than 16 MiB" : "a record is blank");
        return 0;
    }
    if (!ft_reader_has(r, r->pcap_header_bytes + captured, 0)) return 0;
    const bool usual = !r->swapped && r->pcap_header_bytes == DIALECTS[0].header_bytes;
    return usual ? take_records(r, batch, false, DIALECTS[0].header_bytes)
                 : take_records(r, batch, r->swapped, r->pcap_header_bytes);
}

static size_t read_files(ft_reader *r, ft_record *batch) {
    size_t count;
    do {
        if (r->pcap_at_start && !read_file_header(r)) return 0;
        count = read_records(r, batch);
    } while (r->pcap_at_start);
    return count;
}

bool ft_pcap_open(ft_reader *r) {
    r->read = read_files;
    return recognise(r);
}
