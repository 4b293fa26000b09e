/* What ERSPAN's and Arista's headers add: the switch's own time for each copy, and a count of the copies lost on the
 * way. */
#ifndef FT_INPUT_FLOW_MIRRORS_H
#define FT_INPUT_FLOW_MIRRORS_H

#include "base/map.h"
#include "input/flow/tally.h"

enum { FT_MAX_MIRRORS = 4096 };

typedef struct {
    int64_t time_ns; /* that `ticks` stands for */
    uint32_t ticks, next_sequence;
    uint32_t unarrived; /* copies counted as lost that may yet come */
    uint16_t seconds;
    bool past_a_second; /* its nanoseconds have exceeded 999,999,999 */
} ft_mirror;

/* A zeroed struct knows no session. */
typedef struct {
    ft_map by_session;
    ft_mirror at[FT_MAX_MIRRORS];
} ft_mirrors;

/* For a packet with a mirror tag. It may change the packet's time. False when memory runs out. */
bool ft_mirrors_follow(ft_mirrors *mirrors, ft_packet *p, ft_tally *tally);

#endif
