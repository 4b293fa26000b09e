/* Work that takes its memory from arenas, on several threads. */
#ifndef FT_BASE_WORKERS_H
#define FT_BASE_WORKERS_H

#include "base/arena.h"

/* What one thread works with. Results go in `arena`. It may share its work out among `threads`, itself included. */
typedef struct {
    ft_arena *arena, *scratch;
    size_t threads;
} ft_worker;

typedef void ft_chore(void *context, size_t index, const ft_worker *worker);

/* Runs chores 0 to `count` - 1, in any order. `effort` is about how many transfers they handle in all: a few are not
 * worth a thread. What a chore takes from its worker's arena ends up in the owner's, and its scratch is given back when
 * it returns. So a chore must keep no pointer to either arena. If memory runs out, the owner's arena escapes. */
void ft_share_out(const ft_worker *owner, ft_chore *chore, void *context, size_t count, size_t effort);

#endif
