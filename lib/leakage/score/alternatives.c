/* When no defense can be recommended, says what would have to change: the budget, the links or both.
 *
 * It offers only a constant rate, whose cap in a window is proven and needs no attackers. */
#include "leakage/score/advice.h"

#include "base/units.h"

#include <math.h>

typedef struct {
    ft_spec spec;
    ft_fleet_trial trial;
    double excess; /* its cost over the budget, by the limit that it strains most */
} option;

void ft_add_alternative(ft_score *score, const char *spec, const ft_fleet_trial *trial, const char *advice) {
    FT_PUSH(&score->arena, score->alternatives,
            (ft_alternative){ft_arena_print(&score->arena, "%s", spec), advice, trial->slowdown, trial->overhead,
                             trial->needed_bits_each_s, ft_is_affordable(&score->options, trial), trial->carried,
                             trial->shows_receivers});
}

/* All that fit the budget count alike. */
static double excess_of(const ft_score_options *o, const ft_fleet_trial *trial) {
    const double min_limit = 0.01;
    if (ft_is_affordable(o, trial)) return 0;
    return fmax(o->limit_slowdown ? trial->slowdown / fmax(o->max_slowdown, min_limit) : 0,
                o->limit_overhead ? trial->overhead / fmax(o->max_overhead, min_limit) : 0);
}

/* A given link rate would slow the timetable down to fit, so the trial runs without it and is judged by it after. */
static ft_status try_on_any_links(const ft_score *score, option *rate, ft_error *err) {
    ft_score unlimited = *score;
    unlimited.options.link_bits_each_s = 0;
    ft_fleet_trial *trial = &rate->trial;
    FT_TRY(ft_try_on_fleet(&unlimited, rate->spec.text, trial, err));
    const double given = score->options.link_bits_each_s, rounding = 1 + 1e-9;
    if (given > 0) trial->carried = trial->needed_bits_each_s <= rounding * given;
    rate->excess = trial->refused || trial->site_load > rounding ? INFINITY : excess_of(&score->options, trial);
    return FT_OK;
}

/* The options that let it through, as they are typed. Figures are rounded up. */
static const char *options_for(ft_score *score, const option *rate) {
    const ft_fleet_trial *trial = &rate->trial;
    const ft_score_options *o = &score->options;
    ft_arena *arena = &score->arena;
    const char *text = "";
    if (!trial->carried)
        text = ft_arena_print(arena, " --link-rate %.0fMbit", ceil(trial->needed_bits_each_s / 1e6 - 1e-6));
    if (o->limit_slowdown && trial->slowdown > o->max_slowdown)
        text = ft_arena_print(arena, "%s --max-slowdown %.0f%%", text, ceil(100 * trial->slowdown));
    if (o->limit_overhead && trial->overhead > o->max_overhead)
        text = ft_arena_print(arena, "%s --max-overhead %.0f%%", text, ceil(100 * trial->overhead));
    return o->defense_count || !*text ? ft_arena_print(arena, "%s -d %s", text, rate->spec.text) : text;
}

static ft_status offer(ft_score *score, const option *best, ft_error *err) {
    const ft_fleet_trial *trial = &best->trial;
    ft_arena *arena = &score->arena;
    const char *options = options_for(score, best), *links = "";
    ft_defense *parsed;
    FT_TRY(ft_defense_parse(best->spec.text, &parsed, err));
    const ft_defense defense = *parsed;
    ft_defense_free(parsed);
    const char *obstacle = score->options.any_defense ? NULL : ft_deploy_obstacle(score, &defense);
    if (obstacle) options = ft_arena_print(arena, "%s --any-defense (%s)", options, obstacle);
    if (!trial->carried)
        links =
            ft_arena_print(arena, ", on ports of %s (%s %s)", ft_show_bitrate(trial->needed_bits_each_s).text,
                           score->subject.link_rate_estimated ? "the trace shows only that yours carry" : "you gave",
                           ft_show_bitrate(score->subject.link_bits_each_s).text);
    const char *action = best->excess > 0 ? "if you can afford that, give" : "to score it, give";
    if (!trial->carried) action = best->excess > 0 ? "if you have both, give" : "if they are that fast, give";
    ft_add_alternative(score, best->spec.text, trial,
                       ft_arena_print(arena, "%s hides the steps at %.0f%% slowdown and %.0f%% overhead%s; %s%s",
                                      best->spec.text, 100 * trial->slowdown, 100 * trial->overhead, links, action,
                                      options));
    return FT_OK;
}

/* Offers the rate that comes closest to the budget on these links, and the slowest one that comes closer on others. */
ft_status ft_find_alternatives(ft_score *score, ft_error *err) {
    const ft_defense_family *family = ft_constant_family();
    ft_spec specs[FT_MAX_RUNGS + 1];
    size_t count = ft_family_rungs(family, &score->subject, specs);
    specs[count++] = family->fit(&score->subject, FT_PORT_SHARE);
    option carried = {.excess = INFINITY}, faster = {.excess = INFINITY};
    for (size_t i = 0; i < count; i++) {
        option rate = {.spec = specs[i]};
        FT_TRY(try_on_any_links(score, &rate, err));
        option *best = rate.trial.carried ? &carried : &faster;
        if (rate.excess < best->excess) *best = rate;
    }
    if (faster.excess < carried.excess) FT_TRY(offer(score, &faster, err));
    if (isfinite(carried.excess) && (carried.trial.slowdown <= FT_RUINOUS_SLOWDOWN || score->alternatives.count == 0))
        FT_TRY(offer(score, &carried, err));
    return FT_OK;
}
