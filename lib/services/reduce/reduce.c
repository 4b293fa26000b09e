#include "services/reduce/reduction.h"

#include "base/units.h"
#include "trace/origin.h"

#include <stdlib.h>
#include <sys/stat.h>

ft_status ft_reduce_settings_of(const ft_reduce_options *options, ft_reduce_settings *settings, ft_error *err) {
    FT_TRY(ft_load_options(options, &settings->reduce, sizeof settings->reduce, err));
    FT_TRY(ft_load_options(settings->reduce.input, &settings->input, sizeof settings->input, err));
    settings->input.size = sizeof settings->input;
    settings->input.label_flows = !settings->input.key_path;
    settings->input.keep_facts = true;
    return FT_OK;
}

static ft_status take_sources(ft_reduction *r, ft_loader *l, ft_error *err) {
    if (!(r->files = calloc(l->source_count + 1, sizeof *r->files))) return ft_out_of_memory(err);
    for (ft_source *s = l->sources; r->file_count < l->source_count; s++) {
        struct stat status = {0};
        if (r->settings.reduce.pieces_path && (stat(s->path, &status) != 0 || !S_ISREG(status.st_mode)) && s->named)
            return ft_fail(err, FT_ERR_ARGUMENT, "pieces are made of files, and %.300s is none", s->path);
        r->files[r->file_count++] = (ft_reduced_file){s->path, (uint64_t)status.st_size, s->named};
        s->path = NULL;
    }
    r->input_bytes = l->total_bytes;
    if (r->settings.reduce.pieces_path) r->damage = l->input->damage; /* otherwise loading finds it again */
    return FT_OK;
}

static ft_status find_files(ft_reduction *r, const char *const *paths, size_t count, ft_error *err) {
    if (count == 0) return ft_fail(err, FT_ERR_ARGUMENT, "no input was given");
    if (!(r->paths = calloc(count, sizeof *r->paths))) return ft_out_of_memory(err);
    for (; r->path_count < count; r->path_count++)
        if (!(r->paths[r->path_count] = strdup(paths[r->path_count]))) return ft_out_of_memory(err);
    ft_loader l = {.input = calloc(1, sizeof *l.input), .unlisted = r->settings.reduce.pieces_path};
    ft_status status = l.input ? ft_find_sources(&l, paths, count, err) : ft_out_of_memory(err);
    if (status == FT_OK) status = take_sources(r, &l, err);
    for (size_t i = 0; i < l.source_count; i++) free(l.sources[i].path);
    free(l.sources);
    free(l.input);
    return status;
}

static ft_status prepare(ft_reduction *r, const char *const *paths, size_t count, ft_error *err) {
    const ft_reduce_options *o = &r->settings.reduce;
    if (!o->output_path == !o->output) return ft_fail(err, FT_ERR_ARGUMENT, "set either `output_path` or `output`");
    if (o->live && (count || o->pieces_path))
        return ft_fail(err, FT_ERR_ARGUMENT, "a live source goes with neither files nor pieces");
    FT_TRY(o->live ? ft_prepare_live(r, err) : find_files(r, paths, count, err));
    if (o->output_path) FT_TRY(ft_guard_output(r, err));
    return o->pieces_path ? ft_plan_pieces(r, err) : FT_OK;
}

ft_status ft_reduction_new(const char *const *paths, size_t path_count, const ft_reduce_options *options,
                           ft_reduction **reduction, ft_error *err) {
    ft_reduction *r = calloc(1, sizeof *r);
    ft_status status = r ? ft_reduce_settings_of(options, &r->settings, err) : ft_out_of_memory(err);
    if (status == FT_OK) status = prepare(r, paths, path_count, err);
    *reduction = status == FT_OK ? r : NULL;
    if (status != FT_OK) ft_reduction_free(r);
    return status;
}

