/* The state of one ft_load(), and its steps. */
#ifndef FT_INPUT_LOAD_LOADER_H
#define FT_INPUT_LOAD_LOADER_H

#include "input/clock/drift.h"
#include "input/clock/monotonic.h"
#include "input/counters/sflow.h"
#include "input/exports/exports.h"
#include "input/load/input.h"
#include "input/load/intake.h"
#include "trace/ftap/ftap.h"

#define FT_LARGEST_OFFSET_NS (FT_NS_PER_S * 86400 * 2)
#define FT_AGREEMENT_NS (50 * FT_NS_PER_MS) /* how far queues may part two times of one packet */

/* A capture that is being read. */
typedef struct {
    ft_stream stream;
    ft_reader reader;
    ft_monotonic monotonic;
    size_t map_hint;
    ft_record batch[FT_BATCH];
    size_t at, count;
} ft_open_file;

/* One file. */
typedef struct ft_source {
    char *path;
    bool named; /* by the user, and not found in a directory */
    bool is_capture;
    uint64_t counted_bytes;    /* in the loader's `done_bytes` */
    int64_t first_ns, last_ns; /* by its own clock; the last is known once it has been read */
    int64_t offset_ns;         /* added to `first_ns` to align it */
    ft_open_file *file;        /* NULL unless it is open. A pipe stays open from its first look. */
    uint16_t tap;
    bool keeps_times, notes_opening; /* how it is to be read */

    /* For rotation.c. A series is the files that one tap wrote in turn, and its first file stands for it. */
    ft_file_ends ends;
    struct ft_source *series, *next;
    bool follows;
    ft_set_back set_back; /* just before it, if `step_ns` is not 0 */
    int64_t shift_ns;     /* for all set-backs in its series before it */

    /* For clocks.c. All fields but `landmark_count` are set only in the first file of a series. Times are shifted, and
     * then mapped. */
    size_t landmark_count, shared_packets;
    ft_clock_fit fit;
    const struct ft_source *clock; /* the series that it is aligned with */
} ft_source;

typedef struct {
    ft_input *input;
    ft_input_options options;
    ft_source *sources;
    size_t source_count, source_capacity;
    uint64_t done_bytes, total_bytes;
    uint64_t reported_bytes; /* to the progress callback */
    int64_t from_ns, to_ns;  /* the span to keep */
    int64_t origin_ns;       /* from which the span is counted */
    uint64_t limit_bytes;    /* on memory */
    ft_intake intake;
    struct ft_filter *filter;
    ft_exports exports;
    ft_sflow_counters sflow_counters;
    bool compares_all; /* compare the clocks, however large the input is */
    bool clocks_compared;
    bool overlapped;  /* two captures ran at one time, for more than a moment */
    bool reads_again; /* this reading is discarded, and the next one compares all clocks */
    bool is_excerpt;  /* of an input that had to be coarsened */

    ft_packet_hook observer; /* sees every packet, in place of the gatherer of facts; set `compares_all` with it */

    /* For `reduce`. */
    bool keeps_detail;    /* fail with FT_ERR_MEMORY rather than coarsen a .ftap */
    bool reducing;        /* every input becomes a part, and the parts are not merged, so the trace stays empty */
    bool lenient;         /* the paths were found in a directory */
    bool lacks_pieces;    /* some file was damaged, and may have given no piece */
    bool from_pieces;     /* the inputs are reduce's own pieces, whose damage was already reported */
    const char *unlisted; /* a directory that is not searched */
} ft_loader;

/* load.c: ft_load() with a loader that is zeroed but for its observer and the fields for `reduce`. */
ft_status ft_load_with(ft_loader l, const char *const *paths, size_t path_count, const ft_input_options *options,
                       ft_input **input, ft_error *err);
/* Gives a zeroed input its trace, its hosts and its meter. */
ft_status ft_prepare_input(ft_loader *l, ft_error *err);

/* paths.c: adds a source for each file at or under `path`, once. */
ft_status ft_find_sources(ft_loader *l, const char *const *paths, size_t count, ft_error *err);

/* source.c */
ft_status ft_source_open(ft_source *source, ft_error *err); /* sets `is_capture` */
size_t ft_source_read(ft_source *source, ft_record *batch); /* with times that are aligned; 0 at its end */
bool ft_source_refill(ft_source *source);                   /* the same, into its open file's batch */
void ft_source_keep_ends(ft_source *source);                /* once it is read; sets `last_ns` too */
void ft_source_close(ft_source *source);
void ft_source_free(ft_source *source);
void ft_source_count_progress(ft_loader *l, ft_source *source);
void ft_report_progress(ft_loader *l, uint64_t done_bytes);                 /* on the calling thread only */
ft_status ft_source_finish(ft_loader *l, ft_source *source, ft_error *err); /* notes how it ended, and closes it */

