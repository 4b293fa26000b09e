/* Applies defenses to the job itself. */
#include "leakage/score/board.h"

#include "base/parallel.h"
#include "leakage/score/run.h"

#include <math.h>
#include <stdio.h>

const double FT_RUINOUS_SLOWDOWN = 4;

static ft_status replay_stand_in(const ft_score *score, const ft_defense *defense, const ft_defend_options *how,
                                 ft_defended **defended, ft_error *err) {
    return score->sample ? ft_defend_sample(score->sample, defense, how, defended, err)
                         : ft_defend(score->subject.trace, defense, how, defended, err);
}

static ft_status replay_for_cost(const ft_score *score, const ft_defense *defense, const ft_defend_options *how,
                                 ft_defended **defended, ft_error *err) {
    if (score->sample && ft_sample_obstacle(defense))
        return ft_fail(err, FT_ERR_LIMIT, "%s", ft_sample_obstacle(defense));
    if (!score->sample || score->prices_whole) return ft_defend(score->subject.trace, defense, how, defended, err);
    const ft_host_sample *sample = score->ample_sample ? score->ample_sample : score->sample;
    const char *why = ft_sample_underprices(sample, defense);
    return why ? ft_fail(err, FT_ERR_LIMIT, "%s", why) : ft_defend_sample(sample, defense, how, defended, err);
}

ft_status ft_price(const ft_score *score, const char *spec, const ft_trace *trace, ft_defend_options how,
                   ft_defended **defended, ft_error *err) {
    ft_defense *defense;
    *defended = NULL;
    FT_TRY(ft_defense_parse(spec, &defense, err));
    const bool is_subject = ft_analysis_job(how.analysis, how.job ? how.job - 1 : 0) == score->subject.job;
    how.cost_only = !is_subject;
    how.sampling = score->options.sampling;
    const ft_status status = is_subject ? replay_for_cost(score, defense, &how, defended, err)
                                        : ft_defend(trace, defense, &how, defended, err);
    ft_defense_free(defense);
    return status;
}

/* Beside the replay, a defense may add transfers, and the attackers copy what they see. */
uint32_t ft_replay_threads(const ft_score *score, double transfers) {
    return ft_threads_within(score->options.threads, ft_spare_memory(score->subject.trace),
                             2 * transfers * FT_REPLAYED_TRANSFER_BYTES);
}

uint32_t ft_pricing_threads(const ft_score *score) {
    const ft_trace *priced = score->prices_whole   ? score->subject.trace
                             : score->ample_sample ? score->ample_sample->trace
                                                   : score->stand_in.trace;
    return ft_replay_threads(score, (double)ft_trace_count(priced));
}

ft_defend_options ft_subject_options(const ft_score *score) {
    return (ft_defend_options){.size = sizeof(ft_defend_options),
                               .analysis = score->subject.analysis,
                               .seed = score->options.seed,
                               .link_bits_each_s = score->options.link_bits_each_s,
                               .sites = score->options.sites,
                               .site_count = score->options.site_count,
                               .site_bits_each_s = score->options.site_bits_each_s,
                               .site_latency_s = score->options.site_latency_s,
                               .job = score->options.job};
}

bool ft_fits_budget(const ft_score_options *o, double slowdown, double overhead) {
    const double rounding = 1e-6;
    return (!o->limit_slowdown || slowdown <= o->max_slowdown + rounding) &&
           (!o->limit_overhead || overhead <= o->max_overhead + rounding);
}

/* A defense that adds no bytes is carried, as the job's own bytes were. */
bool ft_is_carried(const ft_defense_cost *cost, const ft_defend_options *how) {
    const double rounding = 1 + 1e-9;
    if (cost->bandwidth_overhead <= 0) return true;
    if (how->site_bits_each_s > 0 && cost->site_needed_bits_each_s > rounding * how->site_bits_each_s) return false;
    return cost->needed_bits_each_s <= rounding * cost->link_bits_each_s;
}

static void give_up(ft_entry *entry, const char *why) {
    snprintf(entry->failure, sizeof entry->failure, "%s", why);
    entry->row.failure = entry->failure;
    entry->row.within_budget = false;
}

void ft_leave_uncapped(ft_score_row *row, const char *reason) {
    row->window_cap_bits = row->run_cap_bits = row->longest_run_s = NAN;
    row->cap_reason = reason;
}

/* The cap covers the longest neighbour, with as many steps as the whole run has. A duration starts at the first
 * byte, so it lacks part of a step. */
