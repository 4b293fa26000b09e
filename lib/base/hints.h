/* Hints to the compiler, for the few functions that run for every packet or every transfer. */
#ifndef FT_BASE_HINTS_H
#define FT_BASE_HINTS_H

/* Inlining lets the compiler drop the branches on arguments that a caller gives as constants. */
#define FT_INLINE static inline __attribute__((always_inline))
#define FT_RARELY(condition) __builtin_expect(!!(condition), 0)

enum { FT_CACHE_LINE = 64 };

#endif
