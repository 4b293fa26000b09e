/* Collects the parts of .ftap files. Once all other inputs are read, they become one more part, and all parts are
 * merged. */
#include "input/load/loader.h"

#include "input/flow/describe.h"
#include "trace/ftap/ftap.h"
#include "trace/origin.h"

#include <stdio.h>
#include <stdlib.h>

static const char DAMAGED[] = "damaged"; /* a count: the part lacks some of its input */

void ft_reduced_clear(ft_reduced *reduced) {
    ft_parts_clear(&reduced->parts);
    ft_key_clear(&reduced->key);
    ft_trace_free(reduced->fact_names.trace);
    ft_hosts_clear(&reduced->fact_names);
    free(reduced->merged.flows);
}

static size_t read_stream(void *stream, void *bytes, size_t count) { return ft_stream_read(stream, bytes, count); }
static const char *given_name(void *hosts, const char *name) { return ft_hosts_meet(hosts, name); }
static bool has_span(const ft_loader *l) { return l->options.from || l->options.to; }

/* `number` is 0 for a file's only part. */
static ft_status admit(ft_loader *l, const char *file, size_t number, ft_part *part, ft_error *err) {
    if ((number ? asprintf(&part->name, "part %zu of %s", number, file) : asprintf(&part->name, "%s", file)) < 0) {
        part->name = NULL;
        return ft_out_of_memory(err);
    }
    if (ft_part_count_of(part, DAMAGED) && !l->from_pieces)
        ft_remark(&l->input->notes, "%.300s was reduced from input that was cut short or damaged", part->name);
    if (l->options.hosts_path) FT_TRY(ft_part_rename_hosts(part, given_name, &l->input->hosts, err));
    return has_span(l) ? ft_part_finish(part, err) : FT_OK; /* which sets its first time */
}

ft_status ft_load_trace(ft_loader *l, ft_source *source, ft_error *err) {
    ft_stream *stream = &source->file->stream;
    ft_parts *parts = &l->input->reduced.parts;
    const size_t first = parts->count;
    ft_error damage, failure;
    const ft_status status = ft_ftap_read((ft_ftap_source){read_stream, stream}, parts, &damage, &failure);
    if (status != FT_OK) return ft_fail(err, status, "%.200s: %.300s", stream->name, failure.message);
    for (size_t i = first; i < parts->count; i++)
        FT_TRY(admit(l, stream->name, parts->count - first > 1 ? i - first + 1 : 0, parts->at[i], err));
    l->input->traces++;
    if (damage.code == FT_OK) return FT_OK;
    ft_stream_damaged(stream, "is incomplete: %s", damage.message);
    return l->reducing && parts->count > first ? ft_part_add_count(parts->at[parts->count - 1], DAMAGED, 1, err)
                                               : FT_OK;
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
    input->trace->totals.grain_ns = part->trace->totals.grain_ns; /* for the note on coarsening */
    FT_TRY(ft_describe_flows(input->meter, part, err));
    FT_TRY(ft_save_counts(input, part, err));
    FT_TRY(ft_save_tenants(input->meter, part, err));
    if (input->facts) FT_TRY(ft_save_facts(input->facts, part, err));
    return ft_part_add_count(part, DAMAGED, input->damage.count > 0, err);
}

static ft_status merge(const ft_loader *l, ft_error *err) {
    ft_input *input = l->input;
    FT_TRY(ft_merge_parts(&input->reduced.parts, ft_max_transfers(l), input->trace, &input->reduced.merged, err));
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
        if (ft_part_count_of(parts->at[i], DAMAGED)) return FT_OK;
    return ft_part_add_count(parts->at[0], DAMAGED, 1, err);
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
    const bool trims = has_span(l) && input->traces;
    if (reduced->parts.count > 1 && !l->options.keep_clocks && (trims || !l->reducing)) FT_TRY(ft_align_parts(l, err));
    uint64_t unselected = 0;
    if (trims) FT_TRY(trim_parts(l, &unselected, err));
    const uint32_t origin = ft_parts_origin(&reduced->parts);
    if (!l->reducing) FT_TRY(merge(l, err));
    input->trace->totals.origin = origin;
    input->unselected += unselected;
    return FT_OK;
}
