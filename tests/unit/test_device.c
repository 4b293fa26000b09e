/* Devices that a test machine does not have: an RDMA sniffer, and adapters with clocks. The functions here take the
 * place of libpcap's, and behave as its pcap-rdmasniff.c and pcap-linux.c do. */
#include "support/test.h"

#include "input/live/source.h"
#include "input/live/status.h"

#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    bool is_rdma, has_clock, may_use_clock;
    bool clock_chosen, armed;
    int events, waiting;
    struct timeval time;
    struct pcap_stat counts;
    time_t host_step_s;
} device;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += device.host_step_s;
    return result;
}

pcap_t *pcap_create(const char *name, char *cause) { /* NOLINT(readability-non-const-parameter) */
    (void)name, (void)cause;
    device.clock_chosen = false;
    return pcap_open_dead(device.is_rdma ? DLT_INFINIBAND : DLT_EN10MB, 9216);
}

int pcap_list_tstamp_types(pcap_t *p, int **kinds) {
    (void)p;
    *kinds = malloc(sizeof **kinds);
    **kinds = device.has_clock ? PCAP_TSTAMP_ADAPTER_UNSYNCED : PCAP_TSTAMP_HOST;
    return 1;
}

int pcap_set_tstamp_type(pcap_t *p, int kind) {
    (void)p;
    device.clock_chosen = kind == PCAP_TSTAMP_ADAPTER_UNSYNCED;
    return 0;
}

int pcap_activate(pcap_t *p) {
    (void)p;
    return device.clock_chosen && !device.may_use_clock ? PCAP_ERROR_PERM_DENIED : 0;
}

int pcap_get_tstamp_precision(pcap_t *p) {
    (void)p;
    return device.is_rdma ? PCAP_TSTAMP_PRECISION_MICRO : PCAP_TSTAMP_PRECISION_NANO;
}

int pcap_setfilter(pcap_t *p, struct bpf_program *program) {
    (void)p;
    return bpf_validate(program->bf_insns, (int)program->bf_len) ? 0 : PCAP_ERROR;
}

int pcap_setnonblock(pcap_t *p, int on, char *cause) { /* NOLINT(readability-non-const-parameter) */
    (void)p, (void)on, (void)cause;
    return 0;
}

int pcap_get_selectable_fd(pcap_t *p) {
    (void)p;
    return device.events;
}

int pcap_stats(pcap_t *p, struct pcap_stat *counts) {
    (void)p;
    *counts = device.counts;
    return 0;
}

/* The sniffer waits for an event, and then gives packets without another until it finds its queue empty. */
int pcap_dispatch(pcap_t *p, int most, pcap_handler take, u_char *context) {
    (void)p;
    eventfd_t event;
    if (!device.armed && eventfd_read(device.events, &event) != 0 && device.is_rdma) fail_msg("this would block");
    static const u_char FRAME[60];
    int count = 0;
    for (; count < most && device.waiting; count++, device.waiting--)
        take(context, &(struct pcap_pkthdr){device.time, sizeof FRAME, 4154}, FRAME);
    device.armed = count == most;
    return count;
}

static int set_up(void **state) {
    (void)state;
    memset(&device, 0, sizeof device);
    device.events = eventfd(0, EFD_NONBLOCK);
    return 0;
}

static int tear_down(void **state) {
    ft_live_free(*state);
    *state = NULL;
    return close(device.events);
}

static ft_live *open_device(void **state, const char *name, ft_timestamps timestamps) {
    ft_live *live;
    ft_live_free(*state);
    assert_ok(ft_live_open(&(ft_live_options){sizeof(ft_live_options), name, .timestamps = timestamps}, &live, NULL));
    return *state = live;
}

/* Gives the last record. */
static ft_record receive(ft_live *live, int packets) {
    device.waiting = packets;
    eventfd_write(device.events, 1);
    ft_record batch[FT_BATCH], last = {0};
    for (size_t count = 1; count;) {
        assert_ok(ft_live_next(live, batch, &count, NULL));
        if (count) last = batch[count - 1];
    }
    assert_int_equal(device.waiting, 0);
    return last;
}

static void an_rdma_device_is_read_without_blocking_and_its_drops_are_unknown(void **state) {
    device.is_rdma = true;
    device.time = (struct timeval){1700000000, 5};
    ft_live *live = open_device(state, "mock5_0", FT_TIMESTAMPS_AUTO);
    receive(live, 2 * FT_BATCH);
    const ft_record last = receive(live, FT_BATCH + 1);
    assert_int_equal(last.time_ns, 1700000000000005000);
    assert_int_equal(last.link_type, 247);

    ft_live_stop(live);
    ft_record batch[FT_BATCH];
    for (size_t count; !live->ended;) assert_ok(ft_live_next(live, batch, &count, NULL));
    json_t *source = ft_source_json(&live->options, ft_live_status_of(live));
    assert_int_equal(json_integer_value(json_object_get(source, "packets")), 3 * FT_BATCH + 1);
    assert_true(json_is_null(json_object_get(source, "dropped")));
    assert_contains(json_string_value(json_object_get(source, "dropped_reason")), "does not count");
    json_decref(source);
}

