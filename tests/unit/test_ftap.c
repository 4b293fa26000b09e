#include "support/test.h"

#include "base/random.h"
#include "trace/ftap/format.h"
#include "trace/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

/* Values of every magnitude in every field. The version 1 fixture holds the first 40, so this must not change. */
static ft_trace *arbitrary_trace(size_t count) {
    static const char *const names[] = {"10.0.0.1", "fd00::2", "nœud 3", "", "never used"};
    ft_trace *trace = ft_trace_new();
    uint32_t host;
    for (size_t i = 0; i < 5; i++) assert_ok(ft_trace_host(trace, names[i], &host, NULL));
    ft_random random = {1};
    for (size_t i = 0; i < count; i++) {
        uint64_t v[16];
        for (size_t k = 0; k < 16; k++) {
            v[k] = ft_random_bits(&random);
            v[k] >>= v[k] % 64;
        }
        ft_transfer t = {(int64_t)(v[0] >> 2),
                         (int64_t)((v[0] >> 2) + (v[1] >> 2)),
                         v[2],
                         v[3],
                         v[4],
                         v[5],
                         (uint32_t)v[6] % 4,
                         (uint32_t)v[7] % 4,
                         (uint32_t)v[8] % 9,
                         (uint32_t)v[9],
                         (uint32_t)v[10],
                         (uint32_t)v[11],
                         (uint16_t)v[12],
                         (uint16_t)v[13],
                         (uint16_t)v[14],
                         (uint16_t)v[15]};
        assert_ok(ft_trace_add(trace, &t, NULL));
    }
    trace->totals =
        (ft_totals){.packets = 5, .wire_bytes = UINT64_MAX, .rdma_packets = 3, .cnp_packets = 2, .has_packets = true};
    assert_ok(ft_trace_finish(trace, NULL));
    return trace;
}

static test_output written(const ft_trace *trace) {
    test_output file;
    ft_sink sink = test_sink(&file);
    assert_ok(ft_ftap_write(trace, &sink, NULL));
    return file;
}

static size_t read_stream(void *file, void *bytes, size_t count) { return fread(bytes, 1, count, file); }

typedef struct {
    ft_parts parts;
    const ft_trace *trace; /* of the first part */
    ft_status status;
    ft_error damage, err;
} outcome;

static outcome read_and_close(FILE *file) {
    assert_non_null(file);
    outcome o = {0};
    o.status = ft_ftap_read((ft_ftap_source){read_stream, file}, &o.parts, &o.damage, &o.err);
    if (o.parts.count) o.trace = o.parts.at[0]->trace;
    fclose(file);
    return o;
}

static outcome read_bytes(char *bytes, size_t count) { return read_and_close(fmemopen(bytes, count, "r")); }

static void assert_whole(outcome o, const ft_trace *trace) {
    assert_ok(o.status);
    assert_ok(o.damage.code);
    assert_int_equal(o.trace->count, trace->count);
    if (trace->count) assert_memory_equal(o.trace->transfers, trace->transfers, trace->count * sizeof(ft_transfer));
    assert_memory_equal(&o.trace->totals, &trace->totals, offsetof(ft_totals, has_packets) + 1);
    assert_int_equal(o.trace->host_count, trace->host_count);
    for (size_t i = 0; i < trace->host_count; i++) assert_string_equal(o.trace->names[i], trace->names[i]);
    ft_parts_clear(&o.parts);
}

TEST(every_field_survives) {
    const size_t counts[] = {0, 1, FTAP_MAX_ROWS, FTAP_MAX_ROWS + 1};
    for (size_t i = 0; i < 4; i++) {
        ft_trace *trace = arbitrary_trace(counts[i]);
        test_output file = written(trace);
        assert_whole(read_bytes(file.text, file.length), trace);
        test_output_free(&file);
        ft_trace_free(trace);
    }
}

TEST(version_1_stays_readable) {
    ft_trace *trace = arbitrary_trace(40);
    assert_whole(read_and_close(fopen(SOURCE_DIR "/tests/fixtures/version1.ftap", "rb")), trace);
    ft_trace_free(trace);
}

TEST(a_cut_file_gives_its_whole_blocks) {
    ft_trace *trace = arbitrary_trace(FTAP_MAX_ROWS + 100);
    test_output file = written(trace);
    outcome o = read_bytes(file.text, file.length - 100);
    assert_ok(o.status);
    assert_contains(o.damage.message, "ends early");
    assert_int_equal(o.trace->count, FTAP_MAX_ROWS);
    assert_memory_equal(o.trace->transfers, trace->transfers, FTAP_MAX_ROWS * sizeof(ft_transfer));
    ft_parts_clear(&o.parts);
    test_output_free(&file);
    ft_trace_free(trace);
}

static void assert_noticed(outcome o) {
    assert_true(o.status == FT_ERR_FORMAT || o.damage.code == FT_ERR_FORMAT);
    ft_parts_clear(&o.parts);
}

TEST(no_cut_and_no_changed_byte_goes_unnoticed) {
    ft_trace *trace = arbitrary_trace(10);
    test_output file = written(trace);
    for (size_t at = 1; at < file.length; at++) {
        assert_noticed(read_bytes(file.text, at));
        file.text[at] ^= 0x20;
        assert_noticed(read_bytes(file.text, file.length));
        file.text[at] ^= 0x20;
    }
    assert_noticed(read_bytes(file.text, file.length + 1));
    test_output_free(&file);
    ft_trace_free(trace);
}

