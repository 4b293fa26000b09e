/* A long cycle made of short cycles and a remainder is either a step and its layers, or a run of steps and a break,
 * however well it repeats. The contents of the remainder tell the two apart. */
#include "analysis/steps/cycle.h"

/* The probability of a trait when the short cycle is a part of a step, and when it is the step. */
typedef struct {
    double of_a_part, of_a_step;
} trait;

static const trait EITHER = {0.6, 0.25};     /* that there are two such cycles at all */
static const trait WRITES = {0.001, 0.45};   /* bulk data goes to an outside host in the remainder */
static const trait CHATTERS = {0.01, 0.25};  /* tiny messages pass all through its longest pause */
static const trait VARIED = {0.12, 0.65};    /* the short cycle has bursts of different sizes */
static const trait RICH = {0.12, 0.6};       /* and many of them */
static const trait SCATTERS = {0.2, 0.03};   /* the long cycle's pause has no usual length, as if it awaited requests */
static const trait LONG_PAUSE = {0.35, 0.9}; /* the remainder takes longer than two short cycles */
static const trait ONE_PAUSE = {0.3, 0.95};  /* without such data, one pause is all that the long cycle adds */
static const trait HOLDS_DATA = {0.6, 0.25}; /* the hosts send one another other data in the remainder */
static const trait SILENT = {0.6, 0.08};     /* beside such data, the remainder is mostly one silence */
static const double BITS_FOR_ALL_THE_DATA = 14; /* for a cycle that is all such data; a break seldom has much */

enum { MAX_PEERS = 32, MAX_BURSTS_OF_A_LAYER = 4 };

static double trait_bits(trait t, bool seen) {
    return log2(seen ? t.of_a_part / t.of_a_step : (1 - t.of_a_part) / (1 - t.of_a_step));
}

/* The cost in bits of a value, under a Cauchy distribution of its logarithm. */
static double rarity_bits(double value, double usual, double spread) {
    return log2(spread * (1 + pow(log(value / usual) / spread, 2)));
}

double ft_usual_pause(const ft_pauses *pauses, const ft_byte_period *period) {
    return ft_pause_wait(&pauses->all.at[pauses->longest.at[ft_probe_count(pauses, period->bytes) / 2]]);
}

typedef struct {
    double repeats, period_s; /* of the short cycle */
    double written;
    const ft_pause *longest;
} contents;

static contents look_within(const ft_pauses *pauses, ft_view exits, const ft_byte_period *shorter, const ft_pause *from,
                            const ft_pause *to) {
    enum { MAX_TIMED = 63 };
    const double usual_s = ft_usual_pause(pauses, shorter);
    double times_s[MAX_TIMED];
    contents c = {.longest = from};
    for (const ft_pause *p = from, *covered = from; p < to; p++) {
        if (ft_pause_wait(p) > ft_pause_wait(c.longest)) c.longest = p;
        if (ft_pause_wait(p) > 1.3 * usual_s)
            FT_EACH (link, exits) c.written += ft_link_bytes(*link, p->start_s, p->end_s);
        const ft_pause *next =
            p >= covered && ft_pause_wait(p) > 0.25 * usual_s ? ft_pause_after(pauses, p, shorter, 1) : NULL;
        if (!next || next->position > to->position + shorter->slack || ft_pause_wait(next) < 0.25 * usual_s) continue;
        if (c.repeats < MAX_TIMED) times_s[(size_t)c.repeats] = next->start_s - p->end_s + usual_s;
        c.repeats++;
        covered = next;
    }
    c.period_s = ft_median(times_s, (size_t)fmin(c.repeats, MAX_TIMED));
    return c;
}

