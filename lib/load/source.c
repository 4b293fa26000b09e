/* The life of one input file. */
#include "load/loader.h"

#include <stdlib.h>

ft_status ft_source_open(ft_source *source, ft_error *err) {
    if (source->playback) return FT_OK;
    ft_playback *p = source->playback = calloc(1, sizeof *p);
    if (!p) return ft_out_of_memory(err);
    FT_TRY(ft_stream_open(&p->stream, source->path, err));
    source->is_capture = ft_reader_open(&p->reader, &p->stream);
    if (source->is_capture && ft_source_refill(source)) source->first_ns = p->batch[0].time_ns;
    return FT_OK;
}

bool ft_source_refill(ft_source *source) {
    ft_playback *p = source->playback;
    p->at = 0;
    p->count = ft_reader_next(&p->reader, p->batch);
    return p->count > 0;
}

void ft_source_close(ft_source *source) {
    if (!source->playback) return;
    ft_reader_close(&source->playback->reader);
    ft_stream_close(&source->playback->stream);
    free(source->playback);
    source->playback = NULL;
}

void ft_source_count_progress(ft_loader *l, ft_source *source) {
    const uint64_t bytes = source->playback->stream.file_bytes;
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
    const ft_reader *reader = &source->playback->reader;
    const ft_error *failure = &source->playback->stream.failure;
    if (failure->code == FT_ERR_MEMORY) return ft_out_of_memory(err);
    if (failure->code != FT_OK) ft_remark(&l->input->damage, "%s", failure->message);
    l->input->stray_times += reader->stray_times;
    l->input->dropped += reader->dropped;
    l->input->dropped_known |= reader->dropped_known;
    ft_source_count_progress(l, source);
    ft_source_close(source);
    return FT_OK;
}
