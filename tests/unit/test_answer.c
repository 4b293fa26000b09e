#include "support/test.h"
#include "support/traffic.h"

enum { STEPS = 16 };

static test_traffic *ddp_job(ft_dtype dtype, double broadcast_bytes) {
    test_traffic *t = test_traffic_new(4);
    t->options.dtype = dtype;
    t->options.gpus_per_node = t->options.rails = 1;
    if (broadcast_bytes > 0) add_broadcast(t, broadcast_bytes);
    end_break(t);
    add_ddp_steps(t, STEPS);
    return t;
}

static bool holds(ft_estimate estimate, double value) { return estimate.low <= value && value <= estimate.high; }

/* A fit of the same traffic by another scheme, which takes a pass to be this share of a member's bytes. */
static ft_job_fit other_fit(const ft_study *study, const ft_scheme *scheme, double pass, double weight) {
    ft_job_fit job = study->explanation.fits.at[0];
    ft_fit *fit = FT_COPY(study->arena, job.fits[0], 1);
    fit->scheme = scheme;
    fit->layout.gradient_pass = ft_exactly(pass);
    job.fits[0] = fit, job.strategy = scheme->strategy, job.weight = weight;
    return job;
}

/* The answer where DDP has all the weight but that of FSDP, which makes the model two thirds as large. */
static const ft_study *answer_beside_fsdp(test_traffic *t, double weight) {
    ft_study *study = fit_job(t);
    const ft_job_fit fits[] = {other_fit(study, &ft_scheme_ddp, 1.0 / 2, 1 - weight),
                               other_fit(study, &ft_scheme_fsdp, 1.0 / 3, weight)};
    study->explanation.fits = (ft_job_fits){FT_COPY(study->arena, fits, 2), 2};
    return answer(study);
}

TEST(a_close_fit_widens_the_interval_and_is_listed) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    const ft_study *study = answer_beside_fsdp(t, 0.3);
    assert_int_equal(study->parallelism.strategy, FT_STRATEGY_DATA);
    assert_near(study->model.parameters.value, DDP_BYTES / 4, 1e-6);
    assert_true(holds(study->model.parameters, DDP_BYTES / 6));
    assert_int_equal(study->rivals.count, 1);
    assert_int_equal(study->rivals.at[0].strategy, FT_STRATEGY_SHARDED_DATA);
    assert_near(study->rivals.at[0].weight, 0.3, 1e-9);
    assert_near(study->rivals.at[0].gradient_bytes, DDP_BYTES * 2 / 3, 1e-6);
    test_traffic_free(t);
}

TEST(a_distant_fit_does_neither) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    const ft_study *study = answer_beside_fsdp(t, 0.001);
    assert_true(holds(study->model.parameters, DDP_BYTES / 4));
    assert_false(holds(study->model.parameters, DDP_BYTES / 6));
    assert_int_equal(study->rivals.count, 0);
    test_traffic_free(t);
}

TEST(a_close_fit_lowers_the_strategy_and_not_the_job) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    const ft_study *close = answer_beside_fsdp(t, 0.45), *distant = answer_beside_fsdp(t, 0.001);
    assert_true(close->parallelism.support.confidence < 0.8);
    assert_true(distant->parallelism.support.confidence >= 0.8);
    assert_near(close->margins_bits[FT_CLAIM_JOB], distant->margins_bits[FT_CLAIM_JOB], 1e-6);
    test_traffic_free(t);
}

TEST(a_cycle_that_no_scheme_explains_clearly_has_no_sure_period) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    assert_true(answer_beside_fsdp(t, 0.001)->job.cadence_support.confidence >= 0.8);
    assert_true(answer_beside_fsdp(t, 0.45)->job.cadence_support.confidence < 0.8);
    test_traffic_free(t);
}

TEST(nothing_is_sure_of_a_job_on_the_hosts_of_a_heavier_one) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    assert_true(answer(fit_job(t))->job.workload_support.confidence >= 0.8);
    ft_study *study = fit_job(t);
    study->setting.shares_hosts = true;
    answer(study);
    assert_true(study->job.workload_support.confidence < 0.8 && study->job.cadence_support.confidence < 0.8);
    assert_true(study->parallelism.support.confidence < 0.8 && study->model.support.confidence < 0.8);
    test_traffic_free(t);
}

