/* What the capture thread notes beside the traffic, to tell a stalled job from an ended one and from a dead tap. */
#ifndef FT_SERVICES_WATCH_TAP_H
#define FT_SERVICES_WATCH_TAP_H

#include "input/flow/observer.h"
#include "trace/trace.h"

/* If the packet closes a TCP connection that carried bulk data, adds an empty transfer between its hosts to `closes`.
 * `hosts` is the meter's trace. Returns false when memory runs out. */
bool ft_note_close(ft_trace *closes, const ft_trace *hosts, const ft_observation *seen);

/* False also if that cannot be told, as for an RDMA device. */
bool ft_interface_is_down(const char *name);

#endif
