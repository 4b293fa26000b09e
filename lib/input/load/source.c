/* Opens, reads and closes one input file. */
#include "input/load/loader.h"

#include <stdlib.h>

ft_status ft_source_open(ft_source *source, ft_error *err) {
    if (source->file) return FT_OK;
    ft_open_file *p = source->file = calloc(1, sizeof *p);
    if (!p) return ft_out_of_memory(err);
    FT_TRY(ft_stream_open(&p->stream, source->path, err));
    p->monotonic.notes_opening = source->notes_opening;
    source->is_capture = ft_reader_open(&p->reader, &p->stream);
    if (source->is_capture && ft_source_refill(source) && !source->series) source->first_ns = p->batch[0].time_ns;
    return FT_OK;
}

size_t ft_source_read(ft_source *source, ft_record *batch) {
    ft_open_file *p = source->file;
    if (source->keeps_times) return ft_reader_next(&p->reader, batch);
    const size_t count = ft_monotonic_next(&p->monotonic, &p->reader, batch);
    if (!source->series || (source->shift_ns == 0 && source->series->fit.map.count == 0)) return count;
    const ft_clock_map map = source->series->fit.map;
    size_t hint = p->map_hint;
    for (size_t i = 0; i < count; i++) batch[i].time_ns = ft_map_time(&map, source->shift_ns, batch[i].time_ns, &hint);
    p->map_hint = hint;
    return count;
}

void ft_source_keep_ends(ft_source *source) {
    ft_file_ends_clear(&source->ends);
    source->ends = ft_monotonic_take_ends(&source->file->monotonic);
    source->last_ns = source->ends.history.last.time_ns;
}

bool ft_source_refill(ft_source *source) {
    ft_open_file *p = source->file;
    p->at = 0;
    p->count = ft_source_read(source, p->batch);
    return p->count > 0;
}

void ft_source_close(ft_source *source) {
    if (!source->file) return;
    ft_monotonic_clear(&source->file->monotonic);
    ft_reader_close(&source->file->reader);
    ft_stream_close(&source->file->stream);
    free(source->file);
    source->file = NULL;
}

void ft_source_free(ft_source *source) {
    ft_source_close(source);
    ft_file_ends_clear(&source->ends);
    free(source->fit.map.knots);
    free(source->path);
}

void ft_source_count_progress(ft_loader *l, ft_source *source) {
    const uint64_t bytes = source->file->stream.file_bytes;
    if (bytes <= source->counted_bytes) return;
    l->done_bytes += bytes - source->counted_bytes;
    source->counted_bytes = bytes;
}

void ft_report_progress(ft_loader *l, uint64_t done_bytes) {
    if (!l->options.progress || done_bytes == l->reported_bytes) return;
    l->reported_bytes = done_bytes;
    l->options.progress(l->options.progress_context, done_bytes, l->total_bytes);
}

ft_status ft_source_finish(ft_loader *l, ft_source *source, ft_error *err) {
    const ft_reader *reader = &source->file->reader;
    const ft_error *failure = &source->file->stream.failure;
    if (failure->code == FT_ERR_MEMORY) return ft_out_of_memory(err);
    if (failure->code != FT_OK) ft_remark(&l->input->damage, "%s", failure->message);
    l->input->stray_times += reader->stray_times;
    l->input->origin |= reader->origin;
    l->input->dropped += reader->dropped;
    l->input->dropped_known |= reader->dropped_known;
    FT_TRY(ft_note_set_backs(l, source, err));
    if (source->notes_opening) ft_source_keep_ends(source);
    ft_source_count_progress(l, source);
    ft_source_close(source);
    return FT_OK;
}
