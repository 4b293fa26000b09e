/* The estimator of leakage, on channels whose mutual information is known. */
#include "support/test.h"

#include "base/parallel.h"
#include "base/random.h"
#include "leakage/measure.h"

#include <stdlib.h>

enum { MAX_ROWS = 2000, MAX_COLUMNS = 6 };

typedef struct {
    uint8_t secret[MAX_ROWS];
    uint32_t run_of[MAX_ROWS];
    double cells[MAX_ROWS][MAX_COLUMNS];
    ft_run_labels labels;
} sample;

/* Two equally likely values, and features that are all 0. */
static sample *sample_new(size_t runs, size_t rows_each) {
    sample *s = calloc(1, sizeof *s);
    assert_non_null(s);
    for (size_t run = 0; run < runs; run++) s->secret[run] = run % 2;
    for (size_t row = 0; row < runs * rows_each; row++) s->run_of[row] = (uint32_t)(row / rows_each);
    s->labels =
        (ft_run_labels){.runs = runs, .rows = runs * rows_each, .values = 2, .secret = s->secret, .run_of = s->run_of};
    return s;
}

static ft_measurement measure_and_free(sample *s, uint32_t permutations, uint64_t seed) {
    ft_measurement m = {&s->labels, {s->cells[0], MAX_COLUMNS, MAX_COLUMNS, 0}, seed, .permutations = permutations};
    assert_ok(ft_measure(&m, NULL));
    free(s);
    return m;
}

/* Integrating the two densities gives this for means two deviations apart. */
static const double GAUSSIAN_BITS = 0.4859;

static ft_leak two_gaussians(size_t runs, uint64_t seed) {
    sample *s = sample_new(runs, 1);
    ft_random random = ft_random_fork(seed, 99);
    for (size_t row = 0; row < runs; row++) s->cells[row][0] = 2 * s->secret[row] + ft_random_normal(&random);
    return measure_and_free(s, 0, seed).leak;
}

TEST(a_large_sample_comes_close_to_the_truth) {
    const ft_leak leak = two_gaussians(MAX_ROWS, 1);
    assert_near(leak.bits.value, GAUSSIAN_BITS, 0.12);
    assert_near(leak.bayes_error.value, 0.1587, 0.15); /* the normal tail beyond one deviation */
    assert_near(leak.min_entropy_bits.value, log2(2 * (1 - 0.1587)), 0.06);
}

TEST(small_samples_do_not_overstate_it) {
    enum { TRIALS = 60 };
    double mean = 0;
    int above = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        const ft_estimate bits = two_gaussians(40, seed).bits;
        mean += bits.value / TRIALS;
        above += bits.low > GAUSSIAN_BITS;
    }
    assert_true(mean > GAUSSIAN_BITS / 2 && mean < GAUSSIAN_BITS);
    assert_true(above <= 2);
}

/* 48 runs of 200 features, of which the first has means `shift` deviations apart. */
static ft_leak one_among_many(double shift, uint32_t permutations, uint64_t seed) {
    enum { RUNS = 48, COLUMNS = 200 };
    static double cells[RUNS][COLUMNS];
    sample *s = sample_new(RUNS, 1);
    ft_random random = ft_random_fork(seed, 99);
    for (size_t run = 0; run < RUNS; run++)
        for (size_t c = 0; c < COLUMNS; c++)
            cells[run][c] = ft_random_normal(&random) + (c ? 0 : shift * s->secret[run]);
    ft_measurement m = {
        .labels = &s->labels, .features = {cells[0], COLUMNS, COLUMNS, 0}, .seed = seed, .permutations = permutations};
    assert_ok(ft_measure(&m, NULL));
    free(s);
    return m.leak;
}

TEST(one_telling_feature_is_found_among_two_hundred) {
    enum { TRIALS = 150 };
    double mean = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) mean += one_among_many(2, 0, seed).bits.value / TRIALS;
    assert_true(mean > 0.4 && mean < GAUSSIAN_BITS);
    assert_true(one_among_many(2, 199, 0).p_value < 0.05);
}

