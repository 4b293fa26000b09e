/* The queue that a co-tenant shares with a job, on cases that can be worked out by hand. */
#include "support/test.h"

#include "leakage/cotenant.h"

enum { MS = 1000000, INTERVALS = 100 };
static const double LINK_BITS_EACH_S = 8e9; /* one byte each nanosecond */

typedef struct {
    double load; /* of the link, from 10 ms to 20 ms */
    double delay_ns[INTERVALS];
} trial;

static ft_status feel(void *context, ft_arena *arena, ft_error *err) {
    trial *t = context;
    ft_trace *trace = ft_trace_new();
    uint32_t a, b;
    assert_ok(ft_trace_host(trace, "a", &a, NULL));
    assert_ok(ft_trace_host(trace, "b", &b, NULL));
    const ft_transfer transfers[] = {
        {.start_ns = 10L * MS, .end_ns = 20L * MS, .wire_bytes = (uint64_t)(t->load * 10 * MS), .src = a, .dst = b},
        {.start_ns = 60L * MS, .end_ns = 62L * MS, .wire_bytes = MS, .src = b, .dst = a}, /* on another link */
        {.start_ns = 200L * MS, .end_ns = 201L * MS, .wire_bytes = 100, .src = a, .dst = b}};
    for (size_t i = 0; i < FT_COUNT(transfers); i++) assert_ok(ft_trace_add(trace, &transfers[i], NULL));
    assert_ok(ft_trace_finish(trace, NULL));
    ft_shared_link link;
    const ft_status status = ft_share_link(trace, LINK_BITS_EACH_S, &link, arena, err);
    ft_trace_free(trace);
    FT_TRY(status);
    const ft_window_view view = ft_sample_delays(&link, (ft_span_ns){0, (int64_t)INTERVALS * MS}, MS, 1, arena);
    FT_EACH (reading, view.transfers) t->delay_ns[reading->start_ns / MS] = 0.05 * (double)reading->wire_bytes;
    return FT_OK;
}

TEST(a_burst_waits_for_what_the_job_sent_beside_it) {
    trial t = {.load = 0.8};
    assert_ok(ft_with_scratch(feel, &t, NULL));
    for (size_t i = 0; i < INTERVALS; i++)
        if (i >= 10 && i < 20)
            assert_near(t.delay_ns[i], 0.8 * 0.05 * MS, 0.1);
        else
            assert_true(t.delay_ns[i] == 0);
}

/* 20 MB arrive in 10 ms. By 20 ms the tenant has added 0.5 MB and 10 MB have left; then 0.95 MB leave each 1 ms. */
TEST(a_queue_outlasts_the_transfer_that_built_it) {
    trial t = {.load = 2};
    assert_ok(ft_with_scratch(feel, &t, NULL));
    assert_near(t.delay_ns[20], 10.5 * MS, 0.001);
    assert_near(t.delay_ns[30], 1.0 * MS, 0.01);
    assert_true(t.delay_ns[32] == 0);
}

TEST(a_link_that_cannot_carry_the_job_is_refused) {
    trial t = {.load = 19};
    assert_int_equal(ft_with_scratch(feel, &t, NULL), FT_ERR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_waits_for_what_the_job_sent_beside_it),
        cmocka_unit_test(a_queue_outlasts_the_transfer_that_built_it),
        cmocka_unit_test(a_link_that_cannot_carry_the_job_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