TEST(a_tidy_part_stays_as_it_is) {
    ft_part *part = ft_part_new();
    uint32_t host;
    assert_ok(ft_trace_host(part->trace, "a", &host, NULL));
    const ft_transfer rows[] = {{.flow = 1}, {1, 1, .flow = 0}, {1, 1, .flow = 1}};
    for (size_t i = 0; i < 3; i++) assert_ok(ft_trace_add(part->trace, &rows[i], NULL));
    part->flow_count = 2;
    assert_ok(ft_part_finish(part, NULL));
    assert_int_equal(part->trace->transfers[1].flow, 0);
    assert_int_equal(part->trace->transfers[2].flow, 1);
    ft_part_free(part);
}

/* Files made from docs/ftap.md, without the writer. */
typedef struct {
    char bytes[1024];
    size_t length;
    uLong checksum;
} handmade;

static void append(handmade *file, const void *bytes, size_t count, bool checked) {
    memcpy(file->bytes + file->length, bytes, count);
    file->length += count;
    if (checked) file->checksum = crc32_z(file->checksum, bytes, count);
}

static void append_word(handmade *file, size_t word, bool checked) {
    for (int shift = 0; shift < 32; shift += 8) append(file, &(uint8_t){(uint8_t)(word >> shift)}, 1, checked);
}

static void append_block(handmade *file, const char *name, const void *content, size_t count) {
    char frame[256];
    size_t stored = ZSTD_compress(frame, sizeof frame, content, count, 1);
    append(file, name, 4, true);
    append_word(file, stored, true);
    append_word(file, count, true);
    append(file, frame, stored, true);
    append_word(file, file->checksum, false);
}

static outcome read_handmade(size_t version, const char *name, const void *content, size_t count) {
    handmade file = {0};
    append(&file, (const uint8_t[]){0x89, 0x46, 0x54, 0x41, 0x50, 0x0D, 0x0A, 0x1A}, 8, true);
    append_word(&file, version, true);
    append_block(&file, "PART", "", 1);
    append_block(&file, "HOST", "a\0b", 4);
    append_block(&file, "word", "tcp", 4);
    append_block(&file, "flow", (const uint8_t[12]){1, 1}, 12);
    append_block(&file, name, content, count);
    append_block(&file, "DONE", "", 0);
    return read_bytes(file.bytes, file.length);
}

TEST(additions_are_skipped_and_newer_files_refused) {
    const uint8_t with_a_new_column[] = {1, 5, 0, 4, 1, 0, 1, 0, 0, 2, 0, 79, 0, 0, 115, 0, 2, 14, 0, 99};
    outcome o = read_handmade(1, "XFER", with_a_new_column, sizeof with_a_new_column);
    assert_ok(o.damage.code);
    assert_int_equal(o.trace->transfers[0].end_ns, 15);
    assert_int_equal(o.trace->transfers[0].wire_bytes, 158);
    assert_int_equal(o.trace->transfers[0].payload_bytes, 100);
    assert_int_equal(o.trace->transfers[0].sequence_end, 107);
    ft_parts_clear(&o.parts);

    o = read_handmade(1, "note", "x", 1);
    assert_true(o.status == FT_OK && o.damage.code == FT_OK);
    ft_parts_clear(&o.parts);

    o = read_handmade(1, "NOTE", "x", 1);
    assert_contains(o.err.message, "NOTE, that needs a newer fabtap");
    assert_noticed(o);

    o = read_handmade(2, "note", "x", 1);
    assert_contains(o.err.message, "version 2");
    assert_noticed(o);
}

TEST(a_good_checksum_does_not_excuse_bad_content) {
    const uint8_t unknown_host[19] = {1, 1, [6] = 2}, skipped_flow[19] = {1, 1, 2}, before_1970[19] = {1, 1, 0, 1};
    assert_noticed(read_handmade(1, "XFER", unknown_host, 19));
    assert_noticed(read_handmade(1, "XFER", skipped_flow, 19));
    assert_noticed(read_handmade(1, "XFER", before_1970, 19));
    assert_noticed(read_handmade(1, "XFER", (const uint8_t[19]){2}, 19));
    assert_noticed(read_handmade(1, "flow", (const uint8_t[12]){1, 2}, 12)); /* an unknown word */
    assert_noticed(read_handmade(1, "fact", (const uint8_t[9]){1, 1, 2}, 9));
    assert_noticed(read_handmade(1, "stat", (const uint8_t[3]){1, 2}, 3));
    assert_noticed(read_handmade(1, "gaps", (const uint8_t[7]){1, 2}, 7)); /* an unknown flow */
    assert_noticed(read_handmade(1, "mark", (const uint8_t[4]){1, 1}, 4));
    assert_noticed(read_handmade(1, "HOST", "a", 2));
    assert_noticed(read_handmade(1, "HOST", "unended", 7));
    assert_noticed(read_handmade(1, "TOTL", "\1", 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_survives),
        cmocka_unit_test(version_1_stays_readable),
        cmocka_unit_test(a_cut_file_gives_its_whole_blocks),
        cmocka_unit_test(no_cut_and_no_changed_byte_goes_unnoticed),
        cmocka_unit_test(a_tidy_part_stays_as_it_is),
        cmocka_unit_test(additions_are_skipped_and_newer_files_refused),
        cmocka_unit_test(a_good_checksum_does_not_excuse_bad_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