static double run_of_steps_bits(const ft_pauses *pauses, ft_view exits, const ft_cycle *shorter,
                                const ft_cycle *longer) {
    const size_t probes = ft_probe_count(pauses, longer->period.bytes);
    const ft_pause *from = NULL, *to = NULL;
    for (size_t i = 0; i < probes && !to; i++) {
        from = &pauses->all.at[pauses->longest.at[(probes / 2 + i) % probes]];
        to = ft_pause_after(pauses, from, &longer->period, 1);
    }
    if (!to) return 0;
    const contents c = look_within(pauses, exits, &shorter->period, from, to);
    const double other = fmax(0, 1 - c.repeats * shorter->period.bytes / longer->period.bytes);
    if (c.repeats < 2) return INFINITY;
    const bool writes = c.written > shorter->period.bytes / (2 * (double)pauses->view.count);
    const double long_s = to->start_s - from->start_s;
    const size_t bursts = ft_varied_bursts(pauses, &shorter->period);
    double bits =
        trait_bits(EITHER, true) + trait_bits(WRITES, writes) + trait_bits(VARIED, bursts > 0) +
        trait_bits(CHATTERS, ft_view_has_control_throughout(pauses->view, c.longest->start_s, c.longest->end_s)) +
        trait_bits(HOLDS_DATA, other > 0.01) + BITS_FOR_ALL_THE_DATA * other;
    const ft_pause *all = pauses->all.at;
    bits += trait_bits(SCATTERS, ft_pause_wait(&all[pauses->longest.at[probes / 5]]) >
                                     2.5 * ft_pause_wait(&all[pauses->longest.at[probes * 7 / 10]]));
    if (bursts) bits += trait_bits(RICH, bursts > MAX_BURSTS_OF_A_LAYER);
    if (other <= 0.01)
        bits += trait_bits(LONG_PAUSE, long_s > (c.repeats + 2) * c.period_s) +
                trait_bits(ONE_PAUSE, longer->adds_one_pause);
    else if (!writes)
        bits += fmax(0, trait_bits(SILENT, ft_pause_wait(c.longest) >
                                               fmax(0.7 * (long_s - c.repeats * c.period_s), 2 * c.period_s)));
    return bits + rarity_bits(c.repeats, 30, 1.5) - rarity_bits(c.repeats, 8, 1.1) + rarity_bits(c.period_s, 1, 2) -
           rarity_bits(long_s, 1, 2);
}

/* Two more things are weighed. A few steps together can look like a cycle by chance, the more easily the fewer times it
 * repeats. And a part that recurs less well than the whole may itself be chance, the more easily the looser its bytes
 * are. */
double ft_part_bits(const ft_pauses *pauses, ft_view exits, const ft_cycle *shorter, const ft_cycle *longer) {
    const double parts = longer->period.bytes / shorter->period.bytes;
    const bool whole = parts < 3.5 && ft_near(parts, round(parts), 0.002) && shorter->score > 0.9;
    const double by_chance = whole ? 2 + 0.5 * pauses->bytes / longer->period.bytes : INFINITY;
    const double looser = shorter->period.slack / longer->period.slack * parts;
    const double doubted = fmin(1, fmax(0, (longer->score - shorter->score - 0.05) / 0.15));
    return doubted * 2 * log2(fmax(1, looser)) + fmin(by_chance, run_of_steps_bits(pauses, exits, shorter, longer));
}

ft_cycle ft_part_with_other_peers(const ft_pauses *pauses, const ft_cycle *cycle) {
    const size_t most = ft_min(MAX_PEERS, pauses->view.count / 3);
    for (size_t parts = most; parts > 1; parts--) {
        const double bytes = cycle->period.bytes / (double)parts;
        ft_cycle part = {.period = {.bytes = bytes, .slack = cycle->period.slack / (double)parts}};
        const size_t probes = ft_probe_count(pauses, bytes);
        if (probes < FT_MIN_STEPS ||
            ft_usual_pause(pauses, &part.period) < 0.6 * ft_usual_pause(pauses, &cycle->period))
            continue;
        part.usual_s = ft_usual_pause(pauses, &part.period);
        if ((part.score = ft_recurrence(pauses, &part.period, probes)) > 0.8) return part;
    }
    return (ft_cycle){0};
}
