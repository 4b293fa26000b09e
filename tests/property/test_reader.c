/* On seeded random files that libpcap accepts, the reader gives what libpcap gives. */
#include "support/memory_file.h"
#include "support/test.h"

#include "base/random.h"
#include "input/pcap/reader.h"

#include <pcap/pcap.h>

enum { SNAP_BYTES = 200000, SEEDS = 200 };

typedef struct {
    FILE *out;
    ft_random random;
    bool big_endian;
} maker;

static uint32_t below(maker *m, uint64_t bound) { return (uint32_t)ft_random_below(&m->random, bound); }

static void put(maker *m, uint64_t value, int width) {
    for (int i = 0; i < width; i++) fputc((int)(value >> 8 * (m->big_endian ? width - 1 - i : i) & 0xFF), m->out);
}

static void put_words(maker *m, const uint32_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) put(m, words[i], 4);
}
#define PUT_WORDS(m, ...) put_words(m, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

static void put_noise(maker *m, size_t count) {
    while (count--) fputc((int)below(m, 256), m->out);
}

/* A few are larger than the reader's window. */
static uint32_t pick_size(maker *m) { return 1 + below(m, below(m, 200) ? 300 : SNAP_BYTES); }

static void make_pcap(maker *m) {
    const bool nano = below(m, 2);
    put(m, nano ? 0xA1B23C4D : 0xA1B2C3D4, 4);
    put(m, 2, 2);
    put(m, 4, 2);
    PUT_WORDS(m, 0, 0, SNAP_BYTES, DLT_EN10MB);
    for (uint32_t left = below(m, 1000); left > 0; left--) {
        const uint32_t size = pick_size(m), second = 1700000000 + below(m, 1000);
        const uint32_t fraction = below(m, nano ? 1000000000 : 1000000), wire = size + below(m, 9000);
        PUT_WORDS(m, second, fraction, size, wire);
        put_noise(m, size);
    }
}

/* Gives its ticks a second. */
static uint64_t put_interface(maker *m) {
    const bool binary = below(m, 2);
    const uint32_t exponent = binary ? 1 + below(m, 30) : below(m, 10);
    PUT_WORDS(m, 1, 44);
    put(m, DLT_EN10MB, 2);
    put(m, 0, 2);
    put(m, SNAP_BYTES, 4);
    put(m, 9, 2);
    put(m, 1, 2);
    put(m, exponent | (binary ? 0x80 : 0), 1);
    put(m, 0, 3);
    put(m, 14, 2);
    put(m, 8, 2);
    put(m, below(m, 1000), 8);
    PUT_WORDS(m, 0, 44);
    return (uint64_t)pow(binary ? 2 : 10, exponent);
}

static void make_section(maker *m) {
    enum { INTERFACES = 3, ENHANCED_PACKET = 6, UNKNOWN_BLOCK = 0x0BAD };
    PUT_WORDS(m, 0x0A0D0D0A, 28, 0x1A2B3C4D);
    put(m, 1, 2);
    put(m, 0, 2);
    PUT_WORDS(m, UINT32_MAX, UINT32_MAX, 28);
    uint64_t rates[INTERFACES];
    for (int i = 0; i < INTERFACES; i++) rates[i] = put_interface(m);
    for (uint32_t left = below(m, 400); left > 0; left--) {
        const uint32_t size = pick_size(m), padded = (size + 3) / 4 * 4, id = below(m, INTERFACES);
        const uint32_t type = below(m, 20) ? ENHANCED_PACKET : UNKNOWN_BLOCK, wire = size + below(m, 9000);
        const uint64_t ticks = 1700000000 * rates[id] + ft_random_below(&m->random, 1000 * rates[id]);
        PUT_WORDS(m, type, 32 + padded, id, (uint32_t)(ticks >> 32), (uint32_t)ticks, size, wire);
        put_noise(m, padded);
        put(m, 32 + padded, 4);
    }
}

static void make_pcapng(maker *m) {
    for (uint32_t left = 1 + below(m, 3); left > 0; left--) make_section(m);
}

static uint64_t compare_readers(const char *path) {
    char message[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, message);
    assert_non_null(pcap);
    ft_stream stream;
    ft_reader reader;
    assert_ok(ft_stream_open(&stream, path, NULL));
    assert_true(ft_reader_open(&reader, &stream));
    ft_record batch[FT_BATCH];
    struct pcap_pkthdr *header;
    const uint8_t *bytes;
    for (size_t count; (count = ft_reader_next(&reader, batch));)
        for (const ft_record *r = batch; r < batch + count; r++) {
            assert_int_equal(pcap_next_ex(pcap, &header, &bytes), 1);
            assert_int_equal(r->time_ns, header->ts.tv_sec * FT_NS_PER_S + header->ts.tv_usec);
            assert_int_equal(r->wire_bytes, header->len);
            assert_int_equal(r->captured_bytes, header->caplen);
            assert_memory_equal(r->bytes, bytes, header->caplen);
        }
    assert_int_equal(pcap_next_ex(pcap, &header, &bytes), PCAP_ERROR_BREAK);
    assert_ok(stream.failure.code);
    const uint64_t records = reader.records;
    ft_reader_close(&reader);
    ft_stream_close(&stream);
    pcap_close(pcap);
    return records;
}

static void check_seeds(void (*make)(maker *)) {
    uint64_t records = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        char *bytes;
        size_t size;
        maker m = {open_memstream(&bytes, &size), {seed}, seed % 2};
        make(&m);
        fclose(m.out);
        const memory_file file = memory_file_of(bytes, size);
        records += compare_readers(file.path);
        close(file.fd);
        free(bytes);
    }
    assert_true(records > (uint64_t)100 * SEEDS);
}

TEST(pcap_agrees_with_libpcap) { check_seeds(make_pcap); }
TEST(pcapng_agrees_with_libpcap) { check_seeds(make_pcapng); }

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(pcap_agrees_with_libpcap),
                                       cmocka_unit_test(pcapng_agrees_with_libpcap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
