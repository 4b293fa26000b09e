/* Compares the rows: the Pareto front, and the one to recommend. */
#include "score/board.h"

#include "base/random.h"

#include <string.h>

enum { LONG_WATCH_STEPS = 30, MOST_TRIES = 2 };
const double FT_SAME_BITS = 0.25;
static const double SAME_COST = 0.01; /* a smaller difference does not matter */

/* Of both secrets, averaged over the two observers. */
static double bits_of(const ft_score_row *row) {
    return (row->window.size.value + row->window.step_time.value + row->run.size.value + row->run.step_time.value) / 2;
}

/* A saving is not credited. It comes of changing the training itself, at a price that traffic does not show. */
static double cost_lead(double own, double other) { return (fmax(other, 0) - fmax(own, 0)) / SAME_COST; }

static bool dominates(const ft_score_row *a, const ft_score_row *b) {
    const double leads[] = {(bits_of(b) - bits_of(a)) / FT_SAME_BITS, cost_lead(a->slowdown.value, b->slowdown.value),
                            cost_lead(a->overhead, b->overhead)};
    bool ahead = false;
    for (size_t i = 0; i < FT_COUNT(leads); i++) {
        if (!(leads[i] >= -1)) return false;
        ahead |= leads[i] > 1;
    }
    return ahead;
}

/* It helps if, for either secret, its whole interval lies under that of "none". */
static bool helps(const ft_score_row *row, const ft_score_row *open) {
    return row->window.size.high < open->window.size.low || row->window.step_time.high < open->window.step_time.low;
}

/* Only a defense that helps can stand beside "none": among the many that do not, noise would favour some. */
void ft_mark_front(ft_score *score) {
    const ft_score_row *open = &score->entries.at[0].row;
    FT_EACH (entry, score->entries) {
        ft_score_row *row = &entry->row;
        row->pareto = row == open || helps(row, open);
        FT_EACH (other, score->entries) row->pareto &= !(helps(&other->row, open) && dominates(&other->row, row));
    }
}

/* The sum of the shares of the budget that it spends. A cost without a limit only breaks ties. */
static double price_of(const ft_score_options *o, const ft_score_row *row) {
    const double unlimited = 1e-3;
    return fmax(row->slowdown.value, 0) * (o->limit_slowdown ? 1 / fmax(o->max_slowdown, SAME_COST) : unlimited) +
           fmax(row->overhead, 0) * (o->limit_overhead ? 1 / fmax(o->max_overhead, SAME_COST) : unlimited);
}

static bool is_candidate(const ft_score *score, const ft_score_row *row, const char *fallen) {
    const size_t length = strcspn(row->defense, ":+");
    const bool same_kind = fallen && !score->options.defense_count && strncmp(row->defense, fallen, length + 1) == 0;
    return row->within_budget && row->defense != fallen && !same_kind && helps(row, &score->entries.at[0].row);
}

/* Of those that leak about the least, the cheapest. `fallen` has failed already, and so has its kind in the catalogue.
 */
static const ft_entry *pick(const ft_score *score, const char *fallen) {
    double least = INFINITY;
    FT_EACH (e, score->entries)
        if (is_candidate(score, &e->row, fallen)) least = fmin(least, bits_of(&e->row));
    const ft_entry *best = NULL;
    FT_EACH (e, score->entries) {
        if (!is_candidate(score, &e->row, fallen) || bits_of(&e->row) > least + FT_SAME_BITS) continue;
        if (!best || price_of(&score->options, &e->row) < price_of(&score->options, &best->row)) best = e;
    }
    return best;
}

/* The winner of many noisy measurements looks better than it is, so it is measured again on other neighbours. If it
 * lets some bits through, it may only be noise that more steps average out, so the observer then watches for longer. */
ft_status ft_recommend(ft_score *score, ft_error *err) {
    const ft_score_options *o = &score->options;
    const ft_entry *best = NULL;
    score->no_recommendation = "no defense within the budget leaks measurably less than none";
    for (int tries = 0; tries < MOST_TRIES && (best = pick(score, best ? best->row.defense : NULL)); tries++) {
        const bool leaks = ft_may_leak(best->row.window.size) || ft_may_leak(best->row.window.step_time);
        const double window_s = fmax(o->window_s, leaks ? LONG_WATCH_STEPS * score->subject.period_s : 0);
        score->recommended = *best;
        score->recommended_window_s = window_s;
        FT_TRY(ft_measure_entries(score, &score->recommended, 1, window_s, ft_mix(~o->seed), err));
        if (helps(&score->recommended.row, &score->entries.at[0].row)) {
            score->no_recommendation = NULL;
            break;
        }
        score->no_recommendation = window_s > o->window_s
                                       ? "what the best defense within the budget hides comes out in a longer watch"
                                       : "the best defense within the budget did not help when it was measured again";
    }
    return FT_OK;
}
