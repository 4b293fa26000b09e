/* Job discovery: which links are mutual, and how they fall into components, runs, stages and rails. */
#include "support/test.h"

#include "analysis/jobs/discover.h"
#include "analysis/jobs/mutual.h"
#include "base/random.h"

#include <stdio.h>

enum { HOSTS = 32, STORAGE = HOSTS - 1 };

typedef struct {
    ft_trace *trace;
    ft_plans *plans;
    ft_arena arena, scratch;
    ft_fabric fabric;
} scene;

/* Names sort as the numbers do, so that a host keeps its number when the trace is finished. */
static int set_up(void **state) {
    static scene s;
    s = (scene){.trace = ft_trace_new(), .plans = ft_plans_new()};
    for (uint32_t i = 0, host; i < HOSTS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "h%u", 100 + i);
        assert_ok(ft_trace_host(s.trace, name, &host, NULL));
    }
    *state = &s;
    return 0;
}

static int tear_down(void **state) {
    scene *s = *state;
    ft_arena_release(&s->arena, NULL);
    ft_arena_release(&s->scratch, NULL);
    ft_plans_free(s->plans);
    ft_trace_free(s->trace);
    return 0;
}

static void add(scene *s, uint32_t src, uint32_t dst, double start_s, double lasts_s, double bytes) {
    const ft_transfer t = {(int64_t)(start_s * 1e9),
                           (int64_t)((start_s + lasts_s) * 1e9),
                           (uint64_t)bytes,
                           (uint64_t)bytes,
                           .src = src,
                           .dst = dst};
    assert_ok(ft_trace_add(s->trace, &t, NULL));
}

/* Hosts `first` and up, in a ring. A step computes for about 0.7 s, and then sends three unequal buckets. */
typedef struct {
    uint32_t first, hosts;
    size_t steps;
    double start_s, bytes; /* of a step, on each link */
    double jitter;
    uint64_t seed; /* rings with one seed have the same delays */
    double lag_s;  /* added to each step */
} ring;

/* Returns the time at which it ends. */
static double add_ring(scene *s, ring r) {
    static const double BUCKETS[] = {0.17, 0.5, 0.33};
    ft_random random = ft_random_fork(r.seed, 1);
    double now_s = r.start_s;
    for (size_t step = 0; step < r.steps; step++) {
        now_s += 0.7 * (1 + r.jitter * ft_random_normal(&random)) + r.lag_s;
        for (size_t bucket = 0; bucket < FT_COUNT(BUCKETS); bucket++) {
            for (uint32_t i = 0; i < r.hosts; i++)
                add(s, r.first + i, r.first + (i + 1) % r.hosts, now_s, 0.08, r.bytes * BUCKETS[bucket]);
            now_s += 0.1;
        }
    }
    return now_s;
}

/* Along the ring, from its first host to its last, in the first half second. */
static void add_broadcast(scene *s, uint32_t first, uint32_t hosts, double bytes) {
    for (uint32_t i = 0; i + 1 < hosts; i++) add(s, first + i, first + i + 1, 0, 0.5, bytes);
}

static const ft_fabric *fabric_of(scene *s) {
    assert_ok(ft_trace_finish(s->trace, NULL));
    s->fabric = ft_fabric_of(s->trace, NULL, &(ft_worker){&s->arena, &s->scratch, 1});
    return &s->fabric;
}

static ft_view mutual_links(scene *s) { return ft_mutual_links(fabric_of(s), &s->arena); }

static ft_candidates jobs_of(scene *s) {
    const ft_candidates found = ft_discover(fabric_of(s), s->plans, &(ft_worker){&s->arena, &s->scratch, 1});
    return ft_join_rails(found, &s->arena, &s->scratch);
}

static void check_jobs(scene *s, size_t count, size_t hosts_each, size_t steps_each) {
    const ft_candidates jobs = jobs_of(s);
    assert_int_equal(jobs.count, count);
    FT_EACH (job, jobs) {
        assert_int_equal(job->hosts.count, hosts_each);
        assert_int_equal(job->cadence.steps.count, steps_each);
    }
}

