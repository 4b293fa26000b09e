/* Every fixture cut at every length, and every packet in them too. */
#include "support/memory_file.h"
#include "support/test.h"

#include "input/decode/sflow.h"
#include "input/pcap/reader.h"

#include <fabtap/load.h>

#include <glob.h>

typedef struct {
    uint8_t bytes[1 << 14];
    size_t size;
} fixture;

static void for_each_fixture(const char *pattern, void (*check)(const fixture *)) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/fixtures/%s", SOURCE_DIR, pattern);
    glob_t found;
    assert_int_equal(glob(path, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        static fixture f;
        FILE *file = fopen(found.gl_pathv[i], "rb");
        assert_non_null(file);
        f.size = fread(f.bytes, 1, sizeof f.bytes, file);
        fclose(file);
        assert_in_range(f.size, 1, sizeof f.bytes - 1);
        check(&f);
    }
    globfree(&found);
}

typedef struct {
    bool failed, damaged;
    uint64_t packets, payload_bytes;
} outcome;

static outcome load_first(const fixture *f, size_t size) {
    const memory_file file = memory_file_of(f->bytes, size);
    ft_input *input;
    ft_error err;
    outcome o = {.failed = ft_load(&(const char *){file.path}, 1, NULL, &input, &err) != FT_OK};
    close(file.fd);
    if (o.failed) {
        assert_contains(err.message, file.path);
        return o;
    }
    const ft_trace *trace = ft_input_trace(input);
    o.damaged = ft_input_damage(input, 0) != NULL;
    o.packets = ft_trace_totals(trace)->packets;
    for (size_t i = 0; i < ft_trace_count(trace); i++) o.payload_bytes += ft_trace_transfers(trace)[i].payload_bytes;
    ft_input_free(input);
    return o;
}

/* The test's own idea of where records end. */
static size_t next_boundary(const fixture *f, size_t at, bool *is_packet) {
    const uint8_t *b = f->bytes + at;
    if (f->bytes[0] != 0x0A) {
        *is_packet = at > 0;
        return at ? at + 16 + ft_le32(b + 8) : 24;
    }
    const bool big_endian = b[4] == 0 && b[5] == 0; /* the fixture's blocks are small */
    *is_packet = (big_endian ? ft_be32(b) : ft_le32(b)) == 6;
    return at + (big_endian ? ft_be32(b + 4) : ft_le32(b + 4));
}

static void check_capture(const fixture *f) {
    bool is_packet;
    size_t packets = 0, boundary = next_boundary(f, 0, &is_packet);
    for (size_t size = 0; size <= f->size; size++) {
        const outcome o = load_first(f, size);
        const bool whole = size == boundary;
        packets += whole && is_packet;
        if (whole) boundary = next_boundary(f, size, &is_packet);
        assert_int_equal(o.failed, size < 4);
        assert_int_equal(o.damaged, !o.failed && !whole);
        assert_int_equal(o.packets, packets);
    }
    assert_true(packets > 0);
}

TEST(a_cut_capture_gives_its_whole_records_and_says_that_it_is_cut) {
    for_each_fixture("inputs/*.{pcap,pcapng}", check_capture);
}

static void check_sealed(const fixture *f) {
    const outcome whole = load_first(f, f->size);
    assert_true(!whole.damaged && whole.payload_bytes > 0);
    for (size_t size = 0; size < f->size; size++) {
        const outcome o = load_first(f, size);
        assert_true(o.failed || o.damaged);
        assert_true(o.payload_bytes <= whole.payload_bytes);
    }
}

TEST(a_cut_is_always_noticed_in_a_file_that_marks_its_end) {
    for_each_fixture("{inputs/*.gz,inputs/*.zst,*.ftap}", check_sealed);
}

static void check_table(const fixture *f) {
    const outcome whole = load_first(f, f->size);
    assert_true(!whole.damaged && whole.payload_bytes > 0);
    for (size_t size = 0; size < f->size; size++) assert_true(load_first(f, size).payload_bytes <= whole.payload_bytes);
}

TEST(a_cut_table_invents_nothing) { for_each_fixture("inputs/*.csv", check_table); }

/* The copy is exactly as long as what was captured, so that a sanitizer sees any read past it. */
static void check_snapshot(ft_record record, uint32_t snap_bytes, const ft_packet *whole) {
    uint8_t *copy = malloc(snap_bytes ? snap_bytes : 1);
    assert_non_null(copy);
    record.bytes = memcpy(copy, record.bytes, snap_bytes);
    record.captured_bytes = snap_bytes;
    ft_packet p;
    ft_decode(&record, &p);
    if (p.fate == FT_FATE_SFLOW) {
        ft_sflow sflow = ft_sflow_open(&p);
        for (ft_sample s; ft_sflow_next(&sflow, &s);)
            assert_true(s.frame.bytes + s.frame.captured_bytes <= copy + snap_bytes);
    }
    assert_true(p.fate == whole->fate || p.fate == FT_FATE_CUT || p.fate == FT_FATE_FLOW); /* short is not malformed */
    if (p.is & FT_IS_SEQUENCED) assert_int_equal(p.payload_bytes, whole->payload_bytes);
    free(copy);
}

static void check_packets(const fixture *f) {
    const memory_file file = memory_file_of(f->bytes, f->size);
    ft_stream stream;
    ft_reader reader;
    ft_record batch[FT_BATCH];
    assert_ok(ft_stream_open(&stream, file.path, NULL));
    assert_true(ft_reader_open(&reader, &stream));
    for (size_t count; (count = ft_reader_next(&reader, batch));)
        for (size_t i = 0; i < count; i++) {
            ft_packet whole;
            ft_decode(&batch[i], &whole);
            assert_true(whole.fate < FT_FATE_CUT);
            for (uint32_t snap = 0; snap < batch[i].captured_bytes; snap++) check_snapshot(batch[i], snap, &whole);
        }
    ft_reader_close(&reader);
    ft_stream_close(&stream);
    close(file.fd);
}

TEST(any_snapshot_length_gives_the_true_size_or_none) { for_each_fixture("inputs/*.{pcap,pcapng}", check_packets); }

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cut_capture_gives_its_whole_records_and_says_that_it_is_cut),
                                       cmocka_unit_test(a_cut_is_always_noticed_in_a_file_that_marks_its_end),
                                       cmocka_unit_test(a_cut_table_invents_nothing),
                                       cmocka_unit_test(any_snapshot_length_gives_the_true_size_or_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
