/* Spectrum and autocorrelation of a binned series, through FFTW. They propose periods; they do not decide. */
#ifndef FT_ANALYSIS_STEPS_SPECTRUM_H
#define FT_ANALYSIS_STEPS_SPECTRUM_H

#include "analysis/links/links.h"

typedef struct {
    double *value;
    size_t count;
    double origin, width; /* bin i covers origin + [i, i + 1) * width */
} ft_series;

/* Bytes in each of `bins` equal bins of `span`, with each transfer that starts in `starts` spread over its duration. */
ft_series ft_series_of(ft_view view, ft_range starts, ft_range span, size_t bins, ft_arena *arena);

/* Planning a transform takes longer than running it, so an analysis keeps its plans. Threads may share them. */
typedef struct ft_plans ft_plans;

ft_plans *ft_plans_new(void); /* NULL when out of memory */
void ft_plans_free(ft_plans *plans);

typedef struct {
    ft_series power;       /* by frequency from 0; sums to 1 */
    ft_series correlation; /* by lag from 0, where it is 1 */
} ft_spectrum;

/* `plans` may be NULL. */
ft_spectrum ft_spectrum_with(const ft_series *series, ft_plans *plans, ft_arena *arena);

static inline ft_spectrum ft_spectrum_of(const ft_series *series, ft_arena *arena) {
    return ft_spectrum_with(series, NULL, arena);
}

/* Where the `most` highest local maxima in [from, to] lie, highest first, on the series' own axis. Returns how many. */
size_t ft_series_peaks(const ft_series *series, double from, double to, double *peaks, size_t most, ft_arena *arena);

#endif
