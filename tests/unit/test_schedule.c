#include "support/test.h"

#include "base/random.h"
#include "sim/schedule/event_queue.h"
#include "sim/schedule/port.h"

/* A task's tag is the bytes that it sends through the port. */
static int64_t send_bytes(void *port, uint32_t tag, int64_t ready_ns) {
    return ft_port_pass(port, ready_ns, tag).end_ns;
}

/* Four pieces of computing, 100 ns each, each followed by 100 bytes that the next piece may or may not wait for. */
static int64_t step_ns(bool overlapped, double bytes_each_ns) {
    ft_schedule schedule = {0};
    ft_moment clock = ft_moment_at(0), sent = clock;
    for (int i = 0; i < 4; i++) {
        clock = ft_moment_plus(overlapped ? clock : sent, 100);
        sent = ft_schedule_add(&schedule, 100, &clock, 1);
    }
    assert_true(ft_schedule_run(&schedule, send_bytes, &(ft_port){.bytes_each_s = 1e9 * bytes_each_ns}));
    int64_t end_ns = ft_schedule_time(&schedule, sent);
    ft_schedule_clear(&schedule);
    return end_ns;
}

TEST(a_slow_link_delays_only_what_waits_for_it) {
    assert_near((double)step_ns(false, 2), 4 * (100 + 50), 0.01);
    assert_near((double)step_ns(false, 0.5), 4 * (100 + 200), 0.01);
    assert_near((double)step_ns(true, 2), 4 * 100 + 50, 0.01);
    assert_near((double)step_ns(true, 0.5), 100 + 4 * 200, 0.01);
}

enum { TASKS = 2000, WAITS = 3 };

typedef struct {
    int64_t ready_ns[TASKS], latest_ns;
} journal;

static int64_t note_and_take_a_while(void *context, uint32_t tag, int64_t ready_ns) {
    journal *j = context;
    assert_true(ready_ns >= j->latest_ns);
    j->latest_ns = j->ready_ns[tag] = ready_ns;
    return ready_ns + tag % 17;
}

TEST(tasks_run_in_order_of_time_as_soon_as_they_can) {
    static ft_moment ends[TASKS], waits[TASKS][WAITS];
    static journal j;
    ft_schedule schedule = {0};
    ft_random random = {1};
    for (uint32_t i = 0; i < TASKS; i++) {
        for (int k = 0; k < WAITS; k++) {
            ft_moment base = i && ft_random_below(&random, 4) ? ends[ft_random_below(&random, i)] : ft_moment_at(0);
            waits[i][k] = ft_moment_plus(base, (int64_t)ft_random_below(&random, 50));
        }
        ft_moment two[] = {waits[i][0], ft_schedule_latest(&schedule, waits[i][1], waits[i][2])};
        ends[i] = ft_schedule_add(&schedule, i, two, 2);
    }
    assert_true(ft_schedule_run(&schedule, note_and_take_a_while, &j));
    for (uint32_t i = 0; i < TASKS; i++) {
        int64_t expected_ns = 0;
        for (int k = 0; k < WAITS; k++) expected_ns = ft_later(expected_ns, ft_schedule_time(&schedule, waits[i][k]));
        assert_int_equal(j.ready_ns[i], expected_ns);
        assert_int_equal(ft_schedule_time(&schedule, ends[i]), expected_ns + i % 17);
    }
    ft_schedule_clear(&schedule);
}

TEST(senders_queue_at_a_receiver_without_being_held_up) {
    ft_port a = {.bytes_each_s = 1}, b = a, receiver = a;
    assert_int_equal(ft_port_cross(&a, &receiver, 0, 2).end_ns, 2000000000);
    ft_span second = ft_port_cross(&b, &receiver, 0, 2);
    assert_int_equal(second.start_ns, 2000000000);
    assert_int_equal(second.end_ns, 4000000000);
    assert_int_equal(b.free_ns, 2000000000);
}

TEST(time_stops_instead_of_overflowing) {
    ft_port port = {.bytes_each_s = 1e-30};
    for (int i = 0; i < 4; i++) assert_int_equal(ft_port_pass(&port, 0, 1).end_ns, FT_END_OF_TIME_NS);
}

TEST(an_event_queue_breaks_ties_by_item) {
    ft_event_queue queue = {0};
    for (uint64_t i = 0; i < 100; i++)
        assert_true(ft_event_queue_push(&queue, (int64_t)(i * 37 % 100 / 10), i * 37 % 100));
    for (uint64_t i = 0; i < 100; i++) assert_int_equal(ft_event_queue_pop(&queue).item, i);
    ft_event_queue_clear(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slow_link_delays_only_what_waits_for_it),
                                       cmocka_unit_test(tasks_run_in_order_of_time_as_soon_as_they_can),
                                       cmocka_unit_test(senders_queue_at_a_receiver_without_being_held_up),
                                       cmocka_unit_test(time_stops_instead_of_overflowing),
                                       cmocka_unit_test(an_event_queue_breaks_ties_by_item)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
