/* What an observer sees of a trace, and the features that it takes from that.
 *
 * It sees wire bytes, packet sizes and times within its window. Addresses, ports, payload lengths and the time of
 * day are removed, so none of them can reach a feature. */
#ifndef FT_LEAKAGE_OBSERVE_H
#define FT_LEAKAGE_OBSERVE_H

#include "base/arena.h"
#include "leakage/measure.h"

enum {
#define FEATURE(id, ...) FT_F_##id,
#include "leakage/features.def"
    FT_FEATURE_COUNT
};
enum { FT_SCALES = 4 };

typedef enum {
    FT_KIND_VOLUME,
    FT_KIND_TIMING,
    FT_KIND_SHAPE,
    FT_KIND_GRAPH,
    FT_KIND_DURATION,
    FT_KIND_INFERRED
} ft_feature_kind;

/* features.c */
const char *ft_feature_name(size_t feature);
const char *ft_feature_kind_name(ft_feature_kind kind);
/* All the columns of a table of FT_FEATURE_COUNT, or those of one kind. */
ft_features ft_all_features(const double *cells);
ft_features ft_features_of_kind(const double *cells, ft_feature_kind kind);

typedef struct {
    double window_s;   /* 0 for the whole run */
    double interval_s; /* of its counters; 0 if it sees packets */
    size_t windows;    /* how many it is shown of each run, one at a time; 1 for the whole run */
    bool analyses;     /* whether it also runs ft_analyze() on each */
    bool per_port;     /* its counters are each port's sent and received bytes, and not each pair's */
} ft_observer;

/* observe.c. Fills a row of FT_FEATURE_COUNT for each window. The windows lie in the middle of the run. */
ft_status ft_observe(const ft_trace *trace, ft_observer observer, double *rows, ft_error *err);

/* The span that holds all but the first and last hundredth of the bytes. */
typedef struct {
    int64_t from_ns, to_ns;
} ft_span_ns;
ft_span_ns ft_busy_span_of(const ft_transfer *transfers, size_t count);
static inline ft_span_ns ft_busy_span(const ft_trace *trace) {
    return ft_busy_span_of(ft_trace_transfers(trace), ft_trace_count(trace));
}

/* One window's transfers by start, with times from its beginning. */
typedef struct {
    FT_LIST(ft_transfer) transfers;
    int64_t length_ns;
    uint32_t hosts;
} ft_window_view;

/* The transfers of one ordered pair of hosts that are not control traffic, by start. */
typedef struct {
    uint32_t src, dst;
    FT_LIST(const ft_transfer *) data;
    double bytes;
} ft_seen_link;
typedef FT_LIST(ft_seen_link) ft_seen_links;

/* These fill their part of `row`, and leave NAN where the window does not show a feature. */
void ft_extract_features(const ft_window_view *view, double *row, ft_arena *scratch);    /* features.c */
void ft_extract_bursts(ft_seen_links links, double *row, ft_arena *scratch);             /* bursts.c */
ft_status ft_extract_inferences(const ft_window_view *view, double *row, ft_error *err); /* inferred.c */

#endif
