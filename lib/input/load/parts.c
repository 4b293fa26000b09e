/* Collects the parts of .ftap files. Once all other inputs are read, they become one more part, and all parts are
 * merged. */
#include "input/load/loader.h"

#include "input/flow/describe.h"
#include "trace/origin.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

void ft_reduced_clear(ft_reduced *reduced) {
    ft_parts_clear(&reduced->parts);
    ft_key_clear(&reduced->key);
    ft_trace_free(reduced->fact_names.trace);
    ft_hosts_clear(&reduced->fact_names);
    free(reduced->merged.flows);
}

static size_t read_stream(void *stream, void *bytes, size_t count) { return ft_stream_read(stream, bytes, count); }
static const char *given_name(void *hosts, const char *name) { return ft_hosts_meet(hosts, name); }

/* `number` is 0 for a file's only part. */
static ft_status admit(ft_loader *l, const char *file, size_t number, ft_part *part, ft_error *err) {
    if ((number ? asprintf(&part->name, "part %zu of %s", number, file) : asprintf(&part->name, "%s", file)) < 0) {
        part->name = NULL;
        return ft_out_of_memory(err);
    }
    if (ft_part_count_of(part, FT_DAMAGED_COUNT) && !l->from_pieces)
        ft_remark(&l->input->notes, "%.300s was reduced from input that was cut short or damaged", part->name);
    if (l->options.hosts_path) FT_TRY(ft_part_rename_hosts(part, given_name, &l->input->hosts, err));
    return ft_has_span(l) ? ft_part_finish(part, err) : FT_OK; /* which sets its first time */
}

static bool open_stored_trace(const char *path, ft_stream *stream) {
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    if (ft_stream_open(stream, path, NULL) == FT_OK && ft_stream_fill(stream, FT_FTAP_MAGIC_BYTES) &&
        ft_ftap_sniff(stream->at, stream->left))
        return true;
    ft_stream_close(stream);
    return false;
}

bool ft_is_stored_trace(const char *path) {
    ft_stream stream;
    if (!open_stored_trace(path, &stream)) return false;
    ft_stream_close(&stream);
    return true;
}

ft_status ft_read_trace(ft_source *source, ft_parts *parts, const ft_ftap_consumer *consumer, ft_error *err) {
    ft_stream *stream = &source->file->stream;
    ft_error damage, failure;
    const ft_status status = ft_ftap_stream((ft_ftap_source){read_stream, stream}, parts, consumer, &damage, &failure);
    if (status != FT_OK) return ft_fail(err, status, "%.200s: %.300s", stream->name, failure.message);
    if (damage.code != FT_OK) ft_stream_damaged(stream, "is incomplete: %s", damage.message);
    return FT_OK;
}

/* Starts reading at the last seek point before the span. */
static void skip_to_span(ft_loader *l, const ft_ftap_index *index, ft_ftap_consumer *consumer) {
    uint64_t rows = 0, shed = 0;
    int64_t earliest_ns = INT64_MAX;
    for (size_t i = 0; i + 1 < consumer->max_blocks && index->blocks[i].latest_ns < l->from_ns; i++) {
        rows += index->blocks[i].rows;
        if (index->blocks[i].earliest_ns < earliest_ns) earliest_ns = index->blocks[i].earliest_ns;
        const uint64_t flows = index->blocks[i + 1].seek_flows;
        if (flows == 0 || flows > rows) continue;
        consumer->first_block = i + 1;
        consumer->skipped_ns = earliest_ns;
        shed = rows - flows;
    }
    l->intake.shed += shed;
}

/* One large part needs no aligning or merging. So its window is exactly the span, the blocks outside that are skipped,
 * and an analysis can have compact rows. One block past the span is still read, for trimming to find. */
static ft_status plan_by_index(ft_loader *l, const ft_ftap_index *index, ft_ftap_consumer *consumer, ft_error *err) {
    ft_intake *in = &l->intake;
    uint64_t rows = 0;
    for (size_t i = 0; i < index->count; i++) rows += index->blocks[i].rows;
    const size_t most = ft_rows_within(l, 0);
    if (rows <= FT_MANY_TRANSFERS && rows <= most / 2) return FT_OK;
    if (l->keeps_detail && rows > most) return ft_refuse_flows(l, err);
    in->expected = ft_has_span(l) ? 0 : rows;
    FT_TRY(ft_parse_span(l, index->earliest_ns, err));
    ft_intake_set_window(in, l->from_ns, l->to_ns, 0);
    size_t count = index->count;
    for (; count > 1 && index->blocks[count - 1].earliest_ns >= l->to_ns &&
           index->blocks[count - 2].earliest_ns >= l->to_ns;
         count--)
        in->shed += index->blocks[count - 1].rows;
    consumer->max_blocks = count;
    skip_to_span(l, index, consumer);
    if (!l->options.outline_only || l->options.key_path || l->reducing) return FT_OK;
    if (!(in->compact.trace = ft_trace_new())) return ft_out_of_memory(err);
    in->compact.trace->compact = true;
    return FT_OK;
}

static ft_status survey(ft_loader *l, const ft_source *source, ft_ftap_consumer *consumer, ft_error *err) {
    ft_stream stream;
    if (l->intake.has_window) return FT_OK; /* the index misled an earlier reading, as that of a damaged file can */
    if (l->source_count > 1 || !open_stored_trace(source->path, &stream)) return FT_OK;
    ft_ftap_index index = {0};
    const bool is_one_part = ft_ftap_make_index((ft_ftap_source){read_stream, &stream}, &index);
    ft_stream_close(&stream);
    const ft_status status = is_one_part ? plan_by_index(l, &index, consumer, err) : FT_OK;
    free(index.blocks);
    return status;
}

