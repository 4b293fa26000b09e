/* What the trace says of the traffic, which inference relies on and `flows` does not show. */
#include "support/test.h"

#include "input/flow/meter.h"
#include "trace/fold.h"

#include <fabtap/flows.h>
#include <fabtap/load.h>
#include <fabtap/page.h>
#include <fabtap/score.h>

typedef struct {
    ft_hosts hosts;
    ft_meter *meter;
    uint32_t sequence;
} bench;

static int set_up(void **state) {
    static bench b;
    b = (bench){.hosts.trace = ft_trace_new()};
    b.meter = ft_meter_new(&b.hosts, 1500, false);
    *state = &b;
    return 0;
}

static int tear_down(void **state) {
    bench *b = *state;
    ft_meter_free(b->meter);
    ft_trace_free(b->hosts.trace);
    ft_hosts_clear(&b->hosts);
    return 0;
}

/* The next TCP segment of one flow, as raw IP. */
static void send_segment(bench *b, int64_t time_us, uint32_t payload_bytes, uint8_t flags) {
    uint8_t bytes[40] = {0x45, [9] = 6, [12] = 10, [15] = 1, [16] = 10, [19] = 2, [21] = 7, [23] = 9, [32] = 0x50};
    for (int i = 0; i < 4; i++) bytes[24 + i] = (uint8_t)(b->sequence >> (24 - 8 * i));
    bytes[33] = flags;
    b->sequence += payload_bytes;
    const ft_record record = {bytes, 1000 * time_us, sizeof bytes, 40 + payload_bytes, FT_LINK_RAW, 0, 0};
    assert_ok(ft_meter_add(b->meter, &record, 1, NULL));
}

TEST(a_gap_or_a_millisecond_closes_a_transfer) {
    bench *b = *state;
    send_segment(b, 0, 1000, 0);
    send_segment(b, 99, 1000, 0);
    for (int64_t us = 199; us < 1500; us += 50) send_segment(b, us, 1000, 0);
    const ft_trace *trace = b->hosts.trace;
    assert_int_equal(trace->count, 3);
    assert_int_equal(trace->transfers[0].end_ns, 99000);
    assert_int_equal(trace->transfers[1].packets, 20);
    assert_int_equal(trace->transfers[1].sequence_first, trace->transfers[0].sequence_end);
    assert_int_equal(trace->transfers[1].sequence_end - trace->transfers[1].sequence_first, 20000);
}

TEST(tiny_messages_are_control_and_a_tiny_tail_is_data) {
    bench *b = *state;
    send_segment(b, 0, 48, FT_TCP_PSH);
    send_segment(b, 1, 4 * 1460, 0);
    send_segment(b, 2, 10, FT_TCP_PSH);
    send_segment(b, 3, FT_TINY_BYTES, FT_TCP_PSH);
    send_segment(b, 4, 0, FT_TCP_ACK);
    assert_int_equal(b->hosts.trace->count, 2);
    const ft_transfer *control = b->hosts.trace->transfers, *data = control + 1;
    assert_int_equal(control->flags, FT_TRANSFER_CONTROL);
    assert_int_equal(control->payload_bytes, 48 + FT_TINY_BYTES);
    assert_int_equal(control->packets, 3);
    assert_int_equal(data->flags, 0);
    assert_int_equal(data->payload_bytes, 4 * 1460 + 10);
    assert_int_equal(data->full_packets, 4);
    assert_int_equal(data->largest_packet, 1514);
    assert_int_equal(data->smallest_packet, 64);
}

static unsigned flags_in(const char *path) {
    ft_input *input;
    assert_ok(ft_load(&path, 1, NULL, &input, NULL));
    const ft_trace *trace = ft_input_trace(input);
    unsigned flags = 0;
    for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++) {
        flags |= t->flags;
        assert_int_equal(t->packets == 64 * t->samples && t->samples > 0, (t->flags & FT_TRANSFER_SAMPLED) != 0);
    }
    ft_input_free(input);
    return flags & ~(unsigned)FT_TRANSFER_CONTROL;
}

#define INPUTS SOURCE_DIR "/tests/fixtures/inputs/"

TEST(each_kind_of_input_sets_its_flag) {
    assert_int_equal(flags_in(INPUTS "traffic.pcap"), 0);
    assert_int_equal(flags_in(INPUTS "others.pcap"), FT_TRANSFER_ENCRYPTED);
    assert_int_equal(flags_in(INPUTS "sflow.pcap"), FT_TRANSFER_SAMPLED);
    assert_int_equal(flags_in(INPUTS "transfers.csv"), FT_TRANSFER_DECLARED);
    assert_int_equal(flags_in(INPUTS "counters.csv"), FT_TRANSFER_COUNTER);
}

static void note_progress(void *last, uint64_t done_bytes, uint64_t total_bytes) {
    ((uint64_t *)last)[0] = done_bytes;
    ((uint64_t *)last)[1] = total_bytes;
}

TEST(progress_reaches_the_total) {
    uint64_t last[2] = {0};
    const ft_input_options options = {.size = sizeof options, .progress = note_progress, .progress_context = last};
    const char *paths[] = {INPUTS "traffic.pcap.gz", INPUTS "tunnels.pcap", INPUTS "transfers.csv"};
    ft_input *input;
    assert_ok(ft_load(paths, 3, &options, &input, NULL));
    assert_true(last[0] > 0);
    assert_int_equal(last[0], last[1]);
    ft_input_free(input);
}

TEST(a_compact_trace_serves_analysis_and_all_else_refuses_it) {
    const char *path = SOURCE_DIR "/datasets/real/roce-ddp4.pcap.zst";
    ft_input *input;
    assert_ok(ft_load(&path, 1, &(ft_input_options){sizeof(ft_input_options), .outline_only = true}, &input, NULL));
    const ft_trace *trace = ft_input_trace(input);
    ft_analysis *analysis;
    assert_ok(ft_analyze(trace, NULL, &analysis, NULL));
    assert_int_equal(ft_analysis_job_count(analysis), 1);
    test_output output;
    const ft_sink sink = test_sink(&output);
    assert_int_equal(ft_flows_write(input, NULL, &sink, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_analysis_write_page(analysis, trace, NULL, &sink, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_analysis_write_perfetto(analysis, trace, NULL, &sink, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_score_trace(trace, NULL, &(ft_score *){0}, NULL), FT_ERR_ARGUMENT);
    test_output_free(&output);
    ft_analysis_free(analysis);
    ft_input_free(input);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_gap_or_a_millisecond_closes_a_transfer, set_up, tear_down),
        cmocka_unit_test_setup_teardown(tiny_messages_are_control_and_a_tiny_tail_is_data, set_up, tear_down),
        cmocka_unit_test(each_kind_of_input_sets_its_flag), cmocka_unit_test(progress_reaches_the_total),
        cmocka_unit_test(a_compact_trace_serves_analysis_and_all_else_refuses_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
