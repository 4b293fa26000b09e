#include "support/test.h"
#include "support/traffic.h"

#include "analysis/timeline/lateness.h"

enum { RANKS = 5 };
static const double LATE_S = 0.2;

static void add_late_steps(test_traffic *t, size_t count, uint32_t rank) {
    while (count--) {
        t->late_rank = rank, t->late_s = LATE_S;
        add_ddp_step(t);
    }
}

static const char *phases_of(const ft_study *study) {
    const char *names = "";
    FT_EACH (phase, study->phases)
        names = ft_arena_print(study->arena, "%s%s%s", names, *names ? " " : "", ft_phase_name(phase->phase));
    return names;
}

TEST(an_even_job_is_blameless) {
    test_traffic *t = test_traffic_new(RANKS);
    add_ddp_steps(t, 30);
    const ft_study *study = answer(fit_job(t));
    assert_string_equal(phases_of(study), "train");
    assert_int_equal(study->stragglers.count, 0);
    assert_int_equal(study->pace_changes.count, 0);
    assert_near(study->job.unexplained_bytes, 0, 0);
    test_traffic_free(t);
}

TEST(a_late_host_is_named_with_its_steps_and_its_cost) {
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        test_traffic *t = test_traffic_new(RANKS);
        add_ddp_steps(t, 12);
        add_late_steps(t, 8, rank);
        add_ddp_steps(t, 12);
        const ft_study *study = answer(fit_job(t));
        const ft_lateness *late = ft_measure_lateness(study);
        assert_int_equal(late[12].host, rank);
        assert_near(late[12].wait_s, LATE_S, 0.01);
        assert_true(late[11].wait_s < 0.01 * LATE_S);
        assert_int_equal(study->stragglers.count, 1);
        const ft_straggler *straggler = study->stragglers.at;
        assert_string_equal(straggler->host, study->names[rank]);
        assert_int_equal(straggler->step_count, 8);
        assert_int_equal(straggler->steps[0], 12);
        assert_near(straggler->lost_s.value, 8 * LATE_S, 0.02);
        test_traffic_free(t);
    }
}

TEST(a_host_that_is_always_late_is_named) {
    test_traffic *t = test_traffic_new(RANKS);
    add_late_steps(t, 20, 3);
    const ft_study *study = answer(fit_job(t));
    assert_int_equal(study->stragglers.count, 1);
    assert_string_equal(study->stragglers.at[0].host, "h3");
    test_traffic_free(t);
}

TEST(the_worst_straggler_comes_first) {
    test_traffic *t = test_traffic_new(RANKS);
    add_ddp_steps(t, 15);
    add_late_steps(t, 6, 1);
    add_ddp_steps(t, 15);
    add_late_steps(t, 10, 4);
    const ft_study *study = answer(fit_job(t));
    assert_int_equal(study->stragglers.count, 2);
    assert_string_equal(study->stragglers.at[0].host, "h4");
    assert_string_equal(study->stragglers.at[1].host, "h1");
    test_traffic_free(t);
}

TEST(a_host_that_is_late_once_is_blameless) {
    test_traffic *t = test_traffic_new(RANKS);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        add_ddp_steps(t, 5);
        add_late_steps(t, 1, rank);
    }
    assert_int_equal(answer(fit_job(t))->stragglers.count, 0);
    test_traffic_free(t);
}

TEST(when_all_slow_down_the_pace_changes_and_nobody_is_blamed) {
    test_traffic *t = test_traffic_new(RANKS);
    add_ddp_steps(t, 15);
    for (int i = 0; i < 15; i++) {
        add_pause(t, LATE_S);
        add_ddp_step(t);
    }
    const ft_study *study = answer(fit_job(t));
    assert_int_equal(study->stragglers.count, 0);
    assert_int_equal(study->pace_changes.count, 1);
    const ft_pace_change *change = study->pace_changes.at;
    assert_int_equal(change->step, 15);
    assert_near(change->period_after_s - change->period_before_s, LATE_S, 0.03);
    test_traffic_free(t);
}

TEST(phases_are_named_in_order) {
    test_traffic *t = test_traffic_new(RANKS);
    add_broadcast(t, DDP_BYTES);
    add_pause(t, 2);
    end_break(t);
    add_ddp_steps(t, 8);
    add_checkpoint(t, 3 * DDP_BYTES);
    end_break(t);
    add_ddp_steps(t, 8);
    add_pause(t, 10);
    end_break(t);
    add_ddp_steps(t, 8);
    const ft_study *study = answer(fit_job(t));
    assert_string_equal(phases_of(study), "init train checkpoint train idle train");
    assert_string_equal(study->phases.at[2].destination, "h5");
    assert_near(study->job.checkpoint_bytes.value, 3 * DDP_BYTES, 1e-6);
    assert_near(study->phases.at[4].end_s - study->phases.at[4].start_s, 10, 0.02);
    test_traffic_free(t);
}

TEST(a_write_that_training_does_not_wait_for_is_no_phase) {
    test_traffic *t = test_traffic_new(RANKS);
    add_ddp_steps(t, 8);
    add_transfer(t, 0, RANKS, 3 * DDP_BYTES);
    end_break(t);
    add_ddp_steps(t, 8);
    assert_string_equal(phases_of(answer(fit_job(t))), "train");
    test_traffic_free(t);
}

TEST(a_brief_write_that_holds_up_a_step_is_a_checkpoint) {
    test_traffic *t = test_traffic_new(RANKS);
    for (int i = 0; i < 20; i++) {
        add_pause(t, 0.4);
        add_all_reduce(t, DDP_BYTES / 3);
        add_pause(t, 0.2);
        if (i == 10) add_checkpoint(t, DDP_BYTES);
        add_all_reduce(t, DDP_BYTES * 2 / 3);
        end_step(t);
    }
    assert_string_equal(phases_of(answer(fit_job(t))), "train checkpoint train");
    test_traffic_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_even_job_is_blameless),
                                       cmocka_unit_test(a_late_host_is_named_with_its_steps_and_its_cost),
                                       cmocka_unit_test(a_host_that_is_always_late_is_named),
                                       cmocka_unit_test(the_worst_straggler_comes_first),
                                       cmocka_unit_test(a_host_that_is_late_once_is_blameless),
                                       cmocka_unit_test(when_all_slow_down_the_pace_changes_and_nobody_is_blamed),
                                       cmocka_unit_test(phases_are_named_in_order),
                                       cmocka_unit_test(a_write_that_training_does_not_wait_for_is_no_phase),
                                       cmocka_unit_test(a_brief_write_that_holds_up_a_step_is_a_checkpoint)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
