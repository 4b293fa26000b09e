/* Collects the readings of byte counters from any reader, and turns them into traffic once all files are read, since
 * one counter may continue through several files. A counter between two hosts becomes transfers. A port's counter,
 * which names no peer, becomes one of the trace's ports. */
#ifndef FT_INPUT_COUNTERS_COUNTERS_H
#define FT_INPUT_COUNTERS_COUNTERS_H

#include "base/remarks.h"
#include "input/flow/hosts.h"
#include "trace/ports.h"

/* The limit for a transfer or an increment. A running total may use all 64 bits. */
#define FT_MAX_ROW_BYTES (UINT64_C(1) << 60)

typedef struct {
    uint32_t id, src, dst;
} ft_table_flow;

/* One reading of a counter between two hosts. */
typedef struct {
    int64_t time_ns;
    uint64_t bytes;
    ft_table_flow flow;
    uint32_t line;
    uint32_t label; /* a hash of the row's other cells, such as a port */
    uint32_t file;  /* set by ft_counters_add_pair() */
} ft_pair_reading;

typedef enum {
    FT_READS_UNSTATED,       /* totals or increments: the options decide, or else the readings do */
    FT_READS_TOTALS,         /* bytes since the counter started */
    FT_READS_INCREMENTS,     /* bytes since the last reading */
    FT_READS_RATES,          /* bytes a second, averaged since the last reading */
    FT_READS_TOTALS_OR_RATES /* like FT_READS_UNSTATED, but readings that are no totals are rates, unless the options
                                say increments */
} ft_reading_unit;

/* Names one counter of one port. */
typedef struct {
    const char *device; /* the host or switch that was polled */
    const char *port;   /* its interface or GPU; "" if the input names none */
    ft_port_kind kind;
    ft_port_direction direction; /* as the polled device sees it */
    ft_reading_unit unit;
    const char *source; /* the family of metrics, or NULL; one port under two sources is two ports */
} ft_port_counter_name;

/* Takes transfers in place of the hosts' trace. */
typedef struct {
    ft_status (*take)(void *context, const ft_transfer *transfer, ft_error *err);
    void *context;
} ft_transfer_outlet;

/* Set the first four fields and zero the rest. */
typedef struct {
    ft_hosts *hosts;
    ft_remarks *notes;
    bool cumulative, increments; /* what readings of an unstated unit hold; with neither, the readings decide */
    ft_transfer_outlet outlet;   /* optional */

    char **files;
    size_t file_count, file_capacity;
    uint64_t table_bytes; /* of all transfers from tables */

    ft_pair_reading *pair_readings;
    size_t pair_reading_count, pair_reading_capacity;

    struct ft_polled_port *ports;
    size_t port_count, port_capacity;
    ft_map ports_by_name;
    uint64_t port_reading_count;
    int64_t first_port_reading_ns; /* valid if there is one */
} ft_counters;

void ft_counters_clear(ft_counters *c);

/* Names the file that the next readings come from, for messages. The name is copied. */
ft_status ft_counters_begin_file(ft_counters *c, const char *name, ft_error *err);

/* Adds a transfer to the hosts' trace, unless it is empty or inside one host. It fails once all together pass 2^63
 * bytes, so that no later sum can overflow. */
ft_status ft_counters_add_transfer(ft_counters *c, ft_table_flow flow, int64_t start_ns, int64_t end_ns, uint64_t bytes,
                                   uint16_t flags, ft_error *err);

/* pairs.c. Readings may come in any order. Finishing adds their transfers to the hosts' trace. */
ft_status ft_counters_add_pair(ft_counters *c, ft_pair_reading reading, ft_error *err);
ft_status ft_counters_finish_pairs(ft_counters *c, ft_error *err);

/* ports.c. Finds the counter of this name, or adds it. The number stays valid, so a reader may keep it. */
ft_status ft_counters_find_port(ft_counters *c, const ft_port_counter_name *name, uint32_t *number, ft_error *err);
/* Readings may come in any order. Leave out those that are missing. */
ft_status ft_counters_add_port(ft_counters *c, uint32_t number, int64_t time_ns, uint64_t value, ft_error *err);
/* Forgets the readings of a counter. A port with no readings stays out of the trace. */
void ft_counters_drop_port(ft_counters *c, uint32_t number);
/* Gives the hosts' trace its ports, with the intervals that start in [from_ns, to_ns). Their hosts get the names from
 * the hosts file, and then pseudonyms if `key` has an id. */
ft_status ft_counters_finish_ports(ft_counters *c, int64_t from_ns, int64_t to_ns, const ft_key *key, ft_error *err);

#endif
