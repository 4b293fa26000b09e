/* Batches are used in order and once, whatever the threads, and a failure stops them all. */
#include "support/test.h"

#include "base/error.h"
#include "base/pipeline.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { NEVER = 1 << 30 };

typedef struct {
    size_t count, bad_fill, bad_use;
    size_t filled, used;
    size_t batches[FT_PIPELINE_SLOTS];
    pthread_t caller;
} squares;

static ft_status fill(void *context, size_t slot, bool *last, ft_error *err) {
    squares *s = context;
    if (s->filled == s->bad_fill) return ft_fail(err, FT_ERR_IO, "cannot fill");
    s->batches[slot] = s->filled++;
    *last = s->filled == s->count;
    return FT_OK;
}

static void prepare(void *context, size_t slot) {
    squares *s = context;
    s->batches[slot] *= s->batches[slot];
}

static ft_status use(void *context, size_t slot, ft_error *err) {
    squares *s = context;
    if (s->used == s->bad_use) return ft_fail(err, FT_ERR_LIMIT, "cannot use");
    assert_true(pthread_equal(pthread_self(), s->caller));
    assert_int_equal(s->batches[slot], s->used * s->used);
    s->used++;
    return FT_OK;
}

static void check(size_t count, size_t bad_fill, size_t bad_use, size_t used, ft_status status) {
    for (size_t threads = 1; threads <= 6; threads++) {
        squares s = {count, bad_fill, bad_use, .caller = pthread_self()};
        ft_error err = {0};
        assert_int_equal(ft_pipeline_run(&(ft_pipeline){fill, prepare, use, &s, NULL}, threads, &err), status);
        assert_int_equal(err.code, status);
        assert_int_equal(s.used, used);
    }
}

TEST(every_batch_is_used_in_order) {
    for (size_t count = 1; count < 20000; count *= 3) check(count, NEVER, NEVER, count, FT_OK);
}

TEST(the_earliest_failure_is_the_one_reported) {
    check(1000, 0, NEVER, 0, FT_ERR_IO);
    check(1000, 500, NEVER, 500, FT_ERR_IO);
    check(1000, NEVER, 500, 500, FT_ERR_LIMIT);
    check(1000, 501, 500, 500, FT_ERR_LIMIT);
}

static atomic_int spare_pieces;

static bool do_piece(void *context) {
    (void)context;
    return ++spare_pieces % 3;
}

/* The second batch is not filled until the other thread, which has nothing else to do, has done spare work. */
static ft_status fill_slowly(void *context, size_t slot, bool *last, ft_error *err) {
    const squares *s = context;
    while (s->filled == 1 && spare_pieces == 0) sched_yield();
    return fill(context, slot, last, err);
}

TEST(a_thread_that_would_wait_does_spare_work) {
    squares s = {5000, NEVER, NEVER, .caller = pthread_self()};
    assert_ok(ft_pipeline_run(&(ft_pipeline){fill_slowly, prepare, use, &s, do_piece}, 2, NULL));
    assert_int_equal(s.used, 5000);
    assert_true(spare_pieces > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_batch_is_used_in_order),
                                       cmocka_unit_test(a_thread_that_would_wait_does_spare_work),
                                       cmocka_unit_test(the_earliest_failure_is_the_one_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
