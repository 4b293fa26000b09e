/* Puts a description together from JSON, presets and single keys. */
#include "sim/synth/synth.h"

#include "input/table/text.h"

#include <stdlib.h>
#include <string.h>

const ft_preset FT_PRESETS[] = {
#include "presets.inc"
    {0}};

ft_synth *ft_synth_new(void) {
    ft_synth *synth = calloc(1, sizeof *synth);
    if (synth && (synth->description = json_object())) return synth;
    free(synth);
    return NULL;
}

void ft_synth_free(ft_synth *synth) {
    if (!synth) return;
    ft_run_clear(&synth->run);
    ft_spec_clear(&synth->spec);
    json_decref(synth->description);
    free(synth);
}

/* Clears the way for a key that is about to be set for every job. */
static void forget(json_t *description, const char *key) {
    const char *rival = strcmp(key, "steps") == 0 ? "plan" : strcmp(key, "plan") == 0 ? "steps" : key;
    json_t *jobs = json_object_get(description, "jobs");
    json_object_del(description, rival);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_object_del(json_array_get(jobs, i), key);
        json_object_del(json_array_get(jobs, i), rival);
    }
}

ft_status ft_synth_set(ft_synth *synth, const char *key, const char *value, ft_error *err) {
    forget(synth->description, key);
    if (json_object_set_new(synth->description, key, ft_json_text(value)) == 0) return FT_OK;
    return ft_fail(err, FT_ERR_ARGUMENT, "cannot set the key '%.100s'", key);
}

static ft_status load_utf8(ft_synth *synth, const char *text, size_t count, ft_error *err) {
    json_error_t why;
    json_t *loaded = json_loadb(text, count, JSON_REJECT_DUPLICATES, &why);
    if (!loaded)
        return ft_fail(err, FT_ERR_FORMAT, "not JSON: %s, at line %d, column %d", why.text, why.line, why.column);
    ft_status status = json_is_object(loaded) ? FT_OK : ft_fail(err, FT_ERR_FORMAT, "a description is one JSON object");
    for (void *at = json_object_iter(loaded); at; at = json_object_iter_next(loaded, at))
        forget(synth->description, json_object_iter_key(at));
    if (status == FT_OK && json_object_update(synth->description, loaded) != 0) status = ft_out_of_memory(err);
    json_decref(loaded);
    return status;
}

ft_status ft_synth_load(ft_synth *synth, const void *json, size_t count, ft_error *err) {
    if (count == 0) return ft_fail(err, FT_ERR_FORMAT, "the description is empty");
    ft_stream bytes = {.at = json, .left = count, .name = "the description", .ended = true};
    ft_text text;
    ft_text_open(&text, &bytes);
    while (ft_text_decode_more(&text)) continue;
    ft_status status = bytes.failure.code;
    if (status != FT_OK)
        ft_describe(err, status, "%s", bytes.failure.message);
    else if (text.filled && (strlen(text.buffer) < text.filled || strstr(text.buffer, FT_UNDECODABLE)))
        status = ft_fail(err, FT_ERR_FORMAT, "not JSON: it is neither UTF-8, nor UTF-16 with a byte-order mark");
    else
        status = load_utf8(synth, text.filled ? text.buffer : "", text.filled, err);
    ft_text_close(&text);
    return status;
}

ft_status ft_synth_preset(ft_synth *synth, const char *name, ft_error *err) {
    for (const ft_preset *preset = FT_PRESETS; preset->name; preset++)
        if (strcmp(preset->name, name) == 0) return load_utf8(synth, preset->json, strlen(preset->json), err);
    return ft_fail(err, FT_ERR_ARGUMENT, "there is no preset '%.100s'; 'fabtap synth --list' has them", name);
}
