/* Finds, for each family of defenses, a rung of the ladder that is within the budget and that the links carry. */
#include "leakage/score/advice.h"

#include "base/parallel.h"

typedef struct {
    const ft_score *score;
    ft_spec *found; /* by family; empty if nothing fits */
} search;

/* Whether the search should raise the knob. More capacity lowers the slowdown and raises the overhead. With both
 * limits, the search aims to use the same share of each. With one limit, it uses that one up to keep the other cost
 * low. */
static bool needs_more(const ft_defense_family *family, const ft_score_options *o, const ft_fleet_trial *trial) {
    if (trial->refused || !trial->carried) return false;
    const bool fits = ft_is_affordable(o, trial);
    if (family->knob == FT_STRENGTH || !o->limit_slowdown) return fits;
    if (!o->limit_overhead || trial->slowdown > o->max_slowdown) return !fits;
    return fits && trial->slowdown * o->max_overhead > trial->overhead * o->max_slowdown;
}

static ft_status search_family(void *context, size_t index, ft_error *err) {
    const search *s = context;
    const ft_defense_family *family = ft_family_at(index);
    ft_spec rungs[FT_MAX_RUNGS];
    for (size_t low = 0, high = ft_family_rungs(family, &s->score->subject, rungs); low < high;) {
        const size_t middle = (low + high) / 2;
        ft_fleet_trial trial;
        FT_TRY(ft_try_on_fleet(s->score, rungs[middle].text, &trial, err));
        if (trial.carried && ft_is_affordable(&s->score->options, &trial)) s->found[index] = rungs[middle];
        if (needs_more(family, &s->score->options, &trial))
            low = middle + 1;
        else
            high = middle;
    }
    if (*s->found[index].text || !family->fills_ports) return FT_OK;

    /* Rungs lie up to 2.5 times apart, so one may be too slow for the job and the next too fast for the links. */
    const ft_spec fastest = family->fit(&s->score->subject, FT_PORT_SHARE);
    ft_fleet_trial trial;
    FT_TRY(ft_try_on_fleet(s->score, fastest.text, &trial, err));
    if (trial.carried && ft_is_affordable(&s->score->options, &trial)) s->found[index] = fastest;
    return FT_OK;
}

/* The load of a constant rate is in proportion to that rate, so one trial gives the rate that fills the links. */
ft_status ft_find_port_share(ft_score *score, ft_error *err) {
    ft_fleet_trial trial;
    FT_TRY(ft_try_on_fleet(score, "constant:rate=1Gbit", &trial, err));
    if (!trial.refused) score->subject.port_share_bits_each_s = 1e9 / fmax(trial.port_load, trial.site_load);
    return FT_OK;
}

ft_status ft_search(ft_score *score, ft_error *err) {
    size_t count = 0;
    while (ft_family_at(count)) count++;
    search s = {score, FT_NEW(&score->arena, ft_spec, count)};
    FT_TRY(ft_run_tasks(search_family, &s, count, ft_pricing_threads(score), err));
    for (size_t i = 0; i < count; i++)
        if (*s.found[i].text) ft_add_entry(score, s.found[i].text)->row.searched = true;
    return FT_OK;
}
