/* What the moments of each step say of the workers, and of the rules that could aggregate their gradients. */
#ifndef FT_AUDIT_GRADIENTS_STATISTICS_H
#define FT_AUDIT_GRADIENTS_STATISTICS_H

#include "audit/gradients/moments.h"

#include <fabtap/gradients.h>

#include <math.h>

typedef struct {
    size_t workers, count;
    const ft_moments **at; /* NULL for a step that could not be read */
} ft_step_moments;

/* Whether all of the worker's gradient is finite and was seen. Only then do its inner products hold. */
static inline bool ft_is_all_finite(const ft_moments *m, size_t w) {
    return m->of[w].nans + m->of[w].infinities + m->of[w].hidden == 0;
}

static inline double ft_norm(const ft_moments *m, size_t w) { return sqrt(ft_product(m, w, w)); }

/* statistics.c */
double ft_norm_error(const ft_moments *m, size_t w);
/* The sum of the squared distances to the nearest workers (Blanchard and others, 2017). It needs three workers. */
double ft_krum_score(const ft_moments *m, size_t w, ft_arena *scratch);
/* Whether every gradient is finite, and none is lost in the rounding of the sums that it was added to. */
bool ft_is_comparable(const ft_moments *m, ft_arena *scratch);
/* Fills the arrays of each worker. */
void ft_measure_workers(const ft_step_moments *steps, ft_gradient_worker *workers, ft_arena *arena);

/* verdicts.c: sets each worker's verdict, with its evidence. It needs the arrays. */
void ft_judge_workers(const ft_step_moments *steps, ft_gradient_worker *workers, ft_arena *arena);

/* rules.c: it needs the verdicts. */
enum { FT_RULE_COUNT = 6 };
void ft_compare_rules(const ft_step_moments *steps, const ft_gradient_worker *workers,
                      ft_gradient_rule rules[FT_RULE_COUNT], ft_arena *arena);

/* One NAN for each step. */
double *ft_unknown_series(size_t count, ft_arena *arena);

#endif
