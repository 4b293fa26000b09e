/* The training rows and the test rows that have reached one node of a randomised tree. */
#ifndef FT_LEAKAGE_BRANCH_H
#define FT_LEAKAGE_BRANCH_H

#include "leakage/attacker.h"

typedef struct {
    uint32_t *train, *test;
    size_t train_count, test_count, depth;
} ft_branch;

/* Reorders the rows in place. `sides` gets those up to the threshold, and then the rest. */
static inline void ft_split_branch(ft_branch b, const float *column, float threshold, ft_branch sides[2]) {
    const size_t train = ft_partition_rows(b.train, b.train_count, column, threshold);
    const size_t test = ft_partition_rows(b.test, b.test_count, column, threshold);
    sides[0] = (ft_branch){b.train, b.test, train, test, b.depth + 1};
    sides[1] = (ft_branch){b.train + train, b.test + test, b.train_count - train, b.test_count - test, b.depth + 1};
}

#endif
