/* From labelled feature vectors to a lower bound on what they tell of the label. */
#ifndef FT_LEAKAGE_MEASURE_H
#define FT_LEAKAGE_MEASURE_H

#include "base/error.h"

#include <fabtap/leakage.h>

enum { FT_MIN_RUNS = 4 /* of each value, to train on */, FT_DEFAULT_PERMUTATIONS = 199 };

/* Runs are independent, and each gives one or more rows. Runs and rows that only test come after the others. */
typedef struct {
    size_t runs, rows, values;
    size_t test_runs;       /* if 0, every run is held out in turn */
    const uint8_t *secret;  /* of each run */
    const uint32_t *run_of; /* each row */
} ft_run_labels;

static inline size_t ft_first_tested(const ft_run_labels *l) { return l->test_runs ? l->runs - l->test_runs : 0; }

/* Some columns of a table that is stored row by row. */
typedef struct {
    const double *cells;
    size_t stride, columns;
    size_t inferred; /* the last so many are the outputs of ft_analyze() */
} ft_features;

typedef enum {
    FT_NEIGHBOURS,
    FT_FOREST,
    FT_DISCRIMINANT,
    FT_ANALYST,
    FT_SELECTIVE,
    FT_PROFILE,
    FT_ATTACKER_COUNT
} ft_attacker;
const char *ft_attacker_name(ft_attacker attacker);

/* The median run's relative error: of the attackers, and of a guess that sees no traffic. */
typedef struct {
    ft_estimate seeing, blind;
} ft_errors;

/* An alarm is a guess of a monitored value. */
typedef struct {
    ft_estimate precision, recall, false_positive_rate;
} ft_alarms;

typedef struct {
    /* Inputs. */
    const ft_run_labels *labels;
    ft_features features;
    uint64_t seed;
    uint32_t permutations; /* 0 leaves out the test */
    const double *numbers; /* of each run, if the secret is a number that is to be estimated too */
    /* In an open world: for each unmonitored training run, the number of its real value, from 1. For other runs 0. */
    const uint32_t *unmonitored_ids;
    bool quick; /* grows fewer trees, and leaves out `alone` */

    /* Results. */
    ft_leak leak;
    ft_leak alone[FT_ATTACKER_COUNT];
    ft_errors errors; /* with `numbers` */
    ft_alarms alarms; /* with `unmonitored_ids` */
} ft_measurement;

/* The last attacker takes part in an open world only. */
static inline size_t ft_attackers_in(const ft_measurement *m) {
    return m->unmonitored_ids ? FT_ATTACKER_COUNT : FT_PROFILE;
}

ft_status ft_measure(ft_measurement *m, ft_error *err);
/* An ft_task for an array of measurements. */
ft_status ft_measure_task(void *measurements, size_t index, ft_error *err);

/* How often each value occurs among the tested runs. `prior` has room for all values. */
void ft_prior_of(const ft_run_labels *labels, double *prior);
double ft_entropy_bits(const double *shares, size_t count);

/* interval.c. One less the ratio of the defended bits to the open ones, in an interval from the far ends of theirs. */
ft_estimate ft_share_removed(const ft_leak *open, const ft_leak *defended);

#endif
