/* The attackers that see a whole capture, beside ft_analyze().
 *
 * - Spectrum: reads the period from the strongest line.
 * - Pooling: takes the spectrum of all pairs together, for a line that is too faint in each.
 * - Clipping: takes the spectrum with the largest bursts cut down, as one of them can drown every line.
 * - Folding: reads the period from the power at several harmonics, which tolerates some drift.
 * - Reverse path: runs ft_analyze() on the acknowledgements alone, for steps that are too uneven for a spectrum.
 * - Counts: reads the size from the bytes, packets or acknowledgements in a step.
 * - Start-up: reads the size from the burst in which the job broadcasts its model.
 * - Size histogram: recognises a known model by the short packets that end its messages.
 * - Template: reads the parallelism, if each pair of hosts still carries in a step what it did without the defense. */
#ifndef FT_LEAKAGE_SCORE_BATTERY_H
#define FT_LEAKAGE_SCORE_BATTERY_H

#include "analysis/steps/spectrum.h"
#include "leakage/observe.h"
#include "leakage/score/board.h"

/* What a series counts. Small packets are acknowledgements and control messages, which form the reverse path. Odd
 * packets are the short ones that end a message. Bursts count once each, so that a few large ones cannot hide the
 * rest; they are used for rhythms only. */
typedef enum { FT_BYTES, FT_PACKETS, FT_SMALL_PACKETS, FT_ODD_PACKETS, FT_BURSTS, FT_SERIES_KINDS } ft_counted;
#define FT_COUNTED_KINDS FT_BURSTS
typedef enum { FT_FABRIC, FT_PAIR, FT_SENDER, FT_RECEIVER, FT_SCOPE_COUNT } ft_scope;

typedef struct {
    ft_scope scope;
    FT_LIST(const ft_transfer *) transfers;
} ft_vantage;

/* All that a job's hosts send or receive, from each vantage. Those of one scope come busiest first. */
typedef struct {
    FT_LIST(ft_vantage) vantages;
    ft_span_ns span;
    double period_s; /* about how long a step is, which sets the width of a bin */
    double clock_s;  /* from one burst of the busiest pair to the next, if a timer sets that; else 0 */
    ft_plans *plans;
} ft_wiretap;

/* verdict.c. The verdict on a reading, by its ratio to the truth. */
ft_verdict ft_closeness(double read, double truth);

/* wiretap.c */
ft_wiretap ft_wiretap_of(const ft_trace *trace, const ft_job *job, double period_s, ft_plans *plans, ft_arena *arena);
/* How many bins each of its series has. */
size_t ft_wiretap_bins(const ft_wiretap *tap);
/* Empty if the vantage has none of the unit. */
ft_series ft_wiretap_series(const ft_wiretap *tap, const ft_vantage *vantage, ft_counted unit, ft_arena *arena);
double ft_small_packets(const ft_transfer *t);

/* level.c. Whether nearly all bytes cross in equal packets, at a rate that is level on each pair. */
bool ft_is_steady_cells(const ft_wiretap *tap, ft_arena *arena);

/* reverse.c. The step that ft_analyze() finds in the acknowledgements alone, or NAN. */
typedef struct {
    double period_s, acknowledgements;
} ft_reverse_step;
ft_status ft_read_reverse_path(const ft_wiretap *tap, const ft_trace *seen, ft_reverse_step *step, ft_error *err);

/* pooling.c. What the bytes of several pairs have in common. All series have the same bins. */
typedef struct {
    ft_series principal;      /* their first principal component */
    double independent_count; /* as how many independent series they count */
} ft_pooled_pairs;
ft_pooled_pairs ft_pool_pairs(const ft_series *pairs, size_t count, ft_arena *arena);

/* rhythm.c */
typedef struct {
    const char *attacker;
    double period_s;
    bool unprompted; /* it stands out even for an attacker that has tried every period, vantage and unit */
    bool narrow;     /* it does so against the noise right beside it too, which a slow drift of the load does not */
    bool exact;      /* it is the tap's clock, or the series repeats itself over half the capture */
} ft_periodicity;
typedef FT_LIST(ft_periodicity) ft_rhythms;
/* Each attacker's best period within `periods_s`, for each series in which it stands clear, and fainter ones near the
 * tap's step. If the defense's cost is unknown, the step may be any that is longer too: then set `may_be_slower`. */
ft_rhythms ft_find_rhythms(const ft_wiretap *tap, ft_range periods_s, double undefended_step_s, bool may_be_slower,
                           ft_arena *arena);

/* startup.c. How closely the burst at the start of `seen` gives the bytes of the job's own. */
ft_verdict ft_judge_startup(const ft_subject *s, const ft_trace *seen, ft_arena *arena);

/* tally.c. What one step holds. Pairs are ranked by each unit apart, as addresses may differ between captures. */
enum { FT_MAX_VANTAGES = 32 /* of one scope */ };
typedef struct {
    double fabric[FT_COUNTED_KINDS], pairs[FT_COUNTED_KINDS][FT_MAX_VANTAGES];
} ft_step_tally;
ft_step_tally ft_tally_step(const ft_wiretap *tap, double period_s, ft_arena *arena);
/* Whether the odd packet sizes that recur in the job's `steps` still stand out in the histogram of `seen`. */
bool ft_shows_odd_sizes(const ft_wiretap *own, size_t steps, const ft_wiretap *seen, ft_arena *arena);

#endif