TEST(rings_that_share_no_host_are_components) {
    scene *s = *state;
    add_ring(s, (ring){0, 3, 5, .bytes = 1e7});
    add_ring(s, (ring){3, 4, 5, .bytes = 1e7});
    const ft_views components = ft_components(mutual_links(s), &s->arena);
    assert_int_equal(components.count, 2);
    assert_int_equal(ft_hosts_of(components.at[0], &s->arena).count, 3);
    assert_int_equal(ft_hosts_of(components.at[1], &s->arena).count, 4);
}

TEST(a_download_is_not_mutual_nor_is_a_later_upload) {
    scene *s = *state;
    for (int i = 0; i < 10; i++) add(s, 0, 1, i, 0.5, 1e7), add(s, 1, 0, 20 + i, 0.5, 1e7);
    assert_int_equal(mutual_links(s).count, 0);
}

TEST(a_heavy_broadcast_hides_no_link_of_a_ring) {
    scene *s = *state;
    add_broadcast(s, 0, 2, 1e10);
    add_broadcast(s, 2, 4, 1e10);
    add_ring(s, (ring){0, 2, 12, 1, 1e6, .jitter = 0.02});
    add_ring(s, (ring){2, 4, 12, 1, 1e6, .jitter = 0.02});
    assert_int_equal(mutual_links(s).count, 6);
}

TEST(checkpoints_as_heavy_as_the_gradients_do_not_make_storage_a_rank) {
    scene *s = *state;
    double now_s = 0;
    for (int cycle = 0; cycle < 10; cycle++) {
        now_s = add_ring(s, (ring){0, 4, 5, now_s, .bytes = 1e7});
        add(s, 0, STORAGE, now_s, 0.5, 5e7);
    }
    assert_int_equal(ft_hosts_of(mutual_links(s), &s->arena).count, 4);
}

TEST(one_port_of_a_ring_keeps_both_neighbours) {
    scene *s = *state;
    for (int i = 0; i < 10; i++) add(s, 0, 1, i, 0.2, 1e7), add(s, 1, 2, i, 0.2, 1e7);
    assert_int_equal(mutual_links(s).count, 2);
}

TEST(another_model_on_the_same_hosts_is_another_run) {
    scene *s = *state;
    const double end_s = add_ring(s, (ring){0, 4, 12, 0, 1e7, .jitter = 0.02});
    add_ring(s, (ring){0, 4, 12, end_s + 30, 1.37e7, .jitter = 0.02});
    check_jobs(s, 2, 4, 12);
}

TEST(a_restart_with_another_host_is_another_run) {
    scene *s = *state;
    const double end_s = add_ring(s, (ring){0, 4, 12, 0, 1e7, .jitter = 0.02});
    add_ring(s, (ring){1, 4, 12, end_s + 30, 1e7, .jitter = 0.02});
    check_jobs(s, 2, 4, 12);
}

TEST(a_long_pause_after_a_heavy_broadcast_does_not_end_a_run) {
    scene *s = *state;
    add_broadcast(s, 0, 4, 2e8);
    const double end_s = add_ring(s, (ring){0, 4, 12, 1, 1e7, .jitter = 0.02});
    add_ring(s, (ring){0, 4, 12, end_s + 30, 1e7, .jitter = 0.02});
    check_jobs(s, 1, 4, 24);
}

TEST(rings_that_share_their_delays_are_rails) {
    scene *s = *state;
    for (uint32_t rail = 0; rail < 4; rail++) add_ring(s, (ring){4 * rail, 4, 16, 0.01 * rail, 1e7, .jitter = 0.02});
    check_jobs(s, 1, 16, 16);
}

