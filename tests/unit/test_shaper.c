/* The parts of fabtap-shaper that need no device. */
#include "support/test.h"

#include "base/random.h"
#include "shaper/cell.h"
#include "shaper/governor.h"
#include "shaper/peers.h"
#include "shaper/schedule.h"

#include <arpa/inet.h>
#include <string.h>

enum { CELL_BYTES = 108, ROOM = CELL_BYTES - CELL_HEADER_BYTES };

/* Each packet repeats one letter, which is its name. */
typedef struct {
    byte_queue queue;
    cell_writer writer;
    cell_reader reader;
    char delivered[64];
    size_t delivered_bytes;
} tunnel;

static tunnel *new_tunnel(size_t queue_bytes) {
    static tunnel t;
    queue_free(&t.queue);
    t = (tunnel){.writer.sequence = UINT32_MAX};
    assert_true(queue_init(&t.queue, queue_bytes));
    return &t;
}

static bool offer(tunnel *t, char name, size_t bytes) {
    static uint8_t record[CELL_LENGTH_BYTES + MAX_PACKET_BYTES];
    memset(record + CELL_LENGTH_BYTES, name, bytes);
    return cell_queue_packet(&t->queue, record, bytes);
}

static void note(void *context, const uint8_t *packet, size_t bytes) {
    tunnel *t = context;
    assert_memory_equal(packet, packet + 1, bytes - 1);
    t->delivered[strlen(t->delivered)] = (char)packet[0];
    t->delivered_bytes += bytes;
}

typedef struct {
    uint8_t bytes[CELL_BYTES];
} cell;

static cell next_cell(tunnel *t) {
    cell c;
    memset(c.bytes, 0xee, CELL_BYTES);
    cell_write(&t->writer, &t->queue, c.bytes, CELL_BYTES);
    return c;
}

static cell_result take(tunnel *t, cell c) { return cell_read(&t->reader, c.bytes, CELL_BYTES, note, t); }

TEST(packets_of_any_size_arrive_whole) {
    for (size_t bytes = 1; bytes < 3 * (size_t)ROOM; bytes++) {
        tunnel *t = new_tunnel(1000);
        for (const char *pair = "abcdefgh"; *pair; pair += 2) {
            assert_true(offer(t, pair[0], bytes) && offer(t, pair[1], 40));
            while (queue_length(&t->queue)) assert_int_equal(take(t, next_cell(t)).status, CELL_ACCEPTED);
        }
        assert_string_equal(t->delivered, "abcdefgh");
        assert_int_equal(t->delivered_bytes, 4 * (bytes + 40));
    }
    tunnel *t = new_tunnel(1 << 17);
    offer(t, 'a', MAX_PACKET_BYTES);
    while (queue_length(&t->queue)) take(t, next_cell(t));
    assert_int_equal(t->delivered_bytes, MAX_PACKET_BYTES);
}

TEST(an_idle_cell_holds_nothing_of_earlier_ones) {
    const uint8_t expected[CELL_BYTES] = {0xf7, 1, 0, 0, 0xff, 0xff, 0xff, 0xff};
    assert_memory_equal(next_cell(new_tunnel(1000)).bytes, expected, CELL_BYTES);
}

TEST(a_full_queue_drops_whole_packets) {
    tunnel *t = new_tunnel(204);
    assert_true(offer(t, 'a', 100));
    assert_false(offer(t, 'b', 101));
    assert_true(offer(t, 'c', 100));
    while (queue_length(&t->queue)) take(t, next_cell(t));
    assert_string_equal(t->delivered, "ac");
}

TEST(a_lost_cell_costs_only_the_packets_in_it) {
    tunnel *t = new_tunnel(1000);
    for (const char *name = "abcdef"; *name; name++) offer(t, *name, 58);
    take(t, next_cell(t));
    const cell second = next_cell(t);
    assert_int_equal(take(t, next_cell(t)).lost_cells, 1);
    assert_int_equal(take(t, second).status, CELL_LATE);
    take(t, next_cell(t));
    assert_string_equal(t->delivered, "aef");
}

TEST(the_halves_of_two_packets_are_never_joined) {
    for (int restart = 0; restart < 2; restart++) {
        tunnel *t = new_tunnel(1000);
        offer(t, 'a', 2 * ROOM - CELL_LENGTH_BYTES), offer(t, 'b', 2 * ROOM - CELL_LENGTH_BYTES), offer(t, 'c', 9);
        take(t, next_cell(t));
        next_cell(t), next_cell(t);
        if (restart) t->writer.sequence = 1U << 31;
        const cell_result result = take(t, next_cell(t));
        assert_int_equal(result.status, restart ? CELL_AFTER_RESTART : CELL_ACCEPTED);
        assert_int_equal(result.lost_cells, restart ? 0 : 2);
        take(t, next_cell(t));
        assert_string_equal(t->delivered, "c");
    }
}