TEST(selection_finds_nothing_in_noise) {
    enum { TRIALS = 60 };
    double mean = 0;
    int significant = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        const ft_leak leak = one_among_many(0, 39, seed);
        mean += leak.bits.value / TRIALS;
        significant += leak.p_value <= 0.05;
        assert_true(leak.bits.low == 0);
    }
    assert_true(mean < 0.015 && significant <= 7);
}

/* Each run has a signature that all its windows share. Splitting or permuting by row would take that for a leak. */
TEST(windows_of_one_run_are_not_evidence) {
    enum { TRIALS = 100, RUNS = 16, WINDOWS = 4 };
    int significant = 0, below_half = 0, established = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        sample *s = sample_new(RUNS, WINDOWS);
        ft_random random = ft_random_fork(seed, 99);
        for (size_t row = 0; row < s->labels.rows; row++)
            for (size_t c = 0; c < 2; c++)
                s->cells[row][c] =
                    row % WINDOWS ? s->cells[row - 1][c] + 0.01 * ft_random_normal(&random) : ft_random_normal(&random);
        const ft_leak leak = measure_and_free(s, 39, seed).leak;
        significant += leak.p_value <= 0.05;
        below_half += leak.p_value <= 0.5;
        established += leak.bits.low > 0;
    }
    assert_true(significant <= 11);
    assert_in_range(below_half, 35, 65);
    assert_true(established <= 2);
}

TEST(constant_features_leak_exactly_nothing) {
    const ft_leak leak = measure_and_free(sample_new(20, 3), 99, 0).leak;
    assert_true(leak.bits.value == 0 && leak.p_value == 1);
    assert_near(leak.accuracy.value, 0.5, 1e-9);
}

TEST(a_faultless_attacker_gets_the_interval_of_clopper_and_pearson) {
    sample *s = sample_new(48, 1);
    for (size_t row = 0; row < 48; row++) s->cells[row][3] = s->secret[row] ? NAN : 1; /* absence tells too */
    const ft_leak leak = measure_and_free(s, 199, 0).leak;
    assert_near(leak.accuracy.value, 1, 1e-9);
    assert_near(leak.accuracy.low, pow(0.025, 1.0 / 48), 0.015);
    assert_near(leak.p_value, 0.005, 1e-9);
    assert_true(leak.bits.value > 0.95 && leak.bits.value < 1 && leak.bits.low < 0.9);
}

TEST(the_mixture_follows_whichever_attacker_can_see) {
    sample *s = sample_new(600, 1);
    ft_random random = {5};
    for (size_t row = 0; row < 600; row++) { /* an exclusive or, which no line parts */
        const bool first = ft_random_below(&random, 2);
        s->cells[row][0] = first + 0.1 * ft_random_normal(&random);
        s->cells[row][1] = (first ^ s->secret[row]) + 0.1 * ft_random_normal(&random);
    }
    const ft_measurement m = measure_and_free(s, 0, 0);
    assert_true(m.alone[FT_DISCRIMINANT].bits.value < 0.02);
    assert_true(m.leak.bits.value > 0.95);
}

static ft_status fail_from_seven(void *done, size_t index, ft_error *err) {
    ((bool *)done)[index] = true;
    return index < 7 ? FT_OK : ft_fail(err, FT_ERR_IO, "task %zu", index);
}

TEST(threads_report_the_first_failure) {
    for (uint32_t threads = 1; threads < 9; threads++) {
        bool done[64] = {0};
        ft_error err;
        assert_int_equal(ft_run_tasks(fail_from_seven, done, 64, threads, &err), FT_ERR_IO);
        assert_string_equal(err.message, "task 7");
        for (size_t i = 0; i < 8; i++) assert_true(done[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_sample_comes_close_to_the_truth),
        cmocka_unit_test(small_samples_do_not_overstate_it),
        cmocka_unit_test(one_telling_feature_is_found_among_two_hundred),
        cmocka_unit_test(selection_finds_nothing_in_noise),
        cmocka_unit_test(windows_of_one_run_are_not_evidence),
        cmocka_unit_test(constant_features_leak_exactly_nothing),
        cmocka_unit_test(a_faultless_attacker_gets_the_interval_of_clopper_and_pearson),
        cmocka_unit_test(the_mixture_follows_whichever_attacker_can_see),
        cmocka_unit_test(threads_report_the_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
