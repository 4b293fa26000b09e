/* schemas/score.schema.json lists the fields. A failed allocation anywhere makes the whole document NULL. */
#include "output/score.h"

#include "base/json.h"
#include "output/deploy/means.h"
#include "trace/origin.h"

#include <math.h>

static const char NOT_SCORED[] = "the defense was not scored";

static json_t *with_verdict(json_t *object, const char *name, ft_verdict verdict, const ft_score_row *row) {
    if (verdict != FT_VERDICT_UNKNOWN) return ft_json_with(object, name, json_string(ft_verdict_name(verdict)));
    char key[32];
    snprintf(key, sizeof key, "%s_reason", name);
    const char *reason = row->failure ? NOT_SCORED : "the undefended traffic does not show it";
    return ft_json_with(ft_json_with(object, name, json_null()), key, json_string(reason));
}

static json_t *bits_json(ft_score_bits bits) {
    return ft_json_with_interval(ft_json_with_interval(json_object(), "size_bits", bits.size), "step_time_bits",
                                 bits.step_time);
}

static json_t *with_exposed(json_t *object, const ft_score_row *row) {
    static const char *const NAMES[FT_EXPOSURE_COUNT] = {"peers", "start-and-stop", "checkpoints",
                                                         "undefended-traffic"};
    if (row->failure)
        return ft_json_with(ft_json_with(object, "exposed", json_null()), "exposed_reason", json_string(NOT_SCORED));
    json_t *exposed = json_array();
    for (size_t i = 0; i < FT_EXPOSURE_COUNT; i++)
        if (row->exposed >> i & 1) exposed = ft_json_append(exposed, json_string(NAMES[i]));
    return ft_json_with(object, "exposed", exposed);
}

static json_t *with_cap(json_t *object, const ft_score_row *row) {
    if (row->cap_reason)
        return ft_json_with(ft_json_with(object, "cap", json_null()), "cap_reason", json_string(row->cap_reason));
    return ft_json_with(object, "cap",
                        json_pack("{s:o, s:o, s:o, s:o}", "window_bits", ft_json_figure(row->window_cap_bits),
                                  "run_bits", ft_json_figure(row->run_cap_bits), "longest_run_s",
                                  ft_json_figure(row->longest_run_s), "undefended_bytes",
                                  ft_json_count((uint64_t)row->undefended_bytes)));
}

static json_t *with_choice(json_t *object, const ft_score_row *row) {
    if (isnan(row->choice_size_bits))
        return ft_json_with(ft_json_with(object, "choice", json_null()), "choice_reason",
                            json_string("its parameters were not fitted to the job by the catalogue"));
    return ft_json_with(object, "choice",
                        json_pack("{s:o, s:o}", "size_bits", ft_json_figure(row->choice_size_bits), "step_time_bits",
                                  ft_json_figure(row->choice_step_time_bits)));
}

static json_t *with_links(json_t *object, const ft_score_row *row) {
    const bool known = !isnan(row->needed_bits_each_s);
    object = ft_json_with(object, "needed_bits_per_s", ft_json_figure(round(row->needed_bits_each_s)));
    object = ft_json_with(object, "carried", known ? json_boolean(row->carried) : json_null());
    return known ? object : ft_json_with(object, "carried_reason", json_string("the defense was not replayed"));
}

static json_t *with_deployment(json_t *object, const ft_score_row *row) {
    object = ft_json_with(object, "deploy", ft_means_json(row->tcp_means, row->rdma_means));
    object = ft_json_with(object, "deployable", json_boolean(!row->undeployable));
    return row->undeployable ? ft_json_with(object, "deployable_reason", json_string(row->undeployable)) : object;
}

static json_t *alternatives_json(const ft_score *score) {
    json_t *list = json_array();
    FT_EACH (a, score->alternatives)
        list = ft_json_append(list,
                              json_pack("{s:s, s:s, s:o, s:o, s:o, s:b, s:b, s:s}", "defense", a->defense, "observer",
                                        a->shows_receivers ? "senders" : "mirror-port", "slowdown",
                                        ft_json_figure(a->slowdown), "bandwidth_overhead", ft_json_figure(a->overhead),
                                        "needed_bits_per_s", ft_json_figure(round(a->needed_bits_each_s)),
                                        "within_budget", a->within_budget, "carried", a->carried, "advice", a->advice));
    return list;
}

