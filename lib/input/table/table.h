/* Tables that users supply: transfers, counters, and names for hosts. docs/tables.md and hosts.md give them. */
#ifndef FT_INPUT_TABLE_TABLE_H
#define FT_INPUT_TABLE_TABLE_H

#include "base/remarks.h"
#include "input/counters/counters.h"
#include "input/pcap/stream.h"

/* Reads any number of tables. Transfers go into the hosts' trace, and readings to the counters. Set the first four
 * fields and zero the rest. */
typedef struct {
    ft_hosts *hosts;
    ft_remarks *notes;
    ft_counters *counters;
    uint32_t *flow_ids; /* the next that is free */

    ft_map look_alikes;
    ft_map flows; /* by the pair of names as they were written, so that two NICs of one host stay two series */
    ft_table_flow *flow_list;
    size_t flow_capacity;
} ft_tables;

/* `*is_table` is false, with FT_OK, when no header is found. A last row that is cut short is the stream's damage. */
ft_status ft_tables_read(ft_tables *t, ft_stream *stream, bool *is_table, ft_error *err);
void ft_tables_clear(ft_tables *t);

/* Reads a hosts file. */
ft_status ft_read_names(ft_hosts *hosts, ft_stream *stream, ft_remarks *notes, ft_error *err);

#endif
