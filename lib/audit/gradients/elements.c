/* Gradients span a few powers of two, so their exponents are alike and the low bits of their fractions are random.
 * Where the alike bits lie tells the type. Distances between exponents are in bits 7 to 14 of a half: one unit is a
 * factor of two in bf16 and fp32, and eight units are in fp16. */
#include "audit/gradients/elements.h"

#include "base/cursor.h"
#include "base/stats.h"

#include <float.h>

enum {
    WORDS_COUNTED = 1024,
    MIN_HALVES = 8,        /* fewer say nothing */
    MANY_HALVES = 200,     /* enough for a quantile */
    FIRST_NONFINITE = 248, /* in fp16; bf16 has no gradient this large either */
    RANDOM_SCATTER = 40,   /* random bits lie 62 from their median on average */
    LEAST_BF16 = 127 - 50, /* 2^-50: no tensor of gradients lies wholly below, and most in fp16 would */
    LEAST_FP32 = 127 - 90,
    NARROWEST_FP16 = 5 /* from the median to the ninth decile; even a uniform law has 7 */
};

double ft_rounding_error(ft_dtype type) {
    const double of_half_an_ulp = 0.39; /* for fractions that follow Benford's law */
    return of_half_an_ulp * (type == FT_DTYPE_FP32 ? 0x1p-24 : type == FT_DTYPE_BF16 ? 0x1p-8 : 0x1p-11);
}

double ft_largest_finite(ft_dtype type) { return type == FT_DTYPE_FP16 ? 65504 : FLT_MAX; }

/* In a pair of 8-bit floats the top three bits of both exponents often agree. In a 16-bit one they do 1 time in 8. */
static bool has_like_bytes(uint32_t half) { return half >> 12 == (half >> 4 & 7) && half >> 12; }

void ft_count_bits(ft_bit_counts *counts, const uint8_t *bytes, size_t size) {
    const size_t words = size / 4;
    for (uint32_t i = 0; i < ft_min(words, WORDS_COUNTED); i++) {
        const uint32_t word = ft_le32(bytes + 4 * (words > WORDS_COUNTED ? ft_spread_evenly(i, words) : i));
        if (!(word & 0x7FFF7FFF) || (word >> 23 & 0xFF) >= FIRST_NONFINITE) continue;
        counts->words++;
        for (int high = 0; high < 2; high++) {
            const uint32_t half = word >> 16 * high & 0x7FFF;
            counts->exponents[high][half >> 7] += half != 0;
            counts->like_bytes += has_like_bytes(half);
            counts->bit_6 += half >> 6 & 1;
            counts->bit_9 += half >> 9 & 1;
        }
    }
}

typedef struct {
    double count, median, ninth_decile;
    double scatter; /* the mean distance from the median */
} exponent_law;

static exponent_law law_of(const uint32_t counts[256]) {
    exponent_law law = {0};
    for (int e = 0; e < FIRST_NONFINITE; e++) law.count += counts[e];
    double below = 0;
    for (int e = 0; e < FIRST_NONFINITE; below += counts[e++]) {
        if (below <= 0.5 * law.count) law.median = e;
        if (below <= 0.9 * law.count) law.ninth_decile = e;
    }
    for (int e = 0; e < FIRST_NONFINITE; e++) law.scatter += counts[e] * fabs(e - law.median);
    law.scatter /= fmax(law.count, 1);
    return law;
}

/* By Benford's law the first bit of a fraction is set 41.5% of the time, and its fourth 49% of the time. So bit 6 tells
 * bf16 from fp16, provided that bit 9 agrees. */
static ft_dtypes by_first_digit(const ft_bit_counts *counts, double halves) {
    const double margin = 3 * 0.5 / sqrt(halves), first = 0.415, fourth = 0.49;
    const double bit_6 = counts->bit_6 / halves, bit_9 = counts->bit_9 / halves;
    const bool bf16 = bit_6<fourth - margin, fp16 = bit_6> first + margin && bit_9 < fourth;
    if (bf16 == fp16) return 1 << FT_DTYPE_BF16 | 1 << FT_DTYPE_FP16;
    return bf16 ? 1 << FT_DTYPE_BF16 : 1 << FT_DTYPE_FP16;
}

static ft_dtypes possible_16_bit_types(const ft_bit_counts *counts) {
    uint32_t both[256];
    for (int e = 0; e < 256; e++) both[e] = counts->exponents[0][e] + counts->exponents[1][e];
    const exponent_law law = law_of(both);
    const bool many = law.count >= MANY_HALVES;
    if (many && counts->like_bytes > 0.27 * law.count) return 0;
    if (law.ninth_decile < LEAST_BF16) return 1 << FT_DTYPE_FP16;
    if (!many) return 1 << FT_DTYPE_BF16 | 1 << FT_DTYPE_FP16;
    return law.ninth_decile - law.median < NARROWEST_FP16 ? 1 << FT_DTYPE_BF16 : by_first_digit(counts, law.count);
}

ft_dtypes ft_possible_dtypes(const ft_bit_counts *counts) {
    if (counts->words < MIN_HALVES) return FT_ANY_DTYPE;
    const exponent_law low = law_of(counts->exponents[0]), high = law_of(counts->exponents[1]);
    if (high.count < low.count / 8) return 0;                           /* small integers */
    if (high.scatter < 0.25 && low.scatter < 0.25) return FT_ANY_DTYPE; /* one magnitude, repeated */
    const bool low_is_fraction = low.count < high.count / 8 || (low.scatter > 25 && low.scatter > 3 * high.scatter);
    if (low_is_fraction) return high.ninth_decile >= LEAST_FP32 ? 1 << FT_DTYPE_FP32 : 0;
    if (low.scatter > RANDOM_SCATTER || high.scatter > RANDOM_SCATTER) return 0;
    return possible_16_bit_types(counts) | (counts->words < 4 * MIN_HALVES ? 1 << FT_DTYPE_FP32 : 0);
}

void ft_dtype_vote(ft_dtype_votes *votes, ft_dtypes possible) {
    if (possible == FT_ANY_DTYPE) return;
    votes->voters++;
    for (int type = FT_DTYPE_FP32; type <= FT_DTYPE_FP16; type++) votes->allow[type] += possible >> type & 1;
}

/* A type stays in the running with three quarters of the leader's votes. */
ft_dtypes ft_elected_dtypes(const ft_dtype_votes *votes) {
    uint64_t most = 0;
    for (int type = FT_DTYPE_FP32; type <= FT_DTYPE_FP16; type++) most = ft_max(most, votes->allow[type]);
    if (8 * most < votes->voters) return 0;
    ft_dtypes elected = 0;
    for (int type = FT_DTYPE_FP32; type <= FT_DTYPE_FP16; type++)
        if (4 * votes->allow[type] >= 3 * most) elected |= (ft_dtypes)(1 << type);
    return elected;
}
