#include "support/test.h"
#include "support/traffic.h"

enum { STEPS = 12 };
static const ft_nodes ONE_GPU = {.gpus = 1, .likely_gpus = 1};

static ft_job_fits fits_of(test_traffic *t) {
    const ft_fits fits = ft_fit_group(measure_job(t), &ONE_GPU, &t->worker);
    ft_job_fits combined;
    ft_combine_fits(&fits, 1, &ONE_GPU, FT_DTYPE_UNKNOWN, &combined, &t->worker);
    assert_true(combined.count > 0);
    return combined;
}

static double weight_of(ft_job_fits fits, const ft_scheme *scheme) {
    double weight = 0;
    FT_EACH (fit, fits) weight += fit->fits[0]->scheme == scheme ? fit->weight : 0;
    return weight;
}

/* The best fit, which must be of a scheme that outweighs all others together. */
static const ft_fit *fit_as(test_traffic *t, const ft_scheme *scheme) {
    const ft_job_fits fits = fits_of(t);
    assert_string_equal(fits.at[0].fits[0]->scheme->name, scheme->name);
    assert_true(weight_of(fits, scheme) > 0.5);
    return fits.at[0].fits[0];
}

static double gradient_bytes_of(const ft_fit *fit) {
    return ft_buffer_bytes(fit, fit->layout.gradient_pass, &ONE_GPU).value;
}

TEST(uneven_buckets_after_a_quiet_forward_pass_are_ddp) {
    for (uint32_t ranks = 2; ranks <= 8; ranks++) {
        test_traffic *t = test_traffic_new(ranks);
        add_ddp_steps(t, STEPS);
        const ft_fit *fit = fit_as(t, &ft_scheme_ddp);
        assert_near(gradient_bytes_of(fit), DDP_BYTES, 1e-6);
        assert_int_equal(fit->layout.buckets, DDP_BUCKETS);
        test_traffic_free(t);
    }
}

TEST(layers_gathered_twice_and_reduced_once_are_fsdp) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < STEPS; i++) add_fsdp_step(t);
    const ft_fit *fit = fit_as(t, &ft_scheme_fsdp);
    assert_near(gradient_bytes_of(fit), FSDP_BYTES, 1e-4);
    assert_int_equal(fit->layout.layers, FSDP_LAYERS);
    assert_int_equal(fit->layout.zero_stage, 3);
    test_traffic_free(t);
}

TEST(a_halo_exchange_is_some_other_exchange) {
    test_traffic *t = test_traffic_new(6);
    for (int i = 0; i < STEPS; i++) {
        add_pause(t, 0.1);
        for (uint32_t rank = 0; rank < 6; rank++) {
            add_transfer(t, rank, (rank + 1) % 6, 8e6);
            add_transfer(t, (rank + 1) % 6, rank, 8e6);
        }
        await_transfers(t);
        end_step(t);
    }
    fit_as(t, &ft_scheme_other_exchange);
    test_traffic_free(t);
}

TEST(chain_replication_is_some_other_exchange) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < STEPS; i++) {
        add_pause(t, 1);
        add_broadcast(t, 50e6);
        end_step(t);
    }
    fit_as(t, &ft_scheme_other_exchange);
    test_traffic_free(t);
}

TEST(both_nulls_always_enter_and_the_weights_add_up) {
    test_traffic *t = test_traffic_new(4);
    add_ddp_steps(t, STEPS);
    const ft_job_fits fits = fits_of(t);
    assert_true(weight_of(fits, &ft_scheme_other_exchange) > 0);
    assert_true(weight_of(fits, &ft_scheme_unknown_training) > 0);
    double sum = 0;
    FT_EACH (fit, fits) {
        assert_true(fit == fits.at || (fit->bits >= fit[-1].bits && fit->weight <= fit[-1].weight));
        sum += fit->weight;
    }
    assert_near(sum, 1, 1e-9);
    test_traffic_free(t);
}

TEST(the_gpus_of_a_node_lengthen_the_ring) {
    test_traffic *t = test_traffic_new(4);
    add_ddp_steps(t, STEPS);
    const ft_fit *fit = fit_as(t, &ft_scheme_ddp);
    const double with_eight = DDP_BYTES * (3.0 / 4) / (31.0 / 32);
    const ft_estimate pass = fit->layout.gradient_pass;
    assert_near(ft_buffer_bytes(fit, pass, &(ft_nodes){.gpus = 8, .likely_gpus = 8}).value, with_eight, 1e-6);
    const ft_estimate unsaid = ft_buffer_bytes(fit, pass, &(ft_nodes){.likely_gpus = 1});
    assert_true(unsaid.low <= with_eight && DDP_BYTES <= unsaid.high);
    assert_true(ft_buffer_bytes(fit, pass, &ONE_GPU).low > with_eight);
    test_traffic_free(t);
}

/* For three predicted calls, against a step of bursts of 10, 23 and 41 MB. */
static double sequence_bits(double first, double second, double third, bool flags) {
    ft_burst bursts[] = {{0, 10e6, 0.2}, {10e6, 23e6, 0.05}, {33e6, 41e6, 0.05}};
    const ft_profile profile = {{bursts, 3}, 74e6, .slack = 1e3, .idle = 0.8};
    ft_call calls[] = {{FT_OP_ALL_REDUCE, first, .after_compute = true},
                       {FT_OP_ALL_REDUCE, second, .after_compute = true},
                       {FT_OP_ALL_REDUCE, third, .after_compute = true}};
    ft_arena scratch = {0};
    return ft_sequence_bits(&profile, (ft_calls){calls, 3}, 0, flags, &scratch);
}

TEST(a_sequence_gains_by_each_pause_that_it_predicts) {
    const double all = sequence_bits(10e6, 23e6, 41e6, false), some = sequence_bits(10e6, 30e6, 34e6, false),
                 none = sequence_bits(20e6, 20e6, 34e6, false);
    assert_true(all < 0 && all < some && some < none && 0 < none && isfinite(none));
    assert_true(isinf(sequence_bits(10e6, 23e6, 30e6, false)));
}

TEST(any_call_may_carry_the_flags_of_ll128) {
    assert_true(sequence_bits(10e6, 23e6 / FT_LL128, 41e6, true) < 0);
    assert_true(isinf(sequence_bits(10e6, 23e6 / FT_LL128, 41e6, false)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(uneven_buckets_after_a_quiet_forward_pass_are_ddp),
                                       cmocka_unit_test(layers_gathered_twice_and_reduced_once_are_fsdp),
                                       cmocka_unit_test(a_halo_exchange_is_some_other_exchange),
                                       cmocka_unit_test(chain_replication_is_some_other_exchange),
                                       cmocka_unit_test(both_nulls_always_enter_and_the_weights_add_up),
                                       cmocka_unit_test(the_gpus_of_a_node_lengthen_the_ring),
                                       cmocka_unit_test(a_sequence_gains_by_each_pause_that_it_predicts),
                                       cmocka_unit_test(any_call_may_carry_the_flags_of_ll128)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
