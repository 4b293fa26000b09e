/* Compares the rows: the Pareto front, and the one to recommend. */
#include "leakage/score/advice.h"

#include "base/random.h"
#include "base/units.h"
#include "leakage/pareto.h"

#include <string.h>

enum { LONG_WATCH_STEPS = 30, MAX_TRIES = 2 };
const double FT_SAME_BITS = 0.25;

ft_estimate ft_combined_bits(const ft_score_row *row) {
    const ft_estimate parts[] = {row->window.size, row->window.step_time, row->run.size, row->run.step_time};
    ft_estimate sum = {.reason = parts[0].reason};
    for (const ft_estimate *p = parts; p < parts + FT_COUNT(parts); p++)
        sum.value += p->value / 2, sum.low += p->low / 2, sum.high += p->high / 2;
    return sum;
}

static ft_tradeoff tradeoff_of(const ft_score_row *row) {
    return (ft_tradeoff){ft_combined_bits(row).value, row->slowdown.value, row->overhead};
}

/* A defense helps if, for either secret, its whole interval lies under that of "none". */
static bool helps(const ft_score_row *row, const ft_score_row *open) {
    return row->window.size.high < open->window.size.low || row->window.step_time.high < open->window.step_time.low;
}

/* Only "none" and defenses that help can be on the front. Among the many that do not help, noise would favour some. */
void ft_mark_front(ft_score *score) {
    const ft_score_row *open = &score->entries.at[0].row;
    FT_EACH (entry, score->entries) {
        ft_score_row *row = &entry->row;
        row->pareto = row == open || helps(row, open);
        FT_EACH (other, score->entries)
            row->pareto &=
                !(helps(&other->row, open) && ft_dominates(tradeoff_of(&other->row), tradeoff_of(row), FT_SAME_BITS));
    }
}

/* A row that helps within the budget. */
typedef struct {
    const ft_entry *entry;
    ft_fleet_trial trial;
    bool ruled_out; /* it failed its second measurement, or another of its family in the catalogue did */
} candidate;

typedef FT_LIST(candidate) candidates;

/* The sum of the shares of the budget that a defense spends. A cost without a limit only breaks ties. */
static double price_of(const ft_score_options *o, const ft_fleet_trial *trial) {
    const double unlimited = 1e-3;
    return fmax(trial->slowdown, 0) * (o->limit_slowdown ? 1 / fmax(o->max_slowdown, FT_SAME_COST) : unlimited) +
           fmax(trial->overhead, 0) * (o->limit_overhead ? 1 / fmax(o->max_overhead, FT_SAME_COST) : unlimited);
}

static ft_status list_candidates(ft_score *score, candidates *all, ft_error *err) {
    FT_EACH (e, score->entries) {
        const bool per_host = strstr(e->row.defense, "per=host"); /* it may still serve against a weaker observer */
        if (!e->row.within_budget || !(per_host || helps(&e->row, &score->entries.at[0].row))) continue;
        candidate c = {.entry = e};
        FT_TRY(ft_try_on_fleet(score, e->row.defense, &c.trial, err));
        FT_PUSH(&score->arena, *all, c);
    }
    return FT_OK;
}

/* Whether the defense holds against a mirror port. It does not if the whole capture gives both secrets away. The
 * catalogue's per=host is left out: where it holds, it equals per=pair, which holds for other jobs too. */
static bool holds(const ft_score *score, const candidate *c) {
    const ft_score_row *row = &c->entry->row;
    if (score->options.defense_count == 0 && strstr(row->defense, "per=host")) return false;
    return !c->trial.shows_receivers && helps(row, &score->entries.at[0].row) &&
           (row->period != FT_VERDICT_RECOVERED || row->size != FT_VERDICT_RECOVERED);
}

static bool is_practical(const ft_score *score, const candidate *c) {
    return c->trial.carried && ft_is_affordable(&score->options, &c->trial);
}

/* What a sample leaves blurred, all hosts may give away. A proven cap holds for any number of hosts. */
static bool rests_on_sample(const ft_score *score, const candidate *c) {
    return score->sample && c->entry->row.cap_reason;
}

