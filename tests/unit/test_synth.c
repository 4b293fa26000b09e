/* The generator through its C interface. tests/cli checks what it generates. */
#include "support/test.h"

#include "analysis/models/tensors.h"

#include <fabtap/load.h>
#include <fabtap/outfile.h>
#include <fabtap/pcap.h>
#include <fabtap/synth.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TEST(tensors_add_up_to_the_published_size_of_every_model) {
    const ft_known_model *model;
    for (size_t i = 0; (model = ft_known_model_at(i)); i++) {
        ft_tensors tensors = ft_model_tensors(model, 0);
        assert_int_equal(tensors.parameters, model->parameters);
        assert_int_equal(tensors.trainable, model->parameters);
        free(tensors.items);
    }
}

TEST(lora_trains_only_its_adapters) {
    ft_tensors tensors = ft_model_tensors(ft_known_model_named("llama-7b"), 8);
    assert_int_equal(tensors.trainable, 4194304); /* as PEFT reports for rank 8 on q_proj and v_proj */
    assert_int_equal(tensors.parameters, 6742609920);
    free(tensors.items);
}

static ft_synth *small_job(const char *transport) {
    static const char JOB[] =
        "{\"model\": \"gpt-2\", \"layers\": 1, \"hidden\": 64, \"vocabulary\": 2000, \"steps\": 3, "
        "\"loss\": 0.01, \"detail\": \"message\"}";
    ft_synth *synth = ft_synth_new();
    assert_ok(ft_synth_load(synth, JOB, strlen(JOB), NULL));
    assert_ok(ft_synth_set(synth, "transport", transport, NULL));
    return synth;
}

/* Loads what `synth` writes as a .ftap or, if it is NULL, what `trace` gives as a pcap. */
static ft_input *through_a_file(ft_synth *synth, const ft_trace *trace) {
    char path[] = "/tmp/fabtap-test-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    ft_outfile *file;
    assert_ok(ft_outfile_open(path, &file, NULL));
    const ft_sink *sink = ft_outfile_sink(file);
    assert_ok(synth ? ft_synth_write(synth, FT_SYNTH_FTAP, NULL, sink, NULL) : ft_pcap_write(trace, sink, NULL));
    assert_ok(ft_outfile_commit(file, NULL));
    ft_outfile_free(file);
    ft_input *input;
    assert_ok(ft_load((const char *[]){path}, 1, NULL, &input, NULL));
    assert_null(ft_input_damage(input, 0));
    unlink(path);
    return input;
}

typedef struct {
    uint64_t packets, wire_bytes, data_bytes;
} sums;

static sums sent_by(const ft_trace *trace, uint32_t host) {
    sums s = {0};
    for (const ft_transfer *t = ft_trace_transfers(trace); t < ft_trace_transfers(trace) + ft_trace_count(trace); t++) {
        if (t->src != host) continue;
        s.packets += t->packets;
        s.wire_bytes += t->wire_bytes;
        s.data_bytes += t->flags & FT_TRANSFER_CONTROL ? 0 : t->payload_bytes;
    }
    return s;
}

static void assert_same_traffic(const ft_trace *read, const ft_trace *made, double payload_share) {
    assert_int_equal(ft_trace_host_count(read), ft_trace_host_count(made));
    assert_int_equal(ft_trace_totals(read)->start_ns, ft_trace_totals(made)->start_ns);
    assert_int_equal(ft_trace_totals(read)->end_ns, ft_trace_totals(made)->end_ns);
    for (uint32_t host = 0; host < ft_trace_host_count(made); host++) {
        sums a = sent_by(read, host), b = sent_by(made, host);
        assert_string_equal(ft_trace_host_name(read, host), ft_trace_host_name(made, host));
        assert_int_equal(a.packets, b.packets);
        assert_int_equal(a.wire_bytes, b.wire_bytes);
        assert_near((double)a.data_bytes, (double)b.data_bytes, payload_share);
    }
}

