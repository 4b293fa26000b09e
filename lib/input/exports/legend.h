/* The header cell of a wide table, which names one series. */
#ifndef FT_INPUT_EXPORTS_LEGEND_H
#define FT_INPUT_EXPORTS_LEGEND_H

#include "input/exports/series.h"

/* Its labels point into it, so do not copy it. */
typedef struct {
    ft_series_labels labels;
    ft_metric metric;
    bool counts_bytes; /* false if it names a metric that is not known */
    bool is_explicit;  /* it has labels in braces, a metric or a direction, as no ordinary column's name has */
    char text[2048], port[FT_MAX_NAME_BYTES + 2];
} ft_legend;

/* Reads Prometheus's notation, `metric{label="value", ...}`, or words such as "gpu01 mlx5_0 tx". */
void ft_legend_read(const char *cell, const ft_renames *renames, ft_legend *legend);

#endif
