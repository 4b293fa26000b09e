/* One direction of a link: a queue, first come first served, in front of a finite rate. */
#ifndef FT_SIM_SCHEDULE_PORT_H
#define FT_SIM_SCHEDULE_PORT_H

#include "sim/schedule/schedule.h"

typedef struct {
    double bytes_each_s;
    int64_t free_ns; /* when its queue runs empty */
} ft_port;

typedef struct {
    int64_t start_ns, end_ns;
} ft_span;

/* Queues bytes that are ready at `ready_ns`, and returns the span in which they are sent. */
static inline ft_span ft_port_pass(ft_port *port, int64_t ready_ns, double bytes) {
    int64_t start_ns = ft_later(ready_ns, port->free_ns);
    port->free_ns = ft_after(start_ns, ft_ns_of(bytes / port->bytes_each_s));
    return (ft_span){start_ns, port->free_ns};
}

/* The same across a cut-through switch with buffers; returns the span in which the bytes reach the receiver. A busy
 * receiver does not delay the sender's traffic to others. */
static inline ft_span ft_port_cross(ft_port *from, ft_port *to, int64_t ready_ns, double bytes) {
    ft_span sent = ft_port_pass(from, ready_ns, bytes), received = ft_port_pass(to, sent.start_ns, bytes);
    return (ft_span){received.start_ns, ft_later(sent.end_ns, received.end_ns)};
}

#endif