TEST(a_malformed_cell_changes_nothing) {
    tunnel *t = new_tunnel(1000);
    offer(t, 'a', 150);
    take(t, next_cell(t));
    const cell second = next_cell(t);
    cell other_version = second;
    other_version.bytes[1]++;
    assert_int_equal(take(t, other_version).status, CELL_MALFORMED);
    assert_int_equal(cell_read(&t->reader, second.bytes, CELL_HEADER_BYTES - 1, note, t).status, CELL_MALFORMED);
    take(t, second);
    assert_string_equal(t->delivered, "a");
}

static int behind(const peer_table *table, const char *text) {
    ip_address address = {.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    assert_int_equal(inet_pton(address.family, text, address.bytes), 1);
    return peer_in_front_of(table, &address);
}

TEST(the_longest_prefix_names_the_peer) {
    static peer_table table;
    assert_ok(peers_add(&table, "192.0.2.1=10.8.0.0/13,fd00::/9", NULL));
    assert_ok(peers_add(&table, "192.0.2.2=10.8.0.7,fd00::7", NULL));
    assert_int_equal(behind(&table, "10.15.255.255"), 0);
    assert_int_equal(behind(&table, "10.16.0.0"), NO_PEER);
    assert_int_equal(behind(&table, "10.8.0.7"), 1);
    assert_int_equal(behind(&table, "fd00::7"), 1);
    assert_int_equal(behind(&table, "fd7f::"), 0);
    assert_int_equal(behind(&table, "a08:7::"), NO_PEER);
}

TEST(a_packet_must_be_as_long_as_it_says) {
    uint8_t v4[24] = {0x45, 0, 0, 24, [12] = 10, [16] = 11}, v6[44] = {0x60, [5] = 4, [8] = 12, [24] = 13};
    ip_address source, destination;
    assert_true(packet_addresses(v4, 24, &source, &destination) && source.bytes[0] == 10 && destination.bytes[0] == 11);
    assert_true(packet_addresses(v6, 44, &source, &destination) && source.bytes[0] == 12 && destination.bytes[0] == 13);
    assert_false(packet_addresses(v4, 23, &source, &destination) || packet_addresses(v6, 43, &source, &destination));
}

static schedule schedule_of(const char *spec, unsigned size_class, cell_path path) {
    ft_defense *defense;
    schedule s;
    assert_ok(ft_defense_parse(spec, &defense, NULL));
    assert_ok(schedule_make(defense, size_class, 2, path, 500000, &s, NULL));
    ft_defense_free(defense);
    return s;
}

TEST(cells_fill_frames_that_wireguard_need_not_pad) {
    static const struct {
        const char *spec;
        cell_path path;
        unsigned frame_bytes, cell_bytes;
    } CASES[] = {
        {"constant:rate=1Gbit", {1420, .wireguard = true}, 1494, 1392},
        {"constant:rate=1Gbit", {1420, .wireguard = true, .ipv6_underlay = true, .ipv6_cells = true}, 1514, 1372},
        {"constant:rate=1Gbit,size=1514", {1440, .wireguard = true}, 1514, 1412},
        {"constant:rate=1Gbit,size=1000", {1420, .wireguard = true}, 986, 884},
        {"constant:rate=1Gbit,size=1000", {.mtu_bytes = 1500}, 1000, 958},
        {"constant:rate=1Gbit", {.mtu_bytes = 65536}, 16384, 16342},
    };
    for (size_t i = 0; i < FT_COUNT(CASES); i++) {
        const schedule s = schedule_of(CASES[i].spec, 0, CASES[i].path);
        assert_int_equal(s.table.frame_bytes, CASES[i].frame_bytes);
        assert_int_equal(s.cell_bytes, CASES[i].cell_bytes);
        assert_near(schedule_bits_each_s(&s), 1e9, 1e-12);
    }
}

static const cell_path ETHERNET = {.mtu_bytes = 1500};

TEST(a_constant_rate_keeps_time_for_a_year) {
    const schedule s = schedule_of("constant:rate=1Gbit,size=1250", 0, ETHERNET);
    assert_int_equal(schedule_batch_cells(&s, 12345), 50);
    assert_int_equal(schedule_time_ns(&s, UINT64_C(3153600000000)), INT64_C(31536000000000000));
    assert_int_equal(schedule_cell_at(&s, 10001), 2);
}

TEST(a_batch_ends_with_its_slot) {
    const schedule s = schedule_of("slots:period=10ms,bytes=26kB,classes=3,duty=25%,size=1000", 3, ETHERNET);
    assert_int_equal(schedule_batch_cells(&s, 0), 20);
    assert_int_equal(schedule_batch_cells(&s, 100), 4);
    assert_int_equal(schedule_time_ns(&s, 52), 1250000);
    assert_int_equal(schedule_time_ns(&s, 104), 10000000);
    assert_int_equal(schedule_cell_at(&s, 1), 104);
    assert_int_equal(schedule_round_end_ns(&s, 1), 10000000);
}

TEST(tamaraw_ends_with_a_round) {
    const schedule s = schedule_of("tamaraw:rate=1Mbit,round=2s", 0, ETHERNET);
    assert_int_equal(s.batch_cells, 1);
    assert_int_equal(schedule_round_end_ns(&s, 1999999999), 2000000000);
    assert_int_equal(schedule_round_end_ns(&s, 2000000000), 4000000000);
}

TEST(dither_keeps_batches_in_order_and_spreads_them_evenly) {
    static const char *const SPECS[] = {"constant:rate=1Gbit", "constant:rate=1Mbit",
                                        "slots:period=10ms,bytes=26kB,classes=1,duty=25%,size=1000"};
    enum { BATCHES = 100000, DITHER_NS = 4000000, QUARTERS = 4 };
    for (size_t i = 0; i < FT_COUNT(SPECS); i++) {
        schedule s = schedule_of(SPECS[i], 0, ETHERNET);
        s.dither_ns = DITHER_NS;
        ft_random random = {i};
        departure previous = {0};
        double shares[QUARTERS] = {0};
        for (uint64_t batch = 0, first = 0; batch < BATCHES; batch++, first += schedule_batch_cells(&s, first)) {
            const departure d = schedule_departure(&s, first, previous, ft_random_bits(&random));
            assert_int_equal(d.due_ns, schedule_time_ns(&s, first));
            assert_in_range(d.delay_ns, 0, DITHER_NS);
            assert_true(d.due_ns + d.delay_ns >= previous.due_ns + previous.delay_ns);
            shares[d.delay_ns * QUARTERS / (DITHER_NS + 1)] += 1.0 / BATCHES;
            previous = d;
        }
        for (size_t k = 0; k < QUARTERS; k++) assert_near(shares[k], 0.25, 0.2);
    }
}

/* The share of the rate that is left after a minute, where the full rate has this cost and wireguard-go can read that
 * share of it. */
static double settled_share(cell_cost full, double readable_share) {
    governor g = {.rate_share = 1};
    for (int window = 0; window < 240; window++) {
        const double r = g.rate_share;
        governor_judge(&g, (cell_cost){fmin(1, r * full.work_share), fmin(1, r * full.sender_share),
                                       fmin(1, r * full.wireguard_share), fmax(0, 1 - readable_share / r)});
    }
    return g.rate_share;
}

TEST(the_governor_settles_just_under_the_first_limit) {
    const cell_cost bearable = {0.7, 0.45, 0.3, 0};
    assert_true(settled_share(bearable, 1) == 1);
    assert_true(settled_share(bearable, 0) == 1);
    assert_near(settled_share(bearable, 0.25), 0.23, 0.15);
    assert_near(settled_share((cell_cost){10, 1, 0, 0}, 1), 0.068, 0.15);
    assert_near(settled_share((cell_cost){0.3, 1, 0, 0}, 1), 0.45, 0.15);
    assert_near(settled_share((cell_cost){0.1, 0.1, 1, 0}, 1), 0.32, 0.15);
}

TEST(the_governor_bears_a_pause_and_never_raises_the_rate) {
    const cell_cost light = {0.1, 0.1, 0.1, 0}, heavy = {1, 1, 1, 0.5};
    governor g = {.rate_share = 1};
    for (int window = 0; window < 30; window++) governor_judge(&g, window % 3 ? heavy : light);
    assert_true(g.rate_share == 1);
    governor_judge(&g, heavy);
    for (int window = 0; window < 30; window++) governor_judge(&g, light);
    assert_true(g.rate_share == 0.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_of_any_size_arrive_whole),
        cmocka_unit_test(an_idle_cell_holds_nothing_of_earlier_ones),
        cmocka_unit_test(a_full_queue_drops_whole_packets),
        cmocka_unit_test(a_lost_cell_costs_only_the_packets_in_it),
        cmocka_unit_test(the_halves_of_two_packets_are_never_joined),
        cmocka_unit_test(a_malformed_cell_changes_nothing),
        cmocka_unit_test(the_longest_prefix_names_the_peer),
        cmocka_unit_test(a_packet_must_be_as_long_as_it_says),
        cmocka_unit_test(cells_fill_frames_that_wireguard_need_not_pad),
        cmocka_unit_test(a_constant_rate_keeps_time_for_a_year),
        cmocka_unit_test(a_batch_ends_with_its_slot),
        cmocka_unit_test(tamaraw_ends_with_a_round),
        cmocka_unit_test(dither_keeps_batches_in_order_and_spreads_them_evenly),
        cmocka_unit_test(the_governor_settles_just_under_the_first_limit),
        cmocka_unit_test(the_governor_bears_a_pause_and_never_raises_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
