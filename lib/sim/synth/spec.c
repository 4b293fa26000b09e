/* Reads the keys of a description. */
#include "sim/synth/spec.h"

#include "sim/synth/profile/profile.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_JOBS = 1024 };

typedef enum { TEXT, CHOICE, BOOLEAN, COUNT, NUMBER, SECONDS, BYTES, BITRATE, SHARE } key_kind;

typedef struct {
    const char *name, *fallback, *help;
    double least, most;
    size_t offset;
    key_kind kind;
    bool of_job;
} key;

static const key KEYS[] = {
#define FABRIC(name, kind, fallback, least, most, help)                                                                \
    {#name, fallback, help, least, most, offsetof(ft_synth_spec, name), kind, false},
#define JOB(name, kind, fallback, least, most, help)                                                                   \
    {#name, fallback, help, least, most, offsetof(ft_job_spec, name), kind, true},
#include "sim/synth/keys.def"
};

static const ft_unit UNIT_OF[] = {[COUNT] = FT_UNIT_NUMBER, [NUMBER] = FT_UNIT_NUMBER,   [SECONDS] = FT_UNIT_SECONDS,
                                  [BYTES] = FT_UNIT_BYTES,  [BITRATE] = FT_UNIT_BITRATE, [SHARE] = FT_UNIT_SHARE};

static const key *find_key(const char *name) {
    for (const key *k = KEYS; k < KEYS + FT_COUNT(KEYS); k++)
        if (strcmp(k->name, name) == 0) return k;
    return NULL;
}

static ft_status read_choice(const key *k, const char *text, uint32_t *choice, ft_error *err) {
    const char *choices = k->kind == BOOLEAN ? "false|true:" : k->help, *at = choices;
    for (*choice = 0; text; ++*choice) {
        size_t length = strcspn(at, "|:");
        if (length == strlen(text) && strncasecmp(at, text, length) == 0) return FT_OK;
        if (at[length] != '|') break;
        at += length + 1;
    }
    return ft_fail(err, FT_ERR_ARGUMENT, "%s takes %.*s, not '%.100s'", k->name, (int)strcspn(choices, ":"), choices,
                   text ? text : "a number");
}

static ft_status read_number(const key *k, const char *text, double *number, ft_error *err) {
    ft_error why;
    if (text && ft_parse_quantity(text, UNIT_OF[k->kind], number, &why) != FT_OK)
        return ft_fail(err, FT_ERR_ARGUMENT, "%s: %s", k->name, why.message);
    if (*number < k->least || *number > k->most || (k->kind == COUNT && *number != floor(*number)))
        return ft_fail(err, FT_ERR_ARGUMENT, "%s must be %sfrom %.10g to %.10g, not %.10g", k->name,
                       k->kind == COUNT ? "a whole number " : "", k->least, k->most, *number);
    return FT_OK;
}

static ft_status read_key(const key *k, const json_t *value, void *field, ft_error *err) {
    const char *text = json_string_value(value);
    if (!value || json_is_null(value)) text = k->fallback;
    if (json_is_boolean(value)) text = json_is_true(value) ? "true" : "false";
    if (!text && (k->kind == TEXT || !json_is_number(value)))
        return ft_fail(err, FT_ERR_ARGUMENT, "%s takes %s", k->name, k->kind == TEXT ? "a string" : "a single value");
    if (k->kind == CHOICE || k->kind == BOOLEAN) return read_choice(k, text, field, err);
    if (k->kind == TEXT) {
        *(const char **)field = text;
        return FT_OK;
    }
    double number = json_number_value(value);
    FT_TRY(read_number(k, text, &number, err));
    if (k->kind == COUNT)
        *(uint32_t *)field = (uint32_t)number;
    else
        *(double *)field = number;
    return FT_OK;
}

static ft_status read_keys(const json_t *object, bool of_job, void *fields, ft_error *err) {
    for (const key *k = KEYS; k < KEYS + FT_COUNT(KEYS); k++)
        if (k->of_job == of_job) FT_TRY(read_key(k, json_object_get(object, k->name), (char *)fields + k->offset, err));
    return FT_OK;
}

/* Copies the keys of a job from `object` to `given`, and refuses names that do not belong there. */
static ft_status collect_job_keys(json_t *object, bool is_top, json_t *given, ft_error *err) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        if (is_top && strcmp(name, "jobs") == 0) continue;
        const key *k = find_key(name);
        if (json_object_get(object, "traceEvents"))
            return ft_fail(err, FT_ERR_ARGUMENT,
                           "this is a profiler trace, not a description; give it with --from-profile");
        if (!k) return ft_fail(err, FT_ERR_ARGUMENT, "there is no key '%.100s'; 'fabtap synth --list' has them", name);
        if (!k->of_job && !is_top) return ft_fail(err, FT_ERR_ARGUMENT, "%s belongs outside \"jobs\"", name);
        if (k->of_job && given && json_object_set(given, name, value) != 0) return ft_out_of_memory(err);
    }
    return FT_OK;
}