TEST(rings_with_delays_of_their_own_are_jobs) {
    scene *s = *state;
    for (uint32_t job = 0; job < 4; job++) add_ring(s, (ring){4 * job, 4, 16, 0, 1e7, .jitter = 0.02, .seed = job});
    check_jobs(s, 4, 4, 16);
}

TEST(shaped_rails_may_part_a_little) {
    scene *s = *state;
    add_ring(s, (ring){0, 4, 16, .bytes = 1e7});
    add_ring(s, (ring){4, 4, 16, .bytes = 1e7, .lag_s = 0.0005});
    check_jobs(s, 1, 8, 16);
}

TEST(shaped_jobs_that_never_coincide_stay_apart) {
    scene *s = *state;
    add_ring(s, (ring){0, 4, 16, .bytes = 1e7});
    add_ring(s, (ring){4, 4, 16, .start_s = 0.01, .bytes = 1e7});
    check_jobs(s, 2, 4, 16);
}

TEST(a_ring_that_never_pauses_is_no_rail) {
    scene *s = *state;
    const double end_s = add_ring(s, (ring){0, 4, 16, 0, 1e7, .jitter = 0.02});
    for (uint32_t i = 0; i < 4; i++) add(s, 4 + i, 4 + (i + 1) % 4, 0.7, end_s - 0.7, 1.5e8);
    assert_int_equal(jobs_of(s).count, 2);
}

TEST(a_rail_that_carries_only_the_broadcast_joins_its_job) {
    scene *s = *state;
    add_broadcast(s, 0, 4, 1e7);
    add_broadcast(s, 4, 4, 1e7);
    add_ring(s, (ring){0, 4, 16, 0.5, 1e7, .jitter = 0.02});
    check_jobs(s, 1, 8, 16);
}

/* Two tensor-parallel pairs serve requests of any size. The first `feeds` hosts of one pass results to the other. */
static void add_serving(scene *s, uint32_t feeds) {
    ft_random random = ft_random_fork(3, 1);
    double now_s = 0;
    for (int request = 0; request < 40; request++) {
        const double bytes = 1e6 * exp(ft_random_normal(&random));
        now_s += 0.1 + ft_random_uniform(&random);
        for (uint32_t i = 0; i < 2; i++) {
            add(s, i, 1 - i, now_s, 0.02, 20 * bytes);
            if (i < feeds) add(s, i, 2 + i, now_s + 0.03, 0.001, bytes);
            add(s, 2 + i, 3 - i, now_s + 0.04, 0.02, 20 * bytes);
        }
    }
}

TEST(groups_that_feed_one_another_rank_by_rank_are_stages) {
    add_serving(*state, 2);
    check_jobs(*state, 1, 4, 0);
}

TEST(one_link_between_groups_does_not_join_them) {
    add_serving(*state, 1);
    check_jobs(*state, 2, 2, 0);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE(rings_that_share_no_host_are_components),
        SCENE(a_download_is_not_mutual_nor_is_a_later_upload),
        SCENE(a_heavy_broadcast_hides_no_link_of_a_ring),
        SCENE(checkpoints_as_heavy_as_the_gradients_do_not_make_storage_a_rank),
        SCENE(one_port_of_a_ring_keeps_both_neighbours),
        SCENE(another_model_on_the_same_hosts_is_another_run),
        SCENE(a_restart_with_another_host_is_another_run),
        SCENE(a_long_pause_after_a_heavy_broadcast_does_not_end_a_run),
        SCENE(rings_that_share_their_delays_are_rails),
        SCENE(rings_with_delays_of_their_own_are_jobs),
        SCENE(shaped_rails_may_part_a_little),
        SCENE(shaped_jobs_that_never_coincide_stay_apart),
        SCENE(a_ring_that_never_pauses_is_no_rail),
        SCENE(a_rail_that_carries_only_the_broadcast_joins_its_job),
        SCENE(groups_that_feed_one_another_rank_by_rank_are_stages),
        SCENE(one_link_between_groups_does_not_join_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
