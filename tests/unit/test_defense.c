/* The arithmetic under the defenses, and the reading of a SPEC. */
#include "support/test.h"

#include "sim/defense/privacy.h"
#include "sim/defense/rounding.h"
#include "trace/join.h"

TEST(sizes_round_up) {
    const ft_argument pow2 = {.word = 0}, padme = {.word = 1}, budget = {1000, -1};
    assert_true(ft_round_up(1024, pow2) == 1024 && ft_round_up(1025, pow2) == 2048);
    assert_true(ft_round_up(1, budget) == 1000 && ft_round_up(2001, budget) == 3000);
    assert_true(ft_round_up(9, padme) == 10 && ft_round_up(1025, padme) == 1088);
    for (int bytes = 1; bytes < 100000; bytes++) {
        double padded = ft_round_up(bytes, padme);
        assert_true(padded >= bytes && padded <= 1.12 * bytes && ft_round_up(padded, padme) == padded);
    }
}

TEST(the_privacy_of_gaussian_noise) {
    /* With mu = 1, delta(1) = Phi(-1/2) - e Phi(-3/2), from a table of the normal distribution. */
    const double delta = 0.3085375 - M_E * 0.0668072;
    assert_near(ft_gaussian_mu(1, delta), 1, 1e-5);
    assert_near(ft_gaussian_epsilon(1, delta), 1, 1e-5);
    /* The exact count needs less noise than the classical bound, and more queries cost more. */
    assert_true(ft_gaussian_mu(0.5, 1e-6) > 0.5 / sqrt(2 * log(1.25 / 1e-6)));
    assert_near(ft_gaussian_epsilon(1000, 1e-6), 1000 * (500 + 4.7534), 1e-4);
}

TEST(slices_add_up) {
    const ft_transfer whole = {1000,
                               9001,
                               7 * 1500 + 3 * 333 + 1,
                               10007,
                               .packets = 10,
                               .full_packets = 7,
                               .largest_packet = 1500,
                               .smallest_packet = 100};
    for (uint32_t count = 1; count <= whole.packets; count++) {
        ft_transfer sum = ft_slice(&whole, 0, count);
        for (uint32_t i = 1; i < count; i++) {
            const ft_transfer slice = ft_slice(&whole, i, count);
            assert_true(slice.start_ns > sum.end_ns);
            ft_transfer_join(&sum, &slice);
        }
        assert_memory_equal(&sum, &whole, sizeof whole);
    }
}

TEST(a_spec_is_spelled_out_in_the_order_in_which_it_acts) {
    ft_defense *defense;
    assert_ok(ft_defense_parse("constant: rate=1e+9bit + pad+compress", &defense, NULL));
    assert_string_equal(ft_defense_spec(defense),
                        "compress:ratio=4+pad:size=mtu+constant:rate=1e+9bit,size=mtu,per=pair");
    assert_true(ft_defense_needs_steps(defense));
    ft_defense_free(defense);
}

TEST(a_bad_spec_names_its_fault) {
    static const char *const CASES[][2] = {
        {"", "there is no defense ''"},
        {"pad+", "there is no defense ''"},
        {"buflo", "there are none, pad,"},
        {"pad:bytes=3", "no parameter 'bytes'; it takes size"},
        {"tunnel:x=1", "it takes none"},
        {"pad:size", "write size=VALUE"},
        {"pad:size=mtu,size=mtu", "given twice"},
        {"pad:size=big", "nor mtu"},
        {"pad:size=1", "must be from 128 B"},
        {"pace", "pace needs rate=VALUE"},
        {"pace:rate=100", "not a rate"},
        {"pace:rate=0Mbit", "must be from 1.00 kbit/s"},
        {"jitter:max=-1ms", "not a time"},
        {"sync:every=2.5", "whole number"},
        {"constant:rate=1Gbit,per=flow", "takes pair|host"},
        {"slots+netshaper", "only one"},
        {"pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad+pad", "at most 16"}};
    for (size_t i = 0; i < FT_COUNT(CASES); i++) {
        ft_defense *defense;
        ft_error err;
        assert_int_equal(ft_defense_parse(CASES[i][0], &defense, &err), FT_ERR_ARGUMENT);
        assert_null(defense);
        assert_contains(err.message, CASES[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_round_up),
                                       cmocka_unit_test(the_privacy_of_gaussian_noise), cmocka_unit_test(slices_add_up),
                                       cmocka_unit_test(a_spec_is_spelled_out_in_the_order_in_which_it_acts),
                                       cmocka_unit_test(a_bad_spec_names_its_fault)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
