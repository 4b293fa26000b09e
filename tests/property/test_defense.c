/* Seeded properties of the replay, over generated jobs and random chains of defenses. */
#include "support/test.h"

#include "base/stats.h"
#include "sim/defense/replay.h"

#include <fabtap/synth.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CASES = 60, WINDOWS = 12, RESOLUTION_NS = 1000000 };

#define ONE_OF(random, items) (items)[ft_random_below(random, FT_COUNT(items))]

static const char *const DELAYS[] = {"none", "jitter:max=3ms", "pace:rate=20Mbit", "pace:rate=300Mbit,burst=0"};
static const char *const PADDING[] = {"pad",
                                      "pad:size=512",
                                      "pad-bursts",
                                      "pad-bursts:to=padme",
                                      "pad-bursts:to=1MB",
                                      "dummies:rate=2Mbit,size=20kB",
                                      "front:packets=200,min=0.1s,max=1s",
                                      "cover",
                                      "cover:decoys=1"};
static const char *const TIMETABLES[] = {"constant:rate=15Mbit", "constant:rate=200Mbit,size=1000",
                                         "tamaraw:rate=100Mbit,round=1s", "slots:period=4ms,bytes=20kB",
                                         "netshaper:sensitivity=20kB,interval=5ms"};

typedef struct {
    ft_random random;
    ft_trace *trace;
    ft_analysis *analysis;
    char spec[256];
} example;

static example example_of(uint64_t seed) {
    static const char *const LAYOUTS[] = {
        "\"scheme\": \"ddp\", \"bucket\": \"200kB\"",
        "\"scheme\": \"fsdp\"",
        "\"scheme\": \"parameter-server\"",
        "\"tp\": 2",
        "\"pp\": 2, \"micro_batches\": 3",
        "\"background_hosts\": 2, \"background_rate\": \"5Mbit\", \"input\": \"30kB\""};
    static const char *const TRANSPORTS[] = {"gloo", "roce", "sockets"}, *const DETAILS[] = {"collective", "message"};
    example e = {.random = {seed}};
    const char *layout = ONE_OF(&e.random, LAYOUTS), *transport = ONE_OF(&e.random, TRANSPORTS);
    char json[512];
    snprintf(
        json, sizeof json,
        "{\"model\": \"llama-7b\", \"layers\": 2, \"hidden\": 64, \"heads\": 4, \"vocabulary\": 500, \"sequence\": 32,"
        "\"gpu_flops\": \"1G\", \"link_rate\": \"1Gbit\", \"plan\": \"init, train 6, checkpoint\", \"seed\": %u, %s,"
        "\"transport\": \"%s\", \"detail\": \"%s\"}",
        (unsigned)seed, layout, transport, ONE_OF(&e.random, DETAILS));
    ft_synth *synth = ft_synth_new();
    assert_ok(ft_synth_load(synth, json, strlen(json), NULL));
    assert_ok(ft_synth_trace(synth, &e.trace, NULL));
    ft_synth_free(synth);
    assert_ok(ft_analyze(e.trace, NULL, &e.analysis, NULL));
    return e;
}

static void example_free(example *e) {
    ft_analysis_free(e->analysis);
    ft_trace_free(e->trace);
}

static void chain(example *e, const char *defense) {
    size_t used = strlen(e->spec);
    snprintf(e->spec + used, sizeof e->spec - used, "%s%s", used ? "+" : "", defense);
}

static void chain_with_padding(example *e) {
    if (ft_random_below(&e->random, 3) == 0) chain(e, "tunnel");
    chain(e, ONE_OF(&e->random, DELAYS));
    uint64_t shape = ft_random_below(&e->random, 3);
    if (shape != 0) chain(e, ONE_OF(&e->random, PADDING));
    chain(e, shape == 2 ? ONE_OF(&e->random, DELAYS) : ONE_OF(&e->random, TIMETABLES));
}

static ft_defended *defend(const example *e, uint64_t seed) {
    ft_defense *defense;
    ft_defended *defended;
    assert_ok(ft_defense_parse(e->spec, &defense, NULL));
    const ft_defend_options options = {.size = sizeof options, .analysis = e->analysis, .seed = seed};
    assert_ok(ft_defend(e->trace, defense, &options, &defended, NULL));
    ft_defense_free(defense);
    return defended;
}

#define EACH_TRANSFER(t, trace)                                                                                        \
    for (const ft_transfer *(t) = ft_trace_transfers(trace); (t) < ft_trace_transfers(trace) + ft_trace_count(trace);  \
         (t)++)