static void note_cap(const ft_score *score, const ft_defended *defended, ft_score_row *row) {
    const ft_defense_cost *cost = ft_defended_cost(defended);
    const double stretch = ft_level_factor(FT_LEVELS - 1) * (1 + FT_WOBBLE) * (double)score->options.steps /
                           (double)score->subject.job->step_count;
    row->longest_run_s = stretch * (cost->duration_after_s + fmax(0, cost->period_after_s));
    row->window_cap_bits = ft_defended_cap_bits(defended, 0, 0);
    row->run_cap_bits = ft_defended_cap_bits(defended, 0, row->longest_run_s);
    if (cost->cap_reason) ft_leave_uncapped(row, cost->cap_reason);
}

static ft_status replay_and_judge(const ft_score *score, const ft_defense *defense, ft_defend_options how,
                                  ft_score_row *row, ft_error *err) {
    ft_defended *defended;
    how.bound_overlap = false;
    FT_TRY(replay_stand_in(score, defense, &how, &defended, err));
    const ft_status status =
        ft_judge(&score->stand_in, ft_defended_trace(defended), ft_defended_cost(defended), row, err);
    ft_defended_free(defended);
    return status;
}

/* One draw of noise can hide by luck what most draws show, so a verdict of hidden must hold in several draws. */
static ft_status draw_again(const ft_score *score, const ft_defense *defense, ft_defend_options how, ft_score_row *row,
                            ft_error *err) {
    enum { MORE_DRAWS = 2 };
    for (int i = 0; i < MORE_DRAWS && ft_adds_noise(defense); i++) {
        if (row->period != FT_VERDICT_HIDDEN && row->size != FT_VERDICT_HIDDEN) break;
        ft_score_row draw = *row;
        how.seed++;
        FT_TRY(replay_and_judge(score, defense, how, &draw, err));
        ft_credit_draw(row, &draw);
    }
    return FT_OK;
}

/* The entry keeps a copy that owns nothing, so that it needs no freeing. */
static ft_status parse_entry(ft_entry *entry, ft_error *err) {
    ft_defense *parsed;
    FT_TRY(ft_defense_parse(entry->row.defense, &parsed, err));
    entry->defense = *parsed;
    entry->defense.spec = (char *)entry->row.defense;
    ft_defense_free(parsed);
    return FT_OK;
}

static ft_status judge_entry(void *context, size_t index, ft_error *err) {
    const ft_score *score = context;
    ft_entry *entry = &score->entries.at[index];
    ft_score_row *row = &entry->row;
    ft_defend_options how = ft_subject_options(score);
    how.bound_overlap = index > 0;
    ft_defended *defended;
    ft_error fault;
    ft_status status = parse_entry(entry, &fault);
    if (status == FT_OK) status = replay_for_cost(score, &entry->defense, &how, &defended, &fault);
    if (status == FT_ERR_MEMORY) return ft_fail(err, status, "%s", fault.message);
    if (status != FT_OK) {
        give_up(entry, fault.message);
        row->slowdown = (ft_estimate){NAN, NAN, NAN, entry->failure};
        row->overhead = NAN;
        ft_leave_uncapped(row, "the defense was not scored");
        return FT_OK;
    }
    const char *note;
    for (size_t i = 0; (note = ft_defended_note(defended, i)); i++) ft_remark(&entry->notes, "%s", note);
    const ft_defense_cost *cost = ft_defended_cost(defended);
    row->slowdown = (ft_estimate){cost->slowdown, fmin(cost->slowdown, cost->slowdown_low),
                                  fmax(cost->slowdown, cost->slowdown_high), NULL};
    row->overhead = cost->bandwidth_overhead;
    row->needed_bits_each_s = cost->needed_bits_each_s;
    row->undefended_bytes = cost->undefended_bytes;
    row->carried = ft_is_carried(cost, &how);
    note_cap(score, defended, row);
    row->within_budget = ft_fits_budget(&score->options, cost->slowdown, cost->bandwidth_overhead);
    ft_defense observed = entry->defense;
    const bool replays_again =
        ft_average_noise(&score->stand_in, &observed) || score->ample_sample || score->prices_whole;
    if (cost->slowdown > FT_RUINOUS_SLOWDOWN && score->options.defense_count == 0)
        give_up(entry, "it slows this job more than fivefold");
    else if (!replays_again)
        status =
            ft_judge(&score->stand_in, index > 0 ? ft_defended_trace(defended) : score->stand_in.trace, cost, row, err);
    ft_defended_free(defended);
    if (status != FT_OK || row->failure) return status;
    if (replays_again) FT_TRY(replay_and_judge(score, &observed, how, row, err));
    ft_doubt_sample(&score->stand_in, row);
    return draw_again(score, &observed, how, row, err);
}

ft_status ft_judge_entries(ft_score *score, ft_error *err) {
    return ft_run_tasks(judge_entry, score, score->entries.count, ft_pricing_threads(score), err);
}
