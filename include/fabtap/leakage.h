/* How much of a secret an observer of timing and volume learns, with and without defenses.
 *
 * Every figure is what some attacker achieved on runs that it had not seen, and so a lower bound: a better attacker may
 * learn more. docs/leakage.md gives the method. */
#ifndef FABTAP_LEAKAGE_H
#define FABTAP_LEAKAGE_H

#include <fabtap/analysis.h>
#include <fabtap/load.h>

FT_BEGIN_DECLS

typedef struct {
    size_t size;
    const char *secret;    /* the column to be guessed */
    const char *test_path; /* a second manifest or table: train on all of the first, and test on this */
    uint64_t seed;
    uint32_t threads;      /* by default one for each processor; the result does not depend on it */
    uint32_t permutations; /* the most that the test tries; 199 by default */

    /* These apply to manifests only. */
    const char *const *defenses; /* each as `fabtap defend` takes it; by default "none" alone */
    size_t defense_count;
    const ft_input_options *input; /* how to read each capture; `progress` is not called */
    double link_bits_each_s;       /* estimated from each run by default */
    double window_s;               /* how long the observer watches; by default the whole run */
    double counter_interval_s;     /* the observer reads byte counters this often; by default it sees packets */
    uint64_t brief;                /* 1 leaves out the breakdowns by feature, window and observer */

    /* These apply to manifests and to tables. */
    const char *run_column;    /* rows that share a cell of it are one run; by default it is looked for */
    uint64_t independent_rows; /* 1 takes each row of a table of features for a run */
    uint64_t numeric; /* 1 reads the secret as a number above 0, to be estimated; bits are those of its range */

    /* With these values of the secret the world is open: all others are one class, and new to the attackers. */
    const char *const *monitored;
    size_t monitored_count;

    /* For manifests. The observer is a simulated co-tenant that sends a burst this often on the uplink of the busiest
     * sender, and sees only its delay. It needs `link_bits_each_s`. */
    double cotenant_interval_s;

    uint64_t port_counters; /* 1: the counters are each port's sent and received bytes, and not each pair's */
} ft_leakage_options;

/* What the attackers together achieved. Intervals are 95%, and their tops are no caps. This struct never grows. */
typedef struct {
    ft_estimate bits; /* of mutual information */
    ft_estimate accuracy, bayes_error, min_entropy_bits;
    double p_value; /* of the secret being independent of what is seen; NAN if that was not tested */
} ft_leak;

typedef enum { FT_BY_ATTACKER, FT_BY_FEATURE, FT_BY_WINDOW, FT_BY_OBSERVER } ft_breakdown;

/* The bits that remain for one attacker, one kind of feature, another window or another observer. */
typedef struct {
    ft_breakdown by;
    const char *name;
    double seconds; /* the window or the observer's interval; 0 for the whole run, for packets and for the others */
    ft_estimate bits, accuracy;
} ft_leak_part;

typedef struct {
    const char *defense;
    ft_leak leak;
    ft_estimate removed; /* the share of the undefended bits */
    size_t part_count;
    ft_estimate slowdown, overhead; /* of the median run, from the least to the most of any run; 0.25 is 25% more */

    /* For a numeric secret, |estimate - truth| / truth in the median run: of the attackers, and of always naming the
     * median of the training runs. */
    ft_estimate relative_error, blind_relative_error;
    /* In an open world, the shares of: guesses of a monitored value that are right; monitored runs that are guessed
     * right; and unmonitored runs that are taken for monitored. */
    ft_estimate precision, recall, false_positive_rate;
} ft_leakage_result;

/* The secret, as it is spread over the runs that were tested. */
typedef struct {
    const char *name;
    size_t value_count, run_count;
    double prior_bits;
    double chance; /* the accuracy of always naming the commonest value */
} ft_secret;

/* It owns everything that it hands out. Accessors that take an index give NULL past the end. */
typedef struct ft_leakage ft_leakage;

/* A manifest is a table with one row for each run: a `capture` column of paths relative to it, and the secret. */
FT_API ft_status ft_leakage_of_runs(const char *manifest_path, const ft_leakage_options *options, ft_leakage **leakage,
                                    ft_error *err);
/* From a table of the secret and of numeric features. Rows that share a run are held out together. It fails
 * if a column may name runs and the options do not settle it. */
FT_API ft_status ft_leakage_of_table(const char *table_path, const ft_leakage_options *options, ft_leakage **leakage,
                                     ft_error *err);
FT_API void ft_leakage_free(ft_leakage *leakage);

FT_API const ft_secret *ft_leakage_secret(const ft_leakage *leakage);
/* The path of each run's capture. A table of features has none. */
FT_API const char *ft_leakage_capture(const ft_leakage *leakage, size_t index);
/* One for each defense, in order. */
FT_API const ft_leakage_result *ft_leakage_result_at(const ft_leakage *leakage, size_t index);
FT_API const ft_leak_part *ft_leakage_part(const ft_leakage_result *result, size_t index);

/* As ft_input_damage() and ft_input_note(), for all the inputs. */
FT_API const char *ft_leakage_damage(const ft_leakage *leakage, size_t index);
FT_API const char *ft_leakage_note(const ft_leakage *leakage, size_t index);

typedef enum { FT_LEAKAGE_TEXT, FT_LEAKAGE_JSON, FT_LEAKAGE_FEATURES_CSV } ft_leakage_format;

FT_API ft_status ft_leakage_write(const ft_leakage *leakage, ft_leakage_format format, const ft_sink *sink,
                                  ft_error *err);

FT_END_DECLS
#endif
