/* Sending that does not depend on the traffic: every tunnel sends the same packets in every slot, from the job's
 * first byte to its last. Real bytes go into the first slot that has room for them. */
#ifndef FT_SIM_DEFENSE_TIMETABLE_H
#define FT_SIM_DEFENSE_TIMETABLE_H

#include "sim/defense/defense.h"

typedef struct ft_timetable {
    double slot_ns;
    double slot_packets; /* a whole number */
    double busy_share;   /* of a slot, over which its packets are spread */
    uint16_t frame_bytes;
    bool per_host;        /* a host's tunnels share one stream of packets, and take its idle ones in turn */
    double multiple_ns;   /* the run is padded to a multiple of this, or 0 */
    double other_classes; /* that another job might have been given */
} ft_timetable;

/* The bytes of inner frames that one packet of a tunnel carries. IP-TFS adds a header of its own (RFC 9347). */
static inline double ft_cell_bytes(uint16_t frame_bytes) { return frame_bytes - FT_TUNNEL_BYTES - 4; }

/* One packet in each slot. */
static inline ft_timetable ft_steady_timetable(double bits_each_s, uint16_t frame_bytes, bool per_host) {
    return (ft_timetable){8e9 * frame_bytes / bits_each_s, 1, 1, frame_bytes, per_host, 0, 0};
}

/* A real shaper must be told which class to send, counted from 1. `size_class` is 0 if none was given. */
ft_status ft_check_size_class(const ft_defense_use *use, unsigned size_class, ft_error *err);

/* When a packet leaves, counted from the timetable's start. Packets are numbered from 0. */
int64_t ft_packet_time_ns(const ft_timetable *t, double packet);

/* The most tunnels that share one direction of a host's port. */
double ft_tunnels_on_a_port(const ft_plan *plan);

/* Call it from a kind's `start`. The other two are a kind's `pass` and `finish`. */
void ft_timetable_start(ft_stage *stage, ft_timetable timetable);
void ft_timetable_pass(ft_stage *stage, ft_packet_train train);
void ft_timetable_finish(ft_stage *stage);

#endif
