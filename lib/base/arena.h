/* Memory that is handed out piece by piece and given back all at once.
 *
 * Analysis makes many short-lived arrays. Taking them from an arena leaves it one way to fail, handled in one place:
 * when memory runs out, ft_arena_take() jumps to the arena's `escape`, whose owner frees the arena and reports it. */
#ifndef FT_BASE_ARENA_H
#define FT_BASE_ARENA_H

#include "base/error.h"

#include <setjmp.h>

typedef struct {
    struct ft_arena_piece *last;
    jmp_buf *escape;
} ft_arena;

/* Zeroed room for `count` elements. Never NULL. */
__attribute__((returns_nonnull)) void *ft_arena_take(ft_arena *arena, size_t count, size_t element_size);
#define FT_NEW(arena, type, count) ((type *)ft_arena_take(arena, count, sizeof(type)))

/* The same, but not zeroed. */
__attribute__((returns_nonnull)) void *ft_arena_room(ft_arena *arena, size_t count, size_t element_size);
#define FT_ROOM(arena, type, count) ((type *)ft_arena_room(arena, count, sizeof(type)))

__attribute__((returns_nonnull)) void *ft_arena_copy(ft_arena *arena, const void *items, size_t count, size_t size);
#define FT_COPY(arena, items, count) ft_arena_copy(arena, items, count, sizeof(__typeof__(*(items))))

FT_PRINTF(2) const char *ft_arena_print(ft_arena *arena, const char *format, ...);

/* Gives back all that was taken after `mark` was read from `arena->last`. NULL gives back everything. */
void ft_arena_release(ft_arena *arena, const struct ft_arena_piece *mark);

/* The same, but one list survives, in memory that just fits it. Nothing may be pushed to that list afterwards. */
__attribute__((returns_nonnull)) void *ft_arena_keep(ft_arena *arena, const struct ft_arena_piece *mark,
                                                     const void *items, size_t bytes);
#define FT_KEEP_ONLY(arena, mark, list)                                                                                \
    ((list).at = ft_arena_keep(arena, mark, (list).at, (list).count * sizeof(__typeof__(*(list).at))))

/* Moves all that `other` holds into `arena`, as if it had just been taken from there. */
void ft_arena_adopt(ft_arena *arena, ft_arena *other);

/* Runs `work` as the owner of the arena's escape. The arena keeps what was taken. */
typedef ft_status ft_arena_work(void *context, ft_arena *arena, ft_error *err);
ft_status ft_arena_guard(ft_arena *arena, ft_arena_work *work, void *context, ft_error *err);
/* The same with an arena that lasts for the call. */
ft_status ft_with_scratch(ft_arena_work *work, void *context, ft_error *err);

/* For what another library allocated: escapes if `pointer` is NULL. */
__attribute__((returns_nonnull)) void *ft_arena_require(const ft_arena *arena, void *pointer);

/* A list that grows in an arena. A zeroed one is empty. FT_PUSH evaluates `list` more than once. */
#define FT_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        type *at; /* NOLINT(bugprone-macro-parentheses): a type cannot be put in parentheses */                        \
        size_t count;                                                                                                  \
    }

__attribute__((returns_nonnull)) void *ft_arena_grow(ft_arena *arena, void *items, size_t count, size_t element_size);
#define FT_PUSH(arena, list, ...)                                                                                      \
    ((list).at = ft_arena_grow(arena, (list).at, (list).count, sizeof(__typeof__(*(list).at))),                        \
     (list).at[(list).count] = (__VA_ARGS__), (void)(list).count++)

#define FT_EACH(item, list)                                                                                            \
    for (__typeof__((list).at + 0)(item) = (list).at; (item) && (item) < (list).at + (list).count; (item)++)

#endif
