#include "audit/gradients/kernels.h"

#include "base/cursor.h"

enum { INFINITY_BITS = 0x7F800000, TOO_LARGE_BITS = (127 + 111) << 23, MAGNITUDE = 0x7FFFFFFF };

static inline uint32_t bits_of_fp16(uint32_t half) {
    const int32_t magnitude = (int32_t)(half & 0x7FFF);
    const float subnormal = (float)magnitude * 0x1p-24F;
    uint32_t small;
    memcpy(&small, &subnormal, sizeof small);
    const uint32_t is_small = -(uint32_t)(magnitude < 0x400), is_nonfinite = -(uint32_t)(magnitude >= 0x7C00);
    const uint32_t normal = (((uint32_t)magnitude << 13) + ((127 - 15) << 23)) | (is_nonfinite & INFINITY_BITS);
    return (half & 0x8000) << 16 | (small & is_small) | (normal & ~is_small);
}

void ft_widen(ft_dtype type, const uint8_t *bytes, size_t count, float out[FT_RUN], ft_nonfinite *nonfinite) {
    uint32_t bits[FT_RUN];
    if (type == FT_DTYPE_FP32) {
        memcpy(bits, bytes, 4 * count);
        memset(bits + count, 0, 4 * (FT_RUN - count));
        for (size_t i = 0; i < FT_RUN; i++) bits[i] = le32toh(bits[i]);
    } else {
        uint16_t halves[FT_RUN];
        memcpy(halves, bytes, 2 * count);
        memset(halves + count, 0, 2 * (FT_RUN - count));
        if (type == FT_DTYPE_BF16)
            for (size_t i = 0; i < FT_RUN; i++) bits[i] = (uint32_t)le16toh(halves[i]) << 16;
        else
            for (size_t i = 0; i < FT_RUN; i++) bits[i] = bits_of_fp16(le16toh(halves[i]));
    }
    uint32_t nans = 0, unusable = 0;
    for (size_t i = 0; i < FT_RUN; i++) {
        const int32_t magnitude = (int32_t)(bits[i] & MAGNITUDE);
        nans += magnitude > INFINITY_BITS;
        unusable += magnitude >= TOO_LARGE_BITS;
        bits[i] &= -(uint32_t)(magnitude < TOO_LARGE_BITS);
    }
    memcpy(out, bits, sizeof bits);
    nonfinite->nans += nans;
    nonfinite->infinities += unusable - nans;
}

void ft_add_signed(float *restrict sums, const float *restrict values, const float *restrict signs) {
    for (size_t i = 0; i < FT_RUN; i++) sums[i] += values[i] * signs[i];
}

void ft_subtract(double *restrict out, const float *restrict sent, const float *restrict received) {
    for (size_t i = 0; i < FT_TILE; i++) out[i] = (double)sent[i] - (double)received[i];
}

/* Eight sums in a fixed order hide the latency of an addition, and give the same result on any processor. */
#define SUM_OF_PRODUCTS(a, b)                                                                                          \
    double s[8] = {0};                                                                                                 \
    for (size_t i = 0; i < FT_TILE; i += 8) {                                                                          \
        _Pragma("GCC unroll 8") for (size_t k = 0; k < 8; k++) s[k] += (double)(a)[i + k] * (double)(b)[i + k];        \
    }                                                                                                                  \
    return ((s[0] + s[2]) + (s[4] + s[6])) + ((s[1] + s[3]) + (s[5] + s[7]))

double ft_dot(const double *a, const double *b) { SUM_OF_PRODUCTS(a, b); }
double ft_energy(const float *values) { SUM_OF_PRODUCTS(values, values); }

static void order(float *restrict low, float *restrict high) {
    for (size_t i = 0; i < FT_TILE; i++) {
        const float a = low[i], b = high[i];
        low[i] = a < b ? a : b;
        high[i] = b < a ? a : b;
    }
}

/* Batcher's merge exchange (Knuth, algorithm 5.2.2M), whose comparisons do not depend on the values. */
void ft_sort_columns(float (*rows)[FT_TILE], size_t count) {
    size_t top = 1;
    while (2 * top < count) top *= 2;
    for (size_t p = top; p > 0; p /= 2) {
        for (size_t q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p)
            for (size_t i = 0; i + d < count; i++)
                if ((i & p) == r) order(rows[i], rows[i + d]);
    }
}
