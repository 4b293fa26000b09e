/* The features of every run in a manifest, under each defense and to each observer. */
#ifndef FT_LEAKAGE_EXTRACTION_H
#define FT_LEAKAGE_EXTRACTION_H

#include "leakage/study.h"

#include <fabtap/defend.h>

typedef struct {
    const char *path;
    const ft_sheet *sheet;
    unsigned long line;
    double file_bytes;

    /* Results. */
    uint64_t fingerprint;
    size_t transfers;
    bool is_counters;
    uint32_t origin;
    double busy_s; /* without a defense */
    char damage[sizeof((ft_error *)0)->message], note[sizeof((ft_error *)0)->message];
} ft_listed_run;

/* One observer's features of all runs under one defense. */
typedef struct {
    size_t defense;
    ft_observer observer;
    double *cells;
} ft_feature_table;

/* What one defense costs each run. */
typedef struct {
    double *slowdown, *overhead;
    ft_remarks notes; /* of the first run */
} ft_run_costs;

typedef struct {
    const ft_leakage_options *options;
    FT_LIST(ft_listed_run) runs;
    FT_LIST(const char *) specs;
    ft_defense **defenses; /* one for each spec; NULL for "none" */
    ft_run_costs *costs;   /* likewise */
    FT_LIST(ft_feature_table) feature_tables;
} ft_extraction;

/* Finds the captures, so that a wrong path is reported before any work is done. */
ft_status ft_list_runs(ft_leakage *study, ft_extraction *extraction, ft_error *err);

/* The median length of a few runs from all over the manifest. */
ft_status ft_typical_run_s(const ft_extraction *extraction, double *seconds, ft_error *err);

/* Fills every feature table. Each thread holds one run at a time, and there are no more threads than fit in memory. */
ft_status ft_extract_runs(ft_extraction *extraction, ft_error *err);

#endif