static ft_status read_job(ft_synth_spec *spec, json_t *own, ft_job_spec *job, ft_error *err) {
    if (own && !json_is_object(own)) return ft_fail(err, FT_ERR_ARGUMENT, "a job must be a JSON object");
    if (!(job->given = json_object())) return ft_out_of_memory(err);
    FT_TRY(collect_job_keys(spec->source, true, job->given, err));
    FT_TRY(collect_job_keys(own, false, job->given, err));
    FT_TRY(read_keys(job->given, true, job, err));
    if (*job->profile) FT_TRY(ft_load_profile(spec, job, err));
    FT_TRY(ft_read_plan(job, err));
    return ft_check_job(spec, job, err);
}

ft_status ft_spec_read(const json_t *description, ft_synth_spec *spec, ft_error *err) {
    *spec = (ft_synth_spec){.source = json_deep_copy(description)};
    if (!spec->source) return ft_out_of_memory(err);
    FT_TRY(collect_job_keys(spec->source, true, NULL, err));
    FT_TRY(read_keys(spec->source, false, spec, err));
    json_t *jobs = json_object_get(spec->source, "jobs");
    size_t count = jobs ? json_array_size(jobs) : 1;
    if (count == 0 || count > MAX_JOBS)
        return ft_fail(err, FT_ERR_ARGUMENT, "\"jobs\" must be a list of 1 to %d objects", MAX_JOBS);
    if (!(spec->jobs = calloc(count, sizeof *spec->jobs))) return ft_out_of_memory(err);
    spec->job_count = count;
    for (size_t i = 0; i < count; i++) {
        ft_status status = read_job(spec, json_array_get(jobs, i), &spec->jobs[i], err);
        if (status != FT_OK) return jobs && err ? ft_fail(err, status, "job %zu: %s", i + 1, err->message) : status;
    }
    return ft_check_fabric(spec, err);
}

void ft_spec_clear(ft_synth_spec *spec) {
    for (size_t i = 0; i < spec->job_count; i++) {
        free(spec->jobs[i].items);
        ft_profile_free(spec->jobs[i].measured);
        json_decref(spec->jobs[i].given);
    }
    free(spec->jobs);
    json_decref(spec->source);
    *spec = (ft_synth_spec){0};
}

json_t *ft_spec_choice(const char *name, uint32_t choice) {
    const key *k = find_key(name);
    if (!k) return NULL;
    const char *at = k->help;
    while (choice--) at += strcspn(at, "|") + 1;
    return json_stringn(at, strcspn(at, "|:"));
}

json_t *ft_spec_keys(void) {
    json_t *keys = json_object();
    for (const key *k = KEYS; k < KEYS + FT_COUNT(KEYS); k++) {
        json_t *row =
            json_pack("{ss ss ss}", "default", k->fallback, "of", k->of_job ? "job" : "fabric", "help", k->help);
        if (json_object_set_new(keys, k->name, row) == 0) continue;
        json_decref(keys);
        return NULL;
    }
    return keys;
}
