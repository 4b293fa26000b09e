/* What the readers of this folder share. */
#ifndef FT_INPUT_EXPORTS_READERS_H
#define FT_INPUT_EXPORTS_READERS_H

#include "input/exports/series.h"
#include "input/table/cells.h"

/* How well a row serves as the header of one form of table. */
typedef struct {
    size_t known_fields;
    bool is_complete; /* it has every column that the form needs */
} ft_header_fit;

typedef enum { FT_ROWS_TRANSFERS, FT_ROWS_COUNTERS, FT_ROWS_FLOW_RECORDS, FT_ROWS_PACKETS } ft_row_kind;

/* A table that is being read. */
typedef struct {
    ft_exports *exports;
    ft_rows rows;
    ft_cells cells;
    const struct ft_table_form *form;
    size_t field_count; /* of the header */
    ft_header header;

    /* pair_table.c */
    ft_row_kind rows_hold;
    bool in_summary; /* that nfdump appends */

    /* port_table.c */
    struct ft_value_column *value_columns;
    size_t value_column_count, value_column_capacity;
    ft_map ports_by_labels; /* the place of a port's first series; it has one for each value column */
    ft_port_series *series;
    size_t series_count, series_capacity;
    size_t next_series; /* after those of the last row */
} ft_table;

typedef struct ft_table_form {
    ft_header_fit (*fit)(const ft_rows *rows, const ft_renames *renames);
    ft_status (*read_header)(ft_table *t, ft_error *err);
    ft_status (*read_row)(ft_table *t, ft_error *err);
    /* For a row that cannot be read: why it is no data, such as a row of totals. NULL if it is a fault. */
    const char *(*why_no_data)(const ft_table *t);
} ft_table_form;

extern const ft_table_form FT_PAIR_TABLE;                /* pair_table.c */
extern const ft_table_form FT_LONG_TABLE, FT_WIDE_TABLE; /* port_table.c */
bool ft_is_pair_column(const char *name);
void ft_clear_value_columns(ft_table *t);

/* A flow record, or a run of packets. */
typedef struct ft_flow_record {
    int64_t start_ns, end_ns;
    uint64_t bytes;
    uint32_t pair;
} ft_flow_record;

typedef struct ft_host_pair {
    ft_table_flow flow;
    ft_flow_record runs[2];    /* of data and of control packets; a run is open while it has bytes */
    int64_t longest_record_ns; /* of its flow records */
    size_t record_count;
    int64_t first_fraction_ns; /* of a second, at which its first record starts */
    bool has_fractions;        /* another starts at a different one, so the times are finer than seconds */
} ft_host_pair;

/* flow_records.c. Both wait for ft_finish_records(), which adds their transfers to the trace. */
ft_status ft_add_flow_record(ft_exports *e, ft_flow_record record, ft_error *err);
ft_status ft_add_packet(ft_exports *e, uint32_t pair, int64_t time_ns, uint64_t frame_bytes, ft_error *err);
ft_status ft_finish_records(ft_exports *e, ft_error *err);

/* prometheus.c and dmon.c. The first of each two looks at the start of the text, and leaves it unread. */
bool ft_is_prometheus(ft_text *text);
ft_status ft_read_prometheus(ft_exports *e, ft_text *text, ft_error *err);
bool ft_is_dmon(ft_text *text);
ft_status ft_read_dmon(ft_exports *e, ft_rows *rows, ft_error *err);

#endif
