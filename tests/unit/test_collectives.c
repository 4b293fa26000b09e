#include "support/test.h"
#include "support/traffic.h"

enum { STEPS = 10 };
static const double BUFFER = 60e6;

static test_traffic *repeat(uint32_t ranks, void (*add_collectives)(test_traffic *)) {
    test_traffic *t = test_traffic_new(ranks);
    for (int i = 0; i < STEPS; i++) {
        add_pause(t, 0.3);
        add_collectives(t);
        end_step(t);
    }
    return t;
}

/* The likeliest explanation, which must be this pattern alone. */
static const ft_traffic *measure_as(test_traffic *t, ft_pattern pattern) {
    const ft_traffics all = measure_job(t);
    const ft_traffic *best = all.at;
    FT_EACH (other, all)
        if (other->mixture.plausibility > best->mixture.plausibility) best = other;
    assert_int_equal(ft_main_pattern(&best->mixture), pattern);
    assert_near(best->mixture.share[pattern], 1, 1e-6);
    return best;
}

TEST(a_ring_gives_its_volume_and_its_order) {
    static const uint32_t ORDER[] = {0, 3, 1, 4, 2};
    test_traffic *t = test_traffic_new(5);
    t->ring = ORDER;
    add_ddp_steps(t, STEPS);
    const ft_mixture *ring = &measure_as(t, FT_PATTERN_RING)->mixture;
    assert_near(ring->member_bytes.value, 2 * DDP_BYTES * 4 / 5, 1e-6);
    assert_int_equal(ring->hosts.count, 5);
    size_t first = 0;
    while (first < 4 && ring->hosts.at[first] != 0) first++;
    for (size_t i = 0; i < 5; i++) assert_int_equal(ring->hosts.at[(first + i) % 5], ORDER[i]);
    test_traffic_free(t);
}

static void add_two_buckets(test_traffic *t) {
    add_all_reduce(t, 10e6);
    add_pause(t, 0.1);
    add_all_reduce(t, 26e6);
}

TEST(a_profile_has_each_burst_and_the_pause_before_it) {
    test_traffic *t = repeat(4, add_two_buckets);
    const ft_profile *profile = &measure_as(t, FT_PATTERN_RING)->profile;
    assert_int_equal(profile->bursts.count, 2);
    assert_near(profile->bursts.at[0].bytes, 15e6, 1e-6);
    assert_near(profile->bursts.at[0].wait_s, 0.3, 0.02);
    assert_near(profile->bursts.at[1].bytes, 39e6, 1e-6);
    assert_near(profile->bursts.at[1].wait_s, 0.1, 0.02);
    assert_ptr_equal(ft_burst_at(profile, 15e6), &profile->bursts.at[1]);
    assert_null(ft_burst_at(profile, 20e6));
    assert_int_equal(ft_profile_coarsen(profile, 0.2, &t->arena).count, 1);
    test_traffic_free(t);
}

/* The reduction goes up and the result comes down in chunks, so both directions are busy at once. */
static void add_tree(test_traffic *t) {
    for (uint32_t child = 1; child < t->ranks; child++) {
        add_transfer(t, child, (child - 1) / 2, BUFFER);
        add_transfer(t, (child - 1) / 2, child, BUFFER);
    }
    await_transfers(t);
}

TEST(a_tree_has_the_volume_of_a_ring) {
    test_traffic *t = repeat(7, add_tree);
    assert_near(measure_as(t, FT_PATTERN_TREE)->mixture.member_bytes.value, 2 * BUFFER * 6 / 7, 1e-6);
    test_traffic_free(t);
}

static void add_halving_and_doubling(test_traffic *t) {
    static const uint32_t DISTANCES[] = {1, 2, 4, 4, 2, 1};
    for (size_t i = 0; i < FT_COUNT(DISTANCES); i++) {
        for (uint32_t rank = 0; rank < 8; rank++) add_transfer(t, rank, rank ^ DISTANCES[i], BUFFER / 2 / DISTANCES[i]);
        await_transfers(t);
    }
}

TEST(halving_and_doubling_has_the_volume_of_a_ring) {
    test_traffic *t = repeat(8, add_halving_and_doubling);
    assert_near(measure_as(t, FT_PATTERN_HALVING)->mixture.member_bytes.value, 2 * BUFFER * 7 / 8, 1e-6);
    test_traffic_free(t);
}

enum { SERVER = 2 };

static void add_star(test_traffic *t) {
    for (uint32_t rank = 0; rank < t->ranks; rank++)
        if (rank != SERVER) add_transfer(t, rank, SERVER, BUFFER);
    await_transfers(t);
    add_pause(t, 0.02);
    for (uint32_t rank = 0; rank < t->ranks; rank++)
        if (rank != SERVER) add_transfer(t, SERVER, rank, BUFFER);
    await_transfers(t);
}

TEST(a_star_gives_its_server_and_its_message) {
    test_traffic *t = repeat(5, add_star);
    const ft_mixture *star = &measure_as(t, FT_PATTERN_STAR)->mixture;
    assert_int_equal(star->servers, 1);
    assert_int_equal(star->hosts.at[0], SERVER);
    assert_near(star->member_bytes.value, BUFFER, 1e-6);
    test_traffic_free(t);
}

