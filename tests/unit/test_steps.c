#include "support/test.h"
#include "support/traffic.h"

static ft_cadence cadence_of(test_traffic *t) {
    const ft_candidate job = job_of(t);
    return ft_cadence_of(job.links, job.exits, NULL, &t->worker);
}

static void check_steps(ft_step_spans found, ft_step_spans built) {
    assert_int_equal(found.count, built.count);
    for (size_t i = 0; i < ft_min(found.count, built.count); i++) {
        assert_near(found.at[i].active_s, built.at[i].active_s, 1e-9);
        assert_near(found.at[i].end_s, built.at[i].end_s, 1e-9);
        assert_near(found.at[i].bytes, built.at[i].bytes, 1e-9);
    }
}

TEST(a_pause_is_placed_by_the_bytes_before_it) {
    test_traffic *t = test_traffic_new(3);
    add_all_reduce(t, 1e6);
    add_pause(t, 0.1);
    add_all_reduce(t, 2e6);
    add_pause(t, 0.3);
    add_all_reduce(t, 4e6);
    const ft_pauses pauses = ft_pauses_of(job_of(t).links, -INFINITY, 0, &t->arena);
    assert_near(pauses.bytes, 4 * 7e6, 1e-6);
    assert_int_equal(pauses.longest.count, 2);
    const ft_pause *longest = &pauses.all.at[pauses.longest.at[0]], *next = &pauses.all.at[pauses.longest.at[1]];
    assert_near(longest->position, 4 * 3e6, 1e-6);
    assert_near(ft_pause_wait(longest), 0.3, 0.02);
    assert_near(next->position, 4 * 1e6, 1e-6);
    assert_near(ft_pause_wait(next), 0.1, 0.02);
    test_traffic_free(t);
}

TEST(pauses_recur_one_step_on_and_not_at_other_distances) {
    test_traffic *t = test_traffic_new(3);
    add_ddp_steps(t, 12);
    const ft_pauses pauses = ft_pauses_of(job_of(t).links, -INFINITY, 0, &t->arena);
    const double bytes = t->steps.at[0].bytes;
    assert_true(ft_recurrence(&pauses, &(ft_byte_period){bytes, .slack = 1e3}, 11) > 0.9);
    assert_true(ft_recurrence(&pauses, &(ft_byte_period){0.8 * bytes, .slack = 1e3}, 11) < 0.1);
    test_traffic_free(t);
}

TEST(steps_are_cut_at_their_longest_pause) {
    test_traffic *t = test_traffic_new(4);
    add_ddp_steps(t, 15);
    const ft_cadence cadence = cadence_of(t);
    check_steps(cadence.steps, t->steps);
    assert_near(cadence.period_s, 0.35 + 1.5 * DDP_BYTES / LINK_RATE, 0.01);
    assert_near(cadence.coverage, 1, 1e-6);
    test_traffic_free(t);
}

TEST(a_layer_is_not_a_step) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < 10; i++) add_fsdp_step(t);
    check_steps(cadence_of(t).steps, t->steps);
    test_traffic_free(t);
}

TEST(steps_that_slow_gradually_are_all_cut) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < 40; i++) {
        add_pause(t, 0.01 * i);
        add_ddp_step(t);
    }
    check_steps(cadence_of(t).steps, t->steps);
    test_traffic_free(t);
}

TEST(a_break_lies_in_no_step) {
    test_traffic *t = test_traffic_new(4);
    add_ddp_steps(t, 8);
    add_pause(t, 20);
    end_break(t);
    add_ddp_steps(t, 8);
    const ft_step_spans steps = cadence_of(t).steps;
    check_steps(steps, t->steps);
    assert_near(steps.at[8].start_s, t->steps.at[8].start_s, 0.001);
    test_traffic_free(t);
}

/* The whole cycle repeats as exactly as the step does, and has the longer pause. */
TEST(a_run_of_steps_and_a_checkpoint_is_not_one_step) {
    static const size_t RUNS[] = {5, 20, 100};
    for (size_t i = 0; i < FT_COUNT(RUNS); i++) {
        test_traffic *t = test_traffic_new(4);
        for (int cycle = 0; cycle < 16; cycle++) {
            add_ddp_steps(t, RUNS[i]);
            add_checkpoint(t, 30 * DDP_BYTES);
            end_break(t);
        }
        check_steps(cadence_of(t).steps, t->steps);
        test_traffic_free(t);
    }
}

TEST(traffic_that_does_not_repeat_has_no_steps) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < 200; i++) {
        add_pause(t, ft_random_uniform(&t->random));
        add_all_reduce(t, 1e6 + 50e6 * ft_random_uniform(&t->random));
    }
    assert_int_equal(cadence_of(t).steps.count, 0);
    test_traffic_free(t);
}

/* Cycles of a sharded model, with the optimizer's delay before every `marked`-th. Returns the steps that they make. */
static size_t steps_among_micro_batches(int cycles, int marked) {
    test_traffic *t = test_traffic_new(4);
    for (int i = 0; i < cycles; i++) {
        if (i % marked == 0) add_pause(t, 0.05);
        add_fsdp_step(t);
    }
    const ft_candidate job = job_of(t);
    const size_t count = ft_join_micro_batches(&job.cadence, job.links, &t->arena, &t->scratch).steps.count;
    test_traffic_free(t);
    return count;
}

TEST(micro_batches_are_joined_where_the_optimizer_marks_them) {
    assert_int_equal(steps_among_micro_batches(60, 3), 20);
    assert_int_equal(steps_among_micro_batches(60, 1), 0);
}

/* Ten rounds of equal all-reduces: `quick` of them after a short pause, then `slow` after a long one. */
static void check_layers(int quick, int slow, size_t expected_steps) {
    test_traffic *t = test_traffic_new(2);
    for (int i = 0; i < 10 * (quick + slow); i++) {
        add_pause(t, i % (quick + slow) < quick ? 0.02 : 0.04);
        add_all_reduce(t, 1e6);
        end_step(t);
    }
    const ft_candidate job = job_of(t);
    const ft_step_spans steps = ft_join_layers(&job.cadence, &t->arena, &t->scratch).steps;
    assert_int_equal(steps.count, expected_steps);
    for (size_t i = 0; i < steps.count; i++)
        assert_near(steps.at[i].active_s, t->steps.at[i * (size_t)(quick + slow)].active_s, 1e-9);
    test_traffic_free(t);
}

TEST(layers_are_joined_into_a_quick_pass_and_a_slow_one) {
    check_layers(2, 2, 10);
    check_layers(12, 12, 10);
}

TEST(steps_are_not_layers_for_being_slow_now_and_then) {
    check_layers(6, 0, 0);
    check_layers(3, 1, 0);
    check_layers(3, 2, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_pause_is_placed_by_the_bytes_before_it),
                                       cmocka_unit_test(pauses_recur_one_step_on_and_not_at_other_distances),
                                       cmocka_unit_test(steps_are_cut_at_their_longest_pause),
                                       cmocka_unit_test(a_layer_is_not_a_step),
                                       cmocka_unit_test(micro_batches_are_joined_where_the_optimizer_marks_them),
                                       cmocka_unit_test(layers_are_joined_into_a_quick_pass_and_a_slow_one),
                                       cmocka_unit_test(steps_are_not_layers_for_being_slow_now_and_then),
                                       cmocka_unit_test(steps_that_slow_gradually_are_all_cut),
                                       cmocka_unit_test(a_break_lies_in_no_step),
                                       cmocka_unit_test(a_run_of_steps_and_a_checkpoint_is_not_one_step),
                                       cmocka_unit_test(traffic_that_does_not_repeat_has_no_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
