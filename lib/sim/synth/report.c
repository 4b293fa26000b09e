/* The generator's reports: the truth, a summary, and the list of presets, models and keys. */
#include "sim/synth/synth.h"

#include "base/units.h"
#include "sim/synth/profile/profile.h"

#include <string.h>

static ft_status check_run(const ft_synth *synth, ft_error *err) {
    return synth->succeeded ? FT_OK : ft_fail(err, FT_ERR_ARGUMENT, "the description has not been run");
}

ft_status ft_synth_write_truth(const ft_synth *synth, const char *capture, const ft_sink *sink, ft_error *err) {
    FT_TRY(check_run(synth, err));
    ft_writer w = {.sink = sink};
    ft_put_json(&w, ft_run_truth(&synth->run, capture));
    return ft_writer_finish(&w, err);
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void put_job(ft_writer *w, size_t number, const ft_synth_job *job, const json_t *truth) {
    const ft_job_spec *spec = job->spec;
    const json_t *profile = json_object_get(truth, "profile");
    if (profile)
        ft_put(w, "job %zu: modelled from a PyTorch profile", number);
    else
        ft_put(w, "job %zu: %s, %s trained parameters", number, spec->shape.name,
               ft_show_number((double)job->tensors.trainable).text);
    ft_put(w, ", on %s nodes of %u GPU%s\n", ft_show_count(spec->nodes).text, spec->gpus_per_node,
           spec->gpus_per_node == 1 ? "" : "s");
    if (profile)
        ft_put(w, "  %s at %s", ft_transport_name(job->net.fabric->spec),
               ft_show_bitrate(job->net.fabric->spec->link_rate).text);
    else
        ft_put(w, "  %s, dp %u x tp %u x pp %u", job->step_count ? text_of(truth, "scheme") : "no training", spec->dp,
               spec->tp, spec->pp);
    const json_t *period = json_object_get(truth, "period_s");
    if (json_is_number(period))
        ft_put(w, "; %s steps of %s", ft_show_count(job->step_count).text,
               ft_show_seconds(json_number_value(period)).text);
    ft_put(w, "\n");
    if (profile) ft_put_profile(w, profile);
}

ft_status ft_synth_write_summary(const ft_synth *synth, const ft_sink *sink, ft_error *err) {
    FT_TRY(check_run(synth, err));
    json_t *truth = ft_run_truth(&synth->run, NULL);
    if (!truth) return ft_out_of_memory(err);
    ft_writer w = {.sink = sink};
    const ft_totals *totals = &synth->totals;
    ft_put(&w, "Generated %s of traffic: %s in %s packets, as %s transfers\n",
           ft_show_seconds(ft_seconds_of(totals->end_ns - totals->start_ns)).text,
           ft_show_bytes((double)totals->wire_bytes).text, ft_show_count(totals->packets).text,
           ft_show_count(synth->transfers).text);
    for (size_t i = 0; i < synth->spec.job_count; i++)
        put_job(&w, i + 1, &synth->run.jobs[i], json_array_get(json_object_get(truth, "jobs"), i));
    json_decref(truth);
    return ft_writer_finish(&w, err);
}

static json_t *catalogue(void) {
    json_t *presets = json_object(), *models = json_object();
    int failed = 0;
    for (const ft_preset *preset = FT_PRESETS; preset->name; preset++)
        failed |= json_object_set_new(presets, preset->name, json_loads(preset->json, 0, NULL));
    const ft_known_model *model;
    for (size_t i = 0; (model = ft_known_model_at(i)); i++)
        failed |=
            json_object_set_new(models, model->name, json_pack("{sI}", "parameters", (json_int_t)model->parameters));
    json_t *all = json_pack("{si so so so}", "schema", 1, "presets", presets, "models", models, "keys", ft_spec_keys());
    if (!failed) return all;
    json_decref(all);
    return NULL;
}

static void put_keys(ft_writer *w, json_t *keys, const char *of) {
    const char *name;
    json_t *key;
    ft_put(w, "\nKeys of the %s, with their defaults:\n", of);
    json_object_foreach(keys, name, key) {
        if (strcmp(text_of(key, "of"), of) == 0)
            ft_put(w, "  %-19s%-19s%s\n", name, text_of(key, "default"), text_of(key, "help"));
    }
}

static void put_catalogue(ft_writer *w, json_t *all) {
    const char *name;
    json_t *item;
    ft_put(w, "Presets:\n");
    json_object_foreach(json_object_get(all, "presets"), name, item)
        ft_put(w, "  %-24s%s\n", name, text_of(item, "about"));
    ft_put(w, "\nModels, with their parameters:\n");
    json_object_foreach(json_object_get(all, "models"), name, item)
        ft_put(w, "  %-24s%s\n", name, ft_show_number(json_number_value(json_object_get(item, "parameters"))).text);
    put_keys(w, json_object_get(all, "keys"), "fabric");
    put_keys(w, json_object_get(all, "keys"), "job");
}

ft_status ft_synth_write_catalogue(bool as_json, const ft_sink *sink, ft_error *err) {
    json_t *all = catalogue();
    if (!all) return ft_out_of_memory(err);
    ft_writer w = {.sink = sink};
    if (as_json)
        ft_put_json(&w, json_incref(all));
    else
        put_catalogue(&w, all);
    json_decref(all);
    return ft_writer_finish(&w, err);
}