typedef struct {
    ft_loader *loader;
    ft_source *source;
} reading;

static ft_status take(void *context, ft_part *part, const ft_transfer *transfers, size_t count, ft_error *err) {
    const reading *r = context;
    ft_source_count_progress(r->loader, r->source);
    ft_report_progress(r->loader, r->loader->done_bytes);
    return ft_intake_take(r->loader, part->trace, transfers, count, err);
}

ft_status ft_load_trace(ft_loader *l, ft_source *source, ft_error *err) {
    const ft_stream *stream = &source->file->stream;
    ft_parts *parts = &l->input->reduced.parts;
    const size_t first = parts->count;
    ft_ftap_consumer consumer = {take, &(reading){l, source}, .max_blocks = SIZE_MAX};
    FT_TRY(survey(l, source, &consumer, err));
    FT_TRY(ft_read_trace(source, parts, &consumer, err));
    FT_TRY(ft_intake_close(l, err));
    for (size_t i = first; i < parts->count; i++)
        FT_TRY(admit(l, stream->name, parts->count - first > 1 ? i - first + 1 : 0, parts->at[i], err));
    l->input->traces++;
    if (stream->failure.code == FT_OK || !l->reducing || parts->count == first) return FT_OK;
    return ft_part_add_count(parts->at[parts->count - 1], FT_DAMAGED_COUNT, 1, err);
}

ft_status ft_expect_parts(ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    input->meter->keeps_merge_log = l->reducing || l->options.key_path || input->traces;
    return l->options.key_path ? ft_key_read(l->options.key_path, &input->reduced.key, err) : FT_OK;
}

/* Moves the transfers of captures and tables into a new part, and leaves the input's trace empty. */
static ft_status make_part_of_the_rest(ft_input *input, ft_error *err) {
    ft_part *part = ft_parts_add(&input->reduced.parts);
    if (!part || !(part->name = strdup("the captures"))) return ft_out_of_memory(err);
    const ft_trace empty = *part->trace;
    *part->trace = *input->trace;
    *input->trace = empty;
    FT_TRY(ft_describe_flows(input->meter, part, err));
    FT_TRY(ft_save_counts(input, part, err));
    FT_TRY(ft_save_tenants(input->meter, part, err));
    if (input->facts) FT_TRY(ft_save_facts(input->facts, part, err));
    return ft_part_add_count(part, FT_DAMAGED_COUNT, input->damage.count > 0, err);
}

static ft_status merge(const ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    FT_TRY(ft_merge_parts(&input->reduced.parts, ft_rows_within(l, 0), input->trace, &input->reduced.merged, err));
    if (input->trace->host_count > FT_MAX_HOSTS)
        return ft_fail(err, FT_ERR_LIMIT, "the .ftap files bring the hosts past the limit of 262,144");
    input->declared_count = 0;
    ft_restore_counts(input);
    return input->facts ? ft_restore_facts(&input->reduced.parts, &input->reduced.fact_names, &input->facts, err)
                        : FT_OK;
}

/* A file that was too damaged to give any part is recorded as damage in the first part. */
static ft_status note_lost_files(const ft_loader *l, ft_error *err) {
    const ft_parts *parts = &l->input->reduced.parts;
    if (!l->reducing || !parts->count || !(l->lacks_pieces || l->input->damage.count)) return FT_OK;
    for (size_t i = 0; i < parts->count; i++)
        if (ft_part_count_of(parts->at[i], FT_DAMAGED_COUNT)) return FT_OK;
    return ft_part_add_count(parts->at[0], FT_DAMAGED_COUNT, 1, err);
}

/* The span is counted from the first record. If all inputs are parts, that is known only once they are aligned. */
static ft_status trim_parts(ft_loader *l, uint64_t *unselected, ft_error *err) {
    ft_parts *parts = &l->input->reduced.parts;
    if (l->input->captures + l->input->tables == 0)
        FT_TRY(ft_parse_span(l, ft_parts_first_ns(parts, FT_LATEST_S * FT_NS_PER_S), err));
    return ft_parts_trim(parts, l->from_ns, l->to_ns, unselected, err);
}

ft_status ft_combine_parts(ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    ft_reduced *reduced = &input->reduced;
    input->trace->totals.origin = ft_origin_if_marked(input->trace->totals.origin | input->origin);
    if (!input->meter->keeps_merge_log) return FT_OK;
    if (input->captures + input->tables) FT_TRY(make_part_of_the_rest(input, err));
    FT_TRY(ft_parts_check_bytes(&reduced->parts, err));
    FT_TRY(note_lost_files(l, err));
    FT_TRY(ft_anonymize_parts(&reduced->parts, &reduced->key, err));
    if (!l->reducing) FT_TRY(ft_match_tenants(&reduced->parts, err));
    if (reduced->parts.count > 1 || l->reducing || reduced->key.id) FT_TRY(ft_parts_finish(&reduced->parts, err));
    const bool trims = ft_has_span(l) && input->traces;
    if (reduced->parts.count > 1 && !l->options.keep_clocks && (trims || !l->reducing)) FT_TRY(ft_align_parts(l, err));
    uint64_t unselected = 0;
    if (trims) FT_TRY(trim_parts(l, &unselected, err));
    const uint32_t origin = ft_parts_origin(&reduced->parts);
    if (!l->reducing) FT_TRY(merge(l, err));
    input->trace->totals.origin = origin;
    input->unselected += unselected;
    return FT_OK;
}