static void add_all_to_all(test_traffic *t) {
    for (uint32_t src = 0; src < t->ranks; src++)
        for (uint32_t dst = 0; dst < t->ranks; dst++)
            if (src != dst) add_transfer(t, src, dst, BUFFER / t->ranks);
    await_transfers(t);
}

TEST(an_all_to_all_is_no_ring) {
    test_traffic *t = repeat(5, add_all_to_all);
    assert_near(measure_as(t, FT_PATTERN_ALL_TO_ALL)->exchanges.bytes, BUFFER / 5, 1e-6);
    test_traffic_free(t);
}

static void add_all_to_all_and_ring(test_traffic *t) {
    add_all_to_all(t);
    add_pause(t, 0.1);
    add_all_reduce(t, 1.5 * BUFFER);
}

TEST(a_ring_is_told_from_the_all_to_all_beside_it) {
    test_traffic *t = repeat(5, add_all_to_all_and_ring);
    const ft_traffics all = measure_job(t);
    size_t right = 0;
    FT_EACH (traffic, all)
        right += ft_near(traffic->mixture.share[FT_PATTERN_RING], 0.75, 1e-6) &&
                 ft_near(traffic->mixture.share[FT_PATTERN_ALL_TO_ALL], 0.25, 1e-6);
    assert_true(right > 0);
    test_traffic_free(t);
}

/* On six ranks, the distances 2 and 4 join two sets of three fully, as the all-to-alls of experts would. */
static void add_ring_and_broadcasts(test_traffic *t) {
    static const double SHARDS[] = {20e6, 15e6, 15e6, 15e6, 10e6, 15e6};
    static const uint32_t HOPS[][2] = {{0, 1}, {0, 2}, {1, 3}, {0, 4}, {1, 5}};
    add_all_reduce(t, 90e6);
    add_pause(t, 0.05);
    for (uint32_t root = 0; root < 6; root++) {
        for (size_t i = 0; i < FT_COUNT(HOPS); i++)
            add_transfer(t, (root + HOPS[i][0]) % 6, (root + HOPS[i][1]) % 6, SHARDS[root]);
        await_transfers(t);
    }
}

TEST(broadcasts_of_uneven_shards_are_no_all_to_alls) {
    test_traffic *t = repeat(6, add_ring_and_broadcasts);
    const ft_traffics all = measure_job(t);
    double binomial = 0, all_to_all = 0;
    FT_EACH (traffic, all) {
        const ft_mixture *m = &traffic->mixture;
        if (m->share[FT_PATTERN_BINOMIAL] > 0) binomial = fmax(binomial, m->plausibility);
        if (m->share[FT_PATTERN_ALL_TO_ALL] > 0) all_to_all = fmax(all_to_all, m->plausibility);
    }
    assert_true(binomial > 10 * all_to_all);
    test_traffic_free(t);
}

TEST(a_broadcast_before_the_first_step_is_measured) {
    for (int broadcasts = 0; broadcasts < 2; broadcasts++) {
        test_traffic *t = test_traffic_new(4);
        if (broadcasts) add_broadcast(t, 700e6);
        end_break(t);
        add_ddp_steps(t, STEPS);
        assert_near(measure_as(t, FT_PATTERN_RING)->broadcast_bytes, broadcasts * 700e6, 1e-6);
        test_traffic_free(t);
    }
}

/* Three rings of four, and then four rings of three across them. */
static void add_rows_and_columns(test_traffic *t) {
    for (uint32_t rank = 0; rank < 12; rank++) add_transfer(t, rank, rank / 4 * 4 + (rank + 1) % 4, BUFFER);
    await_transfers(t);
    add_pause(t, 0.1);
    for (uint32_t rank = 0; rank < 12; rank++) add_transfer(t, rank, (rank + 4) % 12, 0.3 * BUFFER);
    await_transfers(t);
}

TEST(a_grid_is_factored_into_its_groups) {
    test_traffic *t = repeat(12, add_rows_and_columns);
    const ft_graph graph = ft_measure_graph(job_of(t).links, t->steps, &t->worker);
    const ft_grid grid = ft_find_grid(&graph, ft_sample_steps(t->steps, 0.48, &t->arena), &t->worker);
    assert_int_equal(grid.axis_count, 2);
    assert_int_equal(grid.axes[0].count * grid.axes[1].count, 12);
    for (size_t axis = 0; axis < 2; axis++) {
        const bool rows = grid.axes[axis].count == 3;
        FT_EACH (group, grid.axes[axis]) {
            assert_int_equal(group->hosts.count, rows ? 4 : 3);
            assert_int_equal(group->hosts.at[1] - group->hosts.at[0], rows ? 1 : 4);
        }
    }
    test_traffic_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_ring_gives_its_volume_and_its_order),
                                       cmocka_unit_test(a_profile_has_each_burst_and_the_pause_before_it),
                                       cmocka_unit_test(a_tree_has_the_volume_of_a_ring),
                                       cmocka_unit_test(halving_and_doubling_has_the_volume_of_a_ring),
                                       cmocka_unit_test(a_star_gives_its_server_and_its_message),
                                       cmocka_unit_test(an_all_to_all_is_no_ring),
                                       cmocka_unit_test(a_ring_is_told_from_the_all_to_all_beside_it),
                                       cmocka_unit_test(broadcasts_of_uneven_shards_are_no_all_to_alls),
                                       cmocka_unit_test(a_broadcast_before_the_first_step_is_measured),
                                       cmocka_unit_test(a_grid_is_factored_into_its_groups)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
