/* The loops that touch every element. Their lengths are fixed, so that the compiler turns them into vector code. */
#ifndef FT_AUDIT_GRADIENTS_KERNELS_H
#define FT_AUDIT_GRADIENTS_KERNELS_H

#include "audit/gradients/elements.h"

enum { FT_RUN = 1024, FT_TILE = 128 };

typedef struct {
    uint64_t nans, infinities;
} ft_nonfinite;

/* Converts up to FT_RUN elements, and pads them with zeros. NaN and infinity are counted and become zero. So do numbers
 * above 2^111, which would overflow a sum. */
void ft_widen(ft_dtype type, const uint8_t *bytes, size_t count, float out[FT_RUN], ft_nonfinite *nonfinite);

void ft_add_signed(float *restrict sums, const float *restrict values,
                   const float *restrict signs); /* FT_RUN of each */

/* These take FT_TILE numbers from each array. */
void ft_subtract(double *restrict out, const float *restrict sent, const float *restrict received);
double ft_dot(const double *a, const double *b);
double ft_energy(const float *values);

/* Sorts each column of `count` rows. */
void ft_sort_columns(float (*rows)[FT_TILE], size_t count);

#endif