static bool is_eligible(const ft_score *score, const candidate *c, bool any_defense) {
    return !rests_on_sample(score, c) && (any_defense || !c->entry->row.undeployable) && !c->ruled_out &&
           is_practical(score, c) && holds(score, c);
}

/* The wire and its parameters together tell no more than the whole secret. `choice` is NAN if there was none. */
static double with_choice(ft_estimate bits, double choice) {
    return fmin(log2(FT_LEVELS), bits.value + fmax(choice, 0));
}

/* As ft_combined_bits(). Each observer is charged for the parameters that it can see. */
static double charged_bits(const candidate *c) {
    const ft_score_row *row = &c->entry->row;
    const ft_choice_bits in_window = c->entry->window_choice;
    return (with_choice(row->window.size, in_window.size) + with_choice(row->window.step_time, in_window.step_time) +
            with_choice(row->run.size, row->choice_size_bits) +
            with_choice(row->run.step_time, row->choice_step_time_bits)) /
           2;
}

/* Picks the cheapest of the defenses that leak about the least. */
static const candidate *pick(const ft_score *score, candidates all, bool any_defense) {
    const ft_score_options *o = &score->options;
    double least = INFINITY;
    FT_EACH (c, all)
        if (is_eligible(score, c, any_defense)) least = fmin(least, charged_bits(c));
    const candidate *best = NULL;
    FT_EACH (c, all) {
        if (!is_eligible(score, c, any_defense) || charged_bits(c) > least + FT_SAME_BITS) continue;
        if (!best || price_of(o, &c->trial) < price_of(o, &best->trial)) best = c;
    }
    return best;
}

static void rule_out(const ft_score *score, candidates all, const candidate *failed) {
    const char *spec = failed->entry->row.defense;
    const size_t length = strcspn(spec, ":+") + 1;
    FT_EACH (c, all)
        c->ruled_out |=
            c == failed || (!score->options.defense_count && strncmp(c->entry->row.defense, spec, length) == 0);
}

/* The reason why the closest candidate cannot be recommended. */
static const char *why_none(ft_score *score, candidates all) {
    const char *why = "no defense within the budget that the links carry leaks measurably less than none";
    FT_EACH (c, all)
        if (rests_on_sample(score, c) && holds(score, c) && is_practical(score, c))
            return "only a defense without a proven cap helps within the budget, and a sample cannot confirm that it "
                   "does; give --sample-hosts never";
    FT_EACH (e, score->entries)
        if (e->row.failure && score->sample && !score->prices_whole &&
            ft_sample_underprices(score->sample, &e->defense))
            return "a sample cannot price the defenses that delay each message; give --sample-hosts never";
    FT_EACH (c, all) {
        if (holds(score, c) && c->trial.carried)
            return ft_arena_print(&score->arena, "no defense that helps is within the budget for all %zu jobs",
                                  c->trial.jobs);
        if (helps(&c->entry->row, &score->entries.at[0].row) && !c->trial.shows_receivers && c->trial.carried)
            why = "what the best defense within the budget hides comes out in a longer watch";
    }
    return why;
}

/* An estimated link rate is only a lower bound, so the user may know better. */
static void blame_estimate(ft_score *score, candidates all) {
    FT_EACH (c, all) {
        if (!score->subject.link_rate_estimated || !holds(score, c) || c->trial.port_load <= 1) continue;
        score->no_recommendation =
            ft_arena_print(&score->arena, "%s (the trace shows links of %s; give --link-rate if they are faster)",
                           score->no_recommendation, ft_show_bitrate(score->subject.link_bits_each_s).text);
        return;
    }
}

static void say_what_it_costs(ft_score *score, const candidate *best) {
    ft_remarks *notes = &score->recommended.notes;
    const ft_score_row *row = &best->entry->row;
    if (row->choice_size_bits + row->choice_step_time_bits > 0)
        ft_remark(notes,
                  "these parameters, if fitted to each job, tell %.2f bits of size and %.2f of step time; give all "
                  "jobs the same ones",
                  row->choice_size_bits, row->choice_step_time_bits);
    if (score->subject.over_rdma && row->rdma_means & FT_DEPLOY_GATEWAY && !row->undeployable)
        ft_remark(notes,
                  "a gateway hides only the traffic between sites, and these figures are for shaping every link");
    if (best->trial.jobs > 1)
        ft_remark(notes, "it fits all %zu jobs, at %.0f%% slowdown and %.0f%% overhead at the most", best->trial.jobs,
                  100 * best->trial.slowdown, 100 * best->trial.overhead);
}

