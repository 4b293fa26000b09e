/* The state of one ft_load(), and its steps. */
#ifndef FT_LOAD_LOADER_H
#define FT_LOAD_LOADER_H

#include "capture/reader.h"
#include "load/input.h"
#include "table/table.h"

#define FT_LARGEST_OFFSET_NS (FT_NS_PER_S * 86400 * 2)

/* A capture that is being read. */
typedef struct {
    ft_stream stream;
    ft_reader reader;
    ft_record batch[FT_BATCH];
    size_t at, count;
} ft_playback;

/* One file. */
typedef struct ft_source {
    char *path;
    bool named; /* by the user, and not found in a directory */
    bool is_capture;
    uint64_t counted_bytes; /* in the loader's `done_bytes` */
    int64_t first_ns;       /* by its own clock */
    int64_t offset_ns;      /* what aligns that clock */
    ft_playback *playback;  /* NULL unless it is open. A pipe stays open from its first look. */
    uint16_t tap;

    /* For clocks.c */
    int64_t last_ns;
    size_t landmark_count, shared_packets;
    const struct ft_source *clock; /* the one that it is aligned with */
} ft_source;

typedef struct {
    ft_input *input;
    ft_input_options options;
    ft_source *sources;
    size_t source_count, source_capacity;
    uint64_t done_bytes, total_bytes;
    uint64_t reported_bytes; /* to the progress callback */
    int64_t from_ns, to_ns;  /* the span to keep */
    struct ft_filter *filter;
    ft_tables tables;
    bool clocks_compared;

    /* For `reduce`. */
    bool reducing;        /* all becomes parts, which are not merged, so the trace stays empty */
    bool lenient;         /* the paths were found in a directory */
    bool lacks_pieces;    /* some file was damaged, and may have got none */
    bool from_pieces;     /* they are its own pieces, whose damage it has told of */
    const char *unlisted; /* a directory that is not searched */
} ft_loader;

/* load.c: ft_load() with a loader that is zeroed but for the fields for `reduce`. */
ft_status ft_load_with(ft_loader l, const char *const *paths, size_t path_count, const ft_input_options *options,
                       ft_input **input, ft_error *err);
/* Gives a zeroed input its trace, its hosts and its meter. */
ft_status ft_prepare_input(ft_loader *l, ft_error *err);

/* paths.c: adds a source for each file at or under `path`, once. */
ft_status ft_find_sources(ft_loader *l, const char *const *paths, size_t count, ft_error *err);

/* source.c */
ft_status ft_source_open(ft_source *source, ft_error *err); /* sets `is_capture` */
bool ft_source_refill(ft_source *source);                   /* false at its end */
void ft_source_close(ft_source *source);
void ft_source_count_progress(ft_loader *l, ft_source *source);
void ft_report_progress(ft_loader *l, uint64_t done_bytes);                 /* on the calling thread only */
ft_status ft_source_finish(ft_loader *l, ft_source *source, ft_error *err); /* notes how it ended, and closes it */

/* clocks.c: sets each capture's `offset_ns`. */
ft_status ft_align_clocks(ft_loader *l, ft_error *err);

/* span.c. Selecting settles the span once each input's first time is known, and trims what is already in the trace. */
ft_status ft_parse_span(ft_loader *l, int64_t origin_ns, ft_error *err);
ft_status ft_select_span(ft_loader *l, ft_error *err);

/* captures.c: feeds every capture to the meter, in order of time. */
ft_status ft_merge_captures(ft_loader *l, ft_error *err);

/* memory.c */
size_t ft_most_transfers(const ft_loader *l);
ft_status ft_finish_within_memory(ft_loader *l, ft_error *err);

/* traces.c: reads an open source that is a .ftap; then a step before the first packet, and one after the last. */
ft_status ft_load_trace(ft_loader *l, ft_source *source, ft_error *err);
ft_status ft_expect_parts(ft_loader *l, ft_error *err);
ft_status ft_join_parts(ft_loader *l, ft_error *err);

/* trace_clocks.c and trace_span.c, for parts that are united. Aligning sets each one's `offset_ns`. */
ft_status ft_align_parts(ft_loader *l, ft_error *err);
int64_t ft_parts_first_ns(const ft_parts *parts, int64_t latest_ns);
ft_status ft_trim_parts(ft_loader *l, uint64_t *unselected, ft_error *err);

#endif
