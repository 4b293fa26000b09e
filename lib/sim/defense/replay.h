/* Runs a plan through a chain of defenses and the hosts' links, in closed loop.
 *
 * No real byte is lost, and only a defense in the application can make a byte leave earlier than it did in the
 * capture. Computing times are taken from the capture, so the replay misses that a job on shared cores speeds up
 * while its neighbours wait for the network. */
#ifndef FT_SIM_DEFENSE_REPLAY_H
#define FT_SIM_DEFENSE_REPLAY_H

#include "sim/defense/capacity.h"
#include "sim/defense/defense.h"
#include "sim/defense/sites.h"

#define FT_MAX_RUN_NS INT64_C(100000000000000000) /* three years */
enum { FT_MAX_ADDED_TRANSFERS = 20000000 };

/* The memory of a piece in a replay, and of a transfer that a defense adds or leaves alone. */
enum { FT_PIECE_BYTES = 800, FT_WIRE_TRANSFER_BYTES = 200 };
/* A guess at the memory of a transfer before its pieces are counted. */
enum { FT_REPLAYED_TRANSFER_BYTES = 4 * FT_PIECE_BYTES };

/* The defended trace while it is built. */
typedef struct {
    ft_trace *trace;
    size_t max_transfers;
    bool short_of_memory; /* `max_transfers` is what the limit on memory leaves */
    bool padded, tunnelled;
    bool timetabled;   /* a defense writes the packets itself, and trains only travel inside those */
    size_t (*open)[2]; /* by path, for data and for control: the transfer that may still grow, counted from 1 */
    double bytes;
    double *path_bytes;
} ft_wire;

/* Zero it, and set `cost` and `notes`. */
typedef struct ft_replay {
    ft_defense_cost *cost;
    ft_remarks *notes;
    double held_bytes; /* memory that the caller holds beside the trace */
    int64_t slice_ns;  /* if not 0, slices are at least this long */
    bool timing_only;  /* only the slowdown is wanted, so the defended trace is not built */
    ft_arena arena;
    ft_error failure; /* the first */

    ft_plan plan;
    bool has_class[FT_OVERLAP_CLASSES]; /* between the job's hosts, before any defense */
    ft_port_rates capacity;
    ft_sites sites;
    ft_schedule schedule;
    ft_stage stages[FT_MAX_CHAIN + 4]; /* the chain, then the links from the sender to the receiver */
    size_t stage_count;
    ft_wire wire;
    ft_wire_variants wires;

    ft_event_queue events; /* an item is a serial number, which breaks ties, and then a slot */
    struct ft_event *slots;
    size_t slot_count, slot_capacity, dummy_count;
    uint32_t free_slot, serial;
    int64_t now_ns, end_ns;
    size_t undelivered;
} ft_replay;

/* replay.c. Fills in the cost and `wire.trace`. Clear the replay whether or not it succeeds. */
ft_status ft_replay_run(ft_replay *replay, const ft_trace *trace, const ft_job *job, const ft_defense *defense,
                        const ft_defend_options *options, ft_error *err);
void ft_replay_clear(ft_replay *replay);
/* The bytes that the trace's limit on memory leaves beside the trace. */
double ft_spare_memory(const ft_trace *trace);
/* The threads, from one to those asked for, on which tasks of `task_bytes` each fit `spare_bytes`. */
uint32_t ft_threads_within(uint32_t asked, double spare_bytes, double task_bytes);

/* link.c */
extern const ft_defense_kind ft_link_out, ft_link_in;

/* wire.c */
void ft_wire_open(ft_replay *replay);
void ft_wire_put(ft_stage *stage, ft_packet_train train);
void ft_wire_close(ft_replay *replay);

/* cost.c */
void ft_measure_cost(const ft_replay *replay, const ft_defend_options *options);

#endif
