/* Lasting changes of level in a series of durations, such as a job's step times. */
#ifndef FT_ANALYSIS_TIMELINE_CHANGE_POINTS_H
#define FT_ANALYSIS_TIMELINE_CHANGE_POINTS_H

#include "base/arena.h"

/* A level lasts for at least this many values. */
enum { FT_MIN_LEVEL_RUN = 6 };

/* The mean of a series without its lowest and its highest tenth. */
typedef struct {
    double mean;
    double error;     /* the standard error of the mean, which allows for correlation between neighbours */
    double low, high; /* the smallest and the largest value that were kept */
    size_t count;
} ft_trimmed_mean;

/* `count` is at least 2. */
ft_trimmed_mean ft_trimmed_mean_of(const double *values, size_t count, ft_arena *scratch);

/* The standard error of the difference between two levels. */
double ft_difference_error(ft_trimmed_mean a, ft_trimmed_mean b);

/* The values [first, before_end) have one level, and [after_first, end) another. The two ranges meet at `at`, unless
 * the change is gradual. */
typedef struct {
    size_t first, before_end, after_first, end;
    size_t at, earliest, latest; /* the first value at the new level, and its interval */
    bool gradual;
} ft_change_point;

typedef FT_LIST(ft_change_point) ft_change_points;

/* Returns the changes in order, in `scratch`. The values must not be negative. */
ft_change_points ft_find_change_points(const double *values, size_t count, ft_arena *scratch);

#endif