static json_t *row_json(const ft_score_row *row) {
    json_t *notes = json_array();
    const char *note;
    for (size_t i = 0; (note = ft_score_note(row, i)); i++) notes = ft_json_append(notes, ft_json_text(note));
    json_t *item =
        json_pack("{s:o, s:o}", "defense", ft_json_text(row->defense), "failure", ft_json_text(row->failure));
    if (row->capture) item = ft_json_with(item, "capture", ft_json_text(row->capture));
    item = with_verdict(with_verdict(item, "period", row->period, row), "size", row->size, row);
    item = with_verdict(with_verdict(item, "parallelism", row->parallelism, row), "phases", row->phases, row);
    item = ft_json_with(item, "attackers",
                        json_pack("{s:s*, s:s*, s:s*}", "period", row->period_attacker, "size", row->size_attacker,
                                  "parallelism", row->parallelism_attacker));
    if (row->period_read_s > 0) item = ft_json_with(item, "period_read_s", ft_json_figure(row->period_read_s));
    item = ft_json_with(ft_json_with(item, "window", bits_json(row->window)), "run", bits_json(row->run));
    item = ft_json_with_interval(with_choice(with_cap(item, row), row), "slowdown", row->slowdown);
    item = ft_json_with(item, "bandwidth_overhead", ft_json_figure(row->overhead));
    if (row->slowdown.reason)
        item = ft_json_with(item, "bandwidth_overhead_reason", ft_json_text(row->slowdown.reason));
    item = ft_json_with(with_exposed(with_links(item, row), row), "notes", notes);
    item = with_deployment(item, row);
    item = ft_json_with(item, "pareto", json_boolean(row->pareto));
    item = ft_json_with(item, "within_budget", json_boolean(row->within_budget));
    return ft_json_with(item, "searched", json_boolean(row->searched));
}

static json_t *prior_json(const ft_score *score) {
    const ft_score_options *o = &score->options;
    json_t *factors = json_array();
    for (size_t level = 0; level < FT_LEVELS; level++)
        factors = ft_json_append(factors, ft_json_figure(ft_level_factor(level)));
    return json_pack("{s:f, s:o, s:f, s:o, s:I, s:I, s:f, s:s, s:o, s:I, s:I}", "grain_s", score->stand_in.grain_s,
                     "factors", factors, "wobble", FT_WOBBLE, "bits", ft_json_figure(log2(FT_LEVELS)), "runs",
                     (json_int_t)o->runs, "steps", (json_int_t)ft_neighbour_steps(&score->subject, o->window_s),
                     "window_s", o->window_s, "observer",
                     o->counter_interval_s == 0 ? "packets"
                     : o->port_counters         ? "ports"
                                                : "counters",
                     "interval_s", o->counter_interval_s > 0 ? json_real(o->counter_interval_s) : json_null(), "seed",
                     (json_int_t)o->seed, "run_steps", (json_int_t)o->steps);
}

static json_t *polling_json(const ft_score *score) {
    json_t *intervals = json_array();
    FT_EACH (poll, score->polls)
        intervals = ft_json_append(intervals, json_pack("{s:f, s:s, s:s*}", "interval_s", poll->interval_s, "steps",
                                                        ft_verdict_name(poll->steps), "attacker", poll->attacker));
    char answer[FT_POLLING_ANSWER_BYTES];
    return json_pack("{s:o, s:s, s:o}", "hidden_from_s", ft_json_figure(ft_hidden_from_s(score)), "answer",
                     ft_polling_answer(score, answer), "intervals", intervals);
}

static json_t *budget_json(const ft_score_options *o) {
    return json_pack("{s:o, s:o}", "max_slowdown", ft_json_figure(o->limit_slowdown ? o->max_slowdown : NAN),
                     "max_overhead", ft_json_figure(o->limit_overhead ? o->max_overhead : NAN));
}

json_t *ft_score_json(const ft_score *score) {
    const ft_subject *s = &score->subject;
    const ft_score_row *recommended = ft_score_recommended(score);
    json_t *results = json_array();
    FT_EACH (entry, score->entries) results = ft_json_append(results, row_json(&entry->row));
    json_t *job = json_pack("{s:I, s:s, s:f, s:o, s:o}", "host_count", (json_int_t)score->host_count, "strategy",
                            ft_strategy_name(score->strategy), "period_s", s->period_s, "step_wire_bytes",
                            json_integer(llround(s->step_bytes)), "link_bits_per_s",
                            ft_json_figure(score->deployed ? NAN : round(s->link_bits_each_s)));
    if (score->sampled_hosts) job = ft_json_with(job, "sampled_hosts", ft_json_count(score->sampled_hosts));
    json_t *document =
        json_pack("{s:i, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "schema", 1, "origin", ft_origin_name(score->origin),
                  "bound", "lower", "job", job, "prior", score->deployed ? json_null() : prior_json(score), "budget",
                  budget_json(&score->options), "results", results, "recommended",
                  recommended ? row_json(recommended) : json_null());
    document = ft_json_with(document, "alternatives", alternatives_json(score));
    if (!score->deployed) document = ft_json_with(document, "polling", polling_json(score));
    if (score->deployed)
        document = ft_json_with(document, "prior_reason",
                                json_string("a deployed defense is not simulated on neighbouring jobs"));
    const char *reason = score->no_recommendation ? score->no_recommendation : "no budget was given";
    return recommended ? ft_json_with(document, "recommended_window_s", json_real(score->recommended_window_s))
                       : ft_json_with(document, "recommended_reason", json_string(reason));
}