TEST(a_streamed_file_holds_the_trace) {
    ft_synth *synth = small_job("roce");
    ft_trace *trace;
    assert_ok(ft_synth_trace(synth, &trace, NULL));
    ft_input *input = through_a_file(synth, NULL);
    assert_int_equal(ft_trace_count(ft_input_trace(input)), ft_trace_count(trace));
    assert_same_traffic(ft_input_trace(input), trace, 0);
    ft_input_free(input);
    ft_trace_free(trace);
    ft_synth_free(synth);
}

TEST(a_trace_survives_being_written_as_packets) {
    for (const char *const *transport = (const char *[]){"roce", "gloo", NULL}; *transport; transport++) {
        ft_synth *synth = small_job(*transport);
        ft_trace *trace;
        assert_ok(ft_synth_trace(synth, &trace, NULL));
        ft_input *input = through_a_file(NULL, trace);
        assert_same_traffic(ft_input_trace(input), trace, 0.001);
        ft_input_free(input);
        ft_trace_free(trace);
        ft_synth_free(synth);
    }
}

TEST(rows_and_padded_transfers_become_packets) {
    ft_trace *trace = ft_trace_new();
    uint32_t a, b;
    assert_ok(ft_trace_host(trace, "fd00::1", &a, NULL));
    assert_ok(ft_trace_host(trace, "gpu-7", &b, NULL));
    ft_transfer row = {1000, 9000, 14480, 14480, .src = a, .dst = b, .flags = FT_TRANSFER_DECLARED};
    ft_transfer padded = {2000,
                          8000,
                          7500,
                          .src = b,
                          .dst = a,
                          .flow = 1,
                          .packets = 5,
                          .full_packets = 5,
                          .largest_packet = 1500,
                          .smallest_packet = 1500,
                          .flags = FT_TRANSFER_PADDED};
    assert_ok(ft_trace_add(trace, &row, NULL));
    assert_ok(ft_trace_add(trace, &padded, NULL));
    assert_int_equal(ft_pcap_write(trace, NULL, NULL), FT_ERR_ARGUMENT);
    assert_ok(ft_trace_finish(trace, NULL));
    ft_input *input = through_a_file(NULL, trace);
    const ft_transfer *read = ft_trace_transfers(ft_input_trace(input));
    assert_int_equal(ft_trace_count(ft_input_trace(input)), 2);
    assert_string_equal(ft_trace_host_name(ft_input_trace(input), read[0].src), "fd00::1");
    assert_int_equal(read[0].payload_bytes, 14480);
    assert_int_equal(read[1].wire_bytes, 7500);
    assert_true(read[1].flags & FT_TRANSFER_ENCRYPTED);
    ft_input_free(input);
    ft_trace_free(trace);
}

TEST(there_is_no_truth_without_a_run) {
    ft_synth *synth = small_job("roce");
    test_output output;
    ft_sink sink = test_sink(&output);
    assert_ok(ft_synth_write(synth, FT_SYNTH_TABLE, NULL, &sink, NULL));
    assert_ok(ft_synth_write_truth(synth, NULL, &sink, NULL));
    assert_contains(output.text, "\"capture\": null");
    assert_ok(ft_synth_set(synth, "nodes", "1", NULL));
    assert_int_equal(ft_synth_write(synth, FT_SYNTH_TABLE, NULL, &sink, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_synth_write_truth(synth, NULL, &sink, NULL), FT_ERR_ARGUMENT);
    test_output_free(&output);
    ft_synth_free(synth);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tensors_add_up_to_the_published_size_of_every_model),
                                       cmocka_unit_test(lora_trains_only_its_adapters),
                                       cmocka_unit_test(a_streamed_file_holds_the_trace),
                                       cmocka_unit_test(a_trace_survives_being_written_as_packets),
                                       cmocka_unit_test(rows_and_padded_transfers_become_packets),
                                       cmocka_unit_test(there_is_no_truth_without_a_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