void ft_reduction_free(ft_reduction *r) {
    if (!r) return;
    for (size_t i = 0; i < r->path_count; i++) free(r->paths[i]);
    for (size_t i = 0; i < r->file_count; i++) free(r->files[i].path);
    free(r->paths);
    free(r->files);
    free(r->pending);
    ft_input_free(r->feed);
    ft_outfile_free(r->file);
    free(r);
}

const char *ft_reduction_pending(const ft_reduction *r, size_t index) {
    return index < r->pending_count ? r->pending[index].path : NULL;
}

const char *ft_reduction_damage(const ft_reduction *r, size_t index) { return ft_remark_at(&r->damage, index); }
const char *ft_reduction_note(const ft_reduction *r, size_t index) { return ft_remark_at(&r->notes, index); }

void ft_reduction_count(ft_reduction *r, const ft_part *part) {
    r->parts++;
    r->transfers += part->trace->count;
    r->packets += part->trace->totals.packets;
    r->has_packets |= part->trace->totals.has_packets;
    if (part->trace->count) r->origin |= ft_origin_or_recorded(part->trace->totals.origin);
}

ft_status ft_reduce_files(ft_reduction *r, ft_loader how, const char *const *paths, size_t count,
                          const ft_input_options *options, ft_error *err) {
    ft_input *input;
    how.reducing = true;
    how.keeps_detail = ft_can_copy(paths, count, options);
    const ft_status loaded = ft_load_with(how, paths, count, options, &input, err);
    if (loaded == FT_ERR_MEMORY && how.keeps_detail) return ft_copy_traces(r, paths, count, options, err);
    if (loaded != FT_OK) return loaded;
    const char *remark;
    for (size_t i = 0; (remark = ft_input_note(input, i)); i++) ft_remark(&r->notes, "%s", remark);
    for (size_t i = 0; (remark = ft_input_damage(input, i)); i++) ft_remark(&r->damage, "%s", remark);
    const ft_parts *parts = &input->reduced.parts;
    if (input->lost_pause_ns)
        ft_remark(&r->damage,
                  "the trace was coarsened to fit in memory, and has lost pauses under %s; to keep them give more "
                  "--max-memory, or reduce less at a time with --pieces or with --from and --to",
                  ft_show_seconds(ft_seconds_of(input->lost_pause_ns)).text);
    for (size_t i = 0; i < parts->count; i++) ft_reduction_count(r, parts->at[i]);
    const ft_status status = ft_ftap_write_parts(parts, &r->sink, err);
    ft_input_free(input);
    return status;
}

static int count_and_write(void *context, const void *bytes, size_t count) {
    ft_reduction *r = context;
    r->output_bytes += count;
    return r->target->write(r->target->context, bytes, count);
}

static ft_status write_output(ft_reduction *r, ft_error *err) {
    const ft_reduce_options *o = &r->settings.reduce;
    if (o->live) return ft_reduce_live(r, err);
    FT_TRY(o->pieces_path ? ft_reduce_in_pieces(r, err)
                          : ft_reduce_files(r, (ft_loader){0}, (const char *const *)r->paths, r->path_count,
                                            &r->settings.input, err));
    const ft_status status = r->file ? ft_outfile_commit(r->file, err) : FT_OK;
    if (status != FT_ERR_EXISTS || r->transfers) return status;
    return ft_fail(err, FT_ERR_EXISTS,
                   "no traffic was read, so %.200s is left as it was; --overwrite would replace it%s%.200s",
                   o->output_path, r->damage.count ? ". " : "", r->damage.text[0]);
}

/* The output is opened before the work, so that a bad name fails at once. */
ft_status ft_reduction_run(ft_reduction *r, ft_error *err) {
    const ft_reduce_options *o = &r->settings.reduce;
    if (r->target) return ft_fail(err, FT_ERR_ARGUMENT, "a reduction runs once");
    if (o->output_path) FT_TRY(ft_outfile_create(o->output_path, &r->how, &r->file, err));
    r->target = r->file ? ft_outfile_sink(r->file) : o->output;
    r->sink = (ft_sink){count_and_write, r};
    return ft_outfile_result(r->file, write_output(r, err), err);
}