TEST(where_the_fits_disagree_no_strategy_is_reported) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    ft_study *study = fit_job(t);
    ft_job_fit fits[] = {other_fit(study, &ft_scheme_ddp, 1.0 / 2, 0.35),
                         other_fit(study, &ft_scheme_fsdp, 1.0 / 3, 0.33),
                         other_fit(study, &ft_scheme_tensor, 0, 0.32)};
    study->explanation.fits = (ft_job_fits){fits, 3};
    answer(study);
    assert_int_equal(study->job.workload, FT_WORKLOAD_TRAINING);
    assert_int_equal(study->parallelism.strategy, FT_STRATEGY_UNKNOWN);
    assert_non_null(study->parallelism.reason);
    assert_int_equal(study->rivals.count, 3);
    test_traffic_free(t);
}

TEST(fits_that_agree_outweigh_a_better_one) {
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    ft_study *study = fit_job(t);
    ft_job_fit fits[] = {other_fit(study, &ft_scheme_ddp, 1.0 / 2, 0.4),
                         other_fit(study, &ft_scheme_zero, 1.0 / 2, 0.3),
                         other_fit(study, &ft_scheme_fsdp, 1.0 / 3, 0.3)};
    study->explanation.fits = (ft_job_fits){fits, 3};
    ft_study_strategy(study);
    assert_int_equal(study->parallelism.strategy, FT_STRATEGY_SHARDED_DATA);
    test_traffic_free(t);
}

TEST(without_a_type_the_interval_spans_every_width) {
    test_traffic *t = ddp_job(FT_DTYPE_UNKNOWN, 0);
    const ft_model *model = &answer(fit_job(t))->model;
    assert_int_equal(model->dtype, FT_DTYPE_UNKNOWN);
    assert_true(holds(model->parameters, DDP_BYTES / 4) && holds(model->parameters, DDP_BYTES));
    assert_contains(model->assumptions, "--dtype");
    test_traffic_free(t);
}

TEST(a_broadcast_shows_the_whole_of_a_frozen_model) {
    const double whole_bytes = 37.3 * DDP_BYTES;
    test_traffic *t = ddp_job(FT_DTYPE_FP32, whole_bytes);
    const ft_model *model = &answer(fit_job(t))->model;
    assert_near(model->parameters.value, whole_bytes / 4, 1e-6);
    assert_near(model->reduced_parameters.value, DDP_BYTES / 4, 1e-6);
    test_traffic_free(t);
}

TEST(a_checkpoint_shows_the_whole_of_a_frozen_model) {
    const double whole_bytes = 137 * DDP_BYTES;
    test_traffic *t = ddp_job(FT_DTYPE_FP32, 0);
    add_checkpoint(t, whole_bytes);
    end_break(t);
    add_ddp_steps(t, STEPS);
    const ft_model *model = &answer(fit_job(t))->model;
    assert_true(holds(model->parameters, whole_bytes / 4));
    assert_near(model->reduced_parameters.value, DDP_BYTES / 4, 1e-6);
    test_traffic_free(t);
}

TEST(confidence_never_falls_as_the_margin_grows) {
    for (ft_claim claim = 0; claim < FT_CLAIM_COUNT; claim++) {
        for (int bits = -2; bits < 20; bits++)
            assert_true(ft_confidence(claim, bits) <= ft_confidence(claim, bits + 1));
        assert_true(ft_confidence(claim, -INFINITY) >= 0 && ft_confidence(claim, INFINITY) < 1);
    }
}

TEST(a_margin_is_the_odds_in_bits) {
    assert_near(ft_margin_of(0.8), 2, 1e-9);
    assert_near(ft_margin_of_both(0, 0), -log2(3), 1e-9);
    assert_near(ft_margin_of_both(2, INFINITY), 2, 1e-9);
    assert_true(isfinite(ft_margin_of(0)) && isfinite(ft_margin_of(1)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_close_fit_widens_the_interval_and_is_listed),
                                       cmocka_unit_test(a_distant_fit_does_neither),
                                       cmocka_unit_test(a_close_fit_lowers_the_strategy_and_not_the_job),
                                       cmocka_unit_test(a_cycle_that_no_scheme_explains_clearly_has_no_sure_period),
                                       cmocka_unit_test(nothing_is_sure_of_a_job_on_the_hosts_of_a_heavier_one),
                                       cmocka_unit_test(where_the_fits_disagree_no_strategy_is_reported),
                                       cmocka_unit_test(fits_that_agree_outweigh_a_better_one),
                                       cmocka_unit_test(without_a_type_the_interval_spans_every_width),
                                       cmocka_unit_test(a_broadcast_shows_the_whole_of_a_frozen_model),
                                       cmocka_unit_test(a_checkpoint_shows_the_whole_of_a_frozen_model),
                                       cmocka_unit_test(confidence_never_falls_as_the_margin_grows),
                                       cmocka_unit_test(a_margin_is_the_odds_in_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
