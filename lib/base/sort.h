/* A sort with its comparison inlined. Analysis sorts many small arrays, and qsort() takes four times as long on them.
 */
#ifndef FT_BASE_SORT_H
#define FT_BASE_SORT_H

#include <stdbool.h>
#include <stdlib.h>

enum { FT_FEW_ITEMS = 12 };

/* Defines `static void name(type *items, size_t count)`, given `bool precedes(type, type)`. It is not stable.
 *
 * This is quicksort with a partition that does not branch. Items equal to the pivot are set aside if nothing precedes
 * it, and an input that defeats the choice of pivots is left to qsort(). */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses */
#define FT_DEFINE_SORT(name, type, precedes)                                                                           \
    static inline void name##_few(type *items, size_t count) {                                                         \
        for (size_t i = 1, k; i < count; i++) {                                                                        \
            const type item = items[i];                                                                                \
            for (k = i; k > 0 && precedes(item, items[k - 1]); k--) items[k] = items[k - 1];                           \
            items[k] = item;                                                                                           \
        }                                                                                                              \
    }                                                                                                                  \
    FT_DEFINE_SORT_WITH(name, type, precedes, name##_few)

/* The same, given a function that sorts up to FT_FEW_ITEMS. */
#define FT_DEFINE_SORT_WITH(name, type, precedes, sort_few)                                                            \
    static int name##_compare(const void *a, const void *b) {                                                          \
        return precedes(*(const type *)b, *(const type *)a) - precedes(*(const type *)a, *(const type *)b);            \
    }                                                                                                                  \
    static inline size_t name##_partition(type *items, size_t count, type pivot, bool with_equals) {                   \
        size_t low = 0;                                                                                                \
        for (size_t i = 0; i < count; i++) {                                                                           \
            const type item = items[i];                                                                                \
            items[i] = items[low];                                                                                     \
            items[low] = item;                                                                                         \
            low += with_equals ? !precedes(pivot, item) : precedes(item, pivot);                                       \
        }                                                                                                              \
        return low;                                                                                                    \
    }                                                                                                                  \
    static void name##_within(type *items, size_t count, int depth) { /* NOLINT(misc-no-recursion) */                  \
        for (; count > FT_FEW_ITEMS && depth > 0; depth--) {                                                           \
            const type a = items[count / 4], b = items[count / 2], c = items[count - count / 4];                       \
            const type pivot = precedes(a, b) == precedes(b, c) ? b : precedes(b, a) == precedes(a, c) ? a : c;        \
            size_t low = name##_partition(items, count, pivot, false);                                                 \
            if (low)                                                                                                   \
                name##_within(items, low, depth - 1);                                                                  \
            else                                                                                                       \
                low = name##_partition(items, count, pivot, true);                                                     \
            items += low;                                                                                              \
            count -= low;                                                                                              \
        }                                                                                                              \
        if (count > FT_FEW_ITEMS)                                                                                      \
            qsort(items, count, sizeof *items, name##_compare);                                                        \
        else                                                                                                           \
            sort_few(items, count);                                                                                    \
    }                                                                                                                  \
    static void name(type *items, size_t count) {                                                                      \
        size_t sorted = 1;                                                                                             \
        while (sorted < count && !precedes(items[sorted], items[sorted - 1])) sorted++;                                \
        if (sorted < count) name##_within(items, count, 64);                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
