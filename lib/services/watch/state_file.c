/* The file that holds a watch's saved state: one JSON object with a version, a checksum, and the source that it belongs
 * to. A file that cannot be used is never overwritten. */
#include "services/watch/saved_state.h"

#include "base/json.h"

#include <fabtap/outfile.h>

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "fabtap_watch_state"
enum { VERSION = 1, MAX_SET_ASIDE = 1000 };

static json_t *hex_json(uint64_t value) { return json_sprintf("%016" PRIx64, value); }

static json_t *checksum_of(const json_t *state) {
    char *text = json_dumps(state, JSON_COMPACT);
    json_t *sum = text ? hex_json(ft_hash_name(0, text)) : NULL;
    free(text);
    return sum;
}

static json_t *source_json(const ft_watch_state *s) {
    return json_pack("{so so}", "interface", ft_json_text(s->source.device), "key",
                     s->key_id ? hex_json(s->key_id) : json_null());
}

ft_status ft_save_state(const ft_watch_state *s, ft_error *err) {
    json_t *state = ft_json_with(ft_state_to_json(s), "source", source_json(s)), *checksum = checksum_of(state);
    json_t *whole = json_pack("{si so so}", MARK, VERSION, "checksum", checksum, "state", state);
    char *text = whole ? json_dumps(whole, JSON_COMPACT) : NULL;
    json_decref(whole);
    ft_outfile *file = NULL;
    const ft_outfile_options how = {.size = sizeof how, .overwrite = true}; /* loading has looked at the old file */
    ft_status status = text ? ft_outfile_create(s->options.state_path, &how, &file, err) : ft_out_of_memory(err);
    if (status == FT_OK) {
        const ft_sink *sink = ft_outfile_sink(file);
        sink->write(sink->context, text, strlen(text)); /* a failure is kept for the commit */
        status = ft_outfile_commit(file, err);
    }
    ft_outfile_free(file);
    free(text);
    return status;
}

/* A crash of the machine can leave a file cut short, or filled with zeros. */
static bool may_be_ours(FILE *file) {
    static const char START[] = "{\"" MARK "\"", ZEROS[sizeof START] = "";
    char head[sizeof START - 1];
    const size_t count = fread(head, 1, sizeof head, file);
    return fseek(file, 0, SEEK_SET) == 0 && (memcmp(head, START, count) == 0 || memcmp(head, ZEROS, count) == 0);
}

/* FT_ERR_FORMAT means that the file is damaged. */
static ft_status restore(ft_watch_state *s, json_t *whole, ft_error *err) {
    const char *path = s->options.state_path;
    if (json_integer_value(json_object_get(whole, MARK)) > VERSION)
        return ft_fail(err, FT_ERR_ARGUMENT, "%.300s was written by a later release of fabtap", path);
    json_t *state = json_object_get(whole, "state"), *checksum = checksum_of(state), *source = source_json(s);
    const bool has_memory = source && (checksum || !json_is_object(state)),
               intact = json_equal(checksum, json_object_get(whole, "checksum")),
               same_source = json_equal(source, json_object_get(state, "source"));
    json_decref(checksum);
    json_decref(source);
    if (!has_memory) return ft_out_of_memory(err);
    if (!intact) return ft_fail(err, FT_ERR_FORMAT, "its checksum does not match");
    if (!same_source)
        return ft_fail(
            err, FT_ERR_ARGUMENT,
            "%.300s is the state of another interface, or was written under another --anonymize key or none; "
            "remove it, or choose another name",
            path);
    return ft_state_from_json(s, state, err);
}

static ft_status read_file(ft_watch_state *s, FILE *file, ft_error *err) {
    if (!may_be_ours(file))
        return ft_fail(err, FT_ERR_ARGUMENT,
                       "%.300s holds something other than a watch's state; remove it, or choose another name",
                       s->options.state_path);
    json_error_t problem;
    json_t *whole = json_loadf(file, 0, &problem);
    if (!whole && json_error_code(&problem) == json_error_out_of_memory) return ft_out_of_memory(err);
    if (!whole) return ft_fail(err, FT_ERR_FORMAT, "it is not valid JSON at byte %d", problem.position);
    const ft_status status = restore(s, whole, err);
    json_decref(whole);
    return status;
}

ft_status ft_load_state(ft_watch_state *s, ft_error *damage, ft_error *err) {
    const char *path = s->options.state_path;
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) return ft_fail(err, FT_ERR_ARGUMENT, "%.300s is not a regular file", path);
    if (exists ? status.st_size == 0 : errno == ENOENT) return FT_OK;
    FILE *file = fopen(path, "rbe");
    if (!file) return ft_fail(err, FT_ERR_IO, "cannot read %.300s: %s", path, strerror(errno));
    ft_error failure;
    const ft_status result = read_file(s, file, &failure);
    fclose(file);
    if (result == FT_OK) return FT_OK;
    if (result != FT_ERR_FORMAT) return ft_fail(err, result, "%s", failure.message);
    ft_forget_everything(s);
    s->job_ids = s->alert_ids = 0;
    s->now_ns = 0;
    s->tap_silent = false;
    ft_describe(damage, FT_ERR_FORMAT, "the state file is damaged (%.150s), so jobs and alerts start afresh",
                failure.message);
    return FT_OK;
}

ft_status ft_set_state_aside(const ft_watch_state *s, ft_error *damage, ft_error *err) {
    char path[PATH_MAX], kept[PATH_MAX + 32];
    const ft_error cause = *damage;
    for (int number = 1; number <= MAX_SET_ASIDE && realpath(s->options.state_path, path); number++) {
        snprintf(kept, sizeof kept, "%s.damaged-%d", path, number);
        if (access(kept, F_OK) == 0) continue;
        if (rename(path, kept) != 0) break;
        ft_describe(damage, FT_ERR_FORMAT, "%.300s; it is kept with the ending .damaged-%d", cause.message, number);
        return FT_OK;
    }
    return ft_fail(err, FT_ERR_IO, "%.300s is damaged, and cannot be renamed: %s", s->options.state_path,
                   strerror(errno));
}
