/* The state of reading an inventory. The file is a series of parts, each a table under its own header, after any lines
 * in the form of /etc/hosts. */
#ifndef FT_INPUT_INVENTORY_READER_H
#define FT_INPUT_INVENTORY_READER_H

#include "input/inventory/inventory.h"
#include "input/table/columns.h"

enum {
    FT_COLUMN_ADDRESS,
    FT_COLUMN_NODE,
    FT_COLUMN_NAME, /* of the node, or in squeue's output of the job */
    FT_COLUMN_NODE_LIST,
    FT_COLUMN_JOB,
    FT_COLUMN_JOB_ID,
    FT_COLUMN_RAIL,
    FT_COLUMN_RAILS,
    FT_COLUMN_TENANT,
    FT_COLUMN_DTYPE,
    FT_COLUMN_GPUS, /* of all the row's nodes */
    FT_COLUMN_GPUS_PER_NODE,
    FT_COLUMN_WORLD_SIZE,
    FT_COLUMN_START,
    FT_COLUMN_END,
    FT_COLUMN_COUNT
};

/* One row of a table. A cell that is absent is empty. */
typedef struct {
    const char *cell[FT_COLUMN_COUNT];
    bool is_from_slurm;
} ft_inventory_row;

typedef struct {
    ft_hosts *hosts;
    ft_inventory *inventory;
    ft_remarks *notes;
    ft_rows rows;
    ft_map jobs_by_key;
    uint32_t *listed; /* the nodes of the current row */
    size_t listed_count, listed_capacity;
    size_t memberships; /* of all nodes in all jobs */
} ft_inventory_reader;

/* host_lines.c. Names an address, from two fields of the current row; and reads a row that has no header. */
ft_status ft_name_address(ft_inventory_reader *r, int address_field, int name_field, ft_error *err);
ft_status ft_read_host_line(ft_inventory_reader *r, uint64_t first_line, ft_error *err);

/* host_list.c. Sets `listed` to the nodes of a Slurm host list such as gpu[01-04,07],cpu1, and adds those that are new.
 */
ft_status ft_expand_host_list(ft_inventory_reader *r, const char *list, ft_error *err);

/* entries.c. Adds what a row says of nodes and of a job; and, at the end, gives jobs what rows without nodes said. */
ft_status ft_add_inventory_row(ft_inventory_reader *r, const ft_inventory_row *row, ft_error *err);
void ft_join_job_entries(ft_inventory_reader *r);

#endif
