#include "support/test.h"

#include "trace/joiner.h"
#include "trace/trace.h"

static void add(ft_trace *trace, const char *src, const char *dst, int64_t start_ns, uint32_t flow) {
    ft_transfer t = {.start_ns = start_ns, .end_ns = start_ns + 5, .wire_bytes = 100, .flow = flow};
    assert_ok(ft_trace_host(trace, src, &t.src, NULL));
    assert_ok(ft_trace_host(trace, dst, &t.dst, NULL));
    assert_ok(ft_trace_add(trace, &t, NULL));
}

TEST(the_order_of_adding_leaves_no_mark) {
    ft_trace *a = ft_trace_new(), *b = ft_trace_new();
    add(a, "node10", "node9", 20, 7);
    add(a, "node9", "node2", 10, 3);
    add(b, "node9", "node2", 10, 90);
    add(b, "node10", "node9", 20, 0);
    assert_ok(ft_trace_finish(a, NULL));
    assert_ok(ft_trace_finish(b, NULL));
    assert_memory_equal(ft_trace_transfers(a), ft_trace_transfers(b), 2 * sizeof(ft_transfer));
    assert_string_equal(ft_trace_host_name(a, 2), "node10");
    assert_int_equal(ft_trace_totals(a)->start_ns, 10);
    assert_int_equal(ft_trace_totals(a)->end_ns, 25);

    uint32_t host;
    assert_ok(ft_trace_host(a, "node9", &host, NULL));
    assert_int_equal(host, 1);
    ft_trace_free(a);
    ft_trace_free(b);
}

TEST(impossible_transfers_are_refused) {
    ft_trace *trace = ft_trace_new();
    add(trace, "a", "b", 1, 0);
    assert_int_equal(ft_trace_add(trace, &(ft_transfer){.dst = 2}, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_trace_add(trace, &(ft_transfer){.start_ns = 2, .end_ns = 1}, NULL), FT_ERR_ARGUMENT);
    assert_int_equal(ft_trace_count(trace), 1);
    ft_trace_free(trace);
}

TEST(compact_rows_lose_nothing_of_a_transfer_that_is_too_large_for_one) {
    const int64_t day_ns = INT64_C(86400000000000);
    const ft_transfer large[] = {{.start_ns = 7, .end_ns = 30 * day_ns, .payload_bytes = 1001},
                                 {.start_ns = 7, .end_ns = 1000, .payload_bytes = 5 * FT_MAX_COMPACT_BYTES + 3}};
    for (size_t i = 0; i < 2 * FT_COUNT(large); i++) {
        const ft_transfer *whole = &large[i / 2];
        ft_trace *trace = ft_trace_new();
        trace->compact = true;
        assert_int_equal(ft_trace_link(trace, 0, 1), 0);
        ft_joiner joiner = {0};
        assert_true(ft_joiner_add(&joiner, trace, whole, i % 2 ? FT_NO_BOUNDS : (ft_bounds){0}));
        assert_ok(ft_trace_coarsen(trace, 1, NULL));
        assert_true(trace->count > 1);
        ft_transfer sum = {.end_ns = whole->start_ns};
        for (size_t row = 0; row < trace->count; row++) {
            const ft_transfer part = ft_trace_row(trace, row);
            assert_int_equal(part.start_ns, sum.end_ns);
            sum.end_ns = part.end_ns;
            sum.payload_bytes += part.payload_bytes;
        }
        assert_int_equal(sum.end_ns, whole->end_ns);
        assert_int_equal(sum.payload_bytes, whole->payload_bytes);
        ft_joiner_clear(&joiner);
        ft_trace_free(trace);
    }
}

TEST(a_compact_row_names_any_link) {
    for (uint32_t link = 1; link < FT_MAX_COMPACT_LINKS; link = 2 * link + 1) {
        const ft_compact_row row = ft_compact_row_of(0, 0, 0, link, 0);
        assert_int_equal(ft_link_of_row(&row), link);
        assert_int_equal((uint64_t)ft_end_of_row(&row) + ft_bytes_of_row(&row) + ft_flags_of_row(&row), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_adding_leaves_no_mark),
        cmocka_unit_test(impossible_transfers_are_refused),
        cmocka_unit_test(compact_rows_lose_nothing_of_a_transfer_that_is_too_large_for_one),
        cmocka_unit_test(a_compact_row_names_any_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
