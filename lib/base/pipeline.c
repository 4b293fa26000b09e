#include "base/pipeline.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/stats.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_HELPERS = 3 }; /* more would only wait for the two stages that run in order */

/* Batch n uses slot n % FT_PIPELINE_SLOTS. */
typedef struct {
    const ft_pipeline *pipeline;
    pthread_mutex_t lock;
    pthread_cond_t for_helpers, for_caller;
    size_t filled, used;
    bool filling, ended;
    bool ready[FT_PIPELINE_SLOTS];
    ft_error failure; /* of filling */
    atomic_uint news; /* rises with each change that a spinning thread may be waiting for */
} course;

static bool can_fill(const course *c) { return !c->filling && !c->ended && c->filled - c->used < FT_PIPELINE_SLOTS; }

/* Waits for another thread's batch. It spins at first, because the batch is often done sooner than a sleeping thread
 * can be woken. */
static void await_news(course *c, pthread_cond_t *condition) {
    enum { SPIN_NS = 200000 };
    const unsigned seen = c->news;
    pthread_mutex_unlock(&c->lock);
    for (const int64_t until_ns = ft_steady_ns() + SPIN_NS; c->news == seen && ft_steady_ns() < until_ns;) continue;
    pthread_mutex_lock(&c->lock);
    if (c->news == seen) pthread_cond_wait(condition, &c->lock);
}

/* Fills and prepares one batch. The lock is held on entry and on return. */
static void supply(course *c) {
    const size_t slot = c->filled % FT_PIPELINE_SLOTS;
    c->filling = true;
    pthread_mutex_unlock(&c->lock);
    bool last = false;
    const ft_status status = c->pipeline->fill(c->pipeline->context, slot, &last, &c->failure);
    pthread_mutex_lock(&c->lock);
    c->filling = false;
    c->filled += status == FT_OK;
    c->ended |= last || status != FT_OK;
    c->failure.code = status;
    c->news++;
    if (can_fill(c)) pthread_cond_signal(&c->for_helpers);
    if (status == FT_OK) {
        pthread_mutex_unlock(&c->lock);
        c->pipeline->prepare(c->pipeline->context, slot);
        pthread_mutex_lock(&c->lock);
        c->ready[slot] = true;
        c->news++;
    }
    pthread_cond_signal(&c->for_caller);
}

/* Does spare work, with the lock held as above. The lock is let go even if there is none, so a thread must look at the
 * batches again before it waits. */
static bool do_spare_work(course *c) {
    if (!c->pipeline->spare_work) return false;
    pthread_mutex_unlock(&c->lock);
    const bool worked = c->pipeline->spare_work(c->pipeline->context);
    pthread_mutex_lock(&c->lock);
    return worked;
}

static void *help(void *shared) {
    course *c = shared;
    pthread_mutex_lock(&c->lock);
    for (bool idle = false; !c->ended;) {
        const bool was_idle = idle;
        idle = false;
        if (can_fill(c))
            supply(c);
        else if (!was_idle)
            idle = !do_spare_work(c);
        else if (c->filling)
            await_news(c, &c->for_helpers);
        else
            pthread_cond_wait(&c->for_helpers, &c->lock);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* Uses the batches in order, with the lock held as above. Waking a thread is slow, so a helper that is ahead sleeps
 * until several slots are free. The caller fills a batch itself rather than wait. */
static ft_status use_all(course *c, ft_error *err) {
    ft_status status = FT_OK;
    for (bool idle = false; status == FT_OK && !(c->ended && c->used == c->filled);) {
        const bool was_idle = idle;
        idle = false;
        const size_t slot = c->used % FT_PIPELINE_SLOTS;
        if (c->ready[slot]) {
            pthread_mutex_unlock(&c->lock);
            status = c->pipeline->use(c->pipeline->context, slot, err);
            pthread_mutex_lock(&c->lock);
            c->ready[slot] = false;
            if (c->filled - ++c->used <= FT_PIPELINE_SLOTS / 2 && can_fill(c)) pthread_cond_signal(&c->for_helpers);
        } else if (can_fill(c)) {
            supply(c);
        } else if (!was_idle) {
            idle = !do_spare_work(c);
        } else {
            await_news(c, &c->for_caller);
        }
    }
    return status;
}

static ft_status run_alone(const ft_pipeline *pipeline, ft_error *err) {
    for (bool last = false; !last;) {
        FT_TRY(pipeline->fill(pipeline->context, 0, &last, err));
        pipeline->prepare(pipeline->context, 0);
        FT_TRY(pipeline->use(pipeline->context, 0, err));
    }
    return FT_OK;
}

ft_status ft_pipeline_run(const ft_pipeline *pipeline, size_t threads, ft_error *err) {
    if (threads <= 1) return run_alone(pipeline, err);
    course c = {.pipeline = pipeline,
                .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                .for_helpers = PTHREAD_COND_INITIALIZER,
                .for_caller = PTHREAD_COND_INITIALIZER};
    pthread_t helpers[MAX_HELPERS];
    size_t started = 0;
    pthread_mutex_lock(&c.lock);
    supply(&c);
    const size_t wanted = c.ended ? 0 : ft_min(threads - 1, MAX_HELPERS);
    while (started < wanted && pthread_create(&helpers[started], NULL, help, &c) == 0) started++;
    const ft_status status = use_all(&c, err);
    c.ended = true;
    c.news++;
    pthread_cond_broadcast(&c.for_helpers);
    pthread_mutex_unlock(&c.lock);
    while (started > 0) pthread_join(helpers[--started], NULL);
    pthread_cond_destroy(&c.for_caller);
    pthread_cond_destroy(&c.for_helpers);
    pthread_mutex_destroy(&c.lock);
    if (status != FT_OK || c.failure.code == FT_OK) return status;
    return ft_fail(err, c.failure.code, "%s", c.failure.message);
}
