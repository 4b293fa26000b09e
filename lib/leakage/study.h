/* A study of leakage as it is put together, and as reports read it. */
#ifndef FT_LEAKAGE_STUDY_H
#define FT_LEAKAGE_STUDY_H

#include "input/table/sheet.h"
#include "leakage/observe.h"

typedef struct {
    ft_leakage_result result; /* first, so that one points to the other */
    FT_LIST(ft_leak_part) parts;
    ft_features features; /* as the main observer saw them */
} ft_study_finding;

struct ft_leakage {
    ft_arena arena;
    ft_leakage_options options; /* its pointers last only until the study is made */
    ft_remarks notes, damage;
    bool of_runs;
    uint32_t origin; /* of all runs together */

    ft_sheet sheets[2]; /* to train on, and with `test_path` to test on */
    size_t sheet_count;
    const char *run_column; /* rows that share a cell of it are one run; NULL if none do */
    FT_LIST(const char *) values;
    FT_LIST(const char *) run_names, run_paths;
    FT_LIST(const char *) run_secrets; /* as they were written */
    const double *numbers;             /* of each run; NULL unless the secret is numeric */
    const uint32_t *unmonitored_ids;   /* as in ft_measurement; NULL unless the world is open */
    ft_run_labels labels;              /* of the main observer's rows */
    ft_secret secret;

    const char **feature_names;
    FT_LIST(ft_study_finding) findings;
};

extern const char FT_CAPTURE_COLUMN[];

/* "packets", "counters", "ports" or "cotenant", and the time between its readings. */
static inline const char *ft_observer_name(const ft_leakage_options *o) {
    if (o->cotenant_interval_s > 0) return "cotenant";
    return o->counter_interval_s == 0 ? "packets" : o->port_counters ? "ports" : "counters";
}
static inline double ft_observer_interval_s(const ft_leakage_options *o) {
    return o->cotenant_interval_s > 0 ? o->cotenant_interval_s : o->counter_interval_s;
}

/* labels.c. Reads the sheets, and sets `labels` with one row for each of theirs. */
ft_status ft_read_labels(ft_leakage *study, const char *path, ft_error *err);

/* numeric.c. One number for each row of the sheet; and then `values` and the range of each run, from `numbers`. */
ft_status ft_read_secret_numbers(const ft_sheet *sheet, const char *secret, double *numbers, ft_error *err);
ft_status ft_cut_into_ranges(ft_leakage *study, uint8_t *secret, ft_error *err);

/* world.c. The first sets `values`, and the last `unmonitored_ids`, once the runs are known. */
ft_status ft_list_monitored(ft_leakage *study, ft_error *err);
uint8_t ft_monitored_value(const ft_leakage *study, const char *text);
ft_status ft_number_unmonitored(ft_leakage *study, ft_error *err);

/* grouping.c. Sets `run_column` if another column than `capture` names the runs of a table of features, and fails if
 * that is in doubt. `value` is the class of each row, under `values`. */
ft_status ft_find_run_column(ft_leakage *study, const uint8_t *value, size_t values, ft_error *err);

/* table.c. Whether this heads the row numbers that pandas and R write. */
bool ft_is_row_number(const char *header);

/* runs.c and table.c. They add the findings. */
ft_status ft_study_runs(ft_leakage *study, ft_error *err);
ft_status ft_study_table(ft_leakage *study, ft_error *err);

/* leakage.c. The main measurement of some features, and the finding that comes of it. */
ft_measurement ft_plan_headline(const ft_leakage *study, ft_features features);
ft_study_finding *ft_add_finding(ft_leakage *study, const char *defense, const ft_measurement *headline);
void ft_add_part(ft_leakage *study, ft_study_finding *finding, ft_breakdown by, const char *name, double seconds,
                 const ft_leak *leak);

/* From a finding's breakdown by observer. Either is NAN if there is no such interval. */
typedef struct {
    double slowest_s;      /* that was tried */
    double no_leak_from_s; /* at this interval and all slower ones, the bits' interval reaches 0 */
} ft_polling_limit;
ft_polling_limit ft_polling_limit_of(const ft_study_finding *finding);

#endif
