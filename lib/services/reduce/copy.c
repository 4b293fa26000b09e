/* Reduces .ftap files that are too large to hold, by copying their parts a block at a time. Every transfer is kept, in
 * the order in which it was stored. */
#include "services/reduce/reduction.h"

#include "trace/ftap/ftap.h"
#include "trace/origin.h"

#include <stdlib.h>

typedef struct {
    ft_reduction *reduction;
    ft_loader loader;
    ft_source *source;
    ft_ftap_writer *writer;
    ft_parts parts;
    size_t ended; /* of `parts` */
    bool is_open; /* the next part has been begun */
    uint64_t key_id;
} copier;

static ft_status begin_part(copier *c, ft_part *part, ft_error *err) {
    if (c->reduction->parts && part->key_id != c->key_id)
        return ft_fail(err, FT_ERR_FORMAT, "it is not anonymised as the other inputs are, so their hosts do not match");
    c->key_id = part->key_id;
    c->is_open = true;
    return ft_ftap_begin_part(c->writer, part, err);
}

/* Writes the first `count` parts to their ends, and frees them. */
static ft_status end_parts(copier *c, size_t count, ft_error *err) {
    for (; c->ended < count; c->ended++) {
        ft_part *part = c->parts.at[c->ended];
        if (!c->is_open) FT_TRY(begin_part(c, part, err));
        FT_TRY(ft_ftap_end_part(c->writer, part, err));
        ft_reduction_count(c->reduction, part);
        c->reduction->origin |= ft_origin_or_recorded(part->trace->totals.origin);
        ft_part_free(part);
        c->parts.at[c->ended] = NULL;
        c->is_open = false;
    }
    return FT_OK;
}

static ft_status take(void *context, ft_part *part, const ft_transfer *transfers, size_t count, ft_error *err) {
    copier *c = context;
    FT_TRY(end_parts(c, c->parts.count - 1, err));
    if (!c->is_open) FT_TRY(begin_part(c, part, err));
    for (size_t i = 0; i < count; i++) FT_TRY(ft_ftap_put(c->writer, &transfers[i], err));
    c->reduction->transfers += count;
    ft_source_count_progress(&c->loader, c->source);
    ft_report_progress(&c->loader, c->loader.done_bytes);
    return FT_OK;
}

static ft_status copy_file(copier *c, ft_source *source, ft_error *err) {
    FT_TRY(ft_source_open(c->source = source, err));
    const ft_ftap_consumer consumer = {take, c, .max_blocks = SIZE_MAX};
    FT_TRY(ft_read_trace(source, &c->parts, &consumer, err));
    const ft_error *damage = &source->file->stream.failure;
    if (damage->code != FT_OK) ft_remark(&c->reduction->damage, "%s", damage->message);
    if (damage->code != FT_OK && c->ended < c->parts.count)
        FT_TRY(ft_part_add_count(c->parts.at[c->parts.count - 1], FT_DAMAGED_COUNT, 1, err));
    ft_source_close(source);
    return end_parts(c, c->parts.count, err);
}

static ft_status copy_files(copier *c, const char *const *paths, size_t count, ft_error *err) {
    FT_TRY(ft_find_sources(&c->loader, paths, count, err));
    FT_TRY(ft_ftap_begin(NULL, &c->reduction->sink, &c->writer, err));
    for (size_t i = 0; i < c->loader.source_count; i++) FT_TRY(copy_file(c, &c->loader.sources[i], err));
    return ft_ftap_end(c->writer, NULL, err);
}

static void forget_sources(ft_loader *l) {
    for (size_t i = 0; i < l->source_count; i++) ft_source_free(&l->sources[i]);
    free(l->sources);
    free(l->input);
}

ft_status ft_copy_traces(ft_reduction *r, const char *const *paths, size_t count, const ft_input_options *options,
                         ft_error *err) {
    copier c = {r, .loader = {.input = calloc(1, sizeof(ft_input)), .options = *options}};
    const ft_status status = c.loader.input ? copy_files(&c, paths, count, err) : ft_out_of_memory(err);
    forget_sources(&c.loader);
    ft_parts_clear(&c.parts);
    ft_ftap_writer_free(c.writer);
    return status;
}

bool ft_can_copy(const char *const *paths, size_t count, const ft_input_options *options) {
    if (options->key_path || options->hosts_path || options->from || options->to || options->filter) return false;
    ft_loader l = {.input = calloc(1, sizeof *l.input)};
    bool can = l.input && ft_find_sources(&l, paths, count, NULL) == FT_OK && !l.input->damage.count;
    for (size_t i = 0; can && i < l.source_count; i++) can = ft_is_stored_trace(l.sources[i].path);
    forget_sources(&l);
    return can;
}
