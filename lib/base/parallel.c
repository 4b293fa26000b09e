#include "base/parallel.h"

#include "base/stats.h"

#include <pthread.h>
#include <sched.h>

enum { MAX_THREADS = 256 };

typedef struct {
    ft_task *task;
    void *context;
    pthread_mutex_t lock;
    size_t next, end; /* a failure moves the end to its own index */
    ft_error failure;
} task_queue;

static void *work_through(void *queue) {
    task_queue *q = queue;
    pthread_mutex_lock(&q->lock);
    while (q->next < q->end) {
        const size_t index = q->next++;
        ft_error err = {0};
        pthread_mutex_unlock(&q->lock);
        err.code = q->task(q->context, index, &err);
        pthread_mutex_lock(&q->lock);
        if (err.code == FT_OK || index > q->end) continue;
        q->end = index;
        q->failure = err;
    }
    pthread_mutex_unlock(&q->lock);
    return NULL;
}

size_t ft_thread_count(uint32_t asked) {
    cpu_set_t allowed;
    if (asked == 0) asked = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint32_t)CPU_COUNT(&allowed) : 1;
    return ft_min(asked, MAX_THREADS);
}

ft_status ft_run_tasks(ft_task *task, void *context, size_t count, uint32_t threads, ft_error *err) {
    task_queue q = {.task = task, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER, .end = count};
    const size_t wanted = ft_min(ft_thread_count(threads), count);
    pthread_t others[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&others[started], NULL, work_through, &q) == 0) started++;
    work_through(&q);
    while (started > 0) pthread_join(others[--started], NULL);
    pthread_mutex_destroy(&q.lock);
    if (err && q.failure.code != FT_OK) *err = q.failure;
    return q.failure.code;
}
