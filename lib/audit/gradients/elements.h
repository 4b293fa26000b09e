/* The types of a tensor's elements. No header on the wire names the type, so it is read from the bits. */
#ifndef FT_AUDIT_GRADIENTS_ELEMENTS_H
#define FT_AUDIT_GRADIENTS_ELEMENTS_H

#include <fabtap/analysis.h>

static inline size_t ft_element_bytes(ft_dtype type) { return type == FT_DTYPE_FP32 ? 4 : 2; }

/* The root-mean-square error of rounding a number to this type, as a share of the number. */
double ft_rounding_error(ft_dtype type);
double ft_largest_finite(ft_dtype type);

/* A set of types, as bits. The empty set says that the bytes are not floating-point numbers. */
typedef uint8_t ft_dtypes;
enum { FT_ANY_DTYPE = 1 << FT_DTYPE_FP32 | 1 << FT_DTYPE_BF16 | 1 << FT_DTYPE_FP16 };

/* Counts of 16-bit halves that are neither zero nor NaN. A zeroed struct has seen nothing. */
typedef struct {
    uint32_t exponents[2][256]; /* by bits 7 to 14, in the low and the high half of each 32-bit word */
    uint32_t bit_6, bit_9;      /* the first bit of the fraction in bf16, and in fp16 */
    uint32_t words, like_bytes; /* the second counts halves that look like two 8-bit floats */
} ft_bit_counts;

/* Adds about a thousand words, from all over the bytes. */
void ft_count_bits(ft_bit_counts *counts, const uint8_t *bytes, size_t size);

/* The types that could have given these counts. All can, if the counts are few. */
ft_dtypes ft_possible_dtypes(const ft_bit_counts *counts);

/* What many blocks of bytes have said of their type. A zeroed struct is empty. */
typedef struct {
    uint64_t voters;
    uint64_t allow[FT_DTYPE_FP16 + 1];
} ft_dtype_votes;

void ft_dtype_vote(ft_dtype_votes *votes, ft_dtypes possible);
/* The types that the voters allow. A faulty worker spoils the sums that pass it, so a majority is not needed. */
ft_dtypes ft_elected_dtypes(const ft_dtype_votes *votes);

/* FT_DTYPE_UNKNOWN unless the set has exactly one. */
static inline ft_dtype ft_sole_dtype(ft_dtypes types) {
    return types && !(types & (types - 1)) ? (ft_dtype)__builtin_ctz(types) : FT_DTYPE_UNKNOWN;
}

#endif
