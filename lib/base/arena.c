#include "base/arena.h"

#include "base/pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A large allocation is a heap block of its own. Small ones are cut from a slab in order, and releasing the slab's
 * first one frees the slab. */
struct ft_arena_piece {
    struct ft_arena_piece *previous;
    uint32_t offset, end; /* in its slab; both are 0 for a large piece */
    max_align_t bytes[];
};

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
static const size_t SLAB_BYTES = 0; /* no slabs, so that AddressSanitizer sees the bounds of every allocation */
#else
static const size_t SLAB_BYTES = 1 << 13;
#endif

enum { FIRST_CAPACITY = 8, SMALL_BYTES = 1 << 11 };

void *ft_arena_require(const ft_arena *arena, void *pointer) {
    if (!pointer) longjmp(*arena->escape, 1);
    return pointer;
}

static struct ft_arena_piece *small_piece(const ft_arena *arena, size_t size, bool zeroed) {
    struct ft_arena_piece *last = arena->last, *piece;
    const size_t whole = sizeof *piece + (size + sizeof *piece - 1) / sizeof *piece * sizeof *piece;
    const bool fits = last && last->end && last->end + whole <= SLAB_BYTES;
    piece = fits ? (void *)((char *)last + last->end - last->offset) : ft_arena_require(arena, malloc(SLAB_BYTES));
    piece->offset = fits ? last->end : 0;
    piece->end = piece->offset + (uint32_t)whole;
    if (zeroed) memset(piece->bytes, 0, size);
    return piece;
}

static struct ft_arena_piece *large_piece(const ft_arena *arena, size_t size, bool zeroed) {
    struct ft_arena_piece *piece =
        ft_arena_require(arena, zeroed ? calloc(1, sizeof *piece + size) : malloc(sizeof *piece + size));
    piece->offset = piece->end = 0;
    ft_ask_for_huge_pages((char *)piece->bytes, size);
    return piece;
}

static void *add_piece(ft_arena *arena, size_t count, size_t element_size, bool zeroed) {
    size_t size = 0;
    if (__builtin_mul_overflow(count, element_size, &size) || size >= SIZE_MAX / 2) longjmp(*arena->escape, 1);
    struct ft_arena_piece *piece = (SLAB_BYTES && size < SMALL_BYTES ? small_piece : large_piece)(arena, size, zeroed);
    piece->previous = arena->last;
    arena->last = piece;
    return piece->bytes;
}

void *ft_arena_take(ft_arena *arena, size_t count, size_t element_size) {
    return add_piece(arena, count, element_size, true);
}

void *ft_arena_room(ft_arena *arena, size_t count, size_t element_size) {
    return add_piece(arena, count, element_size, false);
}

void *ft_arena_copy(ft_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = ft_arena_room(arena, count, size);
    if (count) memcpy(copy, items, count * size);
    return copy;
}

/* A list's capacity is implied: the power of two at or above its count. */
void *ft_arena_grow(ft_arena *arena, void *items, size_t count, size_t element_size) {
    if (!items) return ft_arena_room(arena, FIRST_CAPACITY, element_size);
    if (count < FIRST_CAPACITY || (count & (count - 1))) return items;
    return memcpy(ft_arena_room(arena, 2 * count, element_size), items, count * element_size);
}

const char *ft_arena_print(ft_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = (size_t)(length > 0 ? length : 0) + 1;
    char *text = ft_arena_take(arena, size, 1);
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void ft_arena_release(ft_arena *arena, const struct ft_arena_piece *mark) {
    while (arena->last != mark) {
        struct ft_arena_piece *piece = arena->last;
        arena->last = piece->previous;
        if (piece->offset == 0) free(piece);
    }
}

void *ft_arena_keep(ft_arena *arena, const struct ft_arena_piece *mark, const void *items, size_t bytes) {
    char few[SMALL_BYTES];
    if (bytes < sizeof few) { /* it would be copied into a slab that is about to go */
        if (bytes) memcpy(few, items, bytes);
        ft_arena_release(arena, mark);
        return ft_arena_copy(arena, few, bytes, 1);
    }
    ft_arena kept = {.escape = arena->escape};
    void *copy = ft_arena_copy(&kept, items, bytes, 1);
    ft_arena_release(arena, mark);
    ft_arena_adopt(arena, &kept);
    return copy;
}

void ft_arena_adopt(ft_arena *arena, ft_arena *other) {
    struct ft_arena_piece **first = &other->last;
    while (*first) first = &(*first)->previous;
    *first = arena->last;
    arena->last = other->last;
    other->last = NULL;
}

ft_status ft_arena_guard(ft_arena *arena, ft_arena_work *work, void *context, ft_error *err) {
    jmp_buf escape, *const outer = arena->escape;
    arena->escape = &escape;
    if (setjmp(escape)) {
        arena->escape = outer;
        return ft_out_of_memory(err);
    }
    const ft_status status = work(context, arena, err);
    arena->escape = outer;
    return status;
}

ft_status ft_with_scratch(ft_arena_work *work, void *context, ft_error *err) {
    ft_arena scratch = {0};
    const ft_status status = ft_arena_guard(&scratch, work, context, err);
    ft_arena_release(&scratch, NULL);
    return status;
}
