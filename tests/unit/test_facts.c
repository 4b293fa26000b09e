/* The meter's observer, and facts that are handed over piece by piece as a live capture does. */
#include "support/test.h"

#include "input/facts/gatherer.h"
#include "input/flow/meter.h"

#include <stdio.h>

typedef struct {
    ft_hosts hosts;
    ft_meter *meter;
    ft_gatherer *gatherer;
    ft_facts *facts;
    uint8_t ip_id;
} bench;

static int set_up(void **state) {
    static bench b;
    b = (bench){.hosts.trace = ft_trace_new(), .gatherer = ft_gatherer_new(), .facts = ft_facts_new(NULL)};
    b.meter = ft_meter_new(&b.hosts, 1500, false);
    b.meter->observer = ft_gatherer_observer(b.gatherer);
    *state = &b;
    return 0;
}

static int tear_down(void **state) {
    bench *b = *state;
    ft_meter_free(b->meter);
    ft_gatherer_free(b->gatherer);
    ft_facts_free(b->facts);
    ft_trace_free(b->hosts.trace);
    ft_hosts_clear(&b->hosts);
    return 0;
}

/* 100 bytes of one TCP flow as raw IP. */
static void send_segment(bench *b, int64_t time_ms, uint8_t number, const char *payload) {
    uint8_t bytes[64] = {0x45, [5] = ++b->ip_id, [9] = 6, [12] = 10, [15] = 1, [16] = 10, [19] = 2, [32] = 0x50};
    bytes[26] = (uint8_t)(100 * number >> 8);
    bytes[27] = (uint8_t)(100 * number);
    snprintf((char *)bytes + 40, 24, "%s", payload);
    const ft_record record = {bytes, 1000000 * time_ms, sizeof bytes, 140, FT_LINK_RAW, 0, 0};
    assert_ok(ft_meter_add(b->meter, &record, 1, NULL));
}

static uint32_t total_of(const ft_facts *facts, ft_sign sign) {
    uint32_t sum = 0;
    for (size_t i = 0; i < facts->signs_count; i++) sum += facts->signs[i].count[sign];
    return sum;
}

TEST(the_observer_learns_of_repeats_and_of_gaps_filled_late) {
    bench *b = *state;
    const uint8_t numbers[] = {0, 1, 3, 2, 4, 4, 4, 4, 4};
    for (size_t i = 0; i < sizeof numbers; i++) send_segment(b, 300 * (int64_t)i, numbers[i], "");
    assert_true(ft_gatherer_hand_over(b->gatherer, b->facts));
    assert_int_equal(total_of(b->facts, FT_SIGN_RETRIES), 5);
    assert_int_equal(total_of(b->facts, FT_SIGN_UNANSWERED), 2);
    assert_int_equal(b->facts->usage[0].packets, 9);
}

TEST(a_verdict_outlives_the_facts_that_first_gave_it) {
    bench *b = *state;
    send_segment(b, 0, 0, "SSH-2.0-OpenSSH_9.2");
    send_segment(b, 500, 0, "");
    assert_true(ft_gatherer_hand_over(b->gatherer, b->facts));
    send_segment(b, 60000, 1, "");
    assert_true(ft_gatherer_hand_over(b->gatherer, b->facts));
    assert_int_equal(b->facts->usage_count, 2);
    assert_int_equal(total_of(b->facts, FT_SIGN_RETRIES), 1);

    assert_true(ft_facts_forget(b->facts, 1000000000));
    assert_int_equal(b->facts->signs_count, 0);
    assert_int_equal(b->facts->usage_count, 1);
    assert_int_equal(b->facts->usage[0].packets, 1);
    assert_int_equal(b->facts->usage[0].protection, FT_PROTECTION_SSH);
}

TEST(signs_past_the_limit_go_into_wider_bins) {
    bench *b = *state;
    for (int64_t i = 0; i <= FT_MAX_FACT_ROWS; i++) {
        const ft_signs signs = {.count[FT_SIGN_MARKS] = 1, .first_ns = i * 10000000, .last_ns = i * 10000000};
        assert_true(ft_facts_add_signs(b->facts, &signs));
    }
    assert_int_equal(b->facts->signs_count, FT_MAX_FACT_ROWS / 2 + 1);
    assert_int_equal(total_of(b->facts, FT_SIGN_MARKS), FT_MAX_FACT_ROWS + 1);
}

TEST(loading_keeps_facts_only_when_asked) {
    const char *path = SOURCE_DIR "/datasets/real/roce-ddp4.pcap.zst";
    for (int keep = 0; keep < 2; keep++) {
        ft_input *input;
        assert_ok(ft_load(&path, 1, &(ft_input_options){sizeof(ft_input_options), .keep_facts = keep}, &input, NULL));
        const ft_facts *facts = ft_input_facts(input);
        uint64_t packets = 0;
        for (size_t i = 0; facts && i < facts->usage_count; i++)
            if (facts->usage[i].content == FT_CONTENT_ROCE) packets += facts->usage[i].packets;
        assert_int_equal(packets, keep ? ft_trace_totals(ft_input_trace(input))->rdma_packets : 0);
        ft_input_free(input);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_observer_learns_of_repeats_and_of_gaps_filled_late, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_verdict_outlives_the_facts_that_first_gave_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(signs_past_the_limit_go_into_wider_bins, set_up, tear_down),
        cmocka_unit_test(loading_keeps_facts_only_when_asked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