/* Offers per=host against an observer of senders. Its ports send the same packets whatever the job does, so no
 * attacker has to confirm that. */
static void offer_weaker(ft_score *score, candidates all, const candidate *best) {
    const ft_score_options *o = &score->options;
    const candidate *cheapest = best;
    FT_EACH (c, all)
        if (c->trial.shows_receivers && is_practical(score, c) &&
            (!cheapest || price_of(o, &c->trial) < price_of(o, &cheapest->trial)))
            cheapest = c;
    if (cheapest == best) return;
    const char *offer = ft_arena_print(
        &score->arena,
        "against an observer of senders alone, who sees no receivers, %s does, at %.0f%% slowdown and %.0f%% overhead, "
        "though fabtap cannot deploy it",
        cheapest->entry->row.defense, 100 * cheapest->trial.slowdown, 100 * cheapest->trial.overhead);
    ft_add_alternative(score, cheapest->entry->row.defense, &cheapest->trial, offer);
}

/* Offers the defense that would leak less than `best`, which may be NULL, if only it could be deployed. It is
 * not measured again, so it must have a proven cap. */
static bool offer_undeployable(ft_score *score, candidates all, const candidate *best) {
    const candidate *c = pick(score, all, true);
    if (score->options.any_defense || !c || !c->entry->row.undeployable) return false;
    if (!best && !score->recommended.row.defense)
        score->no_recommendation = "no defense that helps within the budget can be deployed for this job";
    if (c->entry->row.cap_reason || (best && charged_bits(best) <= charged_bits(c) + FT_SAME_BITS)) return false;
    const ft_score_row *row = &c->entry->row;
    ft_add_alternative(score, row->defense, &c->trial,
                       ft_arena_print(&score->arena,
                                      "%s would leak less, at %.0f%% slowdown and %.0f%% overhead, but cannot be "
                                      "deployed (%s); if you have another way to run it, give --any-defense",
                                      row->defense, 100 * c->trial.slowdown, 100 * c->trial.overhead,
                                      row->undeployable));
    return true;
}

/* The winner of many noisy measurements looks better than it is, so it is measured again on other neighbours. If it
 * lets some bits through, it may only be noise that more steps average out, so the observer then watches for longer. */
static ft_status confirm(ft_score *score, const ft_entry *best, ft_error *err) {
    const ft_score_options *o = &score->options;
    const bool leaks = ft_may_leak(best->row.window.size) || ft_may_leak(best->row.window.step_time);
    const double window_s = fmax(o->window_s, leaks ? LONG_WATCH_STEPS * score->subject.period_s : 0);
    score->recommended = *best;
    score->recommended_window_s = window_s;
    FT_TRY(ft_measure_entries(score, &score->recommended, 1, window_s, ft_mix(~o->seed), err));
    ft_credit_trained(&score->recommended.row);
    score->no_recommendation = helps(&score->recommended.row, &score->entries.at[0].row) ? NULL
                               : window_s > o->window_s
                                   ? "what the best defense within the budget hides comes out in a longer watch"
                                   : "the best defense within the budget did not help when it was measured again";
    return FT_OK;
}

ft_status ft_recommend(ft_score *score, ft_error *err) {
    candidates all = {0};
    FT_TRY(list_candidates(score, &all, err));
    score->no_recommendation = why_none(score, all);
    const bool any_defense = score->options.any_defense;
    const candidate *best = NULL;
    for (int tries = 0; score->no_recommendation && tries < MAX_TRIES && (best = pick(score, all, any_defense));
         tries++) {
        FT_TRY(confirm(score, best->entry, err));
        rule_out(score, all, best);
    }
    const bool recommends = best && !score->no_recommendation;
    const bool offered = offer_undeployable(score, all, recommends ? best : NULL);
    if (recommends) {
        say_what_it_costs(score, best);
    } else if (!offered) {
        blame_estimate(score, all);
        FT_TRY(ft_find_alternatives(score, err));
    }
    offer_weaker(score, all, score->no_recommendation ? NULL : best);
    return FT_OK;
}
