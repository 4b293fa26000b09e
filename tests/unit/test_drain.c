/* A meter that is drained as it goes gives the transfers of one that is not, and holds only the present. */
#include "support/test.h"

#include "input/flow/drain.h"
#include "trace/trace.h"

#include <string.h>

typedef struct {
    ft_hosts hosts;
    ft_meter *meter;
    ft_trace *taken;
} bench;

static void start(bench *b) {
    *b = (bench){.hosts.trace = ft_trace_new(), .taken = ft_trace_new()};
    b->meter = ft_meter_new(&b->hosts, 1500, false);
}

static void stop(bench *b) {
    ft_meter_free(b->meter);
    ft_trace_free(b->hosts.trace);
    ft_hosts_clear(&b->hosts);
    ft_trace_free(b->taken);
}

/* A TCP segment of 1,000 bytes from 10.0.x.y to 10.1.0.1, as raw IP. */
static void send_segment(bench *b, int64_t time_us, uint32_t sender, uint32_t number) {
    uint8_t bytes[40] = {0x45, [9] = 6, [12] = 10, [16] = 10, [17] = 1, [19] = 1, [21] = 7, [23] = 9, [32] = 0x50};
    bytes[14] = (uint8_t)(sender >> 8), bytes[15] = (uint8_t)sender;
    for (int i = 0; i < 4; i++) bytes[24 + i] = (uint8_t)(1000 * number >> (24 - 8 * i));
    const ft_record record = {bytes, 1000 * time_us, sizeof bytes, 1040, FT_LINK_RAW, 0, 0};
    assert_ok(ft_meter_add(b->meter, &record, 1, NULL));
}

static ft_status take(void *context, const ft_transfer *transfers, size_t count, ft_error *err) {
    bench *b = context;
    for (size_t i = 0; i < count; i++) {
        ft_transfer t = transfers[i];
        assert_ok(ft_trace_host(b->taken, ft_trace_host_name(b->hosts.trace, t.src), &t.src, err));
        assert_ok(ft_trace_host(b->taken, ft_trace_host_name(b->hosts.trace, t.dst), &t.dst, err));
        assert_ok(ft_trace_add(b->taken, &t, err));
    }
    return FT_OK;
}

TEST(draining_and_forgetting_change_no_transfer) {
    bench whole, drained;
    start(&whole), start(&drained);
    for (uint32_t i = 0; i < 20000; i++) {
        const int64_t time_us = 1000000 + 13 * i + 500 * (i / 300);
        for (bench *b = &whole; b; b = b == &whole ? &drained : NULL) {
            if (i % 10 == 0) send_segment(b, time_us, 100 + i / 10, 0); /* hosts that come once */
            send_segment(b, time_us, i % 3, i / 3);
        }
        if (i % 37) continue;
        assert_ok(ft_meter_drain(drained.meter, 1000 * time_us, take, &drained, NULL));
        assert_ok(ft_meter_expire(drained.meter, 1000 * (time_us - 2000), INT64_MAX, NULL));
        assert_ok(ft_meter_forget_hosts(drained.meter, NULL));
        assert_in_range(ft_trace_count(drained.hosts.trace), 1, 30);
        assert_in_range(ft_trace_host_count(drained.hosts.trace), 2, 30);
        assert_in_range(drained.meter->table.count, 1, 30);
    }
    assert_ok(ft_meter_drain(drained.meter, INT64_MAX, take, &drained, NULL));
    assert_int_equal(ft_trace_count(drained.hosts.trace), 0);
    assert_int_equal(ft_trace_totals(drained.hosts.trace)->packets, 22000);

    ft_meter_finish(whole.meter);
    assert_ok(ft_trace_finish(whole.hosts.trace, NULL));
    assert_ok(ft_trace_finish(drained.taken, NULL));
    assert_int_equal(ft_trace_host_count(drained.taken), 2004);
    assert_int_equal(ft_trace_count(drained.taken), ft_trace_count(whole.hosts.trace));
    assert_memory_equal(ft_trace_transfers(drained.taken), ft_trace_transfers(whole.hosts.trace),
                        ft_trace_count(drained.taken) * sizeof(ft_transfer));
    stop(&whole), stop(&drained);
}

TEST(a_clock_that_was_set_back_holds_nothing_up) {
    bench b;
    start(&b);
    send_segment(&b, 9000000000, 1, 0);
    send_segment(&b, 1000000, 2, 0);
    assert_ok(ft_meter_drain(b.meter, 2000000000, take, &b, NULL));
    assert_int_equal(ft_trace_count(b.taken), 2);
    assert_ok(ft_meter_expire(b.meter, 0, 3000000000, NULL));
    assert_int_equal(b.meter->table.count, 1);
    stop(&b);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(draining_and_forgetting_change_no_transfer),
                                       cmocka_unit_test(a_clock_that_was_set_back_holds_nothing_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
