/* Independent tasks on several threads. */
#ifndef FT_BASE_PARALLEL_H
#define FT_BASE_PARALLEL_H

#include <fabtap/base.h>

/* What a `threads` option stands for: 0 is one for each processor. */
size_t ft_thread_count(uint32_t asked);

typedef ft_status ft_task(void *context, size_t index, ft_error *err);

/* Runs tasks 0 to `count` - 1 on up to `threads` threads. After a failure no task is begun, and the error is that of
 * the lowest index, as it would be on one thread. */
ft_status ft_run_tasks(ft_task *task, void *context, size_t count, uint32_t threads, ft_error *err);

#endif
