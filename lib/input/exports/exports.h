/* Reads the text that other tools export: tables of transfers, flows, packets or counters, Prometheus's JSON, and the
 * output of `dcgmi dmon`. */
#ifndef FT_INPUT_EXPORTS_EXPORTS_H
#define FT_INPUT_EXPORTS_EXPORTS_H

#include "input/counters/counters.h"
#include "input/table/columns.h"

/* Reads any number of files. Transfers go into the hosts' trace, and readings to the counters. Set the first five
 * fields and zero the rest. */
typedef struct {
    ft_hosts *hosts;
    ft_remarks *notes;
    ft_counters *counters;
    uint32_t *flow_ids;         /* the next that is free */
    int64_t sample_interval_ns; /* of samples that have no times, or 0 */

    ft_renames renames;
    const char *file; /* that is being read */

    /* pair_table.c and flow_records.c */
    ft_map look_alikes;
    ft_map pairs_by_name; /* by the names as they were written, so that two NICs of one host stay two series */
    struct ft_host_pair *pairs;
    size_t pair_capacity;
    struct ft_flow_record *records;
    size_t record_count, record_capacity;

    /* series.c */
    struct ft_series_summary *series; /* by the counter's number */
    size_t series_count, series_capacity;
    struct ft_file_series {
        bool has_series, noted_direction;
        char skipped[100]; /* the first metric that is not known */
    } current;             /* of the file that is being read */
} ft_exports;

/* Has columns, labels and metrics read under other names: "src=from,tx_bytes=out". */
ft_status ft_exports_rename(ft_exports *e, const char *list, ft_error *err);

/* `*is_export` is false, with FT_OK, for a file of another kind. Unless the user `named` the file, that includes a
 * table that has only a few known columns. A file that is cut short is the stream's damage. */
ft_status ft_exports_read(ft_exports *e, ft_stream *stream, bool named, bool *is_export, ft_error *err);

/* Call it after the last file, and before the counters are finished. */
ft_status ft_exports_finish(ft_exports *e, ft_error *err);
void ft_exports_clear(ft_exports *e);

#endif
