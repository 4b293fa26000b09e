/* What a reduction read and wrote. */
#include "services/reduce/reduction.h"

#include "base/units.h"
#include "base/writer.h"
#include "output/capture.h"
#include "output/flows.h"
#include "trace/origin.h"

static void put_counted(ft_writer *w, uint64_t count, const char *noun) {
    ft_put(w, "%s %s%s", ft_show_count(count).text, noun, count == 1 ? "" : "s");
}

static void put_text(ft_writer *w, const ft_reduction *r) {
    ft_put_origin(w, r->origin);
    ft_put(w, "Wrote ");
    put_counted(w, r->transfers, "transfer");
    if (r->has_packets) {
        ft_put(w, " of ");
        put_counted(w, r->packets, "packet");
    }
    if (r->parts > 1) ft_put(w, ", in %s parts", ft_show_count(r->parts).text);
    ft_put(w, ": %s", ft_show_bytes((double)r->output_bytes).text);
    if (r->input_bytes >= 2 * r->output_bytes)
        ft_put(w, ", %s times smaller", ft_show_count(r->input_bytes / r->output_bytes).text);
    ft_put(w, "\n");
    if (!r->settings.reduce.pieces_path) return;
    put_counted(w, r->file_count, "file");
    ft_put(w, ", of which %s had been reduced before\n", ft_show_count(r->file_count - r->pending_count).text);
}

static json_t *as_json(const ft_reduction *r) {
    const ft_reduce_options *o = &r->settings.reduce;
    const char *reason = !r->input_bytes   ? "a pipe or an interface has no size"
                         : !r->has_packets ? "tables and spans of a .ftap do not count packets"
                                           : NULL;
    json_t *input =
        json_pack("{ss so so so so ss*}", "origin", ft_origin_name(r->origin), "files", ft_json_count(r->file_count),
                  "skipped", ft_json_count(o->pieces_path ? r->file_count - r->pending_count : 0), "bytes",
                  ft_json_count_if(r->input_bytes, r->input_bytes), "packets",
                  ft_json_count_if(r->has_packets, r->packets), "reason", reason);
    json_t *output = json_pack("{so so so}", "bytes", ft_json_count(r->output_bytes), "parts", ft_json_count(r->parts),
                               "transfers", ft_json_count(r->transfers));
    return json_pack("{si so so so so}", "schema", 1, "input", input, "output", output, "damage",
                     ft_remarks_json(&r->damage), "notes", ft_remarks_json(&r->notes));
}

ft_status ft_reduction_write(const ft_reduction *reduction, bool json, const ft_sink *sink, ft_error *err) {
    if (reduction->output_bytes == 0) return ft_fail(err, FT_ERR_ARGUMENT, "the reduction has not run");
    ft_writer w = {.sink = sink};
    if (json)
        ft_put_json(&w, as_json(reduction));
    else
        put_text(&w, reduction);
    return ft_writer_finish(&w, err);
}