/* The bytes of a pair in a span, give or take one packet of each transfer that the span cuts. */
static ft_range bytes_in(const ft_trace *trace, uint32_t src, uint32_t dst, int64_t from_ns, int64_t to_ns) {
    ft_range sum = {0, 0};
    EACH_TRANSFER(t, trace) {
        if (t->src != src || (t->dst != dst && dst != FT_NONE) || t->end_ns < from_ns || t->start_ns > to_ns) continue;
        bool whole = t->start_ns >= from_ns && t->end_ns <= to_ns;
        double inside_ns = (double)((t->end_ns < to_ns ? t->end_ns : to_ns) - ft_later(t->start_ns, from_ns));
        double bytes = (double)t->wire_bytes * (whole ? 1 : inside_ns / (double)(t->end_ns - t->start_ns));
        sum.low += bytes - (whole ? 0 : t->largest_packet);
        sum.high += bytes + (whole ? 0 : t->largest_packet);
    }
    return sum;
}

TEST(no_defense_costs_nothing) {
    for (uint64_t seed = 0; seed < CASES; seed++) {
        example e = example_of(seed);
        chain(&e, "none");
        ft_defended *d = defend(&e, 0);
        const ft_defense_cost *cost = ft_defended_cost(d);
        assert_true(fabs(cost->slowdown) < 1e-6 && cost->bandwidth_overhead == 0);
        assert_near(cost->duration_after_s, cost->duration_before_s, 1e-6);
        ft_defended_free(d);
        example_free(&e);
    }
}

/* Without dummies this can be seen from outside: by any time a pair has sent no more than it had, and in the end as
 * much. */
TEST(delays_lose_nothing_and_hasten_nothing) {
    for (uint64_t seed = 0; seed < CASES; seed++) {
        example e = example_of(seed);
        chain(&e, ONE_OF(&e.random, DELAYS));
        chain(&e, ONE_OF(&e.random, DELAYS));
        ft_defended *d = defend(&e, seed);
        const ft_trace *after = ft_defended_trace(d);
        for (int i = 0; i < WINDOWS; i++) {
            const ft_transfer *t = ft_trace_transfers(after) + ft_random_below(&e.random, ft_trace_count(after));
            assert_true(bytes_in(after, t->src, t->dst, 0, t->end_ns).low <=
                        bytes_in(e.trace, t->src, t->dst, 0, t->end_ns + RESOLUTION_NS).high);
            assert_true(bytes_in(after, t->src, t->dst, 0, INT64_MAX).low ==
                        bytes_in(e.trace, t->src, t->dst, 0, INT64_MAX).low);
        }
        uint64_t payload_bytes = 0;
        EACH_TRANSFER(t, e.trace) payload_bytes += t->payload_bytes;
        EACH_TRANSFER(t, after) payload_bytes -= t->payload_bytes;
        assert_int_equal(payload_bytes, 0);
        assert_true(ft_defended_cost(d)->slowdown > -0.05 &&
                    ft_defended_cost(d)->duration_after_s >= ft_defended_cost(d)->duration_before_s);
        ft_defended_free(d);
        example_free(&e);
    }
}

/* The real bytes that came and went within a span must fit into what the wire shows for that span. */
static void check_room(const ft_replay *r, const ft_piece *first, const ft_piece *last) {
    const int64_t from_ns = first->offered_ns, to_ns = last->delivered_ns, origin_ns = r->plan.origin_ns;
    if (to_ns < from_ns) return;
    double real_bytes = 0;
    FT_EACH (p, r->plan.pieces)
        if (p->path == first->path && p->offered_ns >= from_ns && p->delivered_ns <= to_ns)
            real_bytes += (double)p->transfer.wire_bytes;
    assert_true(real_bytes <= bytes_in(r->wire.trace, first->transfer.src, first->transfer.dst,
                                       origin_ns + from_ns - RESOLUTION_NS, origin_ns + to_ns + RESOLUTION_NS)
                                  .high);
}

TEST(padding_loses_nothing_and_hastens_nothing) {
    for (uint64_t seed = 0; seed < 2 * (uint64_t)CASES; seed++) {
        example e = example_of(seed);
        chain_with_padding(&e);
        ft_defense *defense;
        assert_ok(ft_defense_parse(e.spec, &defense, NULL));
        ft_defense_cost cost;
        ft_remarks notes = {0};
        ft_replay r = {.cost = &cost, .notes = &notes};
        const ft_defend_options options = {.seed = seed, .link_bits_each_s = seed % 2 ? 400e6 : 0};
        assert_ok(ft_replay_run(&r, e.trace, ft_analysis_job(e.analysis, 0), defense, &options, NULL));

        assert_int_equal(r.undelivered, 0);
        FT_EACH (p, r.plan.pieces) {
            assert_true(p->transfer.start_ns <= p->offered_ns && p->offered_ns <= p->left_ns &&
                        p->left_ns <= p->delivered_ns);
            assert_true(p->delivered_ns >= p->offered_ns + ft_piece_duration_ns(p));
        }
        for (int i = 0; i < WINDOWS; i++) {
            size_t first = ft_random_below(&e.random, r.plan.pieces.count), reach = (size_t)1 << i;
            check_room(&r, &r.plan.pieces.at[first],
                       &r.plan.pieces.at[ft_min(first + reach - 1, r.plan.pieces.count - 1)]);
        }
        ft_replay_clear(&r);
        ft_defense_free(defense);
        example_free(&e);
    }
}

