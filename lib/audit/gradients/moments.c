#include "audit/gradients/moments.h"

#include <math.h>

static size_t squared(size_t count) { return count * count; }

ft_moments ft_moments_new(size_t workers, ft_arena *arena) {
    return (ft_moments){workers, .of = FT_NEW(arena, ft_worker_moments, workers),
                        .prints = ft_arena_take(arena, workers, FT_PRINT_CELLS * sizeof(float)),
                        .products = FT_NEW(arena, double, squared(workers)),
                        .sample_products = FT_NEW(arena, double, squared(workers + FT_DERIVED_VECTORS))};
}

size_t ft_moments_bytes(size_t workers) {
    return workers * (sizeof(ft_worker_moments) + FT_PRINT_CELLS * sizeof(float)) +
           (squared(workers) + squared(workers + FT_DERIVED_VECTORS)) * sizeof(double);
}

void ft_moments_add(ft_moments *sum, const ft_moments *part) {
    sum->coordinates += part->coordinates;
    sum->arrangement += part->arrangement;
    sum->sampled += part->sampled;
    sum->is_sketched |= part->is_sketched;
    sum->median_variance += part->median_variance;
    for (size_t w = 0; w < sum->workers; w++) {
        sum->of[w].rounding += part->of[w].rounding;
        sum->of[w].sketch_variance += part->of[w].sketch_variance;
        sum->of[w].nans += part->of[w].nans;
        sum->of[w].infinities += part->of[w].infinities;
        sum->of[w].unwitnessed += part->of[w].unwitnessed;
        sum->of[w].hidden += part->of[w].hidden;
        for (size_t i = 0; i < FT_PRINT_CELLS; i++) sum->prints[w][i] += part->prints[w][i];
    }
    for (size_t i = 0; i < squared(sum->workers); i++) sum->products[i] += part->products[i];
    for (size_t i = 0; i < squared(sum->workers + FT_DERIVED_VECTORS); i++)
        sum->sample_products[i] += part->sample_products[i];
}

double ft_squared_distance(const ft_moments *m, size_t a, size_t b) {
    return fmax(0, ft_product(m, a, a) + ft_product(m, b, b) - 2 * ft_product(m, a, b));
}

double ft_cosine(double product, double energy_a, double energy_b) {
    return energy_a > 0 && energy_b > 0 ? fmax(-1, fmin(1, product / (sqrt(energy_a) * sqrt(energy_b)))) : 0;
}

void ft_add_products(double *products, const double (*rows)[FT_TILE], size_t count, double weight) {
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b <= a; b++)
            products[b * count + a] = products[a * count + b] += weight * ft_dot(rows[a], rows[b]);
}

void ft_derive_vectors(double (*rows)[FT_TILE], size_t workers, float (*sorted)[FT_TILE]) {
    for (size_t w = 0; w < workers; w++)
        for (size_t i = 0; i < FT_TILE; i++) sorted[w][i] = (float)rows[w][i];
    ft_sort_columns(sorted, workers);
    double *median = rows[workers + FT_MEDIAN_VECTOR], *trimmed = rows[workers + FT_TRIMMED_VECTOR];
    const size_t dropped = ft_trimmed_count(workers);
    const double share = 1 / (double)(workers - 2 * dropped);
    for (size_t i = 0; i < FT_TILE; i++) {
        median[i] = ((double)sorted[(workers - 1) / 2][i] + (double)sorted[workers / 2][i]) / 2;
        trimmed[i] = 0;
    }
    for (size_t w = dropped; w < workers - dropped; w++)
        for (size_t i = 0; i < FT_TILE; i++) trimmed[i] += share * (double)sorted[w][i];
}
