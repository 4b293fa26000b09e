/* Tables that users supply: transfers, counters, and names for hosts. docs/inputs.md gives their forms. */
#ifndef FT_INPUT_TABLE_TABLE_H
#define FT_INPUT_TABLE_TABLE_H

#include "base/remarks.h"
#include "input/flow/hosts.h"
#include "input/pcap/stream.h"

/* One row of a counter table. */
typedef struct {
    int64_t time_ns;
    uint64_t bytes;
    uint32_t flow, file, line;
    uint32_t label; /* a hash of its other cells, such as a port */
} ft_reading;

/* Of a transfer or an increment. A running total may use all 64 bits. */
#define FT_MAX_ROW_BYTES (UINT64_C(1) << 60)

/* Reads any number of tables into the hosts' trace. Counters wait for ft_tables_finish(), since one series may run on
 * through several files. Set the first five fields and zero the rest. */
typedef struct {
    ft_hosts *hosts;
    ft_remarks *notes;
    uint32_t *flow_ids;          /* the next that is free */
    bool cumulative, increments; /* what counters hold; with neither, their readings tell */

    ft_map look_alikes;
    ft_map flows; /* by the pair of names as they were written, so that two NICs of one host stay two series */
    struct ft_table_flow {
        uint32_t id, src, dst;
        uint32_t table; /* a flow that stands for all those of the files that share a counter */
    } * flow_list;
    size_t flow_capacity;
    ft_reading *readings;
    size_t reading_count, reading_capacity;
    char **names; /* of the files that were read */
    size_t name_count, name_capacity;
    uint64_t bytes; /* of all transfers */
} ft_tables;

/* `*is_table` is false, with FT_OK, when no header is found. A last row that is cut short is the stream's damage. */
ft_status ft_tables_read(ft_tables *t, ft_stream *stream, bool *is_table, ft_error *err);
ft_status ft_tables_finish(ft_tables *t, ft_error *err);
void ft_tables_clear(ft_tables *t);

/* Adds a transfer of `bytes`, unless it is empty or inside one host. It fails if all together pass 2^63, so
 * that no later sum of them can overflow. */
ft_status ft_tables_add(ft_tables *t, uint32_t flow, int64_t start_ns, int64_t end_ns, uint64_t bytes, uint16_t flags,
                        ft_error *err);

/* Reads a hosts file. */
ft_status ft_read_names(ft_hosts *hosts, ft_stream *stream, ft_remarks *notes, ft_error *err);

#endif
