/* Order statistics, the arena, and chores on threads. */
#include "support/test.h"

#include "base/arena.h"
#include "base/random.h"
#include "base/stats.h"
#include "base/workers.h"

#include <string.h>

#include <stdlib.h>

TEST(quantiles_interpolate) {
    double values[] = {4, 1, 3, 2};
    assert_near(ft_median(values, 4), 2.5, 0);
    assert_near(ft_quantile(values, 4, 1), 4, 0);
    assert_true(isnan(ft_median(values, 0)));
}

TEST(the_mode_ignores_a_scattered_majority) {
    double values[] = {1, 7.01, 20, 7, 35, 6.99, 50, 90};
    assert_near(ft_mode(values, FT_COUNT(values)), 7, 0.002);
}

TEST(the_interval_of_a_median_holds_it_19_times_in_20) {
    enum { TRIALS = 2000, SAMPLE = 30 };
    ft_random random = {1};
    int held = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[SAMPLE];
        for (size_t i = 0; i < SAMPLE; i++) values[i] = exp(ft_random_normal(&random));
        ft_sort(values, SAMPLE);
        ft_range range = ft_median_interval(values, SAMPLE);
        held += range.low <= 1 && 1 <= range.high;
    }
    assert_in_range(held, TRIALS * 94 / 100, TRIALS * 995 / 1000);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

TEST(sorting_agrees_with_qsort) {
    enum { MOST = 3000 };
    static double values[MOST], expected[MOST];
    static ft_ranked ranked[MOST];
    ft_random random = {1};
    for (size_t count = 0; count < MOST; count += 1 + count / 8) {
        for (int shape = 0; shape < 4; shape++) {
            for (uint32_t i = 0; i < count; i++) {
                const double shapes[] = {ft_random_normal(&random), (double)ft_random_below(&random, 3), -(double)i,
                                         (double)ft_min(i, count - i)};
                ranked[i] = (ft_ranked){expected[i] = values[i] = shapes[shape], i};
            }
            qsort(expected, count, sizeof *expected, ascending);
            ft_sort(values, count);
            ft_rank(ranked, count);
            for (size_t i = 0; i < count; i++) {
                assert_true(values[i] == expected[i] && ranked[i].key == expected[count - 1 - i]);
                assert_true(!i || ranked[i].key < ranked[i - 1].key || ranked[i].index > ranked[i - 1].index);
            }
        }
    }
}

enum { CHORES = 100 };

typedef struct {
    const size_t *squares[CHORES];
    size_t threads, too_greedy;
} chores;

static void square(void *context, size_t index, const ft_worker *worker) {
    chores *c = context;
    size_t *draft = FT_NEW(worker->scratch, size_t, index == c->too_greedy ? SIZE_MAX / 4 : 1);
    *draft = index * index;
    c->squares[index] = FT_COPY(worker->arena, draft, 1);
}

static ft_status square_all(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    static ft_arena scratch;
    chores *c = context;
    ft_arena_release(&scratch, NULL);
    scratch.escape = arena->escape;
    ft_share_out(&(ft_worker){arena, &scratch, c->threads}, square, c, CHORES, SIZE_MAX);
    assert_null(scratch.last);
    for (size_t i = 0; i < CHORES; i++) assert_int_equal(*c->squares[i], i * i);
    return FT_OK;
}

TEST(chores_hand_back_their_results_or_their_failure) {
    for (size_t threads = 1; threads < 6; threads++) {
        assert_int_equal(ft_with_scratch(square_all, &(chores){.threads = threads, .too_greedy = 37}, NULL),
                         FT_ERR_MEMORY);
        assert_ok(ft_with_scratch(square_all, &(chores){.threads = threads, .too_greedy = CHORES}, NULL));
    }
}

TEST(a_list_keeps_its_items_as_it_grows) {
    ft_arena arena = {0};
    FT_LIST(size_t) squares = {0};
    for (size_t i = 0; i < 1000; i++) FT_PUSH(&arena, squares, i * i);
    size_t i = 0;
    FT_EACH (square, squares) {
        assert_int_equal(*square, i * i);
        i++;
    }
    assert_int_equal(i, 1000);
    ft_arena_release(&arena, NULL);
}

/* Small pieces share slabs, so one that is given back must not take its neighbours along. */
TEST(pieces_outlast_those_taken_after_them) {
    enum { PIECES = 300 };
    ft_arena arena = {0}, other = {0};
    uint8_t *kept[PIECES];
    for (size_t i = 0; i < PIECES; i++) {
        kept[i] = FT_NEW(i % 50 < 40 ? &arena : &other, uint8_t, 9 * i + 1);
        assert_true(kept[i][9 * i] == 0 && (uintptr_t)kept[i] % _Alignof(max_align_t) == 0);
        memset(kept[i], (uint8_t)i, 9 * i + 1);
        if (i % 50 == 49) ft_arena_adopt(&arena, &other);
        const void *mark = arena.last;
        for (size_t k = 0; k < i % 20; k++) memset(FT_ROOM(&arena, uint8_t, 200 * k), 0xFF, 200 * k);
        ft_arena_release(&arena, mark);
    }
    for (size_t i = 0; i < PIECES; i++) assert_true(kept[i][0] == (uint8_t)i && kept[i][9 * i] == (uint8_t)i);
    ft_arena_release(&arena, NULL);
}

TEST(an_arena_escapes_when_it_cannot_deliver) {
    static ft_arena arena;
    static jmp_buf escape;
    arena.escape = &escape;
    if (!setjmp(escape)) {
        (void)FT_NEW(&arena, double, 1);
        (void)FT_NEW(&arena, double, SIZE_MAX / 4);
        fail();
    }
    assert_non_null(arena.last);
    ft_arena_release(&arena, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(quantiles_interpolate),
                                       cmocka_unit_test(the_mode_ignores_a_scattered_majority),
                                       cmocka_unit_test(the_interval_of_a_median_holds_it_19_times_in_20),
                                       cmocka_unit_test(sorting_agrees_with_qsort),
                                       cmocka_unit_test(chores_hand_back_their_results_or_their_failure),
                                       cmocka_unit_test(a_list_keeps_its_items_as_it_grows),
                                       cmocka_unit_test(pieces_outlast_those_taken_after_them),
                                       cmocka_unit_test(an_arena_escapes_when_it_cannot_deliver)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
