/* schemas/leakage.schema.json lists the fields. A failed allocation anywhere makes the whole document NULL. */
#include "output/leakage.h"

#include "base/json.h"
#include "leakage/study.h"
#include "trace/origin.h"

#include <math.h>

json_t *ft_json_figure(double value) {
    return isfinite(value) ? json_real(round(value * 1e6) / 1e6 + 0.0) : json_null();
}

json_t *ft_json_with_interval(json_t *object, const char *name, ft_estimate estimate) {
    const char *const endings[] = {"", "_low", "_high"};
    const double values[] = {estimate.value, estimate.low, estimate.high};
    char key[64];
    for (size_t i = 0; i < FT_COUNT(endings); i++) {
        snprintf(key, sizeof key, "%s%s", name, endings[i]);
        object = ft_json_with(object, key, ft_json_figure(values[i]));
    }
    snprintf(key, sizeof key, "%s_reason", name);
    return estimate.reason ? ft_json_with(object, key, ft_json_text(estimate.reason)) : object;
}

static json_t *seconds_or_null(double seconds) { return seconds > 0 ? json_real(seconds) : json_null(); }

static json_t *parts_json(const ft_study_finding *finding, ft_breakdown by) {
    json_t *list = json_array();
    FT_EACH (part, finding->parts) {
        if (part->by != by) continue;
        json_t *item = ft_json_with(json_object(), "name", ft_json_text(part->name));
        if (by == FT_BY_WINDOW) item = ft_json_with(item, "window_s", seconds_or_null(part->seconds));
        if (by == FT_BY_OBSERVER) item = ft_json_with(item, "interval_s", seconds_or_null(part->seconds));
        item = ft_json_with_interval(ft_json_with_interval(item, "bits", part->bits), "accuracy", part->accuracy);
        list = ft_json_append(list, item);
    }
    return list;
}

static json_t *finding_json(const ft_study_finding *finding) {
    static const char *const BREAKDOWNS[] = {"attackers", "features", "windows", "observers"};
    const ft_leak *leak = &finding->result.leak;
    json_t *result = ft_json_with(json_object(), "defense", ft_json_text(finding->result.defense));
    result = ft_json_with_interval(result, "bits", leak->bits);
    result = ft_json_with(result, "p_value", ft_json_figure(leak->p_value));
    result = ft_json_with_interval(result, "accuracy", leak->accuracy);
    result = ft_json_with_interval(result, "bayes_error", leak->bayes_error);
    result = ft_json_with_interval(result, "min_entropy_bits", leak->min_entropy_bits);
    result = ft_json_with_interval(result, "relative_error", finding->result.relative_error);
    result = ft_json_with_interval(result, "blind_relative_error", finding->result.blind_relative_error);
    result = ft_json_with_interval(result, "precision", finding->result.precision);
    result = ft_json_with_interval(result, "recall", finding->result.recall);
    result = ft_json_with_interval(result, "false_positive_rate", finding->result.false_positive_rate);
    result = ft_json_with_interval(result, "removed", finding->result.removed);
    result = ft_json_with_interval(result, "slowdown", finding->result.slowdown);
    result = ft_json_with_interval(result, "bandwidth_overhead", finding->result.overhead);
    for (ft_breakdown by = 0; by < FT_COUNT(BREAKDOWNS); by++)
        result = ft_json_with(result, BREAKDOWNS[by], parts_json(finding, by));
    const ft_polling_limit limit = ft_polling_limit_of(finding);
    result = ft_json_with(result, "no_leak_from_interval_s", ft_json_figure(limit.no_leak_from_s));
    const char *reason = isnan(limit.slowest_s) ? "no intervals were tried" : "the slowest interval still leaks";
    if (isnan(limit.no_leak_from_s)) result = ft_json_with(result, "no_leak_from_interval_reason", json_string(reason));
    return result;
}

json_t *ft_leakage_json(const ft_leakage *study) {
    const ft_run_labels *l = &study->labels;
    const ft_leakage_options *o = &study->options;
    json_t *values = json_array(), *results = json_array();
    for (size_t v = 0; v < l->values; v++) {
        json_int_t runs = 0;
        for (size_t run = ft_first_tested(l); run < l->runs; run++) runs += l->secret[run] == v;
        values =
            ft_json_append(values, json_pack("{s:o, s:I}", "value", ft_json_text(study->values.at[v]), "runs", runs));
    }
    FT_EACH (finding, study->findings) results = ft_json_append(results, finding_json(finding));
    const char *observer = !study->of_runs ? "features" : ft_observer_name(o);
    return json_pack("{s:i, s:s, s:s, s:o, s:o, s:I, s:o, s:o, s:o, s:s, s:o, s:o, s:I, s:o}", "schema", 1, "origin",
                     ft_origin_name(study->origin), "bound", "lower", "secret", ft_json_text(study->secret.name),
                     "values", values, "runs", (json_int_t)study->secret.run_count, "training_runs",
                     l->test_runs ? json_integer((json_int_t)(l->runs - l->test_runs)) : json_null(), "prior_bits",
                     ft_json_figure(study->secret.prior_bits), "chance", ft_json_figure(study->secret.chance),
                     "observer", observer, "interval_s", seconds_or_null(ft_observer_interval_s(o)), "window_s",
                     seconds_or_null(o->window_s), "seed", (json_int_t)o->seed, "results", results);
}