/* rotation.c: links into series the sources whose `ends` are known. */
ft_status ft_link_rotations(ft_loader *l, ft_error *err);

/* clocks.c. Aligning comes before the captures are read, and skips a large input that seems not to need it. The review
 * comes after, and sets `reads_again` if the input did need it. */
ft_status ft_align_clocks(ft_loader *l, ft_error *err);
ft_status ft_review_clocks(ft_loader *l, ft_error *err);
bool ft_can_read_again(const ft_loader *l); /* no input is a pipe */

/* clock_notes.c: adds notes on the set-backs in one source, and on the alignment of all sources. */
ft_status ft_note_set_backs(ft_loader *l, const ft_source *source, ft_error *err);
ft_status ft_note_alignment(const ft_loader *l, ft_error *err);
void ft_note_stored_set_backs(const ft_loader *l); /* in the parts that were read */

/* span.c. Selecting fixes the span, once each input's first time is known, and trims the transfers that are already in
 * the trace. */
static inline bool ft_has_span(const ft_loader *l) { return l->options.from || l->options.to; }
ft_status ft_parse_span(ft_loader *l, int64_t origin_ns, ft_error *err);
ft_status ft_select_span(ft_loader *l, ft_error *err);

/* captures.c: feeds every capture to the meter, in order of time. */
ft_status ft_read_captures(ft_loader *l, ft_error *err);

/* telemetry.c. After the last packet, the first makes ports of sFlow's counter samples, if they are the best view. Once
 * the counts of all inputs are known, the second refuses a capture of IPFIX or NetFlow, or notes its exports. */
ft_status ft_use_sflow_counters(ft_loader *l, ft_error *err);
ft_status ft_check_flow_exports(const ft_loader *l, ft_error *err);

/* Makes a table of flow records from nfcapd's files. nfdump's own CSV would lose the milliseconds of their starts. */
#define FT_NFDUMP_COMMAND(source)                                                                                      \
    "(echo first_seen,duration_s,src,dst,bytes; nfdump " source " -qN6 -o fmt:%tsr,%td,%sa,%da,%byt) >flows.csv"

/* intake.c. Taking adds transfers to the trace of the tables or of the latest part. Close before that trace is used,
 * and finish after the last table and part. Check the window once the span is final. Handing over replaces the rows of
 * the input's finished trace with the compact rows, if there are any. */
ft_status ft_intake_take(ft_loader *l, ft_trace *target, const ft_transfer *transfers, size_t count, ft_error *err);
ft_status ft_intake_close(ft_loader *l, ft_error *err);
ft_status ft_intake_finish(ft_loader *l, ft_error *err);
void ft_intake_set_window(ft_intake *in, int64_t from_ns, int64_t to_ns, int64_t margin_ns);
ft_status ft_intake_check_window(ft_loader *l, ft_error *err);
void ft_intake_hand_over(ft_loader *l);
void ft_intake_clear(ft_intake *in);

/* memory.c. A cost is the bytes that a thing takes to hold and to analyse. */
double ft_cost_of_rows(const ft_trace *trace);
double ft_cost_of_ends(size_t hosts, size_t flows);
double ft_cost_of_part(const ft_part *part);
size_t ft_rows_within(const ft_loader *l, double other_cost);
size_t ft_max_transfers(const ft_loader *l);                  /* in the input's trace, beside the parts */
uint64_t ft_share_of_limit(const ft_loader *l, double share); /* a limit that leaves this share of the room */
ft_status ft_refuse_flows(const ft_loader *l, ft_error *err); /* for an input that no coarsening makes fit */
void ft_note_lost_pauses(const ft_loader *l);                 /* after the captures are read */
ft_status ft_finish_within_memory(ft_loader *l, ft_error *err);

/* excerpt.c: gives the input's finished trace its excerpt, if it was coarsened and the inputs allow. */
ft_status ft_load_excerpt(const ft_loader *l, const char *const *paths, size_t path_count, ft_error *err);

/* parts.c. Whether the file is a .ftap that can be read twice; and reading an open one, whose stream gets the damage.
 */
bool ft_is_stored_trace(const char *path);
ft_status ft_read_trace(ft_source *source, ft_parts *parts, const ft_ftap_consumer *consumer, ft_error *err);

/* parts.c. The first reads an open source that is a .ftap. Call the second before the first packet, and the third after
 * the last. */
ft_status ft_load_trace(ft_loader *l, ft_source *source, ft_error *err);
ft_status ft_expect_parts(ft_loader *l, ft_error *err);
ft_status ft_combine_parts(ft_loader *l, ft_error *err);

/* part_clocks.c: aligns the clocks of finished parts by moving their times. While reducing, it only sets each part's
 * `offset_ns`. */
ft_status ft_align_parts(ft_loader *l, ft_error *err);

#endif
