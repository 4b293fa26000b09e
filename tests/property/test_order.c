/* Finishing sorts any trace, and coarsening loses nothing but time. */
#include "support/test.h"

#include "base/random.h"
#include "trace/join.h"
#include "trace/trace.h"

enum { FLOWS = 7 };

/* Each is `disorder_ns` out of place at most. Their wire bytes break every tie. */
static ft_trace *random_trace(ft_random *random, size_t count, uint64_t step_ns, uint64_t disorder_ns) {
    ft_trace *trace = ft_trace_new();
    uint32_t a, b;
    assert_ok(ft_trace_host(trace, "a", &a, NULL));
    assert_ok(ft_trace_host(trace, "b", &b, NULL));
    for (size_t i = 0; i < count; i++) {
        const int64_t start_ns = (int64_t)(i * step_ns + ft_random_below(random, disorder_ns));
        const uint32_t flow = (uint32_t)ft_random_below(random, FLOWS);
        const ft_transfer t = {start_ns, start_ns, i + 1, flow, .src = a, .dst = b, .flow = flow, .packets = 1};
        assert_ok(ft_trace_add(trace, &t, NULL));
    }
    return trace;
}

static void check_order(ft_trace *trace) {
    const size_t count = trace->count;
    assert_ok(ft_trace_finish(trace, NULL));
    uint64_t sum = 0, payload_of[FLOWS];
    uint32_t flows = 0;
    for (const ft_transfer *t = trace->transfers; t && t < trace->transfers + count; t++) {
        if (t > trace->transfers)
            assert_true(t[-1].start_ns < t->start_ns ||
                        (t[-1].start_ns == t->start_ns && t[-1].wire_bytes < t->wire_bytes));
        assert_true(t->flow <= flows);
        if (t->flow == flows) payload_of[flows++] = t->payload_bytes;
        assert_int_equal(t->payload_bytes, payload_of[t->flow]);
        sum += t->wire_bytes;
    }
    assert_int_equal(sum, count * (count + 1) / 2);
    ft_trace_free(trace);
}

TEST(any_disorder_is_sorted) {
    ft_random random = {1};
    for (size_t count = 0; count < 5000; count += 1 + count / 9)
        for (uint64_t disorder_ns = 1; disorder_ns < 100000; disorder_ns *= 6)
            check_order(random_trace(&random, count, 1, disorder_ns));
}

TEST(so_is_more_than_the_spare_room_holds) {
    ft_trace *trace = random_trace(&(ft_random){2}, (1 << 21) + 5, 1, 1);
    trace->transfers[trace->count - 1].start_ns = trace->transfers[trace->count - 1].end_ns = 0;
    check_order(trace);
}

TEST(coarsening_keeps_each_flows_bytes_and_packets) {
    for (size_t most = 100; most < 30000; most *= 3) {
        ft_trace *trace = random_trace(&(ft_random){most}, 30000, 50000, 400000);
        uint64_t sums[FLOWS][3] = {{0}};
        for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++)
            sums[t->flow][0] += t->wire_bytes, sums[t->flow][1] += t->payload_bytes, sums[t->flow][2] += t->packets;
        assert_ok(ft_trace_coarsen(trace, most, NULL));
        assert_in_range(trace->count, most / 20, most);
        for (const ft_transfer *t = trace->transfers; t < trace->transfers + trace->count; t++) {
            assert_in_range(t->end_ns - t->start_ns, 0, trace->totals.grain_ns);
            sums[t->flow][0] -= t->wire_bytes, sums[t->flow][1] -= t->payload_bytes, sums[t->flow][2] -= t->packets;
        }
        assert_memory_equal(sums, (uint64_t[FLOWS][3]){{0}}, sizeof sums);
        ft_trace_free(trace);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_disorder_is_sorted),
                                       cmocka_unit_test(so_is_more_than_the_spare_room_holds),
                                       cmocka_unit_test(coarsening_keeps_each_flows_bytes_and_packets)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