static void an_adapters_clock_is_used_where_it_is_offered_and_allowed(void **state) {
    device.has_clock = device.may_use_clock = true;
    assert_true(open_device(state, "lo", FT_TIMESTAMPS_AUTO)->status.hardware_timestamps && device.clock_chosen);
    assert_false(open_device(state, "lo", FT_TIMESTAMPS_HOST)->status.hardware_timestamps || device.clock_chosen);
    device.may_use_clock = false;
    assert_false(open_device(state, "lo", FT_TIMESTAMPS_AUTO)->status.hardware_timestamps || device.clock_chosen);
    ft_live *live;
    ft_error err;
    const ft_live_options insisting = {sizeof insisting, "lo", .timestamps = FT_TIMESTAMPS_HARDWARE};
    assert_int_equal(ft_live_open(&insisting, &live, &err), FT_ERR_IO);
    assert_contains(err.message, "cap_net_admin");
}

static void a_clock_that_counts_from_1970_is_given_the_date_and_keeps_its_intervals(void **state) {
    device.has_clock = device.may_use_clock = true;
    ft_live *live = open_device(state, "lo", FT_TIMESTAMPS_AUTO);
    const int64_t before_ns = ft_unix_ns();
    device.time = (struct timeval){100, 7};
    const int64_t first_ns = receive(live, 1).time_ns;
    assert_in_range(first_ns, before_ns, ft_unix_ns());
    device.time = (struct timeval){101, 10};
    assert_int_equal(receive(live, 1).time_ns - first_ns, 1000000003);
}

static int64_t receive_stamped(ft_live *live, int64_t stamp_ns) {
    device.time = (struct timeval){stamp_ns / FT_NS_PER_S, stamp_ns % FT_NS_PER_S};
    return receive(live, 1).time_ns;
}

static void assert_near_ns(int64_t time_ns, int64_t truth_ns, int64_t slack_ns) {
    assert_in_range(time_ns, truth_ns - slack_ns, truth_ns + slack_ns);
}

static void a_step_of_the_hosts_clock_is_measured_and_taken_out(void **state) {
    ft_live *live = open_device(state, "lo", FT_TIMESTAMPS_AUTO);
    assert_null(ft_live_note(live));
    const int64_t waiting_ns = ft_unix_ns();
    device.host_step_s = -2;
    assert_near_ns(receive_stamped(live, waiting_ns), waiting_ns, 0); /* it was in the ring already */
    const int64_t stamp_ns = ft_unix_ns();
    assert_near_ns(receive_stamped(live, stamp_ns), stamp_ns + 2 * FT_NS_PER_S, FT_NS_PER_MS);
    assert_contains(ft_live_note(live), "moved on by 2");

    device.host_step_s = 0;
    const int64_t righted_ns = ft_unix_ns();
    assert_near_ns(receive_stamped(live, righted_ns), righted_ns, FT_NS_PER_MS);
    assert_int_equal(live->status.set_backs, 1);
}

static void a_step_of_an_hour_is_taken_out_only_on_request(void **state) {
    for (int steady = 0; steady < 2; steady++) {
        device.host_step_s = 0;
        ft_live *live = open_device(state, "lo", FT_TIMESTAMPS_AUTO);
        live->stays_steady = steady;
        device.host_step_s = -3600;
        const int64_t stamp_ns = ft_unix_ns();
        assert_near_ns(receive_stamped(live, stamp_ns), stamp_ns + FT_NS_PER_S * 3600 * steady, FT_NS_PER_MS);
        assert_contains(ft_live_note(live), steady ? "moved on" : "as it gave them");
    }
}

static void an_adapters_clock_that_is_set_back_goes_on_from_where_it_was(void **state) {
    device.has_clock = device.may_use_clock = true;
    ft_live *live = open_device(state, "lo", FT_TIMESTAMPS_AUTO);
    const int64_t begun_ns = ft_steady_ns(), first_ns = receive_stamped(live, 100 * FT_NS_PER_S);
    const int64_t second_ns = receive_stamped(live, 97 * FT_NS_PER_S);
    assert_in_range(second_ns, first_ns, first_ns + ft_steady_ns() - begun_ns);
    assert_int_equal(receive_stamped(live, 97 * FT_NS_PER_S + 5), second_ns + 5);
    assert_int_equal(live->status.set_backs, 1);
}

static void counts_of_drops_outgrow_32_bits(void **state) {
    ft_live *live = open_device(state, "lo", FT_TIMESTAMPS_AUTO);
    for (int i = 0; i < 5; i++) {
        device.counts.ps_drop += 1U << 30;
        device.counts.ps_ifdrop = i < 3 ? 100 : 0; /* the driver was loaded again */
        ft_live_status_of(live);
    }
    assert_int_equal(live->status.dropped, UINT64_C(5) << 30);
    assert_int_equal(live->status.interface_dropped, 100);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {CASE(an_rdma_device_is_read_without_blocking_and_its_drops_are_unknown),
                                       CASE(an_adapters_clock_is_used_where_it_is_offered_and_allowed),
                                       CASE(a_clock_that_counts_from_1970_is_given_the_date_and_keeps_its_intervals),
                                       CASE(a_step_of_the_hosts_clock_is_measured_and_taken_out),
                                       CASE(a_step_of_an_hour_is_taken_out_only_on_request),
                                       CASE(an_adapters_clock_that_is_set_back_goes_on_from_where_it_was),
                                       CASE(counts_of_drops_outgrow_32_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
