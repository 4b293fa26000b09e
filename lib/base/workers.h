/* Work that takes its memory from arenas, on several threads. */
#ifndef FT_BASE_WORKERS_H
#define FT_BASE_WORKERS_H

#include "base/arena.h"

/* The memory of one thread. Results go in `arena`. The thread may divide its work among `threads` threads, itself
 * included. */
typedef struct {
    ft_arena *arena, *scratch;
    size_t threads;
} ft_worker;

typedef void ft_worker_task(void *context, size_t index, const ft_worker *worker);

/* Runs tasks 0 to `count` - 1, in any order. `effort` is about how many transfers they handle in all; small work stays
 * on one thread. A task's allocations from its worker's arena move to the owner's arena, and its scratch is released
 * when it returns, so a task must keep no pointer to either arena. If memory runs out, the owner's arena takes its
 * escape. */
void ft_share_out(const ft_worker *owner, ft_worker_task *task, void *context, size_t count, size_t effort);

#endif
