/* Leakage against cost, and the Pareto front through it. As in a score, a saving counts as no cost. */
#include "output/page/page.h"

#include "leakage/pareto.h"
#include "output/leakage.h"

/* Smaller differences are taken for noise. */
static const double SAME_SHARE_OF_BITS = 0.05;

static bool is_known(const ft_offer *o) { return isfinite(o->bits.value + o->slowdown + o->overhead); }

static bool beats(const ft_offer *a, const ft_offer *b, double prior_bits) {
    return is_known(a) &&
           ft_dominates((ft_tradeoff){a->bits.value, a->slowdown, a->overhead},
                        (ft_tradeoff){b->bits.value, b->slowdown, b->overhead}, SAME_SHARE_OF_BITS * prior_bits);
}

void ft_mark_offers(ft_offer *offers, size_t count, double prior_bits) {
    for (size_t i = 0; i < count; i++) {
        offers[i].on_front = is_known(&offers[i]);
        for (size_t k = 0; k < count; k++) offers[i].on_front &= !beats(&offers[k], &offers[i], prior_bits);
    }
}

/* The front as seen along one cost: cheapest first, and each leaking less than the one before. */
static json_t *staircase_json(const ft_offer *offers, size_t count, bool by_overhead, ft_ranked *ranked) {
    size_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (offers[i].on_front && is_known(&offers[i]))
            ranked[kept++] = (ft_ranked){-fmax(by_overhead ? offers[i].overhead : offers[i].slowdown, 0), i};
    ft_rank(ranked, kept);
    json_t *stairs = json_array();
    double least = INFINITY;
    for (size_t i = 0; i < kept; i++) {
        if (offers[ranked[i].index].bits.value >= least) continue;
        least = offers[ranked[i].index].bits.value;
        stairs = ft_json_append(stairs, json_integer(ranked[i].index));
    }
    return stairs;
}

json_t *ft_page_tradeoff(const ft_offer *offers, size_t count, ft_arena *arena) {
    ft_ranked *ranked = FT_NEW(arena, ft_ranked, count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ft_json_append(
            list, ft_json_with_interval(json_pack("{sb}", "on_front", offers[i].on_front), "bits", offers[i].bits));
    return json_pack("{so so so}", "offers", list, "slowdown", staircase_json(offers, count, false, ranked),
                     "bandwidth_overhead", staircase_json(offers, count, true, ranked));
}
