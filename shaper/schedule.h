/* When cells leave, and how large they are. Nothing here can depend on the traffic, because nothing here sees it. */
#ifndef SHAPER_SCHEDULE_H
#define SHAPER_SCHEDULE_H

#include "sim/defense/timetable.h"

/* The path of the cells. */
typedef struct {
    unsigned mtu_bytes; /* of the device */
    bool wireguard, ipv6_underlay, ipv6_cells;
} cell_path;

typedef struct {
    ft_timetable table; /* the one that the replay prices */
    size_t cell_bytes;  /* the UDP payload that makes a frame of `table.frame_bytes` */
    size_t batch_cells; /* the most that leave together, for each peer */
    int64_t batch_ns;   /* from one full batch to the next */
    int64_t round_ns;   /* sending starts and ends when Unix time is a multiple of this */
    int64_t dither_ns;  /* the most by which a batch is delayed on purpose */
} schedule;

/* A batch leaves `delay_ns` after its time in the timetable. */
typedef struct {
    int64_t due_ns, delay_ns;
} departure;

/* `size_class` counts from 1, and is 0 if not given. */
ft_status schedule_make(const ft_defense *defense, unsigned size_class, size_t peers, cell_path path, int64_t tick_ns,
                        schedule *out, ft_error *err);

/* Cells are numbered from 0 for each peer, and a batch leaves at the time of its first. */
size_t schedule_batch_cells(const schedule *s, uint64_t first_cell);
int64_t schedule_time_ns(const schedule *s, uint64_t cell);
/* Of the batch that begins with `cell`. It never leaves before the previous one. */
departure schedule_departure(const schedule *s, uint64_t cell, departure previous, uint64_t random_bits);
/* The first cell of the first slot that starts at or after this time. */
uint64_t schedule_cell_at(const schedule *s, int64_t time_ns);
/* The first multiple of the round that is later than this time. */
int64_t schedule_round_end_ns(const schedule *s, int64_t time_ns);
/* On the wire, to each peer. */
double schedule_bits_each_s(const schedule *s);

#endif
