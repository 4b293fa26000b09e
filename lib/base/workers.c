#include "base/workers.h"

#include "base/parallel.h"
#include "base/stats.h"

#include <stdatomic.h>

/* Starting a thread takes about as long as handling a thousand transfers. */
enum { EFFORT_A_THREAD = 1 << 13 };

typedef struct {
    ft_worker_task *task;
    void *context;
    size_t count, threads_each;
    atomic_size_t next;
    ft_arena *arenas; /* by thread */
} rota;

static void do_chore(const rota *r, size_t index, const ft_worker *worker) {
    const void *mark = worker->scratch->last;
    r->task(r->context, index, worker);
    ft_arena_release(worker->scratch, mark);
}

typedef struct {
    rota *rota;
    ft_arena scratch;
} shift;

static ft_status do_tasks(void *context, ft_arena *arena, ft_error *err) {
    (void)err;
    shift *s = context;
    s->scratch.escape = arena->escape;
    const ft_worker worker = {arena, &s->scratch, s->rota->threads_each};
    for (size_t index; (index = atomic_fetch_add(&s->rota->next, 1)) < s->rota->count;)
        do_chore(s->rota, index, &worker);
    return FT_OK;
}

static ft_status work_shift(void *context, size_t thread, ft_error *err) {
    shift s = {context, {0}};
    ft_arena arena = {0};
    const ft_status status = ft_arena_guard(&arena, do_tasks, &s, err);
    ft_arena_release(&s.scratch, NULL);
    s.rota->arenas[thread] = arena;
    return status;
}

void ft_share_out(const ft_worker *owner, ft_worker_task *task, void *context, size_t count, size_t effort) {
    const size_t threads = ft_min(ft_min(owner->threads, count), effort / EFFORT_A_THREAD);
    rota r = {.task = task, .context = context, .count = count};
    if (threads < 2) {
        for (size_t i = 0; i < count; i++) do_chore(&r, i, owner);
        return;
    }
    r.threads_each = owner->threads / threads;
    r.arenas = FT_NEW(owner->arena, ft_arena, threads);
    const ft_status status = ft_run_tasks(work_shift, &r, threads, (uint32_t)threads, NULL);
    for (size_t i = 0; i < threads; i++) ft_arena_adopt(owner->arena, &r.arenas[i]);
    ft_arena_require(owner->arena, status == FT_OK ? &r : NULL);
}
