/* Estimates how far a clock was set back. The step is the visible jump plus the silence in which it happened. TCP
 * timestamps measure that silence. Without them it is estimated from the capture's earlier gaps. */
#include "input/clock/jump.h"

#include "base/stats.h"

#include <stdlib.h>

enum { TRAITS = 6, PRIOR_MEMBERS = 2, MAX_TRANSITIONS = FT_PAUSES_KEPT + FT_SAMPLES_KEPT };

/* A distribution for the silence: the gaps of the history, longest first, each with its probability. */
typedef struct {
    ft_ranked gaps[MAX_TRANSITIONS];
    double weights[MAX_TRANSITIONS];
    size_t count;
} belief;

/* A bit for each trait that two transitions share. */
static unsigned shared_traits(const ft_transition *a, const ft_transition *b) {
    const double bursts = ft_likeness((double)a->burst + 1, (double)b->burst + 1);
    const bool traits[TRAITS] = {a->before.flow == b->before.flow,
                                 a->before.wire_bytes == b->before.wire_bytes,
                                 a->after.flow == b->after.flow,
                                 a->after.wire_bytes == b->after.wire_bytes,
                                 bursts >= 0.9,
                                 bursts >= 0.98};
    unsigned bits = 0;
    for (unsigned i = 0; i < TRAITS; i++) bits |= (unsigned)traits[i] << i;
    return bits;
}

/* The probability that the jump hides a pause, by naive Bayes from even odds. Pauses are few, so their traits are
 * smoothed towards those of other transitions. The traits are not independent, so the result is clamped. */
static double chance_of_a_pause(const ft_history *h, const ft_transition *jump) {
    double members[2] = {0}, sharing[2][TRAITS] = {{0}}, odds = 1;
    for (size_t i = 0; i < h->count; i++) {
        const unsigned bits = shared_traits(&h->at[i], jump);
        const bool pause = ft_is_pause(&h->at[i]);
        members[pause]++;
        for (unsigned trait = 0; trait < TRAITS; trait++) sharing[pause][trait] += bits >> trait & 1;
    }
    if (members[true] == 0 || members[false] == 0) return members[true] > 0;
    for (unsigned trait = 0; trait < TRAITS; trait++) {
        const double usual = (sharing[false][trait] + 0.5) / (members[false] + 1);
        odds *= (sharing[true][trait] / usual + PRIOR_MEMBERS) / (members[true] + PRIOR_MEMBERS);
    }
    return fmin(fmax(odds / (1 + odds), 0.1), 0.9);
}

/* A clock may be set at any moment, so each gap is weighted by its length, and more for each trait that it shares with
 * the jump. The longest gap may be a one-off, so it weighs no more than the second longest. */
static void weigh_gaps(const ft_history *h, const ft_transition *jump, belief *b) {
    b->count = h->count;
    for (uint32_t i = 0; i < h->count; i++) b->gaps[i] = (ft_ranked){fmax((double)ft_gap_ns(&h->at[i]), 1), i};
    ft_rank(b->gaps, b->count);
    if (h->count > 1 && b->gaps[1].key >= (double)FT_PAUSE_NS) b->gaps[0].key = b->gaps[1].key;
    double totals[2] = {0};
    for (size_t i = 0; i < b->count; i++) {
        const ft_transition *t = &h->at[b->gaps[i].index];
        totals[ft_is_pause(t)] += b->weights[i] = ldexp(b->gaps[i].key, 2 * __builtin_popcount(shared_traits(t, jump)));
    }
    const double pause = chance_of_a_pause(h, jump);
    for (size_t i = 0; i < b->count; i++)
        b->weights[i] *= ft_is_pause(&h->at[b->gaps[i].index]) ? pause / totals[true] : (1 - pause) / totals[false];
}

/* Never 0, which would leave the order of two files to their names. */
static int64_t median_gap_ns(const belief *b) {
    double sum = 0;
    for (size_t i = 0; i < b->count; i++)
        if ((sum += b->weights[i]) > 0.5) return (int64_t)b->gaps[i].key;
    return 1;
}

/* The probability density around a gap, per second. */
static double density(const belief *b, int64_t gap_ns) {
    const double reach_ns = (double)gap_ns / 8 + (double)FT_PAUSE_NS;
    double sum = 0;
    for (size_t i = 0; i < b->count; i++) sum += fabs(b->gaps[i].key - (double)gap_ns) <= reach_ns ? b->weights[i] : 0;
    return sum * 1e9 / (2 * reach_ns);
}

static int64_t nearest_second_ns(int64_t ns) { return (ns + FT_NS_PER_S / 2) / FT_NS_PER_S * FT_NS_PER_S; }

/* Prefers a step of whole seconds, as leap seconds, time zones and the offset of TAI give. For any other step all
 * fractions of a second are equally likely, which is a density of 1. So a whole step wins if its silence has a higher
 * density than that. */
static int64_t likely_step_ns(const ft_history *h, const ft_flow_point *next, int64_t jump_ns) {
    belief b;
    weigh_gaps(h, &(ft_transition){h->last, *next, h->last.index + 1 - h->burst_start}, &b);
    const int64_t step_ns = jump_ns + median_gap_ns(&b);
    const int64_t wholes_ns[] = {nearest_second_ns(jump_ns + FT_NS_PER_S / 2 - 1), nearest_second_ns(step_ns)};
    for (size_t i = 0; i < FT_COUNT(wholes_ns); i++)
        if (wholes_ns[i] >= jump_ns && density(&b, wholes_ns[i] - jump_ns) > 1) return wholes_ns[i];
    return step_ns;
}

ft_set_back ft_estimate_set_back(ft_jump_check *check, const ft_history *before, const ft_flow_point *next) {
    const int64_t jump_ns = check->jump_ns;
    ft_set_back found = {before->last.time_ns, .least_ns = jump_ns};
    const double measured_ns = ft_median(check->steps_ns, check->step_count);
    if (measured_ns >
        (double)(jump_ns - FT_PAUSE_NS)) { /* false for NAN; millisecond timestamps and queues blur the measurement */
        found.step_ns = (int64_t)measured_ns > jump_ns ? (int64_t)measured_ns : jump_ns + 1;
        const int64_t whole_ns = nearest_second_ns(found.step_ns);
        if (whole_ns >= jump_ns && llabs(whole_ns - found.step_ns) < FT_PAUSE_NS) found.step_ns = whole_ns;
        found.least_ns = (int64_t)fmax((double)jump_ns, check->steps_ns[0] - 2 * (double)FT_PAUSE_NS);
        found.most_ns = (int64_t)check->steps_ns[check->step_count - 1];
    } else {
        found.step_ns = likely_step_ns(before, next, jump_ns);
        found.most_ns = jump_ns + ft_longest_pause_ns(before);
    }
    found.most_ns = (found.most_ns > found.step_ns ? found.most_ns : found.step_ns) + 2 * FT_PAUSE_NS;
    return found;
}
