/* All that is kept of the workers' gradients: sums over their coordinates. The moments of a step are the sum of those
 * of its buckets, and every statistic and every rule's result follows from them. */
#ifndef FT_AUDIT_GRADIENTS_MOMENTS_H
#define FT_AUDIT_GRADIENTS_MOMENTS_H

#include "audit/gradients/kernels.h"
#include "base/arena.h"

typedef struct {
    double rounding;        /* the squared error that rounding the partial sums leaves in its gradient */
    double sketch_variance; /* of its squared norm */
    double nans, infinities;
    double unwitnessed; /* of those, the ones that started a sum on a ring, and so hid every peer's number there */
    double hidden;      /* coordinates that were no longer finite when they reached it */
} ft_worker_moments;

/* On the sample, the workers are followed by two vectors that are computed coordinate by coordinate. */
enum { FT_MEDIAN_VECTOR, FT_TRIMMED_VECTOR, FT_DERIVED_VECTORS };

enum { FT_PRINT_CELLS = 256 };

typedef struct {
    size_t workers;
    double coordinates, sampled;
    bool is_sketched;
    double median_variance; /* of the median's squared norm, as the sample estimates it */
    ft_worker_moments *of;
    double *products;        /* the inner products of the gradients, row by row */
    double *sample_products; /* the same on the sample, with the derived vectors */

    /* A very narrow sketch of each gradient, to compare steps that have the same `arrangement` of buckets. */
    float (*prints)[FT_PRINT_CELLS];
    uint64_t arrangement;
} ft_moments;

ft_moments ft_moments_new(size_t workers, ft_arena *arena);
size_t ft_moments_bytes(size_t workers);
void ft_moments_add(ft_moments *sum, const ft_moments *part);

static inline double ft_product(const ft_moments *m, size_t a, size_t b) { return m->products[a * m->workers + b]; }
static inline double ft_sample_product(const ft_moments *m, size_t a, size_t b) {
    return m->sample_products[a * (m->workers + FT_DERIVED_VECTORS) + b];
}
double ft_squared_distance(const ft_moments *m, size_t a, size_t b);
/* 0 if either vector is zero. */
double ft_cosine(double product, double energy_a, double energy_b);

/* The faulty workers that Krum tolerates, and the values that the trimmed mean drops from each end. */
static inline size_t ft_krum_tolerance(size_t workers) { return workers < 3 ? 0 : (workers - 3) / 2; }
static inline size_t ft_trimmed_count(size_t workers) { return workers < 3 ? 0 : workers < 5 ? 1 : (workers - 3) / 2; }

/* Adds `weight` times the inner products of `count` rows to a matrix. */
void ft_add_products(double *products, const double (*rows)[FT_TILE], size_t count, double weight);

/* Fills the rows that follow the workers' with the derived vectors. `sorted` has a row for each worker. */
void ft_derive_vectors(double (*rows)[FT_TILE], size_t workers, float (*sorted)[FT_TILE]);

#endif
