/* Reducing through the library, with a capture that stands in for a live source. */
#include "support/test.h"

#include "support/memory_file.h"
#include "trace/ftap/ftap.h"

#include <fabtap/reduce.h>

#include <errno.h>

static const char *const CAPTURE = SOURCE_DIR "/datasets/real/roce-ddp4.pcap.zst";

static ft_status reduce_live(const ft_sink *sink) {
    ft_live *live;
    assert_ok(ft_live_open(&(ft_live_options){.size = sizeof(ft_live_options), .path = CAPTURE}, &live, NULL));
    const ft_reduce_options options = {.size = sizeof options, .output = sink, .live = live, .flush_s = 0.25};
    ft_reduction *reduction;
    assert_ok(ft_reduction_new(NULL, 0, &options, &reduction, NULL));
    const ft_status status = ft_reduction_run(reduction, NULL);
    ft_reduction_free(reduction);
    ft_live_free(live);
    return status;
}

static ft_input *load_output(const test_output *output) {
    const memory_file file = memory_file_of(output->text, output->length);
    ft_input *input;
    assert_ok(ft_load((const char *[]){file.path}, 1, NULL, &input, NULL));
    close(file.fd);
    return input;
}

static size_t read_file(void *file, void *bytes, size_t count) { return fread(bytes, 1, count, file); }

TEST(parts_written_live_join_into_the_trace_of_the_capture) {
    test_output output;
    const ft_sink sink = test_sink(&output);
    assert_ok(reduce_live(&sink));
    FILE *file = fmemopen(output.text, output.length, "r");
    ft_parts parts = {0};
    assert_ok(ft_ftap_read((ft_ftap_source){read_file, file}, &parts, &(ft_error){0}, NULL));
    assert_true(parts.count > 100);
    ft_parts_clear(&parts);
    fclose(file);

    ft_input *live = load_output(&output), *whole;
    assert_ok(ft_load(&CAPTURE, 1, NULL, &whole, NULL));
    const ft_trace *a = ft_input_trace(live), *b = ft_input_trace(whole);
    assert_null(ft_input_damage(live, 0));
    assert_memory_equal(&a->totals, &b->totals, offsetof(ft_totals, has_packets));
    assert_near((double)a->count, (double)b->count, 0.001); /* a transfer's longest duration counts from a flush */
    uint64_t wire_bytes = 0, payload_bytes = 0;
    for (size_t i = 0; i < a->count; i++)
        wire_bytes += a->transfers[i].wire_bytes, payload_bytes += a->transfers[i].payload_bytes;
    for (size_t i = 0; i < b->count; i++)
        wire_bytes -= b->transfers[i].wire_bytes, payload_bytes -= b->transfers[i].payload_bytes;
    assert_int_equal(wire_bytes, 0);
    assert_int_equal(payload_bytes, 0);
    ft_input_free(live);
    ft_input_free(whole);
    test_output_free(&output);
}

static int write_until_full(void *context, const void *bytes, size_t count) {
    const ft_sink *sink = context;
    const test_output *output = sink->context;
    return output->length > 50000 ? ENOSPC : sink->write(sink->context, bytes, count);
}

TEST(a_full_disk_ends_the_run_and_leaves_what_was_written) {
    test_output output;
    ft_sink sink = test_sink(&output);
    assert_int_equal(reduce_live(&(ft_sink){write_until_full, &sink}), FT_ERR_IO);
    ft_input *input = load_output(&output);
    assert_contains(ft_input_damage(input, 0), "ends early");
    assert_true(ft_trace_count(ft_input_trace(input)) > 500);
    ft_input_free(input);
    test_output_free(&output);
}

TEST(options_must_name_one_output) {
    ft_reduction *reduction;
    assert_int_equal(ft_reduction_new(&CAPTURE, 1, NULL, &reduction, NULL), FT_ERR_ARGUMENT);
    assert_null(reduction);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_written_live_join_into_the_trace_of_the_capture),
        cmocka_unit_test(a_full_disk_ends_the_run_and_leaves_what_was_written),
        cmocka_unit_test(options_must_name_one_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