TEST(padded_traffic_shows_only_sizes_and_times) {
    for (uint64_t seed = 0; seed < CASES; seed++) {
        example e = example_of(seed);
        chain_with_padding(&e);
        ft_defended *d = defend(&e, seed);
        const ft_job *job = ft_analysis_job(e.analysis, 0);
        assert_non_null(job);
        uint32_t host;
        assert_ok(ft_trace_host(e.trace, job->hosts[0], &host, NULL));
        ft_map flows = {0};
        EACH_TRANSFER(t, ft_defended_trace(d)) {
            if (t->src != host) continue;
            assert_int_equal(t->flags & ~FT_TRANSFER_CONTROL, FT_TRANSFER_PADDED);
            if (t->flags & FT_TRANSFER_CONTROL) assert_true(t->largest_packet <= 256);
            assert_int_equal(t->payload_bytes | t->sequence_first | t->sequence_end | t->samples | t->tap, 0);
            assert_int_equal(ft_map_intern(&flows, t->dst, t->flow), t->flow);
            assert_in_range(t->wire_bytes, (uint64_t)t->packets * t->smallest_packet,
                            (uint64_t)t->packets * t->largest_packet);
        }
        assert_true(flows.count > 0);
        assert_int_equal(ft_trace_totals(ft_defended_trace(d))->rdma_packets, 0);
        ft_map_clear(&flows);
        ft_defended_free(d);
        example_free(&e);
    }
}

TEST(a_token_bucket_is_obeyed) {
    const double bytes_each_s = 25e6 / 8, burst_bytes = 50e3;
    for (uint64_t seed = 0; seed < CASES; seed++) {
        example e = example_of(seed);
        chain(&e, "pace:rate=25Mbit,burst=50kB");
        ft_defended *d = defend(&e, 0);
        const ft_trace *after = ft_defended_trace(d);
        uint32_t host;
        assert_ok(ft_trace_host(e.trace, ft_analysis_job(e.analysis, 0)->hosts[0], &host, NULL));
        for (int i = 0; i < WINDOWS; i++) {
            int64_t from_ns = ft_trace_transfers(after)[ft_random_below(&e.random, ft_trace_count(after))].start_ns;
            int64_t span_ns = (int64_t)RESOLUTION_NS << i;
            assert_true(bytes_in(after, host, FT_NONE, from_ns, from_ns + span_ns).low <=
                        2 * burst_bytes + bytes_each_s * (double)span_ns / 1e9);
        }
        ft_defended_free(d);
        example_free(&e);
    }
}

static bool are_equal(const ft_defended *a, const ft_defended *b) {
    const ft_trace *x = ft_defended_trace(a), *y = ft_defended_trace(b);
    return ft_trace_count(x) == ft_trace_count(y) &&
           memcmp(ft_trace_transfers(x), ft_trace_transfers(y), ft_trace_count(x) * sizeof(ft_transfer)) == 0;
}

TEST(the_seed_decides_the_result) {
    for (uint64_t seed = 0; seed < CASES / 4; seed++) {
        example e = example_of(seed);
        chain(&e, ONE_OF(&e.random, PADDING));
        chain(&e, "jitter");
        ft_defended *runs[] = {defend(&e, 1), defend(&e, 1), defend(&e, 2)};
        assert_true(are_equal(runs[0], runs[1]));
        assert_false(are_equal(runs[0], runs[2]));
        for (size_t i = 0; i < FT_COUNT(runs); i++) ft_defended_free(runs[i]);
        example_free(&e);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_defense_costs_nothing),
                                       cmocka_unit_test(delays_lose_nothing_and_hasten_nothing),
                                       cmocka_unit_test(padding_loses_nothing_and_hastens_nothing),
                                       cmocka_unit_test(padded_traffic_shows_only_sizes_and_times),
                                       cmocka_unit_test(a_token_bucket_is_obeyed),
                                       cmocka_unit_test(the_seed_decides_the_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
